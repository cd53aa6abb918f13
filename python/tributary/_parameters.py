"""tb.param in Python, and the check that a run can still set a parameter."""

import weakref
from collections.abc import Mapping
from typing import Any

import numpy as np

from ._crossing import Crossing
from ._evaluation import evaluate, new_recipe, value_under
from ._frames import Line, refuse
from ._handles import Array, outline, wrap
from ._recipes import UNKNOWN, Parameter, Proxy, Recipe

_PARAM = Proxy(Recipe("attribute", "param", (Proxy(Recipe("import_", "tributary")),)))

# The latest call with each name, by the file that made it.
_declared: dict[str, weakref.WeakValueDictionary[str, Any]] = {}


def param(name: str, default: Any, range: tuple[float, float] | None = None) -> Any:
    """Declares a constant that a run can set with `params=`, or a sweep with its grid."""
    recipe = new_recipe("call", (), _PARAM, name, default, range)
    assert recipe.line is not None
    value = evaluate(recipe, Array.of)
    in_file = _declared.setdefault(recipe.line.file, weakref.WeakValueDictionary())
    earlier = in_file.get(name)
    # Another line of the same file means the same parameter. The same line is being run again.
    if earlier is not None and earlier._recipe.line.number != recipe.line.number:
        recipe.parameters = earlier._recipe.parameters
    handle = in_file[name] = wrap(value, recipe)
    return handle


def ranges_in(file: str) -> list[Proxy]:
    """Returns a file's parameters with a range, which its digest covers even if they are unused."""
    return [each for each in _declared.get(file, {}).values() if each._recipe.default is UNKNOWN]


def overridden(settings: Mapping[str, str]) -> set[str]:
    """Returns the parameters that the compiler must see. It needs all to point out a wrong name."""
    known = {name for in_file in _declared.values() for name in in_file}
    return set(settings) if settings.keys() <= known else known | settings.keys()


def as_settings(params: Mapping[str, Any] | None) -> dict[str, str]:
    if not isinstance(params, Mapping | None):
        raise refuse("param", "params= is a dict, from the name of a tb.param to its value")
    settings = {}
    for name, given in (params or {}).items():
        value = given.item() if isinstance(given, np.generic) else given
        if not isinstance(value, bool | int | float | str):
            raise refuse(
                "param",
                f"a tb.param is a bool, a number or a string, but {name} is given a "
                f"{type(value).__name__}",
            )
        settings[str(name)] = str(value).lower() if isinstance(value, bool) else str(value)
    return settings


def _too_late(names: list[str], line: Line) -> Exception:
    return line.refusal(
        "param",
        f"a run cannot change {', '.join(names)}, since Python has used its default on this line",
        "move that use into a function that you give to tb, or make a program for each value",
    )


def check_settable(crossing: Crossing, settings: Mapping[str, str]) -> None:
    """Refuses settings under which Python would have built another program."""
    reached = [each for each in crossing.parameters if each.name in settings]
    parameters: list[Parameter] = reached + [
        parameter
        for in_file in _declared.values()
        for name, handle in in_file.items()
        if name in settings and all(name != each.name for each in reached)
        for parameter in handle._recipe.parameters
    ]
    for parameter in parameters:
        for recipe, line in parameter.uses:
            # The compiler runs such a function itself, so Python's call of it was only a trial.
            if id(line.code) in crossing.codes:
                continue
            if recipe.default is UNKNOWN or not np.array_equal(
                value_under(recipe, settings), recipe.default
            ):
                raise _too_late([parameter.name], line)
    for recipe in crossing.containers:
        if recipe.line is not None and outline(value_under(recipe, settings)) != recipe.outline:
            raise _too_late(
                sorted(each.name for each in recipe.parameters if each.name in settings),
                recipe.line,
            )
