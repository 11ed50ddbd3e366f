"""Each library's way to do a workload. Set-up that can be kept between calls is not timed."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from workloads import Array, Workload

import kreduce

Call = Callable[[], Array]


def with_kreduce(work: Workload, threads: int | None = None) -> list[Call]:
    op = kreduce.Reduction(work.formula, work.aliases, work.reduction, k=work.k)
    arrays = list(work.inputs.values())
    if work.kind == "gradient":
        op, arrays = op.vjp("x"), [*arrays, work.cotangent]
    ranges = kreduce.Ranges.from_groups(work.labels) if work.groups else None
    call: Any = partial(op, *arrays, ranges=ranges, threads=threads, prune=False)
    return [call]


def with_keops(work: Workload) -> list[Call]:
    from pykeops.numpy import Genred

    formula, aliases, arrays = work.formula, work.aliases, list(work.inputs.values())
    if work.kind == "gradient":
        formula, aliases = f"Grad({formula},x,e)", [*aliases, f"e=Vi({work.width})"]
        arrays.append(work.cotangent)
    op = Genred(formula, aliases, reduction_op=work.reduction, axis=1, opt_arg=work.k)
    ranges = None
    if work.groups:
        ends = np.cumsum(work.groups)
        blocks = np.column_stack([ends - work.groups, ends])
        ranges = (blocks, np.arange(1, len(ends) + 1), blocks) * 2
    return [partial(op, *arrays, backend="CPU", ranges=ranges)]


def with_torch(work: Workload) -> list[Call]:
    """One addmm per block of rows, finished in place. There is one call per block size."""
    import torch

    x, y, b = (torch.from_numpy(work.inputs[name]) for name in "xyb")
    factor = {"gaussian": -1.0, "matern": 1.0}.get(work.kind, 0.0)
    scale = factor * float(work.inputs["g"][0]) if factor else -10.0

    def run(block: int) -> Array:
        out = torch.empty((work.m, work.width), dtype=x.dtype)
        tile, spare = torch.empty((2, min(block, work.m), work.n), dtype=x.dtype)
        row_terms = scale * (x * x).sum(1, keepdim=True)
        column_terms = scale * (y * y).sum(1) + (b[:, 0] if work.kind == "logsumexp" else 0)
        for start in range(0, work.m, block):
            rows = slice(start, start + block)
            terms = tile[: len(x[rows])]
            torch.addmm(column_terms, x[rows], y.T, alpha=-2 * scale, out=terms)
            if work.kind == "logsumexp":
                largest = terms.amax(1, keepdim=True)
                total = terms.sub_(largest).exp_().sum(1, keepdim=True)
                out[rows] = total.log_() + largest + row_terms[rows]
                continue
            terms.add_(row_terms[rows])
            if work.kind == "matern":
                r = torch.sqrt(terms.clamp_min_(0), out=spare[: len(terms)])
                torch.add(r, terms, alpha=1 / 3, out=terms).add_(1).mul_(r.neg_().exp_())
            else:
                terms.exp_()
            torch.mm(terms, b, out=out[rows])
        return np.asarray(out.numpy())

    return [partial(run, block) for block in (16, 64, 512)]


def with_faiss(work: Workload) -> list[Call]:
    import faiss

    return [lambda: faiss.knn(work.inputs["x"], work.inputs["y"], work.width)[1]]


def use_threads(threads: int) -> None:
    """KeOps takes its count from OMP_NUM_THREADS, which has to be set before it is imported."""
    import faiss
    import torch

    kreduce.configure(threads=threads)
    torch.set_num_threads(threads)
    faiss.omp_set_num_threads(threads)


CONTENDERS: dict[str, Callable[[Workload], list[Call]]] = {
    "kreduce": with_kreduce,
    "KeOps": with_keops,
    "PyTorch": with_torch,
    "FAISS": with_faiss,
}
