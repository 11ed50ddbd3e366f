"""Distances are as accurate as direct differences, however the engine computes them."""

import numpy as np
import pytest

from checking import INSTRUCTION_SETS, Checked, assert_same, every_instruction_set, plan

every_dim = pytest.mark.parametrize("dim", [3, 16, 40, 130])


def distances(dim, reduction="Dense", **arguments):
    formula = f"SqDist(x{dim},y{dim})"
    return Checked(formula, reduction, instruction_sets=INSTRUCTION_SETS, **arguments)


def clusters(rng, centres, count, dtype):
    points = centres[rng.integers(len(centres), size=count)]
    return (points + rng.uniform(-1, 1, points.shape)).astype(dtype)


@every_dim
@every_instruction_set
@pytest.mark.parametrize("offset", [0, 1e3])
def test_duplicates_are_at_distance_zero_and_tie_to_the_lowest_index(
    rng, dtype, instruction_set, dim, offset
):
    x = (rng.normal(size=(101, dim)) + offset).astype(dtype)
    op = plan(f"SqDist(x{dim},y{dim})", "KMin_ArgKMin", k=6)
    for m in (101, 1):
        values, indices = op(x[:m], np.tile(x, (3, 1)), instruction_set=instruction_set)
        assert_same(values[:, :3], np.zeros((m, 3)))
        assert_same(indices[:, :3], np.arange(m)[:, None] + [0, 101, 202])
        assert_same(values[:, 3:], values[:, [3, 3, 3]])
        assert_same(indices[:, 3:], indices[:, 3:4] % 101 + [0, 101, 202])


@every_dim
def test_distances_of_every_size_keep_their_relative_accuracy(rng, dtype, dim):
    x = rng.normal(size=(19, dim))
    gaps = np.geomspace(np.finfo(dtype).eps, 10, 150)[:, None]
    y = x[np.arange(150) % 19] + gaps * rng.normal(size=(150, dim))
    distances(dim).check(x.astype(dtype), y.astype(dtype))
    distances(dim, "KMin_ArgKMin", k=6).check(x.astype(dtype), y.astype(dtype))


@every_dim
@pytest.mark.parametrize(("count", "offset"), [(1, 1e6), (2, 3), (2, 30), (5, 1e3), (5, 1e6)])
def test_clusters_far_from_the_origin(rng, dtype, dim, count, offset):
    centres = offset * rng.uniform(-1, 1, (count, dim))
    x, y = clusters(rng, centres, 19, dtype), clusters(rng, centres, 60, dtype)
    distances(dim, "KMin_ArgKMin", k=6).check(x, y)
    checked = Checked(f"Exp(-SqDist(x{dim},y{dim})/{dim})")
    checked.check_derivatives(rng, x, y, inputs=[0], kinds=["vjp"])


@pytest.mark.parametrize(
    "formula",
    [
        "Sum(Square(x40-y40))",
        "(y40-x40|y40-x40)",
        "Norm2(x40-y40)",
        "WeightedSqDist(s40,x40,y40)",
        "SqNorm2((x40-y40)/s40)",
        "SqNorm2((x40-y40)*s1)",
        "WeightedSqDist(p40,x40,y40)",
        "WeightedSqDist(v40,x40,y40)",
        "(x40-y40|b40)",
        "Sum(Abs(x40-y40))",
    ],
)
def test_other_distances_between_far_clusters(rng, formula):
    checked = Checked(formula, "Dense")
    _, _, *others = checked.draw(rng, 19, 30, np.float32)
    centres = 1e5 * rng.uniform(-1, 1, (2, 40))
    x, y = (clusters(rng, centres, count, np.float32) for count in (19, 30))
    checked.check(x, y, *others)


@every_dim
@pytest.mark.parametrize("special", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("place", [0, 7, -1])
def test_non_finite_coordinate_affects_its_own_pairs_only(rng, dtype, dim, special, place):
    checked = distances(dim)
    x, y = checked.draw(rng, 19, 30, dtype)
    x[place, dim // 2] = y[place, dim // 2] = special
    y[3, 0] = np.inf
    checked.check(x, y)
    distances(dim, "KMin_ArgKMin", k=6).check(x, y)


@every_dim
@every_instruction_set
def test_huge_coordinates_overflow_only_where_the_distance_does(rng, dtype, instruction_set, dim):
    x, y = (np.round(4 * array) for array in distances(dim).draw(rng, 19, 30, dtype))
    largest = np.finfo(dtype).max
    x[:6, 1] = y[:6, 1] = [largest, largest, -largest, largest / 2, 2 * np.sqrt(largest), -largest]
    with np.errstate(over="ignore"):
        expected = np.square(x[:, None] - y).sum(-1, keepdims=True)
    assert_same(distances(dim).op(x, y, instruction_set=instruction_set), expected)


@every_dim
@pytest.mark.parametrize("power", [-0.4, 0.45])
def test_distances_at_extreme_scales(rng, dtype, dim, power):
    checked = distances(dim)
    scale = np.finfo(dtype).max ** dtype(power)
    checked.check(*(scale * array for array in checked.draw(rng, 19, 30, dtype)))


@every_dim
@pytest.mark.parametrize("formula", ["Exp(-Norm2({}))", "Rsqrt(SqNorm2({}))"])
def test_gradient_is_finite_where_points_coincide(rng, dim, formula):
    checked = Checked(formula.format(f"x{dim}-y{dim}"))
    x, _ = checked.draw(rng, 19, 0, np.float32)
    checked.check_derivatives(rng, x, x, inputs=[0])


@every_dim
def test_pairs_exactly_on_a_radius_are_inside(rng, dim):
    checked = Checked(f"Step(1-SqDist(x{dim},y{dim})/s1)", instruction_sets=INSTRUCTION_SETS)
    x, y = (rng.integers(100, 103, (count, dim)).astype(np.float32) for count in (19, 60))
    for radius in np.unique(np.square(x[0] - y).sum(1) + 1):
        checked.check(x, y, np.array([radius]), exact=True)
