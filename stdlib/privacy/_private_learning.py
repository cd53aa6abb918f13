"""The two values of `privacy=` in tb.learning."""

from typing import Any, NamedTuple

import tributary as tb
from tributary import _local, _noisy, float64


class DpSgd(NamedTuple):
    clip: Any
    noise: Any
    rate: Any
    size: Any

    def descend(self, objective, start, rows, schedule, optimizer, correct):
        """As _local.descend, with a Poisson sample for each batch. It counts no rows."""
        w, kept = _local.split(objective, start, rows)
        state = optimizer.init(w)
        total = tb.tree_map(tb.zeros_like, w)
        counted = float64(0)
        steps = schedule.steps
        if steps is None:
            steps = max(int(schedule.epochs / self.rate + 0.5), 1)

        def loss(w, unit):
            return objective.call({**w, **kept}, unit)[0]

        for done in range(steps):
            noisy, count = _noisy.gradient(loss, w, rows, *self)
            counted += count
            expected = _noisy.divisor(counted / (done + 1), self.noise, self.size, done + 1)
            gradient = _noisy.divide(noisy, expected)
            w, state = optimizer.update(w, correct(gradient, w), state)
            total = tb.tree_map(tb.add, total, gradient)
        taken = max(steps, 1)
        units = _noisy.divisor(counted / taken, self.noise, self.size, taken) / self.rate
        return _local.Trained(w, kept, {}, tb.tree_map(lambda g: g / taken, total), units)


def dp_sgd(clip, noise, rate, size=None):
    """DP-SGD (Abadi et al., 2016) at each client. It protects a row, or the dataset's unit."""
    return DpSgd(clip, noise, rate, size)


class DpFedavg(NamedTuple):
    clip: Any
    noise: Any
    rate: Any
    quantile: Any
    clip_rate: Any

    def _settings(self, clip, expected):
        if self.quantile is None:
            return [clip], [self.noise]
        # The vote's deviation is a twentieth of the clients, unless that would take all the noise.
        of_vote = tb.maximum(expected / 10, 2 * self.noise)
        of_update = self.noise / tb.sqrt(1 - (self.noise / of_vote) ** 2)
        return [clip, 0.5], [of_update, tb.where(self.noise > 0, of_vote, 0)]

    def average(self, update_of, given, clip, is_secure):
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


def batch_size(given, default, privacy):
    """The size of a batch, where `...` stands for an argument that was left out."""
    assert given is ... or given is None or not isinstance(privacy, DpSgd), (
        "batch_size has no effect under dp_sgd, whose rate is the share of the units in a batch"
    )
    return default if given is ... else given


def check_statistics(objective, w, rows):
    assert len(objective.moved(w, rows)) == 0, (
        "the loss updates running statistics, which mix the examples of a batch and get no noise; "
        "use nn.layer_norm or nn.group_norm in place of batch normalisation"
    )
