"""A perceptron on Fashion-MNIST, with 25 clients of which five may attack. compare.py runs it.

trib run train.py --data fashion.toml --rounds 40 --set attack=sign_flip --set rule=krum
"""

from typing import NamedTuple

import tributary as tb
from tributary import float32, int64, learning, nn, uint8

FAULTY = 5
ATTACKS = {
    "none": None,
    "sign_flip": learning.sign_flip(FAULTY, scale=5.0),
    "noise": learning.noise(FAULTY, scale=1.0),
    "little_is_enough": learning.little_is_enough(FAULTY, z=1.5),
}
RULES = {
    "mean": learning.mean(),
    "median": learning.median(),
    "trimmed_mean": learning.trimmed_mean(0.2),
    "krum": learning.krum(FAULTY),
    "bulyan": learning.bulyan(FAULTY),
    "geometric_median": learning.geometric_median(),
    "centered_clipping": learning.centered_clipping(0.5),
}


class Clothes(NamedTuple):
    image: uint8[None, 28, 28]
    label: int64[None]


def weights():
    return {"hidden": tb.random.normal((32, 784)) / 28, "output": tb.random.normal((10, 32)) / 6}


def logits(w, batch):
    pixels = tb.flatten(tb.astype(batch.image, float32), 1) / 255 - 0.3
    return nn.linear(nn.relu(nn.linear(pixels, w["hidden"])), w["output"])


def loss(w, batch):
    return nn.cross_entropy(logits(w, batch), batch.label)


def metrics(w, batch):
    return {"accuracy": tb.mean(tb.argmax(logits(w, batch), axis=1) == batch.label)}


initialize, step, evaluate = learning.fedavg(
    weights,
    loss,
    data=Clothes,
    metrics=metrics,
    steps=10,
    client_optimizer=tb.optim.sgd(0.1),
    attack=ATTACKS[tb.param("attack", "none")],
    aggregator=RULES[tb.param("rule", "mean")],
)
