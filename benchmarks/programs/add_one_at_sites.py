"""Each site adds its one row to the model, and the server takes the mean."""

from typing import NamedTuple

import tributary as tb
from tributary import Clients, float32

SIZE = tb.param("size", 1000)


class Rows(NamedTuple):
    x: float32[None]


@tb.computation
def initialize():
    return tb.federated_eval(lambda: tb.zeros(SIZE), tb.SERVER)


@tb.computation
def step(state, rows: Clients[Rows]):
    own = tb.federated_map(lambda w, r: w + tb.sum(r.x), tb.federated_broadcast(state), rows)
    mean = tb.federated_mean(own)
    return mean, {"last": tb.federated_map(lambda w: w[-1], mean)}
