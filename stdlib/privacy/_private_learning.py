"""The two values of `privacy=` in tb.learning. Each changes some parts of a process."""

from typing import NamedTuple

import tributary as tb
from tributary import (
    _aggregators,
    _local,
    _noisy,
    _preprocessing,
    _process,
    _terms,
    _trees,
    float64,
    optim,
)

_NEEDS_NOISE = "with privacy, all that training releases must have noise"


def _check_statistics(task):
    assert len(task.objective.moved(task.start, task.rows)) == 0, (
        "the loss updates running statistics, which mix the examples of a batch and get no noise; "
        "use nn.layer_norm or nn.group_norm in place of batch normalisation"
    )
    return task


def _without_counts(process, name, refuses):
    terms = _terms.declare(name, refuses={_terms.COUNTS_WITHOUT_NOISE: _NEEDS_NOISE, **refuses})
    return process._replace(
        training=process.training._replace(metrics=None),
        client=process.client.extend(_check_statistics, terms=terms),
        counts_rows=False,
    )


class DpSgd(NamedTuple):
    clip: float
    noise: float
    rate: float
    size: int | None

    def protect(self, process):
        reason = "its rate is the share of the units in a batch, so batch_size has no effect"
        process = _without_counts(process, "dp_sgd", {_terms.TAKES_BATCHES: reason})
        apply = process.training.preprocess.apply
        # Only a private gradient may read rows, so each unit is preprocessed inside that.
        training = process.training._replace(
            preprocess=_preprocessing.as_preprocess(None), augment=lambda unit: apply(None, unit)
        )
        client = process.client.extend(lambda task: task._replace(method=self))
        return process._replace(training=training, client=client)

    def descend(self, task, schedule, optimizer):
        """As _local.Plain.descend, with a Poisson sample for each batch. It counts no rows."""
        objective, rows = task.objective, task.rows
        w, kept = _local.split(objective, task.start, rows)
        state = _local.first_state(task, optimizer, w)
        total = tb.tree_map(tb.zeros_like, w)
        counted = float64(0)
        steps = schedule.steps
        if steps is None:
            steps = max(int(schedule.epochs / self.rate + 0.5), 1)

        def loss(w, unit):
            whole, batch = {**w, **kept}, objective.augment(unit)
            return objective.penalized(objective.call(whole, batch)[0], whole, batch)

        for done in range(steps):
            noisy, count = _noisy.gradient(loss, w, rows, *self)
            counted += count
            expected = _noisy.divisor(counted / (done + 1), self.noise, self.size, done + 1)
            gradient = _noisy.divide(noisy, expected)
            w, state = optimizer.update(w, task.correct(gradient, w), state)
            total = tb.tree_map(tb.add, total, gradient)
        taken = max(steps, 1)
        units = _noisy.divisor(counted / taken, self.noise, self.size, taken) / self.rate
        mean_gradient = tb.tree_map(lambda g: g / taken, total)
        return _local.Trained(w, kept, {}, mean_gradient, units, steps, state)

    def differentiate(self, task, _):
        exact = task._replace(correct=_local.uncorrected)
        return self.descend(exact, _local.Schedule(None, None, 1), optim.sgd(0.0))


def dp_sgd(clip, noise, rate, size=None):
    """DP-SGD (Abadi et al., 2016) at each client. It protects a row, or the dataset's unit."""
    return DpSgd(clip, noise, rate, size)


def _like_weights(update, weights):
    flat = _trees.flatten(weights)
    return {name: tb.astype(x, flat[name].dtype) for name, x in update.items()}


class DpFedavg(NamedTuple):
    clip: float
    noise: float
    rate: float
    quantile: float | None
    clip_rate: float

    def protect(self, process):
        reason = "it takes its own noisy mean of a sample's updates, and nothing else"
        facts = _terms.AGGREGATES, _terms.KEEPS_STATE, _terms.SENDS_IN_CLEAR, _terms.SENDS_TOTALS
        process = _without_counts(process, "dp_fedavg", {fact: reason for fact in facts})
        aggregator = _aggregators.Aggregator(
            None, lambda _: {"clip": float64(self.clip)}, process.aggregator.terms, run=self._run
        )
        return process._replace(aggregator=aggregator)

    def _run(self, process, state, sent, own, train):
        update, clip, metrics = self._average(
            lambda given: process.train(given[0], {}, given[1])["update"],
            tb.federated_zip(tb.federated_broadcast(sent), train),
            state["clip"],
            process.reporter.sums.is_secure,
        )
        narrow = tb.federated_map(_like_weights, update, state["weights"])
        return _process.Outcome(narrow, {}, {"rows": 1}, {"clip": clip}, metrics)

    def _settings(self, clip, expected):
        if self.quantile is None:
            return [clip], [self.noise]
        # The vote's deviation is a twentieth of the clients, unless that would take all the noise.
        of_vote = tb.maximum(expected / 10, 2 * self.noise)
        of_update = self.noise / tb.sqrt(1 - (self.noise / of_vote) ** 2)
        return [clip, 0.5], [of_update, tb.where(self.noise > 0, of_vote, 0)]

    def _average(self, update_of, given, clip, is_secure):
        """Returns the noisy mean update of a sample of clients, the next clip, and metrics."""
        clients = tb.federated_sum(tb.federated_value(1, tb.CLIENTS))
        expected = tb.federated_map(lambda n: float64(self.rate * max(int(n), 1)), clients)

        def parts(given, clips):
            update = update_of(given)
            if self.quantile is None:
                return (update,)
            return update, tb.where(_noisy.length(update) <= clips[0], float64(0.5), -0.5)

        def finish(totals, clip, expected):
            update = _noisy.divide(totals[0], expected)
            if self.quantile is None:
                return update, clip, {}
            unclipped = totals[1] / expected + 0.5
            moved = clip * tb.exp(-self.clip_rate * (tb.clip(unclipped, 0, 1) - self.quantile))
            return update, tb.maximum(moved, 1e-30), {"clip": clip, "unclipped": unclipped}

        settings = tb.federated_map(self._settings, clip, expected)
        totals = _noisy.over_clients(parts, given, settings, self.rate, is_secure)
        return tb.federated_map(finish, totals, clip, expected)


def dp_fedavg(clip, noise, rate=1.0, quantile=None, clip_rate=None):
    """McMahan et al. (2018). It protects a client.

    With a `quantile`, the clip moves toward that of the updates' lengths (Andrew et al., 2021),
    at a `clip_rate` of 0.2 unless another is given.
    """
    assert quantile is None or 0 < quantile < 1, "the quantile must be between 0 and 1"
    assert quantile is not None or clip_rate is None, (
        "clip_rate has no effect without a quantile for the clip to move toward"
    )
    return DpFedavg(clip, noise, rate, quantile, 0.2 if clip_rate is None else clip_rate)
