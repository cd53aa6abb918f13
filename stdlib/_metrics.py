"""Metrics as counts that add up over batches and clients, and are divided only at the end."""

from typing import Any, NamedTuple

import tributary as tb
from tributary import float64, int64


class Ratio(NamedTuple):
    numerator: Any
    denominator: Any

    def value(self):
        return self.numerator / self.denominator


class Auc(NamedTuple):
    """How many rows of each kind have a score in each bin."""

    positives: Any
    negatives: Any

    def value(self):
        below = tb.cumsum(self.negatives) - self.negatives / 2
        return tb.sum(self.positives * below) / (tb.sum(self.positives) * tb.sum(self.negatives))


def ratio(numerator, denominator):
    """The total of the first over the total of the second."""
    return Ratio(tb.sum(numerator, dtype=float64), tb.sum(denominator, dtype=float64))


def _pair(values, actual):
    assert values.size == actual.size, "there must be one prediction for each label"
    return tb.flatten(values), tb.flatten(actual) != 0


def _decisions(predicted, actual):
    assert not tb.isdtype(predicted.dtype, "real floating"), (
        "a prediction must be true or false, as `score > 0.5` is"
    )
    return _pair(predicted != 0, actual)


def precision(predicted, actual):
    predicted, actual = _decisions(predicted, actual)
    return ratio(predicted & actual, predicted)


def recall(predicted, actual):
    predicted, actual = _decisions(predicted, actual)
    return ratio(predicted & actual, actual)


def f1(predicted, actual):
    predicted, actual = _decisions(predicted, actual)
    return ratio(2 * tb.sum(predicted & actual), tb.sum(predicted) + tb.sum(actual))


def auc(score, actual, bins=4096):
    """The area under the ROC curve, from logits or probabilities. Scores in one bin are ties."""
    score, actual = _pair(score, actual)
    # It rises with the score and has no flat ends, so neither kind needs a range to be given.
    squeezed = tb.astype(tb.nn.softsign(tb.nan_to_num(score)), float64)
    index = tb.clip(tb.astype((squeezed + 1) / 2 * bins, int64), 0, bins - 1)
    return Auc(
        *[tb.bincount(index, tb.astype(kind, float64), length=bins) for kind in (actual, ~actual)]
    )


def tally(metrics, rows):
    """The counts of one batch. A plain value is a mean over its rows."""
    return {
        name: value
        if isinstance(value, (Ratio, Auc))
        else Ratio(tb.astype(value, float64) * rows, float64(rows))
        for name, value in metrics.items()
    }


def add(a, b):
    return tb.tree_map(tb.add, a, b)


def finish(counts):
    return {name: count.value() for name, count in counts.items()}
