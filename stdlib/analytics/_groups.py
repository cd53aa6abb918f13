"""Statistics for each group of rows."""

import tributary as tb
from tributary import _cells, _moments, _tables, _trees, float64, int64


def _regroup(parts):
    """Joins the summaries that have the same key. tb.ops.group_totals gives such summaries."""
    first, group = _tables.index(parts["keys"])
    merged = {"keys": [k[first] for k in parts["keys"]]}
    for name in ("rows", "count", "sum"):
        merged[name] = _tables.fold(parts[name], first, group).add(parts[name])
    gap = (
        parts["sum"] / tb.maximum(parts["count"], 1)
        - (merged["sum"] / tb.maximum(merged["count"], 1))[group]
    )
    merged["squares"] = _tables.fold(gap, first, group).add(
        parts["squares"] + parts["count"] * gap * gap
    )
    if "vouched" in parts:
        merged["vouched"] = _tables.fold(parts["vouched"], first, group).add(parts["vouched"])
    if "min" in parts:
        merged["min"] = _tables.fold(gap, first, group, tb.inf).min(parts["min"])
        merged["max"] = _tables.fold(gap, first, group, -tb.inf).max(parts["max"])
    return merged


def _with_extremes(selected):
    """Returns each client's summaries, with the least and the greatest value of each group."""

    def summarise(pair):
        keys, values = pair
        known = ~tb.isnan(values)
        return _regroup(
            {
                "keys": keys,
                "rows": tb.ones(len(values), int64),
                "count": tb.astype(known, int64),
                "sum": tb.where(known, values, 0),
                "squares": tb.zeros_like(values),
                "min": tb.where(known, values, tb.inf),
                "max": tb.where(known, values, -tb.inf),
            }
        )

    summaries = tb.federated_map(summarise, _cells.row_level(selected, "extremes"))
    return _cells.own(summaries, "groups", lambda table: table["rows"])


def _like(keys, columns):
    """Returns the user's `keys` as one array for each of `columns`."""
    typed = zip(*keys, strict=True)
    return [_trees.comparable(list(c), x) for c, x in zip(typed, columns, strict=True)]


def _positions(wanted, among):
    """Returns where each key of `wanted` is first in `among`, or else the length of `among`."""
    size = len(among[0])
    first, group = _tables.index(_trees.join(among, wanted))
    return tb.minimum(first[group[size:]], size)


def _securely(selected, keys, min_count, bound):
    """Returns the summaries of `keys` from secure sums.

    The counts are pooled first, and nothing else is added up for a cell that is too small.
    """

    def place(pair):
        return _positions(pair[0], _like(keys, pair[0])), _moments.within(pair[1], bound)

    def total(x, at):
        return tb.zeros((len(keys), *x.shape[1:]), x.dtype).at[at].add(x)

    def count(placed):
        at, values = placed
        return total(tb.column_stack([tb.ones_like(at), tb.astype(~tb.isnan(values), int64)]), at)

    def moments(placed, shown):
        at, values = placed
        known = ~tb.isnan(values) & (shown[at, 1:] > 0)
        size = total(tb.astype(known, int64), at)
        mean = total(tb.where(known, values, 0), at) / tb.maximum(size, 1)
        gap = tb.where(known, values - mean[at], 0)
        return _moments.Moments(size, mean, total(gap * gap, at), tb.zeros_like(size))

    def summaries(shown, m):
        return {
            "keys": _like(keys, like),
            "rows": shown[:, 0],
            "count": m.count,
            "sum": m.mean * m.count,
            "squares": m.squares,
        }

    like = tb.ops.placeholder(selected)[0]
    placed = tb.federated_map(place, selected)
    counts = _cells.add_counts(tb.federated_map(count, placed), bound)
    shown = tb.federated_map(lambda counts: tb.where(counts < min_count, 0, counts), counts)
    own = tb.federated_map(
        moments, _cells.pooled(placed, "groups", shown), tb.federated_broadcast(shown)
    )
    return tb.federated_map(summaries, shown, _moments.pool_securely(own, tb.multiply, bound))


def _statistic(groups, name):
    if name == "mean":
        return groups["sum"] / groups["count"]
    if name in ("variance", "std"):
        variance = _moments.variance(groups["squares"], groups["count"], 1)
        return variance if name == "variance" else tb.sqrt(variance)
    return groups[name]


def _lay_out(groups, keys):
    """Returns one row for each of `keys`. The row is empty if no client has that key."""
    wanted = _like(keys, groups["keys"])
    at = _positions(wanted, groups["keys"])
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


def group_by(rows, by, stats=(), keys=None, min_count=1, suppress="merged", secure_bound=None):
    """Returns a dict of columns, with a row for each group of at least `min_count` rows.

    With `suppress="site"`, each client leaves out its own small groups before anything is sent.
    """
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
    assert suppress != "site" or not with_extremes, (
        "a min or max is one row's value, so a site hides it"
    )
    assert secure_bound is None or (keys is not None and suppress == "merged"), (
        "a secure group_by needs its keys, and hides small groups once they are pooled"
    )
    assert secure_bound is None or not with_extremes, "a min or max is no sum, so it is not secure"

    def select(rows):
        columns = [function(rows) for function in functions.values()]
        measured = [_trees.column(rows, name) for name in stats]
        assert all(x.ndim == 1 for x in columns + measured), "group_by needs one value for each row"
        values = (
            _moments.side_by_side(*measured)
            if measured
            else tb.zeros((len(columns[0]), 0), float64)
        )
        has_key = tb.all(tb.stack([_moments.is_present(x) for x in columns]), axis=0)
        if keys is not None and suppress == "merged":
            has_key &= _positions(columns, _like(keys, columns)) < len(keys)
        return [x[has_key] for x in columns], values[has_key]

    def report(groups, short=None):
        if keys is None:
            groups = tb.tree_map(lambda x: x[groups["rows"] >= min_count], groups)
        else:
            groups = _lay_out(groups, keys)
        hidden = groups["rows"] < min_count
        table = dict(zip(functions, groups["keys"], strict=True))
        table["count"] = tb.where(hidden, 0, groups["rows"])
        if short is not None:
            table["hidden"] = hidden | (groups["vouched"] < short)
        elif keys is not None:
            table["hidden"] = hidden
        for i, name, statistic in wanted:
            is_shown = groups["count"][:, i] >= max(min_count, 1)
            blank = 0 if statistic == "count" else tb.nan
            table[f"{name}_{statistic}"] = tb.where(
                is_shown, _statistic(groups, statistic)[:, i], blank
            )
        return table

    selected = tb.federated_map(select, rows)
    if secure_bound is not None:
        return tb.federated_map(report, _securely(selected, keys, min_count, secure_bound))
    if with_extremes:
        return tb.federated_map(report, _tables.merge_tables(_with_extremes(selected), _regroup))
    summaries, short = _tables.at_clients(selected, min_count, suppress)
    merged = _tables.merge_tables(summaries, _regroup)
    return tb.federated_map(report, *[x for x in (merged, short) if x is not None])


def frequent_strings(x, top=10, by="count", min_count=1, suppress="merged"):
    """Returns the commonest "strings", each with its "count" and its number of "clients".

    `by` says which of those two ranks them. With `suppress="site"`, each client leaves out the
    strings that fewer than `min_count` of its rows have.
    """
    assert by in ("count", "clients"), 'by must be "count" or "clients"'
    assert top > 0, "top must be at least 1"

    def select(x):
        """Returns one row for each string of each of the rows of `x`, with its repeats."""
        words = tb.flatten(x)[tb.flatten(x != "")]
        repeats = tb.ones((len(words), 1), float64)
        if x.ndim > 1:
            (words, _), repeats = _tables.totals([words, _cells.row_of_each(x != "")], repeats)
        return [words], repeats

    def tally(table):
        counts = {
            "count": tb.astype(table["sum"][:, 0], int64),
            "clients": tb.ones_like(table["rows"]),
        }
        return table["keys"], {**counts, **{k: table[k] for k in table if k == "vouched"}}

    def report(found, short=None):
        table = {"strings": found[0][0], "count": found[1]["count"], "clients": found[1]["clients"]}
        if short is not None:
            table["hidden"] = found[1]["vouched"] < short
        order = tb.argsort(table[by], descending=True)
        least = min_count if short is None else 1
        return tb.tree_map(lambda x: x[order[table[by][order] >= least][:top]], table)

    tables, short = _tables.at_clients(tb.federated_map(select, x), min_count, suppress)
    found = _tables.federated_totals(tb.federated_map(tally, tables))
    return tb.federated_map(report, *[x for x in (found, short) if x is not None])
