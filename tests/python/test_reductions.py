"""What each reduction means: ties, special values, missing terms, long sums and threads."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import kreduce
from checking import (
    INSTRUCTION_SETS,
    REDUCTIONS,
    SELECTIONS,
    Checked,
    arguments_for,
    as_tuple,
    assert_same,
    both_axes,
    column,
    group_ranges,
    plan,
)

inf, nan = np.inf, np.nan


@pytest.mark.parametrize(
    ("terms", "least", "greatest"),
    [
        ([2, 1, 3, 1, 3], (1, 1), (3, 2)),
        ([0.0, -0.0], (0, 0), (0, 0)),
        ([-0.0, 0.0], (0, 0), (0, 0)),
        ([1, -inf, nan, inf, nan], (nan, 2), (nan, 2)),
        ([inf, inf], (inf, 0), (inf, 0)),
        ([-inf, -inf], (-inf, 0), (-inf, 0)),
        ([], (inf, -1), (-inf, -1)),
    ],
    ids=str,
)
def test_extreme_and_its_index(dtype, terms, least, greatest):
    y = column(terms, dtype)
    for name, (value, index) in {"Min": least, "Max": greatest}.items():
        assert_same(plan("y1", name)(y), [[value]])
        assert_same(plan("y1", f"Arg{name}")(y), [[index]])
        assert_same(plan("y1", f"{name}_Arg{name}")(y), [[[value]], [[index]]])


@pytest.mark.parametrize(("name", "sign"), [("KMin", 1), ("KMax", -1)])
def test_k_best_put_infinity_then_nan_then_padding_last(dtype, name, sign):
    y = sign * column([nan, inf, 2, -inf, 2, nan, inf], dtype)
    values, indices = plan("y1", f"{name}_Arg{name}", k=9)(y)
    assert_same(values, sign * np.array([[-inf, 2, 2, inf, inf, nan, nan, inf, inf]]))
    assert_same(indices, [[3, 2, 4, 1, 6, 0, 5, -1, -1]])


@pytest.mark.parametrize(
    ("terms", "total", "log_sum_exp"),
    [
        ([1, nan, 2], nan, nan),
        ([-inf, nan], nan, nan),
        ([inf, nan], nan, nan),
        ([nan, inf], nan, nan),
        ([1, inf, 2, inf], inf, inf),
        ([inf, -inf], nan, inf),
        ([-inf, 5, -inf], -inf, 5),
        ([], 0, -inf),
    ],
    ids=str,
)
def test_sums_of_special_values(dtype, terms, total, log_sum_exp):
    assert_same(plan("y1")(column(terms, dtype)), [[total]])
    assert_same(plan("y1", "LogSumExp")(column(terms, dtype)), [[log_sum_exp]])


def test_shift_of_nan_terms_is_nan(dtype):
    assert_same(plan("y1", "Max_SumShiftExp")(column([1, nan, 2], dtype)), [[nan, nan]])


def test_log_sum_exp_of_the_largest_numbers_is_finite(dtype):
    largest = np.finfo(dtype).max
    assert_same(
        plan("y1", "LogSumExp")(column([-largest, largest, 0, largest], dtype)), [[largest]]
    )
    assert_same(plan("y1", "LogSumExp")(column([-largest, -largest], dtype)), [[-largest]])


@pytest.mark.parametrize("reduction", ["Sum", "LogSumExp", *SELECTIONS])
def test_special_value_counts_wherever_it_lies(rng, reduction):
    checked = Checked("x1+y1", instruction_sets=INSTRUCTION_SETS, **arguments_for(reduction))
    for m, n in [(33, 300), (1, 5000), (2, 3)]:
        x, y = checked.draw(rng, m, n, np.float32, batch=(12,))
        y[np.arange(12), [0, n // 2, n - 1, n - 2] * 3, 0] = np.repeat([nan, inf, -inf], 4)
        y[[1, 5, 9], n - 1] = y[[1, 5, 9], n // 2]
        y[3, : n - 2] = -inf
        y[7, : n - 2] = nan
        y[10, : n - 1] = inf
        checked.check(x, y)


@both_axes
@pytest.mark.parametrize("reduction", [*REDUCTIONS, "Dense"])
def test_empty_inputs_give_the_padding(rng, reduction, axis):
    checked = Checked("x1*y1", axis=axis, **arguments_for(reduction))
    for m, n, batch in [(0, 5, ()), (5, 0, ()), (0, 0, ()), (3, 0, (2,)), (3, 4, (0,))]:
        checked.check(*checked.draw(rng, m, n, batch=batch))


@pytest.mark.parametrize("reduction", SELECTIONS)
def test_lowest_index_wins_a_tie(rng, reduction):
    checked = Checked(
        "Abs(x2-y2)", instruction_sets=INSTRUCTION_SETS, **arguments_for(reduction, 7)
    )
    for m, n, batch in [(35, 600, ()), (2, 70_000, ()), (2, 9, (40,))]:
        arrays = [np.round(8 * array) for array in checked.draw(rng, m, n, np.float32, batch)]
        checked.check(*arrays, exact=True, threads=3)


@pytest.mark.parametrize("k", [1, 2, 8, 9, 16, 17, 33, 100, 1000])
@pytest.mark.parametrize("reduction", ["KMin_ArgKMin", "KMax_ArgKMax"])
def test_any_k_on_random_and_on_sorted_terms(rng, reduction, k):
    checked = Checked("x1+y1", reduction, k=k)
    for m, n in [(19, k - 1), (19, k), (19, k + 1), (19, 2500), (1, 20_000)]:
        x, y = (np.round(2000 * array) for array in checked.draw(rng, m, n, np.float32))
        for terms in (y, np.sort(y, 0), np.sort(y, 0)[::-1]):
            checked.check(x, terms, exact=True)


@pytest.mark.parametrize("m", [1, 32])
def test_index_beyond_the_integers_of_float32_is_exact(m):
    y = np.ones((2**24 + 4, 1), np.float32)
    y[-3] = 0
    assert_same(plan("x1*y1", "ArgMin")(np.ones((m, 1), np.float32), y), np.full((m, 1), 2**24 + 1))


@pytest.mark.parametrize("m", [1, 33])
@pytest.mark.parametrize("terms", ["constant", "random"])
def test_float32_sum_of_twenty_million_terms(rng, m, terms):
    n = 20_000_000
    y = np.full((n, 1), 0.1, np.float32) if terms == "constant" else rng.random((n, 1), np.float32)
    x = rng.uniform(0.5, 1.5, (m, 1)).astype(np.float32)
    assert_allclose(plan("x1*y1")(x, y), x * y.sum(dtype=np.float64), rtol=5e-6)


def test_float32_gradient_summed_over_millions_of_rows_or_batches():
    gradient = plan("x1*y1*p1").vjp("p1")
    x, one = np.broadcast_to(np.float32(0.1), (3_000_000, 1)), np.ones((1, 1), np.float32)
    assert_allclose(gradient(x, one, one[0], x), [30_000], rtol=5e-6)
    assert_allclose(gradient(x[:, None], one, one[0], x[:, None]), [30_000], rtol=5e-6)


@pytest.mark.parametrize("m", [1, 33])
@pytest.mark.parametrize("rise", [1e-3, 1, 30, -30])
def test_log_sum_exp_over_a_slow_ramp(m, rise):
    """The running maximum moves at every step, and each move may round the whole sum."""
    y = np.linspace(-rise, 0, 3_000_000, dtype=np.float32)[:, None] - np.float32(max(-rise, 0))
    out = plan("x1+y1", "LogSumExp")(np.zeros((m, 1), np.float32), y)
    assert_allclose(out, np.log(np.exp(y.astype(float)).sum()), rtol=0, atol=5e-6)


@pytest.mark.parametrize(
    "formula", ["x1+y1", "-s1*SqDist(x1,y1)", "(x12|y12)/s1", "-SqDist(x40,y40)"]
)
@pytest.mark.parametrize(("m", "n"), [(35, 300), (1, 5000)])
def test_gradient_of_log_sum_exp_of_huge_terms_is_a_convex_combination(rng, formula, m, n):
    checked = Checked(f"{formula}+a1+v1", "LogSumExp")
    arrays = dict(zip(checked.names, checked.draw(rng, m, n, np.float32), strict=True))
    scale = np.float32(1e9 if formula == "x1+y1" else 3e4)
    x, y = checked.names[:2]
    arrays[x] = scale * (arrays[x] + 4)
    arrays[y] = scale * np.round(3 * arrays[y] - 4)
    largest = Checked(f"{formula}+a1+v1", "Max").reference(*arrays.values()).values
    assert_allclose(checked.op(*arrays.values()), largest, 1e-6)
    arguments = (*arrays.values(), np.ones((m, 1), np.float32))
    by_row = checked.op.vjp("a1")(*arguments)
    by_column = checked.op.vjp("v1")(*arguments)
    assert_allclose(by_row, 1, rtol=1e-5)
    assert by_column.min() >= 0
    assert_allclose(by_column.sum(dtype=float), m, rtol=1e-5)


@pytest.mark.parametrize("reduction", ["Sum", "LogSumExp", "SumSoftMaxWeight", "KMin_ArgKMin"])
@pytest.mark.parametrize("dim", [3, 40])
def test_any_number_of_threads_gives_the_same_bits(rng, reduction, dim):
    checked = Checked(f"Cos(s1*SqDist(x{dim},y{dim}))", **arguments_for(reduction))
    sizes = rng.integers(0, 60, 300)
    for m, n, batch, ranges in [
        (1500, 1100, (), None),
        (3, 200_000, (), None),
        (40, 50_000, (), None),
        (100_000, 5, (), None),
        (2, 3, (20_000,), None),
        (sizes.sum(), sizes.sum(), (), group_ranges(sizes, sizes[::-1])),
    ]:
        *points, scale = checked.draw(rng, m, n, np.float32, batch)
        arrays = [*points, scale.ravel()[:1]]
        values = as_tuple(checked.op(*arrays, ranges=ranges))[0]
        calls = [(checked.op, arrays)]
        calls += [(checked.op.vjp(name), [*arrays, values]) for name in (f"y{dim}", "s1")]
        for op, inputs in calls:
            outputs = [
                as_tuple(op(*inputs, ranges=ranges, threads=count)) for count in (1, 2, 3, 7)
            ]
            bits = {b"".join(array.tobytes() for array in output) for output in outputs}
            assert len(bits) == 1, (m, n, batch)


@pytest.mark.parametrize("k", [1, 5, 30, 64])
@pytest.mark.parametrize("columns", [20, 256, 700])
def test_first_threshold_loses_no_term_among_ties_infinities_and_nans(k, columns):
    rng = np.random.default_rng(k)
    x = rng.integers(0, 50, (40, 1)).astype(np.float32)
    y = rng.integers(0, 50, (columns, 1)).astype(np.float32)
    y[: columns // 5], y[columns // 4 : columns // 2] = np.nan, np.inf
    k = min(k, columns)
    found = kreduce.Reduction("Abs(x-y)", "x=Vi(1), y=Vj(1)", "ArgKMin", k=k)(x, y)
    assert_same(found, np.argsort(np.abs(x - y.T), axis=1, kind="stable")[:, :k])
