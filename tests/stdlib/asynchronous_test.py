"""Asynchronous rounds in a simulation, against FedBuff in NumPy."""

import json
import shutil

import numpy as np
from regression import LOCAL, START, Learning, descend

SLOW = ["--speeds", "lognormal:1"]
BY_HAND = """
@tb.computation
def initialize():
    return tb.federated_value(0.0, tb.SERVER)

@tb.computation
def step(w, x: Clients[float32]):
    each = tb.federated_map(lambda w, x: %s, tb.federated_broadcast(w), x)
    return tb.federated_map(tb.add, w, tb.federated_mean(each)), {}
"""


def untimed(lines):
    return [{**line, "seconds": None} for line in lines]


class Asynchronous(Learning):
    def run_with(self, *flags, algorithm="fedavg", options=LOCAL):
        return self.lines(*self.words(algorithm, options, *flags))

    def fedbuff(self, lines):
        """The sixth client has no rows."""
        states, sizes = [START], [*self.sizes, 0]
        for line in lines:
            total = 0 * START
            for each in line["arrivals"]:
                if sizes[each["place"]] > 0:
                    start = states[each["round"] - 1]
                    update = start - descend(start, self.clients[each["place"]])
                    total += (
                        sizes[each["place"]] * update / np.sqrt(1 + line["round"] - each["round"])
                    )
            rows = sum(sizes[each["place"]] for each in line["arrivals"])
            states.append(states[-1] - total / max(rows, 1))
        return states[-1]


class RoundsTest(Asynchronous):
    def test_stale_updates_are_discounted_and_applied_to_the_present_state(self):
        for buffer, concurrency in [(1, 6), (2, 4), (3, 2), (5, 100)]:
            with self.subTest(buffer=buffer, concurrency=concurrency):
                flags = ["--buffer", buffer, "--concurrency", concurrency, *SLOW]
                lines = self.run_with("--rounds", 20, *flags)
                self.assert_close(self.weights("state"), self.fedbuff(lines))
                self.assertGreater(max(a["staleness"] for b in lines for a in b["arrivals"]), 0)
                for line in lines:
                    self.assertEqual(len({each["place"] for each in line["arrivals"]}), buffer)

    def test_a_buffer_of_everyone_is_a_synchronous_round(self):
        calm = self.run_with("--rounds", 4, *SLOW)
        buffered = self.run_with("--rounds", 4, "--buffer", 6, *SLOW)
        self.assertEqual(calm[-1]["state_sha256"], buffered[-1]["state_sha256"])
        self.assert_close(*[[line["simulated_time"] for line in run] for run in (calm, buffered)])

    def test_the_clock_follows_the_clients_own_times(self):
        # One at a time, each round takes as long as its client.
        alone = self.run_with("--rounds", 60, "--buffer", 1, "--concurrency", 1, *SLOW)
        steps = np.diff([0, *[line["simulated_time"] for line in alone]])
        takes = {line["arrivals"][0]["place"]: t for line, t in zip(alone, steps, strict=True)}
        together = self.run_with("--rounds", 40, "--buffer", 1, *SLOW)
        due = sorted((n * t, place) for place, t in takes.items() for n in range(1, 41))[:40]
        self.assertEqual([line["arrivals"][0]["place"] for line in together], [p for _, p in due])
        self.assert_close([line["simulated_time"] for line in together], [t for t, _ in due])
        equal = self.run_with("--rounds", 3, "--cohort", 2, "--speeds", "equal")
        self.assertEqual([line["simulated_time"] for line in equal], [1, 2, 3])
        figure = self.folder / "loss.svg"
        self.trib(
            "report", "run", "--metric", "metrics.loss", "--x-axis", "simulated_time", "-o", figure
        )
        self.assertIn("simulated time", figure.read_text())

    def test_an_update_past_the_limit_is_dropped_with_a_notice(self):
        words = self.words(
            "fedavg", LOCAL, "--rounds", 30, "--buffer", 1, "--max-staleness", 2, *SLOW
        )
        done = self.call(*words)
        self.assertIn("since it is past --max-staleness", done.stderr)
        lines = [json.loads(line) for line in done.stdout.splitlines()]
        self.assertEqual(max(line["arrivals"][0]["staleness"] for line in lines), 2)
        self.assert_close(self.weights("state"), self.fedbuff(lines))
        self.assertLessEqual(len(list((self.folder / "run/earlier_states").iterdir())), 2)

    def test_private_training_at_the_clients_keeps_its_epsilon(self):
        options = "steps=2, privacy=tb.privacy.dp_sgd(1.0, 1.0, 0.5)"
        words = self.words("fedavg", options, "--rounds", 3)
        program = self.folder / "program.py"
        program.write_text(program.read_text().replace(", evaluate", ", _"))
        spent = [self.lines(*words[:-2], *more)[-1]["privacy"] for more in ([], ["--buffer", 5])]
        self.assertEqual(*spent)


class RepeatingTest(Asynchronous):
    FLAGS = ("--buffer", 2, "--concurrency", 4, *SLOW)

    def test_the_bits_depend_neither_on_workers_nor_on_resuming(self):
        for algorithm, options in [
            ("scaffold", "batch_size=2"),
            ("fedavg", "compress=learning.top_k(0.5), server_optimizer=optim.adam(0.1)"),
        ]:
            with self.subTest(algorithm):
                way = {"algorithm": algorithm, "options": options}
                whole = self.run_with("--rounds", 12, *self.FLAGS, **way)
                self.run_with("--rounds", 5, *self.FLAGS, "--threads", 1, **way)
                rest = self.run_with("--rounds", 12, *self.FLAGS, "--resume", "--workers", 2, **way)
                self.assertEqual(untimed(rest), untimed(whole[5:]))

    def test_a_replay_takes_its_options_from_the_run_and_resumes_too(self):
        first = self.run_with("--rounds", 9, *self.FLAGS)
        shutil.move(self.folder / "run", self.folder / "first")
        self.run_with("--replay", "first", "--rounds", 4)
        done = self.call(*self.words("fedavg", LOCAL, "--replay", "first", "--resume"))
        self.assertIn(first[-1]["state_sha256"], done.stdout)
        self.assertIn("ends on the same state", done.stderr)
        other = self.call(*self.words("fedavg", "epochs=3", "--replay", "first"))
        self.assertIn("ends on another state", other.stderr)

    def test_a_replay_that_does_not_fit_is_refused(self):
        self.run_with("--rounds", 3, *self.FLAGS)
        text = (self.folder / "run/metrics.jsonl").read_text()
        for changed, flags, reason in [
            (text, ["--rounds", 4], "has 3 rounds"),
            (text, ["--buffer", 3], "had a --buffer of 2"),
            (text.replace('"place": ', '"place": 1'), [], "but this run has 6 clients"),
            (text.replace('"round": 1, "stale', '"round": 7, "stale'), [], "cannot have had"),
            (text.replace('"arrivals"', '"other"'), [], "not of a run with --buffer"),
            (text.split("\n", 1)[1], [], "lacks round 1"),
            (text[:-20], [], "line 3 cannot be read"),
            ("", [], "has no round"),
        ]:
            with self.subTest(reason):
                self.write("log/metrics.jsonl", changed)
                self.assert_stops(self.words("fedavg", LOCAL, "--replay", "log", *flags), reason)

    def test_a_damaged_earlier_state_and_other_options_are_not_resumed(self):
        self.run_with("--rounds", 5, *self.FLAGS)
        words = self.words("fedavg", LOCAL, "--rounds", 6, "--resume", *self.FLAGS)
        self.assert_stops([*words, "--concurrency", 3], "--concurrency is not what")
        next((self.folder / "run/earlier_states").iterdir()).write_bytes(b"x")
        self.assert_stops(words, "is damaged")


class RefusalsTest(Asynchronous):
    def test_what_cannot_be_made_right_is_refused(self):
        for options, flags, reason in [
            ("secure_bound=10", [], "a secure sum"),
            ("privacy=tb.privacy.dp_fedavg(1.0, 1.0, 0.5)", [], "the order of arrival"),
            ("attack=learning.little_is_enough(1)", [], "a step of 2 stages"),
            ("", ["--buffer", 7], "--buffer is 7, but the job has only 6 clients"),
            ("", ["--buffer", 0], "--buffer must be"),
            ("", ["--cohort", 2], "--cohort cannot go with --buffer"),
            ("", ["--speeds", "lognormal:nan"], "equal or lognormal:SIGMA"),
        ]:
            with self.subTest(reason):
                self.assert_stops(self.words("fedavg", options, "--buffer", 2, *flags), reason)
        self.assert_stops(self.words("fedavg", "", "--concurrency", 2), "needs --buffer")

    def test_a_step_of_ones_own_must_declare_its_updates(self):
        flags = ["--buffer", 1, "--rounds", 2]
        self.assert_stops(self.command(BY_HAND % "x - w", *flags, x=[2, 8]), "tb.staleness()")
        source = BY_HAND % "(x - w) / (1 + tb.staleness())" + (
            "@tb.computation\ndef evaluate(w):\n    return w\n"
        )
        self.assertEqual(self.last(source, *flags, x=[2, 8])["evaluation"], 2 + 8 / 2)
        self.assertEqual(self.last(source, x=[2, 8])["evaluation"], 5)

    def test_a_draw_that_would_decode_stale_updates_is_refused(self):
        source = (BY_HAND % "(x - w) / (1 + tb.staleness())").replace(
            "    each =",
            "    w = tb.federated_map(lambda w: w + tb.random.uniform(), w)\n    each =",
        )
        self.assert_stops(self.command(source, "--buffer", 1, x=[2, 8]), "an earlier round's draw")

    def test_a_run_without_a_clock_is_not_drawn_against_one(self):
        self.run_with()
        self.assert_stops(["report", "run", "--x-axis", "simulated_time"], "has no simulated time")

    def test_the_server_has_no_staleness(self):
        source = "@tb.computation\ndef main():\n    return tb.staleness()\n"
        self.assert_stops(self.command(source), "tb.staleness() has no value at the server")
