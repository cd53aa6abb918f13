"""Has the compiler take one step at once, and reads what comes back."""

import itertools
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ._crossing import Crossing
from ._frames import refuse, users_line
from ._loops import note_step
from ._recipes import Parameter, Recipe, snapshot

# What the engine returns for a value: its kind, which compiler/script/evaluate.h describes, then
# its number, array or text, its items, its keys, and the script's own value or class if it is one.
Outcome = tuple[str, Any, list["Outcome"], list["Outcome"], int | None]

# Each step has its own seed, so the draws of a script are the same whenever it is run.
_seeds = itertools.count()


class Opaque(NamedTuple):
    """A value that exists only in the compiler."""

    kind: str
    text: str
    members: tuple[str, ...] = ()


def new_recipe(step: str, detail: Any, *operands: Any) -> Recipe:
    return Recipe(step, detail, operands, users_line(), next(_seeds))


def to_python(outcome: Outcome, objects: Mapping[int, Any], on_array: Any = None) -> Any:
    """`objects` has the script's own values. `on_array` wraps each array, if it is given."""
    kind, payload, items, keys, own = outcome
    if kind in ("number", "text"):
        return payload
    if kind == "array":
        if isinstance(payload, list):
            return Opaque(
                "ragged", str([row.tolist() if hasattr(row, "tolist") else row for row in payload])
            )
        return on_array(payload) if on_array else payload
    values = [to_python(item, objects, on_array) for item in items]
    names = [to_python(key, objects) for key in keys]
    if kind == "none":
        return None
    if kind == "list":
        return values
    if kind == "dict":
        return dict(zip(names, values, strict=True))
    if kind == "tuple":
        return tuple.__new__(objects.get(own, tuple) if own is not None else tuple, values)
    return (
        objects[own] if own is not None and own in objects else Opaque(kind, payload, tuple(names))
    )


def has_opaque(value: Any) -> bool:
    if isinstance(value, Opaque):
        return True
    items = value.values() if isinstance(value, dict) else value
    return isinstance(value, dict | list | tuple) and any(map(has_opaque, items))


def evaluate(recipe: Recipe, on_array: Any) -> Any:
    """Returns the value of a new recipe, and completes the recipe so that it can be replayed."""
    crossing = Crossing()
    crossing.step(recipe, may_run=True)
    recipe.parameters = frozenset(crossing.parameters)
    outcome, declared, has_run, variables, containers, has_effect, printed = (
        crossing.script.evaluate(Path(), {})
    )
    for line in printed:
        print(line, file=sys.stderr)
    value = to_python(outcome, crossing.objects, on_array)
    known = {parameter.name for parameter in recipe.parameters}
    recipe.parameters |= {Parameter(name, users_line()) for name in declared if name not in known}
    if recipe.parameters or has_effect or has_opaque(value):
        keep(recipe, crossing, has_run)
    if has_opaque(value) and not has_run:
        note_step(recipe, crossing.bindings)
    if has_effect:
        _note_effect(recipe)
    _write_back(crossing, variables, containers, on_array)
    return value


def keep(recipe: Recipe, crossing: Crossing, has_run: bool) -> None:
    copies: dict[int, Any] = {}
    recipe.operands = tuple([snapshot(each, copies) for each in recipe.operands])
    if has_run:
        recipe.bindings = {key: snapshot(each, copies) for key, each in crossing.bindings.items()}


def _note_effect(recipe: Recipe) -> None:
    """A call that changes a value of the compiler is replayed whenever that value is."""
    changed: Recipe = recipe.operands[0]._recipe
    if changed.step == "attribute":
        changed = changed.operands[0]._recipe
    changed.effects.append(recipe)


def _write_back(
    crossing: Crossing,
    variables: Mapping[int, Outcome],
    containers: Mapping[int, Outcome],
    on_array: Any,
) -> None:
    """Makes the changes that a function made to its variables, lists and dicts in Python too."""

    def read(outcome: Outcome) -> Any:
        value = to_python(outcome, crossing.objects, on_array)
        if has_opaque(value) or crossing.parameters:
            raise refuse(
                "mutation",
                "a function that this calls changes a variable, list or dict from outside it",
                "return the new value instead",
            )
        return value

    for variable, outcome in variables.items():
        holder, name = crossing.variables[variable]
        if isinstance(holder, dict):
            holder[name] = read(outcome)
        else:
            holder.cell_contents = read(outcome)
    for own, outcome in containers.items():
        container, contents = crossing.objects[own], read(outcome)
        container.clear()
        (container.extend if isinstance(container, list) else container.update)(contents)


def value_under(recipe: Recipe, settings: Mapping[str, str]) -> Any:
    """Returns the value of a recipe if the parameters have these settings."""
    crossing = Crossing(settings, past=recipe.bindings)
    crossing.step(recipe, may_run=True)
    return to_python(crossing.script.evaluate(Path(), settings)[0], crossing.objects)
