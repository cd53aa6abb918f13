"""When a run reports an epsilon, and by which accountant."""

import json
import math
import re

from fixture import Library

PRELUDE = """
from tributary import privacy
Rows = {"x": float64[None]}

def noisy(rows, noise=2.0, rate=1.0):
    return privacy.sum(rows["x"], 1.0, noise, rate)

def total(function, *values):
    return tb.federated_sum(tb.federated_map(function, *values))

def loss(w, batch):
    return tb.mean((w["w"] - batch["x"]) ** 2)
"""
MAIN = """
@tb.computation
def main(train: Clients[Rows], test: Clients[Rows]):
    %s
"""
LEARNING = """
initialize, step, evaluate = learning.fedavg({"w": tb.zeros((), float64)}, loss, Rows, privacy=%s)
"""
# The line that releases the rows has a comment.
EXACT = {
    "a mean": MAIN
    % """exact = analytics.mean(train["x"])  # here
    return privacy.mean(train["x"], (0, 9), 2.0), exact""",
    "a count": MAIN
    % """count = total(lambda rows: len(rows["x"]), train)  # here
    return total(noisy, train), count""",
    "a secure sum": MAIN
    % """sums = tb.federated_map(lambda rows: tb.sum(rows["x"]), train)  # here
    return total(noisy, train), tb.federated_secure_sum(sums, 1e4)""",
    "beside a sum over clients": MAIN
    % """sums = tb.federated_map(lambda rows: tb.sum(rows["x"]), train)  # here
    return privacy.sum(sums, 1.0, 2.0), tb.federated_sum(sums)""",
    "a print": MAIN
    % """def show(row):
        print(row["x"])  # here
        return row["x"][0]
    return total(lambda rows: privacy.sum(rows, 1.0, 2.0, each=show), train)""",
    "another name": MAIN
    % """exact = analytics.mean(test["x"])  # here
    return total(noisy, train), exact""",
    "a clip from another name": MAIN
    % """def local(rows, again):
        return privacy.sum(rows["x"], 1 + tb.sum(again["x"]), 2.0)  # here
    return total(local, train, test)""",
    "another entry point": """
@tb.computation
def initialize(train: Clients[Rows]):
    return total(lambda rows: tb.sum(rows["x"]), train)  # here

@tb.computation
def step(state, train: Clients[Rows]):
    return state, {"sum": total(noisy, train)}
""",
}


def gaussian_epsilon(noise, delta=1e-5):
    """Solves the formula of Balle and Wang (2018) by bisection."""

    def normal(x):
        return math.erfc(-x / math.sqrt(2)) / 2

    low, high = 0.0, 100.0
    for _ in range(60):
        e = (low + high) / 2
        found = normal(0.5 / noise - e * noise) - math.exp(e) * normal(-0.5 / noise - e * noise)
        low, high = (e, high) if found > delta else (low, e)
    return high


class Epsilon(Library):
    def setUp(self):
        super().setUp()
        self.write("rows.csv", "id,x\n" + "".join(f"p{i},{i % 9}\n" for i in range(60)))
        table = '[%s]\nfiles = "%s"\npartition = "iid:3"\n'
        self.write("same.toml", table % ("train", "rows.csv") + table % ("test", "./rows.csv"))
        table += 'split = { part = "%s", test = 0.3 }\n'
        parts = [table % (part, "rows.csv", part) for part in ["train", "test"]]
        self.write("parts.toml", "".join(parts))
        self.write("by.toml", "".join(part + 'by = "id"\n' for part in parts))

    def words(self, source, data, *flags):
        return self.command(PRELUDE + source, "--data", data, *flags)

    def reported(self, source, *flags, data="parts.toml"):
        done = self.call(*self.words(source, data, *flags))
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertNotIn("no epsilon", done.stderr)
        return float(re.findall(r'"epsilon": ([\d.]+)', done.stderr + done.stdout)[-1])

    def test_an_exact_release_withholds_epsilon_and_is_named(self):
        for name, source in EXACT.items():
            with self.subTest(name):
                words = self.words(source, "same.toml")
                line = (self.folder / "program.py").read_text().split("# here")[0].count("\n") + 1
                done = self.call(*words)
                self.assertEqual(done.returncode, 0, done.stderr)
                self.assertRegex(done.stderr, rf"program.py:{line}:\d+: no epsilon is reported")
                self.assertNotIn('"epsilon"', done.stdout + done.stderr)
                done = self.call(*words, "--epsilon", 100)
                self.assertEqual((done.returncode, done.stdout), (2, ""))
                self.assertRegex(done.stderr, rf"program.py:{line}:\d+: error\[privacy\]: --epsi")

    def test_evaluation_counts_only_if_it_reads_the_protected_rows(self):
        for privacy in ["privacy.dp_sgd(1.0, 2.0, 0.5)", "privacy.dp_fedavg(1.0, 2.0)"]:
            source = LEARNING % privacy
            for place in [[], ["--workers", 2]]:
                with self.subTest(privacy=privacy, place=place):
                    for data in ["parts.toml", "by.toml"]:
                        self.assertGreater(
                            self.reported(source, "--epsilon", 9, *place, data=data), 0
                        )
                    words = self.words(source, "same.toml", *place)
                    (line,) = self.lines(*words)
                    self.assertNotIn("privacy", line)
                    self.assertRegex(line["released_without_noise"], r"program.py:\d+:\d+$")
                    self.assert_stops(
                        [*words, "--epsilon", 9], "test has some of the rows of train"
                    )

    def test_a_resumed_run_and_its_report_have_no_epsilon_either(self):
        words = self.words(LEARNING % "privacy.dp_sgd(1.0, 2.0, 0.5)", "same.toml", "--out", "run")
        self.lines(*words)
        self.assert_stops([*words, "--resume", "--rounds", 2, "--epsilon", 9], "cannot be kept")
        (last,) = self.lines(*words, "--resume", "--rounds", 2)
        self.assertNotIn("privacy", last)
        # An earlier line has an epsilon if the site whose datasets overlap joined after it.
        first = {"round": 1, "privacy": {"epsilon": 1.5, "delta": 1e-5}}
        self.write("run/metrics.jsonl", f"{json.dumps(first)}\n{json.dumps(last)}\n")
        self.trib("report", "run")
        page = (self.folder / "run/report.html").read_text()
        self.assertNotIn("Privacy spent", page)
        self.assertIn(last["released_without_noise"], page)

    def test_two_names_for_rows_that_both_get_noise_add_up(self):
        source = MAIN % "return total(noisy, train), total(noisy, test)"
        found = self.reported(source, data="same.toml")
        self.assertAlmostEqual(found / gaussian_epsilon(2 / math.sqrt(2)), 1, delta=0.002)

    def test_noise_that_is_fixed_beforehand_gets_the_exact_epsilon(self):
        several = (
            MAIN % "return total(lambda r: noisy(r, 3.0) + noisy(r, tb.param('z', 4.0)), train)"
        )
        scheduled = """
@tb.computation
def initialize():
    return tb.federated_value(float64(1), tb.SERVER)

@tb.computation
def step(state, train: Clients[Rows]):
    def local(clip, rows):
        return privacy.sum(rows["x"], clip, 2.0 + tb.round_number())
    reached = total(local, tb.federated_broadcast(state), train)
    return tb.federated_map(lambda x: 1 + abs(x), reached), {}
"""
        for source, flags in [(several, []), (scheduled, ["--rounds", 2])]:
            found, exact = self.reported(source, *flags), gaussian_epsilon(2.4)
            self.assertTrue(exact <= found <= exact * 1.002, (found, exact))

    def test_noise_that_follows_a_result_gets_the_renyi_epsilon(self):
        words = "privacy", "--noise", 2, "--rate", 0.5, "--steps", 2, "--method", "rdp"
        expected = self.lines(*words)[0]["epsilon"]
        local = """def local(rows):
        first = noisy(rows, 2.0, 0.5)
        %s
    return total(local, train)"""
        for body in [
            local % "return noisy(rows, tb.where(first > 1e9, 9.0, 2.0), 0.5)",
            local % "return noisy(rows, 2.0, tb.where(first > 1e9, 1.0, 0.5))",
            local % "return first if first > 1e9 else noisy(rows, 2.0, 0.5)",
            local
            % """for _ in range(1 + int(first > 1e9)):
            first += noisy(rows, 2.0, 0.5)
        return first""",
            """first = total(lambda rows: noisy(rows, 2.0, 0.5), train)
    noise = tb.federated_map(lambda x: tb.where(x > 1e9, 9.0, 2.0), first)
    return total(lambda rows, z: noisy(rows, z, 0.5), train, tb.federated_broadcast(noise))""",
        ]:
            with self.subTest(body):
                self.assertAlmostEqual(self.reported(MAIN % body), expected, 5)
