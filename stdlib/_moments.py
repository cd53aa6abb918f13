"""Counts, means and sums of squares that merge without cancellation (Chan et al., 1983)."""

from typing import Any, NamedTuple

import tributary as tb
from tributary import float64


class Moments(NamedTuple):
    count: Any
    mean: Any
    squares: Any  # About the mean.
    missing: Any


def numbers(x):
    return tb.astype(x, float64)


def _centred(x, known, count):
    """The mean and the differences from it. The second pass takes out the first's rounding."""
    mean = tb.sum(tb.where(known, x, 0), axis=0) / tb.maximum(count, 1)
    mean += tb.sum(tb.where(known, x - mean, 0), axis=0) / tb.maximum(count, 1)
    return mean, tb.where(known, x - mean, 0)


def _pool(moments, product):
    def merge(a, b):
        if a.mean.size == 0:
            return b
        if b.mean.size == 0:
            return a
        count = a.count + b.count
        gap = b.mean - a.mean
        share = b.count / tb.maximum(count, 1)
        squares = a.squares + b.squares + product(gap * (a.count * share), gap)
        return Moments(count, a.mean + gap * share, squares, a.missing + b.missing)

    return tb.federated_aggregate(moments, tb.ops.placeholder(moments), merge, merge, lambda m: m)


def by_column(x):
    """Each column skips its own missing values."""

    def local(x):
        x = numbers(x)
        known = ~tb.isnan(x)
        count = tb.sum(known, axis=0)
        mean, centred = _centred(x, known, count)
        return Moments(count, mean, tb.sum(centred * centred, axis=0), len(x) - count)

    return _pool(tb.federated_map(local, x), tb.multiply)


def side_by_side(*columns):
    """One matrix of vectors and matrices."""
    return tb.column_stack([numbers(x) for x in columns])


def complete(matrix):
    return ~tb.any(tb.isnan(matrix), axis=1)


def jointly(matrix):
    """`squares` has the products of all pairs of columns. A row that lacks any is skipped."""

    def local(x):
        known = complete(x)
        count = tb.sum(known)
        mean, centred = _centred(x, known[:, None], count)
        return Moments(count, mean, centred.T @ centred, len(x) - count)

    return _pool(tb.federated_map(local, matrix), tb.outer)


def variance(squares, count, correction):
    return tb.where(count > correction, squares / tb.maximum(count - correction, 1e-300), tb.nan)
