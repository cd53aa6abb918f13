"""Predicts death from age and tumour size, in a form that a site's default rules accept.

trib run risk.py --data aarau/data.toml --rounds 5

docs/deployment.md makes up the tables, and runs this on four hospitals.
"""

from typing import NamedTuple

from tributary import float32, learning, nn


class Patients(NamedTuple):
    age: float32[None]
    size: float32[None]
    died: float32[None]


def logit(w, batch):
    return w["age"] * batch.age + w["size"] * batch.size + w["bias"]


initialize, step, evaluate = learning.fedavg(
    {"age": 0.0, "size": 0.0, "bias": 0.0},
    lambda w, batch: nn.binary_cross_entropy_with_logits(logit(w, batch), batch.died),
    data=Patients,
    metrics=lambda w, batch: {"auc": learning.auc(logit(w, batch), batch.died, min_count=5)},
    preprocess=learning.standardize("age", "size"),
    train_metrics=False,
)
