"""Lets a disc of a million stars grow spiral arms under its own gravity, by the far field."""

import argparse
import time

import numpy as np
from matplotlib.figure import Figure

import kreduce

SOFTENING = 0.06
HALO_SPEED, HALO_CORE = 0.75, 0.5  # A fixed halo holds the disc together.
STEP = 0.1

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("picture", help="where to save the galaxy")
parser.add_argument("--stars", type=int, default=1_000_000)
parser.add_argument("--steps", type=int, default=60)
options = parser.parse_args()

gravity = kreduce.Reduction(
    "m * (y - x) * Rsqrt(SqDist(x, y) + e * e) ** 3", ["x=Vi(3)", "y=Vj(3)", "m=Pm(1)", "e=Pm(1)"]
)


def acceleration(stars: np.ndarray) -> np.ndarray:
    halo = -(HALO_SPEED**2) * stars / (HALO_CORE**2 + (stars**2).sum(axis=1, keepdims=True))
    return np.asarray(halo + gravity(stars, stars, 1 / len(stars), SOFTENING, accuracy=1e-2))


# A thin exponential disc, made a little oval so that the arms have somewhere to start.
rng = np.random.default_rng(0)
radius = rng.gamma(2, size=options.stars)
angle = rng.uniform(0, 2 * np.pi, options.stars)
angle += 0.12 * np.sin(2 * angle)
outward = np.stack([np.cos(angle), np.sin(angle), 0 * angle], axis=1)
forward = np.cross([0, 0, 1], outward)
stars = (radius[:, None] * outward + rng.normal(0, [0, 0, 0.05], outward.shape)).astype(np.float32)

# Each star starts on a nearly circular orbit, and then moves by leapfrog steps.
start = time.perf_counter()
pull = acceleration(stars)
speed = np.sqrt(np.maximum(-(pull * outward).sum(axis=1) * radius, 0))
velocity = (speed[:, None] * forward + rng.normal(0, 0.04, stars.shape)).astype(np.float32)
snapshots = {0: stars.copy()}
for step in range(1, options.steps + 1):
    velocity += STEP / 2 * pull
    stars += STEP * velocity
    pull = acceleration(stars)
    velocity += STEP / 2 * pull
    if step in (options.steps // 2, options.steps):
        snapshots[step] = stars.copy()
seconds = (time.perf_counter() - start) / (options.steps + 1)

pixels = min(int(options.stars**0.5 / 1.5), 400)
figure = Figure(figsize=(4 * len(snapshots), 4))
panels = figure.add_gridspec(1, len(snapshots), left=0, right=1, bottom=0, top=1, wspace=0)
brightest = None
for place, (step, positions) in enumerate(snapshots.items()):
    counts = np.histogram2d(positions[:, 1], positions[:, 0], pixels, [[-5, 5]] * 2)[0]
    brightness = np.log1p(counts)
    brightest = brightest or brightness.max()  # The panels share one scale of colours.
    axes = figure.add_subplot(panels[place])
    axes.set_axis_off()
    axes.imshow(brightness, cmap="magma", origin="lower", vmin=0, vmax=brightest)
    axes.text(0.03, 0.94, f"Step {step}", color="white", size=13, transform=axes.transAxes)
figure.savefig(options.picture)
error = kreduce.statistics()["far_field_error"] * 1e-18
print(f"{options.stars:,} stars: {seconds:.2f} s a step, with a relative error of {error:.0e}")
print(f"Saved {options.picture}")
