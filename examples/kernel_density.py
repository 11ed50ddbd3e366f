"""Estimates the density of 50,000 points on a 200 x 200 grid: 2e9 pairs, none of them stored."""

import argparse

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import make_moons

from kreduce import Vi, Vj

BANDWIDTH = 0.04

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("picture", help="where to save the density")
picture = parser.parse_args().picture

points = make_moons(50_000, noise=0.1, random_state=0)[0].astype(np.float32)
across, up = np.meshgrid(np.linspace(-1.6, 2.6, 200), np.linspace(-1.1, 1.6, 200))
grid = np.stack([across.ravel(), up.ravel()], axis=1).astype(np.float32)

bumps = (-Vi(grid).sqdist(Vj(points)) / (2 * BANDWIDTH**2)).exp()  # lazy, 40,000 x 50,000
density = bumps.sum("j").reshape(across.shape) / (len(points) * 2 * np.pi * BANDWIDTH**2)

figure = Figure(figsize=(7, 4), layout="constrained")
axes = figure.add_subplot(title="Kernel density of 50,000 points", aspect="equal")
figure.colorbar(axes.pcolormesh(across, up, density))
figure.savefig(picture)
cell = (across[0, 1] - across[0, 0]) * (up[1, 0] - up[0, 0])
print(f"Kernel density: it integrates to {density.sum() * cell:.4f}\nSaved {picture}")
