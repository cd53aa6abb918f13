"""How a value of the compiler was made, so that each compilation can make it again."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ._arrays import is_array, to_numpy
from ._frames import Line

# Stands for a value that Python does not have.
UNKNOWN: Any = object()

# The values of variables, by the identity of their module or cell and by their name.
Bindings = dict[tuple[int, str], Any]


class Use(NamedTuple):
    """A place where Python took the value of something that depends on a tb.param."""

    recipe: "Recipe"
    line: Line


@dataclass(eq=False)
class Parameter:
    """A tb.param that was called in Python."""

    name: str
    line: Line
    uses: list[Use] = field(default_factory=list)


@dataclass(eq=False, slots=True, weakref_slot=True)
class Recipe:
    """One step of a script. Its operands are Python values, which may have recipes themselves."""

    # The name of the method of the engine's Script that writes the step, such as "call".
    step: str
    # The path, name, model or operator. For a call, the keywords of the last operands.
    detail: Any = None
    operands: tuple[Any, ...] = ()
    line: Line | None = None
    seed: int = 0
    # If the step ran a function of the user's, this has its variables as they were then. Otherwise
    # a function sees its variables as they are when the program is compiled.
    bindings: Bindings | None = None
    # The variables of its functions that had other values when the same line ran again, as in a
    # loop, with the values that they had for this step.
    rebound: Bindings = field(default_factory=dict)
    # The parameters that the value depends on, and the value that their defaults give.
    parameters: frozenset[Parameter] = frozenset()
    default: Any = UNKNOWN
    # If the value is a container that Python has taken apart, this is its keys or its length.
    outline: Any = None
    # Later calls that changed the value, such as `defvjp`.
    effects: list["Recipe"] = field(default_factory=list)


class Proxy:
    """What stands for a value of the compiler in Python."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe

    # The value never changes, and its recipe may hold what cannot be copied.
    def __copy__(self) -> "Proxy":
        return self

    def __deepcopy__(self, memo: object) -> "Proxy":
        return self


def rebuilt(container: Any, items: list[Any]) -> Any:
    """Returns a dict, list or tuple like `container`, with these values."""
    if isinstance(container, dict):
        return dict(zip(container, items, strict=True))
    if isinstance(container, list):
        return items
    return tuple.__new__(type(container), items) if is_record(type(container)) else tuple(items)


def is_record(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, tuple) and hasattr(value, "_fields")


def snapshot(value: Any, copies: dict[int, Any]) -> Any:
    """Copies containers and arrays, so that later changes to them leave a recipe as it was."""
    if id(value) in copies:
        return copies[id(value)]
    copies[id(value)] = value
    if isinstance(value, dict | list | tuple):
        items = value.values() if isinstance(value, dict) else value
        copies[id(value)] = rebuilt(value, [snapshot(item, copies) for item in items])
    elif is_array(value) and not isinstance(value, np.generic | Unchanging):
        copies[id(value)] = to_numpy(value).copy()
    return copies[id(value)]


class Unchanging:
    """Marks an array that nothing can write to."""
