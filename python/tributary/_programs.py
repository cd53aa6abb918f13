"""Computations, and the programs that tb.compile makes of them."""

import os
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from ._crossing import Crossing
from ._datasets import Datasets
from ._engine import in_background, native
from ._errors import Refused
from ._evaluation import Opaque, Outcome, to_python
from ._frames import refuse
from ._handles import KINDS, Handle
from ._loops import check_turns
from ._parameters import as_settings, check_settable, overridden, ranges_in
from ._progress import show
from ._recipes import Recipe

_PROCESS = ("initialize", "step", "evaluate")


class Program:
    """A compiled program. `tb.compile` makes one, and `tb.run` or a server's `submit` takes it."""

    __module__ = "tributary"

    def __init__(
        self,
        compiled: native.Program,
        name: str,
        settings: Mapping[str, str] | None = None,
        layouts: Mapping[str, Outcome] | None = None,
        objects: Mapping[int, Any] | None = None,
    ) -> None:
        self._compiled, self._name, self._settings = compiled, name, dict(settings or {})
        self._layouts = layouts or {}
        self._classes = {
            key: each for key, each in (objects or {}).items() if isinstance(each, type)
        }

    def __repr__(self) -> str:
        return "\n".join(f"{name}: {each}" for name, each in self._compiled.declarations.items())

    @property
    def digest(self) -> str:
        """The hash by which a site approves the program."""
        return self._compiled.digest

    def explain(self, source: bool = False) -> str:
        """Returns the stages and all that leaves a client or the server, or else the source."""
        return _Text(self._compiled.source() if source else self._compiled.explain())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a `.pb` file, which `trib run` takes too."""
        self._compiled.save(Path(path))

    def _in_containers(self, entry: str, value: native.Value) -> Any:
        """Returns the result of an entry point in the containers that the program used."""
        plain = value.to_python()
        return self._restore(self._layouts[entry], plain) if entry in self._layouts else plain

    def _restore(self, layout: Outcome, value: Any) -> Any:
        kind, _, items, keys, own = layout
        if kind == "none" or value is None:
            return None
        if kind == "array":
            return value
        if kind == "placed":
            member = items[0]
            if isinstance(value, list) and member[0] != "array":
                return [self._restore(member, each) for each in value]
            return self._restore(member, value)
        given = value.values() if isinstance(value, dict) else value
        parts = [self._restore(item, each) for item, each in zip(items, given, strict=True)]
        names = [to_python(key, {}) for key in keys]
        if own in self._classes:
            return tuple.__new__(self._classes[own], parts)
        if kind == "dict" or names:
            return dict(zip(names, parts, strict=True))
        return parts if kind == "list" else tuple(parts)


class _Text(str):
    """Text that a notebook shows as it is, and not in quotes."""

    __repr__ = str.__str__


class Computation(Handle):
    """A `@tb.computation`. Calling it runs it, and gives NumPy arrays in its containers."""

    def __init__(self, recipe: Recipe, value: Opaque) -> None:
        super().__init__(recipe, value)
        self._parameters = value.members

    def __repr__(self) -> str:
        try:
            alone = _link({"computation": self}, Datasets(None), {})
            return alone._compiled.declarations["computation"]
        except Refused as error:
            if error.code != "annotation":
                raise
            return "<a computation, whose types come from its process or its data>"

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        from ._running import call_main  # It imports this module.

        return call_main(self, arguments, keywords)


KINDS["computation"] = Computation


def _entry_points(program: Any) -> dict[str, Computation]:
    if isinstance(program, Computation):
        return {"main": program}
    if isinstance(program, ModuleType):
        names = ("main", *_PROCESS)
        found = {
            name: each
            for name, each in vars(program).items()
            if name in names and isinstance(each, Computation)
        }
        if found:
            return found
    elif (
        isinstance(program, tuple | list)
        and len(program) in (2, 3)
        and all(isinstance(each, Computation) for each in program)
    ):
        return dict(zip(_PROCESS, program, strict=False))
    raise refuse(
        "python",
        f"a {type(program).__name__} is not a program",
        "give a @tb.computation, a process (initialize, step, evaluate), a module that has one, "
        "or a path",
    )


def _defining_module(entries: Mapping[str, Computation]) -> Mapping[str, Any]:
    """Returns the variables of the file that has the entry points under their names, if any has."""
    line = next(iter(entries.values()))._recipe.line
    variables = line.variables if line is not None and "__file__" in line.variables else {}
    return variables if all(variables.get(name) is each for name, each in entries.items()) else {}


def _link(
    entries: Mapping[str, Computation], data: Datasets, settings: Mapping[str, str]
) -> Program:
    crossing = Crossing(overridden(settings), must_copy=True)
    lines = [each._recipe.line for each in entries.values() if each._recipe.line is not None]
    for parameter in ranges_in(lines[0].file):
        crossing.value(parameter)
    named = [(name, crossing.value(each)) for name, each in entries.items()]
    crossing.assign_variables()
    check_turns(crossing)
    check_settable(crossing, settings)
    compiled, layouts = in_background(
        lambda inbox: crossing.script.compile(
            named, lines[0].folder, settings, data.catalog, inbox
        ),
        show,
    )
    return Program(
        compiled, f"{lines[0].file}:{lines[0].number}", settings, layouts, crossing.objects
    )


def compile_with(program: Any, data: Datasets, settings: Mapping[str, str]) -> Program:
    if isinstance(program, str | os.PathLike):
        compiled = in_background(
            lambda inbox: native.Program.load(Path(program), settings, data.catalog, inbox), show
        )
        return Program(compiled, os.fspath(program), settings)
    entries = _entry_points(program)
    variables = _defining_module(entries)
    # `trib` traces all computations of a file in order, and compiles a function that is called
    # again in another way. So the digest depends on them all.
    whole = {
        name: each
        for name, each in list(variables.items())
        if isinstance(each, Computation) and (name in entries or name not in ("main", *_PROCESS))
    }
    try:
        return _link(whole or entries, data, settings)
    except Refused as error:
        if (
            error.code == "param"
            and whole
            and _is_whole_program(variables["__file__"], whole, data)
        ):
            return compile_with(variables["__file__"], data, settings)
        if len(whole) <= len(entries):
            raise
    return _link(entries, data, settings)


def _is_whole_program(file: str, computations: Mapping[str, Computation], data: Datasets) -> bool:
    """Whether the compiler can run the file itself, and so set what Python has already used."""
    try:
        return compile_with(file, data, {}).digest == _link(computations, data, {}).digest
    except Refused:
        return False


def compile(program: Any, data: Any = None, params: Mapping[str, Any] | None = None) -> Program:
    """Compiles a computation, a process or a file.

    `data` serves only for the types of rows that the program leaves out. None of its rows goes into
    the result.
    """
    if isinstance(program, Program) and not params:
        return program
    return compile_with(program, Datasets(data), as_settings(params))
