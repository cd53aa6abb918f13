"""Totals for each distinct key."""

import tributary as tb
from tributary import _moments, _trees, int64


def index(keys):
    """Returns one row for each distinct key, in the keys' order, and the group of each row."""
    code = keys[0]
    for column in keys[1:]:
        distinct = tb.unique_inverse(column)
        code = tb.unique_inverse(code)[1] * len(distinct.values) + distinct.inverse_indices
    groups = tb.unique_all(code)
    return groups.indices, groups.inverse_indices


def _fold(x, first, group, start=0):
    return tb.full((len(first), *x.shape[1:]), start, x.dtype).at[group]


def totals(keys, values):
    """Returns the distinct keys, and for each key the sum of each array of `values`."""
    first, group = index(keys)
    return [k[first] for k in keys], tb.tree_map(lambda x: _fold(x, first, group).add(x), values)


def _merge_tables(placed, regroup):
    """`regroup` of the rows of all the clients' tables, in time that follows their number.

    Rows are appended to spare room, and regrouped only when that is full. A subround regroups what
    is left before it sends its partial, so the server never sees its clients' rows apart.
    """

    def filled(store):
        return tb.tree_map(lambda x: x[: store[1]], store[0])

    def append(store, table):
        rows, used = store
        size = _trees.count_rows(table)
        # An early return would keep `rows` alive for the rest, and so have them copied.
        if used + size <= _trees.count_rows(rows):
            places = used + tb.arange(size)
            rows, used = tb.tree_map(lambda x, y: x.at[places].set(y), rows, table), used + size
        else:
            rows = regroup(_trees.join(filled(store), table))
            rows, used = _trees.join(rows, rows), int64(_trees.count_rows(rows))
        return rows, used

    def merge(store, other):
        return append(store, filled(other))

    def settle(store):
        rows = regroup(filled(store))
        return rows, int64(_trees.count_rows(rows))

    like = tb.ops.placeholder(placed)
    empty = tb.tree_map(lambda x: x[:0], like), int64(0)
    store = tb.ops.subrounds(
        lambda: tb.federated_aggregate(placed, empty, append, merge, settle),
        merge,
        (tb.tree_map(lambda x: x.dtype[(None, *x.shape[1:])], like), int64),
    )
    return tb.federated_map(lambda store: regroup(filled(store)), store)


def federated_totals(placed):
    """Like `totals`, over all clients. Each has a pair of distinct keys and their values."""
    return _merge_tables(placed, lambda pair: totals(*pair))


def is_present(x):
    if x.dtype == tb.string:
        return x != ""
    return ~tb.isnan(x)


def _regroup(parts):
    """Joins the summaries that have the same key. tb.ops.group_totals gives such summaries."""
    first, group = index(parts["keys"])
    merged = {"keys": [k[first] for k in parts["keys"]]}
    for name in ("rows", "count", "sum"):
        merged[name] = _fold(parts[name], first, group).add(parts[name])
    gap = (
        parts["sum"] / tb.maximum(parts["count"], 1)
        - (merged["sum"] / tb.maximum(merged["count"], 1))[group]
    )
    merged["squares"] = _fold(gap, first, group).add(parts["squares"] + parts["count"] * gap * gap)
    if "min" in parts:
        merged["min"] = _fold(gap, first, group, tb.inf).min(parts["min"])
        merged["max"] = _fold(gap, first, group, -tb.inf).max(parts["max"])
    return merged


def _summarise(keys, values, with_extremes):
    known = ~tb.isnan(values)
    parts = {
        "keys": keys,
        "rows": tb.ones(len(values), int64),
        "count": tb.astype(known, int64),
        "sum": tb.where(known, values, 0),
        "squares": tb.zeros_like(values),
    }
    if with_extremes:
        parts["min"] = tb.where(known, values, tb.inf)
        parts["max"] = tb.where(known, values, -tb.inf)
    return _regroup(parts)


def _statistic(groups, name):
    if name == "mean":
        return groups["sum"] / groups["count"]
    if name in ("variance", "std"):
        variance = _moments.variance(groups["squares"], groups["count"], 1)
        return variance if name == "variance" else tb.sqrt(variance)
    return groups[name]


def _lay_out(groups, keys):
    """Returns one row for each of `keys`. The row is empty if no client has that key."""
    columns = zip(*keys, strict=True)
    wanted = [_trees.comparable(list(c), x) for c, x in zip(columns, groups["keys"], strict=True)]
    size = len(groups["rows"])
    first, group = index(_trees.join(groups["keys"], wanted))
    at = tb.minimum(first[group[size:]], size)
    padded = {
        k: tb.concat([x, tb.zeros((1, *x.shape[1:]), x.dtype)])
        for k, x in groups.items()
        if k != "keys"
    }
    return {"keys": wanted, **{name: x[at] for name, x in padded.items()}}


def _key_functions(by):
    if isinstance(by, dict):
        return by
    if callable(by):
        return {"key": by}
    return {
        name: lambda rows, name=name: _trees.column(rows, name) for name in _trees.one_or_many(by)
    }


STATISTICS = ("count", "sum", "mean", "variance", "std", "min", "max")


def group_by(rows, by, stats=(), keys=None, min_count=1, suppress="merged"):
    """Returns a dict of columns, with a row for each group of at least `min_count` rows.

    With `suppress="site"`, each client leaves out its own small groups before anything is sent.
    """
    assert suppress in ("merged", "site"), 'suppress must be "merged" or "site"'
    functions = _key_functions(by)
    assert "count" not in functions and "hidden" not in functions, (
        "the table has columns 'count' and 'hidden' of its own, so give the key another name"
    )
    if keys is not None:
        keys = [k if isinstance(k, (tuple, list)) else (k,) for k in _trees.one_or_many(keys)]
        assert len(keys) > 0, "keys is empty; leave it out to get every group"
        assert all(len(key) == len(functions) for key in keys), (
            f"each of keys needs one value for each of {', '.join(functions)}"
        )
    if not isinstance(stats, dict):
        stats = {name: "mean" for name in _trees.one_or_many(stats)}
    wanted = [(i, name, s) for i, name in enumerate(stats) for s in _trees.one_or_many(stats[name])]
    for _, _, statistic in wanted:
        assert statistic in STATISTICS, f"'{statistic}' is none of {', '.join(STATISTICS)}"
    with_extremes = any(statistic in ("min", "max") for _, _, statistic in wanted)
    assert suppress == "merged" or not with_extremes, (
        "a min or max is one row's value, so a site hides it"
    )

    def select(rows):
        columns = [function(rows) for function in functions.values()]
        measured = [_trees.column(rows, name) for name in stats]
        assert all(x.ndim == 1 for x in columns + measured), "group_by needs one value for each row"
        values = (
            _moments.side_by_side(*measured)
            if measured
            else tb.zeros((len(columns[0]), 0), tb.float64)
        )
        has_key = tb.all(tb.stack([is_present(x) for x in columns]), axis=0)
        return [x[has_key] for x in columns], values[has_key]

    def report(groups):
        if keys is None:
            groups = tb.tree_map(lambda x: x[groups["rows"] >= min_count], groups)
        else:
            groups = _lay_out(groups, keys)
        hidden = groups["rows"] < min_count
        table = dict(zip(functions, groups["keys"], strict=True))
        table["count"] = tb.where(hidden, 0, groups["rows"])
        if keys is not None:
            table["hidden"] = hidden
        for i, name, statistic in wanted:
            is_shown = groups["count"][:, i] >= max(min_count, 1)
            blank = 0 if statistic == "count" else tb.nan
            table[f"{name}_{statistic}"] = tb.where(
                is_shown, _statistic(groups, statistic)[:, i], blank
            )
        return table

    selected = tb.federated_map(select, rows)
    if suppress == "site":
        summaries = tb.ops.group_totals(selected, min_count)
    else:
        summaries = tb.federated_map(lambda pair: _summarise(*pair, with_extremes), selected)
    return tb.federated_map(report, _merge_tables(summaries, _regroup))
