"""Counts, means and sums of squares that merge without cancellation (Chan et al., 1983)."""

from typing import Any, NamedTuple

import tributary as tb
from tributary import _secure, float64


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


def _pool(moments, product, bound):
    if bound is not None:
        return _pool_securely(moments, product, bound)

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


def _pool_securely(moments, product, bound):
    """In two stages, since the merge above would show each part."""
    rows = _secure.MAX_ROWS
    first = _secure.sum(
        tb.federated_map(lambda m: (m.count, m.missing, m.mean * m.count), moments),
        (rows, rows, _secure.over_rows(bound)),
    )
    mean = tb.federated_map(lambda totals: totals[2] / tb.maximum(totals[0], 1), first)

    def share(m, mean, count):
        """Of the variance, whose bound is tighter than that of the squares."""
        gap = m.mean - mean
        return (m.squares + product(gap * m.count, gap)) / tb.maximum(count, 1)

    shares = tb.federated_map(share, moments, *map(tb.federated_broadcast, [mean, first[0]]))
    spread = _secure.sum(shares, 4.0 * bound * bound)
    return tb.federated_map(lambda t, m, s: Moments(t[0], m, s * t[0], t[1]), first, mean, spread)


def within(x, bound):
    """`x` as numbers, which are missing or within `bound`, if there is one."""
    x = numbers(x)
    if bound is not None:
        assert not tb.any(tb.abs(x) > bound), f"a value is past the secure_bound of {bound}"
    return x


def by_column(x, bound=None):
    """Each column skips its own missing values."""

    def local(x):
        x = within(x, bound)
        known = ~tb.isnan(x)
        count = tb.sum(known, axis=0)
        mean, centred = _centred(x, known, count)
        return Moments(count, mean, tb.sum(centred * centred, axis=0), len(x) - count)

    return _pool(tb.federated_map(local, x), tb.multiply, bound)


def side_by_side(*columns):
    """One matrix of vectors and matrices."""
    return tb.column_stack([numbers(x) for x in columns])


def complete(matrix):
    return ~tb.any(tb.isnan(matrix), axis=1)


def jointly(matrix, bound=None):
    """`squares` has the products of all pairs of columns. A row that lacks any is skipped."""

    def local(x):
        known = complete(within(x, bound))
        count = tb.sum(known)
        mean, centred = _centred(x, known[:, None], count)
        return Moments(count, mean, centred.T @ centred, len(x) - count)

    return _pool(tb.federated_map(local, matrix), tb.outer, bound)


def variance(squares, count, correction):
    return tb.where(count > correction, squares / tb.maximum(count - correction, 1e-300), tb.nan)
