"""Draws the Gaussian product's throughput against the dimension and against the size."""

from collections import defaultdict
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from timing import race_on
from workloads import Workload

# Each dimension costs KeOps a compilation, so it gets fewer. The odd ones would show a cliff.
KEOPS_DIMS = (1, 3, 16, 64, 256, 2048)
DIMS = (*range(1, 13), 15, 16, 17, 24, 31, 32, 33, 48, 64, 65, 100, 128, 129, 256, 513, 1024, 2048)
SIZES = (10, 30, 100, 300, 1_000, 3_000, 10_000, 20_000)
COLOURS = {"kreduce": "#0072b2", "PyTorch": "#d55e00", "KeOps": "#009e73"}


def _draw(axes: Axes, points: list[tuple[int, Workload, list[str]]], peak: float) -> None:
    curves: dict[str, list[tuple[int, float]]] = defaultdict(list)
    for position, work, peers in points:
        for name, timing in race_on(work, peers, turns=2).items():
            curves[name].append((position, work.pairs / timing.seconds))
    limits = [(position, peak / work.multiply_adds) for position, work, _ in points]
    axes.loglog(*zip(*limits, strict=True), "--", color="grey", label="multiply-add limit")
    for name, colour in COLOURS.items():
        axes.loglog(*zip(*curves[name], strict=True), ".-", color=colour, label=name)
    axes.grid(alpha=0.3)
    axes.set_ylabel("pairs per second")


def draw_sweeps(peak: float, picture: Path) -> None:
    figure = Figure(figsize=(11, 4.2), layout="constrained")
    by_dim, by_size = figure.add_subplot(1, 2, 1), figure.add_subplot(1, 2, 2)
    points = []
    for dim in DIMS:
        work = Workload("", "gaussian", 4_000 if dim <= 128 else 1_500, dim)
        points.append((dim, work, ["PyTorch", "KeOps"] if dim in KEOPS_DIMS else ["PyTorch"]))
    _draw(by_dim, points, peak)
    by_dim.set_xlabel("D (M = N = 4,000; 1,500 above D = 128)")
    _draw(by_size, [(n, Workload("", "gaussian", n, 3), ["PyTorch", "KeOps"]) for n in SIZES], peak)
    by_size.set_xlabel("M = N (D = 3)")
    by_dim.legend()
    figure.suptitle("Gaussian product in float32")
    figure.savefig(picture, dpi=90)
