"""A file that the compiler accepts also imports under Python, and is the same program there."""

import contextlib
import io
import re
import shlex
import sys

import tributary as tb
from fixture import ROOT, Case


def read_cases(file):
    """Yields the name, source and settings of each case. tests/programs/cases.h has the format."""
    prelude, *parts = re.split(r"^# --- (.*)\n", file.read_text(), flags=re.MULTILINE)
    for name, text in zip(parts[::2], parts[1::2], strict=True):
        flags = [
            shlex.split(each) for each in re.findall(r"^# run:(.*--set.*)", text, re.MULTILINE)
        ]
        settings = [
            dict(
                value.split("=", 1)
                for flag, value in zip(words, words[1:], strict=False)
                if flag == "--set"
            )
            for words in flags
        ]
        yield name, prelude + text, [{}, *settings]


class SameProgramTest(Case):
    def compare(self, files):
        compared = 0
        for file in files:
            for name, source, all_settings in read_cases(file):
                with self.subTest(f"{file.name}: {name}"):
                    compared += self.compare_one(source, all_settings)
        return compared

    def compare_one(self, source, all_settings):
        path, module, compared = self.write("case.py", source), None, 0
        for settings in all_settings:
            try:
                expected = tb.compile(path, params=settings)
            except tb.Refused:
                continue
            if not re.search(r"^(main|step):", repr(expected), re.MULTILINE):
                continue
            with contextlib.redirect_stdout(io.StringIO()):
                module = module or self.load(source)
            self.assertEqual(tb.compile(module, params=settings).digest, expected.digest)
            compared += 1
        return compared

    def test_the_cases_of_the_language(self):
        self.assertGreater(self.compare(sorted(ROOT.glob("tests/programs/*.cases"))), 150)

    def test_the_guide_to_algorithms(self):
        page = (ROOT / "docs/algorithms.md").read_text()
        for source in re.findall(r"^```python\n(.*?)^```", page, re.S | re.M):
            self.assertEqual(self.compare_one(source, [{}]), 1)

    def test_the_examples(self):
        compared = 0
        for path in sorted(ROOT.glob("examples/*/*.py")):
            try:
                expected = tb.compile(path).digest
            except tb.Refused:
                continue
            if not re.search(r"\b(main|step)\b", path.read_text()):
                continue
            with self.subTest(path.name), contextlib.ExitStack() as stack:
                sys.path.insert(0, str(path.parent))
                stack.callback(sys.path.remove, str(path.parent))
                self.assertEqual(tb.compile(self.load(path.read_text())).digest, expected)
                compared += 1
        self.assertGreater(compared, 8)
