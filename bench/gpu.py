"""Times the Gaussian product on data that is already on a GPU."""

import ctypes
import sys
import time
from typing import Any

from workloads import Workload

import kreduce

SKIPPED = 77
CALLS = 5
LARGEST_ERROR = 1e-5

# Each workload, with the pairs per second that it should reach on an H100.
TARGETS = [
    (Workload("Gaussian product, D=3", "gaussian", 1_000_000, 3), 3e12),
    (Workload("Gaussian product, D=64", "gaussian", 400_000, 64), 0.6e12),
]


def is_simulated() -> bool:
    return hasattr(ctypes.CDLL("libcuda.so.1"), "simulator_counters")


def measure(work: Workload, device: str) -> tuple[float, float]:
    """The best time of a call, which returns only when its result is ready, and its error."""
    op: Any = kreduce.Reduction(work.formula, work.aliases)
    arrays = [kreduce.to_device(array, device) for array in work.inputs.values()]
    error = work.error(op(*arrays, prune=False).numpy())
    times = []
    for _ in range(CALLS):
        start = time.perf_counter()
        op(*arrays, prune=False)
        times.append(time.perf_counter() - start)
    return min(times), error


def main() -> int:
    if not (devices := kreduce.gpus()):
        print("SKIPPED: there is no GPU to use. `python -m kreduce` says why.")
        return SKIPPED
    if is_simulated():
        print("These GPUs are simulated, so their timings would mean nothing.", file=sys.stderr)
        return 1
    print(kreduce.diagnostics())
    print(f"\n| On {devices[0]} | N | 1e12 pairs/s | Target on an H100 | Error |")
    print("| --- | --- | --- | --- | --- |")
    for work, target in TARGETS:
        seconds, error = measure(work, devices[0])
        if not error <= LARGEST_ERROR:
            print(f"{work.title} is wrong: its relative error is {error:.1e}.", file=sys.stderr)
            return 1
        rate = work.pairs / seconds
        goal = f"{target / 1e12:g} ({'met' if rate >= target else 'missed'})"
        print(f"| {work.title} | {work.n:,} | {rate / 1e12:.2f} | {goal} | {error:.0e} |")
    return 0


if __name__ == "__main__":
    sys.exit(main())
