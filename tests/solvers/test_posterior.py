"""Variances, joint covariances and samples of a Gaussian process, with trends and known noise."""

import os
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.linalg
import scipy.stats
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_validate

import kreduce
from kreduce import GaussianProcess
from kreduce.covariance import Constant, Gaussian, Linear, Matern

KERNEL = Matern(0.4, nu=1.5, variance=2)
TRENDS = [None, "constant", "linear"]


def data(n=120, targets=(), seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random((n, 2))
    y = (3 + 4 * x[:, 1] + np.sin(5 * x[:, 0]) + 0.1 * rng.normal(size=(*targets, n))).T
    return x, y, 1.4 * rng.random((9, 2)), rng.uniform(0.005, 0.03, n)


def held(**keywords):
    return GaussianProcess(KERNEL, fit_iterations=0, **keywords)


def basis(trend, x):
    return np.c_[np.ones(len(x)), x][:, : {None: 0, "constant": 1, "linear": None}[trend]]


def kriging(x, y, new, noise, trend):
    """The means and their covariance, from the equations with Lagrange's multipliers."""
    h = basis(trend, x)
    matrix = np.block([[KERNEL(x) + np.diag(noise), h], [h.T, np.zeros((h.shape[1],) * 2)]])
    sides = np.r_[KERNEL(x, new), basis(trend, new).T]
    weights = np.linalg.solve(matrix, sides)
    return weights[: len(x)].T @ y, KERNEL(new) - sides.T @ weights


def pairs_of(action):
    before = kreduce.statistics()["pairs_requested"]
    action()
    return kreduce.statistics()["pairs_requested"] - before


@pytest.mark.parametrize("trend", TRENDS)
@pytest.mark.parametrize(("dtype", "error"), [(np.float64, 1e-6), (np.float32, 3e-3)])
@pytest.mark.parametrize("method", ["cholesky", "cg"])
def test_the_posterior_is_that_of_kriging(method, dtype, error, trend):
    x, y, new, noise = data()
    gp = held(trend=trend, method=method, standardize=trend is not None)
    gp.fit(x.astype(dtype), y.astype(dtype), noise=noise)
    means, covariance = kriging(x, y, new, noise, trend)
    new = new.astype(dtype)
    found = gp.predict(new, return_cov=True)
    assert found[1].dtype == dtype
    assert_allclose(found[0], means, atol=30 * error)
    assert_allclose(found[1], covariance, atol=error / 100)
    assert_array_equal(found[1], found[1].T)
    assert_allclose(gp.predict(new, return_std=True)[1] ** 2, np.diag(covariance), rtol=error)


def test_an_iterated_covariance_of_many_points_is_positive_semidefinite():
    x, y, _, noise = data()
    new = np.random.default_rng(1).random((150, 2))
    gp = held(method="cg", standardize=False).fit(x, y, noise=noise)
    found = gp.set_params(tolerance=1e-2, preconditioner_rank=5).predict(new, return_cov=True)[1]
    excess = np.linalg.eigvalsh(found - kriging(x, y, new, noise, None)[1])
    assert excess.min() > -1e-12
    assert 1e-8 < excess.max() < 0.1


def test_each_target_has_its_own_covariance_and_samples():
    x, y, new, _ = data(targets=(2,))
    gp = GaussianProcess().fit(x, y * [1, 1000])
    means, covariance = gp.predict(new, return_cov=True)
    deviations = gp.predict(new, return_std=True)[1]
    assert_allclose(np.einsum("iit->it", covariance), deviations**2)
    samples = gp.sample_y(new, 4000)
    assert samples.shape == (9, 2, 4000)
    scores = (samples - means[..., None]) / deviations[..., None]
    assert np.abs(scores.mean(2)).max() < 0.07
    correlations = covariance[..., 0] / np.outer(deviations[:, 0], deviations[:, 0])
    found = np.cov(scores.transpose(1, 0, 2).reshape(18, -1))
    assert_allclose(found, np.kron(np.eye(2), correlations), atol=0.09)


def test_the_noise_is_added_on_request():
    x, y, new, noise = data()
    for gp in (GaussianProcess().fit(x, 1e70 * y), held().fit(x, y, noise=noise)):
        added = gp.noise_.mean()
        plain, noisy = (
            gp.predict(new, return_cov=True, include_noise=on)[1] for on in (False, True)
        )
        assert_allclose(noisy - plain, added * np.eye(9), atol=1e-9 * added)
        assert_allclose(
            gp.predict(new, return_std=True, include_noise=True)[1] ** 2, np.diag(noisy)
        )
        samples = gp.sample_y(new[[0, 0]], 2000, include_noise=True)
        assert_allclose(np.var(samples[0] - samples[1]), 2 * added, rtol=0.1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_samples_on_a_fine_grid_are_smooth_and_pass_through_exact_data(dtype):
    x = np.linspace(0, 4, 5, dtype=dtype)[:, None]
    gp = GaussianProcess(Gaussian(0.7, variance=1), fit_iterations=0).fit(
        x, np.sin(x[:, 0]), noise=0
    )
    samples = gp.sample_y(np.linspace(0, 4, 401, dtype=dtype)[:, None], 5)
    assert_allclose(samples[::100], np.sin(x).repeat(5, 1), atol=1e-5)
    assert np.abs(np.diff(samples, 4, axis=0)).max() < 1e-4
    assert samples[50].std() > 0.05


def test_a_seed_decides_the_samples_whatever_their_number_and_the_threads():
    x, y, new, noise = data()
    gp = held().fit(x, y, noise=noise)
    first = gp.sample_y(new, 300, random_state=5)
    assert_allclose(gp.sample_y(new, 2, random_state=5), first[:, :2], rtol=1e-14)
    assert_array_equal(gp.set_params(threads=1).sample_y(new, 300, random_state=5), first)
    assert not np.allclose(gp.sample_y(new, 300, random_state=6), first)
    assert gp.sample_y(new, 0).shape == (9, 0)


def test_known_noise_is_not_fitted_and_cross_validation_slices_it():
    x, y, _, noise = data(60)
    folds = cross_validate(
        GaussianProcess(),
        x,
        y,
        params={"noise": noise},
        cv=2,
        return_estimator=True,
        return_indices=True,
    )
    for gp, rows in zip(folds["estimator"], folds["indices"]["train"], strict=True):
        assert_array_equal(gp.noise_, noise[rows])
    assert folds["test_score"].min() > 0.95


@pytest.mark.parametrize("trend", [None, "linear"])
def test_later_variances_do_not_visit_the_training_pairs_again(trend):
    x, y, new, noise = data(400)
    gp = held(trend=trend).fit(x, y, noise=noise)
    saved = pickle.dumps(gp)
    assert pairs_of(lambda: gp.predict(new, return_std=True)) > 400**2 / 2
    assert pairs_of(lambda: gp.predict(new, return_std=True)) < 3 * 9 * 400
    assert pairs_of(lambda: gp.sample_y(new)) < 3 * 9 * 400
    assert len(pickle.dumps(gp)) == len(saved)
    assert_array_equal(
        pickle.loads(saved).predict(new, return_std=True), gp.predict(new, return_std=True)
    )


def test_threads_that_ask_together_make_one_factor():
    x, y, new, noise = data(1200)
    model = held(method="cg", max_iterations=1).fit  # The weights do not matter.
    with pytest.warns(UserWarning, match="GaussianProcess"):
        data_of_model = model(x, y, noise=noise).model_.to_bytes()
    alone, shared = (kreduce.Model.from_bytes(data_of_model) for _ in range(2))
    results = []
    one = pairs_of(lambda: results.append(alone.predict(new, variance=True)))
    with ThreadPoolExecutor(6) as pool:
        six = pairs_of(
            lambda: results.extend(pool.map(lambda _: shared.predict(new, variance=True), range(6)))
        )
    assert six < 1.5 * one
    assert_array_equal(results[1:], [results[0]] * 6)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_callback_may_cancel_predict_or_fork_while_the_factor_is_made():
    x, y, new, noise = data(3500)
    with pytest.warns(UserWarning, match="GaussianProcess"):
        model = held(method="cg", max_iterations=1).fit(x, y, noise=noise).model_
    results = []

    def cancel(_):
        raise KeyboardInterrupt

    def predict_again(done):
        if done == 0 and not results:
            if (child := os.fork()) == 0:
                os._exit(int(not model.predict(new, variance=True)[1].all()))
            results.append(model.predict(new, variance=True))
            assert os.waitpid(child, 0)[1] == 0

    with pytest.raises(KeyboardInterrupt):
        model.predict(new, variance=True, progress=cancel, threads=1)
    outer = model.predict(new, variance=True, progress=predict_again, threads=1)
    assert_array_equal(results, [outer])


def test_a_budget_decides_whether_a_factor_is_kept():
    x, y, new, noise = data(800)
    gp = held().fit(x, y, noise=noise)
    wanted = np.diag(kriging(x, y, new, noise, None)[1]) ** 0.5
    for budget, kept in ((4e6, False), (8.5e6, True)):
        gp.set_params(memory_budget=budget)
        assert_allclose(gp.predict(new, return_std=True)[1], wanted, rtol=1e-3)
        assert (pairs_of(lambda: gp.predict(new, return_std=True)) < 800**2) == kept
    with pytest.raises(kreduce.OutOfMemoryError, match=r"joint covariance of 800 .* memory_budget"):
        gp.set_params(method="cholesky").sample_y(x)


def test_a_linear_trend_beside_white_noise_is_least_squares_with_its_errors():
    rng = np.random.default_rng(0)
    x = np.c_[rng.uniform(1958, 2002, 40), rng.normal(0, 1e-6, 40)]
    y = x @ [1.5, 2e6] + rng.normal(size=40)
    new = np.array([[1980, 0], [2100, 1e-5]])
    gp = GaussianProcess(Constant(0, fixed=True), trend="linear").fit(x, y)
    reference = sm.OLS(y, sm.add_constant(x * [1, 1e6])).fit()
    assert_allclose([gp.intercept_, *gp.slopes_], reference.params * [1, 1, 1e6], rtol=1e-7)
    assert_allclose(gp.slope_errors_, reference.bse[1:] * [1, 1e6], rtol=1e-3)
    wanted = reference.get_prediction(sm.add_constant(new * [1, 1e6]))
    assert_allclose(
        gp.predict(new, return_std=True), [wanted.predicted_mean, wanted.se_mean], rtol=1e-3
    )


@pytest.mark.parametrize("trend", TRENDS[1:])
def test_the_likelihood_under_a_trend_is_that_of_the_contrasts(trend):
    x, y, _, noise = data(targets=(2,))
    contrasts = scipy.linalg.null_space(basis(trend, x).T)

    def dense(scale):
        matrix = contrasts.T @ (Matern(scale, variance=2)(x) + np.diag(noise)) @ contrasts
        return scipy.stats.multivariate_normal(cov=matrix).logpdf(y.T @ contrasts).sum()

    arguments = Matern(0.4, variance=2), x, y, {}, noise
    exact = kreduce.gp_likelihood(*arguments, trend=trend)
    assert_allclose(exact.value, dense(0.4))
    assert_allclose(exact.gradients["scale"], (dense(0.40001) - dense(0.39999)) / 2e-5, rtol=1e-6)
    estimate = kreduce.gp_likelihood(*arguments, trend=trend, method="cg", probes=500)
    assert abs(estimate.value - exact.value) < 4 * estimate.standard_error + 0.1
    assert_allclose(estimate.gradients["scale"], exact.gradients["scale"], rtol=0.05)


def test_a_trend_is_read_in_the_units_of_each_target_and_is_saved():
    x, y, new, _ = data(targets=(2,))
    y = y * [1, 1e3]
    gp = GaussianProcess(Matern(columns=0) + Linear(columns=0) ** 2, trend="linear").fit(x + 50, y)
    assert np.all(np.abs(gp.slopes_[1] - [4, 4e3]) < 3 * gp.slope_errors_[1])
    assert np.all(gp.slope_errors_[1] < [0.1, 100])
    data_of_model = gp.model_.to_bytes()
    assert data_of_model.startswith(b"kreduce model 2\n")
    means, variances = kreduce.Model.from_bytes(data_of_model).predict(new + 50, variance=True)
    assert_allclose([means, variances**0.5], gp.predict(new + 50, return_std=True))
    gp = GaussianProcess(Gaussian(), trend="linear").fit(x + 50, y[:, 1])
    by_hand = gp.intercept_ + (new + 50) @ gp.slopes_ + gp.kernel_(new, x) @ gp.dual_coef_
    assert_allclose(by_hand, gp.predict(new + 50), rtol=1e-6)


def test_float64_targets_keep_what_a_steep_trend_leaves_beside_float32_points():
    x = data()[0].astype(np.float32)
    y = 1e6 * x[:, 1].astype(float) + 0.01 * np.sin(5 * x[:, 0].astype(float))
    narrow, wide = (
        GaussianProcess(trend="linear").fit(at[9:], y[9:]) for at in (x, x.astype(float))
    )
    assert_array_equal(narrow.predict(x[:9]), wide.predict(x[:9]))


def test_a_negative_variance_is_an_error_and_not_0():
    x, y, new, noise = data()
    kernel = kreduce.Kernel("Exp(-SqDist(x,y)) - 1e-8 * (x|y)", ["x=Vi(2)", "y=Vj(2)"])
    gp = GaussianProcess(kernel).fit(x, y, noise=noise)
    with pytest.raises(kreduce.IndefiniteError, match="variance at x is negative"):
        gp.predict(1e5 + new, return_std=True)


def test_a_fit_whose_warning_is_an_error_changes_nothing():
    x, y, new, _ = data(30)
    gp = GaussianProcess().fit(x, y)
    before = gp.predict(new)
    with warnings.catch_warnings(action="error"), pytest.raises(UserWarning, match="still rising"):
        gp.set_params(fit_iterations=1).fit(x, -y)
    assert_array_equal(gp.predict(new), before)


@pytest.mark.parametrize("count", [1, 9, 17, 96, 97])
def test_any_number_of_points_gets_the_same_deviations(count):
    x, y, _, noise = data(530)
    gp = held(standardize=False).fit(x, y, noise=noise)
    wanted = np.diag(kriging(x, y, x[:count] + 0.01, noise, None)[1])
    assert_allclose(gp.predict(x[:count] + 0.01, return_std=True)[1] ** 2, wanted, rtol=1e-9)


def test_columns_that_add_nothing_to_a_trend_get_no_slope():
    x, y, new, noise = data()

    def widened(points):
        return np.c_[points, np.full(len(points), 7), 1 - points.sum(1)]

    gp = GaussianProcess(
        Matern(0.4, nu=1.5, variance=2, columns=[0, 1]), trend="linear", fit_iterations=0
    )
    means, covariance = gp.fit(widened(x), y, noise=noise).predict(widened(new), return_cov=True)
    assert_array_equal([gp.slopes_[2:], gp.slope_errors_[2:]], 0)
    wanted = kriging(x, y, new, noise, "linear")
    assert_allclose(means, wanted[0])
    assert_allclose(covariance, wanted[1], atol=1e-10)


@pytest.mark.parametrize("keywords", [{"trend": "linear"}, {"kernel": Linear() + Matern()}])
def test_a_forecast_follows_a_line_within_a_band_that_widens(keywords):
    rng = np.random.default_rng(0)
    years = rng.uniform(1980, 2020, (100, 1))
    gp = GaussianProcess(**keywords).fit(
        years, 2 * years[:, 0] + np.sin(years[:, 0]) + 0.1 * rng.normal(size=100)
    )
    means, deviations = gp.predict([[2040], [2100], [2400]], return_std=True)
    assert np.all(np.abs(means - [4080, 4200, 4800]) < 3 * deviations)
    assert np.all(np.diff(deviations) > 0.3)
    assert deviations[0] < 3


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda gp, x, y: gp.fit(x, y, noise=-1), "noise is a variance, and cannot be -1"),
        (lambda gp, x, y: gp.fit(x, y, noise=np.full(len(y), np.nan)), "noise holds NaN"),
        (lambda gp, x, y: gp.fit(x[:, :1], y, noise=[1, 2]), r"noise has shape \[2\]"),
        (lambda gp, x, y: gp.fit(x[:3], y[:3]), "more points than coefficients"),
        (lambda gp, x, y: gp.predict(x, True, True), "not both"),
        (lambda gp, x, y: gp.sample_y(x, -1), "number of samples cannot be -1"),
        (lambda gp, x, y: gp.sample_y(x * np.nan), "NaN"),
        (lambda gp, x, y: GaussianProcess(noise=1).fit(x, y, noise=1), "given twice"),
        (lambda gp, x, y: GaussianProcess(trend="cubic").fit(x, y), "none, constant or linear"),
        (lambda gp, x, y: kreduce.NystromRidge(sigma=1).fit(x, y).model_.sample(x), "only a Gauss"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(action, message):
    x, y, new, _ = data(30)
    gp = held(trend="linear").fit(x, y)
    before = gp.predict(new)
    with pytest.raises(kreduce.Error, match=message):
        action(gp, x, y)
    assert_array_equal(gp.predict(new), before)
