"""What a sample makes its arguments with. Both Tributary and the peers run this file."""

import math

import tributary as tb

SIZE = 1200


def numbers(seed):
    return tb.sin(tb.astype(tb.arange(SIZE), tb.float64) ** 2 * 0.37 + seed)


def makers(v, zero):
    """Floats are cut from `v`. Adding `zero` to a dimension hides it, if only a run knows that."""
    used = [0]

    def shaped(x, shape):
        return tb.reshape(x, tuple(d + zero for d in shape))

    def real(*shape):
        start = used[0]
        used[0] += math.prod(shape)
        return shaped(v[start : used[0]], shape)

    def positive(*shape):
        return real(*shape) + 1.5

    def unit(*shape):
        return real(*shape) * 0.45 + 0.5

    def ints(limit, *shape):
        used[0] += 1
        return shaped((tb.arange(math.prod(shape)) + used[0]) ** 2 // 3 % limit, shape)

    def flags(*shape):
        return ints(3, *shape) > 0

    def definite(n):
        half = real(2, n, n)
        return half @ tb.matrix_transpose(half) + tb.eye(n, dtype=tb.float64)

    return real, positive, unit, ints, flags, definite


def checksum(leaves):
    total = tb.zeros((), dtype=tb.float64)
    for k, leaf in enumerate(leaves):
        y = tb.reshape(tb.astype(leaf, tb.float64), (-1,))
        weights = tb.cos(tb.astype(tb.arange(len(y)), tb.float64) + k)
        total = total + tb.sum(weights * (y + tb.sin(y) / 2))
    return total
