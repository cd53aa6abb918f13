"""The mean of ten random numbers from each client."""

import tributary as tb


@tb.computation
def initialize():
    return tb.federated_value(tb.zeros(10), tb.SERVER)


@tb.computation
def step(state):
    return tb.federated_mean(tb.federated_eval(lambda: tb.random.uniform((10,)), tb.CLIENTS)), {}
