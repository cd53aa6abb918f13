"""The shapes of expressions, by the kind of value that they give.

A row is a weight and a template. $kind is a hole for an expression of that kind, and backquotes
hold alternatives. A value is at most twice the sum of its holes' bounds, unless its template
is in PRODUCTS. Only operations that IEEE 754 or Python defines exactly appear, so that floats can
be compared bit for bit. That leaves out powers of floats, and their sums, which CPython compensates
from version 3.12 on.
"""

PRODUCTS = ("$int * $int", "$float * $float", "$int * $float")

_ORDER = "`<|<=|>|>=`"
_COMPARE = "`<|<=|>|>=|!=|==`"

TEMPLATES: dict[str, list[tuple[float, str]]] = {
    "int": [
        (12, "$int `+|-` $int"),
        (4, "$int * $int"),
        (2, "$int `+|-|*` ($int % 2) `+|-` $bool"),
        (4, "$int `//|%` $divisor"),
        (0.04, "$int `//|%` ($int % 7)"),
        (1, "divmod($int, $divisor)[`0|1`]"),
        (1, "($int % 7 - 3) ** ($int % 4)"),
        (1, "`-|+|~`$int"),
        (1, "($int % 9 - 4) << $int % 5"),
        (1, "$int >> $int % 5"),
        (2, "$int `&|^` $int"),
        (1, "$int | $int"),
        (1, "abs($int)"),
        (2, "`min|max`($int, $int)"),
        (0.5, "`min|max`($int, $int, $int, key=`abs|lambda e: e % 3`)"),
        (2, "`int|round|math.floor|math.ceil|math.trunc`($float)"),
        (0.3, "round($int, `-1|0|1`)"),
        (0.3, "math.gcd($int, $int)"),
        (1, "$bool `+|-|*` $bool"),
        (0.5, "int($bool)"),
        (4, "$int if $test else $int"),
        (2, "$int `and|or` $int"),
        (3, "show($tag, $int)"),
        (3, "$list[`0|1|2|-1|-3`]"),
        (1.5, "$list[$int % 3 `|- 3`]"),
        (1, "$tuple[$int % 3]"),
        (0.04, "$tuple[$int % 4]"),
        (1, "`min|max`($list)"),
        (0.5, "sum($list[`1:|:2|::2|::-2`])"),
        (2, "$dict[`'u'|'v'`]"),
        (0.5, "$dict.get(`'u'|'w'`, $int)"),
        (0.5, "sum($dict.values())"),
        (1, "$Point`.n|[0]|.folded`"),
        (1, "$Point.score(`|by=`$int)"),
        (0.5, "descend(`0|1|2|3`, $int)"),
        (0.5, "adder($int)($int)"),
    ],
    "float": [
        (8, "$float `+|-` $float"),
        (3, "$float * $float"),
        (2, "$int * $float"),
        (2, "$float `+|-` `$int|$bool`"),
        (2, "$float `/|//|%` `0.75|-2.5|3|-7`"),
        (1, "$float `/|//|%` (abs($float) + 0.5)"),
        (0.04, "$float `/|//|%` ($int % 7)"),
        (0.5, "divmod($float, $divisor)[`0|1`]"),
        (2, "$int / $divisor"),
        (1, "float(`$int|$bool`)"),
        (1, "`-|abs|math.fabs`($float)"),
        (1, "`min|max|math.copysign`($float, $float)"),
        (0.5, "math.sqrt(abs($float))"),
        (1, "round($float, `0|1|2|-1`)"),
        (3, "$float if $test else $float"),
        (1, "$float `and|or` $float"),
        (2, "show($tag, $float)"),
        (1, "$Point.w"),
    ],
    "bool": [
        (6, f"$int {_COMPARE} $int"),
        (4, "$int % `2|3` `==|!=` `0|1`"),
        (3, f"$float {_ORDER} `$float|$int`"),
        (2, f"$int {_COMPARE} $int {_ORDER} $int"),
        (0.5, f"$int {_ORDER} $float != show($tag, $int) {_ORDER} $int"),
        (4, "$bool `and|or` $bool"),
        (1, "$bool `and|or` show($tag, $bool) `and|or` $bool"),
        (2, "not $test"),
        (1, "$bool `&|^|==|!=|<` $bool"),
        (0.5, "$bool | $bool"),
        (1, "bool($test)"),
        (1, "$bool if $test else $bool"),
        (1, "$int % 4 `in|not in` `(0, 3)|$list|$tuple|range(1, 3)`"),
        (0.5, f"$tuple {_COMPARE} $tuple"),
        (0.3, "$list `==|!=` $list"),
        (1, "show($tag, $bool)"),
    ],
    # Only its truth is used, so its operands need not have one type.
    "test": [
        (10, "$bool"),
        (1, "$int % 3"),
        (0.3, "$float"),
        (1, "$test `and|or` $test"),
    ],
    "list": [
        (4, "[$item, $item, $item]"),
        (1, "list(`$list|$tuple|reversed($list)`)"),
        (1, "$list`[:]|[::-1]|.copy()`"),
        (1, "[*$list[1:], $item]"),
        (1, "$list[:2] + [$item]"),
        (0.5, "[$item] * 3"),
    ],
    "tuple": [
        (4, "($item, $item, $item)"),
        (1, "tuple($list)"),
        (1, "($item, *$tuple[:2])"),
        (1, "$tuple if $test else $tuple"),
    ],
    "dict": [
        (3, "{'u': $item, 'v': $item}"),
        (1, "dict(u=$item, v=$item)"),
        (1, "{**$dict, 'v': $item}"),
        (1, "{key: -value for key, value in $dict.items()}"),
    ],
    "Point": [
        (2, "Point($item`|, $real`)"),
        (1, "Point(w=$real, n=$item)"),
        (2, "$Point._replace(`n=$item|w=$real`)"),
        (1, "$Point.moved($item)"),
        (1, "$Point if $test else $Point"),
    ],
}

# What the templates call. `show` makes the order of evaluation visible.
PRELUDE = """
import functools
import math
from typing import NamedTuple

import tributary as tb

class Point(NamedTuple):
    n: int
    w: float = 0.5

    @property
    def folded(self):
        return self.n if self.w > 0 else -self.n

    def score(self, by):
        if self.n > by:
            return self.n - by
        return by // 2 + int(self.w)

    def moved(self, by):
        return self._replace(n=(self.n + by) % 89, w=self.w / 2)

def show(tag, value):
    print(tag, value)
    return value

def adder(amount):
    return lambda value: value + amount

def descend(depth, value):
    if depth == 0:
        return value
    if value % 3 == 0:
        return descend(depth - 1, value // 3) + 1
    return -descend(depth - 1, value - depth)

def traced(function):
    def wrapper(*args, **kwargs):
        print("enter", len(args), len(kwargs))
        return show("leave", function(*args, **kwargs))
    return wrapper

def repeated(times):
    def decorate(function):
        def wrapper(*args, **kwargs):
            for _ in range(times - 1):
                function(*args, **kwargs)
            return function(*args, **kwargs)
        return wrapper
    return decorate
"""
