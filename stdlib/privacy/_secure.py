"""Secure sums of numbers, as sums of 64-bit integers that the runtime masks."""

import math

import tributary as tb
from tributary import _trees, float64, int64

# The most rows of a client, where they are a weight or are counted.
MAX_ROWS = 2**24
_LARGEST = 0x7FFF_FFFF_FFFF_FFFF
# The words of a float in a precise sum, or under a bound that only a run knows.
_WORDS = 4
# A word has 62 bits, minus those that the number of clients takes. This many remain with the
# largest cohort.
_LEAST_WORD_BITS = 38
# The bits after the point that a float32 keeps in a sum without weights.
_FLOAT32_BITS = 45


def _is_float(x):
    return tb.isdtype(x.dtype, "real floating")


def _step(bound):
    """Returns the power of two in whose units the total of all clients has at most 62 bits."""
    most = tb.maximum(tb.astype(bound, float64), 1e-200) * tb.maximum(tb.population_size(), 1)
    return (tb.nextafter(most, float64(tb.inf)) - most) / 2**9


def _whole(bound):
    return tb.astype(tb.minimum(bound, 2.0**63 - 1024) if _is_float(bound) else bound, int64)


def _bounds(bound, like):
    """Returns a bound for each array of `like`, by its path."""
    spread = _trees.flatten(_trees.spread(bound, like, "bound"))
    return {
        path: tb.asarray(b, float64 if isinstance(b, float) else None) for path, b in spread.items()
    }


def _check(path, x, bound, is_exempt=False):
    assert x.dtype != tb.bool, "a sum cannot add booleans; count them with tb.astype(x, int64)"
    assert tb.all((bound >= 0) & (bound < 1e300)), "a bound must be finite and not negative"
    if _is_float(x):
        # A float32 that was typed with the same digits as the bound may be just above it.
        fits = tb.abs(x) <= tb.astype(tb.minimum(bound, tb.finfo(x.dtype).max), x.dtype)
    else:
        fits = (tb.astype(x, int64) <= _whole(bound)) & (tb.astype(x, int64) >= -_whole(bound))
    name = f"'{path}'" if path else "a value"
    assert is_exempt or tb.all(fits), f"{name} is NaN, or past its bound of {bound} in a secure sum"


def _steps(bound, count):
    """Returns each word's unit. A word holds what is left after rounding to the unit before it."""
    steps = [_step(bound)]
    for _ in range(count - 1):
        steps.append(_step(steps[-1] / 2))
    return steps


def _to_words(x, steps):
    """Splits a float64 into words, and also returns the remainder that they leave out."""
    words = []
    for step in steps:
        whole = tb.round(x * (1 / step))
        words.append(tb.astype(whole, int64))
        x -= whole * step
    return words, x


def _from_words(words, steps):
    """Joins words into a float. Carries are done in integers, so that no digits cancel."""
    carry, total = 0, 0
    for i in range(len(steps) - 1, 0, -1):
        ratio = tb.astype(steps[i - 1] / steps[i], int64)
        word = words[i] + carry
        carry = (word + ratio // 2) // ratio
        total += tb.astype(word - carry * ratio, float64) * steps[i]
    return total + tb.astype(words[0] + carry, float64) * steps[0]


def _units(bound, dtype, float32_bits):
    """Returns the units of enough words to keep that many fraction bits, whatever the bound."""
    bits = float32_bits if dtype in (tb.float32, tb.bfloat16, tb.float16) else 62
    if not tb.ops.is_constant(bound):
        steps = _steps(bound, _WORDS)
        assert tb.all(steps[-1] <= 2.0**-bits * tb.maximum(tb.population_size(), 1)), (
            f"a bound of {bound} would cost a secure sum its digits; give a smaller one"
        )
        return steps
    excess = math.log2(min(max(1.0, float(tb.max(bound))), 1e300)) + bits - 62
    return _steps(bound, 1 + max(math.ceil(excess / _LEAST_WORD_BITS), 0))


def _encode(x, steps):
    return _to_words(tb.astype(x, float64), steps)[0] if _is_float(x) else tb.astype(x, int64)


def _decode(words, like, bound, steps, clients):
    if _is_float(like):
        return tb.astype(_from_words(words, steps), like.dtype)
    assert tb.all(_whole(bound) <= _LARGEST // max(int(clients), 1)), (
        f"a secure sum of {clients} clients with a bound of {bound} could overflow 64 bits"
    )
    total = tb.astype(words, like.dtype)
    assert tb.all(tb.astype(total, int64) == words), f"a secure sum overflows its {like.dtype}"
    return total


def _total(x, prepare, bounds, dtypes, float32_bits, finish):
    """`finish` of the sum of `prepare`, which gives a flat dict of arrays within `bounds`.

    `dtypes` are those of the values that the arrays were made from.
    """
    like = tb.ops.placeholder(tb.federated_map(prepare, x))

    def steps(path):
        return _units(bounds[path], dtypes[path], float32_bits) if _is_float(like[path]) else None

    def encode(x):
        return {path: _encode(y, steps(path)) for path, y in prepare(x).items()}, int64(1)

    def decode(total):
        words, clients = total
        return finish({k: _decode(words[k], like[k], bounds[k], steps(k), clients) for k in like})

    return tb.federated_map(decode, tb.ops.secure_sum(tb.federated_map(encode, x)))


def _dtypes(like):
    return {path: y.dtype for path, y in _trees.flatten(like).items()}


def sum(x, bound):
    x = tb.federated_zip(x)
    like = tb.ops.placeholder(x)
    bounds = _bounds(bound, like)

    def prepare(x):
        flat = _trees.flatten(x)
        for path, y in flat.items():
            _check(path, y, bounds[path])
        return flat

    return _total(
        x, prepare, bounds, _dtypes(like), _FLOAT32_BITS, lambda totals: _trees.refill(like, totals)
    )


def precise_sum(x, bound):
    """The secure sum of float64 arrays in several words, and a bound on each element's error.

    The sum is exact, but for its own rounding, unless `bound` is some 40 orders above a value.
    """
    bound = tb.asarray(bound, float64)
    assert bound < 1e300, "the secure_bound is too large to compute with"

    def encode(x):
        assert tb.all(tb.abs(x) <= bound), "a total is NaN, or past what the secure_bound allows"
        words, rest = _to_words(x, _steps(bound, _WORDS))
        # A last word marks the values that have digits below all the others.
        return tb.stack([*words, tb.astype(rest != 0, int64)])

    def decode(words):
        steps = _steps(bound, _WORDS)
        return (
            tb.tree_map(lambda w: _from_words(w, steps), words),
            tb.tree_map(lambda w: tb.astype(w[-1], float64) * steps[-1], words),
        )

    words = tb.federated_map(lambda x: tb.tree_map(encode, x), x)
    return tb.federated_map(decode, tb.ops.secure_sum(words))


def weighted(x, bound, weight, max_weight, divide, float32_bits=31):
    """`divide(total, total_weight)` for each array. A client without weight adds nothing.

    Dividing by rows shrinks the rounding too, so a model's update needs few bits and one word.
    """
    like = tb.ops.placeholder(tb.federated_zip(x))
    bounds = _bounds(bound, like)
    most = tb.asarray(max_weight, float64)
    # No path starts with a dot.
    scaled_bounds = {
        ".weight": most,
        **{k: tb.astype(b, float64) * most for k, b in bounds.items()},
    }

    def prepare(pair):
        w = tb.astype(pair[1], float64)
        assert w.ndim == 0, "a client's weight must be one number"
        assert 0 <= w <= most, f"a weight is negative, NaN, or past its bound: max_weight is {most}"
        scaled = {".weight": w}
        for path, y in _trees.flatten(pair[0]).items():
            _check(path, y, bounds[path], w == 0)
            scaled[path] = tb.where(w > 0, tb.astype(y, float64) * w, 0)
        return scaled

    def finish(totals):
        means = {
            path: tb.astype(
                divide(totals[path], totals[".weight"]), y.dtype if _is_float(y) else float64
            )
            for path, y in _trees.flatten(like).items()
        }
        return _trees.refill(like, means)

    dtypes = {".weight": float64, **_dtypes(like)}
    return _total(tb.federated_zip(x, weight), prepare, scaled_bounds, dtypes, float32_bits, finish)


def mean(x, bound, weight, max_weight):
    def divide(total, weight):
        assert weight > 0, (
            "federated_secure_mean has nothing to divide by: there are no clients, or no weight"
        )
        return total / weight

    if weight is None:
        assert max_weight is None, "max_weight has no effect without a weight"
        return weighted(x, bound, tb.federated_value(1.0, tb.CLIENTS), 1, divide, _FLOAT32_BITS)
    return weighted(x, bound, weight, MAX_ROWS if max_weight is None else max_weight, divide)


def sum_if(x, bound):
    """A secure sum, or a plain one if there is no bound."""
    return tb.federated_sum(x) if bound is None else sum(x, bound)


def over_rows(bound):
    """Turns a bound on one row's value into a bound on a client's total. None stays None."""
    return None if bound is None else float(bound) * MAX_ROWS
