"""Gives the package the modules and names of the program language."""

import sys
from types import ModuleType
from typing import Any

from ._crossing import NAMED
from ._evaluation import Opaque, evaluate
from ._handles import Array, compute
from ._models import load_onnx
from ._parameters import param
from ._recipes import Proxy, Recipe

_MODULES = (
    "analytics",
    "image",
    "learning",
    "linalg",
    "nn",
    "ops",
    "optim",
    "privacy",
    "ragged",
    "random",
    "secret",
    "stats",
)


def _provide(variables: dict[str, Any]) -> None:
    """Makes a module fetch each name from the compiler when it is first used."""
    path = variables["__name__"]

    def find(name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(f"module '{path}' has no attribute '{name}'")
        variables[name] = compute("attribute", name, Proxy(Recipe("import_", path)))
        return variables[name]

    def names() -> list[str]:
        module: Opaque = evaluate(Recipe("import_", path), None)
        own = [name for name in variables if not name.startswith("_")]
        return sorted(
            {*own, *(name for name in module.members if not name.startswith("_") and name != "tb")}
        )

    variables.update(__getattr__=find, __dir__=names)


def install(package: dict[str, Any]) -> None:
    _provide(package)
    for name in _MODULES:
        module = sys.modules[f"tributary.{name}"] = package[name] = ModuleType(f"tributary.{name}")
        _provide(vars(module))
    package["Array"] = Array
    # These do more in Python, but a function that names one means the language's own.
    for function in (param, load_onnx):
        package[function.__name__] = function
        NAMED[id(function)] = "tributary", function.__name__
