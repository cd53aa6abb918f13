"""tb.dataset, and the catalog of a run's datasets."""

import collections
import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ._engine import in_background, native
from ._frames import refuse, users_line
from ._handles import Array
from ._progress import show
from ._tables import Columns, columns_of


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def _toml(value: Any) -> str:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return repr(value)
    if _is_path(value):
        return json.dumps(os.fspath(value), ensure_ascii=False).replace("\x7f", "\\u007f")
    if isinstance(value, Mapping):
        pairs = [
            f"{_toml(str(key))} = {_toml(item)}" for key, item in value.items() if item is not None
        ]
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_toml, value)) + "]"
    raise refuse(
        "data",
        f"a key of a dataset cannot hold a {type(value).__name__}",
        "give text, a number, a list or a dict",
    )


def _as_texts(value: Any) -> Any:
    """Python has numbers where a file has text, as for the names of columns."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple | range):
        return [_as_texts(each) for each in value]
    return str(value) if isinstance(value, int | float) else value


class Dataset:
    """Rows, and how they are divided among clients. `tb.dataset` makes one."""

    __module__ = "tributary"

    def __init__(
        self, tables: list[tuple[str, Callable[[], Columns]]] | None, keys: Mapping[str, Any]
    ) -> None:
        self._tables, self._keys = tables, _toml(keys)
        self._line, self._folder = users_line(), Path.cwd()
        self._alone()

    def __repr__(self) -> str:
        return f"<dataset {'in memory ' if self._tables else ''}{self._keys}>"

    def sizes(self) -> dict[str, int]:
        """Returns the number of rows of each client."""
        return self._preview(0)[0]

    def batch(self, size: int = 32) -> Any:
        """Returns the first rows as a NamedTuple, on which a loss can be tried."""
        fields = self._preview(max(size, 0))[1]
        arrays = [
            Array.of(each) if isinstance(each, np.ndarray) else each for each in fields.values()
        ]
        return collections.namedtuple("Rows", list(fields), rename=True)(*arrays)

    def _preview(self, size: int) -> tuple[dict[str, int], dict[str, Any]]:
        return in_background(lambda _: self._alone().preview("rows", size), show)

    def _alone(self) -> native.Catalog:
        catalog = native.Catalog([])
        self._add_to(catalog, "rows")
        return catalog

    def _add_to(self, catalog: native.Catalog, name: str) -> None:
        tables = None if self._tables is None else [(each, read()) for each, read in self._tables]
        catalog.add(name, self._keys, self._line.file, self._line.number, self._folder, tables)


def dataset(
    source: Any = None, *, clients: Mapping[Any, Any] | None = None, **keys: Any
) -> Dataset:
    """Describes a dataset, with the keys of a TOML file, such as `fields`, `partition` and `split`.

    `source` is a path or a list of paths, a dict of arrays, a pandas or Arrow table, or a PyTorch
    Dataset. `clients` has one such source for each client instead. Arrays are not copied, so do not
    change them while a run is under way.
    """
    if "missing" in keys:
        keys["missing"] = _as_texts(keys["missing"])
    if isinstance(keys.get("fields"), Mapping):
        keys["fields"] = {name: _as_texts(each) for name, each in keys["fields"].items()}
    if clients is not None:
        if source is not None or not isinstance(clients, Mapping):
            raise refuse(
                "data",
                "clients= is a dict from each client's name to its rows, and takes the place of "
                "the source",
            )
        if clients and all(map(_is_path, clients.values())):
            return Dataset(None, {"files": clients, **keys})
        if any(map(_is_path, clients.values())):
            raise refuse("data", "the clients must all be files, or all be in memory")
        return Dataset([(str(name), columns_of(rows)) for name, rows in clients.items()], keys)
    if _is_path(source) and os.fspath(source).lower().endswith(".toml"):
        raise refuse(
            "data", "a TOML file names its own datasets", f'give tb.run data="{os.fspath(source)}"'
        )
    if (
        source is None
        or _is_path(source)
        or (isinstance(source, list) and source and all(map(_is_path, source)))
    ):
        return Dataset(None, {"files": source, **keys})
    return Dataset([("0", columns_of(source))], keys)


class Datasets:
    """What `data=` gives: TOML files, or a dict from a name to a dataset or its source."""

    def __init__(self, data: Any, partition: str | None = None) -> None:
        self.named: dict[str, Dataset] = {}
        files = (
            []
            if data is None or isinstance(data, Mapping)
            else data
            if isinstance(data, list | tuple)
            else [data]
        )
        if not all(map(_is_path, files)):
            raise refuse(
                "data",
                "data= is a dict of datasets by name, or the path of a TOML file",
                'write data={"train": ..., "test": ...}',
            )
        sources = data if isinstance(data, Mapping) else {}
        if partition is not None and all(isinstance(each, Dataset) for each in sources.values()):
            raise refuse("data", "partition= has no source to divide", "give it to tb.dataset")
        for name, source in sources.items():
            self.named[str(name)] = (
                source if isinstance(source, Dataset) else dataset(source, partition=partition)
            )
        self.catalog = native.Catalog([os.fspath(file) for file in files])
        for name, each in self.named.items():
            each._add_to(self.catalog, name)
        self.descriptions = [
            *map(os.fspath, files),
            *(f"{name}={each!r}" for name, each in self.named.items()),
        ]
