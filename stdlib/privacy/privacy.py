"""Differential privacy. The runtime samples, clips and adds the noise, and keeps the account.

`noise` is the deviation of the noise as a multiple of the most that one unit can add.
"""

import math

import tributary as tb
from tributary import _cells, _moments, _noisy, _private_learning, _secure, float64

dp_sgd = _private_learning.dp_sgd
dp_fedavg = _private_learning.dp_fedavg


def sum(x, clip, noise, rate=1.0, each=None, secure=False):
    """Returns a noisy sum: over the clients if `x` is placed, or else over the caller's rows."""
    if not tb.ops.is_placed(x):
        assert not secure, "give the result to tb.federated_secure_sum, outside tb.federated_map"
        if each is not None:
            return _noisy.over_rows(lambda unit: (each(unit),), x, None, [clip], rate, [noise])[0]
        (total,) = _noisy.over_rows(
            lambda unit: (tb.tree_map(lambda y: tb.sum(y, axis=0), _noisy.floats(unit)),),
            x,
            (_noisy.zeros_without_rows(x),),
            [clip],
            rate,
            [noise],
        )
        return total

    def contribution(x):
        return _noisy.floats(x if each is None else each(x))

    x = tb.federated_zip(x)
    like = tb.ops.placeholder(tb.federated_map(contribution, x))
    at_server = clip if tb.ops.is_placed(clip) else tb.federated_value(float64(clip), tb.SERVER)
    settings = tb.federated_map(lambda clip: ([clip], [noise]), at_server)
    total = _noisy.over_clients(lambda x, _: (contribution(x),), x, settings, rate, secure)
    return tb.federated_map(
        lambda t: tb.tree_map(lambda y, z: tb.astype(y, z.dtype), t[0], like), total
    )


def grad(loss, clip, noise, rate, size=None):
    """Like tb.grad of a mean loss, as a function of the weights and all of a client's rows."""

    def private(w, *rows, **keywords):
        total, count = _noisy.gradient(
            lambda w, unit: loss(w, *unit, **keywords), w, rows, clip, noise, rate, size
        )
        return _noisy.divide(total, _noisy.divisor(count, noise, size))

    return private


def _noisy_at_clients(x, parts, clips, noise, secure):
    """The parts share the noise equally."""

    def local(x):
        noises = [noise * math.sqrt(len(clips))] * len(clips)
        return _noisy.over_rows(parts, x, None, clips, 1.0, noises)

    bounds = tuple(_secure.over_rows(clip) for clip in clips) if secure else None
    return _secure.sum_if(tb.federated_map(local, x), bounds)


def _root_of_columns(x):
    return math.sqrt(math.prod(tb.ops.placeholder(x).shape[1:]))


def count(x, noise, max_rows=1, secure=False):
    """Counts the values in each column that are not missing. A unit adds at most `max_rows`."""

    def parts(unit):
        return (tb.minimum(tb.sum(_moments.is_present(unit), axis=0), max_rows),)

    x = _cells.unless_noisy(x, _moments.count_present, noise)
    return _noisy_at_clients(x, parts, [max_rows * _root_of_columns(x)], noise, secure)[0]


def mean(x, range, noise, max_rows=1, secure=False):
    """Returns a noisy mean of each column, whose values are first clipped to `range`."""
    low, high = tb.asarray(range[0], float64), tb.asarray(range[1], float64)
    assert tb.all(low < high), "the range must rise"

    def parts(unit):
        known = _moments.is_present(unit)
        centred = (tb.clip(tb.astype(unit, float64), low, high) - low) / (high - low) * 2 - 1
        rows = tb.sum(known, axis=0, dtype=float64)
        weight = max_rows / tb.maximum(rows, max_rows)
        return tb.sum(tb.where(known, centred, 0), axis=0) * weight, rows * weight

    def report(totals):
        centred = tb.clip(totals[0] / tb.maximum(totals[1], 1), -1, 1)
        return low + (centred + 1) / 2 * (high - low)

    x = _cells.unless_noisy(x, _moments.count_present, noise)
    clips = [max_rows * _root_of_columns(x)] * 2
    return tb.federated_map(report, _noisy_at_clients(x, parts, clips, noise, secure))


def histogram(x, noise, bins=10, range=None, max_rows=1, secure=False):
    """As tb.analytics.histogram. It needs `range`, or the edges as `bins`."""
    if isinstance(bins, int):
        assert range is not None, "a private histogram needs a range that is not from the data"
        edges = tb.linspace(range[0], range[1], bins + 1, float64)
    else:
        assert range is None, "range has no effect when bins gives the edges"
        edges = tb.asarray(bins, float64)
    assert len(edges) > 1 and tb.all(edges[:-1] < edges[1:]), "the edges must rise"

    def parts(unit):
        # A float32 that was typed as an edge is on that edge only in its own dtype.
        values = tb.flatten(_noisy.floats(unit))
        own = tb.astype(edges, values.dtype)
        inside = tb.astype((values >= own[0]) & (values <= own[-1]), float64)
        places = tb.searchsorted(own[1:-1], tb.nan_to_num(values), side="right")
        return (tb.bincount(places, inside, length=len(edges) - 1),)

    def rows_in_bins(x):
        return _cells.rows_in_bins(_moments.numbers(x), _moments.as_typed(edges, x))

    x = _cells.unless_noisy(x, rows_in_bins, noise)
    counts = _noisy_at_clients(x, parts, [max_rows], noise, secure)[0]
    return tb.federated_zip({"counts": counts, "edges": tb.federated_value(edges, tb.SERVER)})
