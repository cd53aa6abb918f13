"""Trains a shared model with momentum that each client keeps from round to round.

So a client's state feeds each of its updates, and one that is lost or applied twice changes the
model.
"""

from typing import NamedTuple

import tributary as tb
from tributary import Clients, float32

FEATURES = 4
WIDTH = tb.param("width", 64)


class Rows(NamedTuple):
    x: float32[None, FEATURES]
    y: float32[None]


def loss(weights, rows):
    return tb.mean((tb.mean(tb.tanh(rows.x @ weights), axis=1) - rows.y) ** 2)


def train(weights, own, rows):
    shaken = weights + 0.01 * tb.random.normal((FEATURES, WIDTH))
    value, gradient = tb.value_and_grad(loss)(shaken, rows)
    return {"momentum": 0.9 * own["momentum"] + gradient, "visits": own["visits"] + 1}, value


@tb.computation
def initialize():
    zeros = tb.zeros((FEATURES, WIDTH))
    return {
        "weights": tb.federated_value(zeros, tb.SERVER),
        "own": tb.federated_eval(lambda: {"momentum": zeros, "visits": 0}, tb.CLIENTS),
    }


@tb.computation
def step(state, rows: Clients[Rows]):
    trained = tb.federated_map(train, tb.federated_broadcast(state["weights"]), state["own"], rows)
    own = tb.federated_map(lambda t: t[0], trained)
    change = tb.federated_mean(
        tb.federated_map(lambda o: o["momentum"] / (1 + tb.staleness()), own)
    )
    weights = tb.federated_map(lambda w, c: w - 0.05 * WIDTH * c, state["weights"], change)
    return {"weights": weights, "own": own}, {
        "loss": tb.federated_mean(tb.federated_map(lambda t: t[1], trained)),
        "visits": tb.federated_sum(tb.federated_map(lambda o: o["visits"], own)),
    }
