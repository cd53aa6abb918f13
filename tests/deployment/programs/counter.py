"""The server and each client count the rounds, so the two numbers differ only if state is lost."""

from typing import NamedTuple

import tributary as tb
from tributary import Clients, int64


class Patients(NamedTuple):
    age: int64[None]


@tb.computation
def initialize():
    return {"n": tb.federated_value(0, tb.SERVER), "own": tb.federated_eval(lambda: 0, tb.CLIENTS)}


@tb.computation
def step(state, heart: Clients[Patients]):
    own = tb.federated_map(lambda count, rows: count + 1, state["own"], heart)
    n = tb.federated_map(lambda count: count + 1, state["n"])
    return {"n": n, "own": own}, {"server": n, "client": tb.federated_min(own)}


@tb.computation
def evaluate(state):
    return tb.federated_min(state["own"])
