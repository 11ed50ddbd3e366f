"""kr_solve against dense LAPACK."""

import numpy as np
import pytest
from dense_systems import (
    assert_close,
    assert_solves,
    gaussian_matrix,
    gaussian_product,
    residual,
    system,
    with_ridge,
)

import kreduce
from kreduce import Reduction, solve

WAYS = [
    {},
    {"method": "cholesky"},
    {"method": "cg"},
    {"preconditioner": "none"},
    {"preconditioner": "nystrom"},
    {"preconditioner_rank": 7},
]
every_way = pytest.mark.parametrize("way", WAYS, ids=str)


def solve_short(*arguments, **keywords):
    with pytest.warns(RuntimeWarning, match="fell short"):
        return solve(*arguments, **keywords)


@every_way
@pytest.mark.parametrize("n", [1, 2, 257, 600])
def test_solutions_and_residuals_match_lapack(way, n):
    op, x, y = system(n, width=3)
    matrix = with_ridge(gaussian_matrix(x), 0.1)
    result = solve(op, x, x, y, alpha=0.1, tolerance=1e-10, **way)
    assert_solves(result, matrix, y, 1e-8)
    assert result.residual <= 1e-10
    assert result.residual == pytest.approx(residual(matrix, result.solution, y), abs=1e-12)


@every_way
def test_float32_with_a_ridge_per_row(way):
    op, x, y = system(400, width=3, dtype=np.float32)
    alpha = np.linspace(0.1, 1, 400, dtype=np.float32)
    result = solve(op, x, x, y, alpha=alpha, **way)
    assert result.solution.dtype == np.float32
    assert_solves(result, with_ridge(gaussian_matrix(x), alpha), y, 1e-3)


@pytest.mark.parametrize("method", ["auto", "cg"])
@pytest.mark.parametrize("draw", ["random", "standard_normal"])
def test_3000_points_in_4d_reach_1e_9_in_100_iterations(method, draw):
    rng = np.random.default_rng(0)
    x, y = getattr(rng, draw)((3000, 4)), rng.standard_normal((3000, 1))
    result = solve(gaussian_product(4), x, x, y, alpha=1e-4, tolerance=1e-9, method=method)
    assert result.converged
    assert result.iterations <= 100
    assert residual(with_ridge(gaussian_matrix(x), 1e-4), result.solution, y) <= 1e-9


@pytest.mark.parametrize("kind", ["pivoted_cholesky", "nystrom"])
def test_the_preconditioner_saves_most_iterations(kind):
    op, x, y = system(600)
    plain, helped = (solve(op, x, x, y, alpha=1e-3, preconditioner=p) for p in ("none", kind))
    assert helped.converged
    assert helped.iterations * 10 < plain.iterations


@every_way
def test_coupled_components_are_one_system(way):
    _, x, y = system(150, width=2)
    aliases = ["x=Vi(2)", "y=Vj(2)", "b=Vj(2)"]
    op = Reduction("Exp(-SqDist(x,y)) * (b - 2 * (x-y) * (x-y|b))", aliases)
    d = x[:, None] - x
    blocks = (np.eye(2) - 2 * d[..., None] * d[..., None, :]) * gaussian_matrix(x)[..., None, None]
    alpha = np.linspace(0.1, 0.2, 150)
    matrix = with_ridge(blocks.transpose(0, 2, 1, 3).reshape(300, 300), alpha.repeat(2))
    result = solve(op, x, x, y, alpha=alpha, **way)
    assert_close(result.solution.ravel(), np.linalg.solve(matrix, y.ravel()), 1e-6)
    assert way != {"method": "cholesky"} or result.iterations == 1


@pytest.mark.parametrize(
    ("formula", "factors"),
    [
        ("(b + b) * Exp(-SqDist(x,y)) - b / Exp(SqDist(x,y))", [1, 1]),
        ("Select(SqDist(x,y) - 100, b * Exp(-SqDist(x,y)), 0)", [1, 1]),
        ("Exp(-SqDist(x,y)) * Concat(1, 3) * b", [1, 3]),
        ("Exp(-SqDist(x,y)) * Concat(Elem(b,0), 2 * Elem(b,1))", [1, 2]),
    ],
)
def test_every_linear_spelling_gets_its_own_entries(formula, factors):
    _, x, y = system(60, width=2)
    result = solve(Reduction(formula, ["x=Vi(2)", "y=Vj(2)", "b=Vj(2)"]), x, x, y, alpha=0.1)
    assert result.iterations == 1
    for column, factor in enumerate(factors):
        expected = np.linalg.solve(with_ridge(factor * gaussian_matrix(x), 0.1), y[:, column])
        assert_close(result.solution[:, column], expected, 1e-9)


def test_sums_over_i_and_derivatives_are_solved():
    op, x, y = system(80, width=2)
    matrix = with_ridge(gaussian_matrix(x), 0.1)
    over_i = Reduction("Exp(-SqDist(x,y)) * b", ["b=Vi(2)", "x=Vi(2)", "y=Vj(2)"], axis=0)
    assert_solves(solve(over_i, y, x, x, alpha=0.1), matrix, y)
    for derivative in op.vjp("b"), op.jvp("b"):
        assert_solves(solve(derivative, x, x, 0 * y, y, unknown=3, alpha=0.1), matrix, y)


def test_an_unknown_over_the_kept_index_gives_a_diagonal_system():
    _, x, y = system(50)
    op = Reduction("Exp(-SqDist(x,y)) * b", ["x=Vi(2)", "y=Vj(2)", "b=Vi(1)"])
    assert_solves(solve(op, x, x, y), np.diag(gaussian_matrix(x).sum(axis=1)), y)
    with pytest.raises(kreduce.UnsupportedError, match="cholesky"):
        solve(op, x, x, y, method="cholesky")


def test_batches_broadcast_and_each_has_its_own_ridge():
    rng = np.random.default_rng(0)
    x, y = rng.random((2, 1, 40, 2)), rng.standard_normal((2, 3, 40, 3))
    alpha = rng.uniform(0.1, 1, (2, 3, 40))
    result = solve(gaussian_product(2, 3), x, x, y, alpha=alpha)
    for a, b in np.ndindex(2, 3):
        expected = np.linalg.solve(with_ridge(gaussian_matrix(x[a, 0]), alpha[a, b]), y[a, b])
        assert_close(result.solution[a, b], expected, 1e-9)


def test_the_report_of_a_batch_is_that_of_its_worst_problem():
    op, x, y = system(40)
    result = solve_short(
        op, x, x, np.stack([y, 0 * y]), max_iterations=2, preconditioner="none", alpha=1
    )
    assert (result.converged, result.iterations) == (False, 2)
    assert "max_iterations" in result.message


@every_way
def test_ranges_mask_the_matrix(way):
    op, x, y = system(300)
    groups = np.repeat([0, 1, 2], [100, 30, 170])
    result = solve(op, x, x, y, alpha=0.1, ranges=kreduce.Ranges.from_groups(groups), **way)
    assert_solves(result, with_ridge(gaussian_matrix(x) * (groups[:, None] == groups), 0.1), y)
    assert way != {"method": "cholesky"} or result.iterations == 1


def test_a_good_start_saves_iterations_and_may_be_improved_in_place():
    op, x, y = system(200)
    options = {"alpha": 0.1, "preconditioner": "none"}
    cold = solve(op, x, x, y, **options)
    assert solve(op, x, x, y, start=cold.solution, **options).iterations == 0
    guess = solve(op, x, x, y, tolerance=1e-5, **options).solution
    warm = solve(op, x, x, y, start=guess, out=guess, **options)
    assert warm.iterations < cold.iterations
    assert_close(guess, cold.solution, 1e-6)


def test_columns_of_any_size_converge_each_by_its_own_measure():
    op, x, y = system(100, width=3)
    sizes = np.array([1e-250, 0, 1e250])
    result = solve(op, x, x, y * sizes, alpha=0.1, start=np.ones((100, 3)) * [0, 1, 0])
    assert result.converged
    assert not result.solution[:, 1].any()
    expected = np.linalg.solve(with_ridge(gaussian_matrix(x), 0.1), y)
    assert_close(result.solution[:, ::2] / sizes[::2], expected[:, ::2], 1e-7)


def test_no_points_and_a_zero_right_hand_side_take_no_iterations():
    op, x, y = system(30)
    for result in solve(op, x[:0], x[:0], y[:0]), solve(op, x, x, 0 * y, alpha=0.1):
        assert (result.converged, result.iterations, result.residual) == (True, 0, 0)
        assert not result.solution.any()


def test_strided_buffers_give_the_same_bits_as_any_number_of_threads():
    op, x, y = system(700, width=3)
    expected = solve(op, x, x, y, alpha=1e-3, threads=1).solution
    out = np.empty((3, 1400)).T[::-2]
    solve(op, np.asfortranarray(x), x, np.asfortranarray(y), alpha=1e-3, threads=3, out=out)
    np.testing.assert_array_equal(out, expected)


def test_the_cap_gives_the_best_so_far_and_its_true_residual():
    op, x, y = system(300)
    result = solve_short(op, x, x, y, alpha=0.1, max_iterations=9, preconditioner="none")
    assert (result.converged, result.iterations) == (False, 9)
    matrix = with_ridge(gaussian_matrix(x), 0.1)
    assert 1 > result.residual == pytest.approx(residual(matrix, result.solution, y))


@every_way
def test_float32_stops_early_where_it_cannot_converge(way):
    op, x, y = system(2000 if not way else 500, dim=1, dtype=np.float32, spread=1)
    result = solve_short(op, x, x, y, alpha=1e-8, tolerance=1e-10, max_iterations=5000, **way)
    assert not result.converged
    assert result.iterations < 300
    product = with_ridge(gaussian_matrix(x), 1e-8) @ result.solution
    assert result.residual == pytest.approx(np.linalg.norm(y - product) / np.linalg.norm(y), 1e-3)
    assert result.residual <= 1


@every_way
def test_duplicates_without_a_ridge_stop_unconverged(way):
    op, x, y = system(120, spread=30)
    x[60:] = x[:60]
    result = solve_short(op, x, x, y, **way)
    assert not result.converged
    assert result.iterations < 1000
    assert 0.1 < result.residual <= 1
    assert np.isfinite(result.solution).all()


def test_a_budget_bounds_the_preconditioner_and_refuses_a_factor():
    op, x, y = system(1000)
    matrix = with_ridge(gaussian_matrix(x), 0.1)
    assert_solves(solve(op, x, x, y, alpha=0.1, memory_budget=600_000), matrix, y)
    for way in {"method": "cholesky"}, {"preconditioner_rank": 500}:
        with pytest.raises(kreduce.OutOfMemoryError, match=r"needs \d+ bytes.*memory_budget"):
            solve(op, x, x, y, alpha=0.1, memory_budget=600_000, **way)


def test_pruning_keeps_the_solution():
    op, x, y = system(1500, spread=60)
    result = solve(op, x, x, y, alpha=0.1, prune="always", prune_tolerance=1e-10, method="cg")
    assert_solves(result, with_ridge(gaussian_matrix(x), 0.1), y)


def test_progress_rises_and_can_cancel():
    op, x, y = system(3000)
    seen = []

    def watch(done):
        seen.append(done)
        if len(seen) == 3:
            raise KeyboardInterrupt

    out = np.full_like(y, 7)
    with pytest.raises(KeyboardInterrupt):
        solve(op, x, x, y, alpha=1e-6, preconditioner="none", progress=watch, out=out)
    assert seen == sorted(seen)
    assert 0 < seen[-1] < 1
    assert (out == 7).all()


@pytest.mark.parametrize(
    ("formula", "reason"),
    [
        ("k * b * b", "scaled"),
        ("k * Abs(b)", "scaled"),
        ("k / b", "scaled"),
        ("Select(b, k, 0)", "scaled"),
        ("k * b + k", "adds a term"),
        ("Select(k, b, 1)", "adds a term"),
        ("k", "does not depend"),
    ],
)
def test_a_formula_that_is_not_linear_is_refused(formula, reason):
    _, x, y = system(10)
    op = Reduction(formula.replace("k", "(x|y)"), ["x=Vi(2)", "y=Vj(2)", "b=Vj(1)"])
    with pytest.raises(kreduce.NonlinearError, match=f"unknown b.*{reason}"):
        solve(op, x, x, y, alpha=1)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("name", ["the input x", "the right-hand side", "alpha", "start"])
def test_values_that_are_not_finite_are_named(name, bad):
    op, x, y = system(10)
    arrays = {"the input x": x, "the right-hand side": y, "alpha": np.ones(10), "start": 0 * y}
    arrays[name][7] = bad
    with pytest.raises(kreduce.NotFiniteError, match=rf"{name} holds .* at \[7"):
        solve(op, x, x, y, alpha=arrays["alpha"], start=arrays["start"])


@every_way
@pytest.mark.parametrize(
    ("formula", "error", "words"),
    [
        ("Sqrt(1 - SqDist(x,y))", kreduce.NotFiniteError, "NaN"),
        ("Inv(SqDist(x,y))", kreduce.NotFiniteError, "infinity"),
        ("SqDist(x,y) * (1 + 0.01 * Sum(x))", kreduce.IndefiniteError, "not symmetric"),
        ("Exp(-SqDist(x,y)) * (1 + 0.01 * Sum(x))", kreduce.IndefiniteError, "not symmetric"),
    ],
)
def test_a_bad_matrix_is_named(way, formula, error, words):
    _, x, y = system(300)
    op = Reduction(f"({formula}) * b", ["x=Vi(2)", "y=Vj(2)", "b=Vj(1)"])
    with pytest.raises(error, match=words):
        solve(op, x, x, y, alpha=0.5, **way)


def test_a_solution_that_overflows_is_refused():
    op, x, y = system(20, dtype=np.float32, spread=100)
    x[1] = x[0]
    with pytest.raises(kreduce.NotFiniteError, match="the solution, in float32"):
        solve(op, x, x, 1e37 * y, alpha=1e-3, tolerance=1e-2)


def test_a_ridge_can_make_up_for_an_indefinite_kernel():
    _, x, y = system(300)
    op = Reduction("-Exp(-SqDist(x,y)) * b", ["x=Vi(2)", "y=Vj(2)", "b=Vj(1)"])
    for way in WAYS:
        assert_solves(solve(op, x, x, y, alpha=200, **way), with_ridge(-gaussian_matrix(x), 200), y)


def test_wrong_arguments_are_refused():
    op, x, y = system(10)
    aliases = ["x=Vi(2)", "y=Vj(2)", "b=Vj(1)"]
    with pytest.raises(kreduce.ShapeError, match="not square"):
        solve(op, x[:5], x, y)
    with pytest.raises(kreduce.ShapeError, match="not square"):
        solve(Reduction("x * b", aliases), x, x, y)
    with pytest.raises(kreduce.ShapeError, match="alpha"):
        solve(op, x, x, y, alpha=np.ones(9))
    with pytest.raises(kreduce.ShapeError, match="start"):
        solve(op, x, x, y, start=y[:5])
    with pytest.raises(kreduce.ShapeError, match="overlaps"):
        solve(op, x, x, y, out=y)
    with pytest.raises(kreduce.UnsupportedError, match="Max"):
        solve(Reduction("(x|y) * b", aliases, "Max"), x, x, y)
    with pytest.raises(kreduce.OptionError, match="auto, cholesky, cg or vecchia"):
        solve(op, x, x, y, method="lu")
