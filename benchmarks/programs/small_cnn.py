"""A CNN on images of 28 by 28, which uses.py evaluates and trains with DP-SGD."""

from typing import NamedTuple

import tributary as tb
from tributary import float32, int64, nn, uint8


class Images(NamedTuple):
    image: uint8[None, 1, 28, 28]
    label: int64[None]


def first_weights():
    shapes = [(16, 1, 5, 5), (32, 16, 5, 5), (10, 512)]
    return [0.05 * tb.random.normal(shape) for shape in shapes]


def loss(w, batch):
    x = tb.astype(batch.image, float32) / 255
    for filters in w[:2]:
        x = nn.max_pool2d(nn.relu(nn.conv2d(x, filters)), 2)
    return nn.cross_entropy(nn.linear(tb.flatten(x, 1), w[2]), batch.label)


private = {"privacy": tb.privacy.dp_sgd(1.0, 1.1, 0.02)}

initialize, step, evaluate = tb.learning.fedavg(
    first_weights,
    loss,
    Images,
    client_optimizer=tb.optim.sgd(0.1),
    **(private if tb.param("private", False) else {"batch_size": 10, "steps": 1}),
)
