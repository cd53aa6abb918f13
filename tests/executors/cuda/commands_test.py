"""--device in trib and trib-worker, on the test double."""

import os
from unittest import mock

import numpy as np
from fixture import CUDA, ROOT, TRIB, OnDouble
from harness.cluster import Cluster

TRAINING = """
from typing import NamedTuple
import tributary as tb
from tributary import nn

WIDTH = tb.param("width", 8)

class Rows(NamedTuple):
    x: tb.float32[None, 4]
    y: tb.int64[None]

def first():
    return [tb.random.normal(shape) / 4 for shape in [(WIDTH, 4), (WIDTH, WIDTH), (3, WIDTH)]]

def loss(w, batch):
    x = nn.dropout(tb.tanh(nn.linear(batch.x, w[0])), tb.param("dropout", 0.1))
    return nn.cross_entropy(nn.linear(tb.tanh(nn.linear(x, w[1])), w[2]), batch.y)

initialize, step, _ = tb.learning.fedavg(first, loss, Rows, {options})
"""
SGD = "batch_size=4, client_optimizer=tb.optim.sgd(0.1)"
ADAM = "batch_size=4, client_optimizer=tb.optim.adam(0.01), server_optimizer=tb.optim.adam(0.1)"
PRIVATE = [
    "steps=2, privacy=tb.privacy.dp_sgd(0.5, 0.0, 1.0)",
    SGD + ", privacy=tb.privacy.dp_fedavg(0.1, 0.0, 1.0)",
]


class Training(OnDouble):
    def write_rows(self, sizes, name="train", bad=None):
        """Client c has sizes[c] rows. `bad` is a client, a column and a value for its last row."""
        random = np.random.default_rng(len(sizes))
        lines = ["client,x0,x1,x2,x3,y"]
        for client, size in enumerate(sizes):
            for label in random.integers(3, size=size):
                cells = [f"c{client}", *(random.normal(size=4) + np.eye(4)[label]), label]
                lines.append(",".join(map(str, cells)))
            if bad and bad[0] == client:
                cells[bad[1]] = bad[2]
                lines[-1] = ",".join(map(str, cells))
        (self.folder / f"{name}.csv").write_text("\n".join(lines))
        path = self.folder / f"{name}.toml"
        path.write_text(
            f'[train]\nfiles = "{name}.csv"\nfields = {{ x = "x*", y = "y" }}\n'
            'partition = "column:client"'
        )
        return path

    def program(self, options=SGD):
        path = self.folder / "program.py"
        path.write_text(TRAINING.format(options=options))
        return path

    def command(self, sizes=range(1, 41), options=SGD, bad=None):
        return [TRIB, "run", self.program(options), "--data", self.write_rows(sizes, bad=bad)]

    def hash(self, *words, **settings):
        return self.lines(*words, "--rounds=2", **settings)[-1]["state_sha256"]


class Refusals(Training):
    def test_without_a_driver_the_cpu_works_and_the_card_is_refused(self):
        nothing = {"LD_LIBRARY_PATH": ""}
        if "cuda:0" in self.call(TRIB, "devices", environment=nothing).stdout:
            self.skipTest("this machine has a card")
        self.lines(*self.command(), "--device=cpu", environment=nothing)
        worker = [ROOT / "cmd/trib-worker", "--server=127.0.0.1:1", "--insecure", "--name=a"]
        for words in (self.command(), [*self.command(), "--workers=2"], worker):
            done = self.call(*words, "--device=cuda", environment=nothing)
            self.assert_ends(done, 2, "NVIDIA's driver", "help: ", "--device cpu")
        self.assert_ends(self.call(TRIB, "devices", environment=nothing), 0, "No GPU can be used")

    def test_nvidias_own_libraries_have_every_function_that_is_called(self):
        def with_real(name, real):
            folder = self.folder / name
            folder.mkdir()
            (folder / name).symlink_to(CUDA / real)
            path = f"{folder}:{os.environ['LD_LIBRARY_PATH']}"
            return self.call(TRIB, "devices", environment={"LD_LIBRARY_PATH": path})

        # A stub has all the names, and fails the first call.
        self.assert_ends(with_real("libcuda.so.1", "stubs/libcuda.so"), 0, "has no card to offer")
        self.assertNotIn("too old", with_real("libcublas.so.13", "stubs/libcublas.so").stdout)
        self.assert_ends(with_real("libnvrtc.so.13", "libnvrtc.so.13"), 0, "NVRTC 13.")

    def test_options_that_cannot_work(self):
        for flags, text in [
            (["--device=gpu"], "--device must be cpu, cuda or cuda:N, not 'gpu'"),
            (["--device=cuda:-1"], "must be cpu, cuda or cuda:N"),
            (["--device=cuda:1"], "names no card: there is 1 card"),
            (["--device=cuda:1", "--workers=2"], "names no card"),
            (["--lanes=4"], "--lanes can have no effect without --device cuda"),
            (["--device=cuda", "--lanes=0"], "--lanes must be from 1 to 2048"),
            (["--device=cuda", "--server=127.0.0.1:1", "--insecure"], "each worker has its own"),
        ]:
            self.assert_ends(self.call(*self.command(), *flags), 2, text)
        done = self.call(*self.command(), "--device=cuda", cards=0)
        self.assert_ends(done, 2, "no CUDA-capable device", "CUDA_VISIBLE_DEVICES")


class Simulation(Training):
    def test_a_failed_capture_changes_nothing(self):
        command = [*self.command([12] * 4), "--device=cuda"]
        self.assertEqual(self.hash(*command, plant="no graphs"), self.hash(*command))

    def test_the_bits_are_the_same_for_any_lanes_threads_and_workers(self):
        for options in (SGD, ADAM):
            command = [*self.command(options=options), "--device=cuda", "--subrounds=2"]
            ways = ["--lanes=1", "--lanes=5", "--threads=3", "--workers=2", "--profile"]
            hashes = {self.hash(*command, way) for way in [*ways, "--check-numerics"]}
            self.assertEqual(hashes, {self.hash(*command)})

    def test_it_learns_what_the_cpu_does(self):
        for options in (SGD, ADAM):
            card, cpu = (
                self.lines(*self.command(options=options), "--rounds=3", f"--device={device}")
                for device in ("CUDA:0", "cpu")
            )
            losses = [[line["metrics"]["loss"] for line in run] for run in (card, cpu)]
            np.testing.assert_allclose(*losses, rtol=1e-4)

    def test_lanes_span_subrounds(self):
        self.hash(*self.command([4] * 100), "--device=cuda")
        self.assertIn(100, self.log["launch"])

    def test_rows_and_weights_stay_on_the_card(self):
        command = [*self.command([400] * 3, "batch_size=400"), "--set=width=100", "--device=cuda"]
        self.hash(*command)
        uploads = []
        for rounds in (1, 2):
            self.lines(*command, f"--rounds={rounds}")
            uploads.append(sum(self.log["upload"]))
        # The rows have 28,800 bytes and the model 42,800. Tables and shuffles take the rest.
        self.assertLess(uploads[1] - uploads[0], 28_000)

    def test_workers_take_the_cards_in_turn(self):
        self.hash(*self.command(), "--device=cuda", "--workers=3", cards=2)
        self.assertEqual(sorted(self.log["open"]), [0, 0, 1])

    def test_less_memory_means_fewer_lanes_and_the_same_bits(self):
        # The model has 1 MB, and the card needs 38 MB for itself.
        command = [*self.command([8] * 40, ADAM), "--set=width=500", "--device=cuda"]
        expected = self.hash(*command)
        self.assertIn(40, self.log["launch"])
        for megabytes in (120, 60, 50):
            self.assertEqual(self.hash(*command, memory=megabytes * 10**6), expected)
        done = self.call(*command, memory=42 * 10**6)
        self.assert_ends(done, 1, "error[device-memory]", "needs ", " MB on the GPU", "batch_size")

    def test_a_bad_label_names_its_client_and_line(self):
        for flags in ([], ["--workers=2"]):
            done = self.call(*self.command(bad=(17, 5, 3)), "--device=cuda", *flags)
            self.assert_ends(done, 1, "program.py:17:", "on client c17: index 3 is out of range")

    def test_a_nan_names_its_client_and_line(self):
        command = [*self.command([4] * 8, bad=(5, 1, "nan")), "--device=cuda"]
        self.assert_ends(self.call(*command), 1, "it came from client c5")
        done = self.call(*command, "--check-numerics")
        self.assert_ends(done, 1, "program.py:16:", "error[numerics]: on client c5")

    def test_private_training_without_noise_is_the_cpus(self):
        for privacy in PRIVATE:
            command = [*self.command([8] * 5, privacy), "--rounds=2", "--set=dropout=0"]
            states = []
            for device in ("cpu", "cuda"):
                self.lines(*command, f"--device={device}", f"--out={device}")
                content = (self.folder / device / "state.safetensors").read_bytes()
                states.append(np.frombuffer(content[-4 * (32 + 64 + 24) :], np.float32))
            np.testing.assert_allclose(*states, atol=1e-5)


class Deployment(Training):
    def setUp(self):
        super().setUp()
        self.cluster = self.enterContext(Cluster(ROOT / "cmd", self.folder / "cluster"))
        self.cluster.start_server()

    def start(self, name, data, *flags, card="one card"):
        with mock.patch.dict(os.environ, CARD_DOUBLE_NAME=card):
            self.cluster.start_worker(name, "--data", data, *flags).await_text("connected to")

    def test_a_server_without_a_card_gives_the_bits_of_the_simulation(self):
        command = self.command(options=ADAM)
        for name in ("pool/1", "pool/2"):
            self.start(name, command[-1], "--device=cuda")
        deployed = self.cluster.ask(*command[1:3], "--rounds=2").finish()[-1]["state_sha256"]
        self.assertEqual(deployed, self.hash(*command, "--device=cuda"))
        self.assertIn("one card (sm_90", self.cluster.ask("workers").finish()[0]["device"])

    def test_a_site_trains_asynchronously_on_its_card(self):
        command, out = self.command(range(5, 11), ADAM), self.folder / "out"
        self.start("a", command[-1], "--device=cuda")
        job = self.cluster.ask(*command[1:3], "--rounds=6", "--buffer=2", "--out", out)
        deployed = job.finish()[-1]["metrics"]["loss"]
        replayed = self.lines(*command, "--replay", out, "--device=cuda")[-1]["metrics"]["loss"]
        self.assertAlmostEqual(deployed, replayed, 5)

    def test_a_jobs_limit_holds_on_the_card(self):
        command = self.command([2000], "batch_size=2000")
        self.start("pool/1", command[-1], "--device=cuda", "--job-memory=4MB")
        job = self.cluster.ask(*command[1:3], "--set=width=300")
        self.assertEqual(job.wait(), 1)
        self.assertIn("only 4.0 MB of its 8.0 GB are free and within the job's limit", job.log)
        self.cluster.ask(*command[1:3]).finish()

    def test_a_pool_refuses_to_mix_kinds(self):
        command = self.command()
        self.start("pool/1", command[-1], "--device=cuda")
        self.start("pool/2", command[-1], "--device=cuda", card="another card")
        job = self.cluster.ask(*command[1:3])
        self.assertEqual(job.wait(), 2)
        self.assertRegex(job.log, "pool/2 computes on another card .* the pool on one card")

    def test_sites_may_differ_and_sum_securely(self):
        program = self.program(SGD + ", secure_bound=8.0")
        for number, flags in enumerate([["--device=cuda"], ["--device=cuda"], []]):
            rows = self.write_rows([12] * (number + 1), f"site{number}")
            self.start(f"site{number}", rows, *flags, card=f"card {number}")
        lines = self.cluster.ask("run", program, "--rounds=5").finish()
        self.assertEqual(lines[-1]["clients"], 6)
        self.assertLess(lines[-1]["metrics"]["loss"], lines[0]["metrics"]["loss"])
