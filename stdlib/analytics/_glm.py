"""Generalised linear models, of which logistic regression is one.

Plain Newton steps move the linear predictor of a far row by only 1 each, whether or not a best fit
exists. Here such a row gains speed until it is certain, and a certain row carries no information.
The outcomes are separated if the other rows do not determine every coefficient.
"""

from typing import Any, NamedTuple

import tributary as tb
from tributary import _cells, _factors, _families, _moments, _newton, _regression, float64

_STEPS = 30
# Beyond this logit, the probability of a row's own outcome rounds to 1.
_CERTAIN = 40
_SEPARATED = "the outcomes are separated, chiefly by"


class Cases(NamedTuple):
    """A client's complete rows. The last two are vectors, or the same number for all rows."""

    x: Any
    y: Any
    offset: Any
    weight: Any


class Frame(NamedTuple):
    """Makes the fit independent of the outcome's unit and the weights' size."""

    base: Any  # The linear predictor where all coefficients are 0.
    unit: Any  # Of the linear predictor.
    size: Any  # The unit of the likelihood.


def _design(cases, trial, scale):
    ones = len(trial.start) - len(scale)
    return tb.pad((cases.x - trial.centre) / scale, ((0, 0), (ones, 0)), "constant", 1)


def _evaluate(model, cases, trial, scale, frame):
    size = 0 if trial.is_over else len(cases.y)
    cases = tb.tree_map(lambda x: x[:size] if x.ndim > 0 else x, cases)
    design, y, side = _design(cases, trial, scale), cases.y, model.side(cases.y)
    before = frame.base + cases.offset + frame.unit * (design @ trial.start)
    move = design @ trial.step
    now = before + frame.unit * move
    along = before[:, None] + move[:, None] * (frame.unit * tb.asarray(_newton.FRACTIONS, float64))
    weight = cases.weight * frame.unit / frame.size

    def unless_certain(function, x, y, side):
        return tb.where(side * x > _CERTAIN, 0, function(x, y))

    # The curvature of a row that is heading for certainty fades along the next step. Counting less
    # of it lets that step be longer. No row moves this much near the top, so the result is exact.
    haste = tb.where((side * now > 2) & (side * move > 0.5), tb.minimum(1 + side * move, 9), 1)
    curvature = unless_certain(model.curvature, now, y, side) * weight * frame.unit / haste
    is_resting = tb.minimum(side * before, side * now) > _CERTAIN
    return _newton.Totals(
        likelihood=-tb.sum(model.loss(now, y) * cases.weight) / frame.size,
        gradient=(unless_certain(model.score, now, y, side) * weight) @ design,
        information=_regression.cross(design, design * curvature[:, None]),
        slopes=(move * weight) @ unless_certain(model.score, along, y[:, None], side[:, None]),
        movement=tb.sum(tb.where(is_resting, 0, tb.minimum(move**2, 1))),
    )


def _search(model, cases, search, problem, frame, steps, secure_bound):
    def evaluate(cases, trial, scale, frame):
        return _evaluate(model, cases, trial, scale, frame)

    fixed = tb.federated_broadcast((problem.scale, frame))
    for _ in range(steps):
        own = tb.federated_map(evaluate, cases, tb.federated_broadcast(search.trial), *fixed)
        totals = _newton.add_up(own, secure_bound)
        search = tb.federated_map(_newton.advance, search, totals, problem)
    return search


def logistic_regression(x, y, intercept=True, iterations=None, secure_bound=None):
    """Fits by maximum likelihood, in at most `iterations` stages. The intercept comes first."""

    def keep_complete(rows):
        rows = rows[_moments.complete(rows)]
        assert tb.all((rows[:, -1] == 0) | (rows[:, -1] == 1)), "y must be 0 or 1"
        return Cases(rows[:, :-1], rows[:, -1], float64(0), float64(1))

    def begin(moments):
        """Newton's first step from the best constant needs only the moments."""
        # No row can be on the wrong side if the outcomes together have a probability above a half.
        problem, centre, correlation = _newton.pose(moments, intercept, names, perfect=-0.69)
        rate = moments.mean[-1]
        assert not intercept or moments.squares[-1, -1] > 0, (
            f"y is {rate:g} in every complete row, but it must be 0 or 1 and have both"
        )
        guess = rate if intercept else float64(0.5)
        gradient = moments.squares[:-1, -1] / moments.count + moments.mean[:-1] * (rate - guess)
        step = tb.linalg.solve(correlation, gradient / problem.scale) / (guess * (1 - guess))
        step = tb.pad(step, (int(intercept), 0))
        start = tb.zeros_like(step).at[0].set(tb.logit(guess))
        likelihood = moments.count * (tb.xlogy(rate, guess) + tb.xlogy(1 - rate, 1 - guess))
        frame = Frame(float64(0), float64(1), float64(1))
        return _newton.begin(centre, start, step, likelihood), problem, frame

    def finish(search, problem, moments):
        fitted, raw = _newton.conclude(search, problem, names, steps, _SEPARATED)
        found = _regression.table(raw @ fitted, raw @ search.covariance @ raw.T, moments)
        return {
            **_regression.terms(names, intercept),
            **found,
            **_regression.ratios(found),
            "log_likelihood": search.likelihood,
            "link": "logit",
        }

    steps = _newton.count_steps(iterations, _STEPS)
    rows, names = _regression.rows_of(x, y), _factors.names_of(x)
    cases = tb.federated_map(keep_complete, rows)
    moments = _moments.jointly(rows, secure_bound)
    search, problem, frame = tb.federated_map(begin, moments)
    model = _families.likelihood_of("binomial", "logit")
    search = _search(model, cases, search, problem, frame, steps, secure_bound)
    return tb.federated_map(finish, search, problem, moments)


def _effective_rows(cases):
    """The number of equal weights that would be as even as the rows' own (Kish, 1965)."""
    weight = cases.weight * tb.ones_like(cases.y)
    return tb.round(tb.sum(weight) ** 2 / tb.maximum(weight @ weight, 1e-300))


def glm(
    x,
    y,
    family,
    offset=None,
    weights=None,
    robust=False,
    link=None,
    intercept=True,
    iterations=None,
    by_client=False,
    secure_bound=None,
):
    """Fits a generalised linear model as R's glm does. `robust` gives HC0 standard errors."""
    assert family in _families.FAMILIES, f"family must be one of {', '.join(_families.FAMILIES)}"
    law = _families.FAMILIES[family]
    link = law.links[0] if link is None else link
    assert link in law.links, f"the link of a {family} model is one of {', '.join(law.links)}"
    curve, model = _families.LINKS[link], _families.likelihood_of(family, link)

    def prepare(rows, offset, weights):
        """A row without an offset or a weight loses its outcome, and so counts as missing."""
        offset = float64(0) if offset is None else _moments.numbers(offset)
        weights = float64(1) if weights is None else _moments.numbers(weights)
        assert offset.ndim < 2 and weights.ndim < 2, "offset and weights have a value for each row"
        assert not tb.any((weights < 0) | tb.isinf(weights)), "a weight is negative or infinite"
        is_used = _moments.complete(rows) & ~tb.isnan(offset) & (weights > 0)
        extras = [each[is_used] if each.ndim == 1 else each for each in (offset, weights)]
        cases = Cases(rows[is_used, :-1], rows[is_used, -1], *extras)
        assert tb.all(law.allows(cases.y)), f"in a {family} model, y must be {law.outcomes}"
        assert tb.all(tb.isfinite(cases.offset)), "an offset is infinite, as the logarithm of 0 is"
        return tb.where(is_used[:, None], rows, tb.nan), cases

    def add_weighted(cases, rows):
        """It needs the pooled `rows`, and so leaves only after the sites have checked those."""
        weight = cases.weight * tb.ones_like(cases.y) / rows
        return tb.sum(weight), weight @ cases.y, tb.sum(weight * cases.offset)

    def begin(moments, sums):
        problem, centre, correlation = _newton.pose(moments, intercept, names)
        mean, offset = sums[1] / sums[0], sums[2] / sums[0]
        at_mean = curve.of_mean(mean)
        assert tb.isfinite(at_mean) and law.variance(mean) > 0, (
            f"the mean of y is {mean:g}, which a {family} model with the link {link} cannot fit"
        )
        spread = tb.sqrt(moments.squares[-1, -1] / moments.count)
        unit = spread / tb.abs(curve.slope(at_mean)) if curve.has_unit else float64(1)
        unit = tb.where(unit > 0, unit, 1)
        size = model.curvature(at_mean, mean) * unit * unit * sums[0]
        frame = Frame(at_mean - offset if intercept else float64(0), unit, size)
        zeros = tb.pad(tb.zeros_like(centre), (int(intercept), 0))
        # Without an intercept, the start is the fit that comes closest to the best constant.
        closest = tb.linalg.solve(correlation, moments.mean[:-1] / problem.scale)
        start = zeros if intercept else closest * (at_mean - offset) / unit
        return _newton.begin(centre, start, zeros), problem, frame

    def measure(cases, trial, scale, frame):
        """Returns the sums that describe the final fit."""
        design, y = _design(cases, trial, scale), cases.y
        now = frame.base + cases.offset + frame.unit * (design @ (trial.start + trial.step))
        is_certain = model.side(y) * now > _CERTAIN
        score, weight = tb.where(is_certain, 0, model.score(now, y)), cases.weight / frame.size
        curvature = tb.where(is_certain, 0, model.curvature(now, y)) * weight * frame.unit**2
        sums = {
            "deviance": 2 * tb.sum(model.loss(now, y) * weight),
            "information": _regression.cross(design, design * curvature[:, None]),
        }
        if law.best_likelihood is None:
            sums["pearson"] = tb.sum(score * (score / model.curvature(now, y)) * weight)
        else:
            sums["best"] = tb.sum(law.best_likelihood(y, cases.weight))
        if robust:
            scores = design * (score * weight * frame.unit)[:, None]
            sums["meat"] = scores.T @ scores
        return sums

    def conclude(search, problem):
        return _newton.conclude(search, problem, names, steps, _SEPARATED)

    def finish(fitted, raw, frame, moments, sums):
        deviance, freedom = sums["deviance"] * frame.size, float64(moments.count - len(fitted))
        is_estimated = "pearson" in sums
        dispersion = sums["pearson"] * frame.size / freedom if is_estimated else float64(1)
        bread = tb.linalg.inv(sums["information"])
        covariance = bread @ sums["meat"] @ bread if robust else bread * (dispersion / frame.size)
        raw *= frame.unit
        found = _regression.table(
            (raw @ fitted).at[0].add(frame.base),
            raw @ covariance @ raw.T,
            moments,
            freedom if is_estimated and not robust else None,
        )
        return {
            **_regression.terms(names, intercept),
            **found,
            **(_regression.ratios(found) if curve.has_ratios else {}),
            "deviance": deviance,
            "dispersion": dispersion,
            **({} if is_estimated else {"log_likelihood": sums["best"] - deviance / 2}),
            "family": family,
            "link": link,
            "has_offset": offset is not None,
        }

    steps, names = _newton.count_steps(iterations, _STEPS), _factors.names_of(x)
    rows, cases = tb.federated_map(prepare, _regression.rows_of(x, y), offset, weights)
    moments = _moments.jointly(rows, secure_bound)
    if weights is not None:
        cases = _cells.guard(cases, secure_bound, weights=_effective_rows)
    sums = tb.federated_map(add_weighted, cases, tb.federated_broadcast(moments.count))
    sums = _newton.add_up(sums, secure_bound)
    search, problem, frame = tb.federated_map(begin, moments, sums)
    search = _search(model, cases, search, problem, frame, steps, secure_bound)
    fitted, raw = tb.federated_map(conclude, search, problem)
    final = tb.federated_broadcast((search.trial, problem.scale, frame))
    sums = _newton.add_up(tb.federated_map(measure, cases, *final), secure_bound)
    found = tb.federated_map(finish, fitted, raw, frame, moments, sums)
    return _regression.with_clients(found, rows) if by_client else found


def predict(model, x, offset=None):
    """Returns the mean that a regression's result expects for each row, or NaN if it lacks a value.

    For a Cox model, that is the hazard relative to a row of zeros.
    """

    def expect(model, rows):
        assert rows[1] is not None or not model.get("has_offset", False), (
            "the model has an offset, so give one here too; offset=0 predicts for one unit"
        )
        design = _moments.side_by_side(*_factors.columns(rows[0]))
        design = _factors.in_order_of(model, rows[0], design, skipped=1)
        coefficients, ones = model["coefficients"], len(model["coefficients"]) - design.shape[1]
        linear = design @ coefficients[ones:] + tb.sum(coefficients[:ones])
        mean = linear = linear + (0 if rows[1] is None else rows[1])
        for name, link in _families.LINKS.items():
            if model.get("link", "identity") == name:
                mean = link.mean(linear)
        return mean

    keys = model if isinstance(model, dict) else tb.ops.placeholder(model)
    needed = {
        key: model[key]
        for key in ("coefficients", "columns", "terms", "link", "has_offset")
        if key in keys
    }
    return _factors.apply_model(expect, needed, (x, offset))
