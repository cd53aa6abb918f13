"""Holds docs/errors.md to the error codes that the sources can raise."""

import re
import unittest
from pathlib import Path

# Bazel gives a test links to its files. Following one leads to the repository.
ROOT = Path(__file__).resolve().parents[2]
NOT_THE_PRODUCT = {"benchmarks", "examples", "tests"}

CODE = r'"([a-z]+(?:-[a-z]+)*)"'
TOKEN = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'|[(){},]""")


def product_sources():
    for folder in ROOT.iterdir():
        if folder.name in NOT_THE_PRODUCT or folder.is_symlink() or not (folder / "BUILD").exists():
            continue
        for path in folder.rglob("*"):
            if path.suffix in (".h", ".cc"):
                yield path.read_text()


def arguments(text, start):
    """Splits the argument list whose opening bracket is just before `start`."""
    depth = 0
    for token in TOKEN.finditer(text, start):
        if depth == 0 and token[0] in ",)}":
            yield text[start : token.start()]
            start = token.end()
            if token[0] != ",":
                return
        elif token[0] in "({":
            depth += 1
        elif token[0] in ")}":
            depth -= 1


def codes_in(text):
    """A code is a constant named k...Code, or an argument for a `const char* code`."""
    takers = {
        (name, before.count(","))
        for name, before in re.findall(r"(\w+)\(([^()]*)const char\* code\b", text)
    }
    takers |= {(name, 0) for name in re.findall(r"struct (\w+) \{\s*const char\* code;", text)}
    codes = set(re.findall(rf"\bk\w*Code =\s+{CODE}", text))
    for name, position in takers:
        for call in re.finditer(rf"\b{name}(?: \w+)?[({{]", text):
            for argument in list(arguments(text, call.end()))[position : position + 1]:
                codes.update(re.findall(CODE, argument))
    return codes


class ErrorIndex(unittest.TestCase):
    def test_each_way_to_give_a_code_is_found(self):
        source = """
            explicit Error(const char* code, const Parts&... message);
            void Check(const Type& type, const char* code, std::string what);
            struct Later { const char* code; };
            constexpr const char* kLockCode = "named-constant";
            throw Error("direct", "message");
            throw Error(is_left() ? "left" : "right", "message");
            Check(Pair("a, (", ','), "passed", "message");
            return Later{"kept"};
        """
        self.assertEqual(
            codes_in(source), {"named-constant", "direct", "left", "right", "passed", "kept"}
        )

    def test_the_page_has_one_row_for_each_code(self):
        listed = re.findall(r"^\| `([a-z-]+)` \|", (ROOT / "docs/errors.md").read_text(), re.M)
        python = "\n".join(path.read_text() for path in ROOT.glob("python/**/*.py"))
        codes = codes_in("\n".join(product_sources())) | set(
            re.findall(rf"\brefuse\(\s*{CODE}", python)
        )
        self.assertEqual(sorted(listed), sorted(codes))
