"""What the generator knows at one point of the program that it is writing."""

import itertools
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")

SCALARS = ("int", "int", "int", "float", "bool")
# Every list has this length and every dict these keys, so any one can stand for another.
LENGTH = 3
KEYS = ("u", "v")


class Variable(NamedTuple):
    name: str
    kind: str  # A scalar's type, or "list", "dict", "tuple" or "Point".
    writable: bool = True


class Parameter(NamedTuple):
    name: str
    kind: str
    passing: str = "either"  # Or "position" or "keyword".
    optional: bool = False


class Function(NamedTuple):
    name: str
    parameters: tuple[Parameter, ...]
    result: str
    cost: int
    star: bool = False
    double_star: bool = False


@dataclass
class Cost:
    """An upper estimate of the work in one call, which keeps unrolled programs small."""

    steps: int = 0


@dataclass
class Scope:
    """The names that are assigned on every path to here. A nested block works on a copy."""

    rng: random.Random
    serials: Iterator[int] = field(default_factory=itertools.count)
    variables: list[Variable] = field(default_factory=list)
    functions: list[Function] = field(default_factory=list)
    cost: Cost = field(default_factory=Cost)
    result: str = "int"  # The kind that `return` takes.
    repeats: int = 1  # The most times that this point runs in one call.
    nesting: int = 0
    in_loop: bool = False

    def fresh(self, prefix: str) -> str:
        return f"{prefix}{next(self.serials)}"

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def choose(self, *options: T) -> T:
        return self.rng.choice(options)

    def declare(self, kind: str, writable: bool = True) -> str:
        name = self.fresh(kind[0].lower())
        self.variables.append(Variable(name, kind, writable))
        return name

    def names(self, kind: str, writable: bool = False) -> list[str]:
        return [v.name for v in self.variables if v.kind == kind and (v.writable or not writable)]

    def pick(self, kind: str, writable: bool = False) -> str | None:
        """Favours recent names, so that loop variables and parameters are used."""
        names = self.names(kind, writable)
        if not names:
            return None
        return self.rng.choice(names[-2:] if self.chance(0.4) else names)

    def nested(self, repeats: int = 1, bound: Sequence[str] = ()) -> "Scope":
        """A block that runs up to `repeats` times, and can read the ints in `bound`."""
        return replace(
            self,
            variables=self.variables + [Variable(name, "int", False) for name in bound],
            functions=list(self.functions),
            repeats=self.repeats * repeats,
            nesting=self.nesting + 1,
        )

    def function_body(self, result: str, nonlocals: Sequence[str] = ()) -> "Scope":
        return replace(
            self.nested(),
            variables=[v._replace(writable=v.name in nonlocals) for v in self.variables],
            cost=Cost(),
            result=result,
            repeats=1,
            in_loop=False,
        )


class Rules(Generic[T]):
    """Weighted ways to write one construct. A rule gives None where it does not apply."""

    def __init__(self) -> None:
        self._rules: list[Callable[..., T | None]] = []
        self._weights: list[float] = []

    def add(self, weight: float) -> Callable[[Callable[..., T | None]], Callable[..., T | None]]:
        def register(rule: Callable[..., T | None]) -> Callable[..., T | None]:
            self._rules.append(rule)
            self._weights.append(weight)
            return rule

        return register

    def apply(self, scope: Scope, *arguments: object) -> T:
        scope.cost.steps += scope.repeats
        while True:
            (rule,) = scope.rng.choices(self._rules, self._weights)
            if (written := rule(scope, *arguments)) is not None:
                return written
