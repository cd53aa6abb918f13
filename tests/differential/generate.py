"""Prints the program of a seed. CPython and Tributary must agree on it."""

import argparse
import ast
import random

from definitions import define
from expressions import call, value
from scope import Scope, Variable
from statements import block, indent, returned
from templates import PRELUDE

Arguments = dict[str, int | float | bool]

_PARAMETERS = {"a": "int", "b": "int", "x": "float", "p": "bool"}
_CONTAINERS = {
    "xs": ("list", "[a, 2, b]"),
    "table": ("dict", "{'u': b, 'v': 1}"),
    "point": ("Point", "Point(a, x)"),
}


def program(seed: int) -> str:
    module = Scope(random.Random(seed))
    lines = [PRELUDE]
    for _ in range(module.choose(0, 1, 1, 2, 3)):
        lines += define(module, module.choose(1, 3, 6))

    s = module.function_body("main")
    s.variables += [Variable(name, kind) for name, kind in _PARAMETERS.items()]
    s.variables += [Variable(name, kind) for name, (kind, _) in _CONTAINERS.items()]
    body = [f"{name} = {text}" for name, (_, text) in _CONTAINERS.items()]
    body += block(s, s.choose(2, 4, 6))
    # The compiler shares the code of a large function between calls, so each gets several.
    for function in list(s.functions):
        for _ in range(s.choose(1, 2, 3)):
            text = call(s, function, 0)
            body.append(f"{s.declare(function.result)} = {text}")
            body += block(s, s.choose(0, 0, 1))
    body += block(s, 1)
    body.append(f"print({', '.join(v.name for v in s.variables)})")
    body.append(f"b = {value(s, 'int')}")
    body.append(returned(s))

    parameters = ", ".join(f"{name}: {kind}" for name, kind in _PARAMETERS.items())
    lines += ["@tb.computation", f"def main({parameters}):", *indent(body)]
    # Dropping the parentheses that Python does not need puts precedence under test.
    return ast.unparse(ast.parse("\n".join(lines))) + "\n"


def argument_sets(seed: int) -> list[Arguments]:
    """Small values that meet edge cases, then positive ones, then wide ones of either sign."""
    rng = random.Random(f"arguments {seed}")
    return [
        {"a": rng.randint(low, high), "b": rng.randint(low, high), "x": x, "p": p}
        for low, high, x, p in (
            (-2, 2, rng.choice((0.0, 0.5, -1.0, 2.5)), rng.random() < 0.5),
            (3, 20, round(rng.uniform(0, 10), 2), True),
            (-500, 500, rng.uniform(-100, 100), False),
        )
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int)
    print(program(parser.parse_args().seed), end="")


if __name__ == "__main__":
    main()
