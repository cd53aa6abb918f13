"""Runs a round from its four parts.

The state has "weights", the fields of the server's three parts, "preprocess" if that is fitted, and
"own", which has the fields that each client keeps. A personal weight is None at the server.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import tributary as tb
from tributary import _aggregators, _cells, _local, _parts, _preprocessing, _reports, _terms, _trees


class Model(NamedTuple):
    """What the user gives, for training or for evaluation."""

    loss: Callable
    metrics: Callable | None
    preprocess: _preprocessing.Preprocess
    micro_batch_size: int | None
    # Changes each batch, as _local.Objective does.
    augment: Callable = _local.unchanged

    def task(self, sent, own, rows, personal):
        start = {**_trees.flatten(sent["weights"]), **personal}
        objective = _local.Objective(
            sent["weights"], self.loss, self.metrics, self.micro_batch_size, self.augment
        )
        rows = self.preprocess.apply(sent.get("preprocess"), rows)
        return _parts.Task(start, sent, own, rows, objective, list(personal))


class Outcome(NamedTuple):
    """What the cohort's work gives. All but `own` are at the server."""

    update: Any
    statistics: Any
    totals: Mapping[str, Any]  # It always has "rows".
    fields: Mapping[str, Any]
    metrics: Mapping[str, Any]
    own: Any = None


class Process(NamedTuple):
    weights: Any
    training: Model
    testing: Model
    send: _parts.Send
    client: _parts.Client
    aggregator: _aggregators.Aggregator
    server: _parts.Server
    reporter: _reports.Reporter
    # The terms of the options that are none of the parts.
    terms: tuple[_terms.Terms, ...] = ()
    # Whether training may release exact counts, as its metrics and the check of its rows do.
    counts_rows: bool = True

    def check(self, more=()):
        parts = self.send, self.client, self.aggregator, self.server
        _terms.check([*self.terms, *[each for part in parts for each in part.terms], *more])

    def shared(self, flat):
        return {k: x for k, x in flat.items() if not _trees.matches_any(k, self.client.personal)}

    def first_weights(self):
        weights = self.weights() if callable(self.weights) else self.weights
        # In 16 bits, a weight would lose every small update.
        return tb.tree_map(lambda x: _trees.widened(tb.asarray(x)), weights)

    def first_state(self, weights):
        flat = _trees.flatten(weights)
        shared = self.shared(flat)
        if len(shared) == 0:
            reason = "it has no effect, since every weight is personal"
            facts = _terms.AGGREGATES, _terms.CHANGES_UPDATES
            self.check(_terms.declare("personal", refuses={fact: reason for fact in facts}))
        return _parts.merged(
            {"weights": _trees.refill(weights, {k: None for k in flat if k not in shared})},
            *[part.init(shared) for part in (self.server, self.send, self.aggregator)],
        )

    def first_own(self, weights):
        shared = self.shared(_trees.flatten(weights))
        own = _parts.merged(self.client.init_whole(weights), self.client.init(shared))
        return {"weights": {}, **own} if own else {}

    def initialize(self, train):
        weights = tb.federated_eval(self.first_weights, tb.SERVER)
        state = _trees.unzip(tb.federated_map(self.first_state, weights))
        if self.testing.preprocess.fit is not None:
            fitted = tb.federated_zip(self.testing.preprocess.fit(train))
            state = _parts.merged(state, {"preprocess": fitted})
        if self.server.fit is not None:
            state = _parts.merged(state, self.server.fit(train, self.reporter.sums))
        if tb.ops.placeholder(lambda: self.first_own(tb.ops.placeholder(weights))):
            self.check(_terms.declare("this client", _terms.KEEPS_STATE))
            own = tb.federated_map(self.first_own, tb.federated_broadcast(weights))
            state = _parts.merged(state, {"own": own})
        return state

    def prepare(self, state):
        """Returns what the clients get, and the state after that."""
        flat = _flat(state)
        message, fields = _parts.with_fields(self.send.prepare(flat), "a Send's `prepare`")
        sent = {**_trees.pick(state, "weights", "preprocess"), **message}
        given = _trees.flatten(sent["weights"])
        given = _parts.conformed(given, flat["weights"], 'the "weights" to send', ())
        weights = _trees.refill(state["weights"], given)
        return {**sent, "weights": weights}, _changed(state, fields)

    def work(self, sent, own, rows):
        task = self.training.task(sent, own, rows, own.get("weights", {}))
        return task, self.client.work(task)

    def train(self, sent, own, rows):
        task, work = self.work(sent, own, rows)
        if work.totals:
            self.check(_terms.declare("this client", _terms.SENDS_TOTALS))
        statistics = self.shared(work.trained.statistics)
        # An aggregator that guards the weights must guard these too, so it is given their changes.
        if self.aggregator.statistics is not None:
            statistics = {name: task.start[name] - x for name, x in statistics.items()}
        # An aggregator's state was made for all the weights, before the loss was seen.
        has_state = self.aggregator.init is not _parts.nothing
        names = self.shared(task.start if has_state else work.trained.weights)
        update = _parts.conformed(work.update, self.shared(task.start), "a client's update", names)
        update = {name: update[name] for name in names}
        # Whatever a part makes of no rows, such as 0 / 0, must not reach the others.
        if work.rows == 0:
            update = _parts.zeros(update)
        return {
            "update": update,
            "statistics": statistics,
            "rows": work.rows,
            "counts": work.trained.counts,
            "totals": work.totals,
            "own": _changed(own, work.own),
        }

    def advance(self, state, update, statistics, totals):
        if totals["rows"] == 0:
            return state
        flat = _flat(state)
        fields = self.server.step(flat, _parts.padded(update, flat["weights"]), totals)
        assert "weights" in fields, 'a server part must return the next "weights"'
        moved = _parts.conformed(fields["weights"], flat["weights"], 'the next "weights"', ())
        weights = _trees.refill(state["weights"], {**moved, **statistics})
        return _changed(state, {**fields, "weights": weights})

    def step(self, state, train):
        at_server = {name: x for name, x in state.items() if name != "own"}
        sent, at_server = tb.federated_map(self.prepare, at_server)
        at_server = _trees.unzip(at_server)
        run = run_cohort if self.aggregator.run is None else self.aggregator.run
        outcome = run(self, at_server, sent, state.get("own", {}), train)
        moved = tb.federated_map(
            self.advance,
            _changed(at_server, outcome.fields),
            outcome.update,
            outcome.statistics,
            outcome.totals,
        )
        own = {"own": outcome.own} if "own" in state else {}
        return {**_trees.unzip(moved), **own}, outcome.metrics


def _flat(state):
    return {**state, "weights": _trees.flatten(state["weights"])}


def _changed(state, fields):
    for name in fields:
        assert name in state, f"a part changes the state '{name}', but no part's init makes it"
    return {**state, **fields}


def _less(weights, changes):
    flat = _trees.flatten(weights)
    return {name: flat[name] - x for name, x in changes.items()}


def _combine_statistics(process, weights, done):
    sums = process.reporter.sums.for_statistics()
    cohort = _aggregators.Cohort(done["statistics"], done["rows"], sums)
    if process.aggregator.statistics is None:
        return cohort.mean()
    return tb.federated_map(_less, weights, process.aggregator.statistics(cohort))


def _combine(aggregator, cohort, state, sent):
    """`sent` stands for the update of one client."""
    weights = tb.federated_map(_trees.flatten, state["weights"])
    combined = aggregator.combine(cohort, {**state, "weights": weights})
    update, fields = _parts.with_fields(combined, "an aggregator's `combine`")

    def check(update, weights):
        return _parts.conformed(update, weights, "the aggregator's update", sent)

    return tb.federated_map(check, update, weights), fields


def _checked_rows(done, is_secure):
    """Returns each client's rows, after its site has checked how many its update is from."""

    def count(pair):
        rows, seen = pair[0], tb.astype(pair[1], tb.int64)
        # The members of a secure sum check that they have enough rows together.
        return tb.where(seen < rows, seen, 0 if is_secure else rows)

    seen = tb.federated_map(lambda done: (done["rows"], done["counts"]["loss"][1]), done)
    return _cells.own(seen, "batches", count)[0]


def _discounted(done):
    """FedBuff (Nguyen et al., 2022): an update from an old state counts for less."""
    update = done["update"]
    if tb.staleness() > 0:
        share = float(1 / tb.sqrt(tb.float64(1 + tb.staleness())))
        update = {name: x * share for name, x in update.items()}
    return {**done, "update": update}


def run_cohort(process, state, sent, own, train):
    """Every client of the cohort trains, and the aggregator combines their updates."""
    client, sums = process.client, process.reporter.sums
    given = tb.federated_broadcast(sent), own, train
    trained = tb.federated_map(lambda *given: _discounted(process.train(*given)), *given)
    shape = tb.ops.placeholder(trained)
    done = client.finish(trained, own)
    cohort = _aggregators.Cohort(done["update"], done["rows"], sums)
    if client.decode is not None:
        cohort = _aggregators.EncodedCohort(
            done["update"], done["rows"], shape["update"], client.decode
        )
    update, fields = {}, {}
    if shape["update"]:
        update, fields = _combine(process.aggregator, cohort, state, list(shape["update"]))
    statistics = _combine_statistics(process, state["weights"], done) if shape["statistics"] else {}
    rows = _checked_rows(done, sums.is_secure) if process.counts_rows else done["rows"]
    totals = {"rows": sums.total(rows, 1)}
    if shape["totals"]:
        totals = _parts.merged(totals, _trees.unzip(sums.total(done["totals"])))
    metrics = process.reporter.of_training(done["counts"]) if process.counts_rows else {}
    return Outcome(update, statistics, totals, fields, metrics, done["own"])
