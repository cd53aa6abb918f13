"""Cox regression (Cox, 1972; Efron, 1977).

A slot is one time of one stratum, and a row belongs to the last slot at which it is at risk. Each
Newton step takes two stages. The first adds up the rows' risks in each slot, from which the server
gets the baseline hazard. With that, the second adds up what each row gives the gradient and the
information, so no matrix is ever sent for each time.
"""

from typing import Any, NamedTuple

import tributary as tb
from tributary import (
    _cells,
    _factors,
    _moments,
    _newton,
    _regression,
    _survival,
    float64,
    int64,
    stats,
)

_STEPS = 20
# What is computed from this many rows stays in the cache.
_BATCH = 2048


class Slots(NamedTuple):
    """The first time is before any event, and has the rows that are never at risk."""

    events: Any  # For each time and stratum.
    tied: Any  # The slots whose events need Efron's correction.
    # For each event: its slot, that slot's position in `tied`, and the share of the slot's events
    # that no longer count as at risk.
    slot: Any
    tie: Any
    share: Any


class Cases(NamedTuple):
    design: Any  # The standardised predictors, and then a column of ones.
    event: Any
    slot: Any
    # Where the row's risk is added up: at its slot, or for a tied event after all the slots.
    total: Any


def _lay_out(events, ties):
    events = tb.pad(events, ((1, 0), (0, 0)))
    counts = tb.flatten(events)
    is_tied = (counts > 1) & (ties == "efron")
    ends = tb.cumsum(counts)
    numbers = tb.arange(tb.sum(counts))
    slot = tb.searchsorted(ends, numbers, side="right")
    share = tb.where(is_tied[slot], (ends[slot] - 1 - numbers) / counts[slot], 0)
    return Slots(events, tb.nonzero(is_tied)[0], slot, _rank_among(is_tied)[slot], share)


def _rank_among(is_tied):
    """Counts the tied slots from 1, and gives the others 0."""
    return tb.where(is_tied, tb.cumsum(tb.astype(is_tied, int64)), 0)


def _place(design, follow_up, times, events, ties):
    """Makes the Cases of rows of time, event and stratum. `events` is as in Slots."""
    place = tb.searchsorted(times, follow_up[:, 0], side="right")
    slot = place * events.shape[1] + tb.astype(follow_up[:, 2], int64)
    tie = _rank_among((tb.flatten(events) > 1) & (ties == "efron"))[slot]
    total = tb.where((tie > 0) & (follow_up[:, 1] == 1), events.size + tie, slot)
    return Cases(design, follow_up[:, 1], slot, total)


def _risks(cases, trial, size):
    """Adds up risk times design at each of the `size` places that Cases.total names."""
    totals = tb.zeros((0 if trial.is_over else size, cases.design.shape[1]), float64)
    coefficients = tb.pad(trial.start + trial.step, (0, 1))
    if not trial.is_over:
        for batch in tb.batches(cases, _BATCH):
            risk = tb.exp(batch.design @ coefficients)
            totals = totals.at[batch.total].add(batch.design * risk[:, None])
    return totals


def _count_totals(slots):
    return slots.events.size + 1 + len(slots.tied)


def _baseline(risks, slots):
    """Returns the hazard of each slot's censored rows and events, and the risk sets' own totals."""
    width, shape = risks.shape[1], slots.events.shape
    if len(risks) == 0:
        return tb.zeros((2, 0), float64), (float64(0), tb.zeros((width, width), float64))
    tied = risks[slots.events.size :]
    leaving = risks[: slots.events.size].at[slots.tied].add(tied[1:])
    at_risk = tb.ops.cumulative_sum(tb.reshape(leaving, (*shape, width)), 0, True)
    at_risk = tb.reshape(at_risk, (-1, width))
    inverse = 1 / (at_risk[:, -1][slots.slot] - slots.share * tied[:, -1][slots.tie])

    def by_slot(x):
        return tb.bincount(slots.slot, x, length=len(leaving))

    def tied_times(power):
        weights = tb.bincount(slots.tie, slots.share**power * inverse**2, length=len(tied))
        return (tied * weights[:, None])[1:]

    hazard = tb.flatten(tb.cumsum(tb.reshape(by_slot(inverse), shape), axis=0))
    across = at_risk[slots.tied].T @ tied_times(1)
    means = _regression.cross(at_risk, at_risk * by_slot(inverse**2)[:, None])
    means += tied[1:].T @ tied_times(2) - across - across.T
    hazards = tb.stack([hazard, hazard - by_slot(slots.share * inverse)])
    return hazards, (tb.sum(tb.log(inverse)), means)


def _row_totals(cases, trial, hazards):
    step, coefficients = tb.pad(trial.step, (0, 1)), tb.pad(trial.start + trial.step, (0, 1))
    likelihood, movement = float64(0), float64(0)
    gradient, squares = tb.zeros_like(step), tb.zeros((len(step), len(step)), float64)
    if not trial.is_over:
        of_censored, of_events = hazards[0], hazards[1]
        for design, event, slot, _ in tb.batches(cases, _BATCH):
            linear = design @ coefficients
            expected = tb.exp(linear) * tb.where(event == 1, of_events[slot], of_censored[slot])
            likelihood += event @ linear
            gradient += (event - expected) @ design
            squares += _regression.cross(design, design * expected[:, None])
            movement += tb.sum(tb.minimum((design @ step) ** 2, 1))
    return likelihood, gradient[:-1], squares, movement


def _join(of_rows, of_sets):
    """Slopes along the step would cost more sums for each time, so a bad step is just halved."""
    likelihood, gradient, squares, movement = of_rows
    slopes = 0.6 - tb.asarray(_newton.FRACTIONS, float64)
    information = (squares - of_sets[1])[:-1, :-1]
    likelihood += of_sets[0]
    # A risk that overflows, or a risk set that underflows, must not pass for a good step.
    is_sound = tb.all(tb.isfinite(information)) & (likelihood <= 1e-6)
    likelihood = tb.where(is_sound, likelihood, -tb.inf)
    return _newton.Totals(likelihood, gradient, information, slopes, movement)


def _with_own_baselines(design, follow_up, ties, bound):
    """Returns the function that gives a trial's Totals. So does the next one."""

    def prepare(design, follow_up):
        times = tb.unique(follow_up[:, 0])
        times = times[_survival.starts_of_ties(times)]
        place = tb.searchsorted(times, follow_up[follow_up[:, 1] == 1, 0], side="right") - 1
        events = tb.bincount(place, length=len(times))
        times, slots = times[events > 0], _lay_out(events[events > 0][:, None], ties)
        return _place(design, follow_up, times, slots.events, ties), slots

    def evaluate(cases, slots, trial):
        risks = _risks(cases, trial, _count_totals(slots))
        hazards, of_sets = _baseline(risks, slots)
        return _join(_row_totals(cases, trial, hazards), of_sets)

    def totals_at(trial):
        own = tb.federated_map(evaluate, cases, slots, tb.federated_broadcast(trial))
        return _newton.add_up(own, bound)

    cases, slots = tb.federated_map(prepare, design, follow_up)
    return totals_at


def _with_one_baseline(design, follow_up, strata, times, grid, ties, bound):
    def prepare(sets):
        # On a grid, a row's time is by now its position there.
        at = sets.times if grid is None else tb.arange(len(sets.times), dtype=float64)
        has_events = tb.any(sets.events > 0, axis=1)
        slots = _lay_out(sets.events[has_events], ties)
        return slots, (at[has_events], slots.events)

    def place(design, follow_up, known):
        if grid is not None:
            position = _moments.numbers(tb.searchsorted(grid, follow_up[:, 0]))
            event = tb.where(position < len(grid), follow_up[:, 1], 0)
            follow_up = tb.stack([position, event, follow_up[:, 2]], axis=1)
        return _place(design, follow_up, *known, ties)

    def totals_at(trial):
        trial = tb.federated_broadcast(trial)
        risks = _newton.add_up(tb.federated_map(_risks, cases, trial, size), bound)
        hazards, of_sets = tb.federated_map(_baseline, risks, slots)
        of_rows = tb.federated_map(_row_totals, cases, trial, tb.federated_broadcast(hazards))
        return tb.federated_map(_join, _newton.add_up(of_rows, bound), of_sets)

    sets = _survival.risk_sets(follow_up, strata, times, grid, bound)
    slots, known = tb.federated_map(prepare, sets)
    size = tb.federated_broadcast(tb.federated_map(_count_totals, slots))
    cases = tb.federated_map(place, design, follow_up, tb.federated_broadcast(known))
    return totals_at


def cox(
    x,
    time,
    event,
    ties="efron",
    strata=None,
    times=None,
    iterations=None,
    by_client=False,
    secure_bound=None,
):
    """Fits a proportional hazards model. `strata` is a factor, or "site" for each client's own.

    With `times`, each row's time is rounded up to the next of them, and follow-up ends at the last.
    """
    assert ties in ("efron", "breslow"), 'ties must be "efron" or "breslow"'
    is_local = isinstance(strata, str)
    assert not is_local or strata == "site", 'strata is a factor, or "site"'
    assert not is_local or times is None, 'times has no effect with strata="site"'
    levels = [""] if strata is None or is_local else _factors.levels_of(strata, "strata")
    grid = _survival.grid_for(time, times)

    def join_follow_up(time, event, stratum):
        """A row without a time or a stratum loses its event, and so counts as missing."""
        assert hasattr(event, "ndim"), "event must be numbers; use its .codes"
        assert time.ndim == event.ndim == 1, "time and event must each have one value for each row"
        stratum = tb.zeros(len(time)) if stratum is None else stratum.codes
        follow_up = _moments.side_by_side(time, event, stratum)
        return follow_up, tb.where(_moments.complete(follow_up), follow_up[:, 1], tb.nan)

    def keep_complete(rows, follow_up):
        is_used = _moments.complete(rows)
        _survival.check(follow_up[is_used, 0], follow_up[is_used, 1])
        return is_used, follow_up[is_used]

    def count_events(follow_up):
        is_in_time = True if grid is None else follow_up[:, 0] <= grid[-1]
        return tb.sum((follow_up[:, 1] == 1) & is_in_time)

    def begin(moments, events):
        assert events > 0, "no complete row has an event"
        problem, centre, _ = _newton.pose(moments, True, names)
        return _newton.begin(centre, tb.zeros_like(centre), tb.zeros_like(centre)), problem

    def standardise(rows, is_used, centre, scale):
        """An infinite scale makes the events a column of zeros, which then become the ones."""
        if not tb.all(is_used):
            rows = rows[is_used]
        ones = tb.pad(tb.zeros_like(scale), (0, 1), constant_values=1)
        return (rows - tb.pad(centre, (0, 1))) / tb.pad(
            scale, (0, 1), constant_values=tb.inf
        ) + ones

    def check_first(totals, events):
        values, vectors = tb.linalg.eigh(totals.information)
        assert values[0] > 1e-11 * events, (
            "a predictor does not vary within the risk sets, as one that the strata decide: "
            + _regression.mention(tb.abs(vectors[:, 0]) > 1e-4, names)
        )
        return totals

    def finish(search, problem, moments, events, first):
        fitted, raw = _newton.conclude(
            search, problem, names, steps, "a coefficient runs to infinity, chiefly that of"
        )
        found = _regression.table(raw @ fitted, raw @ search.covariance @ raw.T, moments)
        statistic = 2 * (search.likelihood - first)
        return {
            **_regression.terms(names, False),
            **found,
            **_regression.ratios(found),
            "events": events,
            "log_likelihood": search.likelihood,
            "likelihood_ratio": {
                "statistic": statistic,
                "df": len(fitted),
                "p_value": stats.chi2_sf(statistic, len(fitted)),
            },
            "family": "cox",
            "link": "log",
        }

    steps, names = _newton.count_steps(iterations, _STEPS), _factors.names_of(x)
    follow_up, event = tb.federated_map(join_follow_up, time, event, None if is_local else strata)
    rows = _regression.rows_of(x, event)
    is_used, follow_up = tb.federated_map(keep_complete, rows, follow_up)
    moments = _moments.jointly(rows, secure_bound)
    follow_up = _cells.guard(follow_up, secure_bound, events=count_events)
    events = _cells.add_counts(tb.federated_map(count_events, follow_up), secure_bound)
    search, problem = tb.federated_map(begin, moments, events)
    shift = tb.federated_broadcast((search.trial.centre, problem.scale))
    design = tb.federated_map(standardise, rows, is_used, *shift)
    if is_local:
        totals_at = _with_own_baselines(design, follow_up, ties, secure_bound)
    else:
        totals_at = _with_one_baseline(
            design, follow_up, len(levels), times, grid, ties, secure_bound
        )
    first = tb.federated_map(check_first, totals_at(search.trial), events)
    for step in range(steps):
        totals = first if step == 0 else totals_at(search.trial)
        search = tb.federated_map(_newton.advance, search, totals, problem)
    found = tb.federated_map(finish, search, problem, moments, events, first.likelihood)
    return _regression.with_clients(found, rows) if by_client else found
