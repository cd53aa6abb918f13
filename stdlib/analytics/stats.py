"""The normal, t and chi-squared distributions, as in SciPy. Each function works on arrays."""

import math

import tributary as tb
from tributary import _special, float64

# With more degrees of freedom, a corrected normal value has more right digits than the t's own.
_NEARLY_NORMAL = 1e7


def _numbers(*values):
    return tb.broadcast_arrays(*[tb.asarray(x, float64) for x in values])


def normal_sf(x):
    return tb.erfc(tb.asarray(x, float64) / math.sqrt(2)) / 2


def normal_cdf(x):
    return normal_sf(-tb.asarray(x, float64))


def _with_sign(distance, p):
    """Turns the distance from 0 that leaves the smaller tail of `p` into its quantile."""
    distance = tb.where((p == 0) | (p == 1), tb.inf, tb.where(p == 0.5, 0, distance))
    return tb.where((p >= 0) & (p <= 1), tb.where(p < 0.5, -distance, distance), tb.nan)


def normal_ppf(p):
    p = tb.asarray(p, float64)
    tail = tb.maximum(tb.minimum(p, 1 - p), 1e-308)
    # The tail's logarithm is concave, so Newton's method closes in from above.
    x = tb.sqrt(-2 * tb.log(2 * tail))
    for _ in range(8):
        beyond = normal_sf(x)
        x += tb.log(beyond / tail) * beyond / tb.exp(-x * x / 2) * math.sqrt(2 * math.pi)
    return _with_sign(x, p)


def t_sf(x, df):
    x, df = _numbers(x, df)
    is_large = df > _NEARLY_NORMAL
    few = tb.where(is_large, 1, df)
    tail = _special.beta_tail(x * x / few, tb.full_like(x, 0.5), few / 2) / 2
    size = tb.minimum(tb.abs(x), 1e3)
    tail = tb.where(is_large, normal_sf(size - size * (1 + size * size) / (4 * df)), tail)
    return tb.where(df > 0, tb.where(x < 0, 1 - tail, tail), tb.nan)


def t_cdf(x, df):
    return t_sf(-tb.asarray(x, float64), df)


def t_ppf(p, df):
    p, df = _numbers(p, df)
    distance = _special.first_where(lambda x: t_sf(x, df) <= tb.minimum(p, 1 - p), p)
    return tb.where(df > 0, _with_sign(distance, p), tb.nan)


def _chi2_tails(x, df):
    x, df = _numbers(x, df)
    return _special.gamma_tails(tb.maximum(x, 0) / 2, tb.where(df > 0, df / 2, tb.nan))


def chi2_cdf(x, df):
    return _chi2_tails(x, df)[0]


def chi2_sf(x, df):
    return _chi2_tails(x, df)[1]


def chi2_ppf(p, df):
    def is_reached(x):
        below, above = _chi2_tails(x, df)
        return tb.where(p < 0.5, below >= p, above <= 1 - p)

    p, df = _numbers(p, df)
    x = tb.where(p == 0, 0, tb.where(p == 1, tb.inf, _special.first_where(is_reached, p)))
    return tb.where((p >= 0) & (p <= 1) & (df > 0), x, tb.nan)
