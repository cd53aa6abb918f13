"""Random statements, as lines. Every loop ends, and every variable keeps its kind."""

from expressions import MOST_REPEATS, affordable, call, fill, generator, iteration, value
from scope import SCALARS, Rules, Scope

Lines = list[str]

KINDS = (*SCALARS, *SCALARS, "list", "dict", "tuple", "Point")
MOST_NESTING = 4
MOST_STEPS = 1500

STATEMENTS: Rules[Lines] = Rules()


def indent(lines: Lines) -> Lines:
    return [f"    {line}" for line in lines]


def block(s: Scope, count: int) -> Lines:
    return [line for _ in range(count) for line in STATEMENTS.apply(s)]


def suite(s: Scope) -> Lines:
    return indent(block(s, s.choose(1, 1, 2, 2, 3)))


def has_room(s: Scope) -> bool:
    """Whether a statement here may hold others. Deeper ones are rarer, so programs end."""
    within = s.repeats <= MOST_REPEATS and s.cost.steps < MOST_STEPS
    return within and s.chance(1 - s.nesting / MOST_NESTING)


def returned(s: Scope) -> str:
    """A `return` that depends on the variables, so that a wrong one does not go unseen."""
    if s.result == "main":
        return f"return {value(s, 'int', 1)}, a, b, x, p, xs, table, point"
    if s.result == "int":
        terms = [value(s, "int", 1), *s.names("int", writable=True)[-4:]]
        return f"return ({' + '.join(terms)}) % 211 - 70"
    return f"return {value(s, s.result)}"


def _place(s: Scope) -> str | None:
    """Somewhere to store an int."""
    if (name := s.pick("list")) and s.chance(0.25):
        return name + fill(s, "[`0|1|-1|$int % 3|show($tag, 2)`]", 0).text
    if (name := s.pick("dict")) and s.chance(0.15):
        return name + s.choose("['u']", "['v']")
    return s.pick("int", writable=True)


@STATEMENTS.add(5)
def _declare(s: Scope) -> Lines:
    kind = s.choose(*KINDS)
    text = value(s, kind)
    return [f"{s.declare(kind)} = {text}"]


@STATEMENTS.add(1)
def _alias(s: Scope) -> Lines | None:
    kind = s.choose("list", "dict")
    name = s.pick(kind)
    return [f"{s.declare(kind)} = {name}"] if name else None


@STATEMENTS.add(7)
def _assign(s: Scope) -> Lines | None:
    kind = s.choose(*SCALARS, "float", "tuple", "Point")
    target = _place(s) if kind == "int" else s.pick(kind, writable=True)
    if target and kind == "int" and s.chance(0.1):
        target += f" = {_place(s) or target}"
    return [f"{target} = {value(s, kind)}"] if target else None


@STATEMENTS.add(7)
def _augment(s: Scope) -> Lines | None:
    kind = s.choose(*SCALARS)
    target = s.pick(kind, writable=True)
    if kind == "int" and (name := s.pick("list")) and s.chance(0.25):
        target = f"{name}[{s.choose(0, 1, -1)}]"
    elif kind == "int" and (name := s.pick("dict")) and s.chance(0.15):
        target = f"{name}['u']"
    if not target:
        return None
    if kind == "bool":
        return [f"{target} {s.choose('&=', '|=', '^=')} {value(s, 'bool')}"]
    if kind == "float":
        change = fill(s, "`+= $float|-= $float|*= $float|+= $int|/= $divisor`").text
        return [f"{target} {change}", f"{target} %= 97.0"]
    change = fill(s, "`+= $int|+= $int|-= $int|*= $int|^= $int|//= $divisor|<<= $int % 4`").text
    return [f"{target} {change}", f"{target} %= {s.choose(997, 53, -31)}"]


@STATEMENTS.add(3)
def _unpack(s: Scope) -> Lines | None:
    first, second = _place(s), _place(s)
    if not first or not second:
        return None
    form = s.choose("swap", "pair", "pair", "star", "nested", "divmod")
    if form == "swap":
        return [f"{first}, {second} = {second}, {first}"]
    if form == "pair":
        return [f"{first}, {second} = {fill(s, '$item, $item').text}"]
    if form == "divmod":
        return [f"{first}, {second} = {fill(s, 'divmod($item, $divisor)').text}"]
    if form == "nested":
        source = fill(s, "$item, $Point").text
        return [f"{first}, ({second}, {s.declare('float')}) = {source}"]
    source = fill(s, "`$item, *$list, $item|*$tuple, $item, $item`").text
    targets = [first, second]
    targets.insert(s.rng.randrange(3), f"*{s.declare('list')}")
    return [f"{', '.join(targets)} = {source}"]


@STATEMENTS.add(1)
def _change_in_place(s: Scope) -> Lines | None:
    kind = s.choose("list", "dict")
    if not (name := s.pick(kind)):
        return None
    if kind == "dict":
        return [fill(s, f"{name}.update(`u=$item|$dict|{{'v': $item}}`)").text]
    if s.chance(0.3):
        return [f"{name}.reverse()"]
    return [fill(s, f"{name}.append($item)").text, f"{name}.pop({s.choose('', 0, 1)})"]


_FORMATS = {
    "int": ("", ":d", ":5d", ":+d", ":03d", ":<4", ":,", ":x", ":.1f", "!r"),
    "float": ("", ":.2f", ":8.3f", ":+.1e", ":g", ":.3g", ":.0f", ":.1%", "!r"),
    "bool": ("", "!s", ":d"),
}


@STATEMENTS.add(4)
def _print(s: Scope) -> Lines:
    tag, kinds = s.fresh("at"), [s.choose(*SCALARS) for _ in range(2)]
    if s.chance(0.5):
        values = ", ".join(value(s, kind, 1) for kind in (kinds[0], s.choose(*KINDS)))
        return [f"print({tag!r}, {values}{s.choose('', '', ', sep=' + repr(';'))})"]
    if s.chance(0.3):
        fields = " ".join(f"{{{s.choose(*_FORMATS[kind])}}}" for kind in kinds)
        return [f"print('{tag} {fields}'.format({', '.join(value(s, k, 1) for k in kinds)}))"]
    # Only names go in an f-string, since before Python 3.12 it cannot hold every expression.
    named = [(name, kind) for kind in kinds if (name := s.pick(kind))]
    fields = " ".join(f"{{{name}{s.choose(*_FORMATS[kind])}}}" for name, kind in named)
    return [f"print(f'{tag} {fields}')"]


@STATEMENTS.add(0.4)
def _assert(s: Scope) -> Lines | None:
    if not (name := s.pick("int")):
        return None
    message = s.choose("", f", f'got {{{name}}}'", f", show('message', {name})")
    return [f"assert {name} % 7 != 5 or {value(s, 'test', 1)}{message}"]


@STATEMENTS.add(3)
def _call(s: Scope) -> Lines | None:
    if not (functions := affordable(s)):
        return None
    function = s.choose(*functions[-3:])
    text = call(s, function, 1)
    if s.chance(0.3):
        return [s.choose(text, f"{value(s, 'test', 1)} {s.choose('and', 'or')} {text}")]
    return [f"{s.declare(function.result)} = {text}"]


def _jump(s: Scope) -> str:
    return s.choose("break", "continue") if s.in_loop and s.chance(0.8) else returned(s)


@STATEMENTS.add(7)
def _guarded_jump(s: Scope) -> Lines | None:
    if not s.in_loop and s.chance(0.9 if s.result == "main" else 0.6):
        return None
    inner = s.nested()
    condition = fill(s, "`$test|$int % 4 == 1|$int % 3 == 0 and $test`").text
    return [f"if {condition}:", *indent([*block(inner, s.choose(0, 0, 1)), _jump(inner)])]


@STATEMENTS.add(9)
def _branch(s: Scope) -> Lines | None:
    if not has_room(s):
        return None
    heads = [f"{word} {value(s, 'test')}:" for word in ["if"] + ["elif"] * s.choose(0, 0, 1, 2)]
    if s.chance(0.6):
        heads.append("else:")
    # A new variable may be used afterwards if each branch that reaches the end assigns it.
    kind = s.choose(*SCALARS) if heads[-1] == "else:" and s.chance(0.5) else None
    joined = s.fresh("j")
    jumping = s.choose(*heads) if s.chance(0.3 if s.in_loop else 0.05) else None
    lines = []
    for head in heads:
        inner = s.nested()
        lines += [head, *suite(inner)]
        if head is jumping:
            lines += indent([_jump(inner)])
        elif kind:
            lines += indent([f"{joined} = {value(inner, kind, 1)}"])
    if kind:
        lines.append(f"{s.declare(kind)} = {joined}")
    return lines


def _loop_body(s: Scope, most: int, names: tuple[str, ...]) -> Lines:
    inner = s.nested(most, names)
    inner.in_loop = True
    lines = indent(block(inner, s.choose(1, 2, 2, 3, 4)))
    if total := s.pick("int", writable=True):
        lines += indent([f"{total} = ({total} * 3 + {names[0]}) % 199 - 60"])
    if s.chance(0.05):
        lines += indent([_jump(inner)])
    if s.chance(0.3):
        otherwise = s.nested()
        lines += ["else:", *suite(otherwise)]
        if s.in_loop and s.chance(0.3):
            lines += indent([_jump(otherwise)])
    return lines


@STATEMENTS.add(8)
def _for(s: Scope) -> Lines | None:
    if not has_room(s):
        return None
    if s.repeats == 1 and s.chance(0.1):
        name = s.fresh("k")
        return [f"for {name} in {generator(s, 'int', 1)}:", *_loop_body(s, 12, (name,))]
    loop = iteration(s)
    lines = [f"for {loop.target} in {loop.source}:", *_loop_body(s, loop.most, loop.names)]
    if s.chance(0.15):
        # The target outlives the loop, and keeps its old value if the loop never runs.
        return [f"{loop.names[0]} = -1", *lines, f"{s.declare('int')} = {loop.names[0]}"]
    return lines


@STATEMENTS.add(4)
def _while(s: Scope) -> Lines | None:
    if not has_room(s):
        return None
    limit = fill(s, "`$int % 5 + 1|$int % 6|3`", 0).text
    counter = s.declare("int", writable=False)
    # The counter moves first, so `continue` cannot skip it.
    step = f"    {counter} += 1"
    heads = [
        [f"while {counter} < {limit}:", step],
        [f"while show('{counter}', {counter}) < {limit}:", step],
        [f"while {counter} < 5 and ({counter} < 2 or {value(s.nested(5), 'test', 1)}):", step],
        ["while True:", step, f"    if {counter} > {limit}:", "        break"],
    ]
    return [f"{counter} = 0", *s.choose(*heads), *_loop_body(s, 5, (counter,))]


@STATEMENTS.add(1)
def _lazy(s: Scope) -> Lines | None:
    """A generator that is used only after other statements have changed what it reads."""
    if not has_room(s):
        return None
    name = s.fresh("g")
    if s.chance(0.5):
        lines = [f"{name} = {generator(s, 'int', 1)}", *block(s, 1)]
    else:
        item = s.fresh("e")
        body, source = value(s.nested(3, [item]), "int", 1), fill(s, "`$list|$tuple`", 0).text
        items = s.choose(f"({body} for {item} in {source})", f"iter({source})")
        lines = [f"{name} = {items}", f"{s.declare('int')} = next({name})", *block(s, 1)]
    return [*lines, f"{s.declare('int')} = sum({name}) % 997"]
