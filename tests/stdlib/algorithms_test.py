"""The algorithms, hooks and parts, against rounds in NumPy that follow the papers."""

import numpy as np
from fixture import floats, read_state
from regression import LOCAL, PROGRAM, RATE, START, Learning, descend, gradient, residuals

SCALAR = """
def loss(w, batch):
    return tb.mean((w["a"] - batch["y"]) ** 2) / 2

initialize, step, evaluate = learning.%s({"a": float64(0)}, loss, {"y": float64[None]}, %s)
"""


class Scalar(Learning):
    def reach(self, algorithm, options, clients, *flags):
        data = [{"y": y} for y in clients]
        self.last(SCALAR % (algorithm, options), "--out", "run", *flags, train=data, test=data)
        return read_state(self.folder / "run/state.safetensors")["weights.a"]


class FedNovaTest(Scalar):
    def test_each_update_is_divided_by_its_effective_steps(self):
        clients = [[4.0], [8.0] * 3, [-2.0] * 6]
        rows = np.array([len(y) for y in clients])
        for momentum in [0, 0.9]:
            w = 0.0
            for _ in range(3):
                updates = []
                for y in clients:
                    x, v = w, 0
                    for value in y:
                        v = momentum * v + x - value
                        x -= 0.1 * v
                    updates.append(w - x)
                a = (rows - momentum * (1 - momentum**rows) / (1 - momentum)) / (1 - momentum)
                w -= np.average(a, weights=rows) * np.average(updates / a, weights=rows)
            options = f"batch_size=1, client_optimizer=optim.sgd(0.1, {momentum})"
            for more in ["", ", secure_bound=100"]:
                with self.subTest(momentum=momentum, more=more):
                    ours = self.reach("fednova", options + more, [*clients, []], "--rounds", 3)
                    self.assert_close(ours, w, 1e-7)

    def test_equal_steps_give_fedavg(self):
        self.assert_close(self.train("fednova", LOCAL), self.train("fedavg", LOCAL))


class FedDynTest(Scalar):
    def test_rounds(self):
        alpha, population = 0.3, len(self.clients) + 1
        w, h, g = START, 0, np.zeros((len(self.clients), 3))
        for _ in range(3):
            ends = np.array(
                [
                    descend(w, rows, lambda x, w=w, own=own: alpha * (x - w) - own)
                    for rows, own in zip(self.clients, g, strict=True)
                ]
            )
            g = g - alpha * (ends - w)
            h = h - alpha / population * (ends - w).sum(axis=0)
            w = ends.mean(axis=0) - h / alpha
        self.assert_close(self.train("feddyn", f"{LOCAL}, alpha={alpha}"), w)

    def test_it_reaches_the_pooled_optimum_where_fedavg_does_not(self):
        self.clients = [{key: rows[key][:3] for key in "xy"} for rows in self.clients]
        x, y = (np.concatenate([rows[key] for rows in self.clients]) for key in "xy")
        best = np.linalg.lstsq(np.column_stack([x, np.ones(len(x))]), y, rcond=None)[0]
        options = "batch_size=None, epochs=30, client_optimizer=optim.sgd(0.1)"
        self.assert_close(self.train("feddyn", options + ", alpha=0.5", 150), best, 1e-6)
        self.assertGreater(abs(self.train("fedavg", options, 150) - best).max(), 0.01)


class DittoTest(Learning):
    def test_the_server_runs_fedavg_and_each_client_is_tested_on_its_own_model(self):
        w, own = START, [START] * len(self.clients)
        for _ in range(3):
            own = [
                descend(v, rows, lambda x, w=w: 0.7 * (x - w))
                for v, rows in zip(own, self.clients, strict=True)
            ]
            w = w - self.average(self.updates(w))
        self.assert_close(self.train("ditto", f"{LOCAL}, pull=0.7"), w)
        losses = [
            np.mean(residuals(*pair) ** 2) / 2 for pair in zip(own, self.clients, strict=True)
        ]
        self.assert_close(self.results[-1]["evaluation"]["loss"], self.average(losses))

    def test_no_pull_is_local_training(self):
        self.train("ditto", f"{LOCAL}, pull=0")
        ours = self.results[-1]["evaluation"]["loss"]
        self.train("local_only", LOCAL)
        self.assert_close(ours, self.results[-1]["evaluation"]["loss"])


class KeptOptimizerTest(Learning):
    def test_diloco_carries_adam_and_its_schedule_across_rounds(self):
        w, velocity = START, 0
        states = [{"m": 0, "v": 0, "t": 0} for _ in self.clients]
        for _ in range(3):
            updates = []
            for rows, s in zip(self.clients, states, strict=True):
                x = w
                for _ in range(4):
                    g, s["t"] = gradient(x, rows), s["t"] + 1
                    rate = 0.05 * min(s["t"] / 6, 1)
                    s["m"], s["v"] = 0.9 * s["m"] + 0.1 * g, 0.999 * s["v"] + 0.001 * g**2
                    m, v = s["m"] / (1 - 0.9 ** s["t"]), s["v"] / (1 - 0.999 ** s["t"])
                    x = x * (1 - rate * 0.01) - rate * m / (np.sqrt(v) + 1e-8)
                updates.append(w - x)
            velocity = 0.9 * velocity + self.average(updates)
            w = w - 0.7 * (self.average(updates) + 0.9 * velocity)
        optimizer = "optim.adamw(optim.by_step(optim.warmup(0.05, 6)))"
        self.assert_close(
            self.train("diloco", f"batch_size=None, steps=4, client_optimizer={optimizer}"), w
        )

    def test_a_schedule_of_steps_starts_again_unless_the_optimiser_is_kept(self):
        optimizer = "optim.sgd(optim.by_step(lambda step: 0.1 / step))"
        for keeps in [False, True]:
            w = START
            for done in [0, 2, 4]:
                ends = []
                for rows in self.clients:
                    x = w
                    for step in [1, 2]:
                        x = x - 0.1 / (step + done * keeps) * gradient(x, rows)
                    ends.append(x)
                w = self.average(ends)
            options = f"batch_size=None, epochs=2, client_optimizer={optimizer}"
            self.assert_close(self.train("fedavg", f"{options}, keep_optimizer={keeps}"), w)


class HooksTest(Learning):
    def test_a_regularizer_can_be_fedprox_and_is_not_reported(self):
        square = "sum(tb.sum((w[k] - start[k]) ** 2) for k in w)"
        for more in [LOCAL, "steps=2, privacy=tb.privacy.dp_sgd(1e3, 0.0, 1.0, size=7)"]:
            ours = self.train(
                "fedavg", f"{more}, regularizer=lambda w, start, own, b: {square} / 4"
            )
            if more == LOCAL:
                metrics = self.results[-1]["metrics"]
                self.assert_close(ours, self.train("fedprox", f"{more}, mu=0.5"))
                self.assert_close(metrics["loss"], self.results[-1]["metrics"]["loss"])
            else:
                self.assertGreater(abs(ours - self.train("fedavg", more)).max(), 1e-4)

    def test_a_client_keeps_a_state_of_its_own(self):
        w, lasts = START, [START] * len(self.clients)
        for _ in range(3):
            lasts = [
                descend(w, rows, lambda x, last=last: x - last)
                for rows, last in zip(self.clients, lasts, strict=True)
            ]
            w = self.average(lasts)
        options = """client_state=lambda w: w, update_state=lambda own, start, end: end,
            regularizer=lambda w, _, own, b: sum(tb.sum((w[k] - own[k]) ** 2) for k in w) / 2"""
        self.assert_close(self.train("fedavg", f"{LOCAL}, {options}"), w)

    def test_augmentation_is_for_training_only(self):
        ours = self.train("fedavg", LOCAL + ", augment=lambda b: {**b, 'y': b['y'] + 5}")
        loss = self.results[-1]["evaluation"]["loss"]
        self.assert_close(loss, np.mean(residuals(ours, self.all) ** 2) / 2)
        for rows in self.clients:
            rows["y"] = rows["y"] + 5
        self.assert_close(ours, self.train("fedavg", LOCAL))

    def test_each_model_is_evaluated_on_each_clients_rows(self):
        def matrix(models):
            return [
                [*(np.mean(residuals(w, rows) ** 2) / 2 for rows in self.clients), np.nan]
                for w in models
            ]

        options = f"{LOCAL}, metrics=metrics, cross_evaluate=True"
        self.train("local_only", options, 1)
        ours = self.results[-1]["evaluation"]["cross"]
        models = [*(descend(START, rows) for rows in self.clients), START]
        self.assert_close(ours["loss"], matrix(models))
        by_client = self.results[-1]["evaluation"]["by_client"]
        self.assert_close(np.diag(floats(ours["auc"])), floats(by_client["auc"]))
        self.assertIn("model of", (self.folder / "run/report.html").read_text())

        w = self.train("fedavg", options, 1)
        models = [*(descend(w, rows) for rows in self.clients), w]
        self.assert_close(self.results[-1]["evaluation"]["cross"]["loss"], matrix(models))


class PartsTest(Learning):
    def process(self, parts, definitions=""):
        source = PROGRAM.replace("initialize,", definitions + "\ninitialize,", 1)
        data = [*self.clients, {"x": [], "y": []}]
        return self.command(
            source % ("process", parts), "--out", "run", "--rounds", 3, train=data, test=data
        )

    def test_each_part_has_a_state_of_its_own(self):
        definitions = f"""
def zeros(w):
    return tb.tree_map(tb.zeros_like, w)

def look_ahead(state):
    weights = tb.tree_map(lambda w, m: w - m / 2, state["weights"], state["last"])
    return {{"weights": weights, "scale": 1 / (state["sent"] + 1)}}, {{"sent": state["sent"] + 1}}

def after(task, work):
    scaled = tb.tree_map(lambda x: x * task.sent["scale"] * task.own["visits"], work.update)
    work = work._replace(update=scaled)
    return work.keeping(visits=task.own["visits"] + 1).adding(seen=work.rows)

def smooth(cohort, state):
    between = lambda a, b: tb.tree_map(lambda x, y: (x + y) / 2, a, b)
    mean = tb.federated_map(between, cohort.mean(), state["smooth"])
    return mean, {{"smooth": mean}}

def remember(state, update, totals):
    return update, {{"last": update, "seen": state["seen"] + totals["seen"]}}

send = learning.Send(look_ahead, lambda w: {{"sent": 0}})
client = learning.local_training(None, 2, optimizer=optim.sgd({RATE}))
client = client.extend(after=after, init=lambda w: {{"visits": 2}})
aggregator = learning.Aggregator(smooth, lambda w: {{"smooth": zeros(w)}}, terms=())
server = learning.server_step().extend(remember, lambda w: {{"last": zeros(w), "seen": 0}})
"""
        w, last = START, 0 * START
        for t in (1, 2, 3):
            last = (last + self.average(self.updates(w - last / 2)) / t * (t + 1)) / 2
            w = w - last
        parts = "send=send, client=client, aggregator=aggregator, server=server"
        for more in ["", ", secure_bound=100"]:
            self.trib(*self.process(parts + more, definitions))
            self.assert_close(self.weights("state"), w, 1e-6)
            state = read_state(self.folder / "run/state.safetensors")
            self.assertEqual((state["sent"], state["seen"]), (3, 3 * sum(self.sizes)))

    def test_the_defaults_are_fedavg(self):
        self.trib(*self.process(""))
        self.assert_close(self.weights("state"), self.train("fedavg", ""), 0)

    def test_parts_are_refused_by_what_they_declare(self):
        by_client = "privacy=tb.privacy.dp_fedavg(1.0, 1.0)"
        for algorithm, options, texts in [
            ("fednova", "aggregator=learning.krum(1)", ["krum cannot be combined with fednova"]),
            ("feddyn", "aggregator=learning.mean()", ["feddyn cannot", "weighs the clients"]),
            ("fednova", "keep_optimizer=True", ["fednova cannot be combined with keep_optimizer"]),
            ("fedavg", "compress=learning.top_k(0.5), secure_bound=1", ["with compress"]),
            ("fedavg", "aggregator=learning.bulyan(0), secure_bound=1", ["with bulyan"]),
            ("fedavg", "aggregator=lambda u, n: tb.federated_max(u), secure_bound=1", ["this agg"]),
            ("fedavg", "aggregator=lambda u, n: u, compress=learning.top_k(0.5)", ["decoded"]),
            ("fedavg", "cross_evaluate=True, secure_bound=1", ["with cross_evaluate"]),
            ("fedavg", "attack=learning.little_is_enough(1), " + by_client, ["little_is_enough"]),
            ("ditto", by_client, ["dp_fedavg cannot be combined with ditto"]),
            ("fedsgd", "keep_optimizer=True", ["optimiser"]),
            ("fedsgd", "personal='bias'", ["takes no steps"]),
            ("pooled", "attack=learning.noise(1)", ["no effect in pooled"]),
            ("local_only", "compress=learning.quantized()", ["every weight is personal"]),
            ("fedavg", "update_state=lambda own, start, end: own", ["needs client_state"]),
            ("fedavg", "compress=learning.top_k", ["compress must be"]),
            ("fedavg", "attack=learning.noise", ["attack must be"]),
            ("process", "client=learning.local_training", ["client must be a Client"]),
        ]:
            with self.subTest(options):
                self.assert_stops(self.words(algorithm, options), *texts)

    def test_what_a_part_does_not_declare_is_found(self):
        plain = "learning.local_training().extend"
        adds = f"client={plain}(after=lambda task, work: work.adding(n=1))"
        keeps = f"client={plain}(init=lambda w: {{'n': 0}})"
        refuses = "learning.declare('mine', refuses={'is noisy': 'it is shy'})"
        needs = "learning.declare('mine', needs={'is noisy': 'it is bored'})"
        noisy = "send=learning.send_state()._replace(terms=learning.declare('loud', 'is noisy'))"
        for parts, text in [
            (f"{adds}, aggregator=learning.median()", "which sends sums beside the update"),
            (f"{keeps}, privacy=tb.privacy.dp_fedavg(1.0, 1.0)", "which keeps a state"),
            (f"client={plain}(terms={refuses}), {noisy}", "with loud, which is noisy: it is shy"),
            (f"client={plain}(terms={needs})", "mine needs a part which is noisy: it is bored"),
            (f"client={plain}(after=lambda t, work: work.keeping(m=1))", "no part's init makes it"),
            ("send=learning.Send(None, lambda w: {'optimizer': 1})", "state named 'optimizer'"),
        ]:
            with self.subTest(parts):
                self.assert_stops(self.process(parts), text)
        self.trib(*self.process(f"client={plain}(terms={needs}), {noisy}"))

    def test_what_a_part_returns_is_checked(self):
        plain = "client=learning.local_training().extend"
        sends = plain + "(after=lambda task, work: work._replace(update=%s))"
        steps = "server=learning.server_step().extend(lambda state, update, totals: %s)"
        combines = "aggregator=learning.Aggregator(lambda cohort, state: %s, terms=())"
        for parts, text in [
            (sends % "{'all': work.update}", "has 'all', but must be a flat dict of slope, bias"),
            (sends % "{'bias': work.update['bias']}", "a client's update lacks 'slope'"),
            (sends % "{**work.update, 'slope': tb.zeros(1)}", "has the shape (1,), but"),
            (plain + "(lambda task: None)", "must return the task"),
            (plain + "(after=lambda task, work: None)", "must return the work"),
            (steps % "update", "must return two values"),
            (steps % "({'all': update}, {})", "has 'all'"),
            ("server=learning.Server(lambda s, u, t: {'weights': {'w': u}})", "has 'w'"),
            (combines % "({'all': cohort.mean()}, {})", "the aggregator's update has 'all'"),
            (
                combines % "(tb.federated_mean(cohort.updates), {})" + ", secure_bound=1",
                "only through cohort.mean",
            ),
        ]:
            with self.subTest(parts):
                self.assert_stops(self.process(parts), text)

    def test_a_part_sees_the_keys_of_the_servers_weights(self):
        definitions = """
def before(task):
    return task.corrected(lambda name, _: task.own["last"][name])

def after(task, work):
    assert list(work.update) == ["slope"]
    return work.keeping(last=work.update)

init = lambda w: {"last": tb.tree_map(tb.zeros_like, w)}
client = learning.local_training().extend(before, after, init)
"""
        self.trib(*self.process("client=client, personal='bias'", definitions))
        self.assertEqual(len(self.weights("state")), 2)

    def test_a_mean_takes_values_of_the_server_and_ignores_clients_without_rows(self):
        definitions = f"""
def vote(update, w):
    length = tb.linalg.vector_norm(tb.tree_ravel(update)[0])
    return {{k: (x / length + w["bias"], x > 0) for k, x in update.items()}}

def combine(cohort, state):
    votes = cohort.mean(vote, given=[state["weights"]])
    return tb.federated_map(lambda v: {{k: (x + y) / 10 for k, (x, y) in v.items()}}, votes), {{}}

client = learning.local_training(None, 2, optimizer=optim.sgd({RATE}))
aggregator = learning.Aggregator(combine, terms=())
"""
        w = START
        for _ in range(3):
            u = self.updates(w)
            w = w - self.average(u / np.linalg.norm(u, axis=1)[:, None] + w[2] + (u > 0)) / 10
        for more in ["", ", secure_bound=10", ", compress=learning.top_k(1.0)"]:
            with self.subTest(more):
                self.trib(*self.process("client=client, aggregator=aggregator" + more, definitions))
                self.assert_close(self.weights("state"), w, 1e-6)

    def test_a_compressor_may_decode_to_another_dtype(self):
        encode = "lambda u: tb.tree_map(lambda x: x > 0, u)"
        decode = "lambda m, _: tb.tree_map(lambda x: tb.where(x, float32(0.5), -0.5), m)"
        ours = self.train("fedavg", f"{LOCAL}, compress=learning.Compressor({encode}, {decode})", 1)
        self.assert_close(ours, START - self.average(np.sign(self.updates(START)) / 2))

    def test_hooks_and_algorithms_keep_their_privacy(self):
        private = "steps=2, privacy=tb.privacy.dp_sgd(1.0, 1.0, 0.5)"
        for algorithm, options in [
            ("feddyn", ""),
            ("fednova", ""),
            ("fedavg", "keep_optimizer=True, client_optimizer=optim.adam(), "),
            ("fedavg", "compress=learning.top_k(0.5), attack=learning.sign_flip(1), "),
            ("fedavg", "augment=lambda b: {**b, 'x': b['x'] + tb.random.normal(b['x'].shape)}, "),
        ]:
            with self.subTest(algorithm=algorithm, options=options):
                source = (PROGRAM % (algorithm, options + private)).replace(", evaluate", ", _")
                line = self.last(source, "--rounds", 2, train=self.clients)
                self.assertGreater(line["privacy"]["epsilon"], 0)

    def test_running_statistics_pass_through_every_stateful_part(self):
        source = """
def loss(w, batch):
    return tb.mean(w["w"] * batch["x"]), {**w, "kept": tb.mean(batch["x"]) + w["kept"] * 0}

initialize, step, _ = learning.%s(
    {"w": float64(0), "kept": float64(1)}, loss, {"x": float64[None]}, %s)
"""
        data = [{"x": [2]}, {"x": [3]}, {"x": [10]}]
        for algorithm, options, kept in [
            ("feddyn", "", 5),
            ("ditto", "", 5),
            ("fednova", "", 5),
            ("diloco", "steps=2", 5),
            ("fedavg", "compress=learning.top_k(1.0)", 5),
            ("fedavg", "aggregator=learning.centered_clipping(1.0)", 3),
            ("fedavg", "aggregator=learning.geometric_median()", 3),
        ]:
            with self.subTest(algorithm=algorithm, options=options):
                self.last(source % (algorithm, options), "--out", "run", "--rounds", 2, train=data)
                state = read_state(self.folder / "run/state.safetensors")
                self.assert_close(state["weights.kept"], kept, 1e-5)
                self.assertLess(state["weights.w"], 0)


class ImageTest(Learning):
    def test_each_row_has_a_crop_and_a_flip_of_its_own(self):
        source = """
@tb.computation
def main(x: uint8[None, 2, 3, 4]):
    return tb.image.random_crop(x, (3, 2), padding=(1, 0)), tb.image.random_flip(x)
"""
        x = self.random.integers(1, 256, (300, 2, 3, 4))
        crops, flips = map(np.array, self.last(source, x=x))
        padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (0, 0)])
        windows = [padded[..., i : i + 3, j : j + 2] for i in range(3) for j in range(3)]
        for ours, options, least in [(crops, windows, 15), (flips, [x, x[..., ::-1]], 110)]:
            matches = np.array([(ours == option).all(axis=(1, 2, 3)) for option in options])
            self.assertTrue(matches.any(axis=0).all())
            self.assertGreater(matches.sum(axis=1).min(), least)
        self.assertEqual(self.last(source, x=[]), [[], []])
        self.assert_stops(self.command(source.replace("(3, 2)", "6"), x=x), "does not fit")
