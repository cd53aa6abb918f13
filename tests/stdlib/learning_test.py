"""Three rounds of each optimiser and algorithm, against loops in NumPy that follow the papers."""

import math

import numpy as np
from fixture import floats, read_state
from regression import LOCAL, PROGRAM, RATE, START, Learning, descend, gradient, residuals


def sgd(momentum=0, decay=0, nesterov=False, rate=lambda t: 0.1):
    def rule(w, g, s, t):
        g = g + decay * w
        s["v"] = momentum * s.get("v", 0) + g
        return w - rate(t) * (g + momentum * s["v"] if nesterov else s["v"])

    return rule


def adam(coupled=0, decoupled=0, corrected=True):
    def rule(w, g, s, t):
        g = g + coupled * w
        s["m"] = 0.9 * s.get("m", 0) + 0.1 * g
        s["v"] = 0.999 * s.get("v", 0) + 0.001 * g**2
        m, v = (s["m"] / (1 - 0.9**t), s["v"] / (1 - 0.999**t)) if corrected else (s["m"], s["v"])
        return w * (1 - 0.1 * decoupled) - 0.1 * m / (np.sqrt(v) + 1e-8)

    return rule


def adagrad(w, g, s, t):
    s["v"] = s.get("v", 0) + g**2
    return w - 0.1 * g / (np.sqrt(s["v"]) + 1e-10)


def yogi(w, g, s, t):
    s["m"] = 0.9 * s.get("m", 0) + 0.1 * g
    v = s.get("v", 0.01)
    s["v"] = v - 0.01 * g**2 * np.sign(v - g**2)
    return w - 0.1 * s["m"] / (np.sqrt(s["v"]) + 1e-3)


def shorten(x, length):
    return x * min(1, length / np.linalg.norm(x))


OPTIMIZERS = {
    "sgd(0.1)": sgd(),
    "sgd(0.1, momentum=0.9, weight_decay=0.2)": sgd(0.9, 0.2),
    "sgd(0.1, momentum=0.9, nesterov=True)": sgd(0.9, nesterov=True),
    "adam(0.1, weight_decay=0.2)": adam(coupled=0.2),
    "adam(0.1, bias_correction=False)": adam(corrected=False),
    "adamw(0.1, weight_decay=0.2)": adam(decoupled=0.2),
    "adagrad(0.1)": adagrad,
    "yogi(0.1, initial=0.01)": yogi,
    "clipped(optim.sgd(0.1), norm=0.05)": lambda w, g, s, t: w - 0.1 * shorten(g, 0.05),
    "clipped(optim.sgd(0.1), value=0.05)": lambda w, g, s, t: w - 0.1 * g.clip(-0.05, 0.05),
}
SCHEDULES = {
    "exponential_decay(0.4, 0.5, every=2)": [0.4, 0.4, 0.2],
    "linear_decay(0.4, 4, final=0.2)": [0.4, 0.35, 0.3],
    "cosine_decay(0.4, 4)": [0.4, 0.2 + 0.2 / math.sqrt(2), 0.2],
    "warmup(optim.exponential_decay(0.4, 0.5), 2)": [0.2, 0.2, 0.1],
}


class OptimizerTest(Learning):
    def test_at_the_server(self):
        for text, rule in OPTIMIZERS.items():
            w, state = START, {}
            for t in (1, 2, 3):
                w = rule(w, self.average(self.updates(w)), state, t)
            with self.subTest(text):
                self.assert_close(
                    self.train("fedavg", f"{LOCAL}, server_optimizer=optim.{text}"), w
                )

    def test_at_the_clients_each_round_starts_afresh(self):
        def local(rule, w, rows):
            state = {}
            for t in (1, 2, 3):
                w = rule(w, gradient(w, rows), state, t)
            return w

        for text, rule in OPTIMIZERS.items():
            w = START
            for _ in range(3):
                w = self.average([local(rule, w, rows) for rows in self.clients])
            with self.subTest(text):
                options = f"batch_size=None, steps=3, client_optimizer=optim.{text}"
                self.assert_close(self.train("fedavg", options), w)

    def test_schedules_follow_the_round(self):
        for text, rates in SCHEDULES.items():
            w = START
            for rate in rates:
                w = w - rate * gradient(w, self.all)
            with self.subTest(text):
                options = f"batch_size=None, client_optimizer=optim.sgd(optim.{text})"
                self.assert_close(self.train("fedavg", options), w)


class AlgorithmTest(Learning):
    def test_fedsgd_descends_on_the_pooled_rows(self):
        w = START
        for _ in range(3):
            w = w - 0.1 * gradient(w, self.all)
        self.assert_close(self.train("fedsgd", "batch_size=4"), w)

    def test_fedprox(self):
        w = START
        for _ in range(3):
            w = self.average([descend(w, c, lambda y, w=w: 2 * (y - w)) for c in self.clients])
        self.assert_close(self.train("fedprox", LOCAL + ", mu=2"), w)

    def test_scaffold(self):
        w, c, own = START, np.zeros(3), np.zeros((5, 3))
        for _ in range(3):
            drifts = zip(self.clients, c - own, strict=True)
            reached = np.array([descend(w, rows, lambda _, d=d: d) for rows, d in drifts])
            moved = own - c + (w - reached) / (2 * RATE)
            w, c, own = self.average(reached), self.average(moved), moved
        self.assert_close(self.train("scaffold", LOCAL), w)

    def test_pooled(self):
        w = descend(descend(descend(START, self.all), self.all), self.all)
        self.assert_close(self.train("pooled", LOCAL), w)

    def test_pooled_keeps_the_servers_momentum(self):
        w, rule, state = START, sgd(0.9), {}
        for t in (1, 2, 3):
            w = rule(w, w - descend(w, self.all), state, t)
        options = LOCAL + ", server_optimizer=optim.sgd(0.1, momentum=0.9)"
        self.assert_close(self.train("pooled", options), w)

    def test_a_cohort_without_rows_changes_nothing(self):
        self.clients = []
        for aggregator in ["mean()", "median()", "quantized()"]:
            options = f"aggregator=learning.{aggregator}, server_optimizer=optim.adamw(0.1)"
            self.assert_close(self.train("fedavg", options), START, 0)

    def assert_personal(self, algorithm, options, shared):
        own = np.tile(START, (5, 1))
        for _ in range(3):
            own = np.array(list(map(descend, own, self.clients)))
            own[:, :shared] = self.average(own[:, :shared])
        w = self.train(algorithm, f"{LOCAL}, by_client=True, {options}")
        self.assert_close(w, own[0, :shared])
        losses = [np.mean(each**2) / 2 for each in map(residuals, own, self.clients)]
        evaluation = self.results[-1]["evaluation"]
        self.assert_close(evaluation["by_client"]["loss"], [*losses, np.nan])
        self.assert_close(evaluation["loss"], self.average(losses))

    def test_personal_weights_stay_with_their_client(self):
        self.assert_personal("fedavg", "personal='bias'", shared=2)

    def test_local_only(self):
        self.assert_personal("local_only", "", shared=0)

    def test_steps_go_on_into_the_next_epoch(self):
        self.clients = [{"x": np.ones((5, 2)), "y": np.zeros(5)}]
        for schedule, steps in [("steps=7", 7), ("epochs=2", 6)]:
            w = START
            for _ in range(steps):
                w = w - 0.05 * gradient(w, self.clients[0])
            self.assert_close(self.train("fedavg", f"batch_size=2, {schedule}", rounds=1), w)

    def test_standardize_uses_the_rows_of_all_clients(self):
        actual = self.train("fedavg", LOCAL + ", preprocess=learning.standardize('x')")
        for rows in self.clients:
            rows["x"] = (rows["x"] - self.all["x"].mean(axis=0)) / self.all["x"].std(axis=0)
        self.assert_close(actual, self.train("fedavg", LOCAL))

    def test_mistakes_are_named(self):
        for options, text in [
            ("personal='head'", "the weights are slope, bias"),
            ("epochs=1, steps=2", "not both"),
            ("preprocess=learning.standardize('z')", "no field 'z', only x, y"),
            ("lr=2", "no argument 'lr'"),
            ("aggregator=learning.median", "median()"),
            ("client_optimizer=optim.adam", "client_optimizer must be"),
            ("metrics=lambda w, batch: {'each': batch['y']}", "'each' must be one number"),
        ]:
            with self.subTest(options):
                self.assert_stops(self.words("fedavg", options), text)

    def test_an_argument_without_effect_is_refused(self):
        private = "privacy=tb.privacy.dp_sgd(1.0, 1.0, 0.5)"
        for algorithm, options, text in [
            ("fedavg", f"batch_size=32, {private}", "batch_size has no effect"),
            ("fedsgd", f"batch_size=8, {private}", "batch_size has no effect"),
            ("fedprox", f"train_metrics=True, {private}", "cannot be combined with train_metrics"),
            ("fedavg", "privacy=tb.privacy.dp_fedavg(1.0, 1.0, clip_rate=0.1)", "clip_rate has no"),
            ("pooled", "personal='bias'", "no effect in pooled"),
            ("pooled", "aggregator=learning.median()", "no effect in pooled"),
            ("local_only", "personal='bias'", "personal has no effect"),
            ("local_only", "aggregator=learning.median()", "aggregator has no effect"),
            ("local_only", "server_optimizer=optim.adam()", "server_optimizer has no effect"),
            ("fedavg", "personal='*', aggregator=learning.median()", "every weight is personal"),
            ("fedavg", "client_optimizer=optim.sgd(0.1, 0.0, nesterov=True)", "needs a momentum"),
            ("fedavg", "epochs=-1", "epochs cannot be negative"),
        ]:
            with self.subTest(options):
                self.assert_stops(self.words(algorithm, options), text)

    def test_none_is_accepted_wherever_it_is_the_default(self):
        names = "metrics preprocess server_optimizer aggregator personal secure_bound privacy"
        for algorithm in ["fedavg", "fedprox", "scaffold", "fedsgd", "pooled", "local_only"]:
            options = ", ".join(f"{name}=None" for name in names.split())
            self.assert_close(self.train(algorithm, options), self.train(algorithm, ""), 0)

    def test_personal_weights_are_not_tested_where_none_were_trained(self):
        empty = {"x": [], "y": []}
        data = {"train": [self.clients[0], empty], "test": [empty, self.clients[1]]}
        words = self.command(PROGRAM % ("local_only", ""), **data)
        self.assert_stops(words, "a split of the same clients", status=1)

    def test_thousands_of_small_tensors(self):
        source = """
START = {f"w{i}": tb.zeros(2) for i in range(2000)}
START.update({f"n{i}.running_mean": tb.zeros(2) for i in range(1000)})

def loss(w, batch):
    mean = tb.mean(batch["x"])
    value = sum(tb.sum((w[f"w{i}"] - i * mean) ** 2) for i in range(2000)) / 2
    return value, {name: x + mean if name[0] == "n" else x for name, x in w.items()}

initialize, step, evaluate = learning.fedavg(
    START, loss, {"x": float32[None]}, client_optimizer=optim.sgd(0.5))
"""
        data = [{"x": [1, 3]}]
        self.last(source, "--out", "run", train=data, test=data)
        state = read_state(self.folder / "run/state.safetensors")
        self.assert_close([state[f"weights.w{i}"][0] for i in range(2000)], np.arange(2000))
        self.assert_close(state["weights.n999.running_mean"], [2, 2])


class AggregatorTest(Learning):
    def test_each(self):
        for text, combine in {
            "mean(weighted=False)": lambda u: u.mean(axis=0),
            "clipped_mean(0.1)": lambda u: self.average([shorten(x, 0.1) for x in u]),
            "median()": lambda u: np.median(u, axis=0),
            "trimmed_mean(0.2)": lambda u: np.sort(u, axis=0)[1:-1].mean(axis=0),
            # One element or two are their own least and greatest, so nothing is lost.
            "quantized(2)": self.average,
        }.items():
            w = START
            for _ in range(3):
                w = w - combine(self.updates(w))
            with self.subTest(text):
                self.assert_close(self.train("fedavg", f"{LOCAL}, aggregator=learning.{text}"), w)

    def test_running_statistics_are_guarded_as_the_weights_are(self):
        source = """
def loss(w, batch):
    return tb.mean(w["w"] * batch["x"]), {**w, "kept": tb.mean(batch["x"]) * w["kept"]}

initialize, step, _ = learning.fedavg(
    {"w": float64(0), "kept": tb.asarray([1, 2, 4], float64)}, loss, {"x": float64[None]},
    aggregator=%s)
"""
        data = [{"x": [2]}, {"x": [3]}, {"x": [1000, 1000]}]
        start = np.array([1, 2, 4])
        for aggregator, factor in {
            "learning.median()": 3,
            "learning.trimmed_mean(0.4)": 3,
            "lambda changes, rows: learning.median()(changes, rows)": 3,
            "learning.clipped_mean(2 * 21**0.5)": (2 + 3 + 2 * 3) / 4,
            "learning.mean(weighted=False)": 1005 / 3,
            "learning.quantized(1)": 2005 / 4,
        }.items():
            with self.subTest(aggregator):
                self.last(source % aggregator, "--out", "run", train=data)
                kept = read_state(self.folder / "run/state.safetensors")["weights.kept"]
                self.assert_close(kept, factor * start)

    def test_scaffold_takes_no_aggregator_that_its_control_would_get_around(self):
        self.assert_stops(self.words("scaffold", "aggregator=learning.median()"), "control variate")

    def test_quantising_is_unbiased_and_sends_less(self):
        source = """
def loss(w, batch):
    return tb.sum(w["w"] * tb.linspace(0, 1, 1000))

initialize, step, evaluate = learning.fedavg(
    {"w": tb.zeros(1000)}, loss, {"x": float32[None]}, client_optimizer=optim.sgd(1.0),
    aggregator=learning.quantized(1))
"""
        data = [{"x": [0]}] * 400
        line = self.last(source, "--out", "run", train=data, test=data)
        errors = read_state(self.folder / "run/state.safetensors")["weights.w"]
        errors = errors + np.linspace(0, 1, 1000)
        # The mean of 400 coins has a deviation of at most 0.025.
        self.assertTrue(0.01 < errors.std() < 0.025, errors.std())
        self.assertLess(abs(errors.mean()), 0.003)
        self.assertLess(line["bytes"]["from_clients"], 400 * 250)


class MetricsTest(Learning):
    def test_ratios_come_from_pooled_counts(self):
        self.train("fedavg", "metrics=metrics", rounds=0)
        score, actual = residuals(START, self.all) + self.all["y"], self.all["y"] > 0
        hits = np.sum((score > 0) & actual)
        for name, expected in {
            "precision": hits / np.sum(score > 0),
            "recall": hits / np.sum(actual),
            "f1": 2 * hits / (np.sum(score > 0) + np.sum(actual)),
            "auc": np.mean(score[actual][:, None] > score[~actual]),
            "accuracy": np.mean((score > 0) == actual),
        }.items():
            found = self.results[0]["evaluation"][name]
            self.assert_close(found, expected, 0.005 if name == "auc" else 1e-9)

    def test_auc_tells_apart_small_probabilities_and_large_logits(self):
        score, actual = self.all["x"][:, 0], self.all["y"] > 0
        for text in ["nn.sigmoid(x - 10)", "nn.sigmoid(x + 10)", "300 * x"]:
            scored = text.replace("x", "batch['x'][:, 0]")
            metrics = f"lambda w, batch: dict(auc=learning.auc({scored}, batch['y'] > 0))"
            self.train("fedavg", f"metrics={metrics}", rounds=0)
            exact = np.mean(score[actual][:, None] > score[~actual])
            self.assertAlmostEqual(self.results[0]["evaluation"]["auc"], exact, delta=0.005)

    def test_auc_with_a_min_count_ties_each_run_of_a_clients_scores(self):
        auc = "learning.auc(batch['x'][:, 0], batch['y'] > 0, min_count=%d)"
        metrics = f"lambda w, batch: dict(few={auc % 2}, all={auc % 1000}, exact={auc % 1})"
        self.train("fedavg", f"metrics={metrics}", rounds=0)
        found = self.results[0]["evaluation"]
        self.assertAlmostEqual(found["few"], found["exact"], delta=0.03)
        self.assertNotAlmostEqual(found["all"], found["exact"], delta=0.03)

    def test_more_than_two_classes_fail(self):
        metrics = "lambda w, batch: dict(f1=learning.f1(batch['y'] > 0, batch['y'] * 0 + 2))"
        self.assert_stops(self.words("fedavg", f"metrics={metrics}"), "two classes", status=1)

    def test_a_column_is_not_compared_with_a_vector(self):
        scores = "batch['x'] @ w['slope'][:, None]"
        metrics = f"lambda w, batch: dict(a=tb.mean(({scores} > 0) == (batch['y'] > 0)))"
        self.assert_stops(self.words("fedavg", f"metrics={metrics}"), "bool[?,1] and bool[?]")

    def test_categories(self):
        source = """
@tb.computation
def main(x: string[None]):
    return learning.category_index(x, ["low", "high"])
"""
        self.assertEqual(self.last(source, x=["high", "low", "high"]), [1, 0, 1])
        self.assert_stops(self.command(source, x=["low", "Hihg"]), "'Hihg' is none", status=1)

    # A server rate that grows makes the loss fall, and then rise.
    OVERSHOOTS = LOCAL + ", server_optimizer=optim.sgd(lambda number: 1.0 * number**2)"

    def test_the_best_state_is_kept_and_patience_ends_the_run(self):
        flags = ["--rounds", 50, "--minimize", "loss", "--patience", 2]
        lines = self.lines(*self.words("fedavg", self.OVERSHOOTS, *flags))
        losses = floats([line["evaluation"]["loss"] for line in lines])
        self.assertEqual(len(lines), losses.argmin() + 3)
        self.assertTrue(lines[-1]["stopped_early"])
        self.assertEqual(lines[-1]["best"], {"round": losses.argmin() + 1, "value": losses.min()})
        self.assert_close(np.mean(residuals(self.weights("best"), self.all) ** 2) / 2, losses.min())

    def test_the_best_state_survives_a_resume(self):
        def run(*flags):
            self.trib(*self.words("fedavg", self.OVERSHOOTS, "--minimize", "loss", *flags))
            return self.weights("best")

        whole = run("--rounds", 7)
        run("--rounds", 6)
        self.assert_close(run("--rounds", 7, "--resume"), whole, 0)
        self.assertFalse(np.allclose(whole, self.weights("state")))

    def test_an_unknown_metric_is_refused(self):
        self.assert_stops(self.words("fedavg", "", "--maximize", "los"), "los", "loss")


class ErrorTest(Learning):
    def assert_opens_with(self, words, text, status):
        """The error shows the program's line that has `text`, and names the library once."""
        done = self.call(*words)
        self.assertEqual(done.returncode, status, done.stderr)
        lines = (self.folder / "program.py").read_text().splitlines()
        (number,) = [i + 1 for i, line in enumerate(lines) if text in line]
        self.assertRegex(done.stderr.splitlines()[0], rf"program.py:{number}:\d+: error")
        self.assertEqual(done.stderr.count("<tributary>"), 1, done.stderr)

    def test_a_refusal_inside_the_library(self):
        self.assert_opens_with(self.words("fedavg", "personal='head'"), "learning.fedavg", 2)
        source = (PROGRAM % ("fedavg", "")).replace("loss, Rows", "loss, 3")
        self.assert_opens_with(self.command(source), "learning.fedavg", 2)

    def test_a_failure_inside_the_library(self):
        for flags in [(), ("--workers", 2)]:
            words = self.words("fedavg", "secure_bound=1e-9", *flags)
            self.assert_opens_with(words, "learning.fedavg", 1)

    def test_a_failure_in_a_function_that_the_library_calls(self):
        metrics = "\nmetrics=lambda w, batch: dict(a=batch['y'][100])"
        self.assert_opens_with(self.words("fedavg", metrics), "[100]", 1)
