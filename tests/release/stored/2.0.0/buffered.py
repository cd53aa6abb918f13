import tributary as tb
from tributary import Clients, int64


@tb.computation
def initialize():
    return tb.federated_value(0, tb.SERVER)


@tb.computation
def step(state, wards: Clients[{"beds": int64[None]}]):
    sent = tb.federated_broadcast(state)
    late = tb.federated_map(lambda _: tb.staleness(), sent)
    now = tb.federated_sum(tb.federated_map(tb.add, sent, late))
    return tb.federated_map(lambda n: n + 1, state), {"now": now, "late": tb.federated_sum(late)}
