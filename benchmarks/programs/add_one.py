"""Each client adds 1 to the model, and the server takes the mean."""

import tributary as tb

SIZE = tb.param("size", 1000)


@tb.computation
def initialize():
    return tb.federated_eval(lambda: tb.zeros(SIZE), tb.SERVER)


@tb.computation
def step(state):
    mean = tb.federated_mean(tb.federated_map(lambda w: w + 1, tb.federated_broadcast(state)))
    return mean, {"last": tb.federated_map(lambda w: w[-1], mean)}
