"""What `trib export -o` may replace."""

import numpy as np
import onnx
from fixture import Library, parse_model

PROGRAM = """
model = tb.load_onnx("%s")

@tb.computation
def initialize():
    return tb.federated_value(model.weights, tb.SERVER)

@tb.computation
def step(state):
    return state, {}
"""


class ExportTest(Library):
    def train(self, name: str) -> list[str]:
        """Makes a model with one weight of that name, and gives the command that exports it."""
        graph = f"scale (float[2] x) => (float[2] y) {{ y = Mul(x, {name}) }}"
        onnx.save(parse_model(graph, **{name: np.ones(2, "f4")}), self.folder / f"{name}.onnx")
        self.last(PROGRAM % f"{name}.onnx", "--out", name)
        return ["export", name, "--model", f"{name}.onnx", "-o"]

    def test_it_replaces_an_earlier_export_and_nothing_else(self) -> None:
        first, second = self.train("a"), self.train("b")
        for name in ["a.onnx", "b.onnx", "a/state.safetensors", "program.py"]:
            before = (self.folder / name).read_bytes()
            self.assert_stops([*first, name], "-o")
            self.assertEqual((self.folder / name).read_bytes(), before)
        self.trib(*first, "trained.onnx")
        self.trib(*second, "trained.onnx")
        self.trib("export", "b", "--model", "trained.onnx", "-o", "again.onnx")
        again = onnx.load(self.folder / "again.onnx")
        onnx.checker.check_model(again)
        self.assertEqual([weight.name for weight in again.graph.initializer], ["b"])
