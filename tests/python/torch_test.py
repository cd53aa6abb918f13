"""tb.from_torch, against PyTorch's own steps."""

import contextlib
import copy
import types
from pathlib import Path

import numpy as np
import onnx
import torch
import tributary as tb
from fixture import Case, final_hash
from torch import nn
from torch.nn import functional


class Net(nn.Module):
    """A module from its parts and a function."""

    def __init__(self, function, **parts):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            if isinstance(part, torch.Tensor) and not isinstance(part, nn.Parameter):
                self.register_buffer(name, part)
            else:
                setattr(self, name, part)

    def forward(self, x):
        return self.function(self, x)


class Reversal(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x.clone()

    @staticmethod
    def backward(context, g):
        return -g


class Square(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        return x * x

    @staticmethod
    def backward(context, g):
        return 2 * context.saved_tensors[0] * g


class ClipsGradient(Reversal):
    @staticmethod
    def backward(context, g):
        return g.clamp(-50, 50)


def squared_error(model):
    def loss(w, batch):
        y, w = model.train(w, batch.x)
        return tb.mean((y - batch.y) ** 2), w

    return loss


class TorchCase(Case):
    def setUp(self):
        super().setUp()
        torch.manual_seed(0)

    def check_steps(self, net, x, tolerance=2e-5):
        """Two rounds of one client with all its rows are two steps of SGD, with weight decay."""
        before = copy.deepcopy(net.state_dict())
        modes = [layer.training for layer in net.modules()]
        generator = torch.get_rng_state()
        model = tb.from_torch(net, x[:2])
        torch.testing.assert_close(net.state_dict(), before, rtol=0, atol=0)
        self.assertEqual([layer.training for layer in net.modules()], modes)
        self.assertTrue(torch.equal(torch.get_rng_state(), generator))
        self.assertTrue(all(each.grad is None for each in net.parameters()))

        theirs = copy.deepcopy(net)
        if not any(modes):
            theirs.train()
        y = torch.randn_like(copy.deepcopy(theirs)(x))
        optimizer = torch.optim.SGD(theirs.parameters(), 0.1, weight_decay=0.1)
        for _ in range(2):
            optimizer.zero_grad()
            functional.mse_loss(theirs(x), y).backward()
            optimizer.step()
        sgd = tb.optim.sgd(0.1, weight_decay=0.1)
        process = tb.learning.fedavg(
            model.weights, squared_error(model), batch_size=None, client_optimizer=sgd
        )
        weights = tb.run(process, data={"train": {"x": x, "y": y}}, rounds=2).state["weights"]

        self.assertIs(model.to_torch(weights), net)
        for name, expected in theirs.state_dict().items():
            if not name.endswith("num_batches_tracked"):
                torch.testing.assert_close(
                    net.state_dict()[name],
                    expected,
                    rtol=tolerance,
                    atol=tolerance,
                    msg=lambda text, name=name: f"{name}: {text}",
                )
        np.testing.assert_allclose(
            model(weights, x[:1]),
            theirs.eval()(x[:1]).detach(),
            rtol=10 * tolerance,
            atol=10 * tolerance,
        )
        return model


class PatternsTest(TorchCase):
    def test_tied_weights_and_padding(self):
        net = Net(
            lambda m, x: m.head(m.table(x).tanh()),
            table=nn.Embedding(7, 4, padding_idx=0),
            head=nn.Linear(4, 7, bias=False),
        )
        net.head.weight = net.table.weight
        model = self.check_steps(net, torch.randint(0, 7, (9, 5)))
        self.assertEqual(list(model.weights), ["table.weight"])

    def test_padding_index_stays_zero(self):
        net = nn.Sequential(nn.Embedding(3, 4, padding_idx=1), nn.Linear(4, 2))
        self.check_steps(net, torch.randint(0, 3, (9, 5)))
        self.assertFalse(net[0].weight[1].any())

    def test_requires_grad_buffers_and_unused_parameters(self):
        net = Net(
            lambda m, x: m.b(m.a(x) * m.scale),
            a=nn.Linear(3, 4),
            b=nn.Linear(4, 2),
            scale=torch.rand(4),
            unused=nn.Linear(2, 2),
        )
        net.a.weight.requires_grad_(False)
        model = self.check_steps(net, torch.randn(9, 3))
        self.assertEqual(list(model.weights), ["a.bias", "b.weight", "b.bias"])

    def test_batch_norm_beside_parts_in_eval(self):
        net = nn.Sequential(
            nn.Conv2d(1, 3, 3),
            nn.BatchNorm2d(3),
            nn.Dropout(),
            nn.Tanh(),
            nn.Conv2d(3, 2, 3),
            nn.BatchNorm2d(2),
        )
        net[1].eval().running_mean.fill_(0.3)
        net[2].eval()
        model = self.check_steps(net, torch.randn(9, 1, 6, 6))
        self.assertEqual(
            [name for name in model.weights if "running" in name],
            ["5.running_mean", "5.running_var"],
        )

    def test_a_module_in_eval_as_a_whole_trains(self):
        net = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4)).eval()
        self.check_steps(net, torch.randn(9, 3))

    def test_a_batch_norm_that_is_called_twice(self):
        self.check_steps(
            Net(
                lambda m, x: m.norm(m.a(m.norm(x)).tanh()),
                a=nn.Linear(3, 3),
                norm=nn.BatchNorm1d(3),
            ),
            torch.randn(9, 3),
        )

    def test_detach_data_and_no_grad(self):
        def forward(m, x):
            h = m.a(x)
            with torch.no_grad():
                target = m.teacher(h).tanh() + m.a(x)
                with torch.enable_grad():
                    live = m.b(x)
            return h * h.detach() + target * h + live * m.b(x).data

        self.check_steps(
            Net(forward, a=nn.Linear(3, 3), b=nn.Linear(3, 3), teacher=nn.Linear(3, 3)),
            torch.randn(9, 3),
        )

    def test_buffers_that_training_changes(self):
        def forward(m, x):
            h = m.norm(m.a(x))
            if m.training:
                m.mean = 0.9 * m.mean + 0.1 * h.detach().mean((0, 2))
                with torch.no_grad():
                    m.peak.mul_(0.5).add_(x.abs().mean())
            return h + m.mean[:, None] + m.peak

        spectral = nn.utils.parametrizations.spectral_norm(nn.Conv1d(2, 3, 2))
        norm = nn.InstanceNorm1d(3, affine=True, track_running_stats=True)
        self.check_steps(
            Net(forward, a=spectral, norm=norm, mean=torch.ones(3), peak=torch.zeros(())),
            torch.randn(9, 2, 6),
        )

    def test_a_branch_on_training(self):
        self.check_steps(
            Net(lambda m, x: m.a(x) if m.training else m.a(x).softmax(1), a=nn.Linear(3, 3)),
            torch.randn(9, 3),
        )

    def test_a_volume_convolution_without_a_bias(self):
        self.check_steps(
            nn.Sequential(nn.Conv3d(1, 2, 2, bias=False), nn.ReLU()), torch.randn(5, 1, 3, 4, 4)
        )

    def test_sequences_of_any_length_that_takes_the_same_branches(self):
        class Text(nn.Module):
            def __init__(self):
                super().__init__()
                self.words, self.places = nn.Embedding(9, 4), nn.Embedding(30, 4)

            def forward(self, ids, mask):
                x = self.words(ids) + self.places(torch.arange(ids.shape[1]))
                x = x.view(*ids.shape, 2, 2).transpose(1, 2)
                x = functional.scaled_dot_product_attention(x, x, x, mask[:, None, None])
                x = x.transpose(1, 2).contiguous().view(*ids.shape, 4)
                return -x if mask.shape[1] != ids.shape[1] or ids.shape[1] > 20 else x

        def inputs(length):
            return torch.randint(9, (3, length)), torch.arange(length).expand(3, -1) % 3 < 2

        net = Text()
        model = tb.from_torch(net, inputs(5))
        for length in (1, 2, 11, 20):
            given = inputs(length)
            np.testing.assert_allclose(
                model(model.weights, *given), net(*given).detach(), atol=1e-5
            )
        with self.refuses("'ids' must have at most 20 positions", kind=tb.Error):
            model(model.weights, *inputs(21))
        with self.refuses("'mask' must be as long as 'ids'", kind=tb.Error):
            model(model.weights, inputs(4)[0], inputs(1)[1])

    def test_a_length_stays_fixed_if_the_module_depends_on_it(self):
        net = Net(lambda m, x: m.e(x).sum(1) * (1 if x.shape[1] % 2 else 2), e=nn.Embedding(9, 2))
        model = tb.from_torch(net, torch.randint(9, (2, 4)))
        with self.refuses("int64[batch,4]"):
            model(model.weights, torch.randint(9, (2, 5)))

    def test_an_embedding_refuses_a_negative_index(self):
        model = tb.from_torch(nn.Embedding(5, 3), torch.tensor([1, 2]))
        with self.refuses("-1", kind=tb.Error):
            model(model.weights, torch.tensor([1, -1]))

    def test_an_lstm_with_a_projection_is_refused(self):
        net = Net(lambda m, x: m.lstm(x)[0], lstm=nn.LSTM(3, 4, batch_first=True, proj_size=2))
        with self.refuses("proj_size"):
            tb.from_torch(net, torch.randn(2, 5, 3))

    def test_one_row_leaves_the_running_variance_alone(self):
        model = tb.from_torch(nn.BatchNorm1d(2), torch.randn(3, 2))
        _, after = model.train(model.weights, torch.ones(1, 2))
        self.assertEqual(after["running_var"].tolist(), [1, 1])

    def test_squeeze_without_axes_and_stacks(self):
        net = Net(
            lambda m, x: m.a(torch.hstack([x, x.tanh()]))[..., None].squeeze().squeeze(-1),
            a=nn.Linear(6, 2),
        )
        model = tb.from_torch(net, torch.randn(2, 3))
        self.assertEqual(model(model.weights, torch.randn(1, 3)).shape, (1, 2))

    def test_recurrence_and_attention(self):
        layer = nn.TransformerEncoderLayer(4, 2, 8, dropout=0, batch_first=True)
        net = Net(
            lambda m, x: m.layer(m.lstm(x)[0])[:, -1],
            lstm=nn.LSTM(3, 4, batch_first=True),
            layer=layer,
        )
        self.check_steps(net, torch.randn(6, 5, 3))

    def test_double_precision_and_a_right_custom_rule(self):
        net = Net(lambda m, x: Square.apply(m.a(x)), a=nn.Linear(3, 3)).double()
        self.check_steps(net, torch.randn(9, 3).double(), tolerance=1e-12)


class InterfaceTest(TorchCase):
    def test_dropout_is_on_only_in_training(self):
        net = nn.Sequential(nn.Linear(3, 400), nn.Dropout(0.25), nn.Dropout1d(0.0))
        model, x = tb.from_torch(net, torch.zeros(1, 3)), torch.randn(10, 3)
        expected = net.eval()(x).detach().numpy()
        np.testing.assert_allclose(model(model.weights, x), expected, atol=1e-6)
        dropped = np.asarray(model.train(model.weights, x)[0])
        self.assertAlmostEqual((dropped == 0).mean(), 0.25, delta=0.03)
        np.testing.assert_allclose(dropped[dropped != 0], expected[dropped != 0] / 0.75, atol=1e-5)

    def test_attention_keeps_its_dropout(self):
        attention = nn.MultiheadAttention(4, 2, dropout=0.5, batch_first=True)
        net = Net(lambda m, x: m.attention(x, x, x, need_weights=False)[0], attention=attention)
        model, x = tb.from_torch(net, torch.randn(2, 5, 4)), torch.randn(3, 5, 4)
        first, second = (model.train(model.weights, x)[0] for _ in range(2))
        self.assertFalse(np.allclose(first, second))

    def test_keyword_inputs_and_logits(self):
        class Classifier(nn.Module):
            def __init__(self):
                super().__init__()
                self.table = nn.Embedding(9, 3)

            def forward(self, ids, mask=None, scale=1):
                return types.SimpleNamespace(
                    logits=(self.table(ids) * mask[..., None]).sum(1) * scale, other=ids
                )

        net, ids, mask = Classifier(), torch.randint(0, 9, (3, 4)), torch.randint(0, 2, (3, 4))
        model = tb.from_torch(net, {"mask": mask, "ids": ids, "scale": 2})
        expected = net(ids, mask, 2).logits.detach()
        np.testing.assert_allclose(model(model.weights, ids=ids, mask=mask), expected, atol=1e-6)
        np.testing.assert_allclose(model(model.weights, mask, ids), expected, atol=1e-6)
        with self.refuses("no other input named 'id'"):
            model(model.weights, id=ids, mask=mask)

    def test_an_ill_conditioned_model_is_accepted(self):
        layers = [
            each for _ in range(12) for each in (nn.Linear(16, 16), nn.BatchNorm1d(16), nn.ReLU())
        ]
        model = tb.from_torch(nn.Sequential(*layers), torch.randn(2, 16) + 30)
        self.assertEqual(len(model.weights), 12 * 6)

    def test_a_saved_file_trains_alike(self):
        net = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout(0.2), nn.Linear(4, 2))
        net[0].bias.requires_grad_(False)
        model = tb.from_torch(net, torch.randn(2, 3))
        model.save("net.onnx")
        onnx.checker.check_model("net.onnx")
        rows = {
            "x": np.random.default_rng(0).normal(size=(40, 3)).astype("f"),
            "y": np.ones((40, 2), "f"),
        }
        np.savez("rows.npz", **rows)
        self.write(
            "train.py",
            """
            import tributary as tb

            model = tb.load_onnx("net.onnx")

            def loss(w, batch):
                y, w = model.train(w, batch.x)
                return tb.mean((y - batch.y) ** 2), w

            initialize, step, evaluate = tb.learning.fedavg(model.weights, loss)
            """,
        )
        flags = "--data train=rows.npz --data test=rows.npz --partition iid:2 --rounds 3 --out run"
        lines = self.trib("run", "train.py", *flags.split())
        process = tb.learning.fedavg(model.weights, squared_error(model))
        run = tb.run(process, data={"train": rows, "test": rows}, partition="iid:2", rounds=3)
        self.assertEqual(final_hash(run), lines[-1]["state_sha256"])
        self.assertEqual(
            tb.compile(process, {"train": rows}).digest, tb.compile("run/run.pb").digest
        )

        self.trib("export", "run", "--model", "net.onnx", "-o", "exported.onnx")
        model.save("trained.onnx", run.state["weights"])
        for file in ("exported.onnx", "trained.onnx"):
            np.testing.assert_equal(tb.load_onnx(file).weights, run.state["weights"])

    def test_a_saved_file_names_no_folder_of_this_machine(self):
        net = Net(lambda m, x: m.drop(m.layer(x)) * 2, layer=nn.Linear(3, 2), drop=nn.Dropout())
        tb.from_torch(net, torch.randn(2, 3)).save("net.onnx")
        saved = Path("net.onnx").read_bytes()
        for file in ("torch_test.py", "torch/nn/modules/linear.py"):
            self.assertIn(f'File ".../{file}"'.encode(), saved)
        for folder in (Path(__file__).parent, Path(torch.__file__).parents[1], Path.cwd()):
            self.assertNotIn(bytes(folder), saved)

    def test_wrong_weights_leave_the_module_alone(self):
        net = nn.Linear(3, 2)
        model, before = tb.from_torch(net, torch.randn(2, 3)), net.weight.detach().clone()
        with self.refuses("not the model's weights", 'run.state["weights"]'):
            model.to_torch({"weights": model.weights})
        with self.refuses("'bias' has the shape (2,)"):
            model.to_torch({"weight": np.zeros((2, 3)), "bias": np.zeros(3)})
        self.assertTrue(torch.equal(net.weight, before))


class RefusalsTest(TorchCase):
    def check_refused(self, middle, *texts):
        net = nn.Sequential()
        net.first, net.middle, net.last = nn.Linear(3, 3), middle, nn.Linear(3, 3)
        with self.refuses(*texts) as caught:
            tb.from_torch(net, torch.randn(4, 3))
        self.assertEqual(caught.exception.file, __file__)

    def test_a_custom_backward_rule(self):
        self.check_refused(
            Net(lambda m, x: Reversal.apply(x)),
            "'middle' (Net) has its own backward rule",
            "'first.",
        )

    def test_a_rule_that_differs_only_on_large_values(self):
        self.check_refused(
            Net(lambda m, x: ClipsGradient.apply(x)), "'middle' (Net) has its own backward rule"
        )

    def test_hooks(self):
        layer = nn.Linear(3, 3)
        layer.weight.register_hook(lambda g: g * 2)
        self.check_refused(layer, "'middle' (Linear)", "hook")

    def test_state_outside_the_buffers(self):
        def forward(m, x):
            m.calls += 1
            return x * m.calls

        self.check_refused(Net(forward, calls=0), "the output of 'middle' (Net)")

    def test_a_branch_on_values(self):
        self.check_refused(
            Net(lambda m, x: x if x.sum() > 0 else -x), "cannot export", "'middle' (Net)"
        )

    def test_a_branch_on_the_size_of_the_batch(self):
        self.check_refused(
            Net(lambda m, x: x if x.shape[0] < 20 else -x), "above and below 19 rows"
        )

    def test_a_forward_that_changes_a_parameter(self):
        self.check_refused(
            Net(lambda m, x: x + m.shift.data.add_(1), shift=nn.Parameter(torch.ones(3))),
            "'middle.shift'",
        )

    def test_an_example_that_does_not_fit(self):
        with self.refuses("fails on a batch"):
            tb.from_torch(nn.Linear(3, 2), torch.randn(2, 4))
        with self.refuses("takes a torch.nn.Module"):
            tb.from_torch(lambda x: x, torch.randn(2, 4))


class ModesTest(TorchCase):
    def notices(self, net, loss):
        model = tb.from_torch(net, torch.randn(2, 3))
        rows = {"train": {"x": torch.randn(4, 3), "y": torch.randn(4, 3)}}

        def metrics(w, batch):
            return {"mean": tb.mean(model(w, batch.x))}

        with contextlib.redirect_stdout(self.errors):
            tb.compile(tb.learning.fedavg(model.weights, loss(model), metrics=metrics), data=rows)
        return self.errors.getvalue().count("differentiated in evaluation mode")

    def test_training_in_evaluation_mode_is_pointed_out_where_the_modes_differ(self):
        def plain(model):
            return lambda w, batch: tb.mean(model(w, batch.x))

        net = nn.Sequential(nn.Linear(3, 3), nn.Dropout())
        self.assertEqual(self.notices(net, squared_error), 0)
        self.assertEqual(self.notices(net[0], plain), 0)
        self.assertEqual(self.notices(net, plain), 1)

    def test_bags_of_embeddings(self):
        for mode in ["sum", "mean", "max"]:
            bags = nn.EmbeddingBag(5, 3, mode=mode, padding_idx=1)
            self.check_steps(
                bags,
                torch.stack([torch.randperm(5)[:2] for _ in range(8)] + [torch.ones(2).long()]),
            )
