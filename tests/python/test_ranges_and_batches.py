"""Which pairs take part, and the refusal of inputs that do not say."""

import numpy as np
import pytest

import kreduce
from checking import (
    REDUCTIONS,
    Checked,
    arguments_for,
    assert_same,
    both_axes,
    column,
    group_ranges,
    make_ranges,
    plan,
)

DISTANCE = "SqDist(x3,y3)"
PATTERNS = [
    make_ranges(),
    make_ranges(((0, 70), [(0, 300)])),
    make_ranges(((0, 70), [])),
    make_ranges(
        ((40, 69), [(200, 300), (3, 140)]), ((5, 5), [(0, 9)]), ((1, 38), [(7, 7), (8, 9)])
    ),
    make_ranges(((0, 35), [(100, 290), (0, 150), (100, 290)]), ((35, 36), [(1, 2), (1, 2)])),
    make_ranges(((2, 68), [(j, j + 1) for j in range(299, 0, -2)])),
    group_ranges([1, 0, 33, 4, 32], [130, 20, 0, 2, 148]),
    group_ranges([1] * 70, [4] * 70),
]


@both_axes
@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_gaps_overlaps_and_unordered_intervals(rng, reduction, axis):
    checked = Checked(DISTANCE, axis=axis, **arguments_for(reduction))
    arrays = checked.draw(rng, 70, 300, np.float32)
    for ranges in PATTERNS:
        checked.check(*arrays, ranges=ranges)


@both_axes
@pytest.mark.parametrize("reduction", ["ArgMin", "Max_ArgMax", "KMin_ArgKMin", "ArgKMax"])
def test_lowest_index_wins_whatever_the_order_of_intervals(rng, reduction, axis):
    checked = Checked(DISTANCE, axis=axis, **arguments_for(reduction))
    x, y = (np.round(array) for array in checked.draw(rng, 70, 300, np.float32))
    for ranges in PATTERNS:
        checked.check(x, y, ranges=ranges, exact=True)
    x[[3, 45]] = y[[5, 110, 250]] = np.nan
    for ranges in PATTERNS:
        checked.check(x, y, ranges=ranges, exact=True)


@both_axes
@pytest.mark.parametrize("index_type", [np.int32, np.int64])
def test_each_axis_reads_its_own_half_of_six_arrays(rng, axis, index_type):
    checked = Checked(DISTANCE, axis=axis)
    halves = (*make_ranges(((0, 3), [(1, 6)])), *make_ranges(((2, 7), [(3, 5), (0, 1)])))
    checked.check(*checked.draw(rng, 5, 7), ranges=tuple(a.astype(index_type) for a in halves))


@both_axes
@pytest.mark.parametrize("reduction", ["Sum", "LogSumExp", "KMin_ArgKMin"])
def test_ranges_apply_to_every_batch(rng, reduction, axis):
    checked = Checked(f"s1*{DISTANCE}", axis=axis, **arguments_for(reduction))
    x, y, s = checked.draw(rng, 70, 300, batch=(2, 2))
    for ranges in PATTERNS[3:5]:
        checked.check_derivatives(rng, x[:1], y[0, 0], s[:, :1], ranges=ranges, kinds=["vjp"])


def test_five_nearest_neighbours_within_eight_groups(rng):
    sizes = [5000, 311, 4096, 2, 3333, 1777, 4000, 2457]
    x = rng.integers(0, 1000, (20_976, 3)).astype(np.float32)
    op = plan(DISTANCE, "ArgKMin", k=5)
    neighbours = op(x, x, ranges=group_ranges(sizes, sizes))
    assert (neighbours.shape, neighbours.dtype) == ((20_976, 5), np.int64)
    for start, size in zip(np.cumsum([0, *sizes]), sizes, strict=False):
        # Whole coordinates make the expanded square exact, and the index breaks its ties.
        group = x[start : start + size].astype(float)
        keys = (np.square(group).sum(1) - 2 * group @ group.T) * size + np.arange(size)
        k = min(size, 5)
        best = np.sort(np.partition(keys, k - 1)[:, :k]) % size + start
        expected = np.pad(best, [(0, 0), (0, 5 - k)], constant_values=-1)
        assert_same(neighbours[start : start + size], expected)

    x, y = np.outer([0, 9], [1.0, 0, 0]), np.outer([4, 1, 8], [1.0, 0, 0])
    assert_same(op(x, y, ranges=group_ranges([2], [3])), [[1, 0, 2, -1, -1], [2, 0, 1, -1, -1]])


@pytest.mark.parametrize(
    ("blocks", "message"),
    [
        ([((0, 2), [(0, 7)]), ((4, 3), [])], r"ranges_i\[1\]"),
        ([((0, 2), [(0, 7)]), ((2, 6), [])], r"ranges_i\[1\]"),
        ([((-1, 2), [(0, 7)])], r"ranges_i\[0\]"),
        ([((0, 3), [(0, 7)]), ((4, 5), []), ((2, 4), [])], r"ranges_i\[2\]"),
        ([((0, 5), [(0, 1), (1, 2), (4, 3)])], r"redranges_j\[2\]"),
        ([((0, 5), [(0, 1), (3, 8)])], r"redranges_j\[1\]"),
        ([((0, 5), [(-1, 1)])], r"redranges_j\[0\]"),
    ],
)
def test_bad_interval_is_named(blocks, message):
    with pytest.raises(kreduce.Error, match=message):
        plan(DISTANCE)(np.zeros((5, 3)), np.zeros((7, 3)), ranges=make_ranges(*blocks))


@pytest.mark.parametrize("slices", [[2, 1], [1, 3], [-1, 2], [2]], ids=str)
def test_bad_slices_are_named(slices):
    blocks, _, intervals = group_ranges([2, 3], [3, 4])
    with pytest.raises(kreduce.Error, match="slices_i"):
        plan(DISTANCE)(
            np.zeros((5, 3)), np.zeros((7, 3)), ranges=(blocks, np.array(slices), intervals)
        )


@pytest.mark.parametrize(
    ("shapes", "name"),
    [
        ([(5, 4), (7, 3), (7, 2), (1,)], "x3"),
        ([(5, 3), (7, 1), (7, 2), (1,)], "y3"),
        ([(5, 3), (7, 3), (6, 2), (1,)], "b2"),
        ([(5, 3), (7, 3), (1, 2), (1,)], "b2"),
        ([(5, 3), (7, 3), (7, 2), (2,)], "s1"),
        ([(3,), (7, 3), (7, 2), (1,)], "x3"),
        ([(2, 5, 3), (3, 7, 3), (7, 2), (1,)], "y3"),
        ([(2, 5, 3), (2, 7, 3), (2, 7, 2), (3, 1)], "s1"),
        ([(2, 2, 5, 3), (2, 7, 3), (7, 2), (1,)], "y3"),
    ],
    ids=str,
)
def test_input_of_the_wrong_shape_is_named(shapes, name):
    with pytest.raises(kreduce.Error, match=name):
        plan(f"s1*{DISTANCE}*b2")(*map(np.zeros, shapes))


@pytest.mark.parametrize("reduction", ["Sum", "LogSumExp", "Min", "KMin", "Dense"])
def test_cotangent_or_tangent_of_the_wrong_shape_is_refused(reduction):
    op, x, y = plan(DISTANCE, **arguments_for(reduction)), np.zeros((5, 3)), np.zeros((7, 3))
    values = op(x, y)
    for wrong in (values[:-1], np.concatenate([values, values], -1)):
        with pytest.raises(kreduce.Error, match="cotangent"):
            op.vjp("x3")(x, y, wrong)
    with pytest.raises(kreduce.Error, match="tangent"):
        op.jvp("x3")(x, y, y)


@pytest.mark.parametrize(
    ("reduction", "k"), [("KMin", 0), ("ArgKMax", -2), ("KMin", None), ("Sum", 3)]
)
def test_bad_k_is_named(reduction, k):
    with pytest.raises(kreduce.Error, match=r"\b[kK]\b"):
        plan(DISTANCE, reduction, k=k)


@pytest.mark.parametrize("reduction", ["Dense", "Diagonal"])
def test_evaluation_without_a_reduction_refuses_ranges(reduction):
    with pytest.raises(kreduce.Error, match="ranges"):
        plan("x1*y1", reduction)(column([1]), column([1]), ranges=group_ranges([1], [1]))


def test_diagonal_needs_as_many_rows_as_columns():
    with pytest.raises(kreduce.Error, match=r"(?s)2.*3|3.*2"):
        plan("x1*y1", "Diagonal")(column([1, 2]), column([1, 2, 3]))
