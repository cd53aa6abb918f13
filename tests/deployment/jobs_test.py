import signal

from fixture import AGES, ENDLESS, Deployment, read_lines
from harness.cluster import eventually

ONE = ["--min-clients", 1]
LONG_TEXT = """
def doubled(times):
    text = str(times % 10)
    for _ in range(times):
        text = text + text
    return text

def variants(text):
    return [text + str(i) for i in range(30)]

@tb.computation
def main(n: int):
    return BODY
"""


class Jobs(Deployment):
    def setUp(self):
        super().setUp()
        self.cluster.start_server("--max-running", 2, "--max-queued", 2, "--job-memory", "10MB")
        self.hospital("a", [30, 12])

    def test_a_detached_job_can_be_listed_read_fetched_and_deleted(self):
        job = self.detach(AGES, *ONE, "--rounds", 3)
        lines = self.ask("logs", job, "--follow").finish()
        self.assertEqual([line["metrics"] for line in lines], [42, 42, 42])
        self.assertEqual(self.statuses(), {job: "done"})
        self.ask("fetch", job, "-o", self.folder / "out").finish()
        self.assertEqual(read_lines(self.folder / "out/metrics.jsonl"), lines)
        state = (self.folder / "out/state.safetensors").read_bytes()
        self.assertEqual(int.from_bytes(state[-8:], "little"), 126)
        self.ask("delete", job).finish()
        self.assertEqual(self.statuses(), {})
        self.assertEqual(list((self.cluster.state / "jobs").iterdir()), [])

    def test_workers_are_listed(self):
        (worker,) = self.ask("workers").finish()
        self.assertEqual((worker["name"], worker["kind"]), ("a", "site"))
        self.assertEqual(worker["datasets"], ["heart"])

    def test_one_request_id_makes_one_job_even_over_a_restart(self):
        request = [AGES, *ONE, "--request-id", "monday"]
        job = self.detach(*request)
        self.cluster.server.kill()
        self.cluster.start_server()
        self.assertEqual(self.detach(*request), job)
        self.assert_refused(self.ask("run", *request, "--rounds", 2), "another request")
        self.assertEqual(list(self.statuses()), [job])
        self.assertNotEqual(self.detach(*request, analyst="other"), job)

    def test_cancelling_one_of_two_jobs_leaves_the_other_running(self):
        first, second = (self.ask("run", AGES, *ONE, *ENDLESS) for _ in range(2))
        first.await_results()
        second.await_results()
        (ended,) = self.ask("cancel", first.await_text("trib: job ")).finish()
        self.assert_fails(first, "was cancelled")
        self.assert_rounds(first.results, ended["round"])
        second.await_results(5)

    def test_a_subround_that_never_ends_does_not_hold_up_another_job(self):
        self.hospital("b", [-2])
        self.ask("run", AGES, "--min-clients", 2, "--rounds", 2).await_text("stalling")
        self.assertEqual(self.ask("run", AGES, "--min-clients", 2).finish()[0]["metrics"], 40)

    def test_the_queue_has_a_limit_and_takes_analysts_in_turn(self):
        mine = [self.detach(AGES, *ONE, *ENDLESS) for _ in range(4)]
        self.assert_refused(self.ask("run", AGES, *ONE), "--max-queued")
        theirs = self.ask("run", AGES, *ONE, *ENDLESS, analyst="other")
        theirs.await_text("queued")
        self.ask("cancel", mine[0]).finish()
        theirs.await_results()
        self.assertEqual(
            list(self.statuses().values()), ["cancelled", "running", "queued", "queued"]
        )

    def test_a_job_past_the_memory_limit_fails_alone(self):
        other = self.ask("run", AGES, *ONE, *ENDLESS)
        greedy = self.program("""
@tb.computation
def main(n: Server[int]):
    return tb.federated_map(lambda k: tb.sum(tb.sort(tb.arange(k))), n)
""")
        self.assert_fails(self.ask("run", greedy, "--arg", f"n={10**11}"), "--job-memory")
        other.await_results(2)

    def test_the_text_of_a_result_counts_against_the_memory_limit(self) -> None:
        empty_rows = self.program("@tb.computation\ndef main(n: int):\n    return tb.zeros((n, 0))")
        self.assertEqual(self.ask("run", empty_rows, "--arg", "n=2").finish(), [[[], []]])
        self.assert_fails(self.ask("run", empty_rows, "--arg", f"n={10**7}"), "--job-memory")

    def assert_text_is_limited(self, body: str, small: int, large: int) -> None:
        program = self.program(LONG_TEXT.replace("BODY", body))
        self.assertEqual(self.ask("run", program, "--arg", f"n={small}").finish(), [False])
        self.assert_fails(self.ask("run", program, "--arg", f"n={large}"), "--job-memory")

    def test_a_growing_string_counts_against_the_memory_limit(self) -> None:
        self.assert_text_is_limited('doubled(n) == "a"', 20, 25)
        self.assert_text_is_limited('f"{tb.zeros((n, 0))}" == "a"', 1000, 10**7)

    def test_strings_that_each_fit_count_together(self) -> None:
        self.assert_text_is_limited('tb.any(tb.broadcast_to(doubled(n), (100,)) == "a")', 10, 20)
        self.assert_text_is_limited('any([x == "a" for x in variants(doubled(n))])', 10, 20)

    def test_an_upload_past_the_memory_limit_is_refused(self):
        table = self.cluster.write("large.csv", "age\n" + "1\n" * 1_400_000)
        self.assert_refused(self.ask("run", AGES, "--data", f"heart={table}"), "--job-memory")

    def test_ctrl_c_cancels_and_says_how_to_carry_on(self):
        run = self.ask("run", AGES, *ONE, *ENDLESS)
        job = run.await_text("trib: job ")
        run.await_results()
        run.signal(signal.SIGINT)
        self.assert_fails(run, f"job {job} is cancelled", f"--resume --job {job}")
        rounds = self.ask("jobs").finish()[0]["round"] + 1
        resumed = self.ask("run", AGES, *ONE, "--rounds", rounds, "--resume", "--job", job)
        self.assertEqual([line["round"] for line in resumed.finish()], [rounds])

    def test_a_closed_terminal_leaves_the_job_running(self):
        run = self.ask("run", AGES, *ONE, *ENDLESS)
        run.await_results()
        run.signal(signal.SIGTERM)
        self.assert_fails(run, "goes on at the server")
        before = self.ask("jobs").finish()[0]["round"]
        eventually("a round", lambda: self.ask("jobs").finish()[0]["round"] > before)

    def test_an_analyst_cannot_reach_the_job_of_another_but_an_administrator_can(self):
        job = self.detach(AGES, *ONE, *ENDLESS)
        self.assertEqual(self.statuses(analyst="other"), {})
        for command in [
            ["logs", job],
            ["cancel", job],
            ["delete", job],
            ["fetch", job, "-o", self.folder / "out"],
            ["run", AGES, "--resume", "--job", job],
        ]:
            self.assert_refused(self.ask(*command, analyst="other"), "you have no job")
        self.cluster.certify("root", "administrator")
        self.assertEqual(self.statuses(analyst="root"), {job: "running"})
        self.assertEqual(self.ask("cancel", job, analyst="root").finish()[0]["status"], "cancelled")
