"""Times default Gaussian processes on spatial data, beside GPBoost and then alone at large sizes.

Each fit runs in a fresh process, so that the two libraries' threads never meet.
"""

import argparse
import multiprocessing
import os
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from timing import table
from workloads import Array

import kreduce

# Training points and targets, and then those of the test.
Data = tuple[Array, Array, Array, Array]
# Gives the means and deviations of new observations.
Predict = Callable[[Array], tuple[Array, Array]]
Fit = Callable[[Array, Array], Predict]
NOISE = 0.1


def pixels(points: int, tests: int) -> Data:
    from sklearn.datasets import load_sample_image

    photo = load_sample_image("china.jpg").mean(axis=2)
    chosen = np.random.default_rng(0).choice(photo.size, points + tests, replace=False)
    x, y = np.stack(np.unravel_index(chosen, photo.shape), 1).astype(float), photo.ravel()[chosen]
    return x[:points], y[:points], x[points:], y[points:]


def observed(field: Callable[[Array], Array], points: int, tests: int) -> Data:
    rng = np.random.default_rng(0)
    x = rng.random((points + tests, 2))
    y = field(x) + NOISE * rng.normal(size=len(x))
    return x[:points], y[:points], x[points:], y[points:]


def terrain(x: Array) -> Array:
    """Waves over ten octaves, whose heights go as the 0.7th power of their lengths."""
    rng = np.random.default_rng(1)
    heights = np.zeros(len(x))
    for cycles in np.geomspace(1, 1024, 160):
        angle, phase = rng.uniform(0, 2 * np.pi, 2)
        along = x[:, 0] * np.cos(angle) + x[:, 1] * np.sin(angle)
        heights += 0.35 * cycles**-0.7 * np.sin(2 * np.pi * cycles * along + phase)
    return heights


def rough(points: int, tests: int) -> Data:
    return observed(terrain, points, tests)


def smooth(points: int, tests: int) -> Data:
    return observed(lambda x: np.sin(6 * x[:, 0]) * np.cos(4 * x[:, 1]) + x[:, 0], points, tests)


def fit_default(x: Array, y: Array, kernel: str | None = None) -> Predict:
    gp = (kreduce.GaussianProcess(kernel) if kernel else kreduce.GaussianProcess()).fit(x, y)

    def predict(new: Array) -> tuple[Array, Array]:
        mean, deviation = gp.predict(new, return_std=True, include_noise=True)
        return mean, deviation

    return predict


def fit_matern32(x: Array, y: Array) -> Predict:
    return fit_default(x, y, "matern32")


def fit_gpboost(x: Array, y: Array) -> Predict:
    import gpboost

    model = gpboost.GPModel(
        gp_coords=x,
        cov_function="matern",
        cov_fct_shape=1.5,
        gp_approx="vecchia",
        num_neighbors=20,
        num_parallel_threads=int(os.getenv("KREDUCE_NUM_THREADS") or len(os.sched_getaffinity(0))),
    )
    model.fit(y, X=np.ones((len(x), 1)))

    def predict(new: Array) -> tuple[Array, Array]:
        found = model.predict(gp_coords_pred=new, X_pred=np.ones((len(new), 1)), predict_var=True)
        return found["mu"], np.sqrt(found["var"])

    return predict


@dataclass(frozen=True)
class Outcome:
    fit_seconds: float
    predict_seconds: float  # of the model's first call
    error: float
    coverage: float
    peak_bytes: int  # of the whole process


def measure(fit: Fit, make: Callable[[int, int], Data], points: int, tests: int) -> Outcome:
    x, y, new, truth = make(points, tests)
    fit(x[:50], y[:50])  # Imports are not timed.
    start = time.perf_counter()
    predict = fit(x, y)
    fitted = time.perf_counter()
    mean, deviation = predict(new)
    end = time.perf_counter()
    status = Path("/proc/self/status").read_text(encoding="utf-8")
    return Outcome(
        fit_seconds=fitted - start,
        predict_seconds=end - fitted,
        error=float(np.mean((mean - truth) ** 2) ** 0.5),
        coverage=float(np.mean(np.abs(mean - truth) < 1.96 * deviation)),
        peak_bytes=1024 * int(status.partition("VmHWM:")[2].split()[0]),
    )


def apart(fit: Fit, make: Callable[[int, int], Data], points: int, tests: int) -> Outcome:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(measure, fit, make, points, tests).result()


def beside_gpboost(size: float) -> str:
    tests = round(2000 * size)
    rows = []
    for points in round(20_000 * size), round(100_000 * size):
        ours, peer = (apart(fit, pixels, points, tests) for fit in (fit_matern32, fit_gpboost))
        quality = f"{ours.error:.2f}, {peer.error:.2f}", f"{ours.coverage:.1%}, {peer.coverage:.1%}"
        for name, mine, theirs in (
            (f"Fit on {points:,} pixels", ours.fit_seconds, peer.fit_seconds),
            (f"{tests:,} means and deviations from it", ours.predict_seconds, peer.predict_seconds),
        ):
            rows.append([name, f"{mine:.3g} s", f"{theirs:.3g} s", f"**{theirs / mine:.2f}x**"])
            rows[-1] += quality if name.startswith("Fit") else ("", "")
    qualities = "Test error: kreduce, GPBoost", "Coverage of 95% intervals"
    return table(["Matern 3/2 on china.jpg", "kreduce", "GPBoost", "Speed", *qualities], rows)


def alone(make: Callable[[int, int], Data], size: float) -> str:
    tests = round(10_000 * size)
    rows, totals = [], []
    for points in round(100_000 * size), round(1_000_000 * size):
        ours = apart(fit_default, make, points, tests)
        totals.append(ours.fit_seconds + ours.predict_seconds)
        rows.append(
            [
                *(f"{points:,} points", f"{ours.fit_seconds:.3g} s"),
                *(f"{ours.predict_seconds:.3g} s", f"{totals[-1] / totals[0]:.1f}x"),
                *(f"{ours.peak_bytes / 1e9:.2f} GB", f"{ours.error:.4f}", f"{ours.coverage:.1%}"),
            ]
        )
    header = [f"A {make.__name__} field with noise {NOISE}", "Fit", f"{tests:,} deviations"]
    return table([*header, "Growth", "Peak memory", "Test error", "Coverage"], rows)


TABLES: dict[str, Callable[[float], str]] = {
    "pixels": beside_gpboost,
    "rough": lambda size: alone(rough, size),
    "smooth": lambda size: alone(smooth, size),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=TABLES, default=list(TABLES), help="tables")
    parser.add_argument("--size", type=float, default=1, help="multiplies all numbers of points")
    arguments = parser.parse_args()
    for chosen in arguments.only:
        print(TABLES[chosen](arguments.size), end="\n\n", flush=True)
