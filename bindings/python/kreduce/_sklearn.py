"""What the estimators take from scikit-learn, or without it, enough to fit and predict."""

from importlib.util import find_spec
from typing import Any

import numpy as np

from ._buffers import Array
from ._convert import FLOATS, as_floats
from ._errors import ShapeError

__all__ = ["ConvergenceWarning", "NotFittedError", "Regressor", "checked_data", "checked_points"]


def _recent_sklearn() -> bool:
    if find_spec("sklearn") is None:
        return False
    from sklearn.utils import validation

    return hasattr(validation, "validate_data")  # from release 1.6


if _recent_sklearn():
    from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
    from sklearn.exceptions import ConvergenceWarning, NotFittedError
    from sklearn.utils.validation import validate_data

    class Regressor(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
        pass

    def checked_data(estimator: Any, x: Any, y: Any) -> tuple[Array, Array]:
        x, y = validate_data(estimator, x, y, dtype=FLOATS[::-1], multi_output=True, y_numeric=True)
        return x, np.asarray(y, x.dtype)

    def checked_points(estimator: Any, x: Any, dtype: np.dtype[Any]) -> Array:
        points: Array = validate_data(estimator, x, dtype=dtype, reset=False)
        return points

else:

    class Regressor:  # type: ignore[no-redef]
        pass

    class ConvergenceWarning(UserWarning):  # type: ignore[no-redef]
        pass

    class NotFittedError(ValueError, AttributeError):  # type: ignore[no-redef]
        pass

    def checked_data(estimator: Any, x: Any, y: Any) -> tuple[Array, Array]:
        points = as_floats(["X"], [x])[0]
        if points.ndim != 2:
            raise ShapeError(f"X has shape {list(points.shape)}, but must have shape [N, D]")
        estimator.n_features_in_ = points.shape[1]
        return points, as_floats(["y"], [y])[0].astype(points.dtype, copy=False)

    def checked_points(estimator: Any, x: Any, dtype: np.dtype[Any]) -> Array:
        return as_floats(["X"], [x])[0].astype(dtype, copy=False)
