"""Step 2: predicts heart disease, with the settings of FLamby (Ogier du Terrail et al., 2022).

trib run train.py --data heart.toml --rounds 15 --eval-every 1 --out fedavg

`--set algorithm=fedyogi` tries a server optimiser. `pooled` shows what sharing the rows would give,
and `local_only` what each hospital reaches alone.
"""

from typing import NamedTuple

import tributary as tb
from tributary import float32, learning, nn, optim

ALGORITHM = tb.param("algorithm", "fedavg")
CHOICES = {
    "fedavg": (learning.fedavg, optim.sgd(0.001), optim.sgd(1.0)),
    "fedyogi": (learning.fedavg, optim.sgd(0.003162), optim.yogi(0.01)),
    "pooled": (learning.pooled, optim.sgd(0.001), optim.sgd(1.0)),
    "local_only": (learning.local_only, optim.sgd(0.001), None),
}


class Patients(NamedTuple):
    measured: float32[None, 8]
    cp: float32[None]  # The kind of chest pain, from 1 to 4.
    restecg: float32[None]  # The kind of resting ECG, from 0 to 2.
    num: float32[None]  # Above 0 for disease.


def encode(p):
    """Each kind but the first gets a column."""
    kinds = [p.cp == 2, p.cp == 3, p.cp == 4, p.restecg == 1, p.restecg == 2]
    x = tb.column_stack([p.measured, *[tb.astype(kind, float32) for kind in kinds]])
    return {"x": x, "ill": tb.analytics.indicator(p.num > 0, p.num)}


def logit(w, batch):
    return batch["x"] @ w["slopes"] + w["bias"]


def loss(w, batch):
    return nn.binary_cross_entropy_with_logits(logit(w, batch), batch["ill"])


def metrics(w, batch):
    score, ill = logit(w, batch), batch["ill"]
    return {
        "accuracy": tb.mean((score > 0) == ill),
        "recall": learning.recall(score > 0, ill),
        "auc": learning.auc(score, ill),
    }


algorithm, client_optimizer, server_optimizer = CHOICES[ALGORITHM]
initialize, step, evaluate = algorithm(
    {"slopes": tb.zeros(13), "bias": tb.zeros(())},
    loss,
    data=Patients,
    metrics=metrics,
    # All hospitals use one scale. With a scale of its own, each would lose what sets it apart.
    preprocess=[encode, learning.standardize("x")],
    batch_size=4,
    steps=100,
    client_optimizer=client_optimizer,
    server_optimizer=server_optimizer,
    by_client=True,
    train_metrics=False,
)
