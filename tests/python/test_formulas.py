"""Formulas whose value a careless parser or a careless rewrite would change."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import kreduce
from checking import INSTRUCTION_SETS, Checked, assert_same, column, every_instruction_set, plan


def test_batched_parameter_meets_unbatched_points(dtype):
    op = plan("Exp(-p1*Square(x1-y1))")
    out = op(column([0], dtype), column([1], dtype), column([1, 2, 3], dtype))
    assert out.shape == (3, 1, 1)
    assert_allclose(out.ravel(), [0.367879, 0.135335, 0.049787], rtol=0, atol=5e-7)


@pytest.mark.parametrize("power", ["(x1*y1)**{}", "Pow(x1|y1,{})", "Powf(x1*y1,IntCst({}))"])
@pytest.mark.parametrize(("exponent", "expected"), [(2, [2, 2]), (3, [-2, 2])])
def test_whole_power_of_a_negative_base(power, exponent, expected):
    assert_same(plan(power.format(exponent))(column([-1, 1]), column([1, 1])), column(expected))


def test_one_hot_selects_a_weight_or_nothing(dtype):
    x, weights = column([4, 8, -3, np.nan], dtype), np.arange(1, 13, dtype=dtype)
    assert_same(plan("OneHot(x1,6)|p6")(x, weights[:6]), column([5, 0, 0, 0]))
    out = plan("ComplexSum(ComplexMult(Real2Complex(OneHot(x1,6)),p12))")(x, weights)
    assert_same(out, [[9, 10], [0, 0], [0, 0], [0, 0]])


@pytest.mark.parametrize(("formula", "expected"), [("a-(b-c)", 6), ("a/(b*c)", 1), ("(a+b)*c", 24)])
def test_parentheses_are_kept(formula, expected):
    op = kreduce.Reduction(formula, ["a=Vi(1)", "b=Vj(1)", "c=Pm(1)"])
    assert_same(op(column([8]), column([4]), np.array([2.0])), [[expected]])


def test_large_tensor_contraction(rng):
    op = plan("TensorDot(x4320,y5184,[20,8,27],[27,3,64],[2],[0])")
    x, y = (
        rng.integers(-4, 5, (3, 4320)).astype(float),
        rng.integers(-4, 5, (2, 5184)).astype(float),
    )
    assert_same(op(x, y), (x.reshape(3, 160, 27) @ y.sum(0).reshape(27, 192)).reshape(3, -1))


@every_instruction_set
def test_quotient_is_exact_at_a_jump(dtype, instruction_set):
    """n*p/p is n, while n*p*(1/p) often falls just short."""
    n = np.arange(1, 200)
    floor = plan("Floor((x1+y1)/s1)")
    step = plan("Concat(Step(1-Norm2(x2-y2)/s1),Step(Norm2(x2-y2)/s1-1))")
    modulo = plan("Concat(Mod(x1+y1,s1,IntCst(0)),Floor((x1+y1)/49))")
    for p in range(1, 120):
        arrays = column(n * p - 1, dtype), column([1], dtype), np.array([p], dtype)
        assert_same(floor(*arrays, instruction_set=instruction_set), column(n))
        expected = np.stack([0 * n, n * p // 49], axis=1)
        assert_same(modulo(*arrays, instruction_set=instruction_set), expected)
        arrays = (
            np.array([[3 * p, 4 * p]], dtype),
            np.zeros((1, 2), dtype),
            np.array([5 * p], dtype),
        )
        assert_same(step(*arrays, instruction_set=instruction_set), [[1, 1]])


SCALED = {
    "Exp(-s1*SqDist(x1,y1))": lambda x, y, s: np.exp(-s * (x - y) ** 2),
    "Exp(-SqDist(x1,y1)/s1)": lambda x, y, s: np.exp(-((x - y) ** 2) / s),
    "Exp(-SqDist(x1,y1)/(2*s1*s1))": lambda x, y, s: np.exp(-((x - y) ** 2) / (2 * s * s)),
    "Exp(-SqNorm2((x1-y1)/s1))": lambda x, y, s: np.exp(-(((x - y) / s) ** 2)),
    "Exp(-Abs(x1-y1)*s1*s1)": lambda x, y, s: np.exp(-np.abs(x - y) * s * s),
    "Exp(x1*y1/s1-1)": lambda x, y, s: np.exp(x * y / s - 1),
}


@every_instruction_set
@pytest.mark.parametrize("formula", SCALED)
def test_extreme_scale_gives_what_the_formula_says(dtype, instruction_set, formula):
    """Overflow and underflow are the dtype's own here, so NumPy in that dtype is the judge."""
    info = np.finfo(dtype)
    magnitudes = [info.smallest_subnormal * 16, info.tiny, np.sqrt(info.tiny), 1, np.sqrt(info.max)]
    magnitudes = np.array([0, *magnitudes, info.max], dtype) * dtype(0.875)
    x, y = column([*magnitudes, *np.sqrt(magnitudes)], dtype), column([0], dtype)
    y = column([0, 1], dtype) if "x1*y1" in formula else y
    op = plan(formula)
    for scale in np.array([*magnitudes, -1, np.inf, np.nan], dtype):
        out = op(x, y, np.array([scale]), instruction_set=instruction_set)
        with np.errstate(all="ignore"):
            expected = SCALED[formula](x, y.T, scale).sum(1, keepdims=True)
        assert_allclose(out, expected, 200 * info.eps, info.tiny, err_msg=f"scale {scale}")


@pytest.mark.parametrize(
    ("formula", "values"),
    [
        ("s1*Inv(Norm2(x1-y1))*u1*v1", [0, 4e8, 6e24, 7e23, 6.7e-11]),
        ("Exp(x1+y1)/s1", [88, 0, 100]),
        ("(x1-y1)*s1*b1", [1e20, 0, 1e20, 1e-3]),
        ("Exp(x1+y1)*b3*Exp(x1-y1)", [50, 0, 1e-20]),
        ("Sum(Inv(x1-y1)*b3)", [0, 0, [1, 0, 2]]),
    ],
)
def test_product_stays_in_range_where_the_formula_does(rng, formula, values):
    checked = Checked(formula)
    arrays = checked.draw(rng, 3, 10, np.float32)
    for array, value in zip(arrays, values, strict=True):
        array[...] = value
    assert_allclose(checked.op(*arrays), checked.reference(*arrays).values, rtol=1e-4)


@pytest.mark.parametrize("reduction", ["Sum", "LogSumExp"])
def test_each_batch_has_its_own_scale_whether_or_not_it_is_extreme(rng, dtype, reduction):
    formula = "Exp(-s1*SqDist(x3,y3))" if reduction == "Sum" else "-s1*SqDist(x3,y3)"
    checked = Checked(formula, reduction, instruction_sets=INSTRUCTION_SETS)
    scales = column([1, 0, 2, np.inf, np.nan, np.finfo(dtype).smallest_subnormal, -1], dtype)
    for m, n in [(35, 9), (1, 1), (1, 300)]:
        x, y, _ = checked.draw(rng, m, n, dtype)
        checked.check(x, y, scales)


@pytest.mark.parametrize(
    "formula",
    [
        "Sin(x3)*Exp(p3)",
        "Cos(y3)/s1",
        "Exp(p3)+Zero(3)*x3*y3",
        "Exp(x1)*Exp(y1)*Log(u1)*Sqrt(v3)",
        "Normalize(x3)|Normalize(y3)",
        "SqDist(x20/s20,y20/s20)*Tanh(SqNorm2(x20))",
        "Exp(-SqDist(MatVecMult(p60,x20),MatVecMult(p60,y20))/50)*Sin(b20)",
        "r = Sqrt(5*SqDist(x10,y10))/s1; (1+r+r*r/3)*Exp(-r)*b11",
    ],
)
def test_parts_that_depend_on_one_index_or_none(rng, formula):
    checked = Checked(formula, instruction_sets=INSTRUCTION_SETS)
    checked.check(*checked.draw(rng, 35, 37, np.float32))
    checked.check(*checked.draw(rng, 2, 3, np.float32, batch=(21,)))


@pytest.mark.parametrize(
    ("text", "arguments"),
    [
        ("Sum_Reduction(x2|y2,1)", {"reduction": "Sum"}),
        ("Sum_Reduction(x2|y2,0)", {"reduction": "Sum", "axis": 0}),
        ("KMin_Reduction(x2|y2,3,0)", {"reduction": "KMin", "k": 3, "axis": 0}),
        ("SumSoftMaxWeight_Reduction(x2|y2,y2,1)", {"reduction": "SoftMax", "formula2": "y2"}),
    ],
)
def test_number_in_a_whole_reduction_is_the_axis_that_disappears(rng, text, arguments):
    checked = Checked("x2|y2", **arguments)
    checked.op = kreduce.Reduction(text, ["x2=Vi(2)", "y2=Vj(2)"])
    checked.check(*checked.draw(rng, 4, 5))
