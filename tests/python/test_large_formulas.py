"""Long formulas, long vectors and huge counts stay right, and take no more room than they must."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import kreduce
from checking import make_ranges


def test_long_tensor_contraction_keeps_its_accuracy():
    n = 2**18
    op = kreduce.Reduction("MatVecMult(x,y)", f"x=Vi({2 * n}), y=Vj({n})")
    x, y = np.full((1, 2 * n), 0.1, np.float32), np.ones((1, n), np.float32)
    assert_allclose(op(x, y), np.full((1, 2), n * float(x[0, 0])), rtol=2e-7)


def test_chain_of_concatenations_takes_linear_memory():
    links = 200
    chain = "".join(f"a{k + 1}=Concat(a{k},x*y+{k});" for k in range(links))
    op = kreduce.Reduction(f"a0=x-y;{chain}Sum(Square(a{links}))", "x=Vi(64), y=Vj(64)")
    x, y = np.random.default_rng(0).random((2, 1, 64))
    expected = ((x - y) ** 2).sum() + sum(((x * y + k) ** 2).sum() for k in range(links))
    assert_allclose(op(x, y, memory_budget=8 << 20), [[expected]], rtol=1e-13)


def test_chain_of_thousands_of_functions_reaches_their_fixed_point():
    links = 2000
    chain = "".join(f"a{k + 1}=Exp(-a{k});" for k in range(links))
    op = kreduce.Reduction(f"a0=x-y;{chain}a{links}", "x=Vi(1), y=Vj(1)")
    value = op(np.ones((2, 1)), np.ones((1, 1)))
    assert_allclose(value, np.exp(-value), rtol=1e-14)


def test_more_terms_than_can_be_counted_are_refused():
    y = np.broadcast_to(np.float32(1), (2**60, 1))
    ranges = make_ranges(((0, 1), [(0, 2**60)] * 8))
    op = kreduce.Reduction("x*y", "x=Vi(1), y=Vj(1)")
    with pytest.raises(kreduce.LimitError, match="more terms than the limit"):
        op(np.ones((1, 1), np.float32), y, ranges=ranges)


def test_costly_pairs_report_progress_column_by_column():
    op = kreduce.Reduction("Sum(Sin(TensorProd(x,y)))", "x=Vi(1024), y=Vj(1024)")
    assert "tiles of 1 columns" in op.explain("schedule")
