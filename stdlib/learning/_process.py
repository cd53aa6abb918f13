"""The round that all the learning algorithms share.

The state has "weights" and "optimizer", and where they are needed "preprocess", SCAFFOLD's
"control" and "rows", DP-FedAvg's "clip", and "own", which each client keeps.
A personal weight is None at the server.
"""

from typing import Any, NamedTuple

import tributary as tb
from tributary import (
    _aggregators,
    _cells,
    _local,
    _metrics,
    _preprocessing,
    _private_learning,
    _secure,
    _trees,
)

# The bound of a metric's mean, or of a running statistic, in a secure sum.
_LARGE = 2.0**16
_UNCHANGED = _preprocessing.as_preprocess(None)


class Algorithm(NamedTuple):
    """`train(objective, start, rows, drift, private)` gives a _local.Trained.

    `drift` is the server's control variate less the client's, or empty without `has_control`.
    `private` is a DpSgd, or None.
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
    aggregator: Any  # None stands for the mean by rows.
    personal: Any
    by_client: Any
    secure_bound: Any
    privacy: Any
    micro_batch_size: Any

    def total(self, x, bound):
        """Sums `x` over the clients. Each of a client's rows adds at most `bound` to its `x`."""
        return _secure.sum_if(x, None if self.secure_bound is None else _secure.over_rows(bound))

    def mean(self, bound):
        """The aggregator that weighs by rows, for values within `bound`."""
        return _aggregators.mean() if self.secure_bound is None else _secure_mean(bound)

    def is_private(self, kind):
        return isinstance(self.privacy, kind)

    def is_personal(self, name):
        return any(_trees.matches(name, pattern) for pattern in self.personal)

    def shared(self, flat):
        return {name: x for name, x in flat.items() if not self.is_personal(name)}

    def has_own(self):
        return len(self.personal) > 0 or self.algorithm.has_control

    def first_weights(self):
        weights = self.weights() if callable(self.weights) else self.weights
        # In 16 bits, a weight would lose every small update.
        return tb.tree_map(lambda x: _trees.widened(tb.asarray(x)), weights)

    def first_state(self, weights):
        flat = _trees.flatten(weights)
        for pattern in self.personal:
            assert any(_trees.matches(name, pattern) for name in flat), (
                f"personal has '{pattern}', but the weights are {', '.join(flat)}"
            )
        assert self.aggregator is None or len(self.shared(flat)) > 0, (
            "aggregator has no effect, since every weight is personal"
        )
        state = {
            "weights": _trees.refill(weights, {k: None for k in flat if self.is_personal(k)}),
            "optimizer": self.algorithm.server_optimizer.init(self.shared(flat)),
        }
        if self.algorithm.has_control:
            state["control"] = tb.tree_map(tb.zeros_like, self.shared(flat))
        if self.is_private(_private_learning.DpFedavg):
            state["clip"] = tb.float64(self.privacy.clip)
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
            state["rows"] = self.total(tb.federated_map(_trees.count_rows, train), 1)
        if self.has_own():
            state["own"] = tb.federated_map(self.first_own, tb.federated_broadcast(weights))
        return state

    def prepare(self, sent, own, rows, metrics):
        start = {**_trees.flatten(sent["weights"]), **own.get("weights", {})}
        objective = _local.Objective(sent["weights"], self.loss, metrics, self.micro_batch_size)
        return objective, start, self.preprocess.apply(sent.get("preprocess"), rows)

    def prepare_by_unit(self, sent, own, rows):
        """Moves preprocessing into the loss, since only a private gradient may read rows."""
        objective, start, _ = self._replace(preprocess=_UNCHANGED).prepare(sent, own, rows, None)
        apply = self.preprocess.apply
        return objective._replace(loss=lambda w, unit: self.loss(w, apply(None, unit))), start, rows

    def train(self, sent, own, rows):
        private = self.privacy if self.is_private(_private_learning.DpSgd) else None
        if private is None:
            metrics = self.metrics if self.train_metrics else None
            objective, start, rows = self.prepare(sent, own, rows, metrics)
        else:
            objective, start, rows = self.prepare_by_unit(sent, own, rows)
        if self.privacy is not None:
            _private_learning.check_statistics(objective, start, rows)
        before = own.get("control", {})
        drift = tb.tree_map(tb.subtract, sent.get("control", {}), before)
        trained = self.algorithm.train(objective, start, rows, drift, private)
        count = trained.rows

        update = {name: start[name] - x for name, x in trained.weights.items()}
        reached = {**trained.weights, **trained.statistics}
        control = {
            name: tb.where(count > 0, trained.mean_gradient.get(name, x), x)
            for name, x in before.items()
        }
        statistics = self.shared(trained.statistics)
        if _aggregators.takes_statistics(self.aggregator):
            statistics = {name: start[name] - x for name, x in statistics.items()}
        return {
            "update": self.shared(
                trained.mean_gradient if self.algorithm.sends_gradient else update
            ),
            "statistics": statistics,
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

    def step_with_noise(self, state, train):
        given = tb.federated_zip(tb.federated_broadcast(_pick(state, "weights")), train)
        update, clip, metrics = self.privacy.average(
            lambda given: self.train(given[0], {}, given[1])["update"],
            given,
            state["clip"],
            self.secure_bound is not None,
        )
        narrow = tb.federated_map(_like_weights, update, state["weights"])
        return {**self.advance(state, narrow, {}, 1), "clip": clip}, metrics

    def combine_statistics(self, weights, sent, rows):
        """Aggregates the running statistics.

        An aggregator that guards the weights must guard these too, so it is given their changes.
        """
        if not _aggregators.takes_statistics(self.aggregator):
            return self.mean(_LARGE)(sent, rows)
        return tb.federated_map(_less, weights, self.aggregator(sent, rows))

    def checked_rows(self, done):
        """Returns each client's rows, after its site has checked how many its update is from."""

        def count(pair):
            rows, seen = pair[0], tb.astype(pair[1], tb.int64)
            # The members of a secure sum check that they have enough rows together.
            return tb.where(seen < rows, seen, rows if self.secure_bound is None else 0)

        if self.privacy is not None:
            return done["rows"]
        seen = tb.federated_map(lambda done: (done["rows"], done["counts"]["loss"][1]), done)
        return _cells.own(seen, "batches", count)[0]

    def step(self, state, train):
        if self.algorithm.pools_rows:
            return self.step_pooled(state, train)
        if self.is_private(_private_learning.DpFedavg):
            return self.step_with_noise(state, train)
        sent = tb.federated_broadcast(_pick(state, "weights", "preprocess", "control"))
        done = tb.federated_map(self.train, sent, state.get("own", {}), train)
        shape = tb.ops.placeholder(done)
        aggregate = self.mean(self.secure_bound) if self.aggregator is None else self.aggregator
        update = aggregate(done["update"], done["rows"]) if shape["update"] else {}
        statistics = {}
        if shape["statistics"]:
            statistics = self.combine_statistics(state["weights"], done["statistics"], done["rows"])

        moved = self.advance(state, update, statistics, self.total(self.checked_rows(done), 1))
        if self.algorithm.has_control:
            moved["control"] = tb.federated_map(
                _move_control, state["control"], self.total(done["change"], _LARGE), state["rows"]
            )
        if self.has_own():
            moved["own"] = done["own"]
        if self.privacy is not None:
            return moved, {}
        squares = None if self.secure_bound is None else _LARGE**2
        return moved, {
            **self.report(done["counts"]),
            "loss_deviation": _loss_deviation(done["counts"], squares),
        }

    def measure(self, sent, own, rows):
        objective, w, rows = self.prepare(sent, own, rows, self.metrics)
        return tb.inference(objective.evaluate)(w, rows)

    def check_tested_clients(self, test, train):
        """Fails unless some client has rows in both datasets.

        Otherwise the test would see only the initial personal weights.
        """

        def count(test, train):
            is_tested = _trees.count_rows(test) > 0
            return int(is_tested), int(is_tested and _trees.count_rows(train) > 0)

        def check(counts):
            assert counts[0] == 0 or counts[1] > 0, (
                "no client of test has rows in train, so none has trained its personal weights; "
                "make train and test a split of the same clients"
            )

        tb.federated_map(check, self.total(tb.federated_map(count, test, train), 1))

    def evaluate(self, state, test):
        sent = tb.federated_broadcast(_pick(state, "weights", "preprocess"))
        return self.report(tb.federated_map(self.measure, sent, state.get("own", {}), test))

    def report(self, counts):
        if self.secure_bound is None:
            counts = _cells.own(counts, "values", lambda counts: counts["loss"].denominator)
        counters = _metrics.counters(tb.ops.placeholder(counts))
        if counters:
            counts = tb.federated_map(_metrics.coarsen, counts)
            counts = _cells.guard(counts, self.secure_bound, **counters)
        pooled = tb.federated_map(_metrics.finish, self.total(counts, _LARGE))
        report = {name: pooled[name] for name in tb.ops.placeholder(pooled)}
        if self.by_client:
            own = tb.federated_map(_metrics.finish, counts)
            report["by_client"] = {name: own[name] for name in report}
        return report


def _pick(state, *names):
    return {name: state[name] for name in names if name in state}


def _less(weights, changes):
    flat = _trees.flatten(weights)
    return {name: flat[name] - x for name, x in changes.items()}


def _like_weights(update, weights):
    flat = _trees.flatten(weights)
    return {name: tb.astype(x, flat[name].dtype) for name, x in update.items()}


def _secure_mean(bound):
    def divide(total, rows):
        return total / tb.maximum(rows, 1e-30)

    return lambda values, rows: _secure.weighted(values, bound, rows, _secure.MAX_ROWS, divide)


def _move_control(control, change, rows):
    """Keeps the server's control variate at the mean of the clients', weighted by rows.

    With that weighting, SCAFFOLD minimises the same objective as FedAvg.
    """
    return tb.tree_map(lambda c, total: c + total / max(int(rows), 1), control, change)


def _loss_deviation(counts, bound):
    """Returns the standard deviation of the loss across the clients that have rows."""

    def powers(count):
        loss = count["loss"]
        has_rows = loss.denominator > 0
        mean = loss.numerator / tb.where(has_rows, loss.denominator, 1)
        return tb.where(has_rows, mean ** tb.arange(3), 0)

    def deviation(sums):
        return tb.sqrt(tb.maximum(sums[2] / sums[0] - (sums[1] / sums[0]) ** 2, 0))

    return tb.federated_map(deviation, _secure.sum_if(tb.federated_map(powers, counts), bound))
