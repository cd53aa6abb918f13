"""Quantiles, for which the server searches by asking the clients for counts."""

import math

import tributary as tb
from tributary import _cells, _moments, float64, int64

# On a grid, a client with fewer values than this on one side of a point counts none on that side.
_MIN_COUNT = 5
# The float64 values are in the order of their bits, taken as signed magnitudes. Each stage of
# an exact search finds this many bits of each answer.
_BITS = 11
_INFINITY = 2047 << 52


def _from_bits(bits):
    magnitude = tb.abs(tb.clip(bits, -_INFINITY, _INFINITY))
    exponent = magnitude >> 52
    units = tb.cumprod(tb.full(2048, 2.0, float64).at[:2].set(tb.asarray([5e-324, 1.0], float64)))
    whole = magnitude - (tb.maximum(exponent - 1, 0) << 52)
    return tb.astype(tb.sign(bits) * whole, float64) * units[exponent]


def quantiles(x, q, secure_bound=None, grid=None, min_count=None):
    """Returns the quantiles of each column: as numpy.quantile defines them, or points of `grid`."""
    assert grid is not None or min_count is None, "min_count has no effect without a grid"
    assert secure_bound is None or min_count is None, (
        "min_count has no effect with a secure_bound, since no client's own count is seen"
    )

    def find(column):
        if grid is None:
            return _exactly(column, q, secure_bound)
        least = _MIN_COUNT if min_count is None else min_count
        return _on_grid(column, q, tb.asarray(grid, float64), least, secure_bound)

    q = tb.asarray(q, float64)
    assert tb.all((q >= 0) & (q <= 1)), "a quantile is from 0 to 1"
    like = tb.ops.placeholder(x)
    if like.ndim < 2:
        return find(x)
    assert like.ndim == 2 and like.shape[1] > 0, "x must be a vector, or have a fixed width"
    columns = [tb.federated_map(lambda x, i=i: x[:, i], x) for i in range(like.shape[1])]
    return tb.federated_map(lambda each: tb.stack(each, -1), [find(c) for c in columns])


def at_ranks(lines, ranks, secure_bound, bits=_BITS, zero_bits=0):
    """Returns the pooled values that have the `ranks`, counted from 0, in each of some columns.

    Each client has a matrix whose `lines` are its sorted columns, and the server a line of ranks
    for each, in an array of a fixed shape. The values are known to end in `zero_bits` zeros.
    """

    def count_below(lines, found, shift):
        points = _from_bits(found[..., None] + (tb.arange(2**bits) << shift))
        below = tb.zeros(points.shape, int64)
        for i in range(len(lines)):
            below = below.at[i].set(tb.searchsorted(lines[i], points[i]))
        return below

    def narrow(found, shift, below, ranks):
        steps = tb.sum(below <= ranks[..., None], axis=-1) - 1
        return tb.minimum(found + (steps << shift), _INFINITY)

    # The first guesses do not depend on the ranks, so they need not wait a stage for those.
    lowest = tb.full(tb.ops.placeholder(ranks).shape, -(2**62) * 2, int64)
    found = tb.federated_value(lowest, tb.SERVER)
    for shift in [*range(64 - bits, zero_bits, -bits), zero_bits]:
        below = tb.federated_map(count_below, lines, tb.federated_broadcast(found), shift)
        below = _cells.add_counts(below, secure_bound)
        found = tb.federated_map(narrow, found, shift, below, ranks)
    return tb.federated_map(_from_bits, found)


def _exactly(x, q, secure_bound):
    def ranks_for(size):
        place = tb.flatten(q) * (size - 1)
        return tb.concat([tb.floor(place), tb.ceil(place)])[None]

    def interpolate(found, size):
        lower, upper = tb.unstack(tb.reshape(found, (2, *q.shape)))
        between = tb.where(tb.isinf(lower), lower, lower + (upper - lower) * (q * (size - 1) % 1))
        return tb.where(size > 0, between, tb.nan)

    lines = tb.federated_map(
        lambda x: tb.sort(_moments.present_values(x))[None], _cells.row_level(x, "quantiles")
    )
    size = _cells.add_counts(tb.federated_map(lambda lines: lines.size, lines), secure_bound)
    found = at_ranks(lines, tb.federated_map(ranks_for, size), secure_bound)
    return tb.federated_map(interpolate, found, size)


def _on_grid(x, q, grid, min_count, secure_bound):
    """Bisects for the first point of `grid` that has the share `q` of the values at or below it."""
    assert grid.ndim == 1 and len(grid) > 0 and tb.all(grid[:-1] < grid[1:]), "the grid must rise"
    points = _moments.as_typed(grid, tb.ops.placeholder(x))

    def ranks(size):
        # The product may round to just above a whole number, as 0.07 * 100 does.
        return tb.clip(tb.astype(tb.ceil(tb.flatten(q) * size - 1e-9), int64), 1, max(int(size), 1))

    def gaps(size):
        """Counts the rows between neighbouring quantiles, and beyond the outer ones."""
        cuts = tb.sort(ranks(size))
        beyond = tb.maximum(size - cuts[-1:], 1)
        return tb.concat([tb.diff(cuts, prepend=int64(0)), beyond]) * tb.sign(size)

    def sides(values, middle):
        below, size = tb.searchsorted(values, points[middle], side="right"), len(values)
        if secure_bound is None:
            is_few = tb.minimum(below, size - below) < min_count
            below = tb.where(is_few, tb.where(2 * below < size, 0, size), below)
        return tb.stack([below, size - below])

    def halve(bounds):
        return tb.minimum((bounds[0] + bounds[1]) // 2, len(grid) - 1)

    def narrow(bounds, counts, size):
        (low, high), middle = bounds, halve(bounds)
        is_reached = counts[0] >= ranks(size)
        return tb.where(is_reached, low, middle + 1), tb.where(is_reached, middle, high)

    def report(bounds, size):
        found = tb.pad(grid, (0, 1), constant_values=tb.inf)[bounds[1]]
        return tb.where(size > 0, tb.reshape(found, q.shape), tb.nan)

    values = tb.federated_map(lambda x: tb.sort(_moments.present_values(x)), x)
    if secure_bound is None:
        values = _cells.own(values, "values", len)
    size = _cells.add_counts(tb.federated_map(len, values), secure_bound)
    values = _cells.pooled(values, "ranks", tb.federated_map(gaps, size))
    whole = tb.zeros(q.size, int64), tb.full(q.size, len(grid), int64)
    bounds = tb.federated_value(whole, tb.SERVER)
    for _ in range(math.ceil(math.log2(len(grid) + 1))):
        middle = tb.federated_broadcast(tb.federated_map(halve, bounds))
        counts = tb.federated_map(sides, values, middle)
        if secure_bound is None:
            counts = _cells.own(counts, "ranks", lambda counts: counts)
        bounds = tb.federated_map(narrow, bounds, _cells.add_counts(counts, secure_bound), size)
    return tb.federated_map(report, bounds, size)


def median(x, secure_bound=None, grid=None, min_count=None):
    return quantiles(x, 0.5, secure_bound, grid, min_count)
