"""The algorithm of fedavg.py, written out. Start here to write one of your own.

Each round, every client of the cohort trains the server's model on its own rows, and the server
takes the mean of the results, weighted by the number of rows.
"""

from typing import NamedTuple

import tributary as tb
from tributary import Clients, float32, int64, nn

RATE = tb.param("rate", 0.1)
EPOCHS = tb.param("epochs", 2)


class Digits(NamedTuple):
    pixels: float32[None, 1, 8, 8]  # From 0 to 16.
    digit: int64[None]


def logits(w, pixels):
    x = nn.conv2d(pixels / 16, w["filters"], w["filter_bias"], padding=1)
    x = nn.max_pool2d(nn.relu(x), 2)
    return nn.linear(tb.flatten(x, 1), w["dense"], w["dense_bias"])


def loss(w, batch):
    return nn.cross_entropy(logits(w, batch.pixels), batch.digit)


def train_locally(w, data):
    for _ in range(EPOCHS):
        for batch in tb.batches(data, 16, shuffle=True):
            w = tb.tree_map(lambda p, g: p - RATE * g, w, tb.grad(loss)(w, batch))
    return w


def score(w, data):
    predicted = tb.argmax(logits(w, data.pixels), axis=1)
    return {"loss": loss(w, data), "accuracy": tb.mean(predicted == data.digit)}


def mean_over_rows(values, data):
    return tb.federated_mean(values, weight=tb.federated_map(lambda d: len(d.digit), data))


@tb.computation
def initialize():
    w = {
        "filters": 0.3 * tb.random.normal((16, 1, 3, 3)),
        "filter_bias": tb.zeros(16),
        "dense": 0.05 * tb.random.normal((10, 16 * 4 * 4)),
        "dense_bias": tb.zeros(10),
    }
    return tb.federated_value(w, tb.SERVER)


@tb.computation
def step(state, train: Clients[Digits]):
    w = tb.federated_broadcast(state)
    trained = tb.federated_map(train_locally, w, train)
    return mean_over_rows(trained, train), mean_over_rows(tb.federated_map(score, w, train), train)


@tb.computation
def evaluate(state, test: Clients[Digits]):
    return mean_over_rows(tb.federated_map(score, tb.federated_broadcast(state), test), test)
