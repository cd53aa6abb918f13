"""Categories with public levels, and the columns that predictors make."""

from typing import Any, NamedTuple

import tributary as tb
from tributary import _moments, _trees, float64, int64


class Factor(NamedTuple):
    codes: Any  # The position of each row's level as a float64, or NaN.
    # Its keys are the levels' names. Keys stay known at compile time when the value is placed.
    levels: Any


def _wherever(function, x, *more):
    return tb.federated_map(function, x, *more) if tb.ops.is_placed(x) else function(x, *more)


def factor(x, levels):
    """Codes `x` by `levels`, which may be a dict that gives values a name, or the same one."""

    def encode(x):
        assert x.ndim == 1, "a factor has one value for each row"
        is_text = x.dtype == tb.string
        assert all(isinstance(value, str) == is_text for value in values), (
            f"the column holds {'text' if is_text else 'numbers'}, so its levels must too"
        )
        known, codes = _trees.comparable(values, x), tb.full(len(x), tb.nan, float64)
        if is_text:
            x, known = tb.ops.composed(x), tb.ops.composed(known)
        for i in range(len(values)):
            codes = tb.where(x == known[i], list(distinct).index(names[i]), codes)
        is_unknown = tb.isnan(codes) & _moments.is_present(x)
        assert not tb.any(is_unknown), (
            f"'{x[is_unknown][0]}' is none of the levels {', '.join(map(str, values))}; "
            "add it to them, or map it with the dataset's 'recode'"
        )
        return Factor(codes, distinct)

    assert not isinstance(levels, str), 'levels is a list, as in ["no", "yes"]'
    values = list(levels)
    names = [str(name) for name in (levels.values() if isinstance(levels, dict) else values)]
    assert len(names) > 0, "a factor needs at least one level"
    assert "" not in values, "the empty text is a missing value, so it cannot be a level"
    distinct = {name: None for name in names}
    assert isinstance(levels, dict) or len(distinct) == len(names), "a level is given twice"
    return _wherever(encode, x)


def indicator(condition, x):
    """Returns 1 where `condition` holds and 0 elsewhere, but NaN where `x` is missing.

    `condition` is an array of truth values, or a function that makes one from `x`.
    """

    def mark(x, truth):
        truth = condition(x) if truth is None else truth
        assert truth.dtype == tb.bool, "the condition must be true or false, as `x > 0` is"
        dtype = tb.float32 if x.dtype == tb.float32 else float64
        return tb.where(_moments.is_present(x), tb.astype(truth, dtype), tb.nan)

    return _wherever(mark, x, None if callable(condition) else condition)


def like(x):
    """Returns a placeholder for what each client has of `x`, which may be a container."""
    return tb.ops.placeholder(tb.federated_map(lambda x: x, x))


def levels_of(group, what):
    assert isinstance(like(group), Factor), (
        f'{what} must be a factor, as in analytics.factor(rows.arm, ["placebo", "drug"])'
    )
    return list(like(group).levels)


def one_hot(codes, size):
    return tb.astype(codes[:, None] == tb.arange(size)[None, :], int64)


def parts_of(x):
    """Returns the arrays and factors of the predictors `x`, by their names."""
    return _trees.flatten(x, whole=Factor)


def columns(x, skipped=1):
    """Returns the arrays of the predictors `x`. A factor lacks its first `skipped` levels."""

    def expand(part):
        if not isinstance(part, Factor):
            assert part.dtype != tb.string, "a predictor holds text; make it an analytics.factor"
            return part
        flags = _moments.numbers(one_hot(part.codes, len(part.levels))[:, skipped:])
        return tb.where(tb.isnan(part.codes)[:, None], tb.nan, flags)

    return [expand(part) for part in parts_of(x).values()]


def names_of(x, skipped=1):
    """Returns a name for each of those columns, or None if `x` has no names."""
    parts = like(x) if tb.ops.is_placed(x) else x
    if not isinstance(parts, dict) and not hasattr(parts, "_fields"):
        return None
    names = []
    for name, part in parts_of(parts).items():
        if isinstance(part, Factor):
            names += [f"{name}[{level}]" for level in list(part.levels)[skipped:]]
        else:
            names += [name] if part.ndim == 1 else [f"{name}[{i}]" for i in range(part.shape[1])]
    return names


def in_order_of(model, x, matrix, skipped):
    """Returns `matrix`, which has the columns of `x`, in the order of the model's terms."""
    size, names = matrix.shape[1], names_of(x, skipped)
    assert size == model["columns"], f"the model has {model['columns']} columns, but x has {size}"
    if names is None or "terms" not in model:
        return matrix
    terms = tb.asarray(model["terms"])[-size:]
    is_same = terms[:, None] == tb.asarray(names)[None, :]
    is_there = tb.any(is_same, axis=1)
    assert tb.all(is_there), f"x lacks the model's term '{terms[~is_there][0]}'"
    return matrix[:, tb.argmax(is_same, axis=1)]


def apply_model(function, model, x):
    """Calls `function` where `x` is. A model at the server is sent there."""
    if not tb.ops.is_placed(x):
        return function(model, x)
    sent = tb.federated_broadcast(model) if tb.ops.is_placed(model) else model
    return tb.federated_map(function, sent, x)
