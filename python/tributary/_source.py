"""Finds the source of a function, and the names that it takes from outside."""

import __future__

import ast
import dis
import functools
import linecache
import os
import sys
import time
import weakref
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import NamedTuple

_Node = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_STARTED = time.time()
_GLOBAL_ACCESS = {"LOAD_GLOBAL", "STORE_GLOBAL", "LOAD_NAME"}


class Source(NamedTuple):
    text: str
    first_line: int
    # The bytes of `text` that a lambda covers.
    span: tuple[int, int] | None
    global_names: tuple[str, ...]
    # What it may read of a module, such as `exp` in `np.exp`.
    attributes: frozenset[str]


class NoSource(Exception):
    """Its arguments are the reason, and what to do."""


# Equal code objects may come from different files, so the key is the identity.
_known: dict[int, Source] = {}


def source_of(function: FunctionType) -> Source:
    code = function.__code__
    if id(code) not in _known:
        _known[id(code)] = _read(function)
        weakref.finalize(code, _known.pop, id(code), None)
    return _known[id(code)]


def names_in(tree: ast.AST) -> Iterator[str]:
    return (node.id for node in ast.walk(tree) if isinstance(node, ast.Name))


def attributes_in(tree: ast.AST) -> Iterator[str]:
    """Strings count too, since `getattr` takes one."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            yield node.attr
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value


def _text_of(function: FunctionType) -> str:
    file = function.__code__.co_filename
    linecache.checkcache(file)
    if file == "<string>" and sys.argv[:1] == ["-c"] and function.__module__ == "__main__":
        return sys.orig_argv[-len(sys.argv)]
    return "".join(linecache.getlines(file, function.__globals__))


@functools.lru_cache(maxsize=16)
def _functions_in(text: str) -> list[_Node]:
    try:
        return [node for node in ast.walk(ast.parse(text)) if isinstance(node, _Node)]
    except SyntaxError:
        return []


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _starts_like(node: _Node, code: CodeType) -> bool:
    if isinstance(node, ast.Lambda):
        return code.co_name == "<lambda>" and node.lineno == code.co_firstlineno
    first = node.decorator_list[0].lineno if node.decorator_list else node.lineno
    return code.co_name == node.name and first == code.co_firstlineno


def _covers(body: ast.expr, code: CodeType) -> bool:
    """Whether all that `code` computes was written inside `body`."""
    start, end = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    places = [
        each.positions
        for each in dis.get_instructions(code)
        if each.opname not in ("RESUME", "RETURN_VALUE")
        and each.positions
        and each.positions.end_col_offset
    ]
    return all(
        start <= (place.lineno, place.col_offset)
        and (place.end_lineno, place.end_col_offset) <= end
        for place in places
    )


def _find(text: str, code: CodeType) -> _Node | None:
    found = [node for node in _functions_in(text) if _starts_like(node, code)]
    if len(found) < 2:
        return found[0] if found else None
    # Of several lambdas on a line, the innermost one that covers the code is the last.
    covering = [node for node in found if isinstance(node, ast.Lambda) and _covers(node.body, code)]
    if len(covering) > 1 and not all(covering[-1] in ast.walk(outer) for outer in covering):
        return None
    return covering[-1] if covering else None


def _has_changed(text: str, code: CodeType) -> bool:
    """Whether the file was edited after Python compiled `code` from it."""
    file = code.co_filename
    if not os.path.isfile(file) or os.path.getmtime(file) < _STARTED:
        return False

    def essence(whole: CodeType) -> list[tuple[str, str]]:
        return [
            (
                each.opname.replace("METHOD", "ATTR"),
                each.argrepr if each.opname == "BINARY_OP" else repr(each.argval),
            )
            for part in _nested(whole)
            for each in dis.get_instructions(part)
            if each.opcode not in dis.hasjrel
            and each.opname not in ("PUSH_NULL", "EXTENDED_ARG", "NOP")
            and not isinstance(each.argval, CodeType)
        ]

    # pytest rewrites the assertions of a module.
    if any("@pytest_ar" in part.co_names for part in _nested(code)):
        return False
    flags = code.co_flags & __future__.annotations.compiler_flag | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    again = compile(text, file, "exec", flags, dont_inherit=True)
    same_place = [part for part in _nested(again) if part.co_firstlineno == code.co_firstlineno]
    return essence(code) not in map(essence, same_place)


def _read(function: FunctionType) -> Source:
    code, text = function.__code__, _text_of(function)
    node = _find(text, code)
    is_file = os.path.isfile(code.co_filename)
    if node is None and not is_file:
        raise NoSource(
            "is a function whose source Python has not kept",
            "define it in a file, in IPython, or in a cell without a magic such as %%time",
        )
    if node is None or node.end_lineno is None or _has_changed(text, code):
        raise NoSource(
            f"is a function that is no longer in {code.co_filename} as Python loaded it",
            "reload that module, or start Python again",
        )
    lines = text.split("\n")[node.lineno - 1 : node.end_lineno]
    before_last = sum(len(line.encode()) + 1 for line in lines[:-1])
    span = (node.col_offset, before_last + (node.end_col_offset or 0))
    named = [
        each.argval
        for part in _nested(code)
        for each in dis.get_instructions(part)
        if each.opname in _GLOBAL_ACCESS
    ]
    for inner in ast.walk(node):
        for annotation in (getattr(inner, "annotation", None), getattr(inner, "returns", None)):
            named += names_in(annotation) if annotation else ()
    return Source(
        "\n".join(lines),
        node.lineno,
        span if isinstance(node, ast.Lambda) else None,
        tuple(dict.fromkeys(named)),
        frozenset(attributes_in(node)),
    )
