"""Tables with one row for each distinct key, and how the clients' tables are merged."""

import tributary as tb
from tributary import _trees, int64


def index(keys):
    """Returns one row for each distinct key, in the keys' order, and the group of each row."""
    code = keys[0]
    for column in keys[1:]:
        distinct = tb.unique_inverse(column)
        code = tb.unique_inverse(code)[1] * len(distinct.values) + distinct.inverse_indices
    groups = tb.unique_all(code)
    return groups.indices, groups.inverse_indices


def fold(x, first, group, start=0):
    return tb.full((len(first), *x.shape[1:]), start, x.dtype).at[group]


def totals(keys, values):
    """Returns the distinct keys, and for each key the sum of each array of `values`."""
    first, group = index(keys)
    return [k[first] for k in keys], tb.tree_map(lambda x: fold(x, first, group).add(x), values)


def merge_tables(placed, regroup):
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
    return merge_tables(placed, lambda pair: totals(*pair))


def at_clients(selected, min_count, suppress):
    """Returns each client's totals, and how many clients left some rows out, if any may have.

    `selected` has each client's keys and matrix of values. With `suppress="site"`, a client's table
    has the column "vouched": 1 if the client left rows out, but none of that group.
    """
    assert suppress in ("merged", "site"), 'suppress must be "merged" or "site"'
    if suppress == "merged":
        return tb.ops.group_totals(selected, 1), None

    def vouch(table):
        is_whole = table["is_short"] & tb.all(table["count"] > 0, axis=1)
        kept = {name: x for name, x in table.items() if name != "is_short"}
        return {**kept, "vouched": tb.astype(is_whole, int64)}

    tables = tb.ops.group_totals(selected, min_count, True)
    short = tb.federated_sum(tb.federated_map(lambda t: tb.astype(t["is_short"], int64), tables))
    return tb.federated_map(vouch, tables), short
