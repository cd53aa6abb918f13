import tributary as tb
from tributary import Clients, int64

table = tb.bfloat16(tb.arange(2_200_000) % 16 * 2)


@tb.computation
def main(wards: Clients[{"beds": int64[None]}]):
    return tb.federated_sum(tb.federated_map(lambda w: tb.sum(tb.float32(table[w["beds"]])), wards))
