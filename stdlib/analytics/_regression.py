"""Regressions that equal those of the pooled rows. A row that lacks a value is skipped."""

import math

import tributary as tb
from tributary import _moments, _trees, float64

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


def table(coefficients, covariance, moments, freedom=None):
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


def names_of(x):
    """Returns a name for each column of the predictors, or None if they have no names."""
    like = tb.ops.placeholder(tb.federated_map(lambda x: x, x))
    if not isinstance(like, dict) and not hasattr(like, "_fields"):
        return None
    names = []
    for name, column in _trees.flatten(like).items():
        names += [name] if column.ndim == 1 else [f"{name}[{i}]" for i in range(column.shape[1])]
    return names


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
        assert y.ndim == 1, "y must have one value for each row"
        return _moments.side_by_side(*_trees.flatten(x).values(), y)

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

    names = names_of(x)
    return tb.federated_map(solve, _moments.jointly(rows_of(x, y), secure_bound))
