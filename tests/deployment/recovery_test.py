import contextlib
import hashlib
import resource
import signal
import sqlite3

from fixture import AGES, ENDLESS, Deployment, read_lines
from harness import personal


def damage(path):
    content = bytearray(path.read_bytes())
    content[-1] ^= 1
    path.write_bytes(content)


def fill_the_disk_of(process):
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (100, 100))


FAILS_AT_ONCE = """
@tb.computation
def initialize():
    return tb.federated_value(0.0, tb.SERVER)

@tb.computation
def step(state):
    return tb.federated_map(lambda x: tb.sqrt(x - 1), state), {}
"""


class LocalRuns(Deployment):
    def setUp(self):
        super().setUp()
        self.data = personal.write_rows(self.cluster, "all", 60, "iid:6")
        self.out = self.folder / "out"

    def train(self, *flags, out=None):
        words = [personal.PROGRAM, "--data", self.data, "--cohort", 2, "--out", out or self.out]
        return self.trib("run", *words, *flags)

    def assert_resumes_to_the_undisturbed_end(self, *flags):
        rounds = ["--rounds", len(read_lines(self.out / "metrics.jsonl")) + 4]
        self.train(*rounds, "--resume", *flags).finish()
        calm = self.folder / "calm"
        last = self.train(*rounds, out=calm).finish()[-1]
        self.assert_rounds(read_lines(self.out / "metrics.jsonl"), last["round"])
        state = (self.out / "state.safetensors").read_bytes()
        self.assertEqual(hashlib.sha256(state).hexdigest(), last["state_sha256"])
        clients = "clients.safetensors"
        self.assertEqual((self.out / clients).read_bytes(), (calm / clients).read_bytes())

    def test_a_killed_run_resumes_here_or_on_workers(self):
        for flags in [[], ["--workers", 2]]:
            run = self.train(*ENDLESS)
            run.await_results(3)
            run.kill()
            self.assert_resumes_to_the_undisturbed_end(*flags)

    def test_ctrl_c_says_what_is_saved(self):
        run = self.train(*ENDLESS)
        run.await_results(3)
        run.signal(signal.SIGINT)
        self.assert_fails(run, "--resume")
        self.assertIn(f"has round {len(run.output)}\n", run.log)
        self.assert_resumes_to_the_undisturbed_end()

    def test_a_full_disk_leaves_the_last_checkpoint_whole(self):
        run = self.train(*ENDLESS)
        run.await_results(3)
        fill_the_disk_of(run)
        self.assert_fails(run, str(self.out))
        self.assert_resumes_to_the_undisturbed_end()

    def test_a_run_that_differs_is_not_resumed(self):
        self.train("--rounds", 2).finish()
        more = ["--rounds", 3, "--resume"]
        self.assert_refused(self.train(*more, "--set", "width=8"), "the program is not")
        self.assert_refused(self.train(*more, "--seed", 1), "--seed is not", "it was 0")
        self.assert_refused(self.train("--rounds", 1, "--resume"), "has done 2 rounds")
        personal.write_rows(self.cluster, "all", 61, "iid:6")
        self.assert_refused(self.train(*more), "the data is not")
        personal.write_rows(self.cluster, "all", 60, "iid:6")
        self.assert_resumes_to_the_undisturbed_end()

    def test_a_damaged_file_is_named(self):
        self.train().finish()
        damage(self.out / "state.safetensors")
        self.assert_refused(self.train("--rounds", 2, "--resume"), "state.safetensors is damaged")
        self.assert_refused(self.train("--init", self.out, out=self.folder / "b"), "is damaged")
        (self.out / "run.sqlite").write_text("not a database" * 100)
        self.assert_refused(self.train("--rounds", 2, "--resume"), "run.sqlite")

    def test_a_later_format_is_refused(self):
        self.train().finish()
        with contextlib.closing(sqlite3.connect(self.out / "run.sqlite")) as database:
            database.execute("PRAGMA user_version = 99")
        self.assert_refused(self.train("--rounds", 2, "--resume"), "99")

    def test_init_starts_from_the_state_of_the_server_and_the_clients(self):
        everyone = ["--cohort", 6]
        first = self.train(*everyone, "--rounds", 2).finish()
        start = ["--init", self.out, *everyone]
        (same,) = self.train(*start, "--rounds", 0, out=self.folder / "b").finish()
        self.assertEqual(same["state_sha256"], first[-1]["state_sha256"])
        (later,) = self.train(*start, out=self.folder / "b").finish()
        self.assertEqual(later["metrics"]["visits"], 18)
        self.assert_refused(self.train(*start, "--set", "width=8"), "does not fit")

    def test_a_new_run_sets_the_earlier_one_aside(self):
        earlier = self.train("--rounds", 2).finish()
        self.train().finish()
        self.assertEqual(read_lines(self.out / "previous/metrics.jsonl"), earlier)

    def test_runs_that_fail_in_their_first_round_push_out_no_result(self):
        earlier = self.train().finish()
        program = self.program(FAILS_AT_ONCE)
        for _ in range(3):
            self.assert_fails(self.trib("run", program, "--out", self.out), "in round 1")
        self.assertEqual(read_lines(self.out / "previous/metrics.jsonl"), earlier)

    def test_a_run_that_was_half_set_aside_ends_up_whole(self):
        self.train("--rounds", 2).finish()
        previous = self.out / "previous"
        previous.mkdir()
        (previous / "moving").touch()
        (self.out / "run.sqlite").rename(previous / "run.sqlite")
        self.train().finish()
        (line,) = self.train("--resume", "--rounds", 3, out=previous).finish()
        self.assertEqual(line["round"], 3)

    def test_two_runs_cannot_share_a_folder(self):
        self.train(*ENDLESS).await_results()
        self.assert_refused(self.train(), "another run")

    def test_a_nan_stops_the_run_and_keeps_the_state(self):
        program = self.program("""
@tb.computation
def initialize():
    return tb.federated_value({"level": 1.0}, tb.SERVER)

@tb.computation
def step(state, x: Clients[float]):
    roots = tb.federated_map(lambda v: tb.sqrt(v - tb.round_number()), x)
    return {"level": tb.federated_sum(roots)}, {}
""")
        run = self.trib("run", program, "--arg", "x=[6,2]", "--rounds", 5, "--out", self.out)
        self.assert_fails(run, "NaN into 'level'", "client 1", "in round 3")
        calm = self.trib("run", program, "--arg", "x=[6,2]", "--rounds", 2).finish()
        state = (self.out / "state.safetensors").read_bytes()
        self.assertEqual(hashlib.sha256(state).hexdigest(), calm[-1]["state_sha256"])


class Servers(Deployment):
    def setUp(self):
        super().setUp()
        self.cluster.start_server()
        self.hospital("a", [7])

    def start_job(self):
        run = self.ask("run", AGES, "--min-clients", 1, *ENDLESS)
        run.await_results(2)
        return run

    def test_every_job_resumes_and_each_round_is_printed_once(self):
        runs = [self.start_job(), self.start_job()]
        self.cluster.server.kill()
        self.cluster.start_server()
        for run in runs:
            run.await_text("resuming after round")
            run.await_results(2)
            lines = run.results
            self.assert_rounds(lines, len(lines))

    def test_a_second_server_cannot_have_the_folder(self):
        words = ["--listen", "127.0.0.1:0", "--insecure", "--state", self.cluster.state]
        second = self.cluster.start(self.cluster.commands / "trib-server", *words)
        self.assert_refused(second, "another server")

    def test_a_damaged_job_fails_alone(self):
        damaged, whole = self.start_job(), self.start_job()
        self.cluster.server.signal(signal.SIGTERM)
        self.cluster.server.finish()
        damage(self.cluster.state / "jobs" / damaged.await_text("trib: job ") / "state.safetensors")
        self.cluster.start_server()
        self.assertNotEqual(damaged.wait(), 0)
        self.assertIn("state.safetensors is damaged", damaged.log)
        whole.await_text("resuming after round")
        whole.await_results()

    def test_a_job_that_met_a_full_disk_carries_on_after_a_restart(self):
        run = self.start_job()
        job = run.await_text("trib: job ")
        fill_the_disk_of(self.cluster.server)
        self.assert_fails(run, str(self.cluster.state))
        self.assert_fails(self.ask("run", AGES), "cannot store the job")
        self.cluster.server.kill()
        self.cluster.start_server()
        again = self.ask("logs", job, "--follow")
        again.until("a new round", lambda: len(again.output) > len(run.output))
        lines = again.results
        self.assert_rounds(lines, len(lines))
