"""Secure and private forms of the library, against loops in NumPy and against the plain forms."""

import json
import re

import numpy as np
from fixture import Library, floats, read_state

MODEL = """
from tributary import privacy
Rows = {"x": float64[None, 2], "y": float64[None]}
START = tb.asarray([0.5, -0.3], float64)

def loss(w, batch):
    return tb.mean((batch["x"] @ w - batch["y"]) ** 2) / 2
"""
START = np.array([0.5, -0.3])
PROCESS = (
    MODEL
    + 'initialize, step, evaluate = learning.%s({"w": START}, '
    + 'lambda w, b: loss(w["w"], b), Rows, %s)'
)
AT_CLIENTS = (
    MODEL
    + """
@tb.computation
def main(train: Clients[Rows]):
    return tb.federated_map(lambda rows: %s, train)
"""
)


def gradients(w, rows):
    return (rows["x"] @ w - rows["y"])[:, None] * rows["x"]


def clipped(vectors, clip):
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors * clip / np.maximum(lengths, clip)


class Privacy(Library):
    def setUp(self):
        super().setUp()
        self.clients = [
            {"x": self.random.normal(size=(n, 2)), "y": self.random.normal(size=n)}
            for n in [7, 12, 0, 30]
        ]

    def train(self, options, *flags, algorithm="fedavg", clients=None):
        data = dict.fromkeys(["train", "test"], clients or self.clients)
        source = PROCESS % (algorithm, options)
        lines = self.lines(*self.command(source, "--out", "run", *flags, **data))
        return read_state(self.folder / "run/state.safetensors")["weights.w"], lines

    def epsilon(self, noise, rate, steps, *flags):
        words = "privacy", "--noise", noise, "--rate", rate, "--steps", steps, *flags
        return self.lines(*words, "--method", "pld")[0]["epsilon"]

    def test_gradients_by_example_equal_a_loop(self):
        for size in ["", ", size=10"]:
            source = AT_CLIENTS % f"privacy.grad(loss, 0.7, 0.0, 1.0{size})(START, rows)"
            expected = [
                clipped(gradients(START, rows), 0.7).sum(0)
                / (10 if size else max(len(rows["y"]), 1))
                for rows in self.clients
            ]
            self.assert_close(self.last(source, train=self.clients), expected, 1e-7)

    def test_a_dense_layer_s_gradients_equal_a_loop_within_the_noise(self):
        source = """
def loss(w, batch):
    return tb.sum(tb.nn.linear(batch["x"], w) * batch["y"])

@tb.computation
def main(train: Clients[{"x": tb.float32[None, 3], "y": tb.float32[None, 2]}]):
    private = tb.privacy.grad(loss, 2.0, %s, 1.0, size=1)
    return tb.federated_sum(tb.federated_map(lambda rows: private(tb.ones((2, 3)), rows), train))
"""
        rows = {"x": self.random.normal(size=(700, 3)), "y": self.random.normal(size=(700, 2))}
        each = (rows["y"][:, :, None] * rows["x"][:, None]).reshape(-1, 6)
        for noise, tolerance in [(0.0, 1e-4), (0.01, 0.14)]:
            found = floats(self.last(source % noise, train=[rows]))
            np.testing.assert_allclose(found.ravel(), clipped(each, 2).sum(0), atol=tolerance)

    def test_a_unit_is_clipped_as_one(self):
        self.write("rows.csv", "Patient;a;b;y\nx;1;2;3\ny;0;1;1\n\n x ;4;0;2\n")
        table = '[train]\nfiles = "rows.csv"\nunit = "patient"\nfields = { x = ["a", "b"] }'
        source = AT_CLIENTS % 'privacy.sum(rows["x"], 2.0, 0.0)'
        result = self.last(source, "--data", self.write("d.toml", table))
        self.assert_close(result, [clipped(np.array([[5, 2], [0, 1]]), 2).sum(0)], 1e-7)
        spread = self.write("d.toml", table + '\npartition = "iid:3"')
        self.assert_stops(self.command(source, "--data", spread), "a unit belongs to one client")

    def test_a_split_keeps_a_unit_in_one_part(self):
        self.write("rows.csv", "who,y\n" + "".join(f"p{i % 10},{i}\n" for i in range(30)))
        table = '[%s]\nfiles = "rows.csv"\nunit = "who"\nsplit = { part = "%s", test = 0.3 }\n'
        parts = self.write("d.toml", table % ("train", "train") + table % ("test", "test"))
        source = """
@tb.computation
def main(train: Clients[{"y": int64[None]}], test: Clients[{"y": int64[None]}]):
    return train["y"], test["y"]
"""
        (train,), (test,) = self.last(source, "--data", parts)
        self.assertEqual(sorted(train + test), list(range(30)))
        self.assertEqual((len(test), len({y % 10 for y in test})), (9, 3))
        self.assertEqual(train, sorted(train))

    def test_a_run_and_its_explanation_say_what_the_noise_covers(self):
        may_fail = 'tb.ones(2)[tb.astype(rows["y"] > 0, int64)]'
        for summed, is_warned in [('rows["y"]', False), (may_fail, True)]:
            source = AT_CLIENTS % f"privacy.sum({summed}, 2.0, 1.5, 0.5)"
            done = self.call(*self.command(source, train=self.clients))
            self.assertEqual("epsilon does not cover" in done.stderr, is_warned, done.stderr)
            self.assertIn('"epsilon": ', done.stderr)
            self.assertIn("clip 2, rate 0.5, noise 1.5", self.trib("explain", "program.py"))

    def test_noise_has_its_deviation_and_ignores_the_seed(self):
        for call in [
            "privacy.sum(tb.federated_map(lambda r: tb.zeros(40_000), train), 2.0, 1.5)",
            "tb.federated_map(lambda r: privacy.sum(r, 2.0, 1.5, 1e-9, lambda r: tb.ones(10_000)),"
            " train)",
        ]:
            source = MODEL + f"@tb.computation\ndef main(train: Clients[Rows]):\n    return {call}"
            first, second = (floats(self.last(source, train=self.clients)).ravel() for _ in "12")
            self.assertAlmostEqual(first.std(), 3, delta=0.07)
            self.assertAlmostEqual(first.mean(), 0, delta=0.1)
            self.assertLess(abs(np.corrcoef(first, second)[0, 1]), 0.035)

    def test_a_sample_is_poisson_and_each_unit_draws_anew(self):
        rows = [{"x": np.zeros((200, 2)), "y": np.ones(200)}] * 2000
        sizes = floats(self.last(AT_CLIENTS % 'privacy.sum(rows["y"], 1.0, 0.0, 0.1)', train=rows))
        self.assertAlmostEqual(sizes.mean(), 20, delta=0.6)
        self.assertAlmostEqual(sizes.var(), 18, delta=3.6)
        coin = "privacy.sum(rows, 1.0, 0.0, each=lambda row: tb.random.uniform(()) < 0.5)"
        self.assertAlmostEqual(self.last(AT_CLIENTS % coin, train=rows[:1])[0], 100, delta=45)

    def test_dp_sgd_without_noise_follows_the_loop(self):
        clients = [rows for rows in self.clients if len(rows["y"])]
        ends = []
        for rows in clients:
            w = START
            for _ in range(3):
                w = w - 0.05 * clipped(gradients(w, rows), 0.5).mean(0)
            ends.append(w)
        expected = np.average(ends, 0, [len(rows["y"]) for rows in clients])
        for more in ["", ", secure_bound=1.0, preprocess=lambda rows: rows"]:
            options = "steps=3, privacy=privacy.dp_sgd(0.5, 0.0, 1.0)" + more
            self.assert_close(self.train(options, clients=clients)[0], expected, 1e-7)

    def test_dp_fedavg_without_noise_follows_the_loop(self):
        w, clip = START, 0.03
        for _ in range(3):
            updates = np.array(
                [0.05 * gradients(w, r).sum(0) / max(len(r["y"]), 1) for r in self.clients]
            )
            w = w - clipped(updates, clip).mean(0)
            unclipped = np.mean(np.linalg.norm(updates, axis=1) <= clip)
            clip *= np.exp(-0.2 * (unclipped - 0.9))
        for more in ["", ", secure_bound=1.0"]:
            options = "batch_size=None, privacy=privacy.dp_fedavg(0.03, 0.0, quantile=0.9)" + more
            reached, lines = self.train(options, "--rounds", 3)
            self.assert_close(reached, w, 1e-7)
            self.assertAlmostEqual(lines[-1]["metrics"]["unclipped"], unclipped)

    def test_each_round_prints_what_the_accountant_gives(self):
        for algorithm, options, steps in [
            ("fedavg", "epochs=2, privacy=privacy.dp_sgd(1.0, 1.2, 0.25)", 8),
            ("fedsgd", "privacy=privacy.dp_sgd(1.0, 1.2, 0.25, size=10)", 1),
            ("fedprox", "privacy=privacy.dp_fedavg(1.0, 1.2, 0.25, quantile=0.5)", 1),
        ]:
            flags = "--rounds", 3, "--delta", 1e-6, "--cohort", 3
            for line in self.train(options, *flags, algorithm=algorithm)[1]:
                expected = self.epsilon(1.2, 0.25, steps * line["round"], "--delta", 1e-6)
                self.assertAlmostEqual(line["privacy"]["epsilon"], expected, 6)
                self.assertEqual(line["privacy"]["delta"], 1e-6)
        self.assertIn("Privacy spent", (self.folder / "run/report.html").read_text())

    def test_a_run_stops_before_its_budget_and_resumes_with_its_account(self):
        options = "steps=2, privacy=privacy.dp_sgd(1.0, 2.0, 0.25)"
        limit = (self.epsilon(2, 0.25, 6) + self.epsilon(2, 0.25, 8)) / 2
        for resume in [[], ["--resume"]]:
            last = self.train(options, "--rounds", 9, "--epsilon", limit, *resume)[1][-1]
            self.assertEqual((last["round"], last["stopped_early"]), (3, True))
            self.assertIn("evaluation", last)
        last = self.train(options, "--rounds", 4, "--resume")[1][-1]
        self.assertAlmostEqual(last["privacy"]["epsilon"], self.epsilon(2, 0.25, 8), 6)

    def test_the_command_finds_the_noise(self):
        words = "privacy", "--epsilon", 2, "--rate", 0.01, "--steps", 500
        (found,) = self.lines(*words, "--method", "PLD")
        self.assertEqual(self.epsilon(found["noise"], 0.01, 500), found["epsilon"])
        self.assertAlmostEqual(found["epsilon"], 2, delta=0.01)
        self.assertGreater(self.lines(*words)[0]["noise"], 1.05 * found["noise"])
        self.assert_stops(["privacy", "--noise", 1, "--rate", 256], "--rate must be")

    def test_what_would_get_around_a_protection_is_refused(self):
        dp = "privacy=privacy.dp_sgd(1.0, 1.0, 0.5)"
        for algorithm, options, text in [
            ("scaffold", dp, "without noise"),
            ("fedavg", dp + ', preprocess=learning.standardize("x")', "fitted preprocess"),
            ("fedavg", "privacy=1.0", "privacy must be"),
            ("fedavg", 'privacy=privacy.dp_fedavg(1.0, 1.0), personal="w"', "with personal"),
            ("fedavg", "secure_bound=1.0, by_client=True", "by_client"),
            ("fedavg", "secure_bound=1.0, aggregator=learning.median()", "with median"),
            ("pooled", "secure_bound=1.0", "with pooled"),
        ]:
            self.assert_stops(self.command(PROCESS % (algorithm, options)), text)

    def test_secure_learning_matches_the_plain_and_releases_only_sums(self):
        for algorithm in ["fedavg", "scaffold"]:
            scaled = 'preprocess=learning.standardize("x"%s)'
            plain, plain_lines = self.train(scaled % "", "--rounds", 3, algorithm=algorithm)
            options = "secure_bound=1.0, " + scaled % ", secure_bound=9"
            hashes = set()
            for flags in [[], ["--quick-secure"], ["--subrounds", 1], ["--workers", 2]]:
                secure, lines = self.train(options, "--rounds", 3, *flags, algorithm=algorithm)
                hashes.add(lines[-1]["state_sha256"])
            self.assertEqual(len(hashes), 1)
            self.assert_close(secure, plain, 1e-6)
            for part in ["metrics", "evaluation"]:
                self.assertAlmostEqual(lines[-1][part]["loss"], plain_lines[-1][part]["loss"], 5)
            explained = self.trib("explain", "program.py")
            self.assertIn("returns masked", explained)
            self.assertNotIn("for merging", explained)

    def statistics(self, calls, *flags):
        source = f"""{MODEL}
@tb.computation
def main(train: Clients[Rows]):
    x, y = train["x"], train["y"]
    return {calls}
"""
        return self.last(source, *flags, train=self.clients)

    def test_secure_statistics_match_the_plain(self):
        self.clients[0]["x"][2, 1] = np.nan
        calls = """[
        analytics.describe(x@), analytics.mean(x@), analytics.missing(x@), analytics.median(y@),
        analytics.correlation(x, y@), analytics.histogram(y, 4, (-2, 2)@),
        analytics.linear_regression(x, y@),
        analytics.logistic_regression(x, tb.federated_map(lambda y: y > 0, y), iterations=8@)]"""

        def numbers(result):
            words = re.findall(r"[^][{},: ]+", json.dumps(result))
            return [float(word) for word in words if word[0] != '"']

        plain = numbers(self.statistics(calls.replace("@", "")))
        secure = numbers(self.statistics(calls.replace("@", ", secure_bound=100")))
        self.assert_close(secure, plain, 1e-6)
        self.assertNotIn("for merging", self.trib("explain", "program.py"))

    def test_private_statistics_without_noise_match_numpy(self):
        self.clients[0]["x"][2, 1] = np.nan
        x, y = (np.concatenate([rows[name] for rows in self.clients]) for name in "xy")
        for more in ["", ", secure=True"]:
            count, mean, histogram = self.statistics(
                f"privacy.count(x, 0.0{more}), privacy.mean(x, (-1, 1.5), 0.0{more}), "
                f"privacy.histogram(y, 0.0, 4, (-1, 1){more})"
            )
            self.assert_close(count, [49, 48], 1e-6)
            self.assert_close(mean, np.nanmean(x.clip(-1, 1.5), 0), 1e-6)
            self.assert_close(histogram["counts"], np.histogram(y, 4, (-1, 1))[0], 1e-6)
        self.assertIn("train leaves a client only with noise", self.trib("explain", "program.py"))

    def test_a_float32_that_is_an_edge_is_on_that_edge(self):
        source = """
@tb.computation
def main(x: Clients[float32[None]]):
    return tb.privacy.histogram(x, 0.0, [0.7, 0.9, 1.1]%s)["counts"]
"""
        self.assert_close(self.last(source % "", x=[[0.7, 0.9, 1.1]]), [1, 2], 1e-6)
        self.assert_stops(self.command(source % ", (0, 1)", x=[[1]]), "range has no effect")
