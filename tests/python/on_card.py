"""The package and the bundle on the test double of a card."""

import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import torch
import tributary as tb
from fixture import COMMANDS, ROOT, Case, final_hash, linear_process, split_blobs

sys.path.append(str(ROOT / "benchmarks"))
import family_models
from workloads import family

FAMILIES = [
    family("normed", (30,), (24, 24), 4, 2),
    family("tanh", (30,), (24, 16), 4, 2),
    family("convolutional", (3, 12, 12), (4, 8), 2, 2),
    family("convolutional", (1, 8, 8, 8), (4, 4), 2, 2),
    family("signals", (12, 40), (8, 16), 2, 2),
    family("decoder", (12,), (64,), 2, 2, words=30, classes=30),
    family("unet", (1, 8, 8), (4, 8), 2, 2, classes=3),
    family("recurrent", (6,), (8, 16), 2, 2, words=20, classes=20),
    family("mobile", (3, 8, 8), (8, 16), 2, 2),
    family("bag", (9,), (16,), 4, 2, words=500),
]


class Families(Case):
    def train(self, work, precision, optimizer):
        """Returns each device's change to the weights, and the ops left to the CPU."""
        torch.manual_seed(0)
        net = torch.nn.Sequential(*family_models.LAYERS[work.model](work))
        shape = (work.rows * work.clients, *work.shape)
        x = torch.randint(work.words, shape) if work.words else torch.randn(shape)
        scores = net(x).detach()
        y = scores.argmin(1).reshape(len(x), -1, *scores.shape[2:])
        model = tb.from_torch(net, x[:2], precision=precision)

        def loss(w, batch):
            scores, w = model.train(w, batch.x)
            return tb.nn.cross_entropy(scores, batch.y.reshape(-1, *scores.shape[2:])), w

        process = tb.learning.fedavg(
            model.weights, loss, batch_size=work.batch, client_optimizer=optimizer
        )
        data = {"train": tb.dataset({"x": x, "y": y}, partition="iid:2")}
        first = dict(net.named_parameters())
        changes = []
        for device in ("cpu", "cuda"):
            weights = tb.run(process, data=data, rounds=1, device=device).state["weights"]
            parts = [weights[name] - first[name].detach().numpy() for name in weights]
            changes.append(np.concatenate([part.ravel() for part in parts]))
        start = len(self.errors.getvalue())
        tb.run(process, data=data, rounds=1, device="cuda", profile=True)
        profile = self.errors.getvalue()[start:]
        self.assertIn("cuda: ", profile)
        return changes, set(re.findall(r"(\w+)\S* +cpu: (\w+)", re.sub(r"<\w+>/", "", profile)))

    def assert_agree(self, precision, optimizer, tolerance):
        for work in FAMILIES:
            with self.subTest(work.model):
                (cpu, card), on_cpu = self.train(work, precision, optimizer)
                self.assertLess(np.linalg.norm(card - cpu) / np.linalg.norm(cpu), tolerance)
                # A client shuffles its rows on the host, and the server works out a metric there.
                self.assertEqual(on_cpu, {("_local", "permutation"), ("_reports", "take")})

    def test_each_agrees_with_the_cpu_in_float32(self):
        self.assert_agree("float32", tb.optim.sgd(0.02), 1e-3)

    def test_each_agrees_with_the_cpu_in_bfloat16(self):
        self.assert_agree("bfloat16", tb.optim.sgd(0.02, momentum=0.9), 3e-2)


class Package(Case):
    def test_device_takes_a_name_or_pytorchs_object(self):
        ways = [{"device": "cuda"}, {"device": torch.device("cuda", 0), "lanes": 2}]
        ways.append({"device": "cuda", "workers": 2})
        runs = [tb.run(linear_process(), data=split_blobs(), rounds=2, **way) for way in ways]
        self.assertEqual(len({final_hash(run) for run in runs}), 1)
        self.assertGreater(runs[0].history[-1]["evaluation"]["loss"], 0)
        with self.refuses("device=", "must be cpu, cuda or cuda:N"):
            tb.run(linear_process(), data=split_blobs(), device="mps")
        with self.refuses("lanes= can have no effect"):
            tb.run(linear_process(), data=split_blobs(), lanes=2)

    def test_it_finds_the_libraries_of_its_extra(self):
        double = Path(os.environ["LD_LIBRARY_PATH"])
        beside = COMMANDS.parents[1] / "nvidia"
        self.addCleanup(shutil.rmtree, beside)
        (beside / "cu13/lib").mkdir(parents=True)
        (beside / "cu13/lib/libnvrtc.so.13").symlink_to(double / "libnvrtc.so.13")
        (beside / "cu13/lib/libcublas.so.13").symlink_to(double / "libcublas.so.13")
        (self.folder / "libcuda.so.1").symlink_to(double / "libcuda.so.1")
        only_driver = os.environ | {"LD_LIBRARY_PATH": str(self.folder)}
        self.assertIn("cuBLAS 0.0.0", self.output(COMMANDS / "trib", "devices", env=only_driver))
        script = self.write(
            "script.py",
            """
            from fixture import linear_process, split_blobs, tb
            tb.run(linear_process(), data=split_blobs(), rounds=1, device="cuda")
            print(open("/proc/self/maps").read())
            """,
        )
        self.assertIn("double/libnvrtc", self.output(sys.executable, script, env=only_driver))


class Bundle(Case):
    def trial(self, *flags, **environment):
        with tarfile.open(ROOT / "benchmarks/gpu/tributary-gpu.tar") as bundle:
            bundle.extractall(filter="data")
        words = [sys.executable, "tributary-gpu/trial.py", "--small", *flags]
        return subprocess.run(words, capture_output=True, text=True, env=os.environ | environment)

    def test_it_runs_to_its_end(self):
        done = self.trial("--seconds=1500")
        print(done.stdout)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertEqual(done.stdout.count("our lead is"), 8)

    def test_it_goes_on_past_failures(self):
        done = self.trial(CARD_DOUBLE_CARDS="0")
        self.assertEqual(done.returncode, 1)
        self.assertRegex(done.stdout, r"\| kernels \| FAILED")
        self.assertRegex(done.stdout, r"\| lora: PyTorch loop \| [0-9.]+ ms")
