"""Step 2: trains lenet.onnx on Fashion-MNIST, with the settings of NIID-Bench (Li et al., 2022).

trib run train.py --data fashion.toml --rounds 50 --eval-every 1 --maximize accuracy --out fedavg
trib export fedavg --best --model lenet.onnx -o trained.onnx

Run it again with `--set algorithm=scaffold --out scaffold`, and compare the two with `trib report`.
"""

from typing import NamedTuple

import tributary as tb
from tributary import float32, int64, nn, uint8

ALGORITHMS = {
    "fedavg": tb.learning.fedavg,
    "fedprox": tb.learning.fedprox,
    "scaffold": tb.learning.scaffold,
    "fednova": tb.learning.fednova,
}

model = tb.load_onnx("lenet.onnx")


class Clothes(NamedTuple):
    image: uint8[None, 28, 28]
    label: int64[None]


def logits(w, batch):
    return model(w, tb.astype(batch.image[:, None], float32) / 255)


def loss(w, batch):
    return nn.cross_entropy(logits(w, batch), batch.label)


def metrics(w, batch):
    return {"accuracy": tb.mean(tb.argmax(logits(w, batch), axis=1) == batch.label)}


initialize, step, evaluate = ALGORITHMS[tb.param("algorithm", "fedavg")](
    model.weights,
    loss,
    data=Clothes,
    metrics=metrics,
    batch_size=64,
    epochs=tb.param("epochs", 10),
    client_optimizer=tb.optim.sgd(0.01, momentum=0.9, weight_decay=1e-5),
)
