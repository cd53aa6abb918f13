"""Writes Python values down as a script, from which the compiler makes its own."""

import ast
import builtins
import collections.abc
import functools
import inspect
import math
import sys
import typing
from collections.abc import Iterable, Mapping
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from . import _advice
from ._arrays import DTYPE_NAMES, NotAnArray, is_array, to_tensor
from ._engine import native
from ._frames import is_foreign, refuse
from ._recipes import UNKNOWN, Bindings, Parameter, Proxy, Recipe, Unchanging, is_record
from ._source import NoSource, attributes_in, names_in, source_of

_MAX_DEPTH = 200
_PROVIDED_MODULES = (math, functools, typing, collections.abc)
_RECORD_INTERNALS = {"_fields", "_field_defaults", "_make", "_replace", "_asdict"}

# The values that the language has under a name, by identity: the module's path, and the name. The
# path of a built-in is empty.
NAMED: dict[int, tuple[str, str]] = {
    id(value): ("" if module is builtins else module.__name__, name)
    for module in (collections.abc, typing, functools, math, builtins)
    for name, value in vars(module).items()
    if callable(value) and not name.startswith("_")
}

# A module's variables, or the cell of a closure.
Holder = dict[str, Any] | CellType


class Crossing:
    """The values of one script.

    A value is *given* if it is an argument of a call to the package, and *named* if a function only
    refers to it. A given value that a program cannot use is refused at once. A named one is refused
    at the line that reads it, if any does.
    """

    def __init__(
        self,
        overridden: Iterable[str] = (),
        *,
        must_copy: bool = False,
        around: "Crossing | None" = None,
        past: Bindings | None = None,
    ) -> None:
        self.script: native.Script = around.script if around else native.Script()
        self._around = around
        self.objects: dict[int, Any] = {}
        self.variables: dict[int, tuple[Holder, str]] = {}
        self.bindings: Bindings = {}
        self.parameters: set[Parameter] = set()
        # The containers that depend on an overridden parameter, and that Python has taken apart.
        self.containers: list[Recipe] = []
        self.rebound: list[Recipe] = []
        self.codes: set[int] = set()
        self._overridden = frozenset(overridden)
        self._must_copy = must_copy
        self._past = past
        self._ids: dict[int, int] = {}
        self._kept: list[object] = []
        self._depth = 0
        self._scopes: dict[int, int] = {}
        self._variable_ids: dict[tuple[int, str], int] = {}
        self._unassigned: list[int] = []
        self._modules: list[ModuleType] = []
        self._attributes: set[str] = set()

    def value(self, value: Any, is_given: bool = True) -> int:
        if isinstance(value, Proxy):
            made = self.recipe(value._recipe)
            self.objects.setdefault(made, value)
            return made
        if id(value) in self._ids:
            return self._ids[id(value)]
        self._depth += 1
        try:
            if self._depth > _MAX_DEPTH:
                raise NoSource("contains itself, or nests too deeply", "pass a plainer value")
            made = self._convert(value, is_given)
        except (NoSource, NotAnArray) as error:
            reason, help = (*error.args, "give it a dtype such as float32")[:2]
            if is_given:
                raise refuse("python", f"an argument {reason}", help) from None
            return self.script.refusal(reason, help)
        finally:
            self._depth -= 1
        self._ids[id(value)] = made
        self._kept.append(value)
        self.objects[made] = value
        return made

    def recipe(self, recipe: Recipe) -> int:
        if id(recipe) in self._ids:
            return self._ids[id(recipe)]
        self.parameters |= recipe.parameters
        if recipe.rebound:
            self.rebound.append(recipe)
        is_overridden = any(each.name in self._overridden for each in recipe.parameters)
        if recipe.default is not UNKNOWN and not is_overridden:
            made = self.value(recipe.default)
        elif recipe.bindings is not None and recipe.bindings is not self._past:
            then = Crossing(
                self._overridden, must_copy=self._must_copy, around=self, past=recipe.bindings
            )
            made = then.step(recipe, may_run=True)
            self.containers += then.containers
        else:
            made = self.step(recipe, may_run=recipe.bindings is not None)
        if recipe.outline is not None and is_overridden:
            self.containers.append(recipe)
        if id(recipe) in self._ids:
            # The step led back to itself through a variable.
            return self._ids[id(recipe)]
        self._ids[id(recipe)] = made
        self._kept.append(recipe)
        for effect in recipe.effects:
            self.recipe(effect)
        return made

    def step(self, recipe: Recipe, may_run: bool) -> int:
        """Writes the recipe's own step. If that `may_run` a function, all variables come first."""
        operands = [self.value(operand) for operand in recipe.operands]
        if may_run:
            self.assign_variables()
        script, line = self.script, recipe.line
        if line is not None:
            script.move_to(line.file, line.number, line.text, recipe.seed)
        match recipe.step:
            case "call":
                named = len(operands) - len(recipe.detail)
                keywords = list(zip(recipe.detail, operands[named:], strict=True))
                return script.call(operands[0], operands[1:named], keywords)
            case "attribute":
                return script.attribute(operands[0], recipe.detail)
            case "item":
                return script.item(*operands)
            case "operator":
                return script.operator(recipe.detail, operands)
        return int(getattr(script, recipe.step)(recipe.detail))

    def assign_variables(self) -> None:
        """Gives the variables of all functions so far their values, which may name more of both."""
        if self._around is not None:
            self._around.assign_variables()
        while True:
            for module in self._modules:
                for name in sorted(self._attributes & vars(module).keys()):
                    self._global(vars(module), name)
            if not self._unassigned:
                return
            while self._unassigned:
                variable = self._unassigned.pop()
                holder, name = self.variables[variable]
                value = self.bindings[id(holder), name] = self._read(holder, name)
                if value is not UNKNOWN:
                    self.script.assign(variable, self.value(value, is_given=False))

    def _read(self, holder: Holder, name: str) -> Any:
        if self._past is not None and (id(holder), name) in self._past:
            return self._past[id(holder), name]
        if isinstance(holder, dict):
            return holder.get(name, UNKNOWN)
        try:
            return holder.cell_contents
        except ValueError:
            return UNKNOWN

    def _variable(self, holder: Holder, name: str) -> int:
        if (id(holder), name) not in self._variable_ids:
            variable = self._variable_ids[id(holder), name] = self.script.variable(name)
            self.variables[variable] = holder, name
            self._unassigned.append(variable)
        return self._variable_ids[id(holder), name]

    def _scope(self, variables: dict[str, Any]) -> int:
        if id(variables) not in self._scopes:
            self._scopes[id(variables)] = self.script.scope(None)
            self._kept.append(variables)
        return self._scopes[id(variables)]

    def _global(self, variables: dict[str, Any], name: str) -> None:
        if name in variables and (id(variables), name) not in self._variable_ids:
            self.script.bind(self._scope(variables), self._variable(variables, name))

    def _constant(self, scope: int, name: str, value: Any) -> None:
        self.script.bind(scope, self._variable({name: value}, name))

    def _member(self, path: str, name: str) -> int:
        script = self.script
        return script.attribute(script.import_(path), name) if path else script.builtin(name)

    def _call(
        self, function: object, arguments: Iterable[Any], is_given: bool, **keywords: Any
    ) -> int:
        positional = [self.value(each, is_given) for each in arguments]
        named = [(name, self.value(each, is_given)) for name, each in keywords.items()]
        return self.script.call(self.value(function), positional, named)

    def _convert(self, value: Any, is_given: bool) -> int:
        script = self.script
        if value is None:
            return script.none()
        if value is ...:
            return script.ellipsis()
        if isinstance(value, bool | np.bool_):
            return script.array(native.Tensor.of_bool(bool(value)))
        if isinstance(value, int | np.int64) and -(2**63) <= value < 2**63:
            return script.array(native.Tensor.of_int(int(value)))
        if isinstance(value, float):
            return script.array(native.Tensor.of_float(value))
        if isinstance(value, str):
            return script.array(to_tensor(np.array(value, object)))
        if is_array(value):
            return script.array(
                to_tensor(value, self._must_copy and not isinstance(value, Unchanging))
            )
        if isinstance(value, tuple | list):
            items = [self.value(item, is_given) for item in value]
            if isinstance(value, list):
                return script.list(items)
            return script.tuple(items, self.value(type(value)) if is_record(type(value)) else None)
        if isinstance(value, Mapping):
            keys = [self.value(key, is_given) for key in value]
            return script.dict(keys, [self.value(item, is_given) for item in value.values()])
        if id(value) in NAMED:
            return self._member(*NAMED[id(value)])
        return self._convert_code(value, is_given)

    def _convert_code(self, value: Any, is_given: bool) -> int:
        if isinstance(value, FunctionType) and not is_foreign(value.__globals__):
            return self._function(value, is_given)
        if isinstance(value, ModuleType):
            return self._module(value)
        if is_record(value):
            # A class stays the same one, also for a step that sees variables as they were.
            return self._around.value(value) if self._around else self._record_class(value)
        if isinstance(value, range | slice):
            return self._call(type(value), (value.start, value.stop, value.step), is_given)
        if isinstance(value, functools.partial):
            return self._call(
                functools.partial, (value.func, *value.args), is_given, **value.keywords
            )
        if isinstance(value, MethodType) and (
            is_record(value.__self__) or is_record(type(value.__self__))
        ):
            return self.script.attribute(self.value(value.__self__, is_given), value.__name__)
        if isinstance(value, staticmethod | classmethod | property):
            function = value.fget if isinstance(value, property) else value.__func__
            return self._call(type(value), [function], is_given)
        if isinstance(value, np.dtype) or (
            isinstance(value, type) and issubclass(value, np.generic)
        ):
            name = getattr(value, "__name__", None) or str(value)
            if name in DTYPE_NAMES or getattr(value, "kind", "") in ("U", "T"):
                return self._member("tributary", name if name in DTYPE_NAMES else "string")
        if typing.get_origin(value) in (tuple, collections.abc.Sequence):
            arguments = self.value(typing.get_args(value), is_given)
            if ... not in typing.get_args(value):
                return self.script.item(self.value(typing.get_origin(value)), arguments)
        raise NoSource(*_advice.about(value))

    def _module(self, module: ModuleType) -> int:
        name = module.__name__
        if (
            module in _PROVIDED_MODULES
            or name == "collections"
            or name.partition(".")[0] == "tributary"
        ):
            return self.script.import_(name)
        self._modules.append(module)
        otherwise = (
            self.script.refusal(*_advice.about_library(name, None))
            if is_foreign(vars(module))
            else None
        )
        return self.script.module(name, self._scope(vars(module)), otherwise)

    def _function(self, function: FunctionType, is_given: bool) -> int:
        source, code = source_of(function), function.__code__
        self.codes.add(id(code))
        self._attributes |= source.attributes
        for name in source.global_names:
            self._global(function.__globals__, name)
        scope = self.script.scope(self._scope(function.__globals__))
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            self.script.bind(scope, self._variable(cell, name))
        positional = reversed(code.co_varnames[: code.co_argcount])
        defaults = dict(zip(positional, reversed(function.__defaults__ or ()), strict=False))
        defaults.update(function.__kwdefaults__ or {})
        return self.script.function(
            source.text,
            code.co_filename,
            source.first_line,
            source.span,
            not is_given,
            scope,
            [(name, self.value(each, False)) for name, each in defaults.items()],
            [(name, self.value(each, False)) for name, each in _evaluated_annotations(function)],
        )

    def _record_class(self, record: Any) -> int:
        variables = vars(sys.modules.get(record.__module__, builtins))
        around = self.script.scope(self._scope(variables))
        members = self.script.scope(around)
        fields = []
        for position, name in enumerate(record._fields):
            annotation = getattr(record, "__annotations__", {}).get(name, object)
            text = (
                getattr(annotation, "__forward_arg__", None)
                if not isinstance(annotation, Proxy)
                else None
            )
            if text is None:
                text = f"the_type_of_field_{position + 1}"
                self._constant(around, text, annotation)
            else:
                tree = ast.parse(text, mode="eval")
                self._attributes.update(attributes_in(tree))
                for each in names_in(tree):
                    self._global(variables, each)
            default = record._field_defaults.get(name, UNKNOWN)
            fields.append((name, text, None if default is UNKNOWN else self.value(default, False)))
        for name in dir(record):
            member = inspect.getattr_static(record, name)
            is_plain = name == "__call__" or not name.startswith("__")
            is_own = is_plain and member is not vars(tuple).get(name)
            if is_own and name not in (*_RECORD_INTERNALS, *record._fields):
                self._constant(members, name, member)
        return self.script.record_class(record.__name__, fields, members)


def _evaluated_annotations(function: FunctionType) -> list[tuple[str, Any]]:
    """Returns those that Python has the values of. The compiler evaluates the others itself."""
    try:
        annotations = function.__annotations__
    except NameError:
        return []
    return [(name, each) for name, each in annotations.items() if not isinstance(each, str)]
