"""Takes the columns out of whatever holds rows in memory."""

import datetime
import decimal
import functools
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import NotAnArray, is_array, ragged, to_numpy, to_tensor
from ._engine import native
from ._frames import refuse

Columns = list[tuple[str, native.Column]]

_WHOLE = int | np.integer | np.bool_
_TIME = datetime.date | datetime.timedelta | np.datetime64 | np.timedelta64
_PLAIN = _WHOLE | float | np.floating
_NUMBER = _PLAIN | decimal.Decimal | _TIME

_WHAT_IS_TAKEN = "give a path, a dict of arrays, a pandas or Arrow table, or a PyTorch Dataset"


def _is_pandas(value: object, kind: str) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, getattr(pandas, kind))


def columns_of(source: Any) -> Callable[[], Columns]:
    """Returns a function that gives the columns, all as they are at the time of its call.

    Some columns share the source's memory and others are converted. If that were done only once, a
    later change to the source would reach some columns and not others.
    """
    if (parts := _parts_of(source)) is not None:
        return functools.partial(_named, list(parts))
    if hasattr(source, "__arrow_c_stream__"):
        columns = native.import_stream(source.__arrow_c_stream__())
    else:
        columns = _named(_transposed(source).items())
    return lambda: columns


def _parts_of(source: Any) -> Iterable[tuple[Any, Any]] | None:
    if _is_pandas(source, "DataFrame"):
        # An index with a name is a column that was set aside, such as an id.
        levels = [name for name in source.index.names if name is not None and name not in source]
        indices = [(name, source.index.get_level_values(name).to_series()) for name in levels]
        return [*source.items(), *indices]
    if isinstance(source, Mapping):
        return source.items()
    if isinstance(source, np.ndarray) and source.dtype.names:
        return ((name, source[name]) for name in source.dtype.names)
    if _is_pandas(source, "Series") or is_array(source):
        raise refuse(
            "data", "one array has no name for its field", 'give a dict, as in {"x": x, "y": y}'
        )
    if isinstance(source, tuple):
        return _fields_of(source).items()
    return _fields_of(source.tensors).items() if type(source).__name__ == "TensorDataset" else None


def _fields_of(row: Any) -> Mapping[Any, Any]:
    if isinstance(row, Mapping):
        return row
    if hasattr(row, "_asdict"):
        return dict(row._asdict())
    if isinstance(row, tuple | list) and 1 <= len(row) <= 2:
        return dict(zip("xy", row, strict=False))
    raise refuse(
        "data", "each row must be a pair of x and y, a dict or a NamedTuple", _WHAT_IS_TAKEN
    )


def _transposed(source: Any) -> dict[Any, list[Any]]:
    """Reads each row of a PyTorch Dataset or a list once."""
    if type(source).__name__ == "DataLoader":
        raise refuse("data", "a DataLoader gives batches, and not rows", "give its .dataset")
    if isinstance(source, Iterable):
        rows = source
    elif hasattr(source, "__len__") and hasattr(source, "__getitem__"):
        rows = (source[i] for i in range(len(source)))
    else:
        raise refuse("data", f"a {type(source).__name__} is not a source of rows", _WHAT_IS_TAKEN)
    columns: dict[Any, list[Any]] = {}
    for number, row in enumerate(map(_fields_of, rows)):
        if number > 0 and row.keys() != columns.keys():
            raise refuse("data", f"row {number + 1} has other fields than the first")
        for name, cell in row.items():
            # A source may give the same buffer again with the next row in it.
            columns.setdefault(name, []).append(
                to_numpy(cell).copy() if hasattr(cell, "__array__") else cell
            )
    return columns


def _named(columns: Iterable[tuple[Any, Any]]) -> Columns:
    named = []
    for name, values in columns:
        try:
            named.append((str(name).strip(), _column(values)))
        except NotAnArray as error:
            raise refuse("data", f"column '{name}' {error}") from None
    return named


def _column(values: Any) -> native.Column:
    if _is_pandas(values, "Series"):
        values = _from_pandas(values)
    if hasattr(values, "__arrow_c_array__") and "pyarrow" in sys.modules:
        values = sys.modules["pyarrow"].chunked_array([values])
    if hasattr(values, "__arrow_c_stream__"):
        columns = native.import_stream(values.__arrow_c_stream__())
        if len(columns) != 1 or columns[0][0]:
            raise NotAnArray(
                "is a table; give the tables of several clients as clients={...}, or a field of "
                "several columns as .to_numpy()"
            )
        return columns[0][1]
    has_objects = getattr(values, "dtype", None) == np.dtype(object)
    if has_objects or isinstance(values, list | tuple | range):
        return native.Column(_from_cells(list(values)))
    array = to_numpy(values)
    return native.Column(to_tensor(_days(array) if array.dtype.kind in "mM" else array))


def _from_pandas(series: Any) -> Any:
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "biuf":
        return series.to_numpy()
    if series.dtype.name.startswith("period"):
        series = series.dt.to_timestamp()
    # Without pyarrow, or for a mixed column, the cells are taken one by one.
    pyarrow = sys.modules.get("pyarrow")
    if pyarrow is not None and series.dtype != object:
        try:
            return pyarrow.array(series)
        except (pyarrow.ArrowException, TypeError):
            pass
    return series.astype(object).where(series.notna(), None).tolist()


def _from_cells(cells: list[Any]) -> native.Tensor:
    kinds = set(map(type, cells))
    if any(kind.__name__ in ("NAType", "NaTType") for kind in kinds):
        cells = [None if type(cell).__name__ in ("NAType", "NaTType") else cell for cell in cells]
        kinds = set(map(type, cells))
    if any(issubclass(kind, list | tuple) or _holds_array(kind) for kind in kinds):
        return _from_arrays(cells)
    if np.timedelta64 not in kinds and all(issubclass(kind, _PLAIN) for kind in kinds):
        array = np.array(cells)
        has_fractions = any(issubclass(kind, float | np.floating) for kind in kinds)
        if array.dtype.kind in "biu" or (has_fractions and array.dtype.kind == "f") or not cells:
            return to_tensor(array)
    elif all(issubclass(kind, _NUMBER | None) for kind in kinds):
        # Long keys would merge as floats, so they become text.
        if not any(
            type(cell) in (int, np.int64, np.uint64) and abs(cell) > 2**53 for cell in cells
        ):
            return to_tensor(np.array([_number(cell) for cell in cells], np.float64))
    return to_tensor(np.array([_text(cell) for cell in cells], object))


def _holds_array(kind: type) -> bool:
    """An image of Pillow has only the older interface."""
    return not issubclass(kind, np.generic) and (
        hasattr(kind, "__dlpack__") or hasattr(kind, "__array_interface__")
    )


def _number(cell: Any) -> float:
    """A date or a duration is a number of days."""
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return float(_days(np.asarray(cell)))
    if isinstance(cell, datetime.datetime):
        cell -= datetime.datetime(1970, 1, 1, tzinfo=cell.tzinfo and datetime.UTC)
    elif isinstance(cell, datetime.date):
        cell -= datetime.date(1970, 1, 1)
    if isinstance(cell, datetime.timedelta):
        return cell / datetime.timedelta(days=1)
    return np.nan if cell is None else float(cell)


def _days(times: NDArray[Any]) -> NDArray[Any]:
    since = np.datetime64(0, "D") if times.dtype.kind == "M" else np.timedelta64(0, "D")
    return np.asarray((times - since) / np.timedelta64(1, "D"))


def _text(cell: Any) -> str:
    """Any object is text here, since a program may never read its column."""
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    is_gap = cell is None or (isinstance(cell, float | np.floating) and np.isnan(cell))
    return "" if is_gap else str(cell)


def _from_arrays(cells: list[Any]) -> native.Tensor:
    try:
        rows: list[NDArray[Any]] = [to_numpy([] if cell is None else cell) for cell in cells]
        if all(row.shape == rows[0].shape for row in rows):
            return to_tensor(np.stack(rows))
        values = np.concatenate([row for row in rows if row.size])
    except ValueError as error:
        raise NotAnArray("has rows that differ in more than their first dimension") from error
    return ragged(to_tensor(values), [len(row) if row.size else 0 for row in rows])
