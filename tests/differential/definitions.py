"""Random functions: their signatures, decorators and bodies."""

from expressions import value
from scope import SCALARS, Function, Parameter, Scope
from statements import KINDS, STATEMENTS, Lines, block, has_room, indent, returned


def _signature(outer: Scope, inner: Scope, result: str) -> tuple[Function, str]:
    """Declares the parameters in `inner`. Their defaults are evaluated in `outer`."""
    parameters: list[Parameter] = []
    written: dict[str, list[str]] = {"position": [], "either": [], "keyword": []}
    optional = False
    counts = outer.choose(0, 0, 1), outer.choose(1, 1, 2, 3), outer.choose(0, 0, 1, 2)
    for passing, count in zip(written, counts, strict=True):
        for _ in range(count):
            kind = outer.choose(*KINDS) if parameters else "int"
            if passing != "position":
                optional = outer.chance(0.35) or (optional and passing == "either")
            # A container made at module level is a constant, which a body could not change.
            if optional and kind in ("list", "dict") and outer.nesting == 0:
                kind = "tuple"
            default = f"={value(outer, kind, min(outer.nesting, 1))}" if optional else ""
            parameters.append(Parameter(inner.declare(kind), kind, passing, optional))
            written[passing].append(parameters[-1].name + default)
    star, double_star = outer.chance(0.25), outer.chance(0.25)
    parts = [
        *written["position"],
        *(["/"] if written["position"] else []),
        *written["either"],
        *(["*args"] if star else ["*"] if written["keyword"] else []),
        *written["keyword"],
        *(["**kwargs"] if double_star else []),
    ]
    function = Function(outer.fresh("fn"), tuple(parameters), result, 0, star, double_star)
    return function, ", ".join(parts)


def define(s: Scope, statements: int) -> Lines:
    """Writes a `def`, and lets what follows in `s` call it."""
    assignable = [v.name for v in s.variables if v.writable and v.kind in SCALARS]
    nonlocals = s.rng.sample(assignable, min(len(assignable), s.choose(0, 1, 2, 3)))
    result = s.choose(*SCALARS, "int", "int", "tuple", "Point")
    inner = s.function_body(result, nonlocals)
    function, parameters = _signature(s, inner, result)

    body = [f"nonlocal {', '.join(nonlocals)}"] if nonlocals else []
    if function.star:
        body.append(f"{inner.declare('int')} = sum(i * e for i, e in enumerate(args, 1)) % 997")
    if function.double_star:
        body.append(f"{inner.declare('int')} = kwargs.get('u', len(kwargs))")
        body += ["print(kwargs)"] if s.chance(0.5) else []
    body += [*block(inner, statements), returned(inner)]

    decorators = [line for line in ("@traced", "@repeated(2)") if s.chance(0.12)]
    s.rng.shuffle(decorators)
    cost = inner.cost.steps * (2 if "@repeated(2)" in decorators else 1)
    s.functions.append(function._replace(cost=cost))
    return [*decorators, f"def {function.name}({parameters}):", *indent(body)]


@STATEMENTS.add(3)
def _closure(s: Scope) -> Lines | None:
    return define(s, s.choose(1, 2, 4)) if has_room(s) else None


@STATEMENTS.add(1)
def _lambda(s: Scope) -> Lines:
    result = s.choose(*SCALARS)
    inner = s.function_body(result)
    function, parameters = _signature(s, inner, result)
    body = value(inner, result)
    s.functions.append(function._replace(cost=inner.cost.steps))
    return [f"{function.name} = lambda {parameters}: {body}"]
