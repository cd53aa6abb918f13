"""Counts, means and sums of squares that merge without cancellation (Chan et al., 1983)."""

from typing import Any, NamedTuple

import tributary as tb
from tributary import _cells, _design, _secure, float64, int64

# A secure statistic fails unless its relative error is below this.
_ACCURACY = 1e-10
_BATCH = 2048


class Moments(NamedTuple):
    count: Any
    mean: Any
    squares: Any  # About the mean.
    missing: Any


def numbers(x):
    return tb.astype(x, float64)


def is_present(x):
    if x.dtype == tb.string:
        return x != ""
    return ~tb.isnan(x)


def count_present(x):
    return tb.sum(is_present(x), axis=0)


def present_values(x):
    values = tb.flatten(numbers(x))
    return values[~tb.isnan(values)]


def as_typed(points, x):
    """Rounds `points` as the values of `x` were, so that a value typed as a point equals it."""
    return numbers(tb.astype(points, x.dtype) if x.dtype == tb.float32 else points)


def _centred(x, known, count):
    """Returns the mean and the deviations from it. A second pass corrects the rounding."""
    mean = tb.sum(tb.where(known, x, 0), axis=0) / tb.maximum(count, 1)
    mean += tb.sum(tb.where(known, x - mean, 0), axis=0) / tb.maximum(count, 1)
    return mean, tb.where(known, x - mean, 0)


def _merge(a, b, product):
    count = a.count + b.count
    gap = b.mean - a.mean
    share = b.count / tb.maximum(count, 1)
    squares = a.squares + b.squares + product(gap * (a.count * share), gap)
    return Moments(count, a.mean + gap * share, squares, a.missing + b.missing)


def _pool(moments, product, bound):
    if bound is not None:
        return pool_securely(moments, product, bound)

    def merge(a, b):
        if a.mean.size == 0:
            return b
        if b.mean.size == 0:
            return a
        return _merge(a, b, product)

    return tb.federated_aggregate(moments, tb.ops.placeholder(moments), merge, merge, lambda m: m)


def _check_digits(error, size, bound):
    assert tb.all(error <= _ACCURACY * size), (
        f"the secure_bound of {bound} is so large that it would cost digits; lower it"
    )


def add_sums(sums, bound):
    """Adds up the clients' sums. It uses a secure sum if the values have a `bound`."""
    if bound is None:
        return tb.federated_sum(sums)

    def check(total, error):
        _check_digits(error, tb.abs(total), bound)
        return total

    return tb.federated_map(check, *_secure.precise_sum(sums, _secure.over_rows(bound)))


def pool_securely(moments, product, bound):
    """Pools moments by secure sums in two stages, since a merge would show each client's."""
    count, missing = _cells.add_counts((moments.count, moments.missing), bound)
    total = add_sums(tb.federated_map(lambda m: m.mean * m.count, moments), bound)
    mean = tb.federated_map(lambda total, count: total / tb.maximum(count, 1), total, count)

    def share(m, mean, count):
        """Of the variance, whose bound is tighter than that of the squares."""
        gap = m.mean - mean
        return (m.squares + product(gap * m.count, gap)) / tb.maximum(count, 1)

    def report(count, mean, spread, error, missing):
        deviation = tb.sqrt(spread if spread.ndim == mean.ndim else tb.diagonal(spread))
        size = tb.maximum(deviation, _ACCURACY * tb.abs(mean))
        _check_digits(error, product(size, size), bound)
        # The rounding of the mean is all that spreads a constant column.
        varies = tb.astype(deviation > 2.0**-51 * tb.abs(mean), float64)
        return Moments(count, mean, spread * product(varies, varies) * count, missing)

    shares = tb.federated_map(share, moments, *tb.federated_broadcast((mean, count)))
    spread, error = _secure.precise_sum(shares, 4.0 * bound * bound)
    return tb.federated_map(report, count, mean, spread, error, missing)


def within(x, bound):
    """Converts `x` to numbers. If there is a `bound`, each must be missing or within it."""
    x = numbers(x)
    if bound is not None:
        assert not tb.any(tb.abs(x) > bound), f"a value is past the secure_bound of {bound}"
    return x


def by_column(x, bound=None):
    """Returns the moments of each column, skipping that column's missing values."""

    def local(x):
        x = within(x, bound)
        known = ~tb.isnan(x)
        count = tb.sum(known, axis=0)
        mean, centred = _centred(x, known, count)
        return Moments(count, mean, tb.sum(centred * centred, axis=0), len(x) - count)

    x = _cells.guard(x, bound, values=count_present)
    return _pool(tb.federated_map(local, x), tb.multiply, bound)


def side_by_side(*columns):
    """Joins vectors and matrices as the columns of one matrix."""
    return tb.column_stack([numbers(x) for x in columns])


def complete(matrix):
    """tb.any would count in int64, which takes as much memory as the matrix."""
    return tb.max(tb.astype(tb.isnan(matrix), tb.uint8), axis=1) == 0


def jointly(matrix, bound=None):
    """Returns moments whose `squares` has the products of all pairs of columns.

    A row that lacks a value in any column is skipped.
    """

    def local(x):
        """Takes a batch at a time, so that nothing as large as `x` is made."""
        zeros = tb.zeros(x.shape[1], float64)
        total = Moments(int64(0), zeros, tb.outer(zeros, zeros), int64(0))
        for batch in tb.batches(within(x, bound), _BATCH):
            known = complete(batch)
            count = tb.sum(known)
            mean, centred = _centred(batch, known[:, None], count)
            own = Moments(count, mean, centred.T @ centred, len(batch) - count)
            total = _merge(total, own, tb.outer)
        return total

    matrix = _design.guard(matrix, lambda x: x[complete(x)], bound)
    return _pool(tb.federated_map(local, matrix), tb.outer, bound)


def variance(squares, count, correction):
    freedom = numbers(count) - correction
    return tb.where(freedom > 0, squares / tb.maximum(freedom, 1e-300), tb.nan)
