"""The variances of a large Gaussian process, which come from a tree of cells."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kreduce
from kreduce import GaussianProcess
from kreduce.covariance import Gaussian, Linear, Matern

N = 1200
ROUGH = Matern(0.15, nu=1.5, variance=2)


def formula(text):
    return kreduce.Kernel(text, ["x=Vi(2)", "y=Vj(2)"])


def sites(layout, dim, rng):
    if layout == "clustered":
        cluster = rng.integers(12, size=N)
        widths = 10 ** rng.uniform(-3, -1, (12, 1))
        return rng.random((12, dim))[cluster] + widths[cluster] * rng.normal(size=(N, dim))
    if layout == "repeated":
        return rng.random((N // 4, dim))[rng.integers(N // 4, size=N)]
    x = rng.random((3 * N, dim))
    return x[np.linalg.norm(x - 0.4, axis=1) > 0.2][:N]


def fitted(kernel=ROUGH, layout="gap", dim=2, noise=0.01, dtype=float, targets=1, **keywords):
    """A model, and test points among its data, in its gap, at its sites and far outside."""
    rng = np.random.default_rng(0)
    x = sites(layout, dim, rng)
    y = np.sin(4 * x[:, :1]) * (1 + np.arange(targets))
    if noise == "per point":
        noise = 10 ** rng.uniform(-4, 0, N)
    gp = GaussianProcess(kernel, fit_iterations=0, **keywords)
    gp.fit(x.astype(dtype), y.astype(dtype), noise=noise)
    new = np.r_[1.4 * rng.random((60, dim)) - 0.2, x[:10], 5 * rng.normal(size=(4, dim))]
    return gp.model_, new.astype(dtype)


def deviations(model, new, **options):
    (_, variances), report = model._predict(new, "variance", options)
    return np.sqrt(variances), report.outcome()["message"]


@pytest.fixture(scope="module")
def problem():
    return fitted()


CASES = {
    "rough with little noise": {"kernel": Matern(0.2, nu=0.5), "noise": 1e-5},
    "much noise": {"noise": 5.0},
    "smooth": {"kernel": Gaussian(0.2)},
    "clustered": {"layout": "clustered", "noise": 1e-3},
    "repeated, with a constant": {"layout": "repeated", "trend": "constant"},
    "short, with slopes": {"kernel": Matern(0.02, nu=1.5), "trend": "linear"},
    "noise per point": {"noise": "per point"},
    "float32 with three targets": {"dtype": np.float32, "targets": 3},
    "a line": {"dim": 1},
    "a volume": {"dim": 3},
    "a sum": {"kernel": Matern(0.02, nu=1.5, variance=0.05) + Gaussian(0.4)},
    "a product": {"kernel": ROUGH * Linear()},
    "linear along one axis": {
        "kernel": formula("Exp(-90 * Square(Elem(x-y,0))) + Elem(x,1) * Elem(y,1)")
    },
}


@pytest.mark.parametrize("case", CASES)
def test_deviations_from_cells_are_within_two_percent(case):
    model, new = fitted(**CASES[case])
    found, message = deviations(kreduce.Model.from_bytes(model.to_bytes()), new, method="vecchia")
    assert "cells" in message and "solved for" not in message
    assert_allclose(found, deviations(model, new, method="cholesky")[0], rtol=0.02)


def test_the_report_gives_the_cells_and_the_checked_error(problem):
    _, message = deviations(*problem, method="vecchia")
    cells, error = re.search(r"up to (\d+) cells.* at most (\S+)%", message).groups()
    assert int(cells) < N and 0 < float(error) <= 1


@pytest.mark.parametrize(
    "text", ["Exp(-SqDist(x,y)) + 0.001 * Cos(300 * Elem(x-y,0))", "Exp(-8 * Sum(Abs(x-y)))"]
)
def test_a_weak_period_or_a_crease_is_noticed_and_solved_for(text):
    model, new = fitted(formula(text))
    found, message = deviations(model, new[:8], method="vecchia")
    assert "cells" not in message
    assert_allclose(found, deviations(model, new[:8], method="cholesky")[0], rtol=0.01)


def test_points_that_do_not_settle_are_solved_for():
    # The budget leaves too few cells for the far side of a smooth function.
    model, new = fitted(Gaussian(0.1), noise=1e-5)
    found, message = deviations(model, new, method="vecchia", memory_budget=1e7)
    assert "cells" in message and "solved for" in message
    assert_allclose(found, deviations(model, new, method="cholesky")[0], rtol=0.02)


def test_a_large_model_takes_cells_by_default():
    rng = np.random.default_rng(0)
    few = rng.random((200, 2))
    x, new = np.tile(few, (85, 1)), rng.random((20, 2))
    gp = GaussianProcess(ROUGH, fit_iterations=0, standardize=False)
    exact = gp.fit(few, few[:, 0], noise=0.01).predict(new, return_std=True)[1]
    found, message = deviations(gp.fit(x, x[:, 0], noise=0.85).model_, new)
    assert "cells" in message
    assert_allclose(found[:, 0], exact, rtol=0.02)


def test_threads_that_share_a_model_get_the_same_bits(problem):
    model, new = problem
    shared = kreduce.Model.from_bytes(model.to_bytes())
    with ThreadPoolExecutor(3) as pool:
        results = pool.map(
            lambda threads: deviations(shared, new, method="vecchia", threads=threads)[0], [1, 2, 3]
        )
    for found in results:
        assert_array_equal(found, deviations(model, new, method="vecchia")[0])


def test_a_cancelled_call_leaves_the_model_usable(problem):
    model, new = problem
    fresh = kreduce.Model.from_bytes(model.to_bytes())

    def cancel(done):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        deviations(fresh, new, method="vecchia", progress=cancel)
    assert_array_equal(*(deviations(m, new, method="vecchia")[0] for m in (fresh, model)))
