"""Maximises a concave likelihood by Newton's method, and shortens a step that lowers it.

A program has a fixed number of stages, so the clients do nothing in those after convergence. The
coefficients are those of standardised columns, and the likelihood is never positive.
"""

import math
from typing import Any, NamedTuple

import tributary as tb
from tributary import _regression, _secure, float64

# The clients may also give the slope of the likelihood at these fractions of a step.
FRACTIONS = (2.0**-16, 2.0**-12, 2.0**-8, 1 / 64, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4)
# Standardised columns stay below this in every total, except after a step that is far too long.
_LARGEST_TOTAL = 2.0**64
# A fit has converged once its Search.gain is below this.
_TOLERANCE = 1e-15
# A fit that gains less than this, while its rows still move, is heading for infinity.
_FLAT = 1e-7


class Problem(NamedTuple):
    scale: Any  # Of each column.
    rows: Any
    least_eigenvalue: Any  # The information counts as singular below this.
    perfect: Any  # A likelihood above this proves that no best fit exists.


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
    slopes: Any  # One for each of FRACTIONS.
    movement: Any  # How far the step moved the rows' linear predictors, each counted up to 1.


class Search(NamedTuple):
    trial: Trial
    is_newton: Any  # Whether the trial's step is Newton's own, and no fraction of it.
    likelihood: Any  # At the trial's start.
    covariance: Any
    gain: Any  # The next step's squared length in standard errors, over the rows.
    is_settled: Any  # Whether the last step hardly moved any row.
    was_singular: Any
    runaway: Any  # The direction in which the likelihood has no top, or zeros.


def pose(moments, intercept, names, perfect=math.inf):
    """Returns the Problem, the centre of the predictors, and their correlations."""
    centre, scale, products = _regression.basis(moments, intercept, names)
    correlation = products[:-1, :-1] / tb.outer(scale, scale) / moments.count
    least_eigenvalue = tb.maximum(1e-10 * tb.linalg.eigvalsh(correlation)[0], 1e-13)
    problem = Problem(scale, moments.count, least_eigenvalue, float64(perfect))
    return problem, centre[:-1], correlation


def begin(centre, start, step, likelihood=-math.inf):
    no, yes = tb.asarray(False), tb.asarray(True)
    return Search(
        Trial(centre, start, step, no),
        is_newton=yes,
        likelihood=float64(likelihood),
        covariance=tb.outer(step, step),
        gain=float64(tb.inf),
        is_settled=no,
        was_singular=no,
        runaway=tb.zeros_like(step),
    )


def add_up(totals, secure_bound):
    """Adds up totals of standardised columns."""
    if secure_bound is None:
        return tb.federated_sum(totals)

    def limit(x):
        return tb.clip(tb.nan_to_num(x, nan=-_LARGEST_TOTAL), -_LARGEST_TOTAL, _LARGEST_TOTAL)

    limited = tb.federated_map(lambda totals: tb.tree_map(limit, totals), totals)
    return _secure.precise_sum(limited, _LARGEST_TOTAL)[0]


def _recentre(search, information, scale):
    """Moves the centre to the weighted mean, so that a far row costs the others no digits."""
    centre, start, step, is_over = search.trial
    weight = information[0, 0]
    moved = centre + scale * tb.where(weight > 0, information[0, 1:] / weight, 0)
    change = tb.eye(len(start), dtype=float64).at[0, 1:].set((moved - centre) / scale)
    return search._replace(
        trial=Trial(moved, change @ start, change @ step, is_over),
        covariance=change @ search.covariance @ change.T,
    )


def _accept(search, totals, problem):
    """Moves to the coefficients that were tried, and chooses Newton's step from there."""
    fitted = search.trial.start + search.trial.step
    lengths = tb.sqrt(tb.diagonal(totals.information))
    lengths = tb.where(lengths > 0, lengths, 1)
    values, vectors = tb.linalg.eigh(totals.information / tb.outer(lengths, lengths))
    is_lost = values < problem.least_eigenvalue
    vectors = vectors / lengths[:, None]
    is_singular = tb.any(is_lost)
    covariance = (vectors / values) @ vectors.T
    step = tb.where(is_singular, 0, covariance @ totals.gradient)

    is_perfect = totals.likelihood > problem.perfect
    # A centre far from the rows that still count looks singular too, so it gets a second trial.
    is_separated = is_perfect | (is_singular & search.was_singular)
    lost = vectors * is_lost / tb.linalg.vector_norm(vectors, axis=0)
    runaway = tb.where(is_perfect, fitted, lost @ (fitted @ lost))

    # A row that is on its way to certainty moves by 1, however little the likelihood gains.
    is_settled = search.is_newton & ~is_singular & (totals.movement < 0.01)
    gain = tb.abs(step @ totals.gradient) / problem.rows
    # Rounding may keep the gain of nearly dependent columns from ever getting that small.
    is_still = (gain < _TOLERANCE) & (totals.movement < 1e-13 * problem.rows)
    is_exact = is_settled & ((gain < 1e-22) | is_still)
    return Search(
        Trial(search.trial.centre, fitted, step, is_exact | is_separated),
        is_newton=~is_singular,
        likelihood=totals.likelihood,
        covariance=covariance,
        gain=gain,
        is_settled=is_settled,
        was_singular=is_singular,
        runaway=tb.where(is_separated, runaway, 0),
    )


def advance(search, totals, problem):
    if search.trial.is_over:
        return search
    least = search.likelihood * (1 + 1e-10) - 1e-13 * problem.rows
    if not totals.likelihood > tb.maximum(least, -_LARGEST_TOTAL / 2):
        # The likelihood is concave, so it rises up to the last fraction that has a rising slope.
        fractions = tb.asarray(FRACTIONS, float64)
        best = tb.max(tb.where(totals.slopes > 0, fractions, fractions[0]))
        trial = search.trial._replace(step=search.trial.step * best)
        return search._replace(
            trial=trial, is_newton=tb.asarray(False), is_settled=tb.asarray(False)
        )
    search = _accept(search, totals, problem)
    has_intercept = len(search.trial.start) > len(problem.scale)
    return _recentre(search, totals.information, problem.scale) if has_intercept else search


def count_steps(iterations, default):
    assert iterations is None or iterations > 0, "there must be at least one iteration"
    return default if iterations is None else iterations


def conclude(search, problem, names, steps, cause):
    """Returns the fit's standardised coefficients, and the matrix that makes them raw ones.

    `cause` says, before the names of terms, why the likelihood may have no top.
    """

    def chiefly(direction):
        reach = tb.abs(direction[int(intercept) :])
        return _regression.mention(reach >= tb.max(reach) / 2, names)

    trial = search.trial
    intercept = len(trial.start) > len(problem.scale)
    assert tb.isfinite(search.likelihood), (
        "the fit has no valid start, since some row's mean is impossible for this family and link"
    )
    is_flat = ~search.is_settled & (search.gain < _FLAT)
    runaway = tb.where(is_flat & ~trial.is_over, trial.step, search.runaway)
    assert not tb.any(runaway[int(intercept) :] != 0), (
        f"no best fit exists, since {cause} " + chiefly(runaway)
    )
    assert search.is_settled and search.gain < _TOLERANCE, (
        f"the fit needs more than iterations={steps}; it is still moving, chiefly in "
        + chiefly(trial.step)
    )
    return trial.start + trial.step, _regression.to_raw(trial.centre, problem.scale, intercept)
