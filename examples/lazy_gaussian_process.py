"""Exact Gaussian process regression on 3,000 points, written with lazy tensors."""

import argparse
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from kreduce import LazyTensor, Vi, Vj

SCALE, NOISE = 1.0, 0.3

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("picture", help="where to save the data and the prediction")
picture = parser.parse_args().picture


def matern(a: Any, b: Any) -> LazyTensor:
    r = abs(Vi(a) - Vj(b)) * (5**0.5 / SCALE)
    return (1 + r + r**2 / 3) * (-r).exp()


def truth(t: Any) -> Any:
    return np.sin(2 * t) * np.exp(-t / 8)


rng = np.random.default_rng(0)
x = np.concatenate([rng.uniform(0, 4, 1500), rng.uniform(6, 10, 1500)])  # with a gap
y = truth(x) + NOISE * rng.normal(size=len(x))
new = np.linspace(-1, 11, 120)

cross = matern(x, new).dense()  # 3,000 x 120; the 3,000 x 3,000 matrix is never stored
solved = matern(x, x).solve(np.column_stack([y, cross]), alpha=NOISE**2, tolerance=1e-8)
mean = matern(new, x) @ solved[:, 0]
deviation = np.sqrt(1 - (cross * solved[:, 1:]).sum(axis=0))

figure = Figure(figsize=(8, 4), layout="constrained")
axes = figure.add_subplot(title="Gaussian process with a Matern 5/2 kernel")
axes.scatter(x, y, s=1, c="lightgrey")
axes.fill_between(new, mean - 2 * deviation, mean + 2 * deviation, alpha=0.3, label="95% band")
axes.plot(new, mean, label="mean")
axes.plot(new, truth(new), "k--", linewidth=1, label="truth")
axes.legend()
figure.savefig(picture)
inside = np.mean(abs(mean - truth(new)) < 2 * deviation)
print(f"Gaussian process: the 95% band holds the truth at {inside:.0%} of the points")
print(f"Saved {picture}")
