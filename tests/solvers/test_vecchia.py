"""Solves and fits that work from nearest neighbours, against dense LAPACK."""

import numpy as np
import pytest
from dense_systems import assert_solves, matern52_matrix, regression, with_ridge
from scipy.spatial.distance import cdist

import kreduce
from kreduce import GaussianProcess, Reduction, gp_likelihood, solve

PLANE = "x=Vi(2), y=Vj(2), b=Vj(1)"


def sites(kind, n):
    rng = np.random.default_rng(n)
    x = rng.random((n, 2))
    if kind == "clustered":
        return x[rng.integers(6, size=n)] + 0.02 * rng.normal(size=(n, 2))
    return x[rng.integers(n // 5, size=n)] if kind == "repeated" else x


@pytest.mark.parametrize("n", [1, 2, 31, 33, 70, 403])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_any_number_of_points_is_solved(n, dtype):
    x, y = (array.astype(dtype) for array in regression(n))
    alpha = np.linspace(0.05, 0.2, n, dtype=dtype)
    op = Reduction("Exp(-3 * Norm2(x-y)) * b", PLANE)
    result = solve(op, x, x, y, alpha=alpha, method="vecchia")
    assert_solves(
        result,
        with_ridge(np.exp(-3 * cdist(x, x)), alpha),
        y,
        1e-3 if dtype == np.float32 else 1e-6,
    )
    assert result.iterations <= 10


def test_iterations_of_a_rough_kernel_barely_grow_with_the_points():
    op = Reduction("Exp(-20 * Norm2(x-y)) * b", PLANE)
    counts = []
    for n in 5000, 30000:
        x, y = regression(n)
        result = solve(op, x, x, y, alpha=1e-3, tolerance=1e-6)
        assert result.converged, result.message
        counts.append(result.iterations)
    assert counts[1] <= counts[0] + 3 <= 15


def test_the_neighbours_follow_the_kernel_and_not_the_units():
    x, y = regression(1500)
    plain = solve(
        Reduction("Exp(-20 * Norm2(x-y)) * b", PLANE), x, x, y, alpha=1e-3, method="vecchia"
    )
    units = np.array([1e-3, 1e6])
    raw = x * units + [0, 1e9]
    op = Reduction("Exp(-20 * Norm2((x-y) / s)) * b", PLANE + ", s=Pm(2)")
    scaled = solve(op, raw, raw, y, units, alpha=1e-3, method="vecchia", unknown="b")
    assert scaled.iterations <= plain.iterations + 1


def test_a_kernel_that_no_distance_describes_gets_its_most_correlated_points():
    rng = np.random.default_rng(0)
    x, y, task = rng.random((1500, 1)), rng.normal(size=(1500, 1)), rng.integers(40, size=(1500, 1))
    op = Reduction(
        "(a == c) * Exp(-Norm2(x-y)) * b", "x=Vi(1), y=Vj(1), a=Vi(1):int, c=Vj(1):int, b=Vj(1)"
    )
    result = solve(op, x, x, task, task, y, alpha=1e-4, method="vecchia", unknown="b")
    assert_solves(result, with_ridge((task == task.T) * np.exp(-cdist(x, x)), 1e-4), y)
    assert result.iterations <= 6


def test_an_indefinite_matrix_is_still_solved():
    x, y = regression(300)
    op = Reduction("-Norm2(x-y) * b", PLANE)
    assert_solves(
        solve(op, x, x, y, alpha=0.01, method="vecchia"), with_ridge(-cdist(x, x), 0.01), y
    )


def test_what_has_no_neighbours_is_refused():
    x, y = regression(50, targets=2)
    coupled = Reduction("Exp(-SqDist(x,y)) * (b + Sum(b))", "x=Vi(2), y=Vj(2), b=Vj(2)")
    with pytest.raises(kreduce.UnsupportedError, match="vecchia needs a scalar function"):
        solve(coupled, x, x, y, alpha=1, method="vecchia")
    with pytest.raises(kreduce.OptionError, match="auto, cholesky or cg"):
        kreduce.NystromRidge(method="vecchia").fit(x, y)


def test_two_probes_state_their_error_truly():
    x, y = regression(700)
    arguments = "matern52", x, y, {"scale": 0.05, "variance": 1}, 0.01
    exact = gp_likelihood(*arguments, gradients=False).value
    options = {"method": "vecchia", "probes": 2, "gradients": False}
    estimates = [gp_likelihood(*arguments, **options, seed=seed) for seed in range(20)]
    scores = [(found.value - exact) / found.standard_error for found in estimates]
    assert 0.6 < np.sqrt(np.mean(np.square(scores))) < 1.5


@pytest.mark.parametrize(
    ("kernel", "kind", "noise", "trend"),
    [
        ("matern12", "uniform", 0.01, None),
        ("matern32", "clustered", 1, "linear"),
        ("matern52", "repeated", 0.1, "constant"),
        ("gaussian", "uniform", 0.01, None),
    ],
)
def test_a_fit_matches_that_by_cholesky(kernel, kind, noise, trend):
    x = sites(kind, 700)
    y = np.sin(9 * x[:, 0]) * np.cos(7 * x[:, 1]) + noise * np.random.default_rng(1).normal(
        size=700
    )
    ours, exact = (
        GaussianProcess(kernel, trend=trend, method=method).fit(x, y)
        for method in ("vecchia", "cholesky")
    )
    assert ours.converged_, ours.message_
    assert "Vecchia's approximation" in ours.message_
    assert "standard error" in ours.message_
    assert abs(ours.log_likelihood_ - exact.log_likelihood_) < 0.5 + 4 * ours.standard_error_
    (mean, deviation), (exact_mean, exact_deviation) = (
        gp.predict(x[:100] + 0.003, return_std=True) for gp in (ours, exact)
    )
    assert np.abs((mean - exact_mean) / exact_deviation).max() < 0.2
    np.testing.assert_allclose(deviation, exact_deviation, rtol=0.05)


def test_dense_noisy_points_are_binned_and_the_model_is_still_exact():
    x, y = regression(20000, noise=0.5)
    seen = []
    gp = GaussianProcess(progress=seen.append).fit(x, y[:, 0])
    assert gp.converged_, gp.message_
    assert seen == sorted(seen)
    assert "bins" in gp.message_
    assert gp.noise_[0] == pytest.approx(0.25, rel=0.03)
    truth = regression(20000, noise=0)[1][:500, 0]
    assert np.std(gp.predict(x[:500]) - truth) < 0.02
    rows = matern52_matrix(x[:200], x, gp.parameters_["scale"], gp.parameters_["variance"])
    fitted = gp.intercept_ + rows @ gp.dual_coef_ + gp.noise_ * gp.dual_coef_[:200]
    assert np.linalg.norm(fitted - y[:200, 0]) < 3e-6 * np.linalg.norm(y[:200] - y.mean())


def test_a_large_fit_can_be_cancelled_and_is_refused_at_once_without_room():
    x, y = regression(40000)
    seen = []
    with pytest.raises(kreduce.OutOfMemoryError, match=r"40000 points needs .* MB"):
        GaussianProcess(memory_budget=10**7, progress=seen.append).fit(x, y)
    assert max(seen, default=0) == 0

    def stop(done):
        if done > 0:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        GaussianProcess(progress=stop).fit(x, y)


def test_many_dimensions_end_on_the_likelihood_itself():
    x, y = regression(2600, dim=5)
    gp = GaussianProcess().fit(x, y)
    exact = gp_likelihood("matern52", x, y - y.mean(), gp.parameters_, gp.noise_, method="cholesky")
    assert abs(gp.log_likelihood_ - exact.value) < 0.1 + 4 * gp.standard_error_
    # The noise is known to sqrt(2 / N), so this is its distance from the maximum in errors.
    assert abs(exact.gradients["noise"] * gp.noise_) * np.sqrt(2 / len(x)) < 1.5


@pytest.mark.parametrize("seed", range(3))
def test_a_flat_ridge_does_not_lead_to_weights_that_cannot_be_solved(seed):
    t = np.arange(1, 121)[:, None] / 10
    y = 0.5 * t[:, 0] + np.sin(2 * t[:, 0]) + 0.2 * np.random.default_rng(seed).random(120)
    kernel = kreduce.covariance.Matern(nu=1.5) + kreduce.covariance.Periodic(
        bounds={"period": (2, 4)}
    )
    gp = GaussianProcess(kernel, trend="linear").fit(t, y)
    assert gp.converged_, gp.message_
    assert gp.residual_ < 1e-5


def test_a_large_fit_without_noise_converges_and_interpolates():
    x = sites("uniform", 10001)
    y = np.sin(6 * x[:, 0]) * np.cos(5 * x[:, 1])
    held = {"scale": 0.7, "variance": 4}
    gp = GaussianProcess(parameters=held, noise=0, fixed=[*held, "noise"], max_iterations=60)
    gp.fit(x, y)
    assert gp.converged_, gp.message_
    assert gp.noise_ == 0
    assert "the noise was raised" in gp.message_
    assert np.abs(gp.predict(x[:200]) - y[:200]).max() < 1e-5


def test_an_unused_input_adds_no_dimensions():
    x, y = regression(4200)
    op = Reduction("Exp(-5 * Norm2(x-y)) * b", PLANE + ", u=Vi(2)")
    result = solve(op, x, x, y, x[::-1], unknown="b", alpha=1e-3)
    assert result.converged, result.message
    assert result.iterations <= 10
