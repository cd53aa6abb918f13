"""Optimisers, for clients and for the server. A rate is a number, or a schedule."""

import math
from collections.abc import Callable
from typing import NamedTuple

import tributary as tb
from tributary import _trees


class Optimizer(NamedTuple):
    init: Callable  # init(weights) gives a state.
    update: Callable  # update(weights, gradient, state) gives the next weights and state.


class _ByStep(NamedTuple):
    schedule: Callable


def by_step(schedule):
    """Makes a schedule follow an optimiser's steps, counted from 1, in place of the rounds."""
    assert callable(schedule), "by_step takes a schedule, such as cosine_decay(0.1, 1000)"
    return _ByStep(schedule)


def _scheduled(rate, init, update):
    """Makes an optimiser of `update(w, gradient, state, now)`, where `now` is the present rate."""
    if not isinstance(rate, _ByStep):

        def in_round(w, gradient, state):
            return update(
                w, gradient, state, float(rate(tb.round_number()) if callable(rate) else rate)
            )

        return Optimizer(init, in_round)

    def in_step(w, gradient, state):
        steps = int(state["steps"]) + 1
        w, state = update(w, gradient, state, float(rate.schedule(steps)))
        return w, {**state, "steps": steps}

    return Optimizer(lambda w: {**init(w), "steps": 0}, in_step)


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

    def update(w, gradient, state, now):
        direction = _decayed(gradient, w, weight_decay)
        if momentum is not None:
            state = {"velocity": push(state["velocity"], direction)}
            direction = push(state["velocity"], direction) if nesterov else state["velocity"]
        return _descend(w, direction, now), state

    return _scheduled(rate, lambda w: {} if momentum is None else {"velocity": _filled(w)}, update)


def _adam(rate, b1, b2, eps, bias_correction, decay):
    def update(w, gradient, state, now):
        w, gradient = decay(w, gradient, now)
        steps = int(state["steps"]) + 1
        mean = _average(state["mean"], gradient, b1)
        square = _average(state["square"], tb.tree_map(tb.square, gradient), b2)
        first, second = (1 - b1**steps, math.sqrt(1 - b2**steps)) if bias_correction else (1, 1)
        w = _descend(w, _scaled(mean, square, eps * second), now * second / first)
        return w, {"steps": steps, "mean": mean, "square": square}

    return _scheduled(
        rate, lambda w: {"steps": 0, "mean": _filled(w), "square": _filled(w)}, update
    )


def adam(rate=0.001, b1=0.9, b2=0.999, eps=1e-8, weight_decay=None, bias_correction=True):
    """As torch.optim.Adam. FedAdam, in Reddi et al. (2021), has no bias correction."""

    def decay(w, gradient, _):
        return w, _decayed(gradient, w, weight_decay)

    return _adam(rate, b1, b2, eps, bias_correction, decay)


def adamw(rate=0.001, b1=0.9, b2=0.999, eps=1e-8, weight_decay=0.01):
    """As torch.optim.AdamW: the decay does not go through the averages."""

    def decay(w, gradient, now):
        return w if weight_decay is None else _descend(w, w, now * weight_decay), gradient

    return _adam(rate, b1, b2, eps, True, decay)


def adagrad(rate=0.01, eps=1e-10, initial=0.0, weight_decay=None):
    """As torch.optim.Adagrad."""

    def update(w, gradient, state, now):
        gradient = _decayed(gradient, w, weight_decay)
        square = tb.tree_map(lambda v, g: v + g * g, state["square"], gradient)
        return _descend(w, _scaled(gradient, square, eps), now), {"square": square}

    return _scheduled(rate, lambda w: {"square": _filled(w, initial)}, update)


def yogi(rate=0.01, b1=0.9, b2=0.99, eps=1e-3, initial=None):
    """FedYogi's optimiser (Reddi et al., 2021). The second moment starts at `initial` or eps²."""
    start = eps * eps if initial is None else initial

    def move(v, g):
        return v - (1 - b2) * g * g * tb.sign(v - g * g)

    def update(w, gradient, state, now):
        mean = _average(state["mean"], gradient, b1)
        square = tb.tree_map(move, state["square"], gradient)
        return _descend(w, _scaled(mean, square, eps), now), {"mean": mean, "square": square}

    return _scheduled(rate, lambda w: {"mean": _filled(w), "square": _filled(w, start)}, update)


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
    assert not isinstance(rate, _ByStep), "put by_step outside, as in by_step(warmup(rate, 100))"
    return lambda number: (rate(number) if callable(rate) else rate) * min(number / rounds, 1.0)
