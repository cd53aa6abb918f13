"""The mean and the sample deviation of patients' ages, without any site giving up a row.

The deviation needs the mean, so the compiler makes two stages: see `trib explain`.
"""

from typing import NamedTuple

import tributary as tb
from tributary import Clients, float64


class Patients(NamedTuple):
    age: float64[None]


@tb.computation
def main(heart: Clients[Patients]):
    rows = tb.federated_sum(tb.federated_map(lambda p: len(p.age), heart))
    total = tb.federated_sum(tb.federated_map(lambda p: tb.sum(p.age), heart))
    mean = tb.federated_map(lambda t, n: t / n, total, rows)

    squares = tb.federated_map(
        lambda p, m: tb.sum((p.age - m) ** 2), heart, tb.federated_broadcast(mean)
    )
    deviation = tb.federated_map(lambda s, n: tb.sqrt(s / (n - 1)), tb.federated_sum(squares), rows)
    return {"rows": rows, "mean": mean, "deviation": deviation}
