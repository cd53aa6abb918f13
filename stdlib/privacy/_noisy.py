"""Sums with noise, in parts that each have a clip and a noise of their own."""

import tributary as tb
from tributary import _trees, float64

# A gradient's noise is sqrt(1 + this²) times as large when the size of its sample is released too.
_COUNT_SHARE = 0.2


def floats(tree):
    def convert(x):
        x = tb.asarray(x, float64 if isinstance(x, float) else None)
        return _trees.widened(x) if tb.isdtype(x.dtype, "real floating") else tb.astype(x, float64)

    return tb.tree_map(convert, tree)


def _vector(numbers):
    return tb.stack([tb.asarray(number, float64) for number in numbers])


def over_rows(parts, rows, like, clips, rate, noises):
    """Returns a noisy sum over a sample of one client's units.

    `parts(rows)` gives a tuple for one unit. `like` gives its shapes, unless they are fixed.
    """
    return tb.ops.private_sum(
        lambda unit: floats(parts(unit)), rows, like, _vector(clips), rate, _vector(noises)
    )


def over_clients(parts, x, settings, rate, is_secure):
    """Returns a noisy sum over a sample of the clients.

    `settings` holds the clips and the noises, at the server. `parts(x, clips)` gives a tuple.
    """
    settings = tb.federated_map(lambda both: (_vector(both[0]), _vector(both[1])), settings)

    def contribute(x, clips):
        return tb.ops.private_contribution(lambda x: floats(parts(x, clips)), x, None, clips, rate)

    words = tb.federated_map(contribute, x, tb.federated_broadcast(settings[0]))
    total = tb.ops.secure_sum(words) if is_secure else tb.federated_sum(words)
    return tb.federated_map(
        lambda total, both: tb.ops.private_noise(total, both[0], rate, both[1]), total, settings
    )


def gradient(loss, w, rows, clip, noise, rate, size):
    """The noisy sum of the gradients of a sample, and the expected or the noisy size of that."""
    w = tb.tree_map(tb.asarray, w)
    tb.ops.check_unmixed(lambda rows: loss(w, rows), rows)
    like = floats(tb.tree_map(tb.zeros_like, w))
    of_unit = tb.grad(loss)
    if size is not None:
        (total,) = over_rows(lambda unit: (of_unit(w, unit),), rows, (like,), [clip], rate, [noise])
        return total, float64(rate * size)
    wider = noise * (1 + _COUNT_SHARE**2) ** 0.5
    return over_rows(
        lambda unit: (of_unit(w, unit), float64(1)),
        rows,
        (like, float64(0)),
        [clip, 1],
        rate,
        [wider, wider / _COUNT_SHARE],
    )


def divisor(count, noise, size, steps=1):
    """A mean of `steps` noisy counts, kept well above its noise so that steps stay bounded."""
    if size is not None:
        return count
    return tb.maximum(count, tb.maximum(2 * noise / _COUNT_SHARE / steps**0.5, 1))


def divide(tree, count):
    return tb.tree_map(lambda x: x / tb.astype(count, x.dtype), tree)


def zeros_without_rows(rows):
    # Using x.shape here would itself count the rows. A refusal of the program's own count would
    # then point to this line.
    def zeros(x):
        return floats(tb.zeros([tb.ops.dim(x, axis) for axis in range(1, x.ndim)], x.dtype))

    return tb.tree_map(zeros, rows)


def length(tree):
    return _trees.norm(tb.tree_map(lambda x: tb.astype(x, float64), tree))
