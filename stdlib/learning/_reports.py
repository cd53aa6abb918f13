"""Turns the counts at the clients into the metrics of a round's line."""

from typing import NamedTuple

import tributary as tb
from tributary import _aggregators, _cells, _metrics, _secure, _trees


class Reporter(NamedTuple):
    sums: _aggregators.Sums
    by_client: bool

    def _checked(self, counts):
        """Returns the counts as they may leave, after each site has checked their cells."""
        if not self.sums.is_secure:
            counts = _cells.own(counts, "values", lambda counts: counts["loss"].denominator)
        counters = _metrics.counters(tb.ops.placeholder(counts))
        if not counters:
            return counts
        coarse = tb.federated_map(_metrics.coarsen, counts)
        return _cells.guard(coarse, self.sums.bound, **counters)

    def of_evaluation(self, counts):
        counts = self._checked(counts)
        report = _trees.unzip(tb.federated_map(_metrics.finish, self.sums.total(counts)))
        if self.by_client:
            report["by_client"] = _trees.unzip(tb.federated_map(_metrics.finish, counts))
        return report

    def of_training(self, counts):
        bound = _aggregators.LARGE**2 if self.sums.is_secure else None
        return {**self.of_evaluation(counts), "loss_deviation": _loss_deviation(counts, bound)}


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
