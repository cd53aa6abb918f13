"""Finds the lengths of sequences for which an exported graph holds.

The exporter follows one side of each branch on a length, and notes the condition as a guard. The
graph lacks those guards, so the model must refuse the lengths that break one.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import sympy
import torch

_SHORT = range(2, 18)
_POWERS_OF_TWO = [2**k for k in range(5, 21)]


class Lengths(NamedTuple):
    # The positions of the inputs whose second axis may vary.
    inputs: frozenset[int] = frozenset()
    longest: int | None = None
    # Whether those that are equally long in the example must always be.
    are_tied: bool = False

    def meet(self, other: "Lengths") -> "Lengths":
        bounds = [each.longest for each in (self, other) if each.longest is not None]
        are_tied = self.are_tied or other.are_tied
        return Lengths(self.inputs & other.inputs, min(bounds, default=None), are_tied)


def input_shapes(program: Any) -> list[Any]:
    values = {node.name: node.meta.get("val") for node in program.graph.nodes}
    return [values[name].shape for name in program.graph_signature.user_inputs]


def _conditions(program: Any, environment: Any) -> Iterable[Any]:
    for symbol, bounds in program.range_constraints.items():
        yield from (symbol >= bounds.lower, symbol <= min(bounds.upper, 2**62))
    yield from (guard.expr for guard in environment.guards)
    for assertions in environment.deferred_runtime_asserts.values():
        yield from (each.expr for each in assertions)


def find_lengths(program: Any, asked: Iterable[int]) -> Lengths:
    """`asked` has the inputs whose length the exporter was free to leave open."""
    shapes = input_shapes(program)
    sizes = {i: shapes[i][1] for i in asked if isinstance(shapes[i][1], torch.SymInt)}
    sizes = {i: size for i, size in sizes.items() if not size.node.expr.is_Number}
    # A length that follows from another, such as one more than it, has no name in the file.
    if not sizes or not all(size.node.expr.is_Symbol for size in sizes.values()):
        return Lengths()
    environment = next(iter(sizes.values())).node.shape_env
    example = {
        size.node.expr: sympy.Integer(size.node.hint)
        for shape in shapes
        for size in shape
        if isinstance(size, torch.SymInt)
    }
    symbols = {size.node.expr for size in sizes.values()}
    guards = {environment.replace(sympy.sympify(c)) for c in _conditions(program, environment)}
    guards = {each for each in guards if each.free_symbols & symbols}
    guards = {each for each in guards if each.free_symbols <= example.keys()}

    # The exporter gives lengths one symbol, and no guard, once it has found them equal.
    for are_tied in (False, True) if len(symbols) == len(sizes) else (True,):
        groups = [
            {other for other in symbols if example[other] == example[each]} if are_tied else {each}
            for each in symbols
        ]
        longest = _longest(guards, example, [symbols, *groups])
        if longest is None or all(longest >= example[each] for each in symbols):
            return Lengths(frozenset(sizes), longest, are_tied)
    return Lengths()


def _longest(guards: set[Any], example: dict[Any, Any], groups: list[set[Any]]) -> int | None:
    """Returns the length up to which each group of symbols can vary, or None for any."""

    def holds(length: int) -> bool:
        points = [example | dict.fromkeys(group, sympy.Integer(length)) for group in groups]
        return all(guard.xreplace(point) for guard in guards for point in points)

    # A guard changes its truth near a number that it names, or for good at some large length.
    named = {abs(int(number)) for guard in guards for number in guard.atoms(sympy.Integer)}
    named |= set(map(int, example.values()))
    near = {number + step for number in named if 2 < number < 2**31 for step in (-1, 0, 1)}
    good = 1
    for bad in sorted({*_SHORT, *_POWERS_OF_TWO, *near}):
        if not holds(bad):
            while bad - good > 1:
                middle = (good + bad) // 2
                good, bad = (middle, bad) if holds(middle) else (good, middle)
            return good
        good = bad
    return None
