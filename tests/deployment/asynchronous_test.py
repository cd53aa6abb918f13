"""Asynchronous rounds at real sites."""

from fixture import ENDLESS, Deployment, read_lines
from harness import personal

# Client 0 is slow, and says how stale it finds itself once it is done.
TORTOISE = """
@tb.computation
def initialize():
    return tb.federated_value(0, tb.SERVER)

def work(n, rows):
    total = 0
    for i in range(3_000_000 if tb.client_index() == 0 else 1):
        total = (total * 31 + i + n) % 1_000_003
    return tb.staleness() + total // 1_000_003

@tb.computation
def step(n, rows: Clients[{"y": tb.float32[None]}]):
    stale = tb.federated_sum(tb.federated_map(work, tb.federated_broadcast(n), rows))
    return tb.federated_map(lambda n: n + 1, n), {"stale": stale}
"""

LIBRARY = """
initialize, step, evaluate = tb.learning.scaffold(
    {"w": tb.zeros(4)},
    lambda w, b: tb.mean((b["x"] @ w["w"] - b["y"]) ** 2),
    {"x": tb.float32[None, 4], "y": tb.float32[None]},
    batch_size=10,
)
"""


def clients_of(lines):
    return {each["client"].split("/")[0] for line in lines for each in line["arrivals"]}


class AsynchronousRounds(Deployment):
    def setUp(self):
        super().setUp()
        self.cluster.start_server()
        self.out = self.folder / "out"

    def sites(self):
        return [self.training_site(name) for name in "abc"]

    def test_a_replay_gives_the_bits_of_a_job_under_the_default_rules(self):
        program = self.program(LIBRARY)
        for name in "abc":
            personal.write_rows(self.cluster, name, 40)

        def data(name, files):
            table = f"files = '{files}'\nfields = {{ x = 'x*' }}\n"
            return self.cluster.write(f"data/{name}.toml", f"[train]\n{table}[test]\n{table}")

        policy = self.cluster.write("policy.toml", 'approved = ["*"]')
        for name in "abc":
            flags = ["--data", data(name, f"{name}.csv"), "--policy", policy]
            self.cluster.start_worker(name, *flags).await_text("connected to")
        flags = ["--rounds", 30, "--buffer", 2, "--eval-every", 7, "--out", self.out]
        lines = self.ask("run", program, *flags).finish()
        self.assertEqual(clients_of(lines), set("abc"))
        self.assertTrue(any(a["round"] < b["round"] for b in lines for a in b["arrivals"]))
        replay = self.trib("run", program, "--data", data("all", "*.csv"), "--replay", self.out)
        self.assertEqual(replay.finish()[-1]["state_sha256"], lines[-1]["state_sha256"])

    def test_a_site_that_hangs_holds_up_no_round_and_its_stale_update_is_dropped(self):
        first, *_ = self.sites()
        run = self.ask("run", personal.PROGRAM, *ENDLESS, "--buffer", 2, "--max-staleness", 10)
        run.await_results(3)
        first.pause()
        run.await_results(40)
        self.assertEqual(clients_of(run.results[-10:]), set("bc"))
        first.resume()
        run.await_text("dropping an update of client a/")
        run.until("a's return", lambda: "a" in clients_of(run.results[-5:]))

    def test_a_client_learns_of_the_steps_that_were_taken_while_it_trained(self):
        self.sites()
        run = self.ask(
            "run", self.program(TORTOISE), *ENDLESS, "--buffer", 1, "--max-staleness", 10**9
        )

        def slow():
            return [line for line in run.results if line["arrivals"][0]["place"] == 0]

        line = run.until("the slow client", slow)[0]
        [arrival] = line["arrivals"]
        self.assertEqual(line["metrics"]["stale"], arrival["staleness"])
        self.assertGreater(arrival["staleness"], 0)

    def test_the_staleness_is_exact_when_clients_are_faster_than_the_server(self):
        data = personal.write_rows(self.cluster, "all", 120, "iid:12")
        self.cluster.start_worker("a", "--data", data).await_text("connected to")
        lines = self.ask("run", personal.PROGRAM, "--rounds", 60, "--buffer", 1).finish()
        ages = [line["round"] - line["arrivals"][0]["round"] for line in lines]
        self.assertEqual([line["arrivals"][0]["staleness"] for line in lines], ages)
        self.assertGreater(max(ages), 5)

    def test_a_quorum_goes_on_without_a_site_and_takes_in_a_new_one(self):
        first, *_ = self.sites()
        flags = ["--buffer", 2, "--min-sites", 2]
        run = self.ask("run", personal.PROGRAM, *ENDLESS, *flags)
        job = run.await_text("trib: job ")
        run.await_results(3)
        first.kill()
        run.await_text("going on without site a")
        self.training_site("d")
        run.until("the new site", lambda: "d" in clients_of(run.results[-5:]))
        rounds = self.ask("cancel", job).finish()[0]["round"] + 1
        words = ["--rounds", rounds, "--resume", "--job", job, "--out", self.out]
        self.ask("run", personal.PROGRAM, *flags, *words).finish()
        last = read_lines(self.out / "metrics.jsonl")[-1]
        self.assertEqual(self.simulated_hash("--replay", self.out), last["state_sha256"])

    def test_what_is_for_a_simulation_is_refused(self):
        self.sites()
        self.assert_refused(self.ask("run", personal.PROGRAM, "--speeds", "equal"), "at sites")
        self.assert_refused(self.ask("run", personal.PROGRAM, "--replay", self.out), "no effect")
