"""kreduce.Ranges and the `ranges` argument."""

import pickle

import numpy as np
import pytest

import kreduce
from binding_support import assert_right, gaussian, inputs

THREE = [[0, 3], [4, 7]], [1, 3], [[2, 6], [0, 1], [8, 11]]
KEPT = np.zeros((7, 11))
KEPT[0:3, 2:6] = KEPT[4:7, 0:1] = KEPT[4:7, 8:11] = 1


def assert_keeps(ranges, kept):
    arrays = inputs(*kept.shape)
    assert_right(gaussian()(*arrays, ranges=ranges), *arrays, kept=kept)


@pytest.mark.parametrize("dtype", ["i4", "i8", "u1", "u8", ">i4"])
def test_ranges_take_any_integers_in_any_layout(dtype):
    assert_keeps(kreduce.Ranges(*(np.array(array, dtype, order="F") for array in THREE)), KEPT)


def test_a_plain_tuple_of_three_or_six_serves():
    assert_keeps(THREE, KEPT)
    assert_keeps(kreduce.Ranges(*THREE).arrays, KEPT)


def test_arrays_are_copies_and_hold_the_transpose():
    ranges = kreduce.Ranges(*THREE)
    ranges.arrays[0][...] = 0
    assert tuple(array.tolist() for array in ranges.arrays[:3]) == THREE
    assert_keeps(ranges.arrays[3:], KEPT.T)


@pytest.mark.parametrize(("arrays", "kept"), [(THREE, KEPT), (([], [], []), 0 * KEPT)])
def test_ranges_pickle(arrays, kept):
    assert_keeps(pickle.loads(pickle.dumps(kreduce.Ranges(*arrays))), kept)


def test_repr_counts_blocks_and_intervals():
    assert "2 blocks of i, 3 intervals of j" in repr(kreduce.Ranges(*THREE))


def test_empty_lists_keep_nothing():
    for ranges in (
        ([], [], []),
        ([[0, 7]], [0], []),
        kreduce.Ranges.from_mask([], [], []),
        kreduce.Ranges.from_mask([], [[0, 11]], []),
        kreduce.Ranges.from_mask([[0, 7]], [], [[]]),
    ):
        assert_keeps(ranges, 0 * KEPT)
    assert_keeps(kreduce.Ranges.from_groups([0] * 7, []), np.zeros((7, 0)))


def test_from_groups_pairs_equal_labels():
    rows, columns = [0, 0, 2, 2, 2, 5], np.array([0, 1, 1, 2, 5, 5, 5], np.uint16)
    assert_keeps(kreduce.Ranges.from_groups(rows, columns), np.equal.outer(rows, columns))
    assert_keeps(kreduce.Ranges.from_groups(rows), np.equal.outer(rows, rows))


@pytest.mark.parametrize("convert", [list, np.bool_, np.uint8, lambda mask: 256 * np.int16(mask)])
def test_from_mask_takes_booleans_and_integers(convert):
    mask = convert([[False, True, False], [True, False, True]])
    assert_keeps(kreduce.Ranges.from_mask(THREE[0], [[0, 1], [2, 6], [8, 11]], mask), KEPT)


def test_from_grid_keeps_every_near_pair_and_drops_most_others():
    x, y, _, _ = inputs(400, 300)
    ranges, order_x, order_y = kreduce.Ranges.from_grid(x, y.tolist(), 0.1, 0.15)
    assert sorted(order_x) == list(range(400)) and sorted(order_y) == list(range(300))
    op = kreduce.Reduction("Concat(Step(0.0225 - SqDist(x,y)), 1)", "x=Vi(3), y=Vj(3)")
    near, visited = op(x[order_x], y[order_y], ranges=ranges).T
    assert np.array_equal(near, (((x[order_x, None] - y) ** 2).sum(-1) <= 0.0225).sum(1))
    assert visited.sum() < 400 * 300 / 2


@pytest.mark.parametrize(
    ("ranges", "error", "message"),
    [
        (THREE[:2], kreduce.ArgumentError, "3 arrays.*or 6, not 2"),
        (np.zeros((3, 2), int), kreduce.ArgumentError, "not ndarray"),
        (([[0.0, 3.5]], [1], [[0, 1]]), kreduce.DTypeError, "ranges_i has dtype float64"),
        (([[0, 3]], np.uint64([2**63]), [[0, 1]]), kreduce.DTypeError, "slices_i holds"),
        (([[3, 0]], [1], [[0, 1]]), kreduce.RangesError, "ranges_i"),
        (([[0, 3]], [1], [[0, 12]]), kreduce.RangesError, "redranges_j"),
    ],
)
def test_bad_ranges_are_named(ranges, error, message):
    with pytest.raises(error, match=message):
        gaussian()(*inputs(), ranges=ranges)
