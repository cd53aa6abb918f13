"""FedAvg of the model that families.py converts beside a copy of this file."""

import tributary as tb
from tributary import float32, nn, uint8

model = tb.load_onnx("model.onnx")


def scored(w, batch):
    x = batch.image
    scores = model(w, tb.astype(x, float32) / 255 if x.dtype == uint8 else x)
    return scores, batch.label.reshape(-1, *scores.shape[2:])


def metrics(w, batch):
    scores, labels = scored(w, batch)
    return {"accuracy": tb.mean(tb.argmax(scores, 1) == labels)}


initialize, step, evaluate = tb.learning.fedavg(
    model.weights,
    lambda w, batch: nn.cross_entropy(*scored(w, batch)),
    metrics=metrics,
    train_metrics=False,
    batch_size=tb.param("batch", 10),
    client_optimizer=tb.optim.sgd(tb.param("rate", 0.05)),
)
