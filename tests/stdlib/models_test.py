"""ONNX models in programs. benchmarks/models.py compares real ones with PyTorch."""

import numpy as np
import onnx
from fixture import Library, parse_model, read_state
from onnx.reference import ReferenceEvaluator

DENSE = """dense (double[batch, 2] x) => (double[batch, 2] y) {
    hidden = Gemm(x, kernel, bias)
    y = Tanh(hidden)
}"""
NORMALISED = """normalised (float[batch, 2] x) => (float[batch, 2] y) {
    y = BatchNormalization <momentum = 0.75> (x, scale, shift, mean, variance)
}"""
APPLY = """
model = tb.load_onnx("model.onnx", %s)

@tb.computation
def main(x: float64[None, 2]):
    return model(model.weights, x), tb.grad(lambda w: tb.sum(model(w, x)))(model.weights)
"""
TRAIN = """
model = tb.load_onnx("model.onnx")

def loss(w, batch):
    y, w = model.train(w, batch["x"])
    return tb.mean((y - 1) ** 2), w

def metrics(w, batch):
    return {"mean": tb.mean(model(w, batch["x"]))}

initialize, step, evaluate = learning.fedavg(
    model.weights, loss, {"x": %s[None, 2]}, metrics, batch_size=None, server_optimizer=%s)
"""


class ModelTest(Library):
    def setUp(self):
        super().setUp()
        self.x = self.random.normal(size=(5, 2))
        self.weights = {"kernel": self.random.normal(size=(2, 2)), "bias": np.array([0.5, -1])}
        self.model = self.save(DENSE, **self.weights)

    def save(self, text, opset=20, **weights):
        model = parse_model(text, opset, **weights)
        self.write("model.onnx", model.SerializeToString())
        return model

    def assert_dense(self, frozen=()):
        y, gradient = self.last(APPLY % repr(frozen), x=self.x)
        expected = np.tanh(self.x @ self.weights["kernel"] + self.weights["bias"])
        self.assert_close(y, expected)
        self.assert_close(gradient["kernel"], self.x.T @ (1 - expected**2))
        return gradient

    def test_every_opset_gives_outputs_and_gradients(self):
        for opset in range(13, onnx.defs.onnx_opset_version() + 1):
            self.save(DENSE, opset, **self.weights)
            self.assertCountEqual(self.assert_dense(), ["kernel", "bias"])

    def test_an_old_resize_keeps_its_coordinates(self):
        text = """up (double[1, 2] x) => (double[1, 4] y) {
            scales = Constant <value = float[2] {1, 2}> ()
            y = Resize <mode = "linear"> (x, scales)
        }"""
        self.save(text, 10)
        source = "model = tb.load_onnx('model.onnx')\n@tb.computation\n"
        source += "def main(x: float64[1, 2]):\n    return model(model.weights, x)"
        self.assert_close(self.last(source, x=[[0, 1]]), [[0, 0.5, 1, 1]])

    def test_frozen_weights_have_no_gradient(self):
        self.assertCountEqual(self.assert_dense(["b*"]), ["kernel"])
        self.assertRegex(self.trib("model", "model.onnx", "--frozen", "b*"), r"bias .* frozen")
        self.assert_stops(["model", "model.onnx", "--frozen", "kernal"], "kernel")

    def test_a_side_file_must_be_in_the_models_folder(self):
        path = self.folder / "model.onnx"
        onnx.save(self.model, path, save_as_external_data=True, location="w", size_threshold=0)
        self.assert_dense()
        inner = self.folder / "inner"
        inner.mkdir()
        (inner / "link").symlink_to("../w")
        for location in ["../w", str(self.folder / "w"), "link", "absent"]:
            model = onnx.load(path, load_external_data=False)
            for tensor in model.graph.initializer:
                tensor.external_data[0].value = location
            self.write("inner/model.onnx", model.SerializeToString())
            self.assert_stops(["model", "inner/model.onnx"], location)

    def test_one_error_lists_every_unsupported_op(self):
        self.save("g (float[2] x) => (float[2] y) { a = DFT(x) b = Unique(a) y = DFT(b) }")
        self.assert_stops(["model", "model.onnx"], "DFT", "Unique")

    def test_a_damaged_file_is_refused(self):
        whole = self.model.SerializeToString()
        for content in [b"", whole[: len(whole) // 2], b"PK\x03\x04 a PyTorch checkpoint"]:
            self.write("model.onnx", content)
            self.assert_stops(["model", "model.onnx"], "model.onnx")

    def test_batch_axes_that_the_indices_lack_are_refused(self):
        text = """gather (double[batch, 2] x) => (double[batch] y) {
            y = GatherND <batch_dims = %d> (x, indices)
        }"""
        for batch_dims in [-1, 2, 2**40]:
            self.save(text % batch_dims, indices=np.zeros((5, 1), np.int64))
            self.assert_stops(self.command(APPLY % "()", x=self.x), "batch_dims")

    def test_a_fixed_batch_size_is_explained(self):
        self.save(DENSE.replace("batch", "1"), **self.weights)
        self.assert_stops(self.command(APPLY % "()", x=self.x), "dynamic", status=1)

    def test_dropout_is_on_only_in_training(self):
        graph = "g (float[n] x) => (float[n] y) { y = Dropout(x, ratio) }"
        self.save(graph, ratio=np.array(0.75, "f4"))
        source = """
model = tb.load_onnx("model.onnx")

@tb.computation
def main():
    return model(model.weights, tb.ones(4000)), model.train(model.weights, tb.ones(4000))[0]
"""
        plain, dropped = self.last(source)
        self.assertEqual((set(plain), set(dropped)), ({1}, {0, 4}))
        self.assertAlmostEqual(np.mean(dropped), 1, delta=0.15)

    def test_running_statistics_are_averaged_and_bypass_the_optimisers(self):
        ones, zeros = np.ones(2, "f4"), np.zeros(2, "f4")
        self.save(NORMALISED, scale=ones, shift=zeros, mean=zeros, variance=ones)
        parts = [self.x[:2] / 10, self.x[2:] / 10]
        data = [{"x": x} for x in parts]
        source = TRAIN % ("float32", "optim.adamw(5.0, weight_decay=0.1)")
        self.last(source, "--rounds", 3, "--out", "run", train=data, test=data)
        state = read_state(self.folder / "run/state.safetensors")
        kept = 0.75**3
        spread = np.average([x.var(axis=0, ddof=1) for x in parts], axis=0, weights=[2, 3])
        self.assert_close(state["weights.mean"], (1 - kept) * self.x.mean(axis=0) / 10, 1e-5)
        self.assert_close(state["weights.variance"], kept + (1 - kept) * spread, 1e-5)

    def test_evaluation_uses_the_running_statistics(self):
        ones = np.ones(2, "f4")
        self.save(NORMALISED, scale=ones, shift=0 * ones, mean=3 * ones, variance=4 * ones)
        data, source = [{"x": self.x}], TRAIN % ("float32", None)
        line = self.last(source, "--rounds", 0, train=data, test=data)
        self.assert_close(line["evaluation"]["loss"], np.mean(((self.x - 3) / 2 - 1) ** 2), 1e-5)
        forgetful = source.replace("** 2), w", "** 2)")
        self.assert_stops(self.command(forgetful, train=data, test=data), "running statistics")

    def test_export_takes_personal_weights_from_a_client(self):
        data = [{"x": self.x}, {"x": -self.x}]
        source = TRAIN % ("float64", "None, personal='bias', by_client=True")
        line = self.last(source, "--rounds", 3, "--out", "run", train=data, test=data)
        export = ["export", "run", "--model", "model.onnx", "-o", "own.onnx"]
        self.assert_stops(export, "'bias'", "--client", status=0)
        self.assert_stops([*export, "--client", "nobody"], "nobody")
        self.trib(*export, "--client", line["evaluated"][1])
        (y,) = ReferenceEvaluator(onnx.load(self.folder / "own.onnx")).run(None, data[1])
        self.assert_close(line["evaluation"]["by_client"]["mean"][1], y.mean())

    def test_export_gives_the_trained_model(self):
        data = [{"x": self.x}]
        source = TRAIN % ("float64", "optim.adam(0.1)")
        line = self.last(source, "--rounds", 3, "--out", "run", train=data, test=data)
        self.trib("export", "run", "--model", "model.onnx", "-o", "trained.onnx")
        trained = onnx.load(self.folder / "trained.onnx")
        onnx.checker.check_model(trained, full_check=True)
        (before,), (after,) = [
            ReferenceEvaluator(model).run(None, data[0]) for model in (self.model, trained)
        ]
        self.assert_close(line["evaluation"]["mean"], after.mean())
        self.assertGreater(after.mean(), before.mean())
        export = ["export", "run", "--model", "model.onnx", "-o"]
        self.assert_stops([*export, "model.onnx"], "would replace")
        self.assert_stops([*export, "best.onnx", "--best"], "--maximize")
