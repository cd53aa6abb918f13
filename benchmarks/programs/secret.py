"""Each round repeats one operation on two parties' secrets, and reveals a sample of the result."""

import tributary as tb
from tributary import Party, float32, nn

WORKLOAD = tb.param("workload", "multiply")
SIZE = tb.param("size", 1000)
BATCH = tb.param("batch", 128)
REPEATS = tb.param("repeats", 10)

if WORKLOAD == "training":
    Left = {"x": float32[BATCH, 784], "labels": float32[BATCH, 10]}
    Right = {
        "w1": float32[SIZE, 784],
        "b1": float32[SIZE],
        "w2": float32[SIZE, SIZE],
        "b2": float32[SIZE],
        "w3": float32[10, SIZE],
        "b3": float32[10],
    }
else:
    Left = Right = {"x": float32[SIZE, SIZE]}


def loss(w, batch):
    hidden = nn.relu(nn.linear(batch["x"], w["w1"], w["b1"]))
    hidden = nn.relu(nn.linear(hidden, w["w2"], w["b2"]))
    return nn.cross_entropy(nn.linear(hidden, w["w3"], w["b3"]), batch["labels"])


OPERATIONS = {
    "multiply": lambda a, b: {"x": a["x"] * b["x"]},
    "matmul": lambda a, b: {"x": a["x"] @ b["x"]},
    "relu": lambda a, b: {"x": nn.relu(a["x"] - b["x"])},
    "training": lambda a, w: tb.tree_map(lambda x, g: x - 0.1 * g, w, tb.grad(loss)(w, a)),
}


@tb.computation
def initialize():
    return tb.federated_value(0, tb.SERVER)


@tb.computation
def step(state, left: Party[Left], right: Party[Right]):
    fixed, carried = tb.secret.share(left), tb.secret.share(right)
    for _ in range(REPEATS):
        carried = OPERATIONS[WORKLOAD](fixed, carried)
    result = carried["w3" if WORKLOAD == "training" else "x"]
    return state, {"sample": tb.secret.reveal(tb.reshape(result, (-1,))[:100])}
