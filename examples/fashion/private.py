"""A perceptron on Fashion-MNIST with both protections: DP-SGD at each client, and a secure sum.

trib run private.py --data fashion.toml --rounds 100 --epsilon 3 --out private

It stops before the budget is passed. The last line has the accuracy and epsilon.
"""

from typing import NamedTuple

import tributary as tb
from tributary import float32, int64, nn, uint8

WIDTH = 64


class Clothes(NamedTuple):
    image: uint8[None, 28, 28]
    label: int64[None]


def weights():
    return {
        "hidden": tb.random.normal((WIDTH, 784)) / 28,
        "output": tb.random.normal((10, WIDTH)) / WIDTH**0.5,
        "bias": tb.zeros(10),
    }


def logits(w, batch):
    pixels = tb.flatten(tb.astype(batch.image, float32), 1) / 255 - 0.3
    return nn.linear(tb.tanh(nn.linear(pixels, w["hidden"])), w["output"], w["bias"])


def loss(w, batch):
    return nn.cross_entropy(logits(w, batch), batch.label)


def metrics(w, batch):
    return {"accuracy": tb.mean(tb.argmax(logits(w, batch), axis=1) == batch.label)}


initialize, step, evaluate = tb.learning.fedavg(
    weights,
    loss,
    data=Clothes,
    metrics=metrics,
    steps=10,
    client_optimizer=tb.optim.sgd(1.0),
    privacy=tb.privacy.dp_sgd(clip=1.0, noise=1.5, rate=0.04),
    secure_bound=10.0,
)
