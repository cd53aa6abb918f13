"""What a release offers, as one line for each fact that someone may rely on.

A release promises only its stored data and what the user's manual shows. The worker protocol is no
part of that, because a server and its workers must be of one version.
"""

import ast
import re
import subprocess
import sys
from pathlib import Path

from google.protobuf import descriptor_pb2

COMMANDS = ["trib", "trib-server", "trib-worker"]
# The service that users call, and the messages that are stored in files.
PROMISED_PROTOS = ["Jobs", "Program", "Checkpoint"]
PAGES_FOR_DEVELOPERS = {"architecture.md", "performance.md", "planner.md"}


def of_enum(scope, enum):
    return [f"{scope}.{enum.name}.{value.name} = {value.number}" for value in enum.value]


def of_message(scope, message):
    name = f"{scope}.{message.name}"
    yield name
    for field in message.field:
        label = field.Label.Name(field.label).removeprefix("LABEL_").lower()
        if field.HasField("oneof_index"):
            label = f"in {message.oneof_decl[field.oneof_index].name},"
        kind = field.type_name or field.Type.Name(field.type).removeprefix("TYPE_").lower()
        yield f"{name}.{field.name} = {field.number}: {label} {kind}"
    for enum in message.enum_type:
        yield from of_enum(name, enum)
    for nested in message.nested_type:
        yield from of_message(name, nested)


def of_protos(root):
    protoc = Path(sys.executable).parent / "protoc"
    files = sorted(path.relative_to(root) for path in root.glob("proto/*.proto"))
    encoded = subprocess.check_output([protoc, "-I.", "-o/dev/stdout", *files], cwd=root)
    for file in descriptor_pb2.FileDescriptorSet.FromString(encoded).file:
        for message in file.message_type:
            yield from of_message(file.package, message)
        for enum in file.enum_type:
            yield from of_enum(file.package, enum)
        for service in file.service:
            for rpc in service.method:
                given = "stream " * rpc.client_streaming + rpc.input_type
                returned = "stream " * rpc.server_streaming + rpc.output_type
                yield f"{file.package}.{service.name}/{rpc.name}({given}) -> {returned}"


def offers(folder, words, start):
    command = [folder / words[0], "--complete", *words[1:], start]
    return subprocess.check_output(command, text=True).split()


def all_commands(folder):
    found = [[name] for name in COMMANDS]
    for words in found:
        found += [[*words, offer] for offer in offers(folder, words, "")]
    return found


def of_commands(folder):
    for words in all_commands(folder):
        yield " ".join(words)
        yield from (" ".join([*words, flag]) for flag in offers(folder, words, "--"))


def of_function(name, parameters):
    """A parameter may gain a default, and a function more parameters."""
    places = parameters.posonlyargs + parameters.args
    yield from (f"{name}({i}: {each.arg})" for i, each in enumerate(places))
    yield from (f"{name}({each.arg}=)" for each in parameters.args + parameters.kwonlyargs)
    defaults = [*zip(places[::-1], parameters.defaults[::-1], strict=False)]
    defaults += zip(parameters.kwonlyargs, parameters.kw_defaults, strict=True)
    yield from (f"{name}({each.arg}={ast.unparse(x)})" for each, x in defaults if x)


def of_stub(scope, body):
    for node in body:
        if isinstance(node, ast.FunctionDef):
            yield f"{scope}.{node.name}"
            yield from of_function(f"{scope}.{node.name}", node.args)
        elif isinstance(node, ast.ClassDef):
            yield from of_stub(f"{scope}.{node.name}", node.body)
        elif isinstance(node, ast.AnnAssign) and not node.target.id.startswith("_"):
            yield f"{scope}.{node.target.id}"


def of_stubs(root):
    for path in sorted(root.glob("python/tributary/*.pyi")):
        scope = f"tb.{path.stem}".removesuffix(".__init__")
        yield from of_stub(scope, ast.parse(path.read_text()).body)


def of_package(root):
    """The names that only Python has, and the options that its runs take."""

    def statements(module):
        return ast.parse((root / f"python/tributary/{module}.py").read_text()).body

    for line in statements("_api"):
        if isinstance(line, ast.ImportFrom):
            names = {alias.name for alias in line.names}
            body = statements(line.module)
            yield from of_stub("tb", [x for x in body if getattr(x, "name", None) in names])
    (kinds,) = (x.value for x in statements("_requests") if isinstance(x, ast.AnnAssign))
    for row in kinds.elts:
        yield from (f"tb.run({option}=)" for option in row.elts[0].value.split())


def listings(root, commands):
    library = [*of_stubs(root), *of_package(root)]
    return {"proto": of_protos(root), "commands": of_commands(commands), "library": library}


def promised_protos(facts):
    """Keeps the facts of PROMISED_PROTOS and of every type that those refer to."""
    facts = [fact for fact in facts if fact.startswith("tributary.v1.")]
    reached, kept = set(PROMISED_PROTOS), []
    while True:
        found = [fact for fact in facts if re.match(r"tributary\.v1\.(\w+)", fact)[1] in reached]
        if found == kept:
            return kept
        kept = found
        reached.update(re.findall(r"tributary\.v1\.(\w+)", " ".join(kept)))


def names_in_manual(root):
    """Returns each name that the user's pages set as code, alone and after its module's name."""
    pages = [page for page in root.glob("docs/*.md") if page.name not in PAGES_FOR_DEVELOPERS]
    text = "".join(page.read_text() for page in pages)
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", text, re.S))
    names = {*re.findall(r"\w+", code), *re.findall(r"\bops\.\w+", code)}
    # A table's head may give the start of all its names, as `tb.federated_…` does.
    for start, rows in re.findall(r"^\| `tb\.([\w.]+)…`.*\n((?:\|.*\n)+)", text, re.M):
        names.update(start + name for name in re.findall(r"`(\w+)", rows))
    return names


def promised_functions(facts, names):
    """Keeps the facts of operators, of the array API's constants, and of functions in `names`."""

    def is_promised(fact):
        *_, scope, name = fact.split("(")[0].split(".")
        if scope == "ops":
            return f"ops.{name}" in names
        return name.startswith("__") or name in names or name in ("e", "newaxis", "pi")

    return list(filter(is_promised, facts))


def promises(root, commands):
    """The part of `listings` that later releases must keep."""
    facts = {name: list(dict.fromkeys(each)) for name, each in listings(root, commands).items()}
    return facts | {
        "proto": promised_protos(facts["proto"]),
        "library": promised_functions(facts["library"], names_in_manual(root)),
    }
