"""FedAvg of the model that training.py exports beside a copy of this file."""

from typing import NamedTuple

import tributary as tb
from tributary import float32, int64, nn, uint8

RATE = tb.param("rate", 0.05)
model = tb.load_onnx("model.onnx")


class Examples(NamedTuple):
    image: uint8[None, 28, 28]
    label: int64[None]


def logits(w, batch):
    return model(w, tb.astype(batch.image, float32) / 255)


initialize, step, evaluate = tb.learning.fedavg(
    model.weights,
    lambda w, batch: nn.cross_entropy(logits(w, batch), batch.label),
    Examples,
    metrics=lambda w, batch: {"accuracy": tb.mean(tb.argmax(logits(w, batch), 1) == batch.label)},
    train_metrics=False,
    batch_size=tb.param("batch", 10),
    client_optimizer=(tb.optim.adam if tb.param("optimizer", "sgd") == "adam" else tb.optim.sgd)(
        RATE
    ),
)
