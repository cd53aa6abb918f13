"""Metrics as counts that add up over batches and clients, and are divided only at the end."""

from typing import Any, NamedTuple

import tributary as tb
from tributary import float64, int64


class Ratio(NamedTuple):
    numerator: Any
    denominator: Any

    def value(self):
        return self.numerator / self.denominator


class Share(NamedTuple):
    """A ratio of some of the rows, whose denominator counts them."""

    numerator: Any
    denominator: Any

    def value(self):
        return self.numerator / self.denominator


class Auc(NamedTuple):
    """How many positive and how many negative rows have a score in each bin."""

    positives: Any
    negatives: Any
    # None, or a Ratio whose value is the fewest rows in a bin that leaves a client.
    min_count: Any = None

    def value(self):
        below = tb.cumsum(self.negatives) - self.negatives / 2
        return tb.sum(self.positives * below) / (tb.sum(self.positives) * tb.sum(self.negatives))


def ratio(numerator, denominator):
    """A metric that is the total of `numerator` divided by the total of `denominator`."""
    return Ratio(tb.sum(numerator, dtype=float64), tb.sum(denominator, dtype=float64))


def _yes_or_no(x):
    assert tb.all((x == 0) | (x == 1)), "this metric is for two classes; pick one, as `y == 2` does"
    return tb.flatten(x) != 0


def _pair(values, actual):
    assert values.size == actual.size, "there must be one prediction for each label"
    return tb.flatten(values), _yes_or_no(actual)


def _decisions(predicted, actual):
    assert not tb.isdtype(predicted.dtype, "real floating"), (
        "a prediction must be true or false, as `score > 0.5` is"
    )
    return _pair(_yes_or_no(predicted), actual)


def precision(predicted, actual):
    predicted, actual = _decisions(predicted, actual)
    return Share(*ratio(predicted & actual, predicted))


def recall(predicted, actual):
    predicted, actual = _decisions(predicted, actual)
    return Share(*ratio(predicted & actual, actual))


def f1(predicted, actual):
    predicted, actual = _decisions(predicted, actual)
    return Share(
        *ratio(tb.sum(predicted & actual), (tb.sum(predicted) + tb.sum(actual)) / float64(2))
    )


def _stretch(score):
    """Maps scores in order onto -1 to 1, and keeps even extreme logits or probabilities apart."""
    inside = tb.clip(score, 1e-9, 1 - 1e-9)
    beyond = tb.asinh(100 * (score - tb.clip(score, 0, 1)))
    return (tb.log(inside / (1 - inside)) + 2 * beyond) / 50


def auc(score, actual, bins=4096, min_count=1):
    """The area under the ROC curve, from logits or probabilities. Scores in one bin are ties.

    A client moves each run of `min_count` or more scores of one class to their mean bin.
    """
    assert min_count >= 1, "min_count must be at least 1"
    score, actual = _pair(tb.astype(score, float64), actual)
    place = tb.nan_to_num((_stretch(score) + 1) / 2 * bins)
    index = tb.astype(tb.clip(place, 0, bins - 1), int64)
    weights = [tb.where(tb.isnan(score), score, kind) for kind in (actual, ~actual)]
    least = None if min_count == 1 else Ratio(float64(min_count), float64(1))
    return Auc(*[tb.bincount(index, each, length=bins) for each in weights], least)


def _join_runs(counts, least):
    """Cuts the rows, in the order of their bins, into even runs of at least `least`."""
    known, bins = tb.astype(tb.nan_to_num(counts), int64), tb.arange(len(counts))
    reached = tb.cumsum(known)
    runs = max(int(reached[-1]) // least, 1)
    ends = tb.arange(runs + 1) * reached[-1] // runs
    last = tb.searchsorted(reached, ends)
    sums = tb.diff(tb.cumsum(known * bins)[last] - (reached[last] - ends) * last)
    sizes = tb.diff(ends)
    means = (2 * sums + sizes) // tb.maximum(2 * sizes, 1)
    joined = tb.bincount(means, tb.astype(sizes, float64), length=len(counts))
    return tb.where(tb.isnan(counts), counts, joined)


def coarsen(counts):
    """Applies each AUC's min_count to the counts of all of a client's rows."""

    def joined(count):
        if not isinstance(count, Auc) or count.min_count is None:
            return count
        least = max(int(tb.nan_to_num(count.min_count.value())), 1)
        return Auc(_join_runs(count.positives, least), _join_runs(count.negatives, least))

    return {name: joined(count) for name, count in counts.items()}


def _score_bins(counts):
    return [tb.nan_to_num(x) for c in counts.values() if isinstance(c, Auc) for x in c[:2]]


def _share_rows(counts):
    return [tb.ceil(c.denominator)[None] for c in counts.values() if isinstance(c, Share)]


def counters(like):
    """Returns a function that counts the rows, for each kind of cells that these metrics have."""
    kinds = {"scores": _score_bins, "shares": _share_rows}
    return {k: lambda counts, f=f: tb.concat(f(counts)) for k, f in kinds.items() if f(like)}


def tally(metrics, rows):
    """Returns the counts of one batch. A plain value is taken as a mean over the batch's rows."""
    for name, value in metrics.items():
        assert isinstance(value, (Ratio, Share, Auc)) or tb.asarray(value).ndim == 0, (
            f"'{name}' must be one number for the batch, as tb.mean gives"
        )
    return {
        name: value
        if isinstance(value, (Ratio, Share, Auc))
        else Ratio(tb.astype(value, float64) * rows, float64(rows))
        for name, value in metrics.items()
    }


def add(a, b):
    return tb.tree_map(tb.add, a, b)


def finish(counts):
    return {name: count.value() for name, count in counts.items()}
