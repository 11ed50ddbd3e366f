"""Fills in the missing pixels of a photograph with a Gaussian process, and draws its uncertainty.

The photograph is scikit-learn's china.jpg, by danielbuechele on Flickr (CC BY 2.0), in grey.
"""

import argparse
import time

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_sample_image

import kreduce

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("picture", help="where to save the result")
parser.add_argument("--pixels", type=int, default=200_000, help="how many are known")
parser.add_argument("--crop", type=int, help="the side of a square to use, and not the whole")
arguments = parser.parse_args()

photo = load_sample_image("china.jpg").mean(axis=2)
if arguments.crop:
    top, left = (max(extent - arguments.crop, 0) // 2 for extent in photo.shape)
    photo = photo[top : top + arguments.crop, left : left + arguments.crop]
height, width = photo.shape
points = np.indices(photo.shape, dtype=float).reshape(2, -1).T
grey = photo.ravel()

# Round holes and a scratch are lost whole, and other pixels at random.
rng = np.random.default_rng(0)
in_hole = np.abs(points[:, 0] - 0.8 * height + 0.3 * points[:, 1]) < 2
for centre in rng.uniform(0.1, 0.9, (12, 2)) * photo.shape:
    in_hole |= np.linalg.norm(points - centre, axis=1) < rng.uniform(0.02, 0.06) * height
if not 1 < arguments.pixels < (~in_hole).sum():
    parser.error(f"--pixels must be from 2 to {(~in_hole).sum() - 1:,} for this crop")
known = np.zeros(len(points), bool)
known[rng.choice(np.flatnonzero(~in_hole), arguments.pixels, replace=False)] = True

start = time.perf_counter()
gp = kreduce.GaussianProcess().fit(points[known], grey[known])
print(f"Inpainting: fitted {known.sum():,} pixels in {time.perf_counter() - start:.1f} s")
start = time.perf_counter()
mean, deviation = gp.predict(points[~known], return_std=True, include_noise=True)
print(f"  {len(mean):,} means and deviations in {time.perf_counter() - start:.1f} s")
errors = mean - grey[~known]
for name, among in ("scattered pixels", ~in_hole[~known]), ("holes", in_hole[~known]):
    error = np.mean(errors[among] ** 2) ** 0.5
    covered = np.mean(np.abs(errors[among]) < 1.96 * deviation[among])
    print(f"  {name}: an error of {error:.1f} grey levels; 95% intervals cover {covered:.1%}")

damaged, filled, uncertainty = np.where(known, grey, np.nan), grey.copy(), np.zeros_like(grey)
filled[~known], uncertainty[~known] = mean, deviation
figure = Figure(figsize=(12, 11 * height / width + 0.6), layout="constrained")
panels = {"Photograph": grey, "Known pixels": damaged, "Filled in": filled}
*others, last = figure.subplots(2, 2, subplot_kw={"xticks": [], "yticks": []}).flat
for axes, (title, values) in zip(others, panels.items(), strict=True):
    axes.set(title=title, facecolor="steelblue")
    axes.imshow(values.reshape(photo.shape), cmap="gray", vmin=0, vmax=255)
last.set_title("Standard deviation")
figure.colorbar(last.imshow(uncertainty.reshape(photo.shape), cmap="magma"), label="grey levels")
figure.savefig(arguments.picture)
print(f"Saved {arguments.picture}")
