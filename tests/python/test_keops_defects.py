"""Calls that KeOps 2.3 gets wrong or cannot run, with the right answers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import kreduce
from checking import Checked, assert_same, column, group_ranges, plan


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("x1/3", 7 / 3),
        ("x1*IntInv(3)", 7 / 3),
        ("x1*RatCst(2,7)", 2),
        ("x1+IntCst(16777217)", 16777224),
        ("Powf(x1,IntInv(3))", 7 ** (1 / 3)),
        ("x1*(IntInv(2)+1)", 10.5),
        ("x1*(IntInv(4)-1)", -5.25),
        ("Grad(Powf(x1,IntInv(2)),x1,IntCst(1))", 0.5 / 7**0.5),
        ("x1**0.5", 7**0.5),
        ("x1**(x1-5)", 49),
    ],
)
def test_constants_and_powers_have_full_precision(formula, expected):
    assert_allclose(plan(formula)(column([7])), [[expected]], rtol=1e-15)


def test_equality_compares_values_not_expressions():
    x, y = np.array([[2.0, 3.0]]), np.array([[2.0, 4.0]])
    assert_same(plan("Concat((x2==y2)*x2,(x2!=y2)*x2)")(x, y), [[2, 0, 0, 3]])


@pytest.mark.parametrize(("name", "expected"), [("Powf", 8), ("Atan2", 3 / 10 + 5 / 26)])
def test_gradient_of_a_broadcast_operand_sums_the_components(name, expected):
    op = plan(f"Grad({name}(x1,y2),x1,a2)")
    assert_allclose(op(column([1]), np.array([[3.0, 5.0]]), np.ones((1, 2))), [[expected]], 1e-14)


def test_gradient_of_if_else_masks_the_cotangent():
    op = plan("Grad(Sum(IfElse(x2-2,Sum(x2)*y2,y2)),x2,IntCst(1))")
    assert_same(op(np.array([[1.0, 2.0]]), np.array([[3.0, 5.0]])), [[5, 5]])


def test_gradient_of_sin_x_div_x_at_zero_is_zero():
    assert_same(plan("Grad(SinXDivX(x1),x1,IntCst(1))")(column([0])), [[0]])


def test_gradient_of_clamp_outside_equal_bounds_is_zero():
    op = plan("Grad(Clamp(x1,y1,y1),x1,IntCst(1))")
    assert_same(op(column([-1, 3]), column([2])), [[0], [0]])


@pytest.mark.parametrize(
    "formula",
    [
        "SoftDTW_SqDist(x4,y5,s1)",
        "Grad(SoftDTW_SqDist(x4,y5,s1),x4,a1)",
        "Grad(ComplexMult(Real2Complex(x3),y6),x3,a6)",
        "Grad(ComplexAbs(Concat(x3,y3)),x3,a3)",
        "Grad(ComplexRealScal(x1,y4)+ComplexRealScal(y4,x1),x1,a4)",
        "Diff(MatVecMult(x6*y6,Extract(x6,0,3)),x6,a6)",
        "Diff(VecMatMult(x3,y6),x3,a3)",
        "Diff(TensorDot(x6,x6*y6,[2,3],[3,2],[1],[0]),x6,a6)",
        "Diff(IfElse(x3-y3,Sin(x3),x3*y3),x3,a3)",
        "Diff(ComplexDivide(ComplexExp(x4),ComplexMult(x4+2,v4)),x4,a4)",
        "Divergence(MatVecMult(y9,Sin(x3)),x3)",
    ],
)
def test_formula_that_keops_misreads_or_refuses(rng, formula):
    checked = Checked(formula)
    checked.check(*checked.draw(rng, 6, 7))


def test_b_spline_has_full_precision_in_float64():
    basis = plan("BSpline(p5,x1,2)")(column([2.1]), np.arange(5.0))
    assert_allclose(basis, [[0.405, 0.59]], rtol=1e-14)


def test_log_sum_exp_ignores_minus_infinity(dtype):
    op = plan("y1", "LogSumExp")
    assert_same(op(column([-np.inf, 2], dtype)), [[2]])
    assert_same(op(column([-np.inf, -np.inf], dtype)), [[-np.inf]])
    assert_same(op(column([], dtype)), [[-np.inf]])


def test_log_sum_exp_of_a_block_without_terms_is_minus_infinity():
    out = plan("x1+y1", "LogSumExp")(
        column([1, 2]), column([3]), ranges=group_ranges([1, 1], [0, 1])
    )
    assert_same(out, [[-np.inf], [5]])


def test_log_sum_exp_weight_is_log_sum_exp_with_a_weight():
    op = plan("y1", "LogSumExpWeight", formula2="b2")
    out = op(column([0, 1]), np.array([[1.0, 2.0], [3.0, 4.0]]))
    assert_allclose(out, np.log([[1 + 3 * np.e, 2 + 4 * np.e]]), rtol=1e-14)


def test_one_hot_outside_its_range_is_zero(dtype):
    out = plan("OneHot(x1,3)")(column([-0.5, 2.25, -0.75, -1.5, -2, 2.5, 1e30, -np.inf], dtype))
    assert_same(out, [[1, 0, 0], [0, 0, 1]] + [[0, 0, 0]] * 6)


def test_cotangent_left_out_is_a_new_variable_of_the_other_category(rng):
    x, y, b = (rng.uniform(size=(count, 3)) for count in (4, 5, 5))
    op = kreduce.Reduction("Grad(x*y,x)", ["x=Vi(3)", "y=Vj(3)"])
    assert_allclose(op(x, y, b), np.tile((y * b).sum(0), (4, 1)), rtol=1e-14)
