"""Which files tools/lint gives to clang-tidy, and what it records."""

import contextlib
import io
import tempfile
import unittest
from pathlib import Path

from harness.cluster import eventually

from tools.clang_tidy import Record, Sources, check_changed


class RecordOfCleanFiles(unittest.TestCase):
    def setUp(self):
        self.file = Path(self.enterContext(tempfile.TemporaryDirectory())) / "clean.txt"
        self.texts = {
            "a/app.cc": '#include "b/list.h"\n',
            "b/list.cc": '#include "b/list.h"\n',
            "b/list.h": '#include <vector>\n#include "b/node.h"\n',
            "b/node.h": "struct Node;\n",
        }

    def lint(self, within=".", settings="", verdict=lambda path: ""):
        """Returns the files that were compiled."""
        compiled = []

        def check(path):
            compiled.append(path)
            return verdict(path)

        sources = Sources(self.texts)
        record = Record(self.file, sources, settings)
        with contextlib.redirect_stdout(io.StringIO()):
            self.failed = check_changed(sources, record, check, [within], jobs=1)
        return compiled

    def recorded(self):
        return [line.split()[0] for line in self.file.read_text().splitlines()]

    def test_only_changed_sources_are_checked_again(self):
        self.assertEqual(self.lint(), ["a/app.cc", "b/list.cc"])
        self.assertEqual(self.recorded(), sorted(self.texts))
        self.assertEqual(self.lint(), [])
        self.texts["a/app.cc"] += "int x;\n"
        self.assertEqual(self.lint(), ["a/app.cc"])

    def test_a_header_is_checked_through_one_source(self):
        self.lint()
        self.texts["b/list.h"] += "int Size();\n"
        self.assertEqual(self.lint(), ["b/list.cc"])
        self.texts["b/node.h"] += "struct Leaf;\n"
        self.assertEqual(self.lint(), ["a/app.cc"])
        self.texts["b/unused.h"] = ""
        self.assertEqual(self.lint(), ["b/unused.h"])

    def test_other_settings_void_the_record(self):
        self.lint()
        self.assertEqual(self.lint(settings="more checks"), ["a/app.cc", "b/list.cc"])

    def test_a_finding_keeps_a_source_and_its_header_out_of_the_record(self):
        self.lint(verdict=lambda path: "finding" if path == "b/list.cc" else "")
        self.assertEqual(self.failed, {"b/list.cc": "finding"})
        self.assertEqual(self.recorded(), ["a/app.cc", "b/node.h"])
        self.assertEqual(self.lint(), ["b/list.cc"])

    def test_an_interruption_keeps_earlier_verdicts(self):
        def verdict(path):
            if path == "b/list.cc":
                eventually("the first verdict", self.recorded)
                raise KeyboardInterrupt
            return ""

        with self.assertRaises(KeyboardInterrupt):
            self.lint(verdict=verdict)
        self.assertEqual(self.lint(), ["b/list.cc"])

    def test_a_path_limits_the_check(self):
        self.assertEqual(self.lint(within="a"), ["a/app.cc"])
        self.assertEqual(self.recorded(), ["a/app.cc"])

    def test_lines_of_deleted_files_and_of_merges_are_dropped(self):
        self.lint()
        self.file.write_text(self.file.read_text() + "b/list.cc 0123456789abcdef\n")
        del self.texts["a/app.cc"]
        self.assertEqual(self.lint(), [])
        self.assertEqual(self.recorded(), sorted(self.texts))
