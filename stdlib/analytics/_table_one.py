"""The table of a study's patients, overall and by group."""

import tributary as tb
from tributary import (
    _comparisons,
    _counts,
    _factors,
    _moments,
    _quantiles,
    _trees,
    float32,
    float64,
)

_QUARTILES = (0.25, 0.5, 0.75)


def _mean_over_pairs(distance, sizes):
    """Averages `distance(i, j)` over the pairs of groups that have rows."""
    present = tb.nonzero(sizes > 0)[0]
    total = float64(0)
    for i in range(len(present)):
        for j in range(i):
            total += distance(present[i], present[j])
    return total / float64(len(present) * (len(present) - 1) // 2)


def _smd_of_means(count, mean, variance):
    return _mean_over_pairs(
        lambda i, j: tb.abs(mean[i] - mean[j]) / tb.sqrt((variance[i] + variance[j]) / 2), count
    )


def _smd_of_shares(counts):
    """Yang and Dalton's (2012) distance, for a table with a column for each group."""
    sizes = tb.sum(counts, axis=0)
    shares = (counts / tb.maximum(sizes, 1)).T

    def distance(i, j):
        a, b = shares[i], shares[j]
        spread = (tb.diag(a + b) - tb.outer(a, a) - tb.outer(b, b)) / 2
        squared = (a - b) @ tb.linalg.pinv(spread, rtol=1e-12) @ (a - b)
        return tb.where(a @ b > 0, tb.sqrt(tb.maximum(squared, 0)), tb.inf)

    return _mean_over_pairs(distance, sizes)


def _with_total(x):
    """Puts the sum over the groups, which are the last axis, before them."""
    return tb.concat([tb.sum(x, axis=-1, keepdims=True), x], axis=-1)


def _moments_of(x, by, groups, bound):
    """Returns the moments of all rows that have a group, and then of each group."""

    def spread_out(x, by):
        each = _comparisons.by_group(x, by, groups)
        return tb.column_stack([tb.where(tb.isnan(by.codes), tb.nan, _moments.numbers(x)), each])

    columns = tb.federated_map(spread_out, x, by)
    return columns, _moments.by_column(columns, bound)


def _continuous(m, sizes):
    variance = _moments.variance(m.squares, m.count, 1)
    parts = m.count[1:], m.mean[1:], variance[1:]
    return {
        "mean": tb.where(m.count > 0, m.mean, tb.nan),
        "std": tb.sqrt(variance),
        "missing": sizes - m.count,
        "smd": _smd_of_means(*parts),
        "p_value": _comparisons.welch(*parts),
        "test": "Welch",
    }


def _exact_quartiles(values, counts):
    """As numpy.quantile, for each column of a table of the values' counts."""
    values, found = tb.pad(values, (0, 1), constant_values=tb.nan), []
    for reached in tb.unstack(tb.cumsum(tb.pad(counts, ((0, 1), (0, 0))), axis=0), axis=1):
        place = tb.asarray(_QUARTILES, float64) * tb.maximum(reached[-1] - 1, 0)
        low, high = [
            values[tb.searchsorted(reached[:-1], rank, side="right")]
            for rank in (tb.floor(place), tb.ceil(place))
        ]
        found.append(low + (high - low) * (place % 1))
    return tb.stack(found, axis=1)


def _skewed(x, by, groups, sizes, grid, bound):
    def report(quartiles, counts, m):
        assert grid is None or not tb.any(tb.isinf(quartiles)), (
            "a grid ends below its variable's upper quartile; give a longer one"
        )
        found = _continuous(m[0], m[1])
        return {
            "median": quartiles[1],
            "lower_quartile": quartiles[0],
            "upper_quartile": quartiles[2],
            "missing": found["missing"],
            "smd": found["smd"],
            "p_value": _comparisons.kruskal_wallis(counts),
            "test": "Kruskal-Wallis" if grid is None else "Kruskal-Wallis on quarters",
        }

    def in_quarters(rows, quartiles):
        points = _moments.as_typed(quartiles[:, 0], like)
        return tb.searchsorted(points, rows[:, 0]), rows[:, 1]

    like = _factors.like(x)
    columns, moments = _moments_of(x, by, groups, bound)
    rows, _ = _counts.complete_rows({"a variable": x, "by": by.codes}, bound)
    if grid is None:
        assert bound is None, "a secure table needs a grid for each skewed variable"
        pairs = tb.federated_map(lambda rows: (rows[:, 0], rows[:, 1]), rows)
        values, counts = _counts.by_value(pairs, groups)
        quartiles = tb.federated_map(
            lambda v, n: _exact_quartiles(v, _with_total(n)), values, counts
        )
    else:
        typed = (
            tb.federated_map(lambda x: tb.astype(x, float32), columns)
            if like.dtype == float32
            else columns
        )
        quartiles = _quantiles.quantiles(typed, _QUARTILES, bound, grid)
        pairs = tb.federated_map(in_quarters, rows, tb.federated_broadcast(quartiles))
        counts = _counts.by_place(pairs, len(_QUARTILES) + 1, groups, "table", bound)
    return tb.federated_map(report, quartiles, counts, (moments, sizes))


def _categorical(x, by, groups, sizes, name, bound):
    def report(counts, sizes):
        shown = _with_total(counts)
        known = tb.sum(shown, axis=0)
        return {
            "levels": tb.asarray(levels),
            "counts": shown,
            "percent": 100 * shown / known,
            "missing": sizes - known,
            "smd": _smd_of_shares(counts),
            "p_value": _comparisons.pearson(counts)["p_value"],
            "test": "Pearson",
        }

    levels = _factors.levels_of(x, f"the categorical '{name}', unless you list its levels,")
    counts, _ = _comparisons.cross_table(x, by, (len(levels), groups), bound)
    return tb.federated_map(report, counts, sizes)


def _field(rows, name):
    def take(rows):
        if isinstance(rows, dict) and name in rows:
            return rows[name]
        return getattr(rows, name) if hasattr(rows, name) else _trees.column(rows, name)

    return tb.federated_map(take, rows)


def _variables(rows, given):
    """Returns a column by name for a list of fields, or for a dict of fields, columns or levels."""
    if not isinstance(given, dict):
        given = {name: name for name in _trees.one_or_many(given)}

    def column(name, x):
        if isinstance(x, str):
            return _field(rows, x)
        is_levels = isinstance(x, (list, tuple, range, dict)) and not isinstance(x, _factors.Factor)
        return _factors.factor(_field(rows, name), x) if is_levels else x

    return {name: column(name, x) for name, x in given.items()}


def table_one(
    rows, by=None, continuous=(), skewed=(), categorical=(), grids=None, secure_bound=None
):
    """Describes variables of the `rows`, for all of them and then for each level of `by`.

    `grids` gives skewed variables public points, on which their quartiles are found.
    """
    continuous, skewed, categorical = [
        _variables(rows, x) for x in (continuous, skewed, categorical)
    ]
    names = [*continuous, *skewed, *categorical]
    assert len(names) > 0, "give at least one continuous, skewed or categorical variable"
    assert len({name: 0 for name in names}) == len(names), "a variable is given twice"
    grids = {} if grids is None else grids
    assert all(name in skewed for name in grids), "grids has a name that is not among the skewed"

    is_grouped = by is not None
    if not is_grouped:
        first = [*continuous.values(), *skewed.values(), *categorical.values()][0]
        everyone = tb.federated_map(lambda x: tb.zeros(_trees.count_rows(x)), first)
        by = _factors.factor(everyone, [0])
    by = _field(rows, by) if isinstance(by, str) else by
    levels = _factors.levels_of(by, "by")
    groups = len(levels)

    members, lacking = _counts.complete_rows({"by": by.codes}, secure_bound)
    pairs = tb.federated_map(lambda rows: (tb.zeros_like(rows[:, 0]), rows[:, 0]), members)
    sizes = _counts.by_place(pairs, 1, groups, "table", secure_bound)
    sizes = tb.federated_map(lambda counts: _with_total(counts[0]), sizes)

    found = {}
    for name, x in continuous.items():
        moments = _moments_of(x, by, groups, secure_bound)[1]
        found[name] = tb.federated_map(_continuous, moments, sizes)
    for name, x in skewed.items():
        found[name] = _skewed(x, by, groups, sizes, grids.get(name), secure_bound)
    for name, x in categorical.items():
        if getattr(_factors.like(x), "dtype", None) == tb.bool:
            x = _factors.factor(x, {False: "no", True: "yes"})
        found[name] = _categorical(x, by, groups, sizes, name, secure_bound)

    def report(found, sizes, lacking):
        if not is_grouped:
            found, sizes = {name: _overall(x) for name, x in found.items()}, sizes[:1]
        columns = tb.asarray(["all", *levels] if is_grouped else ["all"])
        return {"groups": columns, "rows": sizes, "missing": lacking, "variables": found}

    return tb.federated_map(report, found, sizes, lacking)


def _overall(variable):
    kept = {k: x for k, x in variable.items() if k not in ("smd", "p_value", "test")}
    return {k: x if k == "levels" else x[..., :1] for k, x in kept.items()}
