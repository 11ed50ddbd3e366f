"""Prints the seconds from a formula's text to its first result, in a fresh process."""

import sys
import time

from contenders import CONTENDERS
from workloads import Workload

if __name__ == "__main__":
    library, formula = sys.argv[1:]
    work = Workload("", "gaussian", 100, 3, spelling=formula)
    # Imports, and what KeOps builds once for all formulas, are left out.
    if library == "KeOps":
        import pykeops.numpy  # noqa: F401
    assert work.inputs
    start = time.perf_counter()
    CONTENDERS[library](work)[0]()
    print(time.perf_counter() - start)
