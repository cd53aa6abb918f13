"""Federated averaging on handwritten digits: a model, a loss and one call.

by_hand.py writes the same algorithm out.
"""

from typing import NamedTuple

import tributary as tb
from tributary import float32, int64, nn


class Digits(NamedTuple):
    pixels: float32[None, 1, 8, 8]  # From 0 to 16.
    digit: int64[None]


def first_weights():
    return {
        "filters": 0.3 * tb.random.normal((16, 1, 3, 3)),
        "filter_bias": tb.zeros(16),
        "dense": 0.05 * tb.random.normal((10, 16 * 4 * 4)),
        "dense_bias": tb.zeros(10),
    }


def logits(w, pixels):
    x = nn.conv2d(pixels / 16, w["filters"], w["filter_bias"], padding=1)
    x = nn.max_pool2d(nn.relu(x), 2)
    return nn.linear(tb.flatten(x, 1), w["dense"], w["dense_bias"])


def loss(w, batch):
    return nn.cross_entropy(logits(w, batch.pixels), batch.digit)


def metrics(w, batch):
    return {"accuracy": tb.mean(tb.argmax(logits(w, batch.pixels), axis=1) == batch.digit)}


initialize, step, evaluate = tb.learning.fedavg(
    first_weights,
    loss,
    data=Digits,
    metrics=metrics,
    batch_size=16,
    epochs=tb.param("epochs", 2),
    client_optimizer=tb.optim.sgd(tb.param("rate", 0.1)),
)
