"""Files as torch.onnx.export writes them, with its metadata. benchmarks/models.py has real ones."""

import numpy as np
import onnx
from fixture import Library, parse_model, read_state
from onnx.reference import ReferenceEvaluator

STEP = """
model = tb.load_onnx("model.onnx", %s)

def loss(w, batch):
    y, w = model.train(w, batch["x"])
    return tb.mean(tb.sum(y * y, axis=-1)) / 2, w

initialize, step, _ = learning.fedavg(
    model.weights, loss, {"x": %s}, batch_size=None, client_optimizer=optim.sgd(1.0))
"""
APPLY = """
model = tb.load_onnx("model.onnx")

@tb.computation
def main(x: float64[None, 2]):
    return %s
"""
HEAD = "g (double[batch, 2] x) => (double[batch, 2] y)"
NORM = "aten._native_batch_norm_legit_%s.default(%s, %%p_%s_weight, %%p_%s_bias, %s)"


def export(text, calls, parameters, buffers=None, mutated=(), absent=(), **lifted):
    """`calls` has the ATen call of each node by its first output, or that and its module and trace.

    A node that is not there belongs to the next call. `absent` names parameters without an
    initialiser, and `lifted` has the constants that the optimiser made initialisers of.
    """
    buffers = buffers or {}
    model = parse_model(text, **parameters, **buffers, **lifted)
    model.producer_name = "pytorch"
    lines = ["", "# inputs"]
    for prefix, kind, names in [
        ("p", "PARAMETER", [*parameters, *absent]),
        ("b", "BUFFER", buffers),
    ]:
        lines += [f"{prefix}_{name.replace('.', '_')}: {kind} target='{name}'" for name in names]
    lines += ["x: USER_INPUT", "", "# outputs"]
    lines += [f"getitem: BUFFER_MUTATION target='{name}'" for name in mutated]
    signature = "\n".join([*lines, "y: USER_OUTPUT", ""])
    key = "pkg.torch.export.ExportedProgram.graph_signature"
    model.graph.metadata_props.add(key=key, value=signature)
    for node in reversed(model.graph.node):
        if node.output[0] in calls:
            name, made = node.output[0], calls[node.output[0]]
        call, module, trace = (made, "", "") if isinstance(made, str) else made
        target, arguments = call.split("(", 1)
        for key, value in {
            "namespace": f": net.Net/{module}{'/' * bool(module)}{name}: {target}",
            "pkg.torch.onnx.fx_node": f"%{name} : [num_users=1] = call_function[target=torch.ops."
            f"{target}](args = ({arguments}, kwargs = {{}})",
            "pkg.torch.onnx.stack_trace": trace,
        }.items():
            node.metadata_props.add(key=key, value=value)
    return model


def norm_tensors(name):
    parameters = {f"{name}.weight": np.array([2.0, 3.0]), f"{name}.bias": np.array([0.5, -1])}
    buffers = {f"{name}.running_mean": np.ones(2), f"{name}.running_var": np.full(2, 4.0)}
    return parameters, buffers


def norm_node(name, x, y):
    tensors = ", ".join(f'"{key}"' for part in norm_tensors(name) for key in part)
    return f"{y} = BatchNormalization <momentum = 0.75, epsilon = 0.0> ({x}, {tensors})"


def norm_call(name, x, mode):
    return NORM % (mode, f"%{x}", name, name, f"%b_{name}_running_mean, %b_{name}_running_var")


class Exports(Library):
    def setUp(self):
        super().setUp()
        self.x = self.random.normal(size=(5, 2))
        self.w = np.array([0.7, -1.2])

    def save(self, *arguments, **keywords):
        model = export(*arguments, **keywords)
        self.write("model.onnx", model.SerializeToString())
        return model

    def words(self, frozen=None, rows="float64[None, 2]"):
        return self.command(STEP % (frozen, rows), "--out", "run", train=[{"x": self.x}])

    def step(self, **options):
        """The weights after one step of SGD at a rate of 1, on half the mean square of a row."""
        self.trib(*self.words(**options))
        state = read_state(self.folder / "run/state.safetensors")
        return {name.removeprefix("weights."): x for name, x in state.items()}

    def apply(self, expression="model(model.weights, x)"):
        return self.last(APPLY % expression, x=self.x)


class TrainingTest(Exports):
    def test_only_parameters_are_trained(self):
        text = HEAD + "{ a = Mul(x, w) b = Add(a, offset) y = Mul(b, val_0) }"
        calls = {
            "a": "aten.mul.Tensor(%x, %p_w)",
            "b": "aten.add.Tensor(%a, %b_offset)",
            "y": "aten.mul.Tensor(%b, 2)",
        }
        self.save(text, calls, {"w": self.w}, {"offset": np.ones(2)}, val_0=np.array(2.0))
        for frozen in [None, ["offset"]]:
            state = self.step(frozen=frozen)
            self.assertCountEqual(state, ["w"])
            self.assert_close(state["w"], self.w - np.mean(4 * (self.x * self.w + 1) * self.x, 0))

    def test_an_export_has_a_buffer_that_the_state_holds(self):
        calls = {"y": "aten.addcmul.default(%x, %p_w, %b_offset)"}
        text = HEAD + "{ h = Mul(x, w) y = Add(h, offset) }"
        self.write("plain.onnx", parse_model(text, w=self.w, offset=self.w).SerializeToString())
        source = (STEP % (None, "float64[None, 2]")).replace("model.onnx", "plain.onnx")
        self.last(source, "--out", "run", train=[{"x": self.x}])
        self.save(text, calls, {"w": self.w}, {"offset": self.w})
        self.trib("export", "run", "--model", "model.onnx", "-o", "trained.onnx")
        offset = onnx.load(self.folder / "trained.onnx").graph.initializer[1]
        expected = self.w - np.mean(self.x * self.w + self.w, 0)
        self.assert_close(onnx.numpy_helper.to_array(offset), expected)

    def test_detach_stops_the_gradient(self):
        text = HEAD + "{ h = Mul(x, w) detach = Identity(h) y = Add(h, detach) }"
        calls = {
            "h": "aten.mul.Tensor(%x, %p_w)",
            "detach": "aten.detach.default(%h,)",
            "y": "aten.add.Tensor(%h, %detach)",
        }
        self.save(text, calls, {"w": self.w})
        self.assert_close(self.step()["w"], self.w - np.mean(2 * self.w * self.x**2, 0))

    def test_an_embedding_keeps_its_padding_row_and_scales_by_frequency(self):
        self.x, table = np.array([0, 1, 1, 2]), self.random.normal(size=(3, 2))
        text = "g (int64[batch] x) => (double[batch, 2] y) { y = Gather(table, x) }"
        for arguments, counts in [("", [1, 2, 1]), (", 1", [1, 0, 1]), (", 0, True", [0, 1, 1])]:
            call = f"aten.embedding.default(%p_table, %x{arguments})"
            self.save(text, {"y": call}, {"table": table})
            expected = table - table * np.array(counts)[:, None] / 4
            self.assert_close(self.step(rows="int64[None]")["table"], expected)

    def save_norms(self, first_mode, mutated):
        (a, a_kept), (b, b_kept) = norm_tensors("a"), norm_tensors("b")
        text = f"{HEAD} {{ {norm_node('a', 'x', 'h')} {norm_node('b', 'h', 'y')} }}"
        calls = {"h": norm_call("a", "x", first_mode), "y": norm_call("b", "h", "no_training")}
        self.save(text, calls, a | b, a_kept | b_kept, a_kept if mutated else ())

    def test_a_batch_norm_that_was_left_in_eval_stays_so(self):
        self.save_norms("functional", mutated=True)
        state = self.step()
        self.assertNotIn("b.running_mean", state)
        self.assert_close(state["a.running_mean"], 0.75 + self.x.mean(0) / 4)
        h = (self.x - self.x.mean(0)) / self.x.std(0) * [2, 3] + [0.5, -1]
        y = (h - 1) / 2 * [2, 3] + [0.5, -1]
        self.assert_close(state["b.weight"], [2, 3] - np.mean(y * (h - 1) / 2, 0))

    def test_a_module_that_was_in_eval_as_a_whole_is_switched_to_training(self):
        self.save_norms("no_training", mutated=False)
        self.assert_close(self.step()["b.running_mean"], 0.75 + np.array([0.5, -1]) / 4)

    def test_a_batch_norm_that_is_called_twice_moves_twice(self):
        parameters, buffers = norm_tensors("a")
        text = f"""{HEAD} {{
            {norm_node("a", "x", "h")}
            getitem_3 = Identity("a.running_mean")
            getitem_4 = Identity("a.running_var")
            y = BatchNormalization <momentum = 0.75> (h, "a.weight", "a.bias", getitem_3, getitem_4)
        }}"""
        again = NORM % ("functional", "%getitem_4", "a", "a", "%getitem_3, %getitem_4")
        calls = {"getitem_4": norm_call("a", "x", "functional"), "y": again}
        self.save(text, calls, parameters, buffers, buffers)
        once = 0.75 + self.x.mean(0) / 4
        self.assert_close(self.step()["a.running_mean"], 0.75 * once + np.array([0.5, -1]) / 4)

    def test_a_batch_norm_without_running_statistics(self):
        text = f"""{HEAD} {{
            axes = Constant <value_ints = [0]> ()
            mean = ReduceMean <keepdims = 0> (x, axes)
            centred = Sub(x, mean)
            square = Mul(centred, centred)
            variance = ReduceMean <keepdims = 0> (square, axes)
            y = BatchNormalization <epsilon = 0.0> (x, w, b, mean, variance)
        }}"""
        call = "aten._native_batch_norm_legit.no_stats(%x, %p_w, %p_b, True, 0.1, 0.0)"
        self.save(text, {"y": call}, {"w": 3 * self.w, "b": np.zeros(2)})
        self.assert_close(self.apply(), (self.x - self.x.mean(0)) / self.x.std(0) * 3 * self.w)
        self.assert_close(self.step()["w"] + 1, np.ones(2))

    def test_a_dropout_that_is_a_mask_is_off_in_evaluation(self):
        self.x = np.ones((4000, 2))
        text = f"""{HEAD} {{
            p = Constant <value = double {{0.25}}> ()
            drawn = RandomUniformLike(x)
            kept = Less(drawn, p)
            bernoulli = CastLike(kept, x)
            div = Div(bernoulli, p)
            y = Mul(x, div)
        }}"""
        calls = {
            "bernoulli": "aten.bernoulli.p(%x, 0.25)",
            "div": "aten.div.Scalar(%bernoulli, 0.25)",
            "y": "aten.mul.Tensor(%x, %div)",
        }
        self.save(text, calls, {})
        self.assert_close(self.apply(), self.x)
        dropped = np.array(self.apply("model.train(model.weights, x)[0]"))
        self.assertEqual(set(dropped.flat), {0, 4})
        self.assertAlmostEqual(dropped.mean(), 1, delta=0.1)

    def test_a_decoder_trains_on_two_workers(self):
        text = """g (int64[batch, 3] x) => (double[batch, 3, 4] y) {
            h = Gather(table, x)
            all = MatMul(h, qkv)
            size = Constant <value_int = 2> ()
            split = SplitToSequence <axis = 2> (all, size)
            first = Constant <value_int = 0> ()
            second = Constant <value_int = 1> ()
            q = SequenceAt(split, first)
            k = SequenceAt(split, second)
            v = SequenceAt(split, size)
            turned = Transpose <perm = [0, 2, 1]> (k)
            scores = MatMul(q, turned)
            masked = Add(scores, mask)
            shares = Softmax(masked)
            attended = MatMul(shares, v)
            head = Transpose(table)
            y = MatMul(attended, head)
        }"""
        calls = {"h": "aten.embedding.default(%p_table, %x)", "y": "aten.linear.default(%h,)"}
        start = {"table": self.random.normal(size=(4, 2)), "qkv": self.random.normal(size=(2, 6))}
        mask = {"mask": np.triu(np.full((3, 3), -5.0), 1)}
        self.save(text, calls, start, mask, absent=["tied"])
        x = self.random.integers(4, size=(6, 3))

        def loss(name, index, shift):
            moved = {key: value.copy() for key, value in start.items()}
            moved[name][index] += shift
            (y,) = ReferenceEvaluator(export(text, calls, moved, mask)).run(None, {"x": x})
            return np.mean(np.sum(y * y, -1)) / 2

        source = STEP % (None, "int64[None, 3]")
        self.last(source, "--workers", 2, "--out", "run", train=[{"x": x[:2]}, {"x": x[2:]}])
        state = read_state(self.folder / "run/state.safetensors")
        self.assertCountEqual(state, ["weights.table", "weights.qkv"])
        for name, w in start.items():
            slopes = [
                (loss(name, i, 1e-6) - loss(name, i, -1e-6)) / 2e-6 for i in np.ndindex(w.shape)
            ]
            self.assert_close(state[f"weights.{name}"], w - np.reshape(slopes, w.shape), 1e-5)


class RefusalTest(Exports):
    """Each file computes x * w * w in evaluation."""

    TEXT = HEAD + "{ h = Mul(x, w) y = Mul(h, w) }"
    FIRST = "aten.mul.Tensor(%x, %p_w)"
    SECOND = "aten.mul.Tensor(%h, %p_w)"

    def assert_only_evaluates(self, *texts):
        self.assert_stops(self.words(), "would not train as its module does", *texts)
        gradient = "tb.grad(lambda w: tb.sum(model(w, x)))(model.weights)"
        self.assert_stops(self.command(APPLY % gradient, x=self.x), *texts)
        self.assert_stops(["model", "model.onnx"], "cannot be trained", *texts, status=0)
        self.assert_close(self.apply(), self.x * self.w**2)
        fixed = "tb.grad(lambda a: a * tb.sum(model(model.weights, x)))(float64(1))"
        self.assert_close(self.apply(fixed), np.sum(self.x * self.w**2))

    def test_what_the_optimiser_has_lost(self):
        for second, absent, text in [
            ("aten.mul.Tensor(%h, %p_v)", ["v"], "folded 'v'"),
            ("aten.mul.Tensor(%h, 0.5)", [], "merged 'w'"),
            ("aten.mul.Tensor(%detach, %p_w)", [], "removed the call 'detach'"),
            ("aten.mul.Tensor(%clone, %p_w)", [], "may have stopped a gradient"),
            ("aten.scaled_dot_product_attention.default(%h, %h, %p_w, None, 0.1)", [], "dropout"),
        ]:
            with self.subTest(text):
                self.save(self.TEXT, {"h": self.FIRST, "y": second}, {"w": self.w}, absent=absent)
                self.assert_only_evaluates(text, "optimize=False")

    def test_a_file_whose_weights_were_all_folded(self):
        text, calls = HEAD + "{ y = Mul(x, val_1) }", {"y": "aten.mul.Tensor(%x, %square)"}
        self.save(text, calls, {}, absent=["w"], val_1=self.w**2)
        self.assert_stops(self.words(), "folded 'w'", "optimize=False")
        self.assert_close(self.apply(), self.x * self.w**2)

    def test_a_file_of_the_older_exporter(self):
        model = parse_model(self.TEXT, w=self.w)
        model.producer_name = "pytorch"
        self.write("model.onnx", model.SerializeToString())
        self.assert_only_evaluates("dynamo=True and optimize=False")

    def test_gradients_that_the_file_does_not_hold(self):
        frame = 'File "%s", line 7, in forward\n    %s\n'
        block = frame % ("<eval_with_key>.3", "h = torch.ops.aten.mul.Tensor(x, p_w)")
        function = frame % ("net.py", "h = reverse(x)") + frame % ("net.py", "return x * w")
        for trace, text in [(block, "no_grad"), (function, "autograd.Function")]:
            self.save(self.TEXT, {"h": (self.FIRST, "", trace), "y": self.SECOND}, {"w": self.w})
            self.assert_only_evaluates(text, ".detach()")

    def test_a_block_without_gradients_may_be_frozen(self):
        trace = 'File "<eval_with_key>.3", line 7, in forward\n    h = torch.ops.aten.mul(x, p_w)'
        calls = {"h": (self.FIRST, "", trace), "y": "aten.mul.Tensor(%h, %p_v)"}
        self.save(HEAD + "{ h = Mul(x, w) y = Mul(h, v) }", calls, {"w": self.w, "v": np.ones(2)})
        self.assert_close(self.step(frozen=["w"])["v"], 1 - np.mean((self.x * self.w) ** 2, 0))

    def test_a_buffer_that_its_module_changes(self):
        calls = {"h": self.FIRST, "y": "aten.mul.Tensor(%h, %b_u)"}
        text = HEAD + "{ h = Mul(x, w) y = Mul(h, u) }"
        self.save(text, calls, {"w": self.w}, {"u": self.w}, ["u"])
        self.assert_only_evaluates("changes 'u'", "eval()")

    def test_a_dropout_that_eval_left_out_beside_a_batch_norm(self):
        text = f"{HEAD} {{ {norm_node('a', 'x', 'h')} y = Identity(h) }}"
        dropout = ("aten.clone.default(%h,)", "drop: torch.nn.modules.dropout.Dropout", "")
        self.save(text, {"h": norm_call("a", "x", "no_training"), "y": dropout}, *norm_tensors("a"))
        self.assert_stops(self.words(), "'drop'", "export model.train()")

    def test_an_unsupported_op_is_named_with_its_module_and_line(self):
        trace = 'File "net.py", line 12, in forward\n    return self.mixer(x)\n'
        trace += '  File "lib/torch/fft.py", line 3, in forward\n    return fft(x)'
        call = ("aten._fft_r2c.default(%x,)", "body.mixer: net.Fourier", trace)
        self.save(HEAD + "{ y = DFT(x) }", {"y": call}, {})
        origin = "DFT from aten._fft_r2c.default in 'body.mixer' (net.Fourier) at net.py:12"
        self.assert_stops(["model", "model.onnx"], origin)


class OpsTest(Exports):
    def run_graph(self, body, outputs="double[n, m] y"):
        model = parse_model(f"g (double[batch, 2] x) => ({outputs}) {{ {body} }}")
        self.write("model.onnx", model.SerializeToString())
        return self.apply()

    def test_the_parts_of_a_split(self):
        part = "at = Constant <value_int = %d> () y = SequenceAt(parts, at)"
        for split, index, expected in [
            ("n = Constant <value_int = 2> () parts = SplitToSequence(x, n)", 1, self.x[2:4]),
            ("n = Constant <value_int = 2> () parts = SplitToSequence(x, n)", -1, self.x[4:]),
            ("n = Constant <value_ints = [2, 3]> () parts = SplitToSequence(x, n)", 1, self.x[2:]),
            ("parts = SplitToSequence <axis = 1> (x)", 1, self.x[:, 1:]),
            ("parts = SplitToSequence <keepdims = 0> (x)", 3, self.x[3]),
        ]:
            self.assert_close(self.run_graph(f"{split} {part % index}"), expected)

    def test_a_part_that_is_not_there(self):
        for body, text in [
            ("at = Constant <value_int = 2> () y = SequenceAt(parts, at)", "out of"),
            ("y = Relu(parts)", "is a sequence"),
        ]:
            model = parse_model(f"{HEAD} {{ parts = SplitToSequence <axis = 1> (x) {body} }}")
            self.write("model.onnx", model.SerializeToString())
            done = self.call(*self.command(APPLY % "model(model.weights, x)", x=self.x))
            self.assertIn(text, done.stderr)

    def test_random_draws(self):
        self.x = np.full((5000, 2), 0.2)
        for node, mean, deviation in [
            ("RandomNormalLike <mean = 1.0, scale = 2.0> (x)", 1, 2),
            ("RandomNormal <shape = [5000, 2]> ()", 0, 1),
            ("RandomUniformLike <low = 1.0, high = 4.0> (x)", 2.5, 3 / 12**0.5),
            ("RandomUniform <shape = [5000, 2]> ()", 0.5, 1 / 12**0.5),
            ("Bernoulli(x)", 0.2, 0.4),
        ]:
            y, z = np.array(self.run_graph(f"y = {node} z = {node}", "double[] y, double[] z"))
            self.assertEqual(y.shape, self.x.shape)
            self.assertAlmostEqual(y.mean(), mean, delta=deviation / 20)
            self.assertAlmostEqual(y.std(), deviation, delta=deviation / 20)
            self.assertLess(abs(np.corrcoef(y.ravel(), z.ravel())[0, 1]), 0.05)
