"""Survival curves."""

import tributary as tb
from tributary import _cells, _moments, _tables, float64, int64


def _known(rows):
    """Returns the time and the event of the rows that have both."""
    known = rows[_moments.complete(rows)]
    assert tb.all((known[:, 1] == 0) | (known[:, 1] == 1)), "event must be 0 or 1"
    assert not tb.any(rows[:, 0] < 0), "a survival time is negative"
    return known[:, 0], tb.astype(known[:, 1], int64)


def _at_each_time(rows):
    """Returns the times that occur, how many rows leave at each, and how many have an event."""

    def select(rows):
        time, event = _known(rows)
        return [time, event], tb.zeros((len(time), 0), float64)

    def tally(table):
        time, event = table["keys"]
        return _tables.totals([time], (table["rows"], table["rows"] * event))

    tables = tb.ops.group_totals(tb.federated_map(select, rows), 1)
    found = _tables.federated_totals(tb.federated_map(tally, tables))
    return tb.federated_map(lambda found: (found[0][0], *found[1], int64(0)), found)


def _on_grid(rows, times, typed, secure_bound):
    """Does the same with each time rounded up to `times`, and counts the rows that last longer."""
    assert times.ndim == 1 and len(times) > 0 and tb.all(times[:-1] < times[1:]), (
        "the times must rise"
    )
    size = len(times)

    def tally(rows):
        time, event = _known(rows)
        place = tb.searchsorted(typed, time)
        return tb.bincount(
            tb.where(place < size, place + size * event, 2 * size), length=2 * size + 1
        )

    def split(counts):
        censored, events = counts[:size], counts[size:-1]
        return times, censored + events, events, counts[-1]

    counts = _cells.guard(tb.federated_map(tally, rows), secure_bound, times=lambda counts: counts)
    return tb.federated_map(split, _cells.add_counts(counts, secure_bound))


def kaplan_meier(time, event, *, times=None, secure_bound=None):
    """Estimates survival at `times`, or else at each time that occurs, with Greenwood's errors.

    `event` is 0 for a censored row.
    """

    def report(found, lacking):
        at, leaving, events, lasting = found
        rows = tb.sum(leaving) + lasting
        at_risk = rows - tb.cumsum(leaving) + leaving
        hazard = events / tb.maximum(at_risk, 1)
        survival = tb.cumprod(1 - hazard)
        greenwood = tb.cumsum(hazard / tb.maximum(at_risk - events, 1))
        return {
            "times": at,
            "at_risk": at_risk,
            "events": events,
            "censored": leaving - events,
            "survival": survival,
            "standard_errors": survival * tb.sqrt(greenwood),
            "rows": rows,
            "missing": lacking,
        }

    assert all(tb.ops.placeholder(x).ndim == 1 for x in (time, event)), (
        "time and event must each have one value for each row"
    )
    assert times is not None or secure_bound is None, (
        "a secure curve needs its times: a list of those that occur is no sum"
    )
    rows = tb.federated_map(_moments.side_by_side, time, event)
    if times is None:
        found = _at_each_time(rows)
    else:
        times = tb.asarray(times, float64)
        found = _on_grid(
            rows, times, _moments.as_typed(times, tb.ops.placeholder(time)), secure_bound
        )
    lacking = tb.federated_map(lambda rows: tb.sum(~_moments.complete(rows)), rows)
    return tb.federated_map(report, found, _cells.add_counts(lacking, secure_bound))
