"""Smaller updates on the wire."""

import math
from collections.abc import Callable
from typing import NamedTuple

import tributary as tb
from tributary import _aggregators, _parts, _terms, int32, int64, uint8


class Compressor(NamedTuple):
    encode: Callable  # encode(update) gives a message, in containers of arrays of fixed shapes.
    decode: Callable  # decode(message, like) gives an update with the shapes of `like`.
    # Whether a client adds what its last message left out to its next update.
    error_feedback: bool = False

    def restore(self, message, like):
        return _parts.conformed(self.decode(message, like), like, "the result of `decode`")

    def __call__(self, updates, rows):
        """Serves as an aggregator, which takes the weighted mean of what it decodes."""
        messages = tb.federated_map(self.encode, updates)
        like = tb.ops.placeholder(updates)
        return _aggregators.EncodedCohort(messages, rows, like, self.restore).mean()


def _pack(codes, bits):
    """Puts codes of so many bits into bytes. A byte has one from each stretch of the vector."""
    stretches = tb.reshape(tb.pad(codes, (0, -len(codes) % (8 // bits))), (8 // bits, -1))
    return sum(stretches[i] * 2 ** (i * bits) for i in range(8 // bits))


def _unpack(packed, bits, count):
    if bits == 8:
        return packed
    return tb.concat([(packed >> shift) & (2**bits - 1) for shift in range(0, 8, bits)])[:count]


def quantized(bits=8, error_feedback=False):
    """Rounds each element to `bits` at random, without bias, between its array's extremes."""
    assert bits in (1, 2, 4, 8), "bits must be 1, 2, 4 or 8"
    levels = 2**bits - 1

    def encode(x):
        low = tb.min(x)
        step = (tb.max(x) - low) / levels
        # Feedback corrects a bias, but would grow without limit from the noise of a few bits.
        offset = 0.5 if error_feedback else tb.random.uniform(x.shape, x.dtype)
        place = (x - low) / tb.where(step > 0, step, 1) + offset
        codes = tb.astype(tb.where(place > 0, tb.minimum(place, levels), 0), uint8)
        return low, step, _pack(tb.flatten(codes), bits)

    def decode(message, like):
        low, step, packed = message
        return low + step * tb.reshape(_unpack(packed, bits, like.size), like.shape)

    return Compressor(
        lambda update: {name: encode(x) for name, x in update.items()},
        lambda message, like: {name: decode(message[name], x) for name, x in like.items()},
        error_feedback,
    )


def top_k(fraction, error_feedback=True):
    """Sends only that fraction of an update's elements, which are the largest in magnitude."""
    assert 0 < fraction <= 1, "the fraction to send must be above 0, and at most 1"
    assert tb.ops.is_constant(fraction), "the fraction sets a shape, so it cannot have a range"

    def count(size):
        return max(math.floor(fraction * size + 0.5), 1)

    def has_mask(size):
        """A bit for every element is smaller than an index for each of so many."""
        return 32 * count(size) > size

    def encode(update):
        flat = tb.tree_ravel(update)[0]
        places = tb.ops.largest(flat, count(len(flat)))
        if has_mask(len(flat)):
            return flat[places], _pack(tb.zeros(len(flat), uint8).at[places].set(1), 1)
        return flat[places], tb.astype(places, int32 if len(flat) < 2**31 else int64)

    def decode(message, like):
        values, places = message
        flat, unravel = tb.tree_ravel(like)
        if has_mask(len(flat)):
            places = tb.ops.nonzero(tb.astype(_unpack(places, 1, len(flat)), tb.bool), len(values))
        return unravel(tb.zeros(len(flat), flat.dtype).at[places].set(values))

    return Compressor(encode, decode, error_feedback)


def with_compression(client, compressor):
    assert isinstance(compressor, Compressor), (
        "compress must be tb.learning.top_k(...), quantized(...) or a Compressor"
    )

    def encode(done):
        return {**done, "update": compressor.encode(done["update"])}

    def encode_with_feedback(done, own):
        before = own["residual"]
        owed = {name: x + before[name] for name, x in done["update"].items()}
        message = compressor.encode(owed)
        sent = compressor.restore(message, owed)
        # Nothing is sent for a client without rows.
        left = {k: tb.where(done["rows"] > 0, x - sent[k], before[k]) for k, x in owed.items()}
        return {**done, "update": message, "own": {**done["own"], "residual": {**before, **left}}}

    def finish(done, own):
        if compressor.error_feedback:
            return tb.federated_map(encode_with_feedback, client.finish(done, own), own)
        return tb.federated_map(encode, client.finish(done, own))

    def init(w):
        return {"residual": _parts.zeros(w)} if compressor.error_feedback else {}

    terms = _terms.declare(
        "compress",
        [_terms.CHANGES_UPDATES, _terms.SENDS_IN_CLEAR],
        {_terms.READS_UPDATES: "only the server has the decoded updates"},
    )
    return client.extend(init=init, terms=terms)._replace(finish=finish, decode=compressor.restore)
