"""The estimators read tensors, and give arrays."""

import numpy as np
from dense import rand

import kreduce


def test_an_estimator_takes_tensors_that_need_gradients():
    x, y = rand(20, 2), rand(20)
    points, targets = x.detach().numpy(), y.detach().numpy()
    expected = kreduce.NystromRidge().fit(points, targets).predict(points)
    np.testing.assert_array_equal(kreduce.NystromRidge().fit(x, y).predict(x), expected)
