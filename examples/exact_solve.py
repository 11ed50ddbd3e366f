"""Kernel ridge regression without approximation, and without storing the matrix.

With 100,000 points that matrix would take 80 GB.
"""

import argparse
import resource
import sys
import time

import numpy as np

import kreduce

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--points", type=int, default=100_000)
points = parser.parse_args().points

rng = np.random.default_rng(0)
x = rng.random((points, 3))
signal = np.sin(6 * x[:, :1]) * np.cos(4 * x[:, 1:2]) + x[:, 2:]
y = signal + 0.1 * rng.standard_normal((points, 1))

product = kreduce.Reduction("Exp(-4 * SqDist(x,y)) * b", "x=Vi(3), y=Vj(3), b=Vj(1)")
start = time.perf_counter()
result = kreduce.solve(product, x, x, y, alpha=0.01, tolerance=1e-6)
seconds = time.perf_counter() - start
if not result.converged:
    sys.exit(result.message)

error = np.std(product(x[:1000], x, result.solution) - signal[:1000])
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
print(
    f"Exact solve, {points:,} points in 3-D: residual {result.residual:.0e} after "
    f"{result.iterations} iterations and {seconds:.1f} s, error {error:.4f} with noise 0.1, "
    f"peak memory {peak:.0f} MB"
)
