"""What is done to a client's rows before a model sees them."""

import functools
from typing import Any, NamedTuple

import tributary as tb
from tributary import _trees, analytics


class Preprocess(NamedTuple):
    fit: Any  # fit(train) takes the placed rows of all clients, and gives a server value.
    apply: Any  # apply(fitted, rows) gives the rows for the loss.


def standardize(*fields, fill_missing=False, secure_bound=None):
    """Gives each column of `fields` a mean of 0 and a deviation of 1 over all training rows."""
    fields = [name for given in fields for name in _trees.one_or_many(given)]
    assert len(fields) > 0, 'standardize needs the names of fields, as in standardize("x")'

    def fit_one(train, name):
        x = tb.federated_map(_trees.column, train, name)
        return {
            "mean": analytics.mean(x, secure_bound),
            "deviation": analytics.std(x, 0, secure_bound),
        }

    def scale(x, fitted):
        dtype = x.dtype if tb.isdtype(x.dtype, "real floating") else tb.float32
        deviation = tb.where(fitted["deviation"] > 0, fitted["deviation"], 1)
        z = tb.astype((x - fitted["mean"]) / deviation, dtype)
        return tb.where(tb.isnan(z), 0, z) if fill_missing else z

    def apply(fitted, rows):
        return _trees.refill(rows, {f: scale(_trees.column(rows, f), fitted[f]) for f in fields})

    return Preprocess(lambda train: {name: fit_one(train, name) for name in fields}, apply)


def category_index(x, categories):
    """The position of each value of `x` among `categories`. Any other value fails the run."""
    matches = x[..., None] == _trees.comparable(list(categories), x)
    unknown = x[~tb.any(matches, axis=-1)]
    assert len(unknown) == 0, f"'{unknown[0]}' is none of the categories {list(categories)}"
    return tb.argmax(matches, axis=-1)


def _chain(first, second):
    """Applies two preprocessors in turn. The second is fitted on the output of the first."""
    if first.fit is None:

        def fit(train):
            return second.fit(tb.federated_map(lambda rows: first.apply(None, rows), train))

        return Preprocess(
            None if second.fit is None else fit,
            lambda fitted, rows: second.apply(fitted, first.apply(None, rows)),
        )
    assert second.fit is None, "only one step of preprocess can be fitted"
    return Preprocess(first.fit, lambda fitted, rows: second.apply(None, first.apply(fitted, rows)))


def as_preprocess(given):
    """Accepts a plain function of the rows, which has nothing to fit, or a list of steps."""
    if isinstance(given, Preprocess):
        return given
    if isinstance(given, (list, tuple)):
        return functools.reduce(_chain, map(as_preprocess, given), as_preprocess(None))
    return Preprocess(None, lambda _, rows: rows if given is None else given(rows))
