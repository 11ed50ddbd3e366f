"""The far field on GPUs, which evaluate its kernels on real and proxy points."""

import numpy as np
import pytest

import kreduce
from arrays import calls_on
from far_cases import Counting, worst_error
from simulation import gpus, launching


@pytest.mark.parametrize(
    ("formula", "devices"),
    [("Rsqrt(SqDist(x,y))*b", 1), ("Concat(x-y,1)*b/(1+SqDist(x,Sin(y))*1000)", 2)],
)
def test_sum_is_within_the_accuracy(formula, devices):
    rng = np.random.default_rng(0)
    x, b = rng.random((2500, 1), np.float32), rng.standard_normal((2500, 1), np.float32)
    op = kreduce.Reduction(formula, "x=Vi(1),y=Vj(1),b=Vj(1)")
    expected = op(x, x, b, devices="cpu")
    with launching(), calls_on(gpus(devices), gpus(1)), Counting() as far:
        found = op(x, x, b, accuracy=1e-3, prune="always")
    assert far.sums == 1
    assert far.share < 0.7
    assert worst_error(found, expected) <= 1e-3


def test_a_solve_has_the_residual_that_it_reports():
    rng = np.random.default_rng(0)
    x, y = rng.random((800, 1)), rng.standard_normal((800, 1))
    op = kreduce.Reduction("Exp(-SqDist(x,y))*b", "x=Vi(1),y=Vj(1),b=Vj(1)")
    with launching(), Counting() as far:
        result = kreduce.solve(op, x, x, y, alpha=1.0, method="cg", prune="always", devices=gpus(1))
    assert far.sums > result.iterations
    left = op(x, x, result.solution, devices="cpu") + result.solution - y
    assert np.linalg.norm(left) <= 1e-8 * np.linalg.norm(y)
