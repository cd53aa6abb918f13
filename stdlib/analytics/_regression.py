"""Regressions that equal those of the pooled rows. A row that lacks a value is skipped."""

import tributary as tb
from tributary import _factors, _moments, float64, stats

NORMAL_975 = 1.959963984540054


def table(coefficients, covariance, moments, freedom=None):
    errors = tb.sqrt(tb.diagonal(covariance))
    statistics = tb.abs(coefficients / errors)
    if freedom is None:
        p_values, reach = 2 * stats.normal_sf(statistics), NORMAL_975
    else:
        p_values, reach = 2 * stats.t_sf(statistics, freedom), stats.t_ppf(0.975, freedom)
    return {
        "coefficients": coefficients,
        "standard_errors": errors,
        "p_values": p_values,
        "lower": coefficients - reach * errors,
        "upper": coefficients + reach * errors,
        "rows": moments.count,
        "missing": moments.missing,
        "columns": len(moments.mean) - 1,
    }


def cross(a, b):
    """Returns a.T @ b, without a copy of the tall `a`."""
    return tb.ops.matmul(a, b, True, False)


def ratios(found):
    return {
        "ratios": tb.exp(found["coefficients"]),
        "ratio_lower": tb.exp(found["lower"]),
        "ratio_upper": tb.exp(found["upper"]),
    }


def with_clients(found, rows):
    """Adds each client's own numbers of complete and other `rows` to a result."""
    used = tb.federated_map(lambda rows: tb.sum(_moments.complete(rows)), rows)
    own = {"rows": used, "missing": tb.federated_map(lambda rows, n: len(rows) - n, rows, used)}
    return {**{key: found[key] for key in tb.ops.placeholder(found)}, "by_client": own}


def terms(names, intercept):
    return {} if names is None else {"terms": tb.asarray(["intercept"] * int(intercept) + names)}


def mention(chosen, names):
    """Names, for a message, the columns for which `chosen` is true."""
    text = ""
    for i in tb.nonzero(chosen)[0]:
        name = f"column {i}" if names is None else f"'{tb.asarray(names)[i]}'"
        text = name if text == "" else f"{text}, {name}"
    return f"{text} of x, counted from 0" if names is None else text


def basis(moments, intercept, names):
    """Each column's centre and scale, and the products of the columns about those centres."""
    centre = moments.mean if intercept else tb.zeros_like(moments.mean)
    products = moments.squares + moments.count * tb.outer(
        moments.mean - centre, moments.mean - centre
    )
    size = len(centre) - 1 + int(intercept)
    assert moments.count > size, f"there are {moments.count} complete rows for {size} coefficients"
    scale = tb.sqrt(tb.diagonal(products)[:-1] / moments.count)
    assert tb.all(tb.isfinite(products)), "the rows have an infinite value"
    assert tb.all(scale > 0), f"a predictor is constant: {mention(scale == 0, names)}"
    spectrum = tb.linalg.eigh(products[:-1, :-1] / tb.outer(scale, scale) / moments.count)
    assert spectrum.eigenvalues[0] > 1e-12, (
        "a predictor is a combination of the others, among "
        + mention(tb.abs(spectrum.eigenvectors[:, 0]) > 1e-4, names)
        + ". If those are the levels of a factor, its first level has no rows"
    )
    return centre, scale, products


def to_raw(centre, scale, intercept):
    """The matrix that turns coefficients of standardised columns into those of the raw ones."""
    if not intercept:
        return tb.diag(1 / scale)
    first = tb.concat([tb.ones(1, float64), -centre / scale])
    return tb.diag(tb.concat([first[:1], 1 / scale])).at[0].set(first)


def rows_of(x, y):
    """Joins `x` and `y` into one matrix at each client, with `y` as its last column."""

    def join(x, y):
        assert not isinstance(y, _factors.Factor), "the outcome must be numbers; use its .codes"
        assert y.ndim == 1, "y must have one value for each row"
        return _moments.side_by_side(*_factors.columns(x), y)

    return tb.federated_map(join, x, y)


def linear_regression(x, y, intercept=True, secure_bound=None):
    """Ordinary least squares. The intercept comes first."""

    def solve(moments):
        centre, scale, products = basis(moments, intercept, names)
        inverse = tb.linalg.inv(products[:-1, :-1] / tb.outer(scale, scale))
        fitted = inverse @ (products[:-1, -1] / scale)
        residual = tb.maximum(products[-1, -1] - fitted @ (products[:-1, -1] / scale), 0)
        if intercept:
            fitted = tb.concat([centre[-1:], fitted])
            inverse = tb.pad(inverse, ((1, 0), (1, 0))).at[0, 0].set(1 / moments.count)
        freedom = tb.astype(moments.count - len(fitted), float64)
        raw = to_raw(centre[:-1], scale, intercept)
        found = table(raw @ fitted, raw @ inverse @ raw.T * (residual / freedom), moments, freedom)
        return {**terms(names, intercept), **found, "r_squared": 1 - residual / products[-1, -1]}

    names = _factors.names_of(x)
    return tb.federated_map(solve, _moments.jointly(rows_of(x, y), secure_bound))
