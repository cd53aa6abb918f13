"""Words the refusal of a Python value that a program cannot use."""

import functools
import sys
from types import ModuleType
from typing import Any

_LIBRARY_NAMES = {"numpy": "NumPy", "torch": "PyTorch", "jax": "JAX", "jaxlib": "JAX"}
_OTHER_SPELLINGS = {"rand": "uniform", "randn": "normal", "tensor": "asarray", "Tensor": "asarray"}


@functools.cache
def _our_names() -> dict[str, str]:
    """Maps the last part of each name of the language to how a program writes it."""
    names: dict[str, str] = {}
    for family in ("", ".nn", ".linalg", ".random"):
        for name in dir(sys.modules["tributary" + family]):
            names.setdefault(name, f"tb{family}.{name}")
    return names


def _is_from(value: object, package: str, class_name: str) -> bool:
    return any(
        base.__name__ == class_name and base.__module__.startswith(package)
        for base in type(value).__mro__
    )


def about_library(package: str, name: str | None) -> tuple[str, str]:
    """Returns the reason and the help for something that a library provides."""
    package = package.partition(".")[0].lstrip("_")
    reason = f"is from {_LIBRARY_NAMES.get(package, package)}, whose code cannot run in a program"
    ours = _our_names().get(_OTHER_SPELLINGS.get(name or "", name or ""))
    if ours is not None:
        return reason, f"write {ours} instead"
    return reason, "write it with the functions of tb, or compute it outside and name the result"


def about(value: Any) -> tuple[str, str]:
    """Returns the reason, which completes a sentence about the value's name, and the help."""
    kind = type(value).__name__
    if _is_from(value, "torch", "Module"):
        if type(value).__module__.endswith(".loss"):
            return (
                f"is PyTorch's {kind}",
                "write a loss of tb.nn, such as nn.cross_entropy(scores, y)",
            )
        return (
            "is a PyTorch module",
            "outside the function write model = tb.from_torch(module, example), and inside it "
            "model(w, x) or model.train(w, x)",
        )
    if _is_from(value, "torch", "dtype"):
        return about_library("torch", str(value).removeprefix("torch."))
    if _is_from(value, "torch", "Optimizer"):
        return f"is PyTorch's {kind}", "use an optimiser of tb.optim, such as tb.optim.sgd(0.1)"
    if _is_from(value, "pandas", "NDFrame") or _is_from(value, "tributary", "Dataset"):
        return f"is a {kind}", "give it to tb.run in data=, or name an array of its values"
    if isinstance(value, set | frozenset):
        return "is a set", "use a tuple or a dict"
    if isinstance(value, int):
        return "is an integer of more than 64 bits", "use a float"
    package = getattr(value, "__module__", None) or type(value).__module__
    if isinstance(value, type) and package not in _LIBRARY_NAMES and package != "builtins":
        return "is a class that is not a NamedTuple", "derive it from typing.NamedTuple"
    if callable(value) and hasattr(value, "__name__"):
        owner = getattr(value, "__self__", None)
        if package == "builtins" and owner is not None and not isinstance(owner, ModuleType):
            package = type(owner).__module__
        if package.startswith("tributary"):
            return "is for Python, and is not part of the language", "call it outside the function"
        return about_library(package, value.__name__)
    return (
        f"is a {kind}, which a program cannot hold",
        "put the numbers, strings or arrays that you need of it into variables or a NamedTuple",
    )
