"""Kernel matrices written out, for LAPACK to solve."""

import numpy as np
from scipy.spatial.distance import cdist

import kreduce


def gaussian_product(dim, width=1):
    aliases = [f"x=Vi({dim})", f"y=Vj({dim})", f"b=Vj({width})"]
    return kreduce.Reduction("Exp(-SqDist(x,y)) * b", aliases)


def gaussian_matrix(x):
    return np.exp(-cdist(x, x, "sqeuclidean"))


def system(n, dim=2, width=1, dtype=np.float64, spread=3):
    """A product, its points, and right-hand sides."""
    rng = np.random.default_rng(n)
    x = (spread * rng.random((n, dim))).astype(dtype)
    return gaussian_product(dim, width), x, rng.standard_normal((n, width)).astype(dtype)


def with_ridge(matrix, alpha):
    return matrix + np.diag(np.broadcast_to(alpha, len(matrix)))


def residual(matrix, solution, y):
    return (np.linalg.norm(y - matrix @ solution, axis=0) / np.linalg.norm(y, axis=0)).max()


def assert_close(actual, expected, tolerance):
    """Relative to the largest element."""
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max())


def assert_solves(result, matrix, y, tolerance=1e-6):
    assert result.converged, result.message
    assert_close(result.solution, np.linalg.solve(matrix, y), tolerance)


def matern52_matrix(x, y, scale, variance):
    t = np.sqrt(5) * cdist(x / scale, y / scale)
    return variance * (1 + t + t * t / 3) * np.exp(-t)


def regression(n, dim=2, targets=1, noise=0.1, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random((n, dim))
    signal = np.sin(5 * x @ rng.random((dim, targets)) + np.arange(targets))
    return x, signal + noise * rng.standard_normal((n, targets))


def dense_likelihood(x, y, scale, variance, noise):
    covariance = with_ridge(matern52_matrix(x, x, scale, variance), noise)
    fit = (y * np.linalg.solve(covariance, y)).sum()
    return -(fit + y.shape[1] * np.linalg.slogdet(2 * np.pi * covariance)[1]) / 2


def dense_gradients(x, y, scale, variance, noise):
    """From the derivative of the Matern kernel, worked out on paper."""
    kernel = matern52_matrix(x, x, scale, variance)
    inverse = np.linalg.inv(with_ridge(kernel, noise))
    weights = (inverse @ y @ y.T @ inverse - y.shape[1] * inverse) / 2
    t = np.sqrt(5) * cdist(x / scale, x / scale)
    slope = weights * variance * 5 / 3 * (1 + t) * np.exp(-t)
    by_axis = np.array([(slope * np.subtract.outer(c, c) ** 2).sum() for c in x.T]) / scale**3
    return {
        "scale": by_axis if np.ndim(scale) else by_axis.sum(keepdims=True),
        "variance": np.array([(weights * kernel).sum() / variance]),
        "noise": np.diag(weights) if np.ndim(noise) else np.array([np.trace(weights)]),
    }


def dense_prediction(x, y, at, scale, variance, noise):
    covariance = with_ridge(matern52_matrix(x, x, scale, variance), noise)
    cross = matern52_matrix(x, at, scale, variance)
    solved = np.linalg.solve(covariance, cross)
    return solved.T @ y, variance - (cross * solved).sum(axis=0)
