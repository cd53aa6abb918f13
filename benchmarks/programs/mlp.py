"""FedAvg on Fashion-MNIST with a 784-200-200-10 perceptron."""

from typing import NamedTuple

import tributary as tb
from tributary import Clients, float32, int64, nn, uint8

WIDTH = tb.param("width", 200)
BATCH = tb.param("batch", 10)
RATE = tb.param("rate", 0.05)


class Examples(NamedTuple):
    image: uint8[None, 28, 28]
    label: int64[None]


def dense(inputs, outputs):
    """A layer drawn as PyTorch draws an nn.Linear."""
    bound = inputs**-0.5
    return {
        "weight": bound * (2 * tb.random.uniform((outputs, inputs)) - 1),
        "bias": bound * (2 * tb.random.uniform((outputs,)) - 1),
    }


def first_layers():
    return [dense(784, WIDTH), dense(WIDTH, WIDTH), dense(WIDTH, 10)]


def logits(layers, image):
    x = tb.reshape(tb.astype(image, float32) / 255, (-1, 784))
    for layer in layers[:-1]:
        x = nn.relu(nn.linear(x, **layer))
    return nn.linear(x, **layers[-1])


def loss(layers, batch):
    return nn.cross_entropy(logits(layers, batch.image), batch.label)


def train_locally(layers, data):
    for batch in tb.batches(data, BATCH, shuffle=True):
        layers = tb.tree_map(lambda p, g: p - RATE * g, layers, tb.grad(loss)(layers, batch))
    return layers


def rows(data):
    return data.label.shape[0]


def accuracy(layers, data):
    return tb.mean(tb.argmax(logits(layers, data.image), axis=1) == data.label)


@tb.computation
def initialize():
    return tb.federated_value(first_layers(), tb.SERVER)


@tb.computation
def step(state, train: Clients[Examples]):
    trained = tb.federated_map(train_locally, tb.federated_broadcast(state), train)
    sizes = tb.federated_map(rows, train)
    return tb.federated_mean(trained, weight=sizes), {"examples": tb.federated_sum(sizes)}


@tb.computation
def evaluate(state, test: Clients[Examples]):
    scores = tb.federated_map(accuracy, tb.federated_broadcast(state), test)
    return {"accuracy": tb.federated_mean(scores, weight=tb.federated_map(rows, test))}
