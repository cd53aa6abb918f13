"""FedAvg with ResNet-18 for images of 32 by 32, with GroupNorm."""

import tributary as tb
from tributary import float32, nn

WIDTH = tb.param("width", 64)
# Each block's input channels, output channels and stride.
BLOCKS = [(1, 1, 1), (1, 1, 1), (1, 2, 2), (2, 2, 1), (2, 4, 2), (4, 4, 1), (4, 8, 2), (8, 8, 1)]


def unit(inputs, outputs, side):
    filters = tb.random.normal((outputs, inputs, side, side)) * (inputs * side * side) ** -0.5
    return [filters, tb.ones(outputs), tb.zeros(outputs)]


def block(inputs, outputs, stride):
    shortcut = [unit(inputs, outputs, 1)] if stride > 1 else []
    return [unit(inputs, outputs, 3), unit(outputs, outputs, 3), *shortcut]


def first_weights():
    return {
        "stem": unit(3, WIDTH, 3),
        "blocks": [block(a * WIDTH, b * WIDTH, stride) for a, b, stride in BLOCKS],
        "head": [tb.random.normal((10, 8 * WIDTH)) * 0.01, tb.zeros(10)],
    }


def convolve(x, w, stride=1):
    y = nn.conv2d(x, w[0], stride=stride, padding=w[0].shape[2] // 2)
    return nn.group_norm(y, 2, w[1], w[2])


def loss(w, batch):
    x = nn.relu(convolve(tb.astype(batch.image, float32) / 255, w["stem"]))
    for units, (_, _, stride) in zip(w["blocks"], BLOCKS, strict=True):
        y = convolve(nn.relu(convolve(x, units[0], stride)), units[1])
        x = nn.relu(y + (convolve(x, units[2], stride) if stride > 1 else x))
    return nn.cross_entropy(nn.linear(tb.mean(x, (2, 3)), *w["head"]), batch.label)


initialize, step, _ = tb.learning.fedavg(
    first_weights,
    loss,
    batch_size=tb.param("batch", 64),
    client_optimizer=tb.optim.sgd(tb.param("rate", 0.01)),
)
