"""Times pruning beside SciPy's cKDTree and our own dense path, and where it does not pay.

Every time includes ordering the points and building the trees. Kernels are compiled beforehand.
"""

import argparse
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial import cKDTree
from timing import paired, table

import kreduce

POINTS = ["x=Vi(3)", "y=Vj(3)"]
BLUR = 0.01
CHECKED_ROWS = 200


@dataclass(frozen=True)
class Run:
    seconds: float
    share: float  # of the pairs, that were evaluated
    result: Any


def best_of(turns: int, *calls: Callable[[], Any]) -> list[Run]:
    """The calls take turns, so that a slow spell of the machine hits them all."""

    def timed(call: Callable[[], Any]) -> Run:
        before, start = kreduce.statistics(), time.perf_counter()
        result = call()
        seconds, after = time.perf_counter() - start, kreduce.statistics()
        pairs = [after[name] - before[name] for name in ("pairs_evaluated", "pairs_requested")]
        return Run(seconds, pairs[0] / max(pairs[1], 1), result)

    runs = [[timed(call) for call in calls] for _ in range(turns)]
    return [min(own, key=lambda run: run.seconds) for own in zip(*runs, strict=True)]


def judged(ratio: float, target: float, *, at_most: bool = False) -> list[str]:
    met = ratio <= target if at_most else ratio >= target
    return [f"**{ratio:.3g}x**", f"{target:g}x" + ("" if met else ", MISSED")]


def cube(count: int, dim: int = 3, dtype: Any = np.float32) -> Any:
    """Two different sets of points, so that rows and columns cannot share an order."""
    return np.random.default_rng(count).random((2, count, dim), np.float32).astype(dtype)


def by_tree(x: Any, y: Any, threads: int) -> Any:
    return cKDTree(y).query(x, k=10, workers=threads)


def check_neighbours(op: Any, run: Run, x: Any, *others: Any) -> None:
    dense = op(x[:CHECKED_ROWS], *others, prune=False)
    for actual, expected in zip(run.result, dense, strict=True):
        np.testing.assert_array_equal(actual[:CHECKED_ROWS], expected)


def neighbours(count: int, threads: int) -> str:
    plain: Any = kreduce.Reduction("SqDist(x,y)", POINTS, "KMin_ArgKMin", k=10)
    weighted: Any = kreduce.Reduction("w*Norm2(x-y)", [*POINTS, "w=Vj(1)"], "KMin_ArgKMin", k=10)
    names = ["Euclidean", "The same in float64", "Times a weight per point, from 0.5 to 1.5"]

    def times(size: int, turns: int) -> list[Run]:
        (x, y), (x64, y64) = cube(size), cube(size, dtype=np.float64)
        weights = np.random.default_rng(0).uniform(0.5, 1.5, (size, 1)).astype(np.float32)
        cases = [(plain, x, y), (plain, x64, y64), (weighted, x, y, weights)]
        for op, *arrays in cases:
            op.compile(arrays[0].dtype)
        calls = [partial(op, *arrays) for op, *arrays in cases]
        runs = best_of(turns, *calls, partial(by_tree, x64, y64, threads))
        for (op, *arrays), run in zip(cases, runs, strict=False):
            check_neighbours(op, run, *arrays)
        np.testing.assert_allclose(np.sqrt(runs[1].result[0]), runs[-1].result[0], rtol=1e-12)
        return runs

    (*small, small_tree), (*large, tree) = times(count // 10, 5), times(count, 3)
    rows = [
        [
            name,
            f"{ours.seconds:.2f} s",
            f"{ours.share:.2%}",
            *judged(tree.seconds / ours.seconds, 1),
            *judged(ours.seconds / tenth.seconds, 15, at_most=True),
        ]
        for name, tenth, ours in zip(names, small, large, strict=True)
    ]
    growth = f"{tree.seconds / small_tree.seconds:.3g}x"
    rows.append(["cKDTree, Euclidean", f"{tree.seconds:.2f} s", "", "", "", growth, ""])
    header = [f"10 nearest of {count:,} points in 3-D", "Time", "Pairs evaluated"]
    header += ["Against cKDTree", "Target", f"Growth from {count // 10:,}", "Limit"]
    return table(header, rows)


def sums(count: int) -> str:
    x, y = cube(count)
    b = np.random.default_rng(0).standard_normal((count, 1), np.float32)
    formula, aliases = kreduce.kernel("piecewise_polynomial", 3, degree=2)
    compact = kreduce.Reduction(f"({formula})*b", [*aliases, "b=Vj(1)"])
    formula, aliases = kreduce.kernel("gaussian", 3)
    gaussian = kreduce.Reduction(f"({formula})*b", [*aliases, "b=Vj(1)"])
    sinkhorn: Any = kreduce.Reduction(
        "g-SqDist(x,y)/(2*s*s)", [*POINTS, "s=Pm(1)", "g=Vj(1)"], "LogSumExp"
    )
    radius, blur = np.array([0.04], np.float32), np.array([BLUR], np.float32)
    # The step is timed on the potential that two iterations give.
    potential = np.zeros_like(b)
    for rows, columns in [(x, y), (y, x)] * 2:
        potential = -sinkhorn(rows, columns, blur, potential)

    def row(name: str, op: Any, arrays: list[Any], tolerance: float, target: float) -> list[str]:
        op.compile(np.float32)
        [dense] = best_of(1, partial(op, x, y, *arrays, prune=False))
        [ours] = best_of(3, partial(op, x, y, *arrays, tolerance=tolerance))
        gap = np.abs(ours.result - dense.result).max() / np.abs(dense.result).max()
        figures = [f"{dense.seconds:.2f} s", f"{ours.seconds:.3f} s", f"{ours.share:.2%}"]
        return [name, *figures, f"{gap:.0e}", *judged(dense.seconds / ours.seconds, target)]

    header = [f"{count:,} points in the unit cube", "Dense", "Pruned", "Pairs evaluated"]
    return table(
        [*header, "Difference", "Ratio", "Target"],
        [
            row("Piecewise polynomial, radius 0.04, exact", compact, [radius, b], 0, 15),
            row(f"Gaussian, sigma {BLUR}, tolerance 1e-6", gaussian, [blur, b], 1e-6, 10),
            row(
                f"Sinkhorn step, blur {BLUR}, tolerance 1e-6", sinkhorn, [blur, potential], 1e-6, 10
            ),
        ],
    )


def in_vain() -> str:
    def row(name: str, formula: str, count: int, dim: int, **arguments: Any) -> list[str]:
        op: Any = kreduce.Reduction(formula, [f"x=Vi({dim})", f"y=Vj({dim})"], **arguments)
        calls = [partial(op, *cube(count, dim), prune=on, tolerance=1e-6) for on in (False, True)]
        dense, ratio = paired(calls[0], calls[1])
        cost = f"{ratio - 1:+.1%}" + (", MISSED" if ratio > 1.03 else "")
        return [name, f"{count:,}", f"{1e3 * dense:.3g} ms", cost]

    wide = "Exp(-10*SqDist(x,y))"
    nearest: dict[str, Any] = {"reduction": "ArgKMin", "k": 10}
    rows = [row("Wide Gaussian, D=3", wide, count, 3) for count in (10, 300, 4_100, 30_000)]
    rows.append(row("Wide LogSumExp, D=3", "-10*SqDist(x,y)", 5_000, 3, reduction="LogSumExp"))
    for count, dim in [(5_000, 10), (30_000, 16), (5_000, 64)]:
        rows.append(row(f"10 nearest, D={dim}", "SqDist(x,y)", count, dim, **nearest))
    return table(["Where it does not pay", "M = N", "Dense", "Cost of `prune` (limit 3%)"], rows)


def main() -> None:
    parts: dict[str, Callable[[], str]] = {
        "neighbours": lambda: neighbours(1_000_000, threads),
        "sums": lambda: sums(200_000),
        "in-vain": in_vain,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of: {', '.join(parts)}; default all")
    chosen = parser.parse_args().parts or list(parts)
    if unknown := set(chosen) - set(parts):
        parser.error(f"unknown parts: {', '.join(sorted(unknown))}")
    threads = int(os.environ.get("KREDUCE_NUM_THREADS", len(os.sched_getaffinity(0))))
    kreduce.configure(threads=threads)
    print(f"{kreduce.instruction_sets()[-1]}, {threads} threads; float32 unless stated.")
    for name in chosen:
        print(f"\n{parts[name]()}", flush=True)


if __name__ == "__main__":
    main()
