"""Refuses a program from one turn of a loop, if its functions would see a later turn's variables.

Python looks a variable up when a function runs, so all programs of a loop would be the last one.
"""

import weakref
from typing import Any

from ._crossing import Crossing
from ._recipes import Bindings, Recipe

# The variables that each step saw, until its line runs again with others.
_seen: weakref.WeakKeyDictionary[Recipe, Bindings] = weakref.WeakKeyDictionary()


def _is_same(a: Any, b: Any) -> bool:
    return a is b or (type(a) is type(b) and type(a) in (int, float, str) and a == b)


def note_step(recipe: Recipe, bindings: Bindings) -> None:
    """Takes a step that has kept a function for later, and the variables of that function."""
    if not bindings or recipe.line is None:
        return
    for earlier, then in list(_seen.items()):
        line = earlier.line
        if line is not None and line.code is recipe.line.code and line.number == recipe.line.number:
            shared = then.keys() & bindings.keys()
            earlier.rebound = {k: then[k] for k in shared if not _is_same(then[k], bindings[k])}
            if earlier.rebound:
                del _seen[earlier]
    _seen[recipe] = bindings


def check_turns(crossing: Crossing) -> None:
    for recipe in crossing.rebound:
        for key, value in sorted(recipe.rebound.items(), key=lambda item: item[0][1]):
            if recipe.line is not None and not _is_same(value, crossing.bindings.get(key, value)):
                raise recipe.line.refusal(
                    "python",
                    f"this was made with an earlier value of '{key[1]}', but its functions would "
                    "now see the latest one",
                    f"define them in a function that takes {key[1]}, and call that in the loop",
                )
