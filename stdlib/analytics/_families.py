"""The families and links of generalised linear models (McCullagh and Nelder, 1989)."""

import math
from typing import Any, NamedTuple

import tributary as tb
from tributary import nn, stats

_EPSILON = 2.0**-52


class Link(NamedTuple):
    of_mean: Any
    mean: Any  # Of the linear predictor.
    slope: Any  # Of the mean, at the linear predictor.
    has_unit: bool = False  # Whether the linear predictor depends on the unit of the outcome.
    has_ratios: bool = False


class Family(NamedTuple):
    links: Any  # The first is the default.
    variance: Any
    deviance: Any  # Of an outcome at a mean.
    allows_mean: Any
    allows: Any
    outcomes: str  # What `allows` asks, in words.
    # Of an outcome with a weight, at its own value. A family with a free dispersion has none.
    best_likelihood: Any = None


def _inside(p):
    return tb.clip(p, _EPSILON, 1 - _EPSILON)


LINKS = {
    "identity": Link(lambda m: m, lambda x: x, tb.ones_like, has_unit=True),
    "log": Link(tb.log, tb.exp, tb.exp, has_ratios=True),
    "inverse": Link(tb.reciprocal, tb.reciprocal, lambda x: -1 / (x * x), has_unit=True),
    "sqrt": Link(tb.sqrt, tb.square, lambda x: 2 * x, has_unit=True),
    "logit": Link(tb.logit, nn.sigmoid, lambda x: nn.sigmoid(x) * nn.sigmoid(-x), has_ratios=True),
    "probit": Link(
        stats.normal_ppf,
        lambda x: _inside(stats.normal_cdf(x)),
        lambda x: tb.maximum(tb.exp(-x * x / 2) / math.sqrt(2 * math.pi), _EPSILON),
    ),
    "cloglog": Link(
        lambda m: tb.log(-tb.log1p(-m)),
        lambda x: _inside(-tb.expm1(-tb.exp(x))),
        lambda x: tb.maximum(tb.exp(x - tb.exp(x)), _EPSILON),
        has_ratios=True,
    ),
}


def _entropy(y):
    return -tb.xlogy(y, y) - tb.xlogy(1 - y, 1 - y)


def _best_binomial(y, trials):
    ways = tb.lgamma(trials + 1) - tb.lgamma(trials * y + 1) - tb.lgamma(trials * (1 - y) + 1)
    return ways - trials * _entropy(y)


FAMILIES = {
    "gaussian": Family(
        ("identity", "log", "inverse"),
        variance=tb.ones_like,
        deviance=lambda y, m: (y - m) ** 2,
        allows_mean=tb.isfinite,
        allows=tb.isfinite,
        outcomes="finite",
    ),
    "binomial": Family(
        ("logit", "probit", "cloglog", "log", "identity"),
        variance=lambda m: m * (1 - m),
        deviance=lambda y, m: -2 * (tb.xlogy(y, m) + tb.xlogy(1 - y, 1 - m) + _entropy(y)),
        allows_mean=lambda m: (m >= 0) & (m < 1),
        allows=lambda y: (y >= 0) & (y <= 1),
        outcomes="0 or 1, or a share of its row's weight",
        best_likelihood=_best_binomial,
    ),
    "poisson": Family(
        ("log", "identity", "sqrt"),
        variance=lambda m: m,
        deviance=lambda y, m: 2 * (tb.where(y > 0, y * tb.log(y / m), 0) - (y - m)),
        allows_mean=lambda m: m >= 0,
        allows=lambda y: y >= 0,
        outcomes="0 or more",
        best_likelihood=lambda y, weight: weight * (tb.xlogy(y, y) - y - tb.lgamma(y + 1)),
    ),
    "gamma": Family(
        ("inverse", "log", "identity"),
        variance=tb.square,
        deviance=lambda y, m: 2 * ((y - m) / m - tb.log(y / m)),
        allows_mean=lambda m: m > 0,
        allows=lambda y: y > 0,
        outcomes="above 0",
    ),
}


class Likelihood(NamedTuple):
    """Functions of a row's linear predictor and its outcome."""

    loss: Any  # Half the deviance.
    score: Any
    curvature: Any
    # Of the outcome alone: the sign of the infinite linear predictor that fits it best, or else 0.
    side: Any


def _logit_likelihood():
    """It is written for the likelier outcome, so that a logit of any size keeps its digits."""

    def sign(y):
        return tb.where(y > 0.5, tb.ones_like(y), -1)

    def loss(x, y):
        return nn.softplus(-sign(y) * x) + tb.minimum(y, 1 - y) * sign(y) * x - _entropy(y)

    return Likelihood(
        loss,
        score=lambda x, y: sign(y) * (nn.sigmoid(-sign(y) * x) - tb.minimum(y, 1 - y)),
        curvature=lambda x, y: LINKS["logit"].slope(x),
        side=lambda y: tb.trunc(2 * y - 1),
    )


def likelihood_of(family_name, link_name):
    if link_name == "logit":
        return _logit_likelihood()
    family, link = FAMILIES[family_name], LINKS[link_name]

    def where_allowed(function):
        def at(x, y):
            mean = link.mean(x)
            return tb.where(family.allows_mean(mean), function(y, mean, link.slope(x)), tb.nan)

        return at

    has_side = link_name == "log" and family_name != "gaussian"
    return Likelihood(
        loss=where_allowed(lambda y, m, _: family.deviance(y, m) / 2),
        score=where_allowed(lambda y, m, slope: (y - m) * (slope / family.variance(m))),
        curvature=where_allowed(lambda _, m, slope: slope * (slope / family.variance(m))),
        side=lambda y: tb.where((y == 0) & has_side, -1, tb.zeros_like(y)),
    )
