"""Carries a disc of 3,000 points onto two moons, by Sinkhorn's iterations in the log domain."""

import argparse

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import make_moons

from kreduce import Vi, Vj

N = 3000

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("picture", help="where to save the points on their way")
picture = parser.parse_args().picture

rng = np.random.default_rng(0)
angle, radius = rng.uniform(0, 2 * np.pi, N), np.sqrt(rng.random(N))
source = np.stack([0.5 + radius * np.cos(angle), 0.25 + radius * np.sin(angle)], 1, dtype="f4")
target = make_moons(N, noise=0.05, random_state=0)[0].astype(np.float32)

cost = Vi(source).sqdist(Vj(target))
g = np.zeros((N, 1), np.float32)
# The blur is a Python float, so all of these steps share two compiled kernels.
for blur in np.geomspace(1, 0.01, 30).tolist() + [0.01] * 170:
    f = -blur * ((Vj(g) - cost) / blur).logsumexp("j", weight=1 / N)
    g = -blur * ((Vi(f) - cost) / blur).logsumexp("i", weight=1 / N)

log_plan = (Vi(f) + Vj(g) - cost) / blur
arrival = log_plan.sumsoftmaxweight(Vj(target), "j")  # where each point's mass goes, on average
error = np.abs(log_plan.exp().sum("j") / N - 1).mean()

figure = Figure(figsize=(10, 3), layout="constrained")
for place, share in enumerate((0, 0.5, 1), 1):
    axes = figure.add_subplot(1, 3, place, title=f"t = {share}", aspect="equal")
    moved = source + share * (arrival - source)
    axes.scatter(target[:, 0], target[:, 1], s=2, c="lightgrey")
    axes.scatter(moved[:, 0], moved[:, 1], s=2, c=angle, cmap="twilight")
figure.savefig(picture)
print(
    f"Sinkhorn: the transport costs {f.mean() + g.mean():.4f}, and each point sends its mass to "
    f"within {error:.2%} on average\nSaved {picture}"
)
