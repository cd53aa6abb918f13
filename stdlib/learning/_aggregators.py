"""What an aggregator is given, and the aggregators that take a mean."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import tributary as tb
from tributary import _parts, _secure, _terms, float64, optim

# The bound of a metric's mean, of a running statistic or of a total, for each row in a secure sum.
LARGE = 2.0**16


# What must be assumed of an aggregator that does not say.
_UNDECLARED = _terms.declare("this aggregator", [_terms.SENDS_IN_CLEAR, _terms.READS_UPDATES])


def _weight(rows, weighted):
    return tb.astype(rows if weighted else tb.sign(rows), float64)


class Sums(NamedTuple):
    """How a process adds over its clients. With a bound on the updates, the sums are secure."""

    bound: float | None

    @property
    def is_secure(self):
        return self.bound is not None

    def total(self, x, bound=LARGE):
        """Each of a client's rows adds at most `bound` to its `x`."""
        return _secure.sum_if(x, _secure.over_rows(bound) if self.is_secure else None)

    def mean(self, x, weights):
        if not self.is_secure:
            # A weight is never quite 0, so that a cohort without any rows has a mean.
            return tb.federated_mean(x, tb.federated_map(tb.maximum, weights, 1e-30))

        def divide(total, weight):
            return total / tb.maximum(weight, 1e-30)

        return _secure.weighted(x, self.bound, weights, _secure.MAX_ROWS, divide)

    def for_statistics(self):
        return Sums(LARGE if self.is_secure else None)


def _gather(x, rows):
    """Stacks the values of the clients that have rows.

    A site does not take this for a result for each client, since only an aggregate comes of it.
    """
    return tb.ops.gather(x, tb.federated_map(lambda n: n > 0, rows))


def _measured(each, update, given):
    """Returns what a mean takes of one update, as floats. `given` is a tuple."""

    def floating(x):
        x = tb.asarray(x)
        return x if tb.isdtype(x.dtype, "real floating") else tb.astype(x, tb.float32)

    return update if each is None else tb.tree_map(floating, each(update, *given))


class Cohort(NamedTuple):
    """The updates and the numbers of rows, both at the clients."""

    unmasked: Any
    rows: Any
    sums: Sums

    @property
    def updates(self):
        assert not self.sums.is_secure, (
            "under secure_bound, an aggregator gets at the updates only through cohort.mean"
        )
        return self.unmasked

    def mean(self, each=None, weighted=True, given=()):
        """Returns the mean of the updates, or of `each(update, *given)`, securely if need be."""

        def measure(update, rows, *given):
            return tb.tree_map(lambda x: tb.where(rows > 0, x, 0), _measured(each, update, given))

        values = self.unmasked
        if each is not None:
            sent = [tb.federated_broadcast(x) for x in given]
            values = tb.federated_map(measure, values, self.rows, *sent)
        return self.sums.mean(values, tb.federated_map(_weight, self.rows, weighted))

    def _stacked(self):
        return _gather(self.updates, self.rows)


class EncodedCohort(NamedTuple):
    """A Cohort whose updates travel as messages, which the server decodes."""

    messages: Any
    rows: Any
    like: Any
    decode: Callable

    def _update(self, messages, i):
        return self.decode(tb.tree_map(lambda x: x[i], messages), self.like)

    def mean(self, each=None, weighted=True, given=()):
        def add_up(received, *given):
            messages, rows = received
            shares = _weight(rows, weighted) / tb.sum(_weight(rows, weighted))
            total = _parts.zeros(_measured(each, self.like, given))
            for i in range(len(rows)):
                value = _measured(each, self._update(messages, i), given)
                total = tb.tree_map(lambda t, x, s=float(shares[i]): t + x * s, total, value)
            return total

        return tb.federated_map(add_up, _gather((self.messages, self.rows), self.rows), *given)

    def _stacked(self):
        def decode_all(messages):
            return tb.vmap(lambda message: self.decode(message, self.like))(messages)

        return tb.federated_map(decode_all, _gather(self.messages, self.rows))


class Aggregator(NamedTuple):
    """`combine(cohort, state)` gives one update and its changed fields, all at the server."""

    combine: Callable
    init: Callable = _parts.nothing
    terms: Sequence[_terms.Terms] = _UNDECLARED
    # `statistics(cohort)` combines the changes to running statistics. None takes their mean.
    statistics: Any = None
    # It takes the place of _process.run_cohort, if it must choose which clients train.
    run: Any = None

    def __call__(self, updates, rows):
        """Lets a function of the user's pass its arguments on to an aggregator without a state."""
        assert self.init is _parts.nothing, (
            "an aggregator that has a state cannot be called as a function"
        )
        return self.combine(Cohort(updates, rows, Sums(None)), {})[0]


def stateless(combine, terms, guards_statistics=True):
    """Makes an aggregator of `combine(cohort)`."""
    return Aggregator(
        lambda cohort, _: (combine(cohort), {}),
        terms=terms,
        statistics=combine if guards_statistics else None,
    )


def bounding(name, *facts):
    """The terms of an aggregator that limits what one client can do."""
    reason = "one client could get around the aggregator through them; use fedavg or fedprox"
    return _terms.declare(name, facts, {_terms.SENDS_TOTALS: reason})


def _weighing(weighted):
    return [_terms.WEIGHS_BY_ROWS] if weighted else []


def mean(weighted=True):
    """Averages updates by the clients' rows, or else equally among the clients that have any."""
    terms = _terms.declare("the mean", _weighing(weighted))
    return stateless(lambda cohort: cohort.mean(None, weighted), terms, not weighted)


def clipped_mean(norm, weighted=True):
    """The mean of updates that are each scaled down to a length of at most `norm`."""

    def combine(cohort):
        return cohort.mean(lambda update: optim.clip_by_norm(update, norm), weighted)

    return stateless(combine, bounding("clipped_mean", *_weighing(weighted)))


def of_function(function):
    """Makes an aggregator of `function(updates, rows)`."""
    return stateless(lambda cohort: function(cohort.updates, cohort.rows), _UNDECLARED)
