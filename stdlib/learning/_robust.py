"""Aggregators that withstand clients which send anything at all.

The server gets every update, and `updates` has them stacked here. Clients count equally, since one
could claim any number of rows.
"""

import tributary as tb
from tributary import _aggregators, _parts, _terms, _trees, float64, nn


def _terms_of(name):
    return _aggregators.bounding(name, _terms.SENDS_IN_CLEAR)


def _at_server(name, rule):
    def unless_empty(updates):
        if _trees.count_rows(updates) == 0:
            return tb.tree_map(lambda x: tb.sum(x, axis=0), updates)
        return rule(updates)

    def combine(cohort):
        return tb.federated_map(unless_empty, cohort._stacked())

    return _aggregators.stateless(combine, _terms_of(name))


def _central_mean(x, cut):
    """The mean of each coordinate, without its `cut` lowest and highest values."""
    return tb.mean(tb.ops.sort_columns(x)[cut : len(x) - cut], axis=0)


def _median(x):
    return _central_mean(x, (len(x) - 1) // 2)


def median():
    """Takes the median of each coordinate."""
    return _at_server("median", lambda updates: tb.tree_map(_median, updates))


def trimmed_mean(fraction=0.1):
    """Averages each coordinate, without that fraction of the clients at either end."""
    assert 0 <= fraction < 0.5, "the fraction to trim must be from 0 to below 0.5"

    def rule(updates):
        return tb.tree_map(lambda x: _central_mean(x, int(fraction * len(x))), updates)

    return _at_server("trimmed_mean", rule)


def _products(updates):
    """The scalar product of every two updates. In float64, distances can be taken from these."""
    rows = [tb.astype(tb.flatten(x[..., None], 1), float64) for x in updates.values()]
    products = sum(nn.linear(x, x) for x in rows)
    return (products + products.T) / 2


def _squared_distances(products):
    """An update that is not finite is infinitely far from all others, and each is from itself."""
    lengths = tb.diagonal(products)
    squares = lengths[:, None] + lengths - 2 * products
    is_known = tb.isfinite(squares) & (tb.eye(len(lengths)) == 0)
    return tb.where(is_known, tb.maximum(squares, 0), tb.inf)


def _scores(squares, neighbours):
    return tb.sum(tb.sort(squares, axis=1)[:, :neighbours], axis=1)


def _check_cohort(name, clients, f, factor):
    assert clients >= factor * f + 3, (
        f"{name}({f}) needs at least {factor * f + 3} clients with rows in a round, "
        f"but has {clients}"
    )


def _check_count(f):
    assert isinstance(f, int), "f is the number of clients that may be faulty, such as 2"
    assert f >= 0, "f cannot be negative"


def krum(f, keep=1):
    """Blanchard et al. (2017): the mean of the `keep` updates that are nearest to the others."""
    _check_count(f)
    assert keep >= 1, "keep must be at least 1"

    def rule(updates):
        clients = _trees.count_rows(updates)
        _check_cohort("krum", clients, f, 2)
        assert keep <= clients - f, (
            f"krum({f}) can keep at most {clients - f} of {clients} updates, and not {keep}"
        )
        scores = _scores(_squared_distances(_products(updates)), clients - f - 2)
        chosen = tb.argsort(scores)[:keep]
        return tb.tree_map(lambda x: tb.mean(x[chosen], axis=0), updates)

    return _at_server("krum", rule)


def bulyan(f):
    """El Mhamdi et al. (2018): Krum picks updates in turn, and those are trimmed by coordinate."""
    _check_count(f)

    def trim(x):
        """The values nearest to the median are neighbours in order, from one of 2f + 1 starts."""
        x, count = tb.ops.sort_columns(x), len(x) - 2 * f
        middle = (x[(len(x) - 1) // 2] + x[len(x) // 2]) / 2
        start = tb.sum(middle - x[: 2 * f] > x[count:] - middle, axis=0)
        place = tb.reshape(tb.arange(len(x)), (-1, *[1] * (x.ndim - 1)))
        return tb.sum(tb.where((place >= start) & (place < start + count), x, 0), axis=0) / count

    def rule(updates):
        clients = _trees.count_rows(updates)
        _check_cohort("bulyan", clients, f, 4)
        squares = _squared_distances(_products(updates))
        left, picked = tb.arange(clients), []
        for _ in range(clients - 2 * f):
            # With no neighbours to count, a last pick would go to the earliest, however far off.
            scores = _scores(squares[left][:, left], max(len(left) - f - 2, 1))
            winner = left[tb.argmin(scores)]
            picked.append(winner)
            left = left[left != winner]
        chosen = tb.stack(picked)
        return tb.tree_map(lambda x: trim(x[chosen]), updates)

    return _at_server("bulyan", rule)


def _weighted_sum(shares, x):
    return tb.tensordot(tb.astype(shares, x.dtype), x, 1)


def _weiszfeld(products):
    """Returns each update's share in the point whose distances to them have the least sum."""
    lengths = tb.diagonal(products)
    distances = tb.sqrt(tb.maximum(lengths[:, None] + lengths - 2 * products, 0))
    # A far update starts with a share so small that it cannot drag the first point along.
    usual = _median(distances)
    least = tb.maximum(1e-7 * tb.min(usual), 1e-150)

    def normalized(distances):
        pulls = 1 / tb.maximum(distances, least)
        return pulls / tb.sum(pulls)

    shares = normalized(usual)
    for _ in range(1000):
        along = products @ shares
        before = shares
        shares = normalized(tb.sqrt(tb.maximum(lengths - 2 * along + shares @ along, 0)))
        if tb.all(tb.abs(shares - before) <= 1e-10 * shares):
            break
    return shares


def geometric_median():
    """Takes the point with the least sum of distances to the updates (Pillutla et al., 2022)."""

    def rule(updates):
        products = _products(updates)
        is_finite = tb.isfinite(tb.diagonal(products))
        if tb.any(is_finite) and not tb.all(is_finite):
            updates = tb.tree_map(lambda x: x[is_finite], updates)
            products = products[is_finite][:, is_finite]
        shares = _weiszfeld(products)
        return tb.tree_map(lambda x: _weighted_sum(shares, x), updates)

    return _at_server("geometric_median", rule)


def centered_clipping(radius, iterations=1):
    """Karimireddy et al. (2021): clips the updates' differences from the last round's result."""
    assert radius > 0, "the radius must be above 0"
    assert iterations >= 1, "iterations must be at least 1"

    def rule(updates, center):
        clients = _trees.count_rows(updates)
        for _ in range(iterations):
            total = _parts.zeros(center)
            for i in range(clients):
                away = {name: x[i] - center[name] for name, x in updates.items()}
                length = float(_trees.norm(away))
                if length < tb.inf:
                    scale = radius / max(length, radius)
                    total = {name: x + scale * away[name] for name, x in total.items()}
            center = {name: x + total[name] / max(clients, 1) for name, x in center.items()}
        return center

    def combine(cohort, state):
        center = tb.federated_map(rule, cohort._stacked(), state["center"])
        return center, {"center": center}

    return _aggregators.Aggregator(
        combine,
        lambda w: {"center": _parts.zeros(w)},
        _terms_of("centered_clipping"),
        median().statistics,
    )
