"""DP-SGD on the perceptron of mlp.py, at one client. A round is an epoch."""

import mlp
import tributary as tb


def metrics(layers, batch):
    return {"accuracy": mlp.accuracy(layers, batch)}


initialize, step, evaluate = tb.learning.fedavg(
    lambda: [mlp.dense(784, mlp.WIDTH), mlp.dense(mlp.WIDTH, mlp.WIDTH), mlp.dense(mlp.WIDTH, 10)],
    mlp.loss,
    mlp.Examples,
    metrics=metrics,
    client_optimizer=tb.optim.sgd(tb.param("step_size", 0.5)),
    privacy=tb.privacy.dp_sgd(tb.param("clip", 1.0), tb.param("noise", 1.1), mlp.RATE),
)
