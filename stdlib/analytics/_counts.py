"""How many rows of each kind have each value. Curves and rank tests are made from such tables."""

import tributary as tb
from tributary import _cells, _factors, _moments, _tables, float64, int64


def rising(points, name):
    points = tb.asarray(points, float64)
    assert points.ndim == 1 and len(points) > 0 and tb.all(points[:-1] < points[1:]), (
        f"the {name} must rise"
    )
    return points


def complete_rows(columns, bound):
    """Returns each client's matrix of the rows that have all `columns`, and how many lack one."""
    for name, x in columns.items():
        assert hasattr(_factors.like(x), "ndim"), f"{name} must be numbers; use its .codes"
    assert all(_factors.like(x).ndim == 1 for x in columns.values()), (
        f"{' and '.join(columns)} must each have one value for each row"
    )
    rows = tb.federated_map(_moments.side_by_side, *columns.values())
    lacking = tb.federated_map(lambda rows: tb.sum(~_moments.complete(rows)), rows)
    kept = tb.federated_map(lambda rows: rows[_moments.complete(rows)], rows)
    return kept, _cells.add_counts(lacking, bound)


def by_value(pairs, kinds):
    """Returns the values that occur, in order, and for each the number of rows of each kind.

    Each client has a pair of arrays: its rows' values, and their kinds from 0 up to `kinds`.
    """

    def select(pair):
        return [pair[0], tb.astype(pair[1], int64)], tb.zeros((len(pair[0]), 0), float64)

    def spread(table):
        value, kind = table["keys"]
        return [value], _factors.one_hot(kind, kinds) * table["rows"][:, None]

    tables = tb.ops.group_totals(tb.federated_map(select, pairs), 1)
    found = _tables.federated_totals(tb.federated_map(spread, tables))
    return tb.federated_map(lambda found: (found[0][0], found[1]), found)


def by_place(pairs, places, kinds, cells, bound):
    """Does the same for values that are positions below `places`, and returns only the counts.

    Sites check each count as a cell of the kind `cells`.
    """

    def tally(pair):
        index = tb.astype(pair[0], int64) * kinds + tb.astype(pair[1], int64)
        return tb.bincount(index, length=places * kinds)

    counts = _cells.guard(tb.federated_map(tally, pairs), bound, **{cells: lambda counts: counts})
    return tb.federated_map(tb.reshape, _cells.add_counts(counts, bound), (places, kinds))
