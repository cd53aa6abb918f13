"""What the tests of the Python package share."""

import contextlib
import importlib.util
import io
import itertools
import json
import subprocess
import sys
import tempfile
import textwrap
import unittest
from pathlib import Path

import numpy as np
import tributary as tb
from tributary import nn

ROOT = Path(__file__).absolute().parents[2]
COMMANDS = Path(tb.__file__).parent / "bin"
_numbers = itertools.count()


def blobs(rows=240, seed=0):
    """Three classes in four dimensions."""
    random = np.random.default_rng(seed)
    y = random.integers(0, 3, rows)
    return {"x": (np.eye(4)[y] * 2 + random.normal(size=(rows, 4))).astype(np.float32), "y": y}


def first_weights():
    return {"w": np.zeros((4, 3), np.float32), "b": np.zeros(3, np.float32)}


def linear_loss(w, batch):
    return nn.cross_entropy(batch.x @ w["w"] + w["b"], batch.y)


def linear_process(**options):
    return tb.learning.fedavg(first_weights(), linear_loss, batch_size=8, **options)


def split_blobs(partition="iid:6"):
    return {"train": tb.dataset(blobs(), partition=partition), "test": tb.dataset(blobs(60, 1))}


def final_hash(run):
    return run.history[-1]["state_sha256"]


class Case(unittest.TestCase):
    """Each test runs in a new folder."""

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.enterContext(contextlib.chdir(self.folder))
        self.errors = self.enterContext(contextlib.redirect_stderr(io.StringIO()))

    def write(self, name, text):
        path = self.folder / name
        path.write_text(textwrap.dedent(text))
        return path

    def load(self, text):
        """Imports a new file with that text."""
        path = self.write(f"program_{next(_numbers)}.py", text)
        specification = importlib.util.spec_from_file_location(path.stem, path)
        module = sys.modules[path.stem] = importlib.util.module_from_spec(specification)
        self.addCleanup(sys.modules.pop, path.stem)
        specification.loader.exec_module(module)
        return module

    def python(self, text, *, interpreter=sys.executable):
        """Runs a script in a process of its own, and returns what it prints."""
        return self.output(interpreter, self.write(f"script_{next(_numbers)}.py", text))

    def output(self, *words, **options):
        done = subprocess.run(words, capture_output=True, text=True, **options)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def trib(self, *words):
        text = self.output(COMMANDS / "trib", *map(str, words))
        return [json.loads(line) for line in text.splitlines()]

    @contextlib.contextmanager
    def refuses(self, *texts, kind=tb.Refused):
        with self.assertRaises(kind) as caught:
            yield caught
        for text in texts:
            self.assertIn(text, str(caught.exception))
