"""Distances are as accurate as direct differences, however the engine computes them.

The square is expanded only in a job of at least 64 x 256 pairs of which few cancel. So the points
under test are tried alone, and then among a crowd of ordinary ones.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

import kreduce
from checking import (
    INSTRUCTION_SETS,
    Checked,
    assert_same,
    every_instruction_set,
    group_ranges,
    plan,
)

ROWS, COLUMNS = 67, 260

every_dim = pytest.mark.parametrize("dim", [3, 33])


def distances(dim, reduction="Dense", **arguments):
    formula = f"SqDist(x{dim},y{dim})"
    return Checked(formula, reduction, instruction_sets=INSTRUCTION_SETS, **arguments)


def alone_and_in_a_crowd(rng, x, y):
    """The points keep their places. The crowd has whole coordinates, so it adds no rounding."""

    def crowded(points, count):
        crowd = rng.integers(-4, 5, (count - len(points), points.shape[1]))
        return np.concatenate([points, crowd.astype(points.dtype)])

    return [(x, y), (crowded(x, ROWS), crowded(y, COLUMNS))]


def clusters(rng, centres, count, dtype):
    points = centres[np.arange(count) % len(centres)]
    return (points + rng.uniform(-1, 1, points.shape)).astype(dtype)


@every_instruction_set
@pytest.mark.parametrize("dim", [15, 16, 17, 31, 32, 33, 127, 128, 129, 257, 1536])
def test_large_job_in_any_dimension(rng, instruction_set, dim):
    op = plan(f"SqDist(x{dim},y{dim})", "Dense")
    x, y = (1000 + rng.normal(size=(count, dim)).astype(np.float32) for count in (ROWS, COLUMNS))
    y[::40] = x[::10]
    out = op(x, y, instruction_set=instruction_set)[..., 0]
    assert_allclose(out, cdist(x, y, "sqeuclidean"), rtol=5e-6)
    x, y = np.round(x), np.round(y)
    assert_same(op(x, y, instruction_set=instruction_set)[..., 0], cdist(x, y, "sqeuclidean"))


@every_instruction_set
@pytest.mark.parametrize("dim", [3, 33, 130])
@pytest.mark.parametrize("offset", [0, 1e3])
def test_duplicates_are_at_distance_zero_and_tie_to_the_lowest_index(
    rng, dtype, instruction_set, dim, offset
):
    x = (rng.normal(size=(401, dim)) + offset).astype(dtype)
    op = plan(f"SqDist(x{dim},y{dim})", "KMin_ArgKMin", k=6)
    copies = np.array([0, 401, 802])
    for m in (401, 19, 1):
        values, indices = op(x[:m], np.tile(x, (3, 1)), instruction_set=instruction_set)
        assert_same(values[:, :3], np.zeros((m, 3)))
        assert_same(indices[:, :3], np.arange(m)[:, None] + copies)
        assert_same(values[:, 3:], values[:, [3, 3, 3]])
        assert_same(indices[:, 3:], indices[:, 3:4] % 401 + copies)


@every_dim
def test_distances_of_every_size_keep_their_relative_accuracy(rng, dtype, dim):
    x = 3 * rng.normal(size=(20, dim))
    for smallest, largest in [(np.finfo(dtype).eps, 0.1), (0.1, 10)]:
        y = x + np.geomspace(smallest, largest, 20)[:, None] * rng.normal(size=x.shape)
        for points in alone_and_in_a_crowd(rng, x.astype(dtype), y.astype(dtype)):
            distances(dim).check(*points)


@every_dim
@pytest.mark.parametrize(("count", "offset"), [(1, 1e6), (2, 1), (2, 3), (5, 1e3), (2000, 1e6)])
def test_clusters_far_from_the_origin(rng, dim, count, offset):
    centres = offset * rng.uniform(-1, 1, (count, dim))
    x = clusters(rng, centres, ROWS, np.float32)
    y = clusters(rng, np.roll(centres, -(ROWS - 20), axis=0), COLUMNS, np.float32)
    distances(dim, "KMin_ArgKMin", k=6).check(x, y)
    checked = Checked(f"Exp(-SqDist(x{dim},y{dim})/{dim})")
    checked.check_derivatives(rng, x, y, inputs=[0], kinds=["vjp"])


@pytest.mark.parametrize(
    "formula",
    [
        "Sum(Square(x33-y33))",
        "(y33-x33|y33-x33)",
        "Norm2(x33-y33)",
        "WeightedSqDist(s33,x33,y33)",
        "SqNorm2((x33-y33)/s33)",
        "SqNorm2((x33-y33)*s1)",
        "WeightedSqDist(p33,x33,y33)",
        "WeightedSqDist(v33,x33,y33)",
        "(x33-y33|b33)",
        "Sum(Abs(x33-y33))",
    ],
)
def test_other_distances_far_from_the_origin_with_a_few_close_pairs(rng, formula):
    checked = Checked(formula, "Dense")
    x, y, *others = checked.draw(rng, ROWS, COLUMNS, np.float32)
    y[100:109] = x[5:14] + y[100:109] / 100
    checked.check(x - 1e3, y - 1e3, *others)


@every_dim
@pytest.mark.parametrize("special", [np.nan, np.inf])
@pytest.mark.parametrize("side", ["x", "y", "both"])
def test_non_finite_coordinate_affects_its_own_pairs_only(rng, dim, special, side):
    x, y = distances(dim).draw(rng, 19, 20, np.float32)
    if side != "y":
        x[0, dim // 2] = special
    if side != "x":
        y[[0, 7], dim // 2] = special, -special
    for points in alone_and_in_a_crowd(rng, x, y):
        distances(dim).check(*points)


@every_dim
@every_instruction_set
@pytest.mark.parametrize("rows", [0, 6])
def test_huge_coordinates_overflow_only_where_the_distance_does(
    rng, dtype, instruction_set, dim, rows
):
    x, y = (np.round(4 * array) for array in distances(dim).draw(rng, 19, 20, dtype))
    largest = np.finfo(dtype).max
    y[:6, 1] = [largest, largest, -largest, largest / 2, 2 * np.sqrt(largest), -largest]
    x[:rows, 1] = y[:rows, 1]
    for points in alone_and_in_a_crowd(rng, x, y):
        with np.errstate(over="ignore"):
            expected = np.square(points[0][:, None] - points[1]).sum(-1, keepdims=True)
        assert_same(distances(dim).op(*points, instruction_set=instruction_set), expected)


@every_dim
@pytest.mark.parametrize("power", [-0.4, 0.45])
def test_distances_at_extreme_scales(rng, dtype, dim, power):
    checked = distances(dim)
    scale = np.finfo(dtype).max ** dtype(power)
    checked.check(*(scale * array for array in checked.draw(rng, ROWS, COLUMNS, dtype)))


@every_dim
@pytest.mark.parametrize("formula", ["Exp(-Norm2({})/9)", "Rsqrt(SqNorm2({}))"])
def test_gradient_is_finite_where_points_coincide(rng, dim, formula):
    checked = Checked(formula.format(f"x{dim}-y{dim}"))
    x, _ = checked.draw(rng, 19, 0, np.float32)
    for points in alone_and_in_a_crowd(rng, x, x):
        checked.check_derivatives(rng, *points, inputs=[0], kinds=["vjp"])


@every_dim
@every_instruction_set
def test_pairs_exactly_on_a_radius_are_inside(rng, instruction_set, dim):
    op = plan(f"Step(1-SqDist(x{dim},y{dim})/s1)")
    x, y = (rng.integers(100, 105, (count, dim)).astype(np.float32) for count in (ROWS, COLUMNS))
    squares = cdist(x, y, "sqeuclidean")
    for radius in np.unique(squares[squares > 0]):
        out = op(x, y, np.array([radius], np.float32), instruction_set=instruction_set)
        assert_same(out, np.sum(squares <= radius, axis=1, keepdims=True))


@pytest.mark.parametrize("reduction", ["Sum", "LogSumExp", "Min_ArgMin"])
def test_batches_and_blocks_far_from_each_other(rng, reduction):
    checked = Checked("-SqDist(x33,y33)", reduction)
    x, y = checked.draw(rng, ROWS, COLUMNS, np.float32, batch=(2,))
    x[1] += 1e5
    y[1] += 1e5
    checked.check(x, y)
    ranges = group_ranges([ROWS] * 2, [COLUMNS] * 2)
    checked.check(x.reshape(-1, 33), y.reshape(-1, 33), ranges=ranges)


@pytest.mark.parametrize("dim", [16, 17, 64, 300])
@pytest.mark.parametrize(
    "formula",
    [
        "SqDist(Normalize(x), Normalize(y))",
        "Sign(Sum(x) - Sum(y))",
        "Sqrt(SqNorm2(x) + SqNorm2(y) - 2*(x|y))",
    ],
)
def test_a_point_has_the_same_sums_as_a_row_and_as_a_column(formula, dim):
    x = np.random.default_rng(dim).normal(size=(100, dim)).astype(np.float32)
    dense = kreduce.Reduction(formula, f"x=Vi({dim}), y=Vj({dim})", "Dense")(x, x)
    assert_same(np.diagonal(dense[..., 0]), np.zeros(100, np.float32))
