"""Compares fits by Vecchia's approximation with Cholesky's, on data that is awkward for it."""

import argparse
from typing import Any

import numpy as np
from timing import table
from workloads import Array

import kreduce

TESTS = 400
# The kernel, the sites, the noise's deviation, and how fast the waves' heights fall with frequency.
CASES = [
    ("matern12", "uniform", 0.01, 0.5),
    ("matern12", "clustered", 1.0, 0.5),
    ("matern32", "repeated", 0.1, 1.5),
    ("matern52", "uniform", 1.0, 2.5),
    ("matern52", "clustered", 0.01, 2.5),
    ("gaussian", "uniform", 0.01, 8.0),
    ("gaussian", "repeated", 1.0, 8.0),
]


def sites(kind: str, count: int, rng: np.random.Generator) -> Array:
    if kind == "clustered":
        spreads = np.geomspace(0.002, 0.1, 25)[:, None]
        which = rng.integers(25, size=count)
        return rng.random((25, 2))[which] + spreads[which] * rng.normal(size=(count, 2))
    x = rng.random((count, 2))
    return x[rng.integers(count // 8, size=count)] if kind == "repeated" else x


def waves(x: Array, decay: float, rng: np.random.Generator) -> Array:
    frequencies = np.geomspace(1, 3000, 600)
    angles, phases = rng.uniform(0, 2 * np.pi, (2, 600))
    heights = frequencies / (1 + (frequencies / 12) ** 2) ** ((decay + 1) / 2)
    field: Array = np.sin(x @ (frequencies * [np.cos(angles), np.sin(angles)]) + phases) @ heights
    field /= field.std()
    return field


def compare(kernel: str, kind: str, noise: float, decay: float, count: int) -> list[str]:
    rng = np.random.default_rng(0)
    x = sites(kind, count, rng)
    y = waves(x, decay, rng) + noise * rng.normal(size=count)
    new = np.concatenate([x[: TESTS // 2] + 0.001, rng.uniform(-0.3, 1.3, (TESTS // 2, 2))])
    ours = kreduce.GaussianProcess(kernel, method="vecchia").fit(x, y)
    found: dict[str, Any] = {
        "parameters": ours.parameters_,
        "noise": ours.noise_,
        "method": "cholesky",
    }
    same = kreduce.GaussianProcess(kernel, **found, fixed=[*ours.parameters_, "noise"]).fit(x, y)
    best = kreduce.GaussianProcess(kernel, **found).fit(x, y)
    mean, deviation = ours.predict(new, return_std=True)
    cells = [f"{kernel}, {kind}, noise {noise:g}"]
    cells.append(f"{ours.log_likelihood_ - same.log_likelihood_:+.2f} ({ours.standard_error_:.2f})")
    cells.append(f"{best.log_likelihood_ - same.log_likelihood_:.2f}")
    for exact in same, best:
        exact_mean, exact_deviation = exact.predict(new, return_std=True)
        shift = np.max(np.abs(mean - exact_mean) / exact_deviation)
        cells.append(f"{shift:.0e}, {np.max(np.abs(deviation / exact_deviation - 1)):.1%}")
    return cells


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=5000)
    points = parser.parse_args().points
    header = [f"{points:,} points", "Error of the likelihood (as stated)", "Below the maximum"]
    header += ["Means and deviations, at the same parameters", "At Cholesky's parameters"]
    print(table(header, []), flush=True)
    for case in CASES:
        print("|", " | ".join(compare(*case, points)), "|", flush=True)
