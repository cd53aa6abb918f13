"""Converts the arguments of a computation to the types that it declares."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import NotAnArray, dtype_named, ragged, to_numpy, to_tensor
from ._engine import native
from ._frames import refuse


def to_value(value: Any, wanted: native.Type, where: str) -> native.Value:
    """`where` names the argument in messages. The engine checks the shapes."""
    try:
        if wanted.kind == "placed":
            return to_value(value, wanted.parts[0], where)
        if wanted.kind == "array":
            return native.Value(_tensor(value, wanted, wanted.ragged_depth))
        if wanted.kind == "list":
            parts = [(item, wanted.parts[0], f"[{i}]") for i, item in enumerate(_items(value))]
        else:
            parts = _fields(value, wanted)
    except NotAnArray as error:
        raise refuse(
            "value", f"the argument {where} {error}, but the program wants {wanted}"
        ) from None
    return native.Value.of_items([to_value(item, part, where + step) for item, part, step in parts])


def _items(value: Any) -> list[Any]:
    if isinstance(value, str | Mapping) or not np.iterable(value):
        raise NotAnArray(f"is a {type(value).__name__}")
    return list(value)


def _fields(value: Any, wanted: native.Type) -> list[tuple[Any, native.Type, str]]:
    names, parts = wanted.names, wanted.parts
    if hasattr(value, "_asdict") and any(names):
        value = value._asdict()
    if hasattr(value, "keys"):
        given = {str(key): value[key] for key in value.keys()}
        if given.keys() != set(names):
            raise NotAnArray(f"has the keys {', '.join(given) or 'none'}")
        return [(given[name], part, f".{name}") for name, part in zip(names, parts, strict=True)]
    items = [] if value is None else _items(value)
    if len(items) != len(parts):
        raise NotAnArray(f"has {len(items)} items")
    return [(item, part, f"[{i}]") for i, (item, part) in enumerate(zip(items, parts, strict=True))]


def _tensor(value: Any, wanted: native.Type, ragged_depth: int) -> native.Tensor:
    if ragged_depth == 0:
        return to_tensor(_array(value, wanted))
    rows = [_items(row) for row in _items(value)]
    values = [item for row in rows for item in row]
    return ragged(_tensor(values, wanted, ragged_depth - 1), [len(row) for row in rows])


def _array(value: Any, wanted: native.Type) -> NDArray[Any]:
    try:
        array = to_numpy(value)
    except ValueError:
        raise NotAnArray("has rows of different lengths") from None
    dtype = dtype_named(wanted.dtype)
    if array.shape == (0,):
        return np.empty(
            [0, *(max(size, 0) for size in wanted.dims[wanted.ragged_depth + 1 :])], dtype
        )
    if array.dtype == dtype or (dtype.kind == "T" and array.dtype.kind in "UO"):
        return array
    if dtype.kind == "T" or array.dtype.kind not in "biuf":
        raise NotAnArray(f"has elements of the type {array.dtype}")
    with np.errstate(all="ignore"):
        converted = array.astype(dtype)
    # A float may be rounded, but no number may become another.
    is_kept = (
        np.isinf(converted) == np.isinf(array) if "float" in wanted.dtype else converted == array
    )
    if not np.all(is_kept):
        raise NotAnArray(f"has the value {array[~is_kept][0]}")
    return converted
