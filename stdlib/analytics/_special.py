"""The incomplete beta and gamma functions, on float64 arrays of one shape (DLMF 8.9 and 8.17)."""

import math

import tributary as tb

_MOST_TERMS = 1_000_000


def _stirling_error(x):
    """What Stirling's formula leaves of lgamma(x). It lets large terms cancel on paper."""
    r = 1 / (x * x)
    series = (1 / 12 - (1 / 360 - (1 / 1260 - (1 / 1680 - r / 1188) * r) * r) * r) / x
    direct = tb.lgamma(x) - (x - 0.5) * tb.log(x) + x - math.log(2 * math.pi) / 2
    return tb.where(x > 15, series, direct)


def _log_ratio(gap, ratio):
    """Returns the logarithm of `ratio`, which is 1 + `gap`."""
    return tb.where(tb.abs(gap) < 0.5, tb.log1p(gap), tb.log(ratio))


def _continued_fraction(first, parts):
    """Returns first + a1 / (b1 + a2 / ...) by Lentz's method. `parts(n)` gives an and bn."""
    value, upper, lower = first, first, tb.zeros_like(first)
    # An element's result must not depend on how long the others take.
    calm_terms = tb.zeros_like(first)
    for n in range(1, _MOST_TERMS):
        a, b = parts(n)
        upper, lower = b + a / upper, 1 / (b + a * lower)
        value = tb.where(calm_terms < 2, value * (upper * lower), value)
        is_moving = (calm_terms < 2) & (tb.abs(upper * lower - 1) > 5e-16)
        calm_terms = tb.where(is_moving, 0, calm_terms + 1)
        if tb.all(calm_terms >= 2):
            break
    return value


def beta_tail(odds, a, b):
    """Returns the chance that a Beta(a, b) value v has v / (1 - v) above `odds`."""
    x, y, total = 1 / (1 + 1 / odds), 1 / (1 + odds), a + b
    gap = x * b - y * a
    front = tb.sqrt(a * b / total / (2 * math.pi)) * tb.exp(
        a * _log_ratio(gap / a, x * total / a)
        + b * _log_ratio(-gap / b, y * total / b)
        + (_stirling_error(total) - _stirling_error(a) - _stirling_error(b))
    )
    is_low = x < (a + 1) / (total + 2)
    p, q, z = tb.where(is_low, a, b), tb.where(is_low, b, a), tb.where(is_low, x, y)

    def parts(n):
        m = n // 2
        top = -(p + m) * (total + m) if n % 2 else m * (q - m)
        return top * z / ((p + (n - 1)) * (p + n)), 1

    share = front / p / _continued_fraction(tb.ones_like(x), parts)
    return tb.where(is_low, 1 - share, share)


def gamma_tails(x, a):
    """Returns the chances that a Gamma(a) value is below `x`, and above it."""
    x = tb.minimum(x, 1e300)
    front = tb.sqrt(a / (2 * math.pi)) * tb.exp(
        a * _log_ratio((x - a) / a, x / a) - (x - a) - _stirling_error(a)
    )
    is_low = x < a + 1

    def parts(n):
        rising = -(a + n // 2) * x if n % 2 else n // 2 * x
        return tb.where(is_low, rising, n * (a - n)), tb.where(is_low, a + n, x - a + (2 * n + 1))

    share = front / _continued_fraction(tb.where(is_low, a, x - a + 1), parts)
    return tb.where(is_low, share, 1 - share), tb.where(is_low, 1 - share, share)


def first_where(is_reached, like):
    """Bisects for the least positive numbers at which `is_reached` holds."""
    low, high = tb.full_like(like, 1e-300), tb.full_like(like, 1e150)
    while tb.any(high > low * (1 + 1e-15)):
        middle = tb.where(high > low * (1 + 1e-15), tb.sqrt(low) * tb.sqrt(high), high)
        is_above = is_reached(middle)
        low, high = tb.where(is_above, low, middle), tb.where(is_above, middle, high)
    return high
