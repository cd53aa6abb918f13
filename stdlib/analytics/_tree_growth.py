"""Grows one tree for each class, level by level, from histograms (Chen and Guestrin, 2016).

A row's gradient and curvature are rounded to integers. Their sums are then exact, so the trees do
not depend on how the rows are divided among the clients. Bin 0 holds the missing values. At each
level the nodes of all the trees are numbered together, and node n has the children 2n and 2n + 1.
"""

from typing import Any, NamedTuple

import tributary as tb
from tributary import float32, float64, int64

# A split must gain more than rounding could.
_LEAST_GAIN = 1e-6


class Rules(NamedTuple):
    rate: Any
    l2: Any
    min_child_weight: Any
    min_gain: Any
    units: Any  # What 1 stands for in an integer gradient, and in a curvature.


class Level(NamedTuple):
    """Each array has an element for each node. A node that is not split sends all rows left."""

    feature: Any  # It is -1 if the node is not split.
    last_left: Any  # The last bin of values that goes left.
    missing_left: Any
    gain: Any


class Front(NamedTuple):
    """The nodes of the deepest level."""

    sums: Any  # The gradient and the curvature of each node.
    open: Any  # The nodes that may be split. The clients add up the first `asked` of them.
    asked: Any
    parents: (
        Any  # The histogram of each asked node's parent, if its sibling's is to follow from it.
    )


def roots(classes, features, bins):
    no_parents = tb.zeros((0, features, bins, 2), int64)
    return Front(tb.zeros((classes, 2), int64), tb.arange(classes), int64(classes), no_parents)


def slots_of(front):
    """Returns where the clients add up each node's rows, or -1."""
    asked = front.open[: front.asked]
    return tb.full(len(front.sums), -1, int64).at[asked].set(tb.arange(len(asked)))


def descend(binned, starts, nodes, level, bins):
    """Moves each row to a child. `starts` are the rows' places in the flattened `binned`."""
    own = tb.arange(bins)[None, :]
    goes_left = tb.where(own == 0, level.missing_left[:, None], own <= level.last_left[:, None])
    children = 2 * tb.arange(len(level.feature))[:, None] + tb.astype(~goes_left, int64)
    found = tb.take(binned, starts + tb.take(tb.maximum(level.feature, 0), nodes))
    return tb.take(children, nodes * bins + found)


def add_up(binned, nodes, values, slots, bins):
    """Returns a histogram of the rows' pairs of `values` for each slot and feature."""
    empty = tb.zeros((tb.sum(slots >= 0), binned.shape[1], bins, 2), int64)
    return tb.ops.add_to_bins(empty, binned, tb.take(slots, nodes), values)


def join_bins(counts, least):
    """Returns for each bin the last of its run of neighbours, which has `least` rows or more."""
    remaining = tb.sum(counts, axis=-1, keepdims=True) - tb.cumsum(counts, axis=-1)
    size = counts.shape[-1]
    gathered, ends = tb.zeros_like(counts[..., 0]), tb.zeros((size, *counts.shape[:-1]), tb.bool)
    for i in range(size):
        gathered += counts[..., i]
        is_end = (gathered >= least) & (remaining[..., i] >= least)
        gathered, ends = tb.where(is_end, 0, gathered), ends.at[i].set(is_end)
    last, joined = tb.full_like(gathered, size - 1), tb.zeros(ends.shape, int64)
    for i in range(size - 1, -1, -1):
        last = tb.where(ends[i], i, last)
        joined = joined.at[i].set(last)
    return tb.moveaxis(joined, 0, -1)


def move_to_runs(histograms, runs):
    slots, features, bins, _ = histograms.shape
    places = tb.flatten(tb.reshape(tb.arange(slots * features), (slots, features, 1)) * bins + runs)
    flat = tb.reshape(histograms, (slots * features * bins, 2))
    return tb.reshape(tb.zeros_like(flat).at[places].add(flat), histograms.shape)


def _quality(gradient, curvature, rules):
    weight = curvature * rules.units[1]
    quality = (gradient * rules.units[0]) ** 2 / (weight + rules.l2)
    return tb.where((weight >= rules.min_child_weight) & (curvature > 0), quality, -tb.inf)


def _best_splits(histograms, rules):
    """Returns each node's best gain, feature, last left bin and side for missing values."""
    nodes, features, bins, _ = histograms.shape
    gradient, curvature = [tb.cumsum(histograms[..., i], axis=2) for i in range(2)]
    whole = gradient[:, :1, -1:], curvature[:, :1, -1:]

    def best(gradient, curvature):
        quality = _quality(gradient, curvature, rules) + _quality(
            whole[0] - gradient, whole[1] - curvature, rules
        )
        quality = tb.reshape(quality, (nodes, features * bins))
        place = tb.argmax(quality, axis=1)
        return tb.take_along_axis(quality, place[:, None], axis=1)[:, 0], place

    quality, place = best(gradient, curvature)
    missing_left = tb.ones(nodes, tb.bool)
    if tb.any(curvature[..., 0] > 0):
        other, there = best(gradient - gradient[..., :1], curvature - curvature[..., :1])
        missing_left = quality >= other
        quality, place = tb.maximum(quality, other), tb.where(missing_left, place, there)
    gain = quality - _quality(whole[0][:, 0, 0], whole[1][:, 0, 0], rules)
    return gain, place // bins, place % bins, missing_left


def split(front, asked, rules, subtracts):
    """Returns the Level that the histograms of the `asked` nodes give, and the next Front.

    If it `subtracts`, only the lighter child of each split is asked for.
    """
    histograms = tb.concat([asked, front.parents - asked[: len(front.parents)]])
    size, bins = len(front.sums), histograms.shape[2]
    sums = front.sums.at[front.open].set(tb.sum(histograms[:, 0], axis=1))
    gain, feature, last_left, missing_left = _best_splits(histograms, rules)
    chosen = tb.nonzero(gain > tb.maximum(rules.min_gain, _LEAST_GAIN))[0]
    nodes = front.open[chosen]
    level = Level(
        tb.full(size, -1, int64).at[nodes].set(feature[chosen]),
        tb.full(size, bins, int64).at[nodes].set(last_left[chosen]),
        tb.ones(size, tb.bool).at[nodes].set(missing_left[chosen]),
        tb.zeros(size, float64).at[nodes].set(gain[chosen]),
    )

    own = tb.arange(bins)[None, :]
    goes_left = tb.where(own == 0, missing_left[chosen, None], own <= last_left[chosen, None])
    line = histograms[chosen, feature[chosen]]
    left = sums.at[nodes].set(tb.sum(tb.where(goes_left[..., None], line, 0), axis=1))
    children = tb.reshape(tb.stack([left, sums - left], axis=1), (2 * size, 2))
    lighter = tb.astype(2 * left[nodes, 1] > sums[nodes, 1], int64)
    following = tb.concat([2 * nodes + lighter, 2 * nodes + 1 - lighter])
    parents = histograms[chosen] if subtracts else histograms[:0]
    return level, sums, Front(children, following, int64(len(following) - len(parents)), parents)


def values_of(sums, rules):
    """Returns what each node would add to its rows' margins as a leaf."""
    weight = sums[..., 1] * rules.units[1] + rules.l2
    value = tb.where(weight > 0, -rules.rate * sums[..., 0] * rules.units[0] / weight, 0)
    return tb.astype(value, float32)
