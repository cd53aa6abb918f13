"""The round that all the learning algorithms share.

The state has "weights" and "optimizer", and where they are needed "preprocess", SCAFFOLD's
"control" and "rows", and "own", which each client keeps. A personal weight is None at the server.
"""

from typing import Any, NamedTuple

import tributary as tb
from tributary import Clients, _aggregators, _local, _metrics, _preprocessing, _trees


class Algorithm(NamedTuple):
    """`train(objective, start, rows, drift)` gives a _local.Trained.

    `drift` is the server's control variate less the client's, or empty without `has_control`.
    """

    train: Any
    server_optimizer: Any
    has_control: bool = False
    sends_gradient: bool = False
    pools_rows: bool = False


class Process(NamedTuple):
    algorithm: Any
    weights: Any
    loss: Any
    metrics: Any
    train_metrics: Any
    preprocess: Any
    aggregator: Any
    personal: Any
    by_client: Any

    def is_personal(self, name):
        return any(_trees.matches(name, pattern) for pattern in self.personal)

    def shared(self, flat):
        return {name: x for name, x in flat.items() if not self.is_personal(name)}

    def has_own(self):
        return len(self.personal) > 0 or self.algorithm.has_control

    def first_weights(self):
        weights = self.weights() if callable(self.weights) else self.weights
        return tb.tree_map(tb.asarray, weights)

    def first_state(self, weights):
        flat = _trees.flatten(weights)
        for pattern in self.personal:
            assert any(_trees.matches(name, pattern) for name in flat), (
                f"personal has '{pattern}', but the weights are {', '.join(flat)}"
            )
        state = {
            "weights": _trees.refill(weights, {k: None for k in flat if self.is_personal(k)}),
            "optimizer": self.algorithm.server_optimizer.init(self.shared(flat)),
        }
        if self.algorithm.has_control:
            state["control"] = tb.tree_map(tb.zeros_like, self.shared(flat))
        return state

    def first_own(self, weights):
        flat = _trees.flatten(weights)
        own = {"weights": {name: x for name, x in flat.items() if self.is_personal(name)}}
        if self.algorithm.has_control:
            own["control"] = tb.tree_map(tb.zeros_like, self.shared(flat))
        return own

    def initialize(self, train):
        weights = tb.federated_eval(self.first_weights, tb.SERVER)
        first = tb.federated_map(self.first_state, weights)
        state = {name: first[name] for name in tb.ops.placeholder(first)}
        if self.preprocess.fit is not None:
            state["preprocess"] = tb.federated_zip(self.preprocess.fit(train))
        if self.algorithm.has_control:
            state["rows"] = tb.federated_sum(tb.federated_map(_trees.count_rows, train))
        if self.has_own():
            state["own"] = tb.federated_map(self.first_own, tb.federated_broadcast(weights))
        return state

    def prepare(self, sent, own, rows, metrics):
        start = {**_trees.flatten(sent["weights"]), **own.get("weights", {})}
        objective = _local.Objective(sent["weights"], self.loss, metrics)
        return objective, start, self.preprocess.apply(sent.get("preprocess"), rows)

    def train(self, sent, own, rows):
        objective, start, rows = self.prepare(
            sent, own, rows, self.metrics if self.train_metrics else None
        )
        before = own.get("control", {})
        drift = tb.tree_map(tb.subtract, sent.get("control", {}), before)
        trained = self.algorithm.train(objective, start, rows, drift)
        count = _trees.count_rows(rows)

        update = {name: start[name] - x for name, x in trained.weights.items()}
        reached = {**trained.weights, **trained.statistics}
        control = {
            name: tb.where(count > 0, trained.mean_gradient.get(name, x), x)
            for name, x in before.items()
        }
        return {
            "update": self.shared(
                trained.mean_gradient if self.algorithm.sends_gradient else update
            ),
            "statistics": self.shared(trained.statistics),
            "rows": count,
            "counts": trained.counts,
            "change": tb.tree_map(lambda new, old: (new - old) * count, control, before),
            "own": _trees.refill(own, _trees.flatten({"weights": reached, "control": control})),
        }

    def update_server(self, state, update, statistics, rows):
        if rows == 0:
            return state["weights"], state["optimizer"]
        flat = _trees.flatten(state["weights"])
        gradient = {
            name: update[name] if name in update else tb.zeros_like(x) for name, x in flat.items()
        }
        moved, optimizer = self.algorithm.server_optimizer.update(
            flat, gradient, state["optimizer"]
        )
        return _trees.refill(state["weights"], {**moved, **statistics}), optimizer

    def step_pooled(self, state, train):
        rows = _trees.reduce_rows(train, _trees.join, lambda rows: rows)
        done = tb.federated_map(self.train, _pick(state, "weights", "preprocess"), {}, rows)
        moved = self.advance(state, done["update"], done["statistics"], done["rows"])
        return moved, tb.federated_map(_metrics.finish, done["counts"])

    def advance(self, state, update, statistics, rows):
        weights, optimizer = tb.federated_map(
            self.update_server, _pick(state, "weights", "optimizer"), update, statistics, rows
        )
        return {**state, "weights": weights, "optimizer": optimizer}

    def step(self, state, train):
        if self.algorithm.pools_rows:
            return self.step_pooled(state, train)
        sent = tb.federated_broadcast(_pick(state, "weights", "preprocess", "control"))
        done = tb.federated_map(self.train, sent, state.get("own", {}), train)
        shape = tb.ops.placeholder(done)
        update = self.aggregator(done["update"], done["rows"]) if shape["update"] else {}
        average = _aggregators.mean()
        statistics = average(done["statistics"], done["rows"]) if shape["statistics"] else {}

        moved = self.advance(state, update, statistics, tb.federated_sum(done["rows"]))
        if self.algorithm.has_control:
            moved["control"] = tb.federated_map(
                _move_control, state["control"], tb.federated_sum(done["change"]), state["rows"]
            )
        if self.has_own():
            moved["own"] = done["own"]
        return moved, {
            **self.report(done["counts"]),
            "loss_deviation": _loss_deviation(done["counts"]),
        }

    def measure(self, sent, own, rows):
        objective, w, rows = self.prepare(sent, own, rows, self.metrics)
        return tb.inference(objective.evaluate)(w, rows)

    def evaluate(self, state, test):
        sent = tb.federated_broadcast(_pick(state, "weights", "preprocess"))
        return self.report(tb.federated_map(self.measure, sent, state.get("own", {}), test))

    def report(self, counts):
        pooled = tb.federated_map(_metrics.finish, tb.federated_sum(counts))
        report = {name: pooled[name] for name in tb.ops.placeholder(pooled)}
        if self.by_client:
            own = tb.federated_map(_metrics.finish, counts)
            report["by_client"] = {name: own[name] for name in report}
        return report


def _pick(state, *names):
    return {name: state[name] for name in names if name in state}


def _move_control(control, change, rows):
    """The server's is the mean of the clients' by rows, which makes the objective FedAvg's."""
    return tb.tree_map(lambda c, total: c + total / max(int(rows), 1), control, change)


def _loss_deviation(counts):
    """Across the clients that have rows."""

    def powers(count):
        loss = count["loss"]
        return tb.where(loss.denominator > 0, loss.value() ** tb.arange(3), 0)

    def deviation(sums):
        return tb.sqrt(tb.maximum(sums[2] / sums[0] - (sums[1] / sums[0]) ** 2, 0))

    return tb.federated_map(deviation, tb.federated_sum(tb.federated_map(powers, counts)))


def check_optimizer(optimizer, name):
    assert hasattr(optimizer, "update"), f"{name} must be an optimiser, such as tb.optim.adam(0.01)"
    return optimizer


OPTIONS = ("aggregator", "personal", "by_client", "train_metrics", "secure_bound", "privacy")


def build(algorithm, weights, loss, data, metrics, preprocess, options, own_names):
    """The three entry points of a process. `own_names` are the algorithm's other arguments."""
    for name in options:
        assert name in OPTIONS, (
            f"there is no argument '{name}'; it takes weights, loss, data, metrics, preprocess, "
            + ", ".join([*own_names, *OPTIONS[:4]])
        )
    return _build(algorithm, weights, loss, data, metrics, preprocess, **options)


def _build(
    algorithm,
    weights,
    loss,
    data,
    metrics,
    preprocess,
    aggregator=None,
    personal=(),
    by_client=False,
    train_metrics=True,
    secure_bound=None,
    privacy=None,
):
    assert not any(aggregator is maker for maker in _aggregators.MAKERS), (
        "call the aggregator, as in aggregator=tb.learning.median()"
    )
    check_optimizer(algorithm.server_optimizer, "server_optimizer")
    assert secure_bound is None, "secure_bound needs secure aggregation, which this version lacks"
    assert privacy is None, "privacy needs differential privacy, which this version lacks"
    process = Process(
        algorithm,
        weights,
        loss,
        metrics,
        train_metrics,
        _preprocessing.as_preprocess(preprocess),
        _aggregators.mean() if aggregator is None else aggregator,
        [] if algorithm.pools_rows else _trees.one_or_many(personal),
        by_client,
    )

    @tb.computation
    def initialize():
        return process.initialize(None)

    @tb.computation
    def fit(train: Clients[data]):
        return process.initialize(train)

    @tb.computation
    def step(state, train: Clients[data]):
        return process.step(state, train)

    @tb.computation
    def evaluate(state, test: Clients[data]):
        return process.evaluate(state, test)

    reads_rows = process.preprocess.fit is not None or algorithm.has_control
    return fit if reads_rows else initialize, step, evaluate
