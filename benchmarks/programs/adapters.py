"""FedAvg of the adapters of the model that adapters.py converts beside a copy of this file."""

import tributary as tb
from tributary import nn

model = tb.load_onnx("model.onnx")


def loss(w, batch):
    scores, w = model.train(w, batch.tokens[:, :-1])
    return nn.cross_entropy(tb.moveaxis(scores, -1, 1), batch.tokens[:, 1:]), w


initialize, step, _ = tb.learning.fedavg(
    model.weights, loss, batch_size=tb.param("batch", 8), client_optimizer=tb.optim.adam(0.002)
)
