import shutil
import signal

from fixture import AGES, ENDLESS, Deployment
from harness import personal


class Quorum(Deployment):
    def setUp(self):
        super().setUp()
        self.cluster.start_server()
        self.hospital("a", [1])
        self.hospital("c", [100])

    def test_a_late_site_is_named_and_taken_back(self):
        self.hospital("b", [-2, 12])
        run = self.ask("run", AGES, "--min-clients", 2, "--round-timeout", 2, *ENDLESS)
        run.until("b to be back", lambda: any("absent" not in line for line in run.results[2:]))
        lines = run.results
        self.assertEqual((lines[1]["absent"], lines[1]["clients"]), (["b"], 2))
        for line in lines:
            self.assertEqual(line["metrics"], 101 if "absent" in line else 111)

    def test_the_reply_of_a_paused_site_counts_for_no_later_round(self):
        program = self.program("""
@tb.computation
def initialize():
    return tb.federated_value(0, tb.SERVER)

@tb.computation
def step(state, heart: Clients[{"age": int64[None]}]):
    ages = tb.federated_map(lambda p: p["age"][0] * tb.round_number(), heart)
    return state, tb.federated_sum(ages)
""")
        paused = self.hospital("b", [10])
        run = self.ask("run", program, "--min-clients", 2, "--round-timeout", 1, *ENDLESS)
        run.await_results()
        paused.pause()
        run.await_text('"absent": ["b"]')
        paused.resume()
        run.await_text("site b is back")
        run.await_results(3)
        for line in run.results:
            self.assertEqual(line["metrics"], line["round"] * (101 if "absent" in line else 111))

    def test_below_the_quorum_it_waits_and_says_for_whom(self):
        slow = self.hospital("b", [10])
        run = self.ask("run", AGES, "--min-clients", 3, "--round-timeout", 0.5, *ENDLESS)
        run.await_results()
        slow.pause()
        run.await_text("still waiting for site b")
        slow.kill()
        run.await_text("with 2 so far and without site b")
        self.assertIn("site b", self.ask("jobs").finish()[0]["notice"])
        self.hospital("b", [10])
        run.await_results(2)
        self.assertEqual({line["metrics"] for line in run.results}, {111})

    def test_a_site_that_comes_back_with_other_data_is_left_out(self):
        changing = self.hospital("b", [10])
        run = self.ask("run", AGES, "--min-clients", 2, *ENDLESS)
        run.await_results()
        changing.kill()
        self.hospital("b", [20])
        run.await_text("leaving out worker b: its data is not what the job started on")


class ClientState(Deployment):
    def setUp(self):
        super().setUp()
        self.cluster.start_server()
        self.sites = {name: self.training_site(name) for name in "abc"}
        self.train = ["run", personal.PROGRAM, "--min-clients", 3, "--cohort", 2]

    def test_it_survives_restarts_on_both_sides_and_stays_at_the_site(self):
        run = self.ask(*self.train, *ENDLESS)
        for name, stop in [("a", signal.SIGKILL), ("b", signal.SIGTERM), ("c", signal.SIGKILL)]:
            run.await_results(3)
            self.sites[name].signal(stop)
            self.sites[name].wait()
            self.training_site(name)
            run.await_results(3)
            self.cluster.server.kill()
            self.cluster.start_server()
        job = run.await_text("trib: job ")
        run.await_results(3)
        rounds = ["--rounds", self.ask("cancel", job).finish()[0]["round"] + 3]
        out = self.folder / "out"
        last = self.ask(*self.train, *rounds, "--resume", "--job", job, "--out", out).finish()[-1]
        self.assertEqual(last["state_sha256"], self.simulated_hash("--cohort", 2, *rounds))
        self.assertFalse((out / "clients.safetensors").exists())

        def mentions_it(folder):
            return any(
                b'"own.momentum"' in f.read_bytes() or b'"momentum"' in f.read_bytes()
                for f in folder.rglob("*.sqlite*")
            )

        self.assertTrue(mentions_it(self.folder / "sites"))
        self.assertFalse(mentions_it(self.cluster.state))

    def test_a_site_that_has_lost_it_says_so(self):
        run = self.ask(*self.train, *ENDLESS)
        run.await_results()
        self.sites["b"].kill()
        shutil.rmtree(self.folder / "sites/b")
        self.training_site("b")
        self.assert_fails(run, "no longer has the state", "on worker b")

    def test_a_site_that_joins_later_starts_its_own(self):
        run = self.ask("run", personal.PROGRAM, "--min-clients", 3, *ENDLESS)
        run.await_results()
        self.training_site("d")
        run.await_text('"clients": 4')
        line = next(line for line in run.results if line["clients"] == 4)
        self.assertEqual(line["metrics"]["visits"], 3 * line["round"] + 1)
