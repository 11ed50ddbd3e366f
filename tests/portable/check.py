"""Makes the data that every language fits, and compares what they found.

Each program models.* takes a list of jobs. "write" fits three models to x.bin and y.bin, makes a
plan, and saves them under the name of its language. The name of a language loads what that one
saved, and writes each of RESULTS at the points of new.bin to READER-WRITER.bin. All hold float64,
and points are in C's order.
"""

import sys

import numpy as np

RESULTS = (
    *("the composite's means", "the composite's deviations"),
    *("the default's means", "the default's deviations"),
    *("Nystrom's means", "the plan's sums"),
)
POINTS, NEW_POINTS = 80, 10


def signal(x):
    """It is rough and fades, so that each part has a scale where the likelihood clearly peaks."""
    cycle = np.exp(np.sin(2 * np.pi * x[:, 1] / 3) - x[:, 1] / 6)
    return 100 + 0.5 * x[:, 1] + 0.3 * abs(np.sin(7 * x[:, 0])) + cycle


rng = np.random.default_rng(0)
x = rng.random((POINTS, 2)) * [1, 9]
y = signal(x) + 0.03 * rng.standard_normal(POINTS)
new = rng.uniform(0.2, 0.8, (NEW_POINTS, 2)) * [1, 9]


def compare(languages):
    def found(reader, writer):
        return np.fromfile(f"{reader}-{writer}.bin").reshape(len(RESULTS), NEW_POINTS)

    def agree(first, second, tolerance):
        for name, one, other in zip(RESULTS, found(*first), found(*second), strict=True):
            message = f"{name}, as (reader, writer) {first} and {second}"
            np.testing.assert_allclose(one, other, tolerance, equal_nan=False, err_msg=message)

    # Languages bring their own LAPACK, so fits may round differently.
    for writer in languages:
        agree((writer, writer), (languages[0], languages[0]), 1e-6)
        for reader in languages:
            agree((reader, writer), (writer, writer), 1e-9)

    composite, spread, default, default_spread, ridge, sums = found(languages[0], languages[0])
    assert np.all(abs(composite - signal(new)) < 4 * spread)
    assert spread.max() < 0.05
    assert np.all(abs(default - signal(new)) < 4 * default_spread)
    assert default_spread.max() < 0.2
    np.testing.assert_allclose(ridge, signal(new), atol=0.3)
    np.testing.assert_allclose(sums, np.exp(-0.5 * ((new[:, None] - x) ** 2).sum(2)) @ y, 1e-12)
    print(f"{len(languages)} languages fit the same models, and read each other's files")


if sys.argv[1:]:
    compare(sys.argv[1:])
else:
    for name, array in {"x": x, "y": y, "new": new}.items():
        array.tofile(f"{name}.bin")
