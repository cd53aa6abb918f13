"""Release 1.0 compiled this to each NAME.pb here, with --set name=NAME."""

from typing import NamedTuple

import tributary as tb
from tributary import Clients, analytics, float32, learning

NAME = tb.param("name", "mean")


class Patients(NamedTuple):
    id: float32[None]
    days: float32[None]


def logit(w, batch):
    return w * batch.days / 1000


def accuracy(w, batch):
    return {"accuracy": tb.mean((logit(w, batch) > 0) == (batch.id > 9))}


def auc(w, batch):
    return {"auc": learning.auc(logit(w, batch), batch.id > 9)}


def statistic(train):
    if NAME == "group_by":
        return analytics.group_by(
            train, lambda rows: rows.id > 9, ["days"], min_count=5, suppress="site"
        )
    days = tb.federated_map(lambda rows: rows.days[rows.id == 7], train)
    return analytics.histogram(days, 10, (0, 1000)) if NAME == "histogram" else analytics.mean(days)


if NAME in ("accuracy", "auc"):
    initialize, step, evaluate = learning.fedavg(
        1.0,
        lambda w, batch: tb.mean(logit(w, batch) ** 2),
        data=Patients,
        metrics=auc if NAME == "auc" else accuracy,
    )
else:

    @tb.computation
    def main(train: Clients[Patients]):
        return statistic(train)
