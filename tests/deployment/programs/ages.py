"""Adds up ages in each round. A client whose first age is -N never ends round N."""

from typing import NamedTuple

import tributary as tb
from tributary import Clients, int64


class Patients(NamedTuple):
    age: int64[None]


def total(patients):
    if patients.age[0] == -tb.round_number():
        print("stalling")
    spins = 0
    while patients.age[0] == -tb.round_number():
        spins += 1
    return tb.sum(patients.age) + spins


@tb.computation
def initialize():
    return tb.federated_value(0, tb.SERVER)


@tb.computation
def step(state, heart: Clients[Patients]):
    added = tb.federated_sum(tb.federated_map(total, heart))
    return tb.federated_map(lambda s, a: s + a, state, added), added
