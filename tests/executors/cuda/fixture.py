import collections
import itertools
import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).absolute().parents[3]
TRIB = ROOT / "cmd/trib"
CUDA = ROOT / "external/libraries/cuda/lib"
sys.path.append(str(ROOT / "benchmarks/gpu"))
_numbers = itertools.count()


class Log(collections.defaultdict):
    """The numbers in the double's log, by the word before them."""

    def __init__(self, path):
        super().__init__(list)
        for line in path.read_text().splitlines() if path.exists() else []:
            word, _, number = line.partition(" ")
            self[word].append(int(number or 0))


class OnDouble(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def call(self, *words, environment=None, **settings):
        """`settings` are those of double/settings.h. The double's log is then in self.log."""
        log = self.folder / f"log{next(_numbers)}"
        given = {f"CARD_DOUBLE_{name.upper()}": str(x) for name, x in settings.items()}
        done = subprocess.run(
            [str(word) for word in words],
            capture_output=True,
            text=True,
            cwd=self.folder,
            env=os.environ | given | {"CARD_DOUBLE_LOG": str(log)} | (environment or {}),
        )
        self.log = Log(log)
        return done

    def lines(self, *words, **settings):
        done = self.call(*words, **settings)
        self.assertEqual(done.returncode, 0, done.stderr)
        return [json.loads(line) for line in done.stdout.splitlines()]

    def assert_ends(self, done, status, *texts):
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        for text in texts:
            self.assertIn(text, done.stdout + done.stderr)
