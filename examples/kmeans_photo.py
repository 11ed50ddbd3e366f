"""Reduces a photograph to a few colours by k-means on all of its 273,280 pixels."""

import argparse
import time

import numpy as np
from PIL import Image
from sklearn.datasets import load_sample_image

import kreduce

COLOURS = 32
ITERATIONS = 20

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("picture", help="where to save the photograph beside the result")
picture = parser.parse_args().picture

photo = load_sample_image("china.jpg")
pixels = photo.reshape(-1, 3).astype(np.float32)
centres = np.random.default_rng(0).choice(pixels, COLOURS, replace=False)

nearest_centre = kreduce.Reduction("SqDist(x,c)", "x=Vi(3), c=Vj(3)", "ArgMin")
# For each centre, the sum of its pixels and then their number: a reduction over the pixels.
totals = kreduce.Reduction(
    "Equal(label, id) * Concat(x, 1)", "x=Vi(3), label=Vi(1), id=Vj(1)", axis=0
)
ids = np.arange(COLOURS).reshape(-1, 1)

start = time.perf_counter()
for _ in range(ITERATIONS):
    sums, counts = np.split(totals(pixels, nearest_centre(pixels, centres), ids), [3], axis=1)
    np.divide(sums, counts, out=centres, where=counts > 0)
result = centres[nearest_centre(pixels, centres)[:, 0]]
seconds = time.perf_counter() - start

Image.fromarray(np.hstack([photo, result.round().astype(np.uint8).reshape(photo.shape)])).save(
    picture
)
error = np.sqrt(np.mean((result - pixels) ** 2))
print(
    f"Photograph: {len(pixels):,} pixels in {COLOURS} colours, {ITERATIONS} iterations of k-means "
    f"in {seconds:.2f} s (RMS error {error:.1f} of 255)\nSaved {picture}"
)
