"""The Python objects that stand for the compiler's values, and the arrays that its ops give."""

import functools
import operator
import sys
import typing
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._crossing import Crossing
from ._engine import native
from ._errors import NoSuchAttribute, Refused
from ._evaluation import Opaque, evaluate, keep, new_recipe
from ._frames import is_foreign, users_line
from ._recipes import UNKNOWN, Proxy, Recipe, Unchanging, Use, rebuilt

_BINARY = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "truediv": "/",
    "floordiv": "//",
    "mod": "%",
    "pow": "**",
    "matmul": "@",
    "and": "&",
    "or": "|",
    "xor": "^",
    "lshift": "<<",
    "rshift": ">>",
}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_UNARY = {"neg": "-", "pos": "+", "invert": "~"}


def compute(step: str, detail: Any, *operands: Any) -> Any:
    """Takes one step in the compiler, and returns its value for Python."""
    recipe = new_recipe(step, detail, *operands)
    try:
        return wrap(evaluate(recipe, Array.of), recipe)
    except Refused as error:
        if error.code == "attribute" and step == "attribute":
            raise NoSuchAttribute(str(error)) from None
        if error.code not in ("scope", "limit") or step != "call":
            raise error.with_traceback(None) from None
        return _compute_in_a_run(recipe, error)


def call(function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    return compute("call", tuple(keywords), function, *arguments, *keywords.values())


def _at_server(function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    helper = Proxy(
        Recipe("attribute", "at_server", (Proxy(Recipe("import_", "tributary._eager")),))
    )
    return _as_arrays(call(helper, function, arguments, keywords)())


def _as_arrays(value: Any) -> Any:
    if isinstance(value, dict | list | tuple):
        return rebuilt(
            value,
            [_as_arrays(each) for each in (value.values() if isinstance(value, dict) else value)],
        )
    return Array.of(value) if isinstance(value, np.ndarray) else value


def _compute_in_a_run(recipe: Recipe, first: Refused) -> Any:
    """Makes a call that the compiler cannot make by itself, as one with a run-time loop."""
    function, *operands = recipe.operands
    named = len(operands) - len(recipe.detail)
    keywords = dict(zip(recipe.detail, operands[named:], strict=True))
    try:
        value = _at_server(function, tuple(operands[:named]), keywords)
    except Refused as error:
        raise (first if error.code == "placement" else error).with_traceback(None) from None
    if recipe.parameters:
        crossing = Crossing()
        crossing.step(recipe, may_run=True)
        keep(recipe, crossing, has_run=True)
    return wrap(value, recipe)


def wrap(value: Any, recipe: Recipe) -> Any:
    """Puts a handle in the place of each part of `value` that a compilation must make again."""
    if isinstance(value, Opaque):
        return KINDS.get(value.kind, Handle)(recipe, value)
    if recipe.parameters:
        recipe.default = UNKNOWN if isinstance(value, dict | list | tuple) else value
    if isinstance(value, dict | list | tuple):
        whole = Proxy(recipe)
        pairs = value.items() if isinstance(value, dict) else enumerate(value)
        recipe.outline = outline(value)
        parts = [
            wrap(
                item, Recipe("item", None, (whole, key), recipe.line, parameters=recipe.parameters)
            )
            for key, item in pairs
        ]
        return rebuilt(value, parts)
    if not recipe.parameters or not isinstance(value, np.ndarray | bool | int | float | str):
        return value
    return DependentText(recipe) if isinstance(value, str) else Dependent(recipe)


def outline(container: Any) -> Any:
    """Returns a container's keys or length."""
    return list(container) if isinstance(container, dict) else len(container)


class Handle(Proxy):
    """A function, an optimiser or another value that exists only in the compiler."""

    def __init__(self, recipe: Recipe, value: Opaque | None = None) -> None:
        super().__init__(recipe)
        self._text = value.text if value else ""

    def __repr__(self) -> str:
        return f"<{self._text}>"

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return call(self, *arguments, **keywords)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") and name not in ("_replace", "_asdict", "_fields", "_make"):
            raise AttributeError(name)
        return compute("attribute", name, self)

    def __getitem__(self, index: Any) -> Any:
        return compute("item", None, self, index)

    def __iter__(self) -> Iterator[Any]:
        return iter(call(list, self))

    def __len__(self) -> int:
        return operator.index(call(len, self))

    def __bool__(self) -> bool:
        return True


class Op(Handle):
    """A function of the op table, which the compiler finds without loading its modules."""

    def __init__(self, recipe: Recipe, value: Opaque) -> None:
        super().__init__(Recipe("op", value.text), Opaque("op", f"the op {value.text}"))


class Type(Handle):
    """An annotation, such as `float32[None, 3]`. That of a scalar is also a dtype."""

    # NumPy and typing would otherwise take it for a sequence.
    __iter__ = __len__ = None  # type: ignore[assignment]

    def __repr__(self) -> str:
        return self._text

    def __eq__(self, other: object) -> bool:
        return self._text == other._text if isinstance(other, Type) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._text)

    def __or__(self, other: Any) -> Any:
        return typing.Union[self, other]  # noqa: UP007

    __ror__ = __or__

    def __instancecheck__(self, value: object) -> bool:
        return bool(call(isinstance, value, self))

    @property
    def dtype(self) -> np.dtype[Any]:
        """Lets NumPy take a dtype of the language for one of its own."""
        return np.dtype("T" if self._text == "string" else self._text)


class _Operators:
    """Gives a class the operators of the language."""

    def __abs__(self) -> Any:
        return call(abs, self)


def _operator(symbol: str, is_reflected: bool = False) -> Callable[..., Any]:
    def apply(*operands: Any) -> Any:
        if symbol in ("==", "!=") and not isinstance(operands[1], _COMPARABLE):
            return NotImplemented
        return compute("operator", symbol, *(reversed(operands) if is_reflected else operands))

    return apply


_OPERATORS = {
    f"__{name}__": _operator(symbol) for name, symbol in (_BINARY | _COMPARISONS | _UNARY).items()
}
_OPERATORS |= {
    f"__r{name}__": _operator(symbol, is_reflected=True) for name, symbol in _BINARY.items()
}
for _name, _ours in _OPERATORS.items():
    setattr(_Operators, _name, _ours)


class Dependent(_Operators, Handle):
    """A number or an array that the compiler must compute, as one that depends on a tb.param.

    Ops on it give such values again, so a run can still set the parameter. Python gets the value
    that the defaults give. Where that may shape the program, the use is noted, and a run is refused
    if its settings would have given Python another value.
    """

    # NumPy's operators then leave the work to ours.
    __array_priority__ = 100

    @functools.cached_property
    def _value(self) -> Any:
        if self._recipe.default is not UNKNOWN:
            return self._recipe.default
        value = _at_server(Proxy(Recipe("builtin", "tuple")), ((self,),), {})[0]
        return value.item() if self._text in ("a bool", "an int", "a float") else value

    def _used(self) -> Any:
        use = Use(self._recipe, users_line())
        if use.line.text.lstrip().startswith("print("):
            return self._value
        for parameter in self._recipe.parameters:
            if not any(
                each.recipe is use.recipe and each.line[:2] == use.line[:2]
                for each in parameter.uses
            ):
                parameter.uses.append(use)
        return self._value

    def _read(self) -> Any:
        """To look at an array, as at a loss, does not shape the program."""
        return self._value if isinstance(self._value, np.ndarray | list) else self._used()

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Makes `isinstance(RATE, float)` hold, as it does in a program."""
        default = self._recipe.default
        return type(default) if isinstance(default, bool | int | float) else type(self)

    def __repr__(self) -> str:
        return repr(self._value)

    def __str__(self) -> str:
        return str(self._read())

    def __format__(self, specification: str) -> str:
        return format(self._read(), specification)

    def __hash__(self) -> int:
        return hash(self._used())

    def __bool__(self) -> bool:
        return bool(self._used())

    def __index__(self) -> int:
        return operator.index(self._used())

    def __int__(self) -> int:
        return int(self._used())

    def __float__(self) -> float:
        return float(self._read())

    def __round__(self, digits: int | None = None) -> Any:
        return call(round, self, digits)

    def __divmod__(self, other: Any) -> Any:
        return call(divmod, self, other)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._read(), dtype)


class DependentText(Dependent, str):
    """A string that depends on a tb.param. Python's own functions need a real one."""

    def __new__(cls, recipe: Recipe) -> "DependentText":
        return str.__new__(cls, recipe.default)

    def __getattribute__(self, name: str) -> Any:
        if not name.startswith("_") and hasattr(str, name):
            self._used()
        return super().__getattribute__(name)

    def __contains__(self, part: object) -> bool:
        return part in self._used()

    __hash__ = Dependent.__hash__


class Array(np.ndarray[Any, Any], Unchanging):
    """What an op gives at the top level: a NumPy array that never changes.

    In your code, its operators and methods are those of the language, so they give the same bits
    as in a program. In the code of a library they are NumPy's.
    """

    __module__ = "tributary"

    @classmethod
    def of(cls, array: NDArray[Any]) -> "Array":
        array.flags.writeable = False
        return array.view(cls)

    @property
    def at(self) -> Any:
        return compute("attribute", "at", self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
        if "out" in keywords:
            keywords["out"] = _plain(keywords["out"])
        return getattr(ufunc, method)(*_plain(inputs), **keywords)

    def __array_function__(self, function: Any, types: Any, arguments: Any, keywords: Any) -> Any:
        plain = {name: _plain(each) for name, each in keywords.items()}
        return function._implementation(*_plain(arguments), **plain)

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __str__(self) -> str:
        return str(np.asarray(self))

    def __reduce_ex__(self, protocol: Any) -> Any:
        return np.asarray(self).__reduce_ex__(protocol)


def _plain(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_plain, value))
    return np.asarray(value) if isinstance(value, Array) else value


def _for_users(name: str, ours: Callable[..., Any]) -> Callable[..., Any]:
    def method(self: Array, /, *arguments: Any, **keywords: Any) -> Any:
        if is_foreign(sys._getframe(1).f_globals):
            return getattr(np.asarray(self), name)(*_plain(arguments), **keywords)
        return ours(self, *arguments, **keywords)

    return method


def _method(name: str) -> Callable[..., Any]:
    def apply(self: Array, /, *arguments: Any, **keywords: Any) -> Any:
        return call(Proxy(Recipe("attribute", name, (self,))), *arguments, **keywords)

    return apply


def _refuse_assignment(self: Array, index: Any, value: Any) -> None:
    raise users_line().refusal(
        "mutation",
        "an array never changes",
        "write x = x.at[i].set(v), or change the copy np.array(x)",
    )


_ARRAY_METHODS = {
    name: _method(name) for name in native.array_methods() if name not in ("item", "tolist")
}
_ARRAY_METHODS |= _OPERATORS | {f"__i{name}__": _OPERATORS[f"__{name}__"] for name in _BINARY}
_ARRAY_METHODS |= {
    "__abs__": _Operators.__abs__,
    "__getitem__": Handle.__getitem__,
    "__setitem__": _refuse_assignment,
    "__iter__": lambda self: (Array.of(np.asarray(row)) for row in np.asarray(self)),
    "__round__": Dependent.__round__,
}
for _name, _ours in _ARRAY_METHODS.items():
    setattr(Array, _name, _for_users(_name, _ours))

_COMPARABLE = (Dependent, np.ndarray, np.generic, bool, int, float, str, list, tuple)

# The class for each kind of value. _programs.py adds that for a computation.
KINDS: dict[str, Callable[[Recipe, Opaque], Any]] = {
    "op": Op,
    "ragged": Dependent,
    "run-time": Dependent,
    "type": Type,
}
