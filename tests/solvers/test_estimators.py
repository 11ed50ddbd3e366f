"""The estimators as scikit-learn sees them."""

import pickle

import numpy as np
import pytest
from ml_dtypes import bfloat16
from regression_support import output_of, smooth_data
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import kreduce
from kreduce import GaussianProcess, NystromRidge


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks([NystromRidge(), GaussianProcess(fit_iterations=5)])
def test_the_checks_of_scikit_learn(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # without which one check skips itself
    check(estimator)


@pytest.mark.parametrize("targets", [np.s_[:, 0], np.s_[:, :]])
def test_a_gaussian_process_with_given_values_is_that_of_scikit_learn(targets):
    x, y, points = smooth_data(80, 3, 2)
    y, scale, noise = 5 + 3 * y[targets], [0.4, 2, 1], np.linspace(0.01, 0.1, len(x))
    ours = GaussianProcess(scale=scale, variance=2, noise=noise, fit_iterations=0).fit(x, y)
    kernel = 2 * kernels.Matern(scale, nu=2.5)
    theirs = GaussianProcessRegressor(kernel, alpha=noise, optimizer=None).fit(x, y - y.mean(0))
    means, deviations = theirs.predict(points, return_std=True)
    expected = means + y.mean(0), deviations
    assert ours.log_likelihood_ == pytest.approx(theirs.log_marginal_likelihood_value_, rel=1e-10)
    np.testing.assert_allclose(ours.predict(points, return_std=True), expected, rtol=1e-8)
    assert ours.predict(points).shape == expected[0].shape


def test_a_gaussian_process_finds_the_maximum_that_scikit_learn_finds():
    x, y, _ = smooth_data(100, 2)
    ours = GaussianProcess("gaussian", per_coordinate=True, standardize=False).fit(x, y)
    kernel = 1 * kernels.RBF([1, 1]) + kernels.WhiteKernel(0.1)
    theirs = GaussianProcessRegressor(kernel).fit(x, y)
    assert ours.converged_
    assert ours.log_likelihood_ == pytest.approx(theirs.log_marginal_likelihood_value_, abs=1e-2)
    found = [*ours.parameters_["variance"], *ours.parameters_["scale"], *ours.noise_]
    np.testing.assert_allclose(found, np.exp(theirs.kernel_.theta), rtol=0.1)


@pytest.mark.parametrize("fixed", ["noise,scale", ["noise", "scale"], {"scale", "noise"}])
def test_fixed_values_stay(fixed):
    x, y, _ = smooth_data(40, 3)
    model = GaussianProcess(scale=0.5, variance=9, noise=0.25, fixed=fixed).fit(x, y)
    assert (model.parameters_["scale"], model.noise_) == (0.5, 0.25)
    assert model.parameters_["variance"] < 3


def test_a_search_over_a_pipeline_finds_the_right_scale():
    x, y, _ = smooth_data(200, 3)
    pipeline = make_pipeline(StandardScaler(), NystromRidge(centers=30, penalty=1e-4))
    search = GridSearchCV(pipeline, {"nystromridge__sigma": [0.05, 2, 500]}, cv=2).fit(x, y[:, 0])
    assert search.best_params_ == {"nystromridge__sigma": 2}


@pytest.mark.parametrize("estimator", [NystromRidge, GaussianProcess])
def test_a_pickle_holds_public_names_and_predicts_the_same(estimator):
    x, y, points = smooth_data(40, 3, dtype=np.float32)
    model = estimator(kreduce.Reduction("Exp(-SqDist(x,y))", "x=Vi(3), y=Vj(3)"))
    with pytest.raises(NotFittedError):
        model.predict(points)
    saved = pickle.dumps(model.fit(x, y))
    assert b"kreduce._" not in saved
    predicted = pickle.loads(saved).predict(points.astype(np.float64))
    np.testing.assert_array_equal(predicted, model.predict(points), strict=True)


def test_without_scikit_learn_they_still_fit_and_predict():
    printed = output_of("""
        print(sorted({"scipy", "sklearn", "torch"} & set(sys.modules)))
        sys.modules["sklearn"] = None
        import pickle
        x = np.linspace(0, 1, 30)[:, None]
        for estimator in kreduce.NystromRidge(sigma=0.3), kreduce.GaussianProcess(fit_iterations=0):
            model = pickle.loads(pickle.dumps(estimator.fit(x, np.sin(3 * x[:, 0]))))
            print(model.predict([[0.5]]).round(1))
    """)
    assert printed == "[]\n[1.]\n[1.]\n"


@pytest.mark.parametrize("estimator", [NystromRidge(), GaussianProcess(fit_iterations=0)])
def test_bad_data_gives_an_error_of_kreduce(estimator):
    x, y, _ = smooth_data(20, 2)
    fit, predict = estimator.fit, clone(estimator).fit(x, y).predict
    for error, words, attempt in [
        (kreduce.NotFiniteError, "X contains NaN", lambda: fit(x * np.nan, y)),
        (kreduce.NotFiniteError, "y contains inf", lambda: fit(x, y + np.inf)),
        (kreduce.NotFiniteError, "X contains NaN", lambda: predict(x * np.nan)),
        (kreduce.ShapeError, "numbers of samples", lambda: fit(x, y[1:])),
        (kreduce.ShapeError, "2D array", lambda: fit(x[:, 0], y)),
        (kreduce.ShapeError, "1 features", lambda: predict(x[:, :1])),
        (kreduce.ArgumentError, "requires y", lambda: fit(x, None)),
    ]:
        with pytest.raises(error, match=words):
            attempt()


@pytest.mark.parametrize("sigma", [0, -1, [1, 0]])
def test_sigma_must_be_positive(sigma):
    with pytest.raises(kreduce.ArgumentError, match="sigma must be above 0"):
        NystromRidge(sigma=sigma).fit(*smooth_data(20, 2)[:2])


def test_bfloat16_data_fits_as_its_float32_values_do():
    halves = [array.astype(bfloat16) for array in smooth_data(40, 2)]
    found, expected = (
        NystromRidge(centers=10).fit(x, y).predict(points)
        for x, y, points in (halves, [array.astype(np.float32) for array in halves])
    )
    np.testing.assert_array_equal(found, expected, strict=True)


def test_bfloat16_targets_and_weights_score_as_their_float32_values_do():
    x, y, _ = smooth_data(40, 2)
    model = NystromRidge(centers=10).fit(x, y)
    halves = [array.astype(bfloat16) for array in (y, np.linspace(1, 2, len(y)))]
    assert model.score(x, *halves) == model.score(x, *(a.astype(np.float32) for a in halves))
