"""The stubs of the standard library, against its source as CPython sees it."""

import ast
import importlib
import inspect
import sys
import types
import unittest
from unittest import mock

from fixture import ROOT

SOURCES = list((ROOT / "stdlib").rglob("*.py"))


def import_source(name):
    package = types.ModuleType("tributary")
    package.__path__ = sorted({str(file.parent) for file in SOURCES})

    def builtin(name):
        if name.startswith("__") or any(file.stem == name for file in SOURCES):
            raise AttributeError(name)
        return mock.Mock()

    package.__getattr__ = builtin
    with mock.patch.dict(sys.modules, tributary=package):
        return importlib.import_module(f"tributary.{name}")


class StubsTest(unittest.TestCase):
    def test_no_two_modules_have_one_name(self):
        names = [file.stem for file in SOURCES]
        self.assertCountEqual(names, set(names))

    def test_they_have_every_name_with_its_parameters(self):
        for name in ["analytics", "image", "learning", "optim", "privacy", "stats"]:
            source = {
                key: value
                for key, value in vars(import_source(name)).items()
                if key[0] != "_" and getattr(value, "__module__", "").startswith("tributary")
            }
            stubs = {
                getattr(node, "name", None) or node.target.id: node
                for node in ast.parse((ROOT / f"python/tributary/{name}.pyi").read_text()).body
                if not isinstance(node, ast.ImportFrom)
            }
            self.assertCountEqual([key for key in stubs if key[0] != "_"], source)
            for key, node in stubs.items():
                if isinstance(node, ast.FunctionDef):
                    for argument in ast.walk(node.args):
                        argument.annotation = None
                    signature = str(inspect.signature(source[key])).replace("Ellipsis", "...")
                    self.assertEqual(f"({ast.unparse(node.args)})", signature)
