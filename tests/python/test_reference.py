"""The reference is the judge of the other tests, so it is judged first."""

import numpy as np
import pytest

import corpus
from checking import Checked, plan
from reference import Reference


@corpus.every_case
def test_reference_agrees_with_keops(case):
    reference = Reference(**corpus.plan_arguments(case))
    result = reference(*corpus.inputs(case, np.float64), ranges=corpus.ranges(case))
    if "values" in case:
        corpus.assert_values_conform(case, result.values, np.float64)
    if "indices" in case:
        expected = corpus.array(case["indices"], np.int64)
        np.testing.assert_array_equal(np.maximum(result.indices, 0), expected, strict=True)


def test_longdouble_is_wider_than_float64():
    assert np.finfo(np.longdouble).eps < np.finfo(np.float64).eps / 1000


@pytest.mark.parametrize("dim", [3, 100])
def test_bounds_admit_direct_differences_and_refuse_an_expanded_square(rng, dtype, dim):
    x, y = (rng.uniform(100, 101, (20, dim)).astype(dtype) for _ in range(2))
    result = Reference("SqDist(x,y)", [f"x=Vi({dim})", f"y=Vj({dim})"], "Dense")(x, y)
    direct = np.square(x[:, None] - y).sum(-1)
    expanded = np.square(x).sum(-1)[:, None] - 2 * x @ y.T + np.square(y).sum(-1)
    values, errors = result.values[..., 0], result.errors[..., 0]
    assert np.all(np.abs(direct - values) <= errors)
    assert np.mean(np.abs(expanded - values) > 100 * errors) > 0.5


@pytest.mark.parametrize(
    ("reduction", "impostor"),
    [
        ("Sum", "Exp(x3|y3)*1.00003"),
        ("LogSumExp", "Exp(x3|y3)+0.0001"),
        ("ArgMin", "Exp(x3|y3)+0.1*Elem(y3,0)"),
    ],
)
def test_slightly_wrong_float32_result_is_caught(rng, reduction, impostor):
    checked = Checked("Exp(x3|y3)", reduction)
    checked.op = plan(impostor, reduction)
    with pytest.raises(AssertionError, match="entries are wrong"):
        checked.check(*checked.draw(rng, 50, 12, np.float32))
