import json
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np
import onnx

ROOT = Path(__file__).absolute().parents[2]
HEADER = """import tributary as tb
from tributary import Clients, Ragged, analytics, learning, nn, optim
from tributary import float32, float64, int32, int64, string, uint8
"""


def to_json(value):
    text = json.dumps(value, default=lambda x: x.tolist())
    return text.replace("NaN", '"NaN"').replace("Infinity", '"Infinity"').replace('-"Inf', '"-Inf')


def floats(value):
    return np.array(value, object).astype(float)


def read_state(path):
    content = path.read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:start])
    header.pop("__metadata__", None)
    dtypes = {"F32": "f4", "F64": "f8", "I64": "i8"}
    return {
        name: np.frombuffer(
            content[start:][slice(*entry["data_offsets"])], dtypes[entry["dtype"]]
        ).reshape(entry["shape"])
        for name, entry in header.items()
    }


def parse_model(text, opset=20, **weights):
    """A graph in ONNX's textual syntax, with initialisers."""
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : {opset}]> {text}')
    for name, value in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(value, name))
    return model


class Library(unittest.TestCase):
    """Runs trib in an empty folder."""

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.random = np.random.default_rng(0)

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def call(self, *words):
        command = [ROOT / "cmd/trib", *map(str, words)]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True)

    def trib(self, *words):
        done = self.call(*words)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def lines(self, *words):
        return [json.loads(line) for line in self.trib(*words).splitlines()]

    def command(self, source, *flags, **arguments):
        words = ["run", self.write("program.py", HEADER + source), *flags]
        for name, value in arguments.items():
            words += ["--arg", f"{name}=@{self.write(name + '.json', to_json(value))}"]
        return words

    def last(self, source, *flags, **arguments):
        return self.lines(*self.command(source, *flags, **arguments))[-1]

    def assert_stops(self, words, *texts, status=2):
        done = self.call(*words)
        self.assertEqual(done.returncode, status, done.stderr)
        for text in texts:
            self.assertIn(text, done.stderr)

    def assert_close(self, actual, expected, tolerance=1e-9):
        self.assertEqual(floats(actual).shape, np.shape(expected))
        np.testing.assert_allclose(floats(actual), expected, rtol=tolerance, atol=tolerance / 1000)
