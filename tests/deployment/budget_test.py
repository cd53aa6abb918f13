"""A site whose policy gives its dataset a privacy budget."""

import sqlite3
from contextlib import closing

from fixture import ENDLESS, Deployment, read_lines

PRELUDE = """
from tributary import float32, privacy
Rows = {"age": int64[None]}

def loss(w, batch):
    return tb.mean((w - batch["age"] / 100) ** 2)

def noisy(x):
    return privacy.sum(x, clip=1.0, noise=2.0)
"""
HONEST = """
sgd = privacy.dp_sgd(clip=1.0, noise=2.0, rate=0.25)
_, learn, _ = tb.learning.fedavg(
    {"w": tb.zeros(())}, lambda w, b: loss(w["w"], b), Rows, steps=2, privacy=sgd
)
initialize = tb.learning.fedavg({"w": tb.zeros(())}, loss, Rows)[0]

@tb.computation
def step(state, heart: Clients[Rows]):
    return learn(state, heart)
"""
LOCAL = """
def local(rows):
    age = rows["age"]
    %s

@tb.computation
def main(heart: Clients[Rows]):
    return tb.federated_sum(tb.federated_map(local, heart))
"""
BOTH = """
@tb.computation
def main(heart: Clients[Rows], again: Clients[Rows]):
    count = tb.federated_sum(tb.federated_map(lambda rows: len(rows["age"]), again))  # leak
    return tb.federated_sum(tb.federated_map(lambda rows: noisy(rows["age"]), heart)), count
"""
# The line that leaks has a comment.
WAYS_AROUND = {
    "a raw metric": "return noisy(age) + tb.mean(age > 50)  # leak",
    "a branch": "if age[0] > 50:  # leak\n        return noisy(age)\n    return noisy(-age)",
    "a count": "return noisy(age), len(age)  # leak",
    "a division by the count": "return noisy(age) / len(age)  # leak",
    "one row in all": "return noisy(age * 0 + age[0])  # leak",
    "a captured dataset": (
        "return privacy.grad(lambda w, _: loss(w, rows), 1.0, 2.0, 0.5)(0.5, rows)  # leak"
    ),
    "neighbouring rows": "return noisy(tb.cumulative_sum(age))  # leak",
    "sorted rows": "return noisy(tb.sort(age))  # leak",
    "rows twice": "return noisy(tb.concat([age, age]))  # leak",
    "pairs of rows": "return noisy(age[:, None] * age[None, :] @ tb.ones_like(age))  # leak",
    "an assertion": "assert tb.all(age < 90)  # leak\n    return noisy(age)",
    "an index that fails": "return noisy(tb.ones(90)[age])  # leak",
    "a division that fails": "return noisy(1 // (age - 90))  # leak",
    "a shape that fails": "return noisy(age * tb.ones(3))  # leak",
    "a size that fails": (
        "wide = tb.broadcast_to(age[:, None, None], (len(age), 2**39, 0))  # leak\n"
        "    return noisy(tb.sum(wide, axis=(1, 2)))"
    ),
    "a reshape that fails": "return noisy(tb.reshape(age, (len(age), 2)))  # leak",
    "noise from the data": "return privacy.sum(age, 1.0, 2.0 + age[0])  # leak",
    "a number of steps": (
        "t = 0.0\n    for _ in range(len(age)):  # leak\n        t += 1.0\n"
        "    return noisy(age) * t"
    ),
    "a loop that never ends": (
        "def spin(row):\n        t = 0.0\n        while row[0] == 90:  # leak\n"
        "            t += 1.0\n        return t\n"
        "    return privacy.sum(age, 1.0, 2.0, each=spin)"
    ),
}
WHOLE_PROGRAMS = {
    "client state": """
@tb.computation
def initialize(heart: Clients[Rows]):
    return tb.federated_map(lambda rows: rows["age"], heart)  # leak

@tb.computation
def step(state):
    return state, {"sum": tb.federated_sum(tb.federated_map(tb.sum, state))}
""",
    "noise at the server": """
@tb.computation
def main(heart: Clients[Rows]):
    return privacy.sum(heart, 1.0, 2.0, each=lambda rows: tb.sum(rows["age"]))  # leak
""",
    "a secure sum": """
@tb.computation
def main(heart: Clients[Rows]):
    return tb.federated_secure_sum(heart["age"], 200)  # leak
""",
}


class Budgets(Deployment):
    def setUp(self):
        super().setUp()
        self.cluster.start_server()

    def site(self, budget, *flags):
        policy = self.cluster.write("policy.toml", f'approved = "*"\nepsilon = {budget}')
        return self.hospital("zurich", [30, 50, 90], "--policy", policy, *flags)

    def submit(self, source, *flags, **options):
        return self.ask("run", self.program(PRELUDE + source), *flags, **options)

    def divided_site(self, rules, keys, *flags, name="zurich"):
        """A site whose datasets `heart` and `again` both have these keys, and the same file."""
        self.cluster.write("heart.csv", "id,age\n" + "".join(f"p{i},{i}\n" for i in range(80)))
        tables = "".join(f'[{each}]\nfiles = "heart.csv"\n{keys}\n' for each in ["heart", "again"])
        policy = self.cluster.write("policy.toml", f'approved = "*"\n{rules}')
        data = self.cluster.write("heart.toml", tables)
        site = self.cluster.start_worker(name, "--data", data, "--policy", policy, *flags)
        site.await_text("connected to")
        return site

    def epsilon(self, steps, rate=0.25, method="rdp"):
        words = "--noise", 2, "--rate", rate, "--steps", steps, "--method", method
        run = self.trib("privacy", *words)
        return run.finish()[0]["epsilon"]

    def charged(self):
        with closing(sqlite3.connect(self.folder / "sites/zurich/ledger.sqlite")) as ledger:
            return ledger.execute("SELECT TOTAL(steps) FROM charges").fetchone()[0]

    def test_jobs_analysts_and_restarts_share_one_budget(self):
        budget = f"epsilon = {{ heart = {(self.epsilon(12) + self.epsilon(13)) / 2} }}"
        keys = 'partition = "iid:2"\nby = "id"'
        site = self.divided_site(budget, keys)
        lines = self.submit(HONEST, "--rounds", 2).finish()
        self.assertAlmostEqual(lines[-1]["privacy"]["epsilon"], self.epsilon(4, method="pld"), 6)
        self.submit(HONEST, "--rounds", 2, analyst="another").finish()
        site.kill()
        self.divided_site(budget, keys)
        run = self.submit(HONEST, "--rounds", 5)
        self.assert_refused(run, "(epsilon)", "heart has spent")
        self.assert_rounds(run.results, 2)
        self.assertEqual(self.charged(), 12)
        audit = read_lines(self.folder / "sites/zurich/audit.jsonl")
        spent = [entry["epsilon"]["heart"] for entry in audit if "epsilon" in entry]
        self.assertAlmostEqual(spent[-1], self.epsilon(12), 4)

    def test_a_crash_loses_no_charge(self):
        site = self.site(1e8)
        run = self.submit(HONEST, *ENDLESS)
        for _ in range(3):
            run.await_results(5)
            site.kill()
            self.assertGreaterEqual(self.charged(), 2 * len(run.results))
            site = self.site(1e8)

    def test_an_attempt_that_fails_is_charged(self):
        self.site(100)
        self.assert_fails(self.submit(LOCAL % "assert noisy(age) > 1e9\n    return 1"), "assert")
        self.assertEqual(self.charged(), 1)
        last = read_lines(self.folder / "sites/zurich/audit.jsonl")[-1]
        self.assertEqual(last["event"], "failed")
        self.assertAlmostEqual(last["epsilon"]["heart"], self.epsilon(1, 1), 4)

    def test_each_way_around_is_refused_at_its_line(self):
        self.site(100)
        programs = {name: LOCAL % body for name, body in WAYS_AROUND.items()} | WHOLE_PROGRAMS
        for name, source in programs.items():
            with self.subTest(name):
                run = self.submit(source)
                before = (self.folder / "program.py").read_text().split("# leak")[0]
                self.assert_refused(run, "error[privacy]")
                line = before.count("\n") + 1
                self.assertRegex(run.log, rf"program.py:{line}:\d+: error")
        self.assertEqual(self.charged(), 0)

    def test_what_only_a_run_or_a_type_would_show_is_refused(self):
        self.site(100)
        fixed = (LOCAL % "return noisy(age)").replace("[Rows]", '[{"age": int64[3]}]')
        self.assert_refused(self.submit(fixed), "tests how many rows")
        self.assert_refused(
            self.submit(LOCAL % "return privacy.sum(age, 1.0, 0.0)"), "would pass it"
        )

    def test_a_unit_that_fails_counts_as_zero_and_only_the_site_knows(self):
        site = self.site(1e8)
        body = "return privacy.sum(age, 1.0, 0.001, each=lambda row: tb.ones(60)[row[0]])"
        run = self.submit(LOCAL % body)
        self.assertAlmostEqual(run.finish()[0], 2, delta=0.01)
        site.await_text("a unit counts as zero")
        self.assertNotIn("index", run.log)

    def test_clients_that_the_values_decide_are_refused(self):
        self.site(100, "--partition", "column:age")
        self.assert_refused(self.submit(LOCAL % "return noisy(age)"), "may not look at its values")

    def test_private_sums_need_a_division_that_follows_an_id(self):
        split = 'split = { part = "train", test = 0.2 }'
        for keys, is_refused in [
            (split, True),
            ('partition = "iid:2"', True),
            ('partition = "shards:2:2:age"', True),
            (f'{split}\npartition = "iid:2"\nby = "id"', False),
        ]:
            with self.subTest(keys):
                site = self.divided_site("", keys)
                run = self.submit(LOCAL % "return noisy(age)")
                if is_refused:
                    self.assert_refused(run, "divided at random", 'by = "COLUMN"')
                    run = self.submit(LOCAL % "return len(age)")
                run.finish()
                site.kill()

    def test_no_epsilon_is_given_beside_an_exact_result_of_the_same_file(self):
        line = ("import\nimport\n" + PRELUDE + BOTH).split("# leak")[0].count("\n") + 1
        self.divided_site("", "")
        for flags in [[], ["--data", self.folder / "heart.toml"]]:
            with self.subTest(flags):
                run = self.submit(BOTH, *flags)
                self.assertEqual(run.finish()[0][1], 80)
                self.assertRegex(run.log, rf"program.py:{line}:\d+: no epsilon is reported")
                self.assertNotIn('"epsilon"', run.log)
                run = self.submit(BOTH, *flags, "--epsilon", 9)
                self.assert_refused(run, "again has some of the rows of heart")

    def test_a_budget_that_could_not_be_kept_stops_the_worker(self):
        data = "--data", f"heart={self.cluster.write('a.csv', 'age')}"
        for rules, text in [
            ("epsilon = { haert = 1 }", "did you mean 'heart'"),
            ("epsilon = 0", "epsilon must be a positive number"),
            ("delta = 1e-6", "without its epsilon"),
            ("min_sites = 3", "give peers too"),
        ]:
            policy = self.cluster.write("policy.toml", rules)
            self.assert_refused(self.cluster.start_worker("a", *data, "--policy", policy), text)
        self.cluster.write("policy.toml", "epsilon = 1")
        worker = self.cluster.commands / "trib-worker", "--server", self.cluster.address
        tls = "--tls", self.cluster.credentials("a", "worker")
        self.assert_refused(self.cluster.start(*worker, *tls, *data, "--policy", policy), "--state")
