"""Derivatives of whole plans."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import kreduce
from checking import (
    DIFFERENTIABLE,
    REDUCTIONS,
    Checked,
    arguments_for,
    assert_same,
    both_axes,
    column,
    make_ranges,
    plan,
)

DISTANCE = "b1-s1*SqDist(x3,y3)"
GAUSSIAN_PRODUCT = "Exp(-s1*SqDist(x4,y4))*b3"
# Rows 4, 5 and 8 and columns 9 and 10 have no terms. Columns 2 and 3 count twice.
RANGES = make_ranges(((6, 8), [(5, 9), (0, 1)]), ((0, 4), [(2, 7), (0, 4)]), ((8, 9), []))


@both_axes
@pytest.mark.parametrize("reduction", [*DIFFERENTIABLE, "Max_SumShiftExpWeight", "LogSumExpWeight"])
def test_every_reduction_with_and_without_ranges(rng, reduction, axis):
    checked = Checked("s1*Sin(x3|y3)", axis=axis, **arguments_for(reduction, weight="2+x3*y3"))
    arrays = checked.draw(rng, 9, 11)
    checked.check_derivatives(rng, *arrays, differences=True)
    checked.check_derivatives(rng, *arrays, differences=True, ranges=RANGES)


@pytest.mark.parametrize(
    "arguments",
    [
        {"reduction": "LogSumExp"},
        {"reduction": "LogSumExp", "formula2": "v1"},
        {"reduction": "LogSumExp", "formula2": "v3"},
        {"reduction": "Max"},
        {"reduction": "KMin", "k": 12},
        {"reduction": "Dense"},
        {"reduction": "Dense", "axis": 0},
        {"reduction": "Diagonal"},
    ],
    ids=str,
)
def test_vector_formula(rng, arguments):
    checked = Checked("Sin(x3*y3+p1)", **arguments)
    checked.check_derivatives(rng, *checked.draw(rng, 9, 9), differences=True)


@pytest.mark.parametrize("reduction", ["Sum", "LogSumExp", "SumSoftMaxWeight", "KMin", "Dense"])
@pytest.mark.parametrize("kind", ["vjp", "jvp"])
def test_second_derivatives(rng, reduction, kind):
    checked = Checked("Sin(x2|y2)*s1", **arguments_for(reduction, weight="x2*y2"))
    arrays = checked.draw(rng, 6, 7)
    for position in (1, 2):
        like = checked.reference(*arrays).values if kind == "vjp" else arrays[position]
        direction = rng.uniform(-1, 1, like.shape)
        derived = checked.derived(kind, position)
        inputs = [0, 3] if position == 1 else [2]
        derived.check_derivatives(rng, *arrays, direction, inputs=inputs, differences=True)


@pytest.mark.parametrize("reduction", ["Sum", "LogSumExp", "Min"])
def test_third_derivative_with_ranges_and_a_shared_input(rng, reduction):
    checked = Checked("Cos(x2|y2)", reduction)
    x, y = checked.draw(rng, 5, 6, batch=(2,))
    e, g = rng.uniform(-1, 1, (2, 5, 1)), rng.uniform(-1, 1, (6, 2))
    ranges = make_ranges(((0, 2), [(1, 6)]), ((2, 5), [(3, 5), (0, 4)]))
    twice = checked.derived("vjp", 1).derived("vjp", 0)
    twice.check_derivatives(rng, x, y[0], e, g, inputs=[1], ranges=ranges, differences=True)


@pytest.mark.parametrize("reduction", [name for name in REDUCTIONS if name not in DIFFERENTIABLE])
@pytest.mark.parametrize("kind", ["vjp", "jvp"])
def test_indices_have_no_derivative(reduction, kind):
    with pytest.raises(kreduce.Error, match=reduction):
        getattr(plan(DISTANCE, **arguments_for(reduction)), kind)(0)


@pytest.mark.parametrize(("reduction", "expected"), [("Min", [0, 1, 0, 0]), ("Max", [1, 0, 0, 0])])
def test_first_of_tied_terms_alone_gets_the_gradient(reduction, expected):
    gradient = plan("y1", reduction).vjp("y1")(column([5, 2, 2, 5]), column([1]))
    assert_same(gradient, column(expected))


def test_gradient_in_an_unused_input_is_zero():
    op = kreduce.Reduction("x", ["x=Vi(1)", "y=Vj(2)"])
    x, y = column([1, 2]), np.ones((3, 2))
    assert_same(op.vjp("y")(x, y, x), np.zeros((3, 2)))
    assert_same(op.jvp("y")(x, y, y), np.zeros((2, 1)))


@pytest.mark.parametrize("reduction", ["Sum", "LogSumExp", "Min", "KMax"])
def test_nan_outside_the_ranges_does_not_reach_a_gradient(rng, reduction):
    checked = Checked(DISTANCE, **arguments_for(reduction))
    x, y, b, s = checked.draw(rng, 9, 11)
    x[4:6] = x[8] = y[9:] = b[9:] = np.nan
    checked.check_derivatives(rng, x, y, b, s, ranges=RANGES, kinds=["vjp"])


@pytest.mark.parametrize("reduction", ["Sum", "LogSumExp", "Min", "KMax", "Dense"])
@pytest.mark.parametrize(("m", "n"), [(0, 3), (3, 0), (0, 0)])
def test_gradient_over_no_pairs_is_zero(rng, reduction, m, n):
    checked = Checked(DISTANCE, **arguments_for(reduction))
    arrays = checked.draw(rng, m, n)
    cotangent = np.ones_like(checked.op(*arrays))
    for position, array in enumerate(arrays):
        assert_same(checked.op.vjp(position)(*arrays, cotangent), np.zeros_like(array))


def test_term_of_minus_infinity_gets_no_share_of_the_log_sum_exp_gradient(dtype):
    y = column([-np.inf, 3, -np.inf, 3], dtype)
    gradient = plan("y1", "LogSumExp").vjp(0)(y, column([1], dtype))
    assert_allclose(gradient, column([0, 0.5, 0, 0.5]), rtol=8 * np.finfo(dtype).eps)


def test_log_sum_exp_of_steep_wide_distances_has_a_finite_gradient(rng):
    checked = Checked("-100*SqDist(x147,y147)", "LogSumExp")
    checked.check_derivatives(rng, *rng.uniform(size=(2, 2, 147)), differences=True)


def test_gradient_of_atan2():
    op, arrays = plan("Atan2(x1,y1)"), (column([1]), column([2]), column([1]))
    assert_allclose(op.vjp("x1")(*arrays), [[0.4]], rtol=1e-15)
    assert_allclose(op.vjp("y1")(*arrays), [[-0.2]], rtol=1e-15)


@both_axes
def test_gaussian_product_in_every_input(rng, dtype, axis):
    checked = Checked(GAUSSIAN_PRODUCT, axis=axis)
    checked.check_derivatives(rng, *checked.draw(rng, 35, 37, dtype), differences=True)


@pytest.mark.parametrize("reduction", ["Sum", "LogSumExp", "KMin", "Dense", "Diagonal"])
def test_gradient_of_a_shared_input_is_summed_over_the_batch(rng, reduction):
    checked = Checked("s1*SqDist(x3,y3)", **arguments_for(reduction))
    full = checked.draw(rng, 5, 5, batch=(2, 3))
    shares = [np.s_[:, :], np.s_[0, 0], np.s_[:1, :], np.s_[:, :1]]
    for choice in itertools.permutations(shares, 3):
        checked.check_derivatives(rng, *(a[part] for a, part in zip(full, choice, strict=True)))


@pytest.mark.parametrize(
    "layout",
    [
        lambda e: np.ascontiguousarray(e.T).T,
        lambda e: np.repeat(np.repeat(e, 2, 0), 3, 1)[::2, 1::3],
        lambda e: e[::-1, ::-1],
        lambda e: np.broadcast_to(e[0], e.shape),
        lambda e: np.broadcast_to(e[0, 0], e.shape),
    ],
    ids=["transposed", "sliced", "reversed", "one row", "one number"],
)
@pytest.mark.parametrize("reduction", ["Sum", "LogSumExp", "Min"])
def test_layout_of_the_cotangent_does_not_matter(rng, reduction, layout):
    checked = Checked(GAUSSIAN_PRODUCT, reduction)
    arrays = checked.draw(rng, 35, 37)
    cotangent = layout(rng.uniform(-1, 1, (35, 3)))
    for gradient in map(checked.op.vjp, range(len(arrays))):
        assert_same(gradient(*arrays, cotangent), gradient(*arrays, cotangent.copy(order="C")))


def test_third_derivative_of_a_long_formula(rng):
    steps = "".join(f"t{n + 1} = Sin(t{n})*Cos(t{n}*y3)+x3/{n + 2}; " for n in range(12))
    checked = Checked(f"t0 = x3*y3; {steps} Grad(Grad(Grad(Sum(t12),x3,a1),x3,a3),y3,b3)")
    checked.check(*checked.draw(rng, 5, 6))


def test_cotangent_cannot_add_batch_dimensions():
    gradient = kreduce.Reduction("x*y", "x=Vi(1), y=Vj(1)").vjp("x")
    with pytest.raises(kreduce.ShapeError, match=r"cotangent has shape \[7, 3, 1\]"):
        gradient(np.ones((3, 1)), np.ones((4, 1)), np.ones((7, 3, 1)))
