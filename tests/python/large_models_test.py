"""Assets, 16-bit weights, checkpoints and large vocabularies, against PyTorch."""

import copy
import os
import sys

import ml_dtypes
import numpy as np
import onnx
import torch
import tributary as tb
from fixture import COMMANDS, Case, blobs, final_hash, first_weights, linear_loss
from onnx.reference import ReferenceEvaluator
from torch import nn
from torch.nn import functional
from tributary import bfloat16, float16

WORDS = 30_001


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.up, self.down = nn.LayerNorm(48), nn.Linear(48, 512), nn.Linear(512, 48)
        self.adapter = nn.Linear(48, 48)

    def forward(self, x):
        return x + self.down(self.up(self.norm(x)).tanh()) + self.adapter(x)


class Decoder(nn.Module):
    """Its tied table has 5.8 MB."""

    def __init__(self, trains_all=False):
        super().__init__()
        self.table, self.head = nn.Embedding(WORDS, 48), nn.Linear(48, WORDS)
        self.layers = nn.Sequential(Block(), Block())
        self.head.weight = self.table.weight
        nn.init.normal_(self.table.weight, std=0.1)
        for name, each in self.named_parameters():
            each.requires_grad = trains_all or "adapter" in name

    def forward(self, x):
        return self.head(self.layers(self.table(x)))


def next_word(model):
    def loss(w, batch):
        scores, w = model.train(w, batch.x)
        return tb.nn.cross_entropy(scores[:, :-1].reshape(-1, WORDS), batch.y[:, 1:].reshape(-1)), w

    return loss


def one_step(model, loss=next_word, **options):
    return tb.learning.fedavg(
        model.weights, loss(model), batch_size=None, client_optimizer=tb.optim.sgd(1.0), **options
    )


class DecoderCase(Case):
    def setUp(self):
        super().setUp()
        torch.manual_seed(0)
        # These are more rows than one chunk has, and some of their labels are ignored.
        self.x = torch.randint(WORDS, (8, 80))
        self.y = torch.where(torch.rand(8, 80) < 0.2, -100, self.x)
        self.data = {"train": {"x": self.x, "y": self.y}}

    def distance(self, net, run):
        """How far the run's update is from PyTorch's in float32, as a share of that."""
        net = copy.deepcopy(net).float()
        loss = functional.cross_entropy(net(self.x)[:, :-1].transpose(1, 2), self.y[:, 1:])
        loss.backward()
        self.assertAlmostEqual(run.history[0]["metrics"]["loss"], loss.item(), delta=0.01)
        trained = {name: each for name, each in net.named_parameters() if each.requires_grad}
        self.assertEqual(run.state["weights"].keys(), trained.keys())
        return max(
            np.linalg.norm(run.state["weights"][name] - (each - each.grad).detach().numpy())
            / each.grad.norm().item()
            for name, each in trained.items()
        )


class StorageTest(DecoderCase):
    def test_frozen_weights_are_in_no_program_round_or_run(self):
        net = Decoder()
        process = one_step(tb.from_torch(net, self.x[:2, :4]))
        run = tb.run(process, data=self.data, rounds=1, out="run")
        self.assertLess(self.distance(net, run), 1e-4)
        self.assertLess(run.history[0]["bytes"]["to_clients"], 20_000)
        self.assertLess(sum(path.stat().st_size for path in (self.folder / "run").iterdir()), 1e6)
        self.assertEqual(tb.open_run("run").state["weights"].keys(), run.state["weights"].keys())
        tb.compile(process, data=self.data).save("program.pb")
        stored = {path.read_bytes() for path in (self.folder / "assets").iterdir()}
        self.assertIn(net.table.weight.numpy().tobytes(), stored)
        for program in [process, "program.pb"]:
            again = tb.run(program, data=self.data, rounds=1, workers=2)
            self.assertEqual(final_hash(again), final_hash(run))

    def test_large_first_weights_are_assets_that_no_site_needs(self):
        net = Decoder(trains_all=True)
        compiled = tb.compile(one_step(tb.from_torch(net, self.x[:2, :4])), data=self.data)
        compiled.save("program.pb")
        self.assertLess(os.path.getsize("program.pb"), 1e6)
        self.assertNotIn("assets", compiled.explain())
        self.assertLess(self.distance(net, tb.run("program.pb", data=self.data, rounds=1)), 1e-4)

    def test_trainable_names_the_only_weights(self):
        tb.from_torch(Decoder(trains_all=True), self.x[:2, :4]).save("all.onnx")
        model = tb.load_onnx("all.onnx", trainable="*.adapter.*", frozen="layers.0")
        self.assertEqual(list(model.weights), ["layers.1.adapter.weight", "layers.1.adapter.bias"])
        with self.refuses("no initialiser is named 'adapters'"):
            tb.load_onnx("all.onnx", trainable="adapters")
        tb.from_torch(Decoder(), self.x[:2, :4]).save("some.onnx")
        with self.refuses("'table' cannot be trained"):
            tb.load_onnx("some.onnx", trainable="table")

    def test_a_side_file_is_mapped_and_must_not_change(self):
        net = Decoder()
        tb.from_torch(net, self.x[:2, :4]).save("whole.onnx")
        onnx.save(
            onnx.load("whole.onnx"), "model.onnx", save_as_external_data=True, location="side"
        )
        process = one_step(tb.load_onnx("model.onnx"))
        self.assertLess(self.distance(net, tb.run(process, data=self.data, rounds=1)), 1e-4)
        with open("side", "r+b") as side:
            side.write(b"other")
        with self.refuses("side has been written to"):
            tb.run(process, data=self.data, rounds=1)

    def test_an_export_into_another_base_model_says_so(self):
        for name in ["own.onnx", "other.onnx"]:
            tb.from_torch(Decoder(), self.x[:2, :4]).save(name)
        tb.run(one_step(tb.load_onnx("own.onnx")), data=self.data, rounds=1, out="run")
        for name, is_foreign in [("own", False), ("other", True)]:
            words = f"{COMMANDS}/trib export run --model {name}.onnx -o {name}-new.onnx 2>&1"
            self.assertEqual("with other values" in self.output(words, shell=True), is_foreign)

    def test_a_profile_and_the_check_for_nans_name_the_layer(self):
        net = Decoder()
        model = tb.from_torch(net, self.x[:2, :4])
        tb.compile(one_step(model), data=self.data).save("program.pb")
        np.savez("rows.npz", **self.data["train"])
        data = "--data train=rows.npz --data test=rows.npz"
        words = f"{COMMANDS}/trib run program.pb {data} --profile 2>&1"
        self.assertIn("Decoder[layers.1.up]", self.output(words, shell=True))
        model.save(
            "broken.onnx", model.weights | {"layers.1.adapter.weight": np.full((48, 48), np.inf)}
        )
        model = tb.load_onnx("broken.onnx")
        with self.refuses("gave NaN", "in the layer broken.onnx[layers.1.adapter]", kind=tb.Failed):
            tb.run(one_step(model), data=self.data, rounds=1, check_numerics=True)


class PrecisionTest(DecoderCase):
    def test_frozen_weights_take_half_the_bytes_and_train_alike(self):
        net = Decoder()
        tb.from_torch(net, self.x[:2, :4]).save("wide.onnx")
        for precision, tolerance in [("bfloat16", 0.03), ("float16", 0.003)]:
            model = tb.from_torch(net, self.x[:2, :4], precision=precision)
            run = tb.run(one_step(model), data=self.data, rounds=1)
            self.assertLess(self.distance(net, run), tolerance)
            self.assertEqual(
                {each.dtype.name for each in run.state["weights"].values()}, {"float32"}
            )
            model.save("narrow.onnx")
            self.assertLess(os.path.getsize("narrow.onnx"), 0.55 * os.path.getsize("wide.onnx"))
            for loaded in [
                tb.load_onnx("narrow.onnx"),
                tb.load_onnx("wide.onnx", precision=precision),
            ]:
                again = tb.run(one_step(loaded), data=self.data, rounds=1)
                self.assertEqual(final_hash(again), final_hash(run))
            (scores,) = ReferenceEvaluator("narrow.onnx").run(None, {"x": self.x[:1, :3].numpy()})
            np.testing.assert_allclose(scores, net(self.x[:1, :3]).detach(), atol=0.05)

    def test_a_module_in_bfloat16_keeps_its_precision(self):
        net = Decoder().bfloat16()
        model = tb.from_torch(net, self.x[:2, :4])
        self.assertIn(
            f"bfloat16[{WORDS},48]", tb.compile(one_step(model), data=self.data).explain()
        )
        run = tb.run(one_step(model), data=self.data, rounds=1)
        self.assertLess(self.distance(net, run), 0.03)
        self.assertEqual(
            model.to_torch(run.state["weights"]).layers[0].adapter.weight.dtype, torch.bfloat16
        )

    def test_positions_keep_their_digits_in_a_product(self):
        class Rotary(nn.Linear):
            def forward(self, x):
                return super().forward((x @ torch.tensor([[1.0, 0.5]])).sin())

        net, x = Rotary(2, 3), torch.arange(1000.0, 1008.0)[:, None]
        model = tb.from_torch(net, x[:2], precision="bfloat16")
        positions = x.numpy()

        @tb.computation
        def scores():
            return model(model.weights, positions)

        np.testing.assert_allclose(scores(), net(x).detach(), atol=1e-4)

    def test_float16_refuses_a_weight_beyond_its_range(self):
        net = nn.Sequential(nn.Linear(2, 2).requires_grad_(False), nn.Linear(2, 2))
        net[0].weight[0, 0] = 1e5
        with self.refuses("0.weight", "too large for float16"):
            tb.from_torch(net, torch.ones(2, 2), precision="float16")

    def test_arrays_cross_in_both_directions(self):
        constant = torch.tensor([0.5, 3.0]).bfloat16()

        @tb.computation
        def main(x: bfloat16[2], h: float16[2]):
            return x * constant, h / 3

        for x in [
            [2, 257],
            torch.tensor([2, 256]).bfloat16(),
            np.array([2, 256], ml_dtypes.bfloat16),
        ]:
            product, third = main(x=x, h=np.float16([1, 6]))
            self.assertEqual((product.dtype, product.tolist()), (ml_dtypes.bfloat16, [1, 768]))
            np.testing.assert_array_equal(third, np.float16([1 / 3, 2]), strict=True)

    def test_a_state_and_a_dataset_may_have_16_bits(self):
        @tb.computation
        def initialize():
            return tb.federated_value(tb.zeros(4, bfloat16), tb.SERVER)

        @tb.computation
        def step(state, train: tb.Clients[{"x": bfloat16[None, 4]}]):  # noqa: F821
            means = tb.federated_map(lambda rows: tb.mean(rows["x"], 0), train)
            return tb.federated_map(tb.add, state, tb.federated_mean(means)), {}

        rows = blobs()
        options = {"data": {"train": rows}, "out": "run", "workers": 1}
        tb.run((initialize, step), rounds=1, **options)
        run = tb.run((initialize, step), rounds=2, resume=True, **options)
        self.assertEqual(run.state.dtype, ml_dtypes.bfloat16)
        np.testing.assert_allclose(run.state.astype(float), 2 * rows["x"].mean(0), atol=0.01)


class MemoryTest(DecoderCase):
    def peak(self, model_text, rows):
        """The megabytes that a step on that many rows of 512 words takes."""
        self.write(
            "train.py",
            f"""
            import tributary as tb
            model = {model_text}
            def loss(w, batch):
                scores = tb.moveaxis(model(w, batch.x)[:, 1:], -1, 1)
                return tb.nn.cross_entropy(scores, batch.x[:, 1:])
            initialize, step, _ = tb.learning.fedavg(model.weights, loss, batch_size=None)
            """,
        )
        np.savez("rows.npz", x=np.zeros((rows, 512), np.int64))
        measure = "import os, sys; child = os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]);"
        measure += "_, status, used = os.wait4(child, 0); print(status or used.ru_maxrss // 1000)"
        words = ["run", "train.py", "--data", "train=rows.npz", "--rounds", "1"]
        return int(
            self.output(sys.executable, "-c", measure, COMMANDS / "trib", *words).split()[-1]
        )

    def test_the_scores_of_all_rows_are_never_held(self):
        tb.from_torch(Decoder(), self.x[:2, :4]).save("model.onnx")
        scores = 16 * 512 * WORDS * 4 / 1e6
        self.assertIn(self.peak('tb.load_onnx("model.onnx")', 16), range(100, int(scores / 2)))

    def test_a_checkpointed_model_holds_one_block_at_a_time(self):
        blocks = [Block() for _ in range(16)]
        tb.from_torch(nn.Sequential(nn.Embedding(9, 48), *blocks), self.x[:2, :4] % 9).save(
            "model.onnx"
        )
        plain = self.peak('tb.load_onnx("model.onnx")', 32)
        self.assertIn(
            self.peak('tb.checkpoint(tb.load_onnx("model.onnx"))', 32), range(100, plain * 2 // 3)
        )

    def test_checkpoints_change_no_result_with_dropout_and_statistics(self):
        def stage():
            return nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Dropout(), nn.Tanh())

        def squared(model):
            def loss(w, batch):
                y, w = model.train(w, batch.x)
                return tb.mean(y**2), w

            return loss

        model = tb.from_torch(nn.Sequential(stage(), stage()), torch.randn(2, 4))
        runs = [
            tb.run(one_step(each, squared), data={"train": blobs()}, rounds=2)
            for each in [model, tb.checkpoint(model)]
        ]
        self.assertEqual(final_hash(runs[1]), final_hash(runs[0]))

    def test_a_batch_without_labels_has_no_gradient(self):
        model = tb.from_torch(Decoder(), self.x[:2, :4])
        data = {"train": {"x": self.x, "y": torch.full_like(self.x, -100)}}
        run = tb.run(one_step(model), data=data, rounds=1)
        for name, first in model.weights.items():
            np.testing.assert_array_equal(run.state["weights"][name], first)

    def test_the_chunked_loss_has_all_its_derivatives(self):
        h, w, b = (
            torch.randn(600, 3).double(),
            torch.randn(3, WORDS).double(),
            torch.randn(WORDS).double(),
        )
        y = self.y.reshape(-1)[:600]

        def ours(h, w, b, y):
            return tb.nn.cross_entropy(h @ w + b, y, reduction="sum", label_smoothing=0.1)

        @tb.computation
        def main(
            h: tb.float64[None, 3], w: tb.float64[3, WORDS], b: tb.float64[WORDS], y: tb.int64[None]
        ):
            second = tb.grad(lambda h: tb.sum(tb.grad(ours)(h, w, b, y) ** 2))(h)
            tangent = tb.jvp(lambda h, w: ours(h, w, b, y), (h, w), (h, w))[1]
            return *tb.grad(ours, argnums=(0, 1, 2))(h, w, b, y), second, tangent

        results = main(h=h, w=w, b=b, y=y)
        point = [each.requires_grad_() for each in (h, w, b)]
        loss = functional.cross_entropy(h @ w + b, y, reduction="sum", label_smoothing=0.1)
        first = torch.autograd.grad(loss, point, create_graph=True)
        (second,) = torch.autograd.grad((first[0] ** 2).sum(), h)
        tangent = (first[0] * h).sum() + (first[1] * w).sum()
        for result, expected in zip(results, [*first, second, tangent], strict=True):
            np.testing.assert_allclose(result, expected.detach(), rtol=1e-9, atol=1e-9)

    def test_micro_batches_give_the_steps_of_whole_batches(self):
        data = {"train": tb.dataset(blobs(), partition="iid:3"), "test": blobs(50, 1)}
        whole, parts = (
            tb.run(
                tb.learning.fedavg(
                    first_weights(), linear_loss, batch_size=30, micro_batch_size=size
                ),
                data=data,
                rounds=2,
            )
            for size in [None, 7]
        )
        np.testing.assert_allclose(
            parts.state["weights"]["w"], whole.state["weights"]["w"], atol=1e-6
        )
        for part in ["metrics", "evaluation"]:
            self.assertAlmostEqual(
                parts.history[-1][part]["loss"], whole.history[-1][part]["loss"], 5
            )
