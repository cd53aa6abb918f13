"""Random expressions, each with a bound on its size so that no int overflows."""

import math
import re
from typing import NamedTuple

from scope import KEYS, LENGTH, Function, Rules, Scope
from templates import PRODUCTS, TEMPLATES

STORED = 1000  # The bound of a variable, an item, an argument or a result.
OPERAND = 10**9  # The product of two still fits in 64 bits.
CALL_STEPS = 500
MOST_REPEATS = 40


class Expression(NamedTuple):
    text: str
    bound: int = STORED


class Iteration(NamedTuple):
    """`for target in source`, which binds the ints in `names` at most `most` times."""

    target: str
    source: str
    names: tuple[str, ...]
    most: int


EXPRESSIONS: Rules[Expression] = Rules()


def expression(s: Scope, kind: str, depth: int, limit: int = OPERAND) -> Expression:
    """Parenthesised, so that it fits anywhere."""
    text, bound = EXPRESSIONS.apply(s, kind, depth) if depth > 0 else leaf(s, kind)
    if kind == "int" and bound > limit:
        text, bound = f"({text}) % {s.choose('997', '101 - 50', '23 - 7', '-61')}", STORED
    elif kind == "float" and bound > limit:
        text, bound = f"({text}) % {s.choose('97.0', '64.5 - 32')}", STORED
    elif kind not in ("int", "float"):
        bound = STORED
    return Expression(f"({text})", bound)


def value(s: Scope, kind: str, depth: int = 2) -> str:
    """An expression that is small enough to keep."""
    return expression(s, kind, depth, STORED).text


def fill(s: Scope, template: str, depth: int = 1) -> Expression:
    """Chooses a template's alternatives and fills its holes."""
    bounds: list[int] = []

    def hole(match: re.Match[str]) -> str:
        kind = match[1]
        if kind == "tag":
            return repr(s.fresh("at"))
        if kind == "divisor":
            varying = f"({value(s, 'int', 0)} % 5 {s.choose('+ 1', '- 5')})"
            return s.choose("2", "3", "7", "(-4)", varying, varying)
        if kind in ("item", "real"):
            return value(s, "int" if kind == "item" else "float", depth)
        text, bound = expression(s, kind, depth)
        bounds.append(bound)
        return text

    chosen = re.sub("`(.*?)`", lambda match: s.choose(*match[1].split("|")), template)
    text = re.sub(r"\$(\w+)", hole, chosen)
    if template in PRODUCTS:
        return Expression(text, math.prod(bounds))
    return Expression(text, 2 * max(sum(bounds), STORED))


def leaf(s: Scope, kind: str) -> Expression:
    if kind == "test":
        return fill(s, "`$bool|$int % 2|$int > $int|$int % 3 == 0`", 0)
    if (name := s.pick(kind)) and s.chance(0.85):
        return Expression(name)
    if kind == "int":
        return Expression(str(s.rng.randint(-4, 9)), 9)
    if kind == "float":
        return Expression(s.choose("0.0", "0.1", "0.5", "-1.5", "2.0", "3.7", "-0.001"), 4)
    if kind == "bool":
        return fill(s, "`True|False|$int < $int|$int < $int`", 0)
    return fill(s, TEMPLATES[kind][0][1], 0)


@EXPRESSIONS.add(3)
def _leaf(s: Scope, kind: str, depth: int) -> Expression:
    return leaf(s, kind)


@EXPRESSIONS.add(14)
def _operation(s: Scope, kind: str, depth: int) -> Expression:
    weights, templates = zip(*TEMPLATES[kind], strict=True)
    return fill(s, s.rng.choices(templates, weights)[0], depth - 1)


@EXPRESSIONS.add(4)
def _call(s: Scope, kind: str, depth: int) -> Expression | None:
    functions = [f for f in affordable(s) if f.result == kind]
    return Expression(call(s, s.choose(*functions), depth - 1)) if functions else None


@EXPRESSIONS.add(1)
def _reduction(s: Scope, kind: str, depth: int) -> Expression | None:
    if kind not in ("int", "float", "bool") or s.repeats > MOST_REPEATS:
        return None
    items = generator(s, "test" if kind == "bool" else kind, depth)
    if kind == "bool":
        return Expression(f"{s.choose('any', 'all')}({items})")
    if kind == "int" and s.chance(0.6):
        return Expression(f"sum({items}{s.choose('', '', ', 5')})", 100 * STORED)
    if s.chance(0.25):
        return Expression(f"next({items}, {value(s, kind, 0)})")
    return Expression(f"{s.choose('min', 'max')}({items}, default={value(s, kind, 0)})")


@EXPRESSIONS.add(3)
def _comprehension(s: Scope, kind: str, depth: int) -> Expression | None:
    if kind not in ("list", "dict"):
        return None
    name = s.fresh("e")
    item = value(s.nested(LENGTH, [name]), "int", depth)
    if kind == "dict":
        return Expression(f"{{key: {item} for key, {name} in zip({KEYS}, {value(s, 'list', 0)})}}")
    source = fill(s, "`range(3)|$list|$tuple`", 0).text
    return Expression(
        s.choose(
            f"[{item} for {name} in {source}]",
            f"[{item} for {name} in range(6) if {name} % 2]",
            f"list(map(lambda {name}: {item}, {source}))",
            # Each lambda sees the last value, unless a default keeps its own.
            f"[f() for f in [lambda: {item} for {name} in {source}]]",
            f"[f() for f in [lambda {name}={name}: {item} for {name} in {source}]]",
        )
    )


@EXPRESSIONS.add(0.3)
def _fold(s: Scope, kind: str, depth: int) -> Expression | None:
    if kind != "int":
        return None
    left, right = s.fresh("e"), s.fresh("e")
    body = value(s.nested(LENGTH, [left, right]), "int", depth)
    operands = fill(s, "`$list|$tuple``|, $item`", 0).text
    return Expression(f"functools.reduce(lambda {left}, {right}: {body}, {operands})")


def generator(s: Scope, kind: str, depth: int) -> str:
    """A generator expression, whose length may be known only at run time."""
    clauses = ""
    for _ in range(2 if s.repeats == 1 and s.chance(0.2) else 1):
        loop = iteration(s)
        s = s.nested(loop.most, loop.names)
        clauses += f" for {loop.target} in {loop.source}"
        if s.chance(0.4):
            clauses += f" if {value(s, 'test', 1)}"
    return f"({value(s, kind, depth)}{clauses})"


_RANGES = (
    "range($int % 5 + `0|1|2`)",
    "range($int % 3, $int % 4 + 2)",
    "range($int % 3 - 2, $int % 8, `2|3`)",
    "range($int % 6, `-1|0`, `-1|-2`)",
    "range(0, 6, $int % 3 + 1)",
    "range($int % 3, `-4|5`, 2 if $test else -2)",
    "reversed(range($int % 5 + 1))",
    "range(`0|1|2|3|4|1, 6, 2|3, 0, -1`)",
)
_SEQUENCES = ("$list", "$tuple", "($item, $item)", "reversed($list)", "$dict.values()")


def iteration(s: Scope) -> Iteration:
    def source() -> tuple[str, int]:
        if s.chance(0.6):
            return fill(s, s.choose(*_RANGES), s.choose(0, 0, 1)).text, 6
        return fill(s, s.choose(*_SEQUENCES), 0).text, LENGTH

    first, second = s.fresh("k"), s.fresh("k")
    text, most = source()
    form = s.choose(*["plain"] * 10, "enumerate", "enumerate", "zip", "zip", "filter", "map")
    if form == "enumerate":
        text = f"enumerate({text}{fill(s, '`||, 1|, start=$int % 9`', 0).text})"
    elif form == "zip":
        text = f"zip({text}, {source()[0]})"
    elif form != "plain":
        body = value(s.nested(most, [second]), "test" if form == "filter" else "int", 1)
        text = f"{form}(lambda {second}: {body}, {text})"
    names = (first, second) if form in ("enumerate", "zip") else (first,)
    return Iteration(", ".join(names), text, names, most)


def affordable(s: Scope) -> list[Function]:
    return [f for f in s.functions if f.cost * s.repeats <= CALL_STEPS]


def call(s: Scope, function: Function, depth: int) -> str:
    s.cost.steps += function.cost * s.repeats

    def argument(kind: str) -> str:
        text = value(s, kind, depth)
        return f"show({s.fresh('at')!r}, {text})" if s.chance(0.15) else text

    positional: list[str] = []
    named: list[tuple[str, str]] = []
    in_order = True
    for parameter in function.parameters:
        if parameter.optional and s.chance(0.4):
            in_order = in_order and parameter.passing == "keyword"
        elif parameter.passing == "keyword":
            named.append((parameter.name, argument(parameter.kind)))
        elif parameter.passing == "position" or (in_order and s.chance(0.7)):
            positional.append(argument(parameter.kind))
        else:
            in_order = False
            named.append((parameter.name, argument(parameter.kind)))
    if function.star and in_order:
        positional += [argument("int") for _ in range(s.rng.randrange(3))]
    if function.double_star:
        named += [(key, argument("int")) for key in KEYS if s.chance(0.5)]
    s.rng.shuffle(named)

    if positional and s.chance(0.25):
        cut = s.rng.randrange(len(positional))
        positional[cut : cut + 2] = [f"*[{', '.join(positional[cut : cut + 2])}]"]
    keywords = [
        f"**{{{key!r}: {text}}}" if s.chance(0.2) else f"{key}={text}" for key, text in named
    ]
    if s.chance(0.07):
        bound = ", ".join([function.name, *positional[:1], *keywords[:1]])
        return f"functools.partial({bound})({', '.join(positional[1:] + keywords[1:])})"
    return f"{function.name}({', '.join(positional + keywords)})"
