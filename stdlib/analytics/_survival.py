"""Survival curves and the log-rank test."""

from typing import Any, NamedTuple

import tributary as tb
from tributary import _counts, _factors, _moments, _regression, float64, stats

# A curve that is this close to a half is taken to be at it.
_HALF_TOLERANCE = 2.0**-26
# Times that are this close, relative to the longest, differ only by the rounding of a subtraction.
_TIE_TOLERANCE = 1e-12


class RiskSets(NamedTuple):
    """The counts have a row for each time and a column for each group."""

    times: Any
    at_risk: Any
    events: Any
    censored: Any
    rows: Any  # For each group.


def check(time, event):
    assert tb.all((event == 0) | (event == 1)), "event must be 0 or 1"
    assert not tb.any(time < 0), "a survival time is negative"


def starts_of_ties(times):
    """Tells which of the rising `times` are no mere rounding of the one before."""
    longest = tb.max(tb.pad(tb.where(tb.isinf(times), 0, times), (0, 1)))
    return tb.diff(times, prepend=float64(-tb.inf)) > _TIE_TOLERANCE * longest


def grid_for(time, times):
    """Returns `times`, rounded as the values of `time` were, or None."""
    if times is None:
        return None
    grid = _moments.as_typed(_counts.rising(times, "times"), _factors.like(time))
    return grid * (1 + _TIE_TOLERANCE)


def risk_sets(rows, groups, times, grid, bound):
    """Counts the complete `rows` of time, event and group. A time is rounded up to the `grid`."""

    def classify(rows):
        time, event, group = rows[:, 0], rows[:, 1], rows[:, 2]
        check(time, event)
        if grid is None:
            return time, 2 * group + event
        place = tb.searchsorted(grid, time)
        return place, 2 * group + tb.where(place < len(grid), event, 0)

    def join_ties(at, counts):
        is_start = starts_of_ties(at)
        joined = tb.zeros((tb.sum(is_start), 2 * groups), counts.dtype)
        return arrange(at[is_start], joined.at[tb.cumsum(is_start * 1) - 1].add(counts))

    def arrange(at, counts):
        """A row of `counts` beyond those of `at` has the rows that last longer."""
        censored, events = counts[:, 0::2], counts[:, 1::2]
        at_risk = tb.ops.cumulative_sum(censored + events, 0, True)
        size = len(at)
        rows = tb.sum(censored + events, axis=0)
        return RiskSets(at, at_risk[:size], events[:size], censored[:size], rows)

    assert grid is not None or bound is None, (
        "a secure analysis of survival needs its times: a list of those that occur is no sum"
    )
    pairs = tb.federated_map(classify, rows)
    if grid is None:
        return tb.federated_map(join_ties, *_counts.by_value(pairs, 2 * groups))
    counts = _counts.by_place(pairs, len(grid) + 1, 2 * groups, "times", bound)
    return tb.federated_map(arrange, tb.asarray(times, float64), counts)


def _count(time, event, group, groups, times, bound):
    codes = tb.federated_map(lambda x: tb.zeros(len(x)), time) if group is None else group.codes
    rows, lacking = _counts.complete_rows({"time": time, "event": event, "the group": codes}, bound)
    return risk_sets(rows, groups, times, grid_for(time, times), bound), lacking


def _median(times, curve):
    """The first time at which the curve is at most a half, or the middle of a stretch at a half."""
    times = tb.pad(times, (0, 1), constant_values=tb.nan)

    def first(is_there):
        return times[tb.argmax(tb.pad(is_there, ((0, 1), (0, 0)), constant_values=True), axis=0)]

    start, end = first(curve < 0.5 + _HALF_TOLERANCE), first(curve < 0.5 - _HALF_TOLERANCE)
    return tb.where(tb.isnan(end), start, (start + end) / 2)


def kaplan_meier(time, event, by=None, times=None, secure_bound=None):
    """Estimates survival at `times`, or else at each time that occurs, with Greenwood's errors.

    `event` is 0 for a censored row. With `by`, each estimate has the group as its first axis.
    """

    def report(sets, lacking):
        hazard = sets.events / tb.maximum(sets.at_risk, 1)
        survival = tb.cumprod(1 - hazard, axis=0)
        spread = tb.sqrt(tb.cumsum(hazard / tb.maximum(sets.at_risk - sets.events, 1), axis=0))
        reach = tb.where(survival > 0, tb.exp(_regression.NORMAL_975 * spread), tb.nan)
        lower, upper = survival / reach, tb.minimum(survival * reach, 1)
        found = {
            "at_risk": sets.at_risk.T,
            "events": sets.events.T,
            "censored": sets.censored.T,
            "survival": survival.T,
            "standard_errors": (survival * spread).T,
            "lower": lower.T,
            "upper": upper.T,
            "median": _median(sets.times, survival),
            "median_lower": _median(sets.times, lower),
            "median_upper": _median(sets.times, upper),
            "rows": sets.rows,
        }
        shared = {"times": sets.times, "missing": lacking, "is_rounded": times is not None}
        if by is None:
            return {**shared, **tb.tree_map(lambda x: x[0], found)}
        return {"groups": tb.asarray(names), **shared, **found}

    names = [""] if by is None else _factors.levels_of(by, "by")
    return tb.federated_map(report, *_count(time, event, by, len(names), times, secure_bound))


def log_rank(time, event, group, times=None, secure_bound=None):
    """Tests whether the groups of a factor have the same hazard."""

    def report(sets, lacking):
        at_risk = tb.sum(sets.at_risk, axis=1, keepdims=True)
        events = tb.sum(sets.events, axis=1, keepdims=True)
        share = sets.at_risk / tb.maximum(at_risk, 1)
        observed, expected = tb.sum(sets.events, axis=0), tb.sum(share * events, axis=0)
        weighted = share * (events * ((at_risk - events) / tb.maximum(at_risk - 1, 1)))
        covariance = tb.diag(tb.sum(weighted, axis=0)) - weighted.T @ share
        # One group's excess follows from the others', and a group without risk says nothing.
        kept = tb.nonzero(tb.diagonal(covariance) > 1e-12)[0][1:]
        assert len(kept) > 0, "the test needs two groups that are at risk when an event occurs"
        excess = (observed - expected)[kept]
        statistic = excess @ tb.linalg.solve(covariance[kept][:, kept], excess)
        return {
            "statistic": statistic,
            "df": len(kept),
            "p_value": stats.chi2_sf(statistic, len(kept)),
            "groups": tb.asarray(names),
            "rows": sets.rows,
            "observed": observed,
            "expected": expected,
            "missing": lacking,
        }

    names = _factors.levels_of(group, "group")
    return tb.federated_map(report, *_count(time, event, group, len(names), times, secure_bound))
