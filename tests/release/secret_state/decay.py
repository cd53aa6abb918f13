"""`run/` is what release 1.0 stored after `trib run decay.py --arg 'x=[3,-8]' --rounds 3`."""

import tributary as tb
from tributary import Clients, float64, int32, int64
from tributary.secret import reveal, share


@tb.computation
def initialize():
    ones = {"n": tb.ones((), int64), "odd": False, "k": tb.ones((), int32)}
    w = share(tb.full((2,), -5e11, dtype=float64))
    return {"w": tb.where(tb.arange(2) == 0, -float("inf"), w), **share(ones)}


@tb.computation
def step(state, x: Clients[float64]):
    added = tb.where(tb.arange(2) == 1, share(x, 0) * share(x, 1), 0.0)
    return {
        "w": state["w"] + added,
        "n": state["n"] * -100_000,
        "odd": ~state["odd"],
        "k": state["k"] * -1000,
    }, {}


@tb.computation
def evaluate(state):
    w, n = state["w"], state["n"]
    return reveal((tb.isinf(w), w[1] / 2, n, n < 0, state["odd"], state["k"] // 7))
