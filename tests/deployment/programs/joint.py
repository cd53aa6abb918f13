"""A bank and a shop add up the products of their columns, round after round."""

import tributary as tb
from tributary import Party, int64
from tributary.secret import reveal, share

STEPS = tb.param("steps", 1)
Rows = {"x": int64[None]}


@tb.computation
def initialize():
    return share(tb.zeros((), int64))


@tb.computation
def step(state, bank: Party[Rows], shop: Party[Rows]):
    a, b = share(bank)["x"], share(shop)["x"]
    for _ in range(STEPS):
        state = state + a @ b
    return state, {"total": reveal(state)}
