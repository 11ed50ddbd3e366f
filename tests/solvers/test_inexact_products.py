"""Large solves and predictions skip most pairs by default, and are right for the exact matrix."""

import numpy as np
import pytest
from test_models import body_of, sealed

import kreduce

MATERN = "s=SqDist(x,y)*g; v*(1+Sqrt(s)+s/3)*Exp(-Sqrt(s))"
GAUSSIAN = "v*Exp(-SqDist(x,y)*g)"


def product(kernel, dim=2, sides=1):
    aliases = f"x=Vi({dim}), y=Vj({dim}), b=Vj({sides}), g=Pm(1), v=Pm(1)"
    return kreduce.Reduction(f"{kernel}*b", aliases)


def counted(call):
    """Gives the result, the sums of the far field, and the share of the pairs that it evaluated."""
    before = kreduce.statistics()
    result = call()
    change = {name: count - before[name] for name, count in kreduce.statistics().items()}
    return result, change["far_field_sums"], change["pairs_evaluated"] / change["pairs_requested"]


def noisy_wave(count, dim=2, sides=1):
    rng = np.random.default_rng(0)
    x = rng.random((count, dim))
    return x, np.sin(4 * x[:, :1]) + 0.1 * rng.standard_normal((count, sides))


def true_residual(op, x, y, solution, *parameters, alpha):
    x, y, solution = (each.astype(np.float64) for each in (x, y, solution))
    left = op(x, x, solution, *parameters, prune=False) + alpha * solution - y
    return max(np.linalg.norm(left, axis=0) / np.linalg.norm(y, axis=0))


@pytest.mark.parametrize(
    ("kernel", "dim", "g", "v", "alpha", "tolerance"),
    [
        (MATERN, 2, 2.0, 100.0, 0.01, 1e-6),  # The weights cancel to a millionth.
        (MATERN, 1, 500.0, 1.0, 0.01, 1e-8),
        (MATERN, 2, 2e4, 1.0, 1.0, 1e-3),
        (GAUSSIAN, 2, 10.0, 1.0, 1e4, 1e-8),  # They are smooth, and do not cancel.
        (GAUSSIAN, 4, 3e3, 1.0, 1.0, 1e-8),  # Only pruning applies.
    ],
)
def test_the_residual_bounds_that_of_the_exact_matrix(kernel, dim, g, v, alpha, tolerance):
    op = product(kernel, dim)
    x, y = noisy_wave(9000, dim)
    result, sums, share = counted(
        lambda: kreduce.solve(op, x, x, y, g, v, alpha=alpha, tolerance=tolerance)
    )
    assert (sums > 0) == (dim < 4)
    assert share < 0.35
    assert result.converged
    true = true_residual(op, x, y, result.solution, g, v, alpha=alpha)
    assert true <= 1.01 * result.residual <= 1.01 * tolerance
    assert result.residual <= true + 0.1 * tolerance


def test_right_hand_sides_of_any_scale_each_meet_the_tolerance():
    op = product(MATERN, sides=4)
    x, y = noisy_wave(2000, sides=4)
    y *= [1e-100, 1e100, 0, 0]
    y[7, 2] = 1
    options = {"alpha": 0.01, "method": "cg", "prune": "always"}
    result, sums, _ = counted(lambda: kreduce.solve(op, x, x, y, 30.0, 1.0, **options))
    assert sums > result.iterations
    left = op(x, x, result.solution, 30.0, 1.0) + 0.01 * result.solution - y
    assert np.all(np.linalg.norm(left, axis=0) <= 1e-8 * np.linalg.norm(y, axis=0))


def test_a_kernel_that_couples_components_is_planned_for_all_of_them():
    formula = "Exp(-SqDist(x,y)*20)*(b - 10*(x-y)*(x-y|b))"
    op = kreduce.Reduction(formula, "x=Vi(2), y=Vj(2), b=Vj(2)")
    x, y = noisy_wave(1500, sides=2)
    y[:, 1] = 0
    options = {"alpha": 30.0, "preconditioner": "none", "prune": "always"}
    result, sums, _ = counted(lambda: kreduce.solve(op, x, x, y, **options))
    assert sums > result.iterations
    left = op(x, x, result.solution) + 30 * result.solution - y
    assert np.linalg.norm(left) <= 1e-8 * np.linalg.norm(y)


def test_an_operator_that_the_solution_finds_too_coarse_is_refined():
    # Without a preconditioner, nothing foretells that the solution is 1e6 times the size of y.
    op = product(MATERN)
    x, y = noisy_wave(2000)
    options = {"alpha": 1e-6, "preconditioner": "none", "prune": "always", "tolerance": 1e-6}
    result = kreduce.solve(op, x, x, y, 30.0, 1e-7, **options)
    assert (
        true_residual(op, x, y, result.solution, 30.0, 1e-7, alpha=1e-6) <= result.residual <= 1e-6
    )


def test_float32_goes_on_in_float64_where_that_lets_the_far_field_work():
    op = product(MATERN)
    x, y = (each.astype(np.float32) for each in noisy_wave(16_000))
    result, _, share = counted(lambda: kreduce.solve(op, x, x, y, 8.0, 1.0, alpha=1.0))
    assert share < 0.2
    assert result.solution.dtype == np.float32
    true = true_residual(op, x, y, result.solution, 8.0, 1.0, alpha=1.0)
    assert true <= result.residual <= 1e-4


def test_a_tolerance_beyond_rounding_is_reported_without_dense_products():
    op = product(GAUSSIAN, dim=1)
    x, y = noisy_wave(40_000, dim=1)
    with pytest.warns(RuntimeWarning, match="ounding in float64 allows no better"):
        result, _, share = counted(
            lambda: kreduce.solve(op, x, x, y, 1.0, 100.0, alpha=0.01, tolerance=1e-12)
        )
    assert share < 0.02
    assert 1e-12 < result.residual < 1e-7


def test_without_pruning_every_pair_is_evaluated():
    x, y = noisy_wave(9000)
    op = product(GAUSSIAN)
    _, sums, share = counted(lambda: kreduce.solve(op, x, x, y, 1.0, 1.0, alpha=1.0, prune=False))
    assert (sums, share) == (0, 1)


def test_the_likelihood_and_its_gradient_are_those_of_exact_products():
    x, y = noisy_wave(2000)
    arguments = "matern52", x, y, {"scale": 0.3, "variance": 2}, 0.01
    options = {"method": "cg", "preconditioner_rank": 60, "tolerance": 1e-6}
    exact = kreduce.gp_likelihood(*arguments, **options)
    found, sums, _ = counted(lambda: kreduce.gp_likelihood(*arguments, **options, prune="always"))
    assert sums > 3
    assert found.value == pytest.approx(exact.value, abs=1e-3)
    for name, gradient in exact.gradients.items():
        np.testing.assert_allclose(found.gradients[name], gradient, rtol=1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_many_means_take_the_far_field_and_a_few_are_exact(dtype):
    points, y = (each.astype(dtype).astype(np.float64) for each in noisy_wave(12_000))
    weights = kreduce.solve(product(MATERN), points, points, y, 8.0, 1.0, alpha=0.01).solution
    kernel = kreduce.Reduction(MATERN, "x=Vi(2), y=Vj(2), g=Pm(1), v=Pm(1)")
    arrays = {"points": points, "weights": weights, "noise": [0.01]}
    arrays |= {"parameter.g": [8.0], "parameter.v": [1.0]}
    arrays = {name: np.asarray(values, dtype) for name, values in arrays.items()}
    model = kreduce.Model.from_bytes(sealed(body_of(arrays, kind="gp", plan=kernel.to_text())))
    x = (np.random.default_rng(1).random((20_000, 2)) * 1.2 - 0.1).astype(dtype)
    means, sums, share = counted(lambda: model.predict(x))
    assert sums == 1
    assert share < 0.2
    assert means.dtype == dtype
    some = x[:2000].astype(np.float64)
    expected = product(MATERN)(some, points, arrays["weights"].astype(np.float64), 8.0, 1.0)
    np.testing.assert_allclose(means[:2000], expected, atol=1e-8 + 4 * np.finfo(dtype).eps, rtol=0)
    assert counted(lambda: model.predict(x[:2000]))[1] == 0


@pytest.mark.parametrize("g", [1e-2, 1e-14])
def test_a_kernel_that_is_nearly_flat_on_clusters_takes_no_dense_products(g):
    rng = np.random.default_rng(0)
    x, y = noisy_wave(20_000, dim=1)
    x = rng.random((8, 1))[np.arange(20_000) % 8] + x * 1e-5
    op = product(MATERN, dim=1)
    result, _, share = counted(lambda: kreduce.solve(op, x, x, y, g, 1.0, alpha=1e-2))
    assert share < 0.05
    assert true_residual(op, x, y, result.solution, g, 1.0, alpha=1e-2) <= 1e-8


def test_an_indefinite_system_takes_no_dense_products():
    op = kreduce.Reduction("-Exp(-SqDist(x,y))*b", "x=Vi(2), y=Vj(2), b=Vj(1)")
    x, y = noisy_wave(11_000)
    result, _, share = counted(lambda: kreduce.solve(op, x, x, y, alpha=0.5))
    assert share < 0.05
    assert true_residual(op, x, y, result.solution, alpha=0.5) <= 1.01 * result.residual <= 1e-8


def test_threads_change_no_bit_and_a_small_budget_only_costs_time():
    op = product(MATERN)
    x, y = noisy_wave(3000)
    options = {"alpha": 1.0, "preconditioner_rank": 20, "prune": "always"}
    one, three = (
        kreduce.solve(op, x, x, y, 8.0, 1.0, threads=count, **options) for count in (1, 3)
    )
    np.testing.assert_array_equal(one.solution, three.solution)
    tight = kreduce.solve(op, x, x, y, 8.0, 1.0, memory_budget=2e6, **options)
    assert true_residual(op, x, y, tight.solution, 8.0, 1.0, alpha=1.0) <= 1e-8
