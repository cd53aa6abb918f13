"""How well scores tell two outcomes apart, and how well they serve as probabilities."""

import tributary as tb
from tributary import _cells, _counts, _factors, _moments, _newton, _regression, float64


def _labelled(score, y, bound):
    def check(rows):
        assert tb.all((rows[:, 1] == 0) | (rows[:, 1] == 1)), "y must be 0 or 1"
        return rows[:, 0], rows[:, 1]

    rows, lacking = _counts.complete_rows({"score": score, "y": y}, bound)
    return tb.federated_map(check, rows), lacking


def roc(score, y, thresholds=None, secure_bound=None):
    """Returns the ROC curve, and the area under it with the interval of DeLong et al. (1988).

    With public `thresholds`, the scores between two of them count as ties.
    """

    def report(values, counts, lacking):
        sizes = tb.sum(counts, axis=0)
        assert tb.all(sizes > 0), "y must have both 0 and 1 among the complete rows"
        shares = tb.flip(counts / sizes, axis=0)
        rates = tb.cumsum(tb.flip(counts, axis=0), axis=0, include_initial=True) / sizes
        # For each class, the share of its rows that have a higher score, with half of the ties.
        above = (rates[1:] + rates[:-1]) / 2
        area = shares[:, 0] @ above[:, 1]
        error = tb.sqrt(
            shares[:, 0] @ (above[:, 1] - area) ** 2 / (sizes[0] - 1)
            + shares[:, 1] @ (1 - above[:, 0] - area) ** 2 / (sizes[1] - 1)
        )
        return {
            "thresholds": tb.pad(tb.flip(values), (1, 0), constant_values=tb.inf),
            "false_positive_rate": rates[:, 0],
            "true_positive_rate": rates[:, 1],
            "auc": area,
            "lower": tb.maximum(area - _regression.NORMAL_975 * error, 0),
            "upper": tb.minimum(area + _regression.NORMAL_975 * error, 1),
            "rows": tb.sum(sizes),
            "missing": lacking,
        }

    pairs, lacking = _labelled(score, y, secure_bound)
    if thresholds is None:
        assert secure_bound is None, (
            "a secure curve needs its thresholds: a list of the scores that occur is no sum"
        )
        return tb.federated_map(report, *_counts.by_value(pairs, 2), lacking)
    points = _counts.rising(thresholds, "thresholds")
    typed = _moments.as_typed(points, _factors.like(score))
    places = tb.federated_map(lambda p: (tb.searchsorted(typed, p[0], side="right"), p[1]), pairs)
    counts = _counts.by_place(places, len(points) + 1, 2, "thresholds", secure_bound)
    return tb.federated_map(
        report, tb.pad(points, (1, 0), constant_values=-tb.inf), counts, lacking
    )


def auc(score, y, thresholds=None, secure_bound=None):
    return roc(score, y, thresholds, secure_bound)["auc"]


def calibration(score, y, bins=10, secure_bound=None):
    """Compares the mean score with the share of ones, in even bins or between the edges `bins`."""

    def place(pair):
        score, y = pair
        assert tb.all((score >= edges[0]) & (score <= edges[-1])), (
            f"a score must be a probability from {edges[0]:g} to {edges[-1]:g}"
        )
        return tb.searchsorted(inner, score), score, y

    def tally(rows):
        return tb.bincount(rows[0], length=size)

    def add_up(rows):
        at, score, y = rows
        return (
            tb.bincount(at, score, length=size),
            tb.bincount(at, y, length=size),
            tb.sum((score - y) ** 2),
        )

    def report(count, sums, lacking):
        observed, z = sums[1] / count, _regression.NORMAL_975
        # This is Wilson's interval, which stays between 0 and 1.
        middle = (sums[1] + z * z / 2) / (count + z * z)
        reach = z * tb.sqrt(count * observed * (1 - observed) + z * z / 4) / (count + z * z)
        return {
            "edges": edges,
            "count": count,
            "predicted": sums[0] / count,
            "observed": observed,
            "lower": tb.maximum(middle - reach, 0),
            "upper": tb.minimum(middle + reach, 1),
            "brier": sums[2] / tb.sum(count),
            "rows": tb.sum(count),
            "missing": lacking,
        }

    if isinstance(bins, int):
        assert bins > 0, "there must be at least one bin"
        bins = tb.linspace(0, 1, bins + 1, float64)
    edges = _counts.rising(bins, "edges")
    assert len(edges) > 1, "there must be at least one bin"
    inner, size = _moments.as_typed(edges[1:-1], _factors.like(score)), len(edges) - 1
    pairs, lacking = _labelled(score, y, secure_bound)
    rows = _cells.guard(tb.federated_map(place, pairs), secure_bound, bins=tally)
    count = _cells.add_counts(tb.federated_map(tally, rows), secure_bound)
    sums = _newton.add_up(tb.federated_map(add_up, rows), secure_bound)
    return tb.federated_map(report, count, sums, lacking)
