"""Sends one tensor of `size` int32s to a client, and one back. Each end checks every element."""

import tributary as tb
from tributary import Clients, int32

SIZE = tb.param("size", 1000)


def counting(start):
    return tb.arange(SIZE, dtype=int32) + start


def answer(sent, start):
    return {"intact": int32(tb.all(sent == counting(start))), "reply": sent + 1}


@tb.computation
def main(start: tb.Server[int32], expected: Clients[int32]):
    sent = tb.federated_broadcast(tb.federated_map(counting, start))
    back = tb.federated_sum(tb.federated_map(answer, sent, expected))
    return tb.federated_map(
        lambda b, s: {"out": b["intact"] == 1, "back": tb.all(b["reply"] == counting(s + 1))},
        back,
        start,
    )
