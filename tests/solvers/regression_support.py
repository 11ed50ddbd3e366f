"""Data for regression, and Nystrom regression by dense LAPACK."""

import sys
from pathlib import Path

import numpy as np
import scipy.linalg
from scipy.spatial.distance import cdist

sys.path.append(str(Path(__file__).parents[1] / "python"))

from binding_support import output_of

__all__ = ["dense_nystrom", "gaussian", "output_of", "smooth_data"]


def smooth_data(n, dim, targets=1, dtype=np.float64, seed=0):
    """Noisy waves y at the points x, and 25 other points."""
    rng = np.random.default_rng(seed)
    x = rng.random((n + 25, dim))
    y = np.sin(4 * x[:n, :1] + x[:n, -1:] + np.arange(targets)) + 0.1 * rng.normal(
        size=(n, targets)
    )
    return x[:n].astype(dtype), y.astype(dtype), x[n:].astype(dtype)


def gaussian(sigma):
    return lambda a, b: np.exp(-(cdist(a / np.float64(sigma), b / np.float64(sigma)) ** 2) / 2)


def dense_nystrom(kernel, x, y, centers, penalty, points):
    """The predictions of the exact minimiser, by least squares in a basis where Kmm is I."""
    values, vectors = scipy.linalg.eigh(kernel(centers, centers))
    kept = values > 1e-13 * values[-1]
    basis = vectors[:, kept] / np.sqrt(values[kept])
    rank = basis.shape[1]
    matrix = np.vstack([kernel(x, centers) @ basis, np.sqrt(penalty * len(x)) * np.eye(rank)])
    weights = scipy.linalg.lstsq(matrix, np.vstack([y, np.zeros((rank, y.shape[1]))]))[0]
    return kernel(points, centers) @ basis @ weights
