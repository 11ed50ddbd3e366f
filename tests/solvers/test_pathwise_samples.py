"""Posterior samples by Matheron's rule, beside the dense posterior."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

import kreduce
from kreduce import GaussianProcess
from kreduce.covariance import Gaussian, Matern

ROUGH = Matern(0.3, nu=1.5, variance=2)


def grid(side):
    return np.stack(np.meshgrid(*[np.linspace(-0.1, 1.1, side)] * 2), -1).reshape(-1, 2)


def fitted(kernel=ROUGH, noise=0.01, n=150, dim=2, dtype=np.float64, scales=1.0, **keywords):
    x = np.random.default_rng(0).random((n, dim))
    y = np.multiply.outer(np.sin(5 * x[:, 0]) + 3 * x[:, 1], scales)
    gp = GaussianProcess(kernel, fit_iterations=0, **keywords)
    return gp.fit(x.astype(dtype), y.astype(dtype), noise=noise), x


def assert_drawn_from(samples, means, covariance):
    """Each bound is over 5 standard errors of its estimate."""
    error = samples.shape[1] ** -0.5
    deviations = np.diag(covariance) ** 0.5
    scores = (samples - means[:, None]) / deviations[:, None]
    assert np.abs(scores.mean(axis=1)).max() < 5 * error
    correlations = covariance / np.outer(deviations, deviations)
    assert_allclose(scores @ scores.T * error**2, correlations, atol=7.5 * error)
    # Steps between neighbours show roughness that the variances would hide.
    steps = np.mean(np.diff(scores, axis=0) ** 2, axis=1) / (2 - 2 * np.diag(correlations, 1))
    assert_allclose(steps, 1, atol=7.5 * error)
    assert abs(steps.mean() - 1) < 0.04
    assert abs(np.mean(scores**2) - 1) < 0.04


CASES = {
    "rough": {"kernel": Matern(0.3, nu=0.5, variance=2)},
    "smooth": {"kernel": Gaussian(0.12, variance=2), "noise": 1e-4},
    "no noise": {"kernel": Matern(0.3, nu=2.5, variance=2), "noise": 0},
    "noise per point": {"noise": np.geomspace(1e-4, 1, 150)},
    "trend": {"kernel": Matern(0.1, nu=1.5, variance=0.01), "trend": "linear", "n": 20},
    "float32": {"dtype": np.float32, "trend": "constant"},
}


@pytest.mark.parametrize("case", CASES)
def test_paths_have_the_means_and_covariances_of_the_dense_posterior(case):
    gp, _ = fitted(**CASES[case])
    new = grid(20).astype(CASES[case].get("dtype", np.float64))
    means, covariance = gp.predict(new, return_cov=True)
    samples = gp.set_params(method="vecchia").sample_y(new, 1500)
    assert samples.dtype == new.dtype
    assert_drawn_from(samples, means, covariance)


def test_targets_have_their_own_paths_and_noise():
    gp, _ = fitted(scales=[1, 50, 0.1], noise=None)
    new = grid(12)
    means, covariance = gp.predict(new, return_cov=True, include_noise=True)
    samples = gp.set_params(method="vecchia").sample_y(new, 1000, include_noise=True)
    for t in range(3):
        assert_drawn_from(samples[:, t], means[:, t], covariance[..., t])
    assert_allclose(np.corrcoef(samples[0]), np.eye(3), atol=0.16)


def test_equal_points_get_equal_values_and_paths_pass_through_exact_data():
    gp, x = fitted(noise=0)
    new = np.r_[grid(15), grid(15), x]
    samples = gp.set_params(method="vecchia").sample_y(new, 3)
    assert_allclose(samples[:225], samples[225:450], atol=1e-12)
    assert_allclose(samples[450:].T - (np.sin(5 * x[:, 0]) + 3 * x[:, 1]), 0, atol=1e-4)


def test_a_seed_decides_the_paths_whatever_their_number_and_the_threads():
    gp = fitted()[0].set_params(method="vecchia")
    first = gp.sample_y(grid(20), 40, random_state=5)
    assert_allclose(gp.sample_y(grid(20), 2, random_state=5), first[:, :2], atol=1e-3)
    assert_array_equal(gp.set_params(threads=1).sample_y(grid(20), 40, random_state=5), first)
    assert not np.allclose(gp.sample_y(grid(20), 2, random_state=6), first[:, :2], atol=0.1)


def test_a_large_grid_takes_paths_by_default_within_a_budget():
    gp, _ = fitted(Gaussian(0.1, variance=2))
    new, done = grid(170), []
    samples = gp.model_.sample(new, 8, memory_budget=5e7, progress=done.append)[:, 0]
    means, deviations = gp.predict(new, return_std=True)
    scores = (samples.T - means) / deviations
    assert abs(np.mean(scores**2) - 1) < 0.2
    assert np.abs(scores).max() < 5.5
    assert done == sorted(done)
    with pytest.raises(kreduce.OutOfMemoryError, match=r"28900 points from a model of 150 needs"):
        gp.model_.sample(new, 1, memory_budget=5e6)


def test_paths_can_be_cancelled():
    def cancel(done):
        if 0 < done < 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fitted()[0].model_.sample(grid(300), 1, progress=cancel)


def test_paths_that_are_off_say_so():
    gp, _ = fitted(Gaussian(1.5, variance=2), noise=1e-6, n=300, dim=12)
    new = np.random.default_rng(1).random((2500, 12))
    with pytest.warns(ConvergenceWarning, match="deviations at 8 points are off by up to"):
        gp.model_.sample(new, 1, method="vecchia", memory_budget=6e6)
