"""The named kernels, against their definitions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import kreduce

DIM = 3


def radial(profile):
    return lambda x, y, scale, *own: profile(np.sqrt((((x - y) / scale) ** 2).sum(-1)), *own)


def piecewise(q):
    j = DIM // 2 + q + 1
    coefficients = [
        [1],
        [j + 1, 1],
        [j**2 + 4 * j + 3, 3 * j + 6, 3],
        [j**3 + 9 * j**2 + 23 * j + 15, 6 * j**2 + 36 * j + 45, 15 * j + 45, 15],
    ][q]
    return radial(
        lambda r: np.maximum(1 - r, 0) ** (j + q) * np.polyval(coefficients, r) / coefficients[-1]
    )


def linear(x, y, scale):
    return (x * y / scale**2).sum(-1)


def periodic(x, y, scale, period):
    return np.exp(-2 * (np.sin(np.pi * (x - y) / period) ** 2 / scale).sum(-1))


STATIONARY = {
    ("gaussian", 0): radial(lambda r: np.exp(-(r**2) / 2)),
    ("laplacian", 0): lambda x, y, scale: np.exp(-np.abs((x - y) / scale).sum(-1)),
    ("matern12", 0): radial(lambda r: np.exp(-r)),
    ("matern32", 0): radial(lambda r: (1 + 3**0.5 * r) * np.exp(-(3**0.5) * r)),
    ("matern52", 0): radial(lambda r: (1 + 5**0.5 * r + 5 * r**2 / 3) * np.exp(-(5**0.5) * r)),
    ("rational_quadratic", 0): radial(lambda r, alpha: (1 + r**2 / (2 * alpha)) ** -alpha),
    ("periodic", 0): periodic,
    **{("piecewise_polynomial", q): piecewise(q) for q in range(4)},
}
KERNELS = {
    **STATIONARY,
    ("linear", 0): linear,
    ("polynomial", 3): lambda x, y, scale, offset: (linear(x, y, scale) + offset) ** 3,
}
WITH_A_CORNER = [("laplacian", 0), ("matern12", 0), ("piecewise_polynomial", 0)]

both_scalings = pytest.mark.parametrize("per_coordinate", [False, True], ids=["one_scale", "ard"])


def build(name, degree, per_coordinate, rng, template="{}"):
    """A sum of the kernel over j, and values for its parameters."""
    formula, aliases = kreduce.kernel(name, DIM, per_coordinate, degree)
    op = kreduce.Reduction(template.format(formula), aliases)
    return op, [rng.uniform(0.8, 1.4, variable.dim) for variable in op.variables[2:]]


def test_every_kernel_is_covered():
    assert {name for name, _ in KERNELS} == set(kreduce.kernels())


@both_scalings
@pytest.mark.parametrize(("name", "degree"), KERNELS)
def test_values_and_gradient_match_the_definition(rng, name, degree, per_coordinate):
    op, parameters = build(name, degree, per_coordinate, rng, "2*({})")
    x, y = rng.random((9, DIM)), rng.random((11, DIM))

    def expected(points):
        return 2 * KERNELS[name, degree](points[:, None], y, *parameters).sum(1, keepdims=True)

    assert [variable.name for variable in op.variables[:3]] == ["x", "y", "scale"]
    assert_allclose(op(x, y, *parameters), expected(x), rtol=1e-13)
    slopes = [(expected(x + step) - expected(x - step)) / 2e-6 for step in 1e-6 * np.eye(DIM)]
    gradient = op.vjp("x")(x, y, *parameters, np.ones((9, 1)))
    assert_allclose(gradient, np.hstack(slopes), rtol=1e-7, atol=1e-7)


@both_scalings
@pytest.mark.parametrize(("name", "degree"), STATIONARY)
def test_value_is_one_and_gradients_are_zero_at_distance_zero(rng, name, degree, per_coordinate):
    template = "k = {}; Concat(k, Concat(Grad(k,x,1), Grad(k,scale,1)))"
    op, parameters = build(name, degree, per_coordinate, rng, template)
    x = rng.random((1, DIM))
    assert op(x, x, *parameters).tolist() == [[1] + [0] * (DIM + len(parameters[0]))]


@pytest.mark.parametrize(
    ("name", "degree"), [key for key in STATIONARY if key not in WITH_A_CORNER]
)
def test_hessian_of_a_smooth_kernel_is_right_at_distance_zero(rng, name, degree):
    op, parameters = build(name, degree, True, rng, "GradMatrix(Grad({},x,1),x)")
    x, step = np.zeros((1, DIM)), 1e-5
    curvature = 2 * (KERNELS[name, degree](step * np.eye(DIM), x, *parameters) - 1) / step**2
    assert_allclose(op(x, x, *parameters).reshape(DIM, DIM), np.diag(curvature), rtol=1e-4)


@both_scalings
@pytest.mark.parametrize("name", ["gaussian", "laplacian", "matern52", "periodic"])
def test_float32_is_accurate_far_from_the_origin(rng, name, per_coordinate):
    op, parameters = build(name, 0, per_coordinate, rng)
    arrays = [a.astype(np.float32) for a in (*(1e4 + rng.random((2, 8, DIM))), *parameters)]
    x, y, *parameters = (array.astype(np.float64) for array in arrays)
    expected = KERNELS[name, 0](x[:, None], y, *parameters).sum(1, keepdims=True)
    assert_allclose(op(*arrays), expected, rtol=5e-6)


@pytest.mark.parametrize("q", range(4))
def test_piecewise_polynomial_vanishes_outside_its_support(q):
    formula, aliases = kreduce.kernel("piecewise_polynomial", 1, degree=q)
    op = kreduce.Reduction(f"k = {formula}; Concat(k, Grad(k,x,1))", aliases)
    assert not op(np.array([[2.001], [-7.0], [1e100]]), np.zeros((1, 1)), 2.0).any()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name": "gausian", "dim": 3}, "did you mean gaussian"),
        ({"name": "gaussian", "dim": 0}, "at least 1, not 0"),
        ({"name": "gaussian", "dim": 3, "degree": 2}, "must be 0, not 2"),
        ({"name": "polynomial", "dim": 3, "degree": -1}, "not -1"),
        ({"name": "piecewise_polynomial", "dim": 3, "degree": 4}, "from 0 to 3, not 4"),
    ],
)
def test_bad_request_is_refused(arguments, message):
    with pytest.raises(kreduce.ArgumentError, match=message):
        kreduce.kernel(**arguments)
