"""Step 2: a clinic and a lab fit a logistic regression, and neither sees the other's columns.

trib run regression.py --data columns.toml --rounds 10 --eval-every 1

The weights stay secret too: only the accuracy is revealed. `--set opened=true` opens the columns
first, to show what plain arithmetic gives. Compare what `trib explain` says of the two.
"""

from typing import Any, NamedTuple

import tributary as tb
from tributary import Party, float32, nn
from tributary.secret import public, reveal, share

OPENED = tb.param("opened", False)
optimizer = tb.optim.sgd(0.5, momentum=0.5)


class Visits(NamedTuple):
    age: float32[None]
    sex: float32[None]
    cp: float32[None]  # The kind of chest pain, from 1 to 4.
    exang: float32[None]
    num: float32[None]  # Above 0 for disease.


class Tests(NamedTuple):
    measured: float32[None, 6]


# A party is named after its parameter, unless the type names it.
AtClinic: Any = Party[Visits, "clinic"]
AtLab: Any = Party[Tests, "lab"]


def standardized(x, like):
    return (x - tb.mean(like, axis=0)) / tb.std(like, axis=0)


def symptoms(v):
    kinds = [tb.astype(v.cp == kind, float32) for kind in (2, 3, 4)]
    return tb.column_stack([v.age, v.sex, v.exang, *kinds])


def at_clinic(rows, train):
    return standardized(symptoms(rows), symptoms(train)), tb.astype(rows.num > 0, float32)


def at_lab(rows, train):
    return standardized(rows.measured, train.measured)


def table(visits, tests, clinic, lab):
    """Each party scales its own columns in plain, by its training rows, and then shares them."""
    left, ill = share(tb.federated_map(at_clinic, visits, clinic))
    right = share(tb.federated_map(at_lab, tests, lab))
    joined = tb.concat([left, right], axis=1), ill
    return public(reveal(joined)) if OPENED else joined


def logit(w, x):
    return x @ w["slopes"] + w["bias"]


def loss(w, x, ill):
    return nn.binary_cross_entropy_with_logits(logit(w, x), ill)


def kept(state):
    return tb.federated_value(state, tb.SERVER) if OPENED else share(state)


@tb.computation
def initialize():
    w = {"slopes": tb.zeros(12), "bias": tb.zeros(())}
    return kept({"w": w, "moments": optimizer.init(w)})


@tb.computation
def step(state, clinic: AtClinic, lab: AtLab):
    x, ill = table(clinic, lab, clinic, lab)
    w, moments = public(state["w"]), public(state["moments"])
    for _ in range(10):
        w, moments = optimizer.update(w, tb.grad(loss)(w, x, ill), moments)
    return kept({"w": w, "moments": moments}), {}


@tb.computation
def evaluate(
    state,
    clinic: AtClinic,
    lab: AtLab,
    clinic_test: AtClinic,
    lab_test: AtLab,
):
    x, ill = table(clinic_test, lab_test, clinic, lab)
    is_right = (logit(public(state["w"]), x) > 0) == (ill > 0)
    return reveal({"accuracy": tb.mean(tb.astype(is_right, float32))})
