"""Logistic regression by Newton's method, which shortens a step that lowers the likelihood.

A program has a fixed number of stages, so the clients do nothing in those after convergence. Plain
Newton steps move the logit of a far row by only 1 each, whether or not a best fit exists. Here such
a row gains speed until it is certain, and a certain row carries no information. The outcomes are
separated if the other rows do not determine every coefficient.
"""

from typing import Any, NamedTuple

import tributary as tb
from tributary import _moments, _regression, _secure, float64, nn

STAGES = 30
# The clients also give the slope of the likelihood at these fractions of a step.
_FRACTIONS = (2.0**-16, 2.0**-12, 2.0**-8, 1 / 64, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4)
# Beyond this logit, the probability of a row's own outcome rounds to 1.
_CERTAIN = 40
# Standardised columns stay below this in every total, except after a step that is far too long.
_LARGEST_TOTAL = 2.0**64
# A fit has converged once its Search.error is below this.
_TOLERANCE = 1e-15


class Trial(NamedTuple):
    """The clients evaluate the coefficients `start + step`, of columns about `centre`."""

    centre: Any
    start: Any
    step: Any
    is_over: Any


class Totals(NamedTuple):
    likelihood: Any
    gradient: Any
    information: Any
    slopes: Any  # One for each of _FRACTIONS.
    movement: Any  # How far the step moved the logits of rows that were not certain throughout.


class Search(NamedTuple):
    trial: Trial
    is_newton: Any  # Whether the trial's step is Newton's own, and no fraction of it.
    likelihood: Any  # At the trial's start.
    covariance: Any
    error: Any  # The next step's squared length in standard errors, over the rows.
    was_singular: Any
    runaway: Any  # The direction in which the likelihood has no top, or zeros.


def _standardise(rows: Any, centre: Any, scale: Any, intercept: bool) -> Any:
    """Returns the design matrix, with the rows negated whose outcome is 0.

    A positive logit then always predicts the right outcome.
    """
    design = tb.pad((rows[:, :-1] - centre) / scale, ((0, 0), (int(intercept), 0)), "constant", 1)
    return design * (2 * rows[:, -1:] - 1)


def _miss(logit: Any) -> Any:
    return tb.where(logit > _CERTAIN, 0, nn.sigmoid(-logit))


def _evaluate(design: Any, trial: Trial) -> Totals:
    before, change = design @ trial.start, design @ trial.step
    logit = before + change
    miss = _miss(logit)
    along = before[:, None] + change[:, None] * tb.asarray(_FRACTIONS, float64)
    # The curvature of a row that is heading for certainty fades along the next step. Counting less
    # of it lets that step be longer. No row moves this much near the top, so the result is exact.
    haste = tb.where((logit > 2) & (change > 0.5), tb.minimum(1 + change, 9), 1)
    return Totals(
        likelihood=-tb.sum(nn.softplus(-logit)),
        gradient=miss @ design,
        information=design.T @ (design * (miss * nn.sigmoid(logit) / haste)[:, None]),
        slopes=change @ _miss(along),
        movement=tb.sum(
            tb.where(tb.minimum(before, logit) > _CERTAIN, 0, tb.minimum(change**2, 1))
        ),
    )


def _begin(moments: Any, intercept: bool, names: Any) -> tuple[Search, Any, Any]:
    """Newton's first step from the best constant needs only the moments."""
    centre, scale, products = _regression.basis(moments, intercept, names)
    rate = moments.mean[-1]
    assert not intercept or moments.squares[-1, -1] > 0, (
        f"y is {rate:g} in every complete row, but it must be 0 or 1 and have both"
    )
    correlation = products[:-1, :-1] / tb.outer(scale, scale) / moments.count
    gradient = products[:-1, -1] / moments.count
    if intercept:
        step = tb.pad(tb.linalg.solve(correlation, gradient / scale) / (rate * (1 - rate)), (1, 0))
        start = tb.zeros_like(step).at[0].set(tb.logit(rate))
        likelihood = moments.count * (tb.xlogy(rate, rate) + tb.xlogy(1 - rate, 1 - rate))
    else:
        step = 4 * tb.linalg.solve(correlation, (gradient - moments.mean[:-1] / 2) / scale)
        start = tb.zeros_like(step)
        likelihood = moments.count * tb.log(float64(0.5))
    search = Search(
        Trial(centre[:-1], start, step, tb.asarray(False)),
        is_newton=tb.asarray(True),
        likelihood=likelihood,
        covariance=tb.outer(step, step),
        error=float64(tb.inf),
        was_singular=tb.asarray(False),
        runaway=tb.zeros_like(step),
    )
    least_eigenvalue = tb.maximum(1e-10 * tb.linalg.eigvalsh(correlation)[0], 1e-13)
    return search, scale, least_eigenvalue


def _recentre(search: Search, information: Any, scale: Any) -> Search:
    """Moves the centre to the weighted mean, so that a far row costs the others no digits."""
    centre, start, step, is_over = search.trial
    weight = information[0, 0]
    moved = centre + scale * tb.where(weight > 0, information[0, 1:] / weight, 0)
    change = tb.eye(len(start), dtype=float64).at[0, 1:].set((moved - centre) / scale)
    return search._replace(
        trial=Trial(moved, change @ start, change @ step, is_over),
        covariance=change @ search.covariance @ change.T,
    )


def _accept(search: Search, totals: Totals, rows: Any, least_eigenvalue: Any) -> Search:
    """Moves to the coefficients that were tried, and chooses Newton's step from there."""
    fitted = search.trial.start + search.trial.step
    lengths = tb.sqrt(tb.diagonal(totals.information))
    lengths = tb.where(lengths > 0, lengths, 1)
    values, vectors = tb.linalg.eigh(totals.information / tb.outer(lengths, lengths))
    is_lost = values < least_eigenvalue
    vectors = vectors / lengths[:, None]
    is_singular = tb.any(is_lost)
    covariance = (vectors / values) @ vectors.T
    step = tb.where(is_singular, 0, covariance @ totals.gradient)

    # No row can be on the wrong side if the outcomes together have a probability above a half.
    is_perfect = totals.likelihood > -0.69
    # A centre far from the rows that still count looks singular too, so it gets a second trial.
    is_separated = is_perfect | (is_singular & search.was_singular)
    lost = vectors * is_lost / tb.linalg.vector_norm(vectors, axis=0)
    runaway = tb.where(is_perfect, fitted, lost @ (fitted @ lost))

    # A row that is on its way to certainty moves by 1, however little the likelihood gains.
    is_settled = search.is_newton & ~is_singular & (totals.movement < 0.01)
    error = tb.where(is_settled, tb.abs(step @ totals.gradient) / rows, tb.inf)
    # Rounding may keep the error of nearly dependent columns from ever getting that small.
    is_exact = (error < 1e-22) | ((error < _TOLERANCE) & (totals.movement < 1e-13 * rows))
    return Search(
        Trial(search.trial.centre, fitted, step, is_exact | is_separated),
        is_newton=~is_singular,
        likelihood=totals.likelihood,
        covariance=covariance,
        error=error,
        was_singular=is_singular,
        runaway=tb.where(is_separated, runaway, 0),
    )


def _advance(
    search: Search, totals: Totals, scale: Any, rows: Any, least_eigenvalue: Any, intercept: bool
) -> Search:
    if search.trial.is_over:
        return search
    if not totals.likelihood >= search.likelihood * (1 + 1e-10):
        # The likelihood is concave, so it rises up to the last fraction that has a rising slope.
        fractions = tb.asarray(_FRACTIONS, float64)
        best = tb.max(tb.where(totals.slopes > 0, fractions, fractions[0]))
        trial = search.trial._replace(step=search.trial.step * best)
        return search._replace(trial=trial, is_newton=tb.asarray(False), error=float64(tb.inf))
    search = _accept(search, totals, rows, least_eigenvalue)
    return _recentre(search, totals.information, scale) if intercept else search


def logistic_regression(x, y, intercept=True, iterations=None, secure_bound=None):
    """Fits by maximum likelihood, in at most `iterations` stages. The intercept comes first."""

    def keep_complete(rows):
        rows = rows[_moments.complete(rows)]
        assert tb.all((rows[:, -1] == 0) | (rows[:, -1] == 1)), "y must be 0 or 1"
        return rows

    def contribute(rows, trial, scale):
        rows = rows[: 0 if trial.is_over else len(rows)]
        totals = _evaluate(_standardise(rows, trial.centre, scale, intercept), trial)
        if secure_bound is None:
            return totals
        return tb.tree_map(lambda x: tb.clip(x, -_LARGEST_TOTAL, _LARGEST_TOTAL), totals)

    def finish(search, scale, moments):
        reach = tb.abs(search.runaway[int(intercept) :])
        assert not tb.any(reach > 0), (
            "no best fit exists, since the outcomes are separated, chiefly by "
            + _regression.mention(reach >= tb.max(reach) / 2, names)
        )
        moving = tb.abs(search.trial.step[int(intercept) :])
        assert search.error < _TOLERANCE, (
            f"the fit needs more than iterations={stages}; it is still moving, chiefly in "
            + _regression.mention(moving >= tb.max(moving) / 2, names)
        )
        raw = _regression.to_raw(search.trial.centre, scale, intercept)
        fitted = raw @ (search.trial.start + search.trial.step)
        found = _regression.table(fitted, raw @ search.covariance @ raw.T, moments)
        return {**_regression.terms(names, intercept), **found, "log_likelihood": search.likelihood}

    stages = STAGES if iterations is None else iterations
    assert stages > 0, "there must be at least one iteration"
    rows, names = _regression.rows_of(x, y), _regression.names_of(x)
    complete = tb.federated_map(keep_complete, rows)
    moments = _moments.jointly(rows, secure_bound)
    search, scale, least_eigenvalue = tb.federated_map(_begin, moments, intercept, names)
    for _ in range(stages):
        own = tb.federated_map(contribute, complete, *tb.federated_broadcast((search.trial, scale)))
        if secure_bound is None:
            totals = tb.federated_sum(own)
        else:
            totals = _secure.precise_sum(own, _LARGEST_TOTAL)[0]
        search = tb.federated_map(
            _advance, search, totals, scale, moments.count, least_eigenvalue, intercept
        )
    return tb.federated_map(finish, search, scale, moments)
