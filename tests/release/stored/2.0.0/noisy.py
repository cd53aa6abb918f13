import tributary as tb
from tributary import Clients, int64


@tb.computation
def main(heart: Clients[{"age": int64[None]}]):
    noisy = tb.federated_map(lambda rows: tb.privacy.sum(rows["age"], 100.0, 2.0), heart)
    return tb.federated_sum(noisy)
