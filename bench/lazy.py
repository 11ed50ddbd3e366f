"""What a warm lazy expression costs on 10 x 10 points, where nearly all of the time is Python's."""

from types import ModuleType
from typing import Any

import numpy as np
import pykeops.numpy
from contenders import Call
from timing import race, table

import kreduce
import kreduce.keops.numpy

x, y, b = np.random.default_rng(0).random((3, 10, 3), np.float32)


def gaussian(library: ModuleType) -> Any:
    return (-((library.Vi(x) - library.Vj(y)) ** 2).sum(-1) / 0.3).exp()


def tasks(library: ModuleType) -> dict[str, Call]:
    matrix = gaussian(library)
    return {
        "Build a Gaussian kernel K, then `K @ b`": lambda: gaussian(library) @ b,
        "`K @ b` alone": lambda: matrix @ b,
    }


def lazy_calls() -> str:
    libraries = {"KeOps": pykeops.numpy, "kreduce": kreduce, "kreduce.keops": kreduce.keops.numpy}
    calls = {name: tasks(library) for name, library in libraries.items()}
    rows = []
    for title in calls["KeOps"]:
        keops, *ours = race({name: [calls[name][title]] for name in libraries}).values()
        for timing in ours:
            np.testing.assert_allclose(timing.result, keops.result, rtol=1e-5)
        cells = [f"{t.seconds * 1e6:.0f} us: {keops.seconds / t.seconds:.1f}x" for t in ours]
        rows.append([title, f"{keops.seconds * 1e6:.0f} us", *cells])
    return table(["10 x 10 points, D=3", *libraries], rows)


if __name__ == "__main__":
    print(lazy_calls())
