"""Reductions of terms [..., rows, columns, dim], where counts [rows, columns] says how many times
each pair takes part."""

import functools

import numpy as np

from .tensor import Tensor, concat, distance, exp, linear, log, reshape, rounded, total, where


def contested(values, errors, order, k):
    """Which entries of the last axis rounding could move into, out of, or among the first k."""
    low = np.take_along_axis(values - errors, order, -1)
    high = np.take_along_axis(values + errors, order, -1)
    highest_before = np.fmax.accumulate(high, -1)[..., :-1]
    lowest_after = np.fmin.accumulate(low[..., ::-1], -1)[..., -2::-1]
    overlaps = np.zeros(low.shape, bool)
    overlaps[..., 1:] |= low[..., 1:] < highest_before
    overlaps[..., :-1] |= high[..., :-1] > lowest_after
    overlaps &= low <= np.fmax.reduce(high[..., :k], -1, keepdims=True, initial=-np.inf)
    return np.take_along_axis(overlaps, np.argsort(order, -1), -1)


class Selection:
    """The k least (sign 1) or greatest (sign -1) terms of each row, as [..., rows, k, dim]."""

    def __init__(self, terms, counts, k, sign, nan_first):
        self.terms = terms
        self.counts = counts
        present = (counts > 0)[..., None]
        keys = np.where(present, sign * terms.value, np.nan).swapaxes(-1, -2)
        errors = np.where(present, terms.error, 0).swapaxes(-1, -2)
        rank = np.where(present, np.isnan(terms.value) * (-1 if nan_first else 1), 2)
        order = np.lexsort((keys, rank.swapaxes(-1, -2)))

        def first_k(order):
            """Repeats each column as often as it counts, and pads with -1."""
            columns = np.full((*order.shape[:-1], k), -1)
            for place in np.ndindex(order.shape[:-1]):
                best = order[place][:k]
                best = np.repeat(best, counts[place[-2], best])[:k]
                columns[place][: len(best)] = best
            return columns.swapaxes(-1, -2)

        def statistic(keys):
            columns = first_k(np.lexsort((keys, rank.swapaxes(-1, -2))))
            return take(keys.swapaxes(-1, -2), columns)

        self.indices = first_k(order)
        doubt = contested(keys, errors, order, k).swapaxes(-1, -2)
        self.settled = ~take(doubt, self.indices)
        chosen = _take(_with_doubtful_derivative(terms, doubt), self.indices)
        # A k-th least value lies between those of the lower and of the upper bounds.
        ends = [distance(statistic(keys + e), sign * chosen.value) for e in (errors, -errors)]
        chosen.error = np.maximum(*ends)
        self.values = where(self.indices >= 0, chosen, sign * np.inf)


def take(array, columns):
    """Picks along the axis of columns. Column -1 gives zero."""
    padded = np.concatenate([array, np.zeros_like(array, shape=_with_columns(array, 1))], -2)
    return np.take_along_axis(padded, columns, -2)


def _with_columns(array, count):
    return (*array.shape[:-2], count, array.shape[-1])


def _take(f, columns):
    def put(v):
        out = np.zeros(_with_columns(f, f.shape[-2] + 1), v.dtype)
        places = np.indices(columns.shape, sparse=True)
        np.add.at(out, (*places[:-2], columns, places[-1]), v)
        return out[..., :-1, :]

    def pull(cotangent):
        return linear(cotangent, put, lambda c: _take(c, columns), terms=2)

    return linear(f, lambda v: take(v, columns), pull)


def _with_doubtful_derivative(f, doubt):
    def pull(c):
        return Tensor(c.value, np.where(doubt, np.inf, c.error), [(c, pull)])

    return Tensor(f.value, f.error, [(f, pull)])


def _sum(terms, counts):
    if (counts != 1).any():
        terms = where(counts[..., None] > 0, terms, 0) * counts[..., None]
    return total(terms, -2)


def _finite(f):
    return where(np.isfinite(f.value), f, 0)


def _shifted_exp(terms, counts, shift):
    # The base of the exponential may be changed before the shift, which rounds each term once more.
    terms = rounded(terms.value, terms.error, 1, [(terms, lambda c: c)])
    return exp(where(counts[..., None] > 0, terms, -np.inf) - _finite(shift))


def _largest(terms, counts):
    present = counts[..., None] > 0
    return Tensor(terms.value.max(-2, keepdims=True, where=present, initial=-np.inf))


def _log_sum_exp(terms, counts, weights):
    shift = _largest(terms, counts)
    return _finite(shift) + log(_sum(_shifted_exp(terms, counts, shift) * weights, counts))


def _softmax(terms, counts, weights):
    shares = _shifted_exp(terms, counts, _largest(terms, counts))
    return _sum(shares * weights, counts) / _sum(shares, counts)


def _max_and_shifted_sum(terms, counts, weights):
    shift = Selection(terms, counts, 1, -1, nan_first=True).values
    return concat(shift, _sum(_shifted_exp(terms, counts, shift) * weights, counts))


SUMS = {
    "Sum": lambda terms, counts, _: _sum(terms, counts),
    "LogSumExp": _log_sum_exp,
    "LogSumExpWeight": _log_sum_exp,
    "SumSoftMaxWeight": _softmax,
    "SoftMax": _softmax,
    "Max_SumShiftExp": _max_and_shifted_sum,
    "Max_SumShiftExpWeight": _max_and_shifted_sum,
}

SELECTIONS = [
    name.format(extreme)
    for extreme in ("Min", "Max", "KMin", "KMax")
    for name in ("{0}", "Arg{0}", "{0}_Arg{0}")
]


def reduce(name, terms, counts, k, weights):
    """Gives the values, and the selection if they come from one."""
    *rows, _, dim = terms.shape
    if name in SUMS:
        values = SUMS[name](terms, counts, weights)
        return reshape(values, (*rows, values.dim)), None
    select = functools.partial(Selection, terms, counts, sign=1 if "Min" in name else -1)
    if "K" not in name:
        selection = select(k=1, nan_first=True)
        return reshape(selection.values, (*rows, dim)), selection
    selection = select(k=k, nan_first=False)
    return reshape(selection.values, (*rows, k) if dim == 1 else (*rows, k, dim)), selection
