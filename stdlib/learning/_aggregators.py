"""An aggregator takes each client's update and number of rows, and gives the server one update."""

import functools

import tributary as tb
from tributary import _trees, float64, optim, uint8


def _weight(rows, weighted):
    """A client's weight is never quite 0, so that a cohort without any rows has a mean."""
    return tb.maximum(tb.astype(rows if weighted else tb.sign(rows), float64), 1e-30)


def mean(weighted=True):
    """Averages updates by the clients' rows, or else equally among the clients that have any."""

    def aggregate(updates, rows):
        return tb.federated_mean(updates, tb.federated_map(_weight, rows, weighted))

    return aggregate


def _clipped_mean(norm, weighted, updates, rows):
    return mean(weighted)(tb.federated_map(optim.clip_by_norm, updates, norm), rows)


def clipped_mean(norm, weighted=True):
    """The mean of updates that are each scaled down to a length of at most `norm`."""
    return functools.partial(_clipped_mean, norm, weighted)


def _gather(values, rows, report):
    """Stacks the values of the clients that have rows, along a new first axis."""
    stacked = tb.federated_map(
        lambda value, n: tb.tree_map(lambda x: tb.asarray(x)[None][: min(int(n), 1)], value),
        values,
        rows,
    )
    return _trees.reduce_rows(stacked, _trees.join, report)


def _central_mean(cut, updates, rows):
    """The mean of each coordinate, without its `cut(clients)` lowest and highest values."""

    def middle(x):
        return tb.mean(tb.sort(x, axis=0)[cut(len(x)) : len(x) - cut(len(x))], axis=0)

    return _gather(updates, rows, lambda each: tb.tree_map(middle, each))


def median():
    """Takes the median of each coordinate. Clients count equally."""
    return functools.partial(_central_mean, lambda clients: (clients - 1) // 2)


def trimmed_mean(fraction=0.1):
    """Averages each coordinate, without that fraction of the clients at either end."""
    assert 0 <= fraction < 0.5, "the fraction to trim must be from 0 to below 0.5"
    return functools.partial(_central_mean, lambda clients: int(fraction * clients))


def _quantized_mean(bits, updates, rows):
    levels = 2**bits - 1
    in_byte = 8 // bits

    def encode(x):
        low = tb.min(x)
        step = (tb.max(x) - low) / levels
        place = (x - low) / tb.where(step > 0, step, 1) + tb.random.uniform(x.shape, x.dtype)
        codes = tb.astype(tb.clip(tb.nan_to_num(place), 0, levels), uint8)
        grouped = tb.reshape(tb.pad(tb.flatten(codes), (0, -x.size % in_byte)), (-1, in_byte))
        return low, step, tb.sum(grouped << tb.arange(0, 8, bits, uint8), axis=1, dtype=uint8)

    def decode(like, encoded, shares):
        total = tb.zeros_like(like)
        for low, step, packed, share in zip(*encoded, shares, strict=True):
            codes = (packed[:, None] >> tb.arange(0, 8, bits, uint8)) & levels
            x = low + step * tb.reshape(tb.flatten(codes)[: like.size], like.shape)
            total += x * float(share)
        return total

    like = tb.ops.placeholder(updates)

    def report(received):
        encoded, counts = received
        shares = tb.astype(counts, float64) / tb.sum(counts)
        return {name: decode(like[name], encoded[name], shares) for name in like}

    sent = tb.federated_map(lambda u, n: ({k: encode(u[k]) for k in u}, n), updates, rows)
    return _gather(sent, rows, report)


def quantized(bits=8):
    """Takes the weighted mean of updates that are rounded, without bias, to `bits` an element."""
    assert bits in (1, 2, 4, 8), "bits must be 1, 2, 4 or 8"
    return functools.partial(_quantized_mean, bits)


def _is_made_of(aggregator, *functions):
    return any(getattr(aggregator, "func", None) is function for function in functions)


def is_robust(aggregator):
    """Whether the aggregator is one of those above that bound a single client's influence."""
    return _is_made_of(aggregator, _clipped_mean, _central_mean)


def takes_statistics(aggregator):
    """Whether running statistics go through the aggregator.

    They avoid one that rounds, since that could make a variance negative.
    """
    return aggregator is not None and not _is_made_of(aggregator, _quantized_mean)


MAKERS = (mean, clipped_mean, median, trimmed_mean, quantized)
