"""Tells a site how many rows are behind each cell of a release, so that it can refuse small ones.

A function that counts takes a client's value. It returns the counts, or a pair of the counts and
the least that each may be. compiler/ir/cells.cc lists the kinds.
"""

import tributary as tb
from tributary import _secure, int64

# With less noise than this, a cell of one row stands out from an empty one.
_LEAST_NOISE = 0.5


def add_counts(counts, bound):
    return _secure.sum_if(counts, None if bound is None else 2**32)


def _with_least(counted):
    counts, least = counted if isinstance(counted, tuple) else (counted, 0)
    return tb.flatten(tb.astype(counts, int64)), int64(least)


def own(x, kind, count):
    """Returns `x`, after each site has checked the counts of its own rows."""
    return tb.ops.cells(x, lambda x: _with_least(count(x)), kind, False)


def pooled(x, kind, counts, least=None):
    """Returns `x`, after each site has checked `counts`, which the server has."""

    def count(both):
        return _with_least((both[1], 0 if least is None else least(both[0])))

    return tb.ops.cells((x, tb.federated_broadcast(counts)), count, kind, True)[0]


def guard(x, bound, **counters):
    """Returns `x`, after the sites have checked each kind of its cells.

    With a `bound`, the counts are pooled by a secure sum, in a stage before anything else of `x`
    can leave. A counter may be a pair of functions. The second then finds the cells in the counts
    of the first, which it gets as a vector.
    """
    steps = {k: f if isinstance(f, tuple) else (f, lambda n: n) for k, f in counters.items()}
    if bound is None:
        for kind, (count, find) in steps.items():

            def cells(x, count=count, find=find):
                counts, least = _with_least(count(x))
                return find(counts), least

            x = own(x, kind, cells)
        return x
    totals = add_counts(
        tb.federated_map(lambda x: {k: _with_least(f(x))[0] for k, (f, _) in steps.items()}, x),
        bound,
    )
    for kind, (count, find) in steps.items():
        found = tb.federated_map(find, totals[kind])
        x = pooled(x, kind, found, lambda x, count=count: _with_least(count(x))[1])
    return x


def unless_noisy(x, count, noise):
    """Like `own`, for cells that are safe if they get enough `noise`."""
    return own(x, "noisy", lambda x: tb.where(noise < _LEAST_NOISE, count(x), 0))


def row_level(x, kind):
    """Returns `x`, from which the value of single rows is about to leave."""
    return own(x, kind, lambda _: 0)


def collect(x):
    """tb.federated_collect, which a site takes for a result for each client."""
    assert tb.ops.is_placed(x), "federated_collect takes a value at the clients"
    declared = own(tb.federated_zip(x), "collected", lambda _: 0)
    return tb.ops.gather(declared, tb.federated_value(True, tb.CLIENTS))


def row_of_each(is_wanted):
    """Returns the row of each element that is wanted, in the order of tb.flatten."""
    if is_wanted.ndim < 2:
        return tb.nonzero(tb.flatten(is_wanted))[0]
    rows = tb.reshape(tb.arange(len(is_wanted)), (-1, *[1] * (is_wanted.ndim - 1)))
    return tb.flatten(tb.astype(is_wanted, int64) * rows)[tb.flatten(is_wanted)]


def rows_in_bins(x, edges):
    """Counts the rows that have a value in each bin. A row may have several values."""
    is_inside = (x >= edges[0]) & (x <= edges[-1])
    places = tb.searchsorted(edges[1:-1], tb.flatten(x)[tb.flatten(is_inside)], side="right")
    bins = len(edges) - 1
    if x.ndim > 1:
        places = tb.unique(row_of_each(is_inside) * bins + places) % bins
    return tb.bincount(places, length=bins)
