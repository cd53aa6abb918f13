"""Each round, every client changes the model a little, and the server takes their secure mean."""

import tributary as tb
from tributary import Clients, float32

SIZE = tb.param("size", 1_000_000)


@tb.computation
def initialize():
    return tb.federated_value(tb.zeros(SIZE), tb.SERVER)


@tb.computation
def step(state, x: Clients[float32]):
    changed = tb.federated_map(lambda w, x: w / 2 + x, tb.federated_broadcast(state), x)
    mean = tb.federated_secure_mean(changed, 8.0)
    return mean, {"first": tb.federated_map(lambda w: w[0], mean)}
