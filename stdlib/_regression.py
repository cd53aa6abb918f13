"""Regressions that equal those of the pooled rows. A row that lacks a value is skipped."""

import math

import tributary as tb
from tributary import _moments, _secure, _trees, float64, nn

NORMAL_975 = 1.959963984540054


def _student_tails(t, freedom):
    """P(|T| > t), by Lentz's method on the continued fraction of the incomplete beta function."""
    a, b = freedom / 2, float64(0.5)
    x, y = freedom / (freedom + t * t), 1 / (1 + freedom / (t * t))
    is_flipped = x > (a + 1) / (a + b + 2)
    if is_flipped:
        a, b, x, y = b, a, y, x
    front = tb.exp(tb.lgamma(a + b) - tb.lgamma(a) - tb.lgamma(b) + a * tb.log(x) + b * tb.log(y))
    c, d = float64(1), 1 / (1 - (a + b) * x / (a + 1))
    fraction = d
    for term in range(2, 100_000):
        m = term // 2
        top = -(a + m) * (a + b + m) if term % 2 else m * (b - m)
        part = top * x / ((a + term - 1) * (a + term))
        c, d = 1 + part / c, 1 / (1 + part * d)
        fraction *= c * d
        if term % 2 and not abs(c * d - 1) > 1e-15:
            break
    return 1 - front * fraction / a if is_flipped else front * fraction / a


def _student_975(freedom):
    low, high = float64(NORMAL_975), float64(13)
    while high - low > 1e-13:
        middle = (low + high) / 2
        low, high = (middle, high) if _student_tails(middle, freedom) > 0.05 else (low, middle)
    return high


def _table(coefficients, covariance, moments, freedom=None):
    errors = tb.sqrt(tb.diagonal(covariance))
    statistics = tb.abs(coefficients / errors)
    p_values, reach = tb.erfc(statistics / math.sqrt(2)), float64(NORMAL_975)
    if freedom is not None:
        reach = _student_975(freedom)
        for i, t in enumerate(statistics):
            p_values = p_values.at[i].set(_student_tails(t, freedom))
    return {
        "coefficients": coefficients,
        "standard_errors": errors,
        "p_values": p_values,
        "lower": coefficients - reach * errors,
        "upper": coefficients + reach * errors,
        "rows": moments.count,
        "missing": moments.missing,
    }


def _basis(moments, intercept):
    """Each column's centre and scale, and the products of the columns about those centres."""
    centre = moments.mean if intercept else tb.zeros_like(moments.mean)
    products = moments.squares + moments.count * tb.outer(
        moments.mean - centre, moments.mean - centre
    )
    size = len(centre) - 1 + int(intercept)
    assert moments.count > size, f"there are {moments.count} complete rows for {size} coefficients"
    scale = tb.sqrt(tb.diagonal(products)[:-1] / moments.count)
    assert tb.all(tb.isfinite(products)), "the rows have an infinite value"
    assert tb.all(scale > 0), f"column {tb.argmin(scale)} of x, counted from 0, is constant"
    correlation = products[:-1, :-1] / tb.outer(scale, scale) / moments.count
    assert tb.linalg.eigvalsh(correlation)[0] > 1e-12, (
        "a column of x is a combination of the others"
    )
    return centre, scale, products


def _to_raw(centre, scale, intercept):
    """The matrix that turns coefficients of standardised columns into those of the raw ones."""
    if not intercept:
        return tb.diag(1 / scale)
    first = tb.concat([tb.ones(1, float64), -centre[:-1] / scale])
    return tb.diag(tb.concat([first[:1], 1 / scale])).at[0].set(first)


def _rows(x, y):
    def join(x, y):
        assert y.ndim == 1, "y must have one value for each row"
        return _moments.side_by_side(*_trees.flatten(x).values(), y)

    return tb.federated_map(join, x, y)


def _terms(x, intercept):
    """A name for each coefficient, if the predictors have names."""
    like = tb.ops.placeholder(tb.federated_map(lambda x: x, x))
    if not isinstance(like, dict) and not hasattr(like, "_fields"):
        return {}
    names = ["intercept"] if intercept else []
    for name, column in _trees.flatten(like).items():
        names += [name] if column.ndim == 1 else [f"{name}[{i}]" for i in range(column.shape[1])]
    return {"terms": tb.asarray(names)}


def linear_regression(x, y, intercept=True, secure_bound=None):
    """Ordinary least squares. The intercept comes first."""

    def solve(moments):
        centre, scale, products = _basis(moments, intercept)
        inverse = tb.linalg.inv(products[:-1, :-1] / tb.outer(scale, scale))
        fitted = inverse @ (products[:-1, -1] / scale)
        residual = tb.maximum(products[-1, -1] - fitted @ (products[:-1, -1] / scale), 0)
        if intercept:
            fitted = tb.concat([centre[-1:], fitted])
            inverse = tb.pad(inverse, ((1, 0), (1, 0))).at[0, 0].set(1 / moments.count)
        freedom = tb.astype(moments.count - len(fitted), float64)
        raw = _to_raw(centre, scale, intercept)
        table = _table(raw @ fitted, raw @ inverse @ raw.T * (residual / freedom), moments, freedom)
        return {**terms, **table, "r_squared": 1 - residual / products[-1, -1]}

    terms = _terms(x, intercept)
    return tb.federated_map(solve, _moments.jointly(_rows(x, y), secure_bound))


def logistic_regression(x, y, intercept=True, iterations=15, secure_bound=None):
    """Maximum likelihood, with a stage for each Newton iteration. The intercept comes first."""

    def standardise(rows, basis):
        centre, scale = basis
        rows = rows[_moments.complete(rows)]
        assert tb.all((rows[:, -1] == 0) | (rows[:, -1] == 1)), "y must be 0 or 1"
        design = (rows[:, :-1] - centre[:-1]) / scale
        return tb.pad(design, ((0, 0), (int(intercept), 0)), constant_values=1), rows[:, -1]

    def derivatives(data, fitted):
        design, outcome = data
        logit = design @ fitted
        p = nn.sigmoid(logit)
        information = design.T @ (design * (p * nn.sigmoid(-logit))[:, None])
        return design.T @ (outcome - p), information, tb.sum(outcome * logit - nn.softplus(logit))

    def advance(fitted, totals):
        return fitted + tb.linalg.pinv(totals[1]) @ totals[0]

    def finish(fitted, before, totals, basis, moments):
        assert tb.max(tb.abs(fitted - before)) < 1e-7 and tb.linalg.eigvalsh(totals[1])[0] > 1e-9, (
            "the fit has not converged: x may separate the outcomes, or it needs more iterations"
        )
        raw = _to_raw(*basis, intercept)
        table = _table(raw @ fitted, raw @ tb.linalg.inv(totals[1]) @ raw.T, moments)
        return {**terms, **table, "log_likelihood": totals[2]}

    assert iterations > 0, "there must be at least one iteration"
    rows, terms = _rows(x, y), _terms(x, intercept)
    moments = _moments.jointly(rows, secure_bound)
    basis = tb.federated_map(lambda m: _basis(m, intercept)[:2], moments)
    data = tb.federated_map(standardise, rows, tb.federated_broadcast(basis))
    fitted = tb.federated_map(lambda b: tb.zeros(len(b[1]) + int(intercept), float64), basis)
    # A standardised column has a mean square of 1 over all the clients.
    bound = None if secure_bound is None else _secure.over_rows(1)
    for _ in range(iterations):
        own = tb.federated_map(derivatives, data, tb.federated_broadcast(fitted))
        totals = _secure.sum_if(own, bound)
        before, fitted = fitted, tb.federated_map(advance, fitted, totals)
    return tb.federated_map(finish, fitted, before, totals, basis, moments)
