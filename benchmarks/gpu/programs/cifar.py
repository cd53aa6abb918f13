"""FedAvg with the CNN of pfl-research's CIFAR-10 benchmark."""

import tributary as tb
from tributary import float32, nn

WIDTH = tb.param("width", 32)


def layer(*shape):
    fan_in = shape[1] if len(shape) == 2 else shape[1] * 9
    return {"weight": tb.random.normal(shape) * fan_in**-0.5, "bias": tb.zeros(shape[0])}


def first_weights():
    return [
        layer(WIDTH, 3, 3, 3),
        layer(2 * WIDTH, WIDTH, 3, 3),
        layer(4 * WIDTH, 2 * WIDTH * 14 * 14),
        layer(10, 4 * WIDTH),
    ]


def loss(w, batch):
    x = nn.relu(nn.conv2d(tb.astype(batch.image, float32) / 255, **w[0]))
    x = nn.dropout(nn.max_pool2d(nn.relu(nn.conv2d(x, **w[1])), 2), 0.25)
    x = nn.dropout(nn.relu(nn.linear(tb.flatten(x, 1), **w[2])), 0.5)
    return nn.cross_entropy(nn.linear(x, **w[3]), batch.label)


initialize, step, _ = tb.learning.fedavg(
    first_weights,
    loss,
    batch_size=tb.param("batch", 10),
    client_optimizer=tb.optim.sgd(tb.param("rate", 0.1)),
)
