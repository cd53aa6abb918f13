"""Optimisers, for clients and for the server. A rate is a number, or a function of the round."""

import math
from typing import Any, NamedTuple

import tributary as tb
from tributary import _trees


class Optimizer(NamedTuple):
    init: Any  # init(weights) gives a state.
    update: Any  # update(weights, gradient, state) gives the next weights and state.


def _now(rate):
    return float(rate(tb.round_number()) if callable(rate) else rate)


def _filled(w, value=0.0):
    # State that will hold a secret gradient must start as a secret, so that its type does not
    # change.
    return tb.tree_map(
        lambda x: x * 0 + value if tb.secret.is_secret(x) else tb.full_like(x, value), w
    )


def _decayed(gradient, w, weight_decay):
    if weight_decay is None:
        return gradient
    return tb.tree_map(lambda g, x: g + weight_decay * x, gradient, w)


def _average(old, new, keep):
    return tb.tree_map(lambda a, b: keep * a + (1 - keep) * b, old, new)


def _descend(w, direction, rate):
    return tb.tree_map(lambda x, d: x - rate * d, w, direction)


def _root(square):
    # A secret square below one unit is rounded to zero, which would make the step huge.
    return tb.sqrt(
        square + 0.5 ** tb.secret.fraction_bits() if tb.secret.is_secret(square) else square
    )


def _scaled(mean, square, eps):
    return tb.tree_map(lambda m, v: m / (_root(v) + eps), mean, square)


def sgd(rate, momentum=None, weight_decay=None, nesterov=False):
    """As torch.optim.SGD."""
    assert not nesterov or (momentum is not None and momentum != 0), "nesterov needs a momentum"

    def push(velocity, gradient):
        return tb.tree_map(lambda v, g: momentum * v + g, velocity, gradient)

    def update(w, gradient, state):
        direction = _decayed(gradient, w, weight_decay)
        if momentum is not None:
            state = {"velocity": push(state["velocity"], direction)}
            direction = push(state["velocity"], direction) if nesterov else state["velocity"]
        return _descend(w, direction, _now(rate)), state

    return Optimizer(lambda w: {} if momentum is None else {"velocity": _filled(w)}, update)


def adam(rate=0.001, b1=0.9, b2=0.999, eps=1e-8, weight_decay=None, bias_correction=True):
    """As torch.optim.Adam. FedAdam, in Reddi et al. (2021), has no bias correction."""

    def update(w, gradient, state):
        gradient = _decayed(gradient, w, weight_decay)
        steps = int(state["steps"]) + 1
        mean = _average(state["mean"], gradient, b1)
        square = _average(state["square"], tb.tree_map(tb.square, gradient), b2)
        first, second = (1 - b1**steps, math.sqrt(1 - b2**steps)) if bias_correction else (1, 1)
        w = _descend(w, _scaled(mean, square, eps * second), _now(rate) * second / first)
        return w, {"steps": steps, "mean": mean, "square": square}

    return Optimizer(lambda w: {"steps": 0, "mean": _filled(w), "square": _filled(w)}, update)


def adamw(rate=0.001, b1=0.9, b2=0.999, eps=1e-8, weight_decay=0.01):
    """As torch.optim.AdamW: the decay does not go through the averages."""
    plain = adam(rate, b1, b2, eps)
    if weight_decay is None:
        return plain

    def update(w, gradient, state):
        return plain.update(_descend(w, w, _now(rate) * weight_decay), gradient, state)

    return Optimizer(plain.init, update)


def adagrad(rate=0.01, eps=1e-10, initial=0.0, weight_decay=None):
    """As torch.optim.Adagrad."""

    def update(w, gradient, state):
        gradient = _decayed(gradient, w, weight_decay)
        square = tb.tree_map(lambda v, g: v + g * g, state["square"], gradient)
        return _descend(w, _scaled(gradient, square, eps), _now(rate)), {"square": square}

    return Optimizer(lambda w: {"square": _filled(w, initial)}, update)


def yogi(rate=0.01, b1=0.9, b2=0.99, eps=1e-3, initial=None):
    """FedYogi's optimiser (Reddi et al., 2021). The second moment starts at `initial` or eps²."""
    start = eps * eps if initial is None else initial

    def move(v, g):
        return v - (1 - b2) * g * g * tb.sign(v - g * g)

    def update(w, gradient, state):
        mean = _average(state["mean"], gradient, b1)
        square = tb.tree_map(move, state["square"], gradient)
        return _descend(w, _scaled(mean, square, eps), _now(rate)), {"mean": mean, "square": square}

    return Optimizer(lambda w: {"mean": _filled(w), "square": _filled(w, start)}, update)


def clip_by_norm(tree, limit):
    """Scales `tree` down, if need be, so that its norm as one vector is at most `limit`."""
    length = _trees.norm(tree)
    scale = tb.where(length > limit, limit / length, 1)
    return tb.tree_map(lambda x: x * tb.astype(scale, x.dtype), tree)


def clipped(optimizer, norm=None, value=None):
    """Wraps `optimizer` to clip each gradient element to ±`value`, and its norm to `norm`."""
    assert norm is not None or value is not None, "clipped needs a norm or a value"

    def update(w, gradient, state):
        if value is not None:
            gradient = tb.tree_map(lambda g: tb.clip(g, -value, value), gradient)
        return optimizer.update(
            w, gradient if norm is None else clip_by_norm(gradient, norm), state
        )

    return Optimizer(optimizer.init, update)


def exponential_decay(rate, factor, every=1):
    """`rate` in round 1, multiplied by `factor` after each `every` rounds."""
    return lambda number: rate * float(factor) ** ((number - 1) // every)


def linear_decay(rate, rounds, final=0.0):
    """Moves the rate linearly from `rate` in round 1 to `final` after `rounds` rounds."""
    return lambda number: rate + (final - rate) * min((number - 1) / rounds, 1.0)


def cosine_decay(rate, rounds, final=0.0):
    """Like `linear_decay`, but follows half a cosine."""
    angle = linear_decay(0.0, rounds, math.pi)
    return lambda number: final + (rate - final) * (1 + math.cos(angle(number))) / 2


def warmup(rate, rounds):
    """Multiplies `rate`, which may be a schedule, by a factor that reaches 1 in round `rounds`."""
    return lambda number: (rate(number) if callable(rate) else rate) * min(number / rounds, 1.0)
