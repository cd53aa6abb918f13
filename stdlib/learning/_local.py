"""What one client does with its rows. Weights are flat dicts here, as _trees.flatten gives."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import tributary as tb
from tributary import _metrics, _trees

EVALUATION_BATCH = 256


def unchanged(batch):
    return batch


def uncorrected(gradient, w):
    return gradient


class Objective(NamedTuple):
    like: Any  # Weights in the containers that the user's functions expect.
    loss: Callable
    metrics: Callable | None
    # The most rows that the loss sees at once, or None for a whole batch.
    micro_batch_size: int | None
    # Changes each batch before anything else sees it.
    augment: Callable = unchanged
    # `penalty(w, batch)` is minimised together with the loss, but is not reported.
    penalty: Callable | None = None

    def call(self, w, batch):
        result = self.loss(_trees.refill(self.like, w), batch)
        if isinstance(result, tuple):
            returned = _trees.flatten(result[-1])
            assert len(result) == 2 and all(name in returned for name in w), (
                "the loss must give a number, or that and the weights; metrics= takes other values"
            )
            return result[0], returned
        return result, w

    def penalized(self, value, w, batch):
        if self.penalty is None:
            return value
        penalty = self.penalty(_trees.refill(self.like, w), batch)
        assert tb.asarray(penalty).ndim == 0, "the regularizer must give one number"
        return value + penalty

    def measure(self, w, rows):
        """Returns what to minimise, the metrics' counts, and the weights that the loss returned."""
        batch = self.augment(rows)
        value, returned = self.call(w, batch)
        more = {}
        if self.metrics is not None:
            more = tb.ops.aside(lambda: self.metrics(_trees.refill(self.like, w), batch))
        assert isinstance(more, dict), "metrics(weights, batch) must give a dict"
        counts = _metrics.tally({"loss": value, **more}, _trees.count_rows(rows))
        return self.penalized(value, w, batch), (counts, returned)

    def no_counts(self, w, rows):
        return tb.ops.placeholder(lambda: self.measure(w, _any_batch(rows))[1][0])

    def moved(self, w, rows):
        """Returns the names of the weights that the loss returns with new values."""

        def returned(w):
            return self.call(w, self.augment(_any_batch(rows)))[1]

        changed = tb.ops.changed(returned, w)
        assert len(changed) > 0 or not tb.ops.moves_statistics(lambda: returned(w)), (
            "the loss drops the running statistics of model.train; end it with `return value, w`"
        )
        return changed

    def statistics(self, w, rows):
        """The names of the weights that no optimiser may touch."""
        changed = {name: True for name in self.moved(w, rows)}
        # A loss that only reads PyTorch's must not expose them to weight decay either.
        return [k for k in w if k in changed or k.endswith(("running_mean", "running_var"))]

    def evaluate(self, w, rows):
        counts = self.no_counts(w, rows)
        size = EVALUATION_BATCH if self.micro_batch_size is None else self.micro_batch_size
        for batch in tb.batches(rows, size):
            counts = _metrics.add(counts, self.measure(w, batch)[1][0])
        return counts

    def gradient(self, trained, kept, batch):
        """Returns the gradient for `trained`, the batch's counts and the next `kept`."""
        if self.micro_batch_size is not None:
            whole = self._replace(micro_batch_size=None)
            return whole.accumulate(trained, kept, batch, self.micro_batch_size)
        (_, (counts, returned)), gradient = tb.value_and_grad(
            lambda trained: self.measure({**trained, **kept}, batch), has_aux=True
        )(trained)
        return gradient, counts, {name: returned[name] for name in kept}

    def accumulate(self, trained, kept, rows, size):
        """Returns the same as `gradient`, from batches of `size` that count by their rows."""
        counts = self.no_counts({**trained, **kept}, rows)
        total = tb.tree_map(tb.zeros_like, trained)
        for batch in tb.batches(rows, size):
            gradient, more, kept = self.gradient(trained, kept, batch)
            share = _trees.count_rows(batch) / _trees.count_rows(rows)
            counts = _metrics.add(counts, more)
            total = {name: total[name] + share * gradient[name] for name in trained}
        return total, counts, kept


def _any_batch(rows):
    """Returns a batch whose number of rows is unknown to the compiler, as a real one's is."""
    return tb.tree_map(lambda x: x[: tb.round_number()], rows)


class Schedule(NamedTuple):
    batch_size: int | None
    epochs: int | None
    steps: int | None

    def size(self, rows):
        return max(_trees.count_rows(rows), 1) if self.batch_size is None else self.batch_size

    def count_steps(self, rows):
        batches = -(-_trees.count_rows(rows) // self.size(rows))
        return batches * self.epochs if self.steps is None else self.steps * min(batches, 1)


class Trained(NamedTuple):
    weights: Mapping[str, Any]
    statistics: Mapping[str, Any]
    counts: Mapping[str, Any]
    mean_gradient: Mapping[str, Any]
    rows: int | float  # Under DP-SGD this is an estimate.
    steps: int = 0
    optimizer_state: Any = None


def split(objective, w, rows):
    kept = {k: w[k] for k in objective.statistics(w, rows)}
    return {k: w[k] for k in w if k not in kept}, kept


def first_state(task, optimizer, w):
    return optimizer.init(w) if task.optimizer_state is None else task.optimizer_state


class Plain(NamedTuple):
    """Trains on exact gradients. _private_learning.DpSgd has the same methods."""

    def descend(self, task, schedule, optimizer):
        objective, rows = task.objective, task.rows
        w, kept = split(objective, task.start, rows)
        state = first_state(task, optimizer, w)
        counts = objective.no_counts(task.start, rows)
        total = tb.tree_map(tb.zeros_like, w)
        steps = schedule.count_steps(rows)
        done = 0
        while done < steps:
            for batch in tb.batches(rows, schedule.size(rows), shuffle=True):
                gradient, more, kept = objective.gradient(w, kept, batch)
                w, state = optimizer.update(w, task.correct(gradient, w), state)
                counts = _metrics.add(counts, more)
                total = _metrics.add(total, gradient)
                done += 1
                if done >= steps:
                    break
        mean_gradient = tb.tree_map(lambda g: g / max(steps, 1), total)
        return Trained(w, kept, counts, mean_gradient, _trees.count_rows(rows), steps, state)

    def differentiate(self, task, schedule):
        """Computes the gradient of the mean loss of all the rows, and leaves the weights alone."""
        w, kept = split(task.objective, task.start, task.rows)
        total, counts, kept = task.objective.accumulate(
            w, kept, task.rows, schedule.size(task.rows)
        )
        return Trained(w, kept, counts, total, _trees.count_rows(task.rows))


PLAIN = Plain()
