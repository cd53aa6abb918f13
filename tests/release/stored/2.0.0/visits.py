import tributary as tb
from tributary import Clients, int64


@tb.computation
def initialize():
    seen = tb.federated_eval(lambda: 0, tb.CLIENTS)
    return {"total": tb.federated_value(0, tb.SERVER), "seen": seen}


@tb.computation
def step(state, wards: Clients[{"beds": int64[None]}]):
    seen = tb.federated_map(lambda n, w: n + tb.sum(w["beds"]), state["seen"], wards)
    total = tb.federated_map(tb.add, state["total"], tb.federated_sum(seen))
    return {"total": total, "seen": seen}, {"total": total}
