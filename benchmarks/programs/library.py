"""The model and the algorithm of mlp.py, through tb.learning."""

import mlp
import tributary as tb

initialize, step, evaluate = tb.learning.fedavg(
    mlp.first_layers,
    mlp.loss,
    mlp.Examples,
    metrics=lambda layers, batch: {"accuracy": mlp.accuracy(layers, batch)},
    train_metrics=False,
    batch_size=mlp.BATCH,
    client_optimizer=tb.optim.sgd(mlp.RATE),
)
