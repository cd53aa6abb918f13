"""Statistics of rows that stay with their clients. NaN is a missing value, which is skipped.

Each function takes arrays at the clients, whose first axis is the row, and gives a server value.
With a `secure_bound` on the size of the values, it uses secure sums alone.
"""

import tributary as tb
from tributary import (
    _boosting,
    _cells,
    _comparisons,
    _cox,
    _factors,
    _glm,
    _groups,
    _moments,
    _quantiles,
    _regression,
    _scores,
    _survival,
    _table_one,
    float64,
)

factor = _factors.factor
indicator = _factors.indicator
group_by = _groups.group_by
frequent_strings = _groups.frequent_strings
quantiles = _quantiles.quantiles
median = _quantiles.median
table_one = _table_one.table_one
t_test = _comparisons.t_test
chi_squared = _comparisons.chi_squared
kaplan_meier = _survival.kaplan_meier
log_rank = _survival.log_rank
cox = _cox.cox
linear_regression = _regression.linear_regression
logistic_regression = _glm.logistic_regression
glm = _glm.glm
predict = _glm.predict
roc = _scores.roc
auc = _scores.auc
calibration = _scores.calibration
boosted_trees = _boosting.boosted_trees
predict_trees = _boosting.predict_trees


def count(x, secure_bound=None):
    """Counts the values in each column that are not missing."""
    counts = tb.federated_map(_moments.count_present, x)
    counts = _cells.guard(counts, secure_bound, values=lambda counts: counts)
    return _cells.add_counts(counts, secure_bound)


def missing(x, secure_bound=None):
    x = _cells.guard(x, secure_bound, values=len)
    counts = tb.federated_map(lambda x: tb.sum(~_moments.is_present(x), axis=0), x)
    return _cells.add_counts(counts, secure_bound)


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
    x = _cells.guard(x, secure_bound, values=_moments.count_present)
    counts = _cells.add_counts(tb.federated_map(_moments.count_present, x), secure_bound)
    sums = tb.federated_map(lambda x: tb.nansum(_moments.within(x, secure_bound), axis=0), x)
    return tb.federated_map(tb.divide, _moments.add_sums(sums, secure_bound), counts)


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


def _extent(x):
    values = tb.federated_map(_moments.present_values, _cells.row_level(x, "range"))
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

    def pair(x, edges):
        assert len(edges) > 1 and tb.all(edges[:-1] < edges[1:]), "the edges must rise"
        return _moments.numbers(x), edges

    if not isinstance(bins, int):
        assert range is None, "range has no effect when bins gives the edges; leave it out"
        edges = tb.federated_value(tb.asarray(bins, float64), tb.SERVER)
    elif range is None:
        assert secure_bound is None, "a secure histogram needs its range: a least value is no sum"
        edges = tb.federated_map(evenly, *_extent(x))
    else:
        assert range[0] <= range[1], "the range must rise"
        edges = tb.federated_value(evenly(float64(range[0]), float64(range[1])), tb.SERVER)
    pairs = tb.federated_map(pair, x, tb.federated_broadcast(edges))
    pairs = _cells.guard(pairs, secure_bound, bins=lambda pair: _cells.rows_in_bins(*pair))
    tallies = tb.federated_map(lambda p: _cells.rows_in_bins(tb.flatten(p[0]), p[1]), pairs)
    counts = _cells.add_counts(tallies, secure_bound)
    return tb.federated_zip({"counts": counts, "edges": edges})
