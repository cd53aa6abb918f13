"""Statistics of rows that stay with their clients. NaN is a missing value, which is skipped.

Each function takes arrays at the clients, whose first axis is the row, and gives a server value.
With a `secure_bound` on the size of the values, it uses secure sums alone.
"""

import tributary as tb
from tributary import _groups, _logistic, _moments, _regression, float64, int64

group_by = _groups.group_by
linear_regression = _regression.linear_regression
logistic_regression = _logistic.logistic_regression

# The float64 values are in the order of their bits, taken as signed magnitudes. Each stage of
# `quantiles` finds this many bits of each answer.
_BITS = 11
_INFINITY = 2047 << 52


def count(x, secure_bound=None):
    """Counts the values in each column that are not missing."""
    counts = tb.federated_map(lambda x: tb.sum(_groups.is_present(x), axis=0), x)
    return _moments.add_counts(counts, secure_bound)


def missing(x, secure_bound=None):
    counts = tb.federated_map(lambda x: tb.sum(~_groups.is_present(x), axis=0), x)
    return _moments.add_counts(counts, secure_bound)


def describe(x, correction=1, secure_bound=None):
    """Returns the count, missing, mean, variance and std of each column."""

    def report(m):
        spread = _moments.variance(m.squares, m.count, correction)
        centre = tb.where(m.count > 0, m.mean, tb.nan)
        return {
            "count": m.count,
            "missing": m.missing,
            "mean": centre,
            "variance": spread,
            "std": tb.sqrt(spread),
        }

    return tb.federated_map(report, _moments.by_column(x, secure_bound))


def mean(x, secure_bound=None):
    sums = tb.federated_map(lambda x: tb.nansum(_moments.within(x, secure_bound), axis=0), x)
    total = _moments.add_sums(sums, secure_bound)
    return tb.federated_map(tb.divide, total, count(x, secure_bound))


def variance(x, correction=1, secure_bound=None):
    return describe(x, correction, secure_bound)["variance"]


def std(x, correction=1, secure_bound=None):
    return describe(x, correction, secure_bound)["std"]


def _joint(x, y, report, secure_bound):
    columns = [x] if y is None else [x, y]
    matrix = tb.federated_map(
        report, _moments.jointly(tb.federated_map(_moments.side_by_side, *columns), secure_bound)
    )
    is_pair = y is not None and all(tb.ops.placeholder(each).ndim == 1 for each in columns)
    return tb.federated_map(lambda m: m[0, 1], matrix) if is_pair else matrix


def covariance(x, y=None, correction=1, secure_bound=None):
    """Returns the covariance of two vectors, or the matrix for all columns of `x`.

    Only the rows that have every value count.
    """
    return _joint(x, y, lambda m: _moments.variance(m.squares, m.count, correction), secure_bound)


def correlation(x, y=None, secure_bound=None):
    """Returns Pearson's correlation, for the same arguments as `covariance`."""

    def report(m):
        lengths = tb.sqrt(tb.diagonal(m.squares))
        return m.squares / tb.outer(lengths, lengths)

    return _joint(x, y, report, secure_bound)


def _present(x):
    values = tb.flatten(_moments.numbers(x))
    return values[~tb.isnan(values)]


def _extent(values):
    low = tb.federated_min(
        tb.federated_map(lambda v: tb.min(tb.pad(v, (0, 1), constant_values=tb.inf)), values)
    )
    high = tb.federated_max(
        tb.federated_map(lambda v: tb.max(tb.pad(v, (0, 1), constant_values=-tb.inf)), values)
    )
    return low, high


def histogram(x, bins=10, range=None, secure_bound=None):
    """Like numpy.histogram, as "counts" and "edges". `bins` is a number, or the rising edges."""

    def evenly(low, high):
        if not low <= high:
            low, high = float64(0), float64(1)
        assert tb.isfinite(low) and tb.isfinite(high), (
            "a histogram's range must be finite, and is that of the values unless you give one"
        )
        margin = 0.5 if low == high else 0.0
        # Halves are exact, and the distance between them cannot overflow.
        edges = 2 * tb.linspace((low - margin) / 2, (high + margin) / 2, bins + 1, float64)
        if tb.all(edges[:-1] < edges[1:]):
            return edges
        # Large values lie too close for that many edges between them.
        width = tb.maximum(tb.abs(low) * 2.0**-50, 2.0**-1070)
        return low + (tb.arange(bins + 1, dtype=float64) - bins / 2) * 2 * width

    def tally(values, edges):
        assert len(edges) > 1 and tb.all(edges[:-1] < edges[1:]), "the edges must rise"
        inside = values[(values >= edges[0]) & (values <= edges[-1])]
        return tb.bincount(
            tb.searchsorted(edges[1:-1], inside, side="right"), length=len(edges) - 1
        )

    values = tb.federated_map(_present, x)
    if not isinstance(bins, int):
        assert range is None, "range has no effect when bins gives the edges; leave it out"
        edges = tb.federated_value(tb.asarray(bins, float64), tb.SERVER)
    elif range is None:
        assert secure_bound is None, "a secure histogram needs its range: a least value is no sum"
        edges = tb.federated_map(evenly, *_extent(values))
    else:
        assert range[0] <= range[1], "the range must rise"
        edges = tb.federated_value(evenly(float64(range[0]), float64(range[1])), tb.SERVER)
    tallies = tb.federated_map(tally, values, tb.federated_broadcast(edges))
    counts = _moments.add_counts(tallies, secure_bound)
    return tb.federated_zip({"counts": counts, "edges": edges})


def _from_bits(bits):
    magnitude = tb.abs(tb.clip(bits, -_INFINITY, _INFINITY))
    exponent = magnitude >> 52
    units = tb.cumprod(tb.full(2048, 2.0, float64).at[:2].set(tb.asarray([5e-324, 1.0], float64)))
    whole = magnitude - (tb.maximum(exponent - 1, 0) << 52)
    return tb.astype(tb.sign(bits) * whole, float64) * units[exponent]


def quantiles(x, q, secure_bound=None):
    """Returns the quantiles of each column, as numpy.quantile defines them."""
    q = tb.asarray(q, float64)
    assert tb.all((q >= 0) & (q <= 1)), "a quantile is from 0 to 1"
    like = tb.ops.placeholder(x)
    if like.ndim < 2:
        return _quantiles(x, q, secure_bound)
    assert like.ndim == 2 and like.shape[1] > 0, "x must be a vector, or have a fixed width"
    columns = [tb.federated_map(lambda x, i=i: x[:, i], x) for i in range(like.shape[1])]
    return tb.federated_map(
        lambda each: tb.stack(each, -1), [_quantiles(c, q, secure_bound) for c in columns]
    )


def _quantiles(x, q, secure_bound):
    """The server searches for each quantile by asking the clients for counts."""

    def count_below(values, found, shift):
        return tb.searchsorted(values, _from_bits(found[:, None] + (tb.arange(2**_BITS) << shift)))

    def narrow(found, shift, below, size):
        place = tb.flatten(q) * (size - 1)
        ranks = tb.concat([tb.floor(place), tb.ceil(place)])
        steps = tb.sum(below <= ranks[:, None], axis=1) - 1
        return tb.minimum(found + (steps << shift), _INFINITY)

    def interpolate(found, size):
        lower, upper = tb.unstack(tb.reshape(_from_bits(found), (2, *q.shape)))
        between = tb.where(tb.isinf(lower), lower, lower + (upper - lower) * (q * (size - 1) % 1))
        return tb.where(size > 0, between, tb.nan)

    values = tb.federated_map(lambda x: tb.sort(_present(x)), x)
    size = _moments.add_counts(tb.federated_map(len, values), secure_bound)
    found = tb.federated_value(tb.full(2 * q.size, -(2**62) * 2, int64), tb.SERVER)
    for shift in [*range(64 - _BITS, 0, -_BITS), 0]:
        below = tb.federated_map(count_below, values, tb.federated_broadcast(found), shift)
        found = tb.federated_map(
            narrow, found, shift, _moments.add_counts(below, secure_bound), size
        )
    return tb.federated_map(interpolate, found, size)


def median(x, secure_bound=None):
    return quantiles(x, 0.5, secure_bound)


def frequent_strings(x, top=10, by="count", min_count=1):
    """Returns the commonest "strings", each with its "count" and its number of "clients".

    `by` says which of those two ranks them.
    """
    assert by in ("count", "clients"), 'by must be "count" or "clients"'
    assert top > 0, "top must be at least 1"

    def local(x):
        words = tb.flatten(x)
        distinct, counts = tb.unique_counts(words[words != ""])
        return [distinct], {"count": counts, "clients": tb.ones_like(counts)}

    def report(found):
        table = {"strings": found[0][0], **found[1]}
        order = tb.argsort(table[by], descending=True)
        return tb.tree_map(lambda x: x[order[table[by][order] >= min_count][:top]], table)

    return tb.federated_map(report, _groups.federated_totals(tb.federated_map(local, x)))


def kaplan_meier(time, event):
    """Estimates survival at each time that occurs in a row, with Greenwood's errors.

    `event` is 0 for a censored row.
    """

    def local(rows):
        known = rows[_moments.complete(rows)]
        assert tb.all((known[:, 1] == 0) | (known[:, 1] == 1)), "event must be 0 or 1"
        assert not tb.any(rows[:, 0] < 0), "a survival time is negative"
        counts = tb.ones(len(known), int64), tb.astype(known[:, 1], int64)
        return _groups.totals([known[:, 0]], counts)

    def report(found, lacking):
        (times,), (leaving, events) = found
        at_risk = tb.sum(leaving) - tb.cumsum(leaving) + leaving
        survival = tb.cumprod(1 - events / at_risk)
        greenwood = tb.cumsum(events / at_risk / tb.maximum(at_risk - events, 1))
        return {
            "times": times,
            "at_risk": at_risk,
            "events": events,
            "censored": leaving - events,
            "survival": survival,
            "standard_errors": survival * tb.sqrt(greenwood),
            "rows": tb.sum(leaving),
            "missing": lacking,
        }

    assert all(tb.ops.placeholder(x).ndim == 1 for x in (time, event)), (
        "time and event must each have one value for each row"
    )
    rows = tb.federated_map(_moments.side_by_side, time, event)
    lacking = tb.federated_sum(tb.federated_map(lambda r: tb.sum(~_moments.complete(r)), rows))
    found = _groups.federated_totals(tb.federated_map(local, rows))
    return tb.federated_map(report, found, lacking)
