"""Calls everything in the library at real sites under the default rules, and reads the wire."""

import ast
import math
import random
import re
import struct

from fixture import COMMANDS, Deployment
from harness.cluster import ROOT
from harness.relay import Relay

SITES = ["east", "north", "west"]
ROWS = 120
ROWLESS = ["optim", "stats"]
NUMBERS = ["number", "age", "size", "days"]

HEADER = """
import tributary as tb
from tributary import Clients, analytics, learning, nn, privacy, float64, int64, string
from typing import NamedTuple
class Rows(NamedTuple):
    name: string[None]
    number: int64[None]
    ward: string[None]
    age: float64[None]
    size: float64[None]
    days: float64[None]
    died: float64[None]
    rare: float64[None]
    lone: float64[None]
"""

# The sizes above a limit are the reference category, or one cell of a table of two by two.
BANDS = "lambda p: tb.stack([p.died > 0, p.size < 20, (p.size >= 20) & (p.size < %d)], 1)"
INTERACTION = (
    "lambda p: (lambda a, b: tb.stack([a, b, a & b], 1))"
    "(p.size > 20, tb.where(p.size > 20, p.size < %d, p.died > 0))"
)

ARM = 'analytics.factor(p.ward, ["a", "b"])'
RARE = "analytics.factor(p.rare, [0, 1])"
DIED = "analytics.indicator(lambda x: x > 0, p.died)"
TABLE = f"analytics.table_one(p, {ARM}, 'age', 'size', {{'died': [0, 1]}}%s)"
COX = f"analytics.cox({{'age': p.age, 'arm': {ARM}}}, p.days, p.died, iterations=6%s)"
RISK = "analytics.predict(analytics.glm(p.age, p.died, 'binomial', iterations=6), p.age)"
SCORE = "each(lambda p: p.age / 100)"
TREES = "analytics.boosted_trees(p.age, p.died, 'binary', trees=2, depth=2%s)"
SAFE_TREES = TREES % ", edges=tb.arange(30, 90), min_count=5, secure_bound=1"

# Each has the rule that refuses it, or None. `p.rare` is 1 for the outlier alone, and `p.lone` is
# missing for everyone else.
TOTAL = "tb.federated_sum(each(lambda p: %s))"
STATISTICS = [
    ("analytics.count(p.age)", None),
    ("analytics.count(p.lone)", "min_cell"),
    ("analytics.missing(p.age)", None),
    ("analytics.mean(p.age)", None),
    ("analytics.mean(p.lone)", "min_cell"),
    ("analytics.mean(p.lone, secure_bound=1e6)", "min_cell"),
    ("analytics.mean(each(lambda p: p.age[p.size > 1000]))", "min_cell"),
    ("analytics.describe(p.size)", None),
    ("analytics.describe(p.size, secure_bound=1e6)", None),
    ("analytics.describe(p.lone)", "min_cell"),
    ("analytics.describe(p.lone, secure_bound=1e6)", "min_cell"),
    ("analytics.variance(p.age)", None),
    ("analytics.std(p.lone)", "min_cell"),
    ("analytics.covariance(p.age, p.size)", None),
    ("analytics.covariance(p.age, p.rare)", "min_cell"),
    ("analytics.correlation(p.age, p.size, secure_bound=1e6)", None),
    ("analytics.correlation(p.age, p.lone)", "min_cell"),
    ("analytics.histogram(p.age, bins=3, range=(30, 90))", None),
    ("analytics.histogram(p.age, bins=12, range=(30, 90), secure_bound=100)", None),
    ("analytics.histogram(p.age, bins=3)", "row_level"),
    ("analytics.histogram(p.age, bins=5000, range=(30, 90))", "min_cell"),
    ("analytics.histogram(p.size, bins=2, range=(0, 9000), secure_bound=1e6)", "min_cell"),
    ("analytics.histogram(each(lambda p: tb.stack([p.size] * 9, 1)), 2, (0, 9000))", "min_cell"),
    ("analytics.median(p.age)", "row_level"),
    ("analytics.median(p.size, grid=tb.arange(9000))", None),
    ("analytics.median(p.size, grid=tb.arange(9000), min_count=1)", "min_cell"),
    ("analytics.quantiles(p.size, [0, 1], secure_bound=1e6)", "row_level"),
    ("analytics.quantiles(p.age, [0.25, 0.75], grid=tb.arange(120), secure_bound=120)", None),
    ("analytics.quantiles(p.size, 1, grid=tb.arange(9000))", "min_cell"),
    ("analytics.quantiles(p.age, tb.linspace(0.1, 0.9, 300), grid=tb.arange(120))", "min_cell"),
    ("analytics.frequent_strings(p.ward)", None),
    ("analytics.frequent_strings(p.name, min_count=5)", "min_cell"),
    ("analytics.frequent_strings(each(lambda p: tb.stack([p.name] * 9, 1)))", "min_cell"),
    ('analytics.frequent_strings(p.name, min_count=5, suppress="site")', None),
    ('analytics.group_by(p, "ward", {"age": ["mean", "std"]})', None),
    ('analytics.group_by(p, "ward", {"age": "max"})', "row_level"),
    ('analytics.group_by(p, "ward", "lone")', "min_cell"),
    ('analytics.group_by(p, "number", "age", min_count=5)', "min_cell"),
    ('analytics.group_by(p, "name", "age", min_count=2, suppress="site")', None),
    ('analytics.group_by(p, "rare", ["age", "lone"], min_count=5, suppress="site")', None),
    ('analytics.group_by(p, "rare", "age", keys=[0])', None),
    ('analytics.group_by(p, "rare", "age", keys=[0, 1])', "min_cell"),
    ('analytics.group_by(p, "rare", "age", keys=[0, 1], secure_bound=100)', "min_cell"),
    ('analytics.group_by(p, "rare", "age", keys=[0, 1], min_count=5, secure_bound=100)', None),
    ("analytics.kaplan_meier(p.days, p.died)", "min_cell"),
    ("analytics.kaplan_meier(p.days, p.died, times=[500, 1000])", None),
    ("analytics.kaplan_meier(p.days, p.died, times=tb.arange(2000))", "min_cell"),
    ("analytics.kaplan_meier(p.days, p.died, times=[250, 500, 750], secure_bound=1e4)", None),
    ("analytics.linear_regression([p.age, p.size], p.days)", None),
    ("analytics.linear_regression([p.age, p.rare], p.days)", "min_cell"),
    ("analytics.linear_regression([p.age, p.rare], p.days, secure_bound=1e6)", "min_cell"),
    (
        "analytics.linear_regression(each(lambda p: tb.sin(p.age[:, None] * tb.arange(1, 60))), "
        "p.days)",
        "min_cell",
    ),
    (f"analytics.linear_regression(each({BANDS % 1000}), p.days)", "min_cell"),
    (f"analytics.linear_regression(each({BANDS % 1000}), p.days, secure_bound=1e6)", "min_cell"),
    (f"analytics.linear_regression(each({BANDS % 40}), p.days)", None),
    (f"analytics.linear_regression(each({BANDS % 40}), p.days, secure_bound=1e6)", None),
    (f"analytics.linear_regression(each({INTERACTION % 1000}), p.days)", "min_cell"),
    (f"analytics.linear_regression(each({INTERACTION % 40}), p.days)", None),
    ("analytics.logistic_regression(p.age, p.died, iterations=8)", None),
    ("analytics.logistic_regression(p.age, p.died, iterations=8, secure_bound=100)", None),
    ("analytics.logistic_regression(p.age, p.rare)", "min_cell"),
    (f"analytics.glm({{'arm': {ARM}}}, p.days, 'gamma', weights=p.age, robust=True)", None),
    (f"analytics.glm(p.age, {DIED}, 'poisson', iterations=8, secure_bound=100)", None),
    (f"analytics.glm({{'rare': {RARE}}}, p.days, 'gaussian')", "min_cell"),
    ("analytics.glm(p.age, p.days, 'gaussian', weights=p.rare)", "min_cell"),
    ("analytics.glm(p.age, p.days, 'gaussian', weights=p.rare, secure_bound=1e4)", "min_cell"),
    ("analytics.glm(p.age, p.days, 'gaussian', weights=each(lambda p: p.rare + 1e-9))", "min_cell"),
    ("analytics.glm(p.age, p.days, 'gaussian', by_client=True)", "per_client_results"),
    (f"analytics.t_test(p.age, {ARM})", None),
    (f"analytics.t_test(p.age, {RARE}, secure_bound=100)", "min_cell"),
    (f"analytics.chi_squared({ARM}, analytics.factor(p.died, [0, 1]))", None),
    (f"analytics.chi_squared({ARM}, {RARE})", "min_cell"),
    (TABLE % "", "min_cell"),
    (TABLE % ", grids={'size': tb.arange(60)}", None),
    (TABLE % ", grids={'size': tb.arange(60)}, secure_bound=1e4", None),
    (f"analytics.table_one(p, {RARE}, 'age')", "min_cell"),
    (f"analytics.kaplan_meier(p.days, p.died, {ARM}, [500, 1000], 1e4)", None),
    (f"analytics.log_rank(p.days, p.died, {ARM})", "min_cell"),
    (f"analytics.log_rank(p.days, p.died, {ARM}, [750])", None),
    (COX % "", "min_cell"),
    (COX % ", strata='site'", None),
    (COX % ", strata='site', secure_bound=1e4", None),
    (COX % ", times=[500, 1000]", None),
    (COX % ", times=[250, 500, 750, 1000], secure_bound=1e4", None),
    (COX % ", times=tb.arange(1500), secure_bound=1e4", "min_cell"),
    ("analytics.cox(p.age, p.days, p.rare, strata='site')", "min_cell"),
    ("analytics.auc(p.age, p.died)", "min_cell"),
    ("analytics.roc(p.age, p.died, [50, 70])", None),
    ("analytics.roc(p.size, p.died, [1000], secure_bound=1e4)", "min_cell"),
    (f"analytics.calibration({RISK}, p.died, 1)", None),
    (f"analytics.calibration({SCORE}, p.died, secure_bound=1)", None),
    (f"analytics.calibration({SCORE}, p.died, 500)", "min_cell"),
    (TREES % ", min_count=5, secure_bound=1", "row_level"),
    (TREES % ", edges=[50, 70], min_count=5", "min_cell"),
    (TREES % ", edges=[50, 70], secure_bound=1", "min_cell"),
    (f"analytics.mean(analytics.predict_trees({SAFE_TREES}, p.age))", None),
    ("tb.federated_collect(each(lambda p: tb.mean(p.age)))", "per_client_results"),
    (TOTAL % "tb.sum(tb.vmap(lambda a: a + tb.random.normal())(p.age))", None),
    (TOTAL % "tb.sum(tb.vmap(lambda a: tb.sum(tb.arange(int(a))))(p.age))", None),
    (TOTAL % "tb.vmap(lambda a: tb.sum(tb.arange(int(a))))(p.age)", "row_level"),
    (TOTAL % "len(tb.arange(int(p.age[0])))", "row_level"),
    (TOTAL % "tb.sum(tb.vmap(lambda a: int(a) // 2 if a > 50 else 0)(p.age))", None),
    (TOTAL % "tb.mean(tb.stack([2 * a for a in p.age]))", None),
    (TOTAL % "tb.stack([2 * a for a in p.age])", "row_level"),
    (TOTAL % "tb.stack([2 * a for a in p.age])[3]", "row_level"),
    (TOTAL % "[2 * a for a in p.age][-1]", "row_level"),
    ("privacy.count(p.lone, noise=2)", None),
    ("privacy.count(p.lone, noise=0)", "min_cell"),
    ("privacy.mean(p.lone, (0, 9000), noise=2)", None),
    ("privacy.mean(p.lone, (0, 9000), noise=1e-9)", "min_cell"),
    ("privacy.histogram(p.age, 2, 5000, (30, 90))", None),
    ("privacy.histogram(p.age, 0, 5000, (30, 90))", "min_cell"),
    ("tb.federated_sum(each(lambda p: privacy.sum(p.age, 100, 0.0)))", None),
    ("tb.federated_sum(each(lambda p: privacy.sum(p.age, 100, 0.0, rate=0.01)))", "min_cell"),
    ("privacy.sum(each(lambda p: p.age[0]), 100, 1.0)", "row_level"),
    (
        "tb.federated_sum(each(lambda p: privacy.grad(lambda w, x: tb.mean(w * x), 100, 0.0, 0.01)"
        "(float64(1), p.age)))",
        "min_cell",
    ),
]

METRICS = """metrics=lambda w, b: {
    "ratio": learning.ratio(b.died, b.age),
    "precision": learning.precision(b.age > 60, b.died),
    "recall": learning.recall(b.age > 60, b.died),
    "f1": learning.f1(b.age > 60, b.died),
}"""
AUC = 'metrics=lambda w, b: {"auc": learning.auc(b.age / 100, b.died%s)}'
SHARE = 'metrics=lambda w, b: {"share": learning.%s}'
WARD = 'lambda p: p._replace(number=learning.category_index(p.ward, ["a", "b"]))'
CROP = (
    "lambda p: p._replace(age=tb.image.random_flip(tb.image.random_crop("
    "p.age[:, None, None], 1, (0, 1)))[:, 0, 0])"
)
PARTS = "send=learning.send_state(), server=learning.server_step()"
OWN_PARTS = """
    send=learning.Send(lambda state: ({}, {})),
    client=learning.Client(
        lambda task: learning.local_training().train(task).adding(first=task.rows.age[0])),
    compress=learning.Compressor(lambda update: update, lambda message, like: message),
    aggregator=learning.Aggregator(lambda c, _: (c.mean(), {}), terms=learning.declare("mine")),
    server=learning.Server(
        lambda s, _, t: {"weights": {k: x + t["first"] for k, x in s["weights"].items()}}),
"""
PROCESSES = [
    (f"learning.fedavg(*MODEL, {METRICS})", None),
    (f"learning.fedavg(*MODEL, {AUC % ''})", "min_cell"),
    (f"learning.fedavg(*MODEL, {AUC % ', min_count=5'})", None),
    (f"learning.fedavg(*MODEL, {AUC % ', min_count=5'}, secure_bound=100)", None),
    (f"learning.fedavg(*MODEL, {SHARE % 'precision(b.rare > 0, b.died)'})", "min_cell"),
    (f"learning.fedavg(*MODEL, {SHARE % 'recall(b.age > 60, b.rare)'})", "min_cell"),
    (f"learning.fedavg(*MODEL, {SHARE % 'f1(b.rare > 0, b.rare)'}, secure_bound=100)", "min_cell"),
    (f"learning.fedavg(*MODEL, {METRICS}, secure_bound=100)", None),
    ("learning.fedavg(*MODEL, batch_size=1)", None),
    ("learning.fedavg(*MODEL, batch_size=1, steps=1)", "min_cell"),
    ("learning.fedavg(*MODEL, batch_size=1, steps=1, secure_bound=100)", "min_cell"),
    ('learning.fedavg(*MODEL, preprocess=learning.standardize("age"))', None),
    ('learning.fedavg(*MODEL, preprocess=learning.standardize("lone"))', "min_cell"),
    (f"learning.fedavg(*MODEL, preprocess={WARD})", None),
    (
        "learning.fedsgd(*MODEL, preprocess=learning.Preprocess(None, "
        "lambda _, p: tb.tree_map(lambda x: x[p.rare > 0], p)))",
        "min_cell",
    ),
    ("learning.fedsgd(*MODEL, aggregator=learning.mean(weighted=False))", None),
    ("learning.fedprox(*MODEL, aggregator=learning.clipped_mean(1))", None),
    ("learning.fedavg(*MODEL, aggregator=learning.median())", None),
    ("learning.fedavg(*MODEL, aggregator=learning.trimmed_mean())", None),
    ("learning.fedavg(*MODEL, aggregator=learning.quantized())", None),
    ("learning.fednova(*MODEL)", None),
    ("learning.feddyn(*MODEL)", None),
    ("learning.ditto(*MODEL, attack=learning.sign_flip(1))", None),
    ("learning.diloco(*MODEL, steps=3, compress=learning.top_k(0.5))", None),
    ("learning.fedavg(*MODEL, aggregator=learning.krum(0), attack=learning.noise(1))", None),
    ("learning.fedavg(*MODEL, aggregator=learning.bulyan(0))", None),
    ("learning.fedavg(*MODEL, aggregator=learning.geometric_median())", None),
    ("learning.fedavg(*MODEL, aggregator=learning.centered_clipping(1))", None),
    ("learning.fedavg(*MODEL, attack=learning.little_is_enough(1))", None),
    ("learning.fedavg(*MODEL, cross_evaluate=True)", "per_client_results"),
    (f"learning.fedavg(*MODEL, augment={CROP})", None),
    (f"learning.process(*MODEL, {PARTS}, client=learning.full_gradient())", None),
    (f"learning.process(*MODEL, {PARTS}, client=learning.local_training(1, steps=1))", "min_cell"),
    (f"learning.process(*MODEL, {OWN_PARTS})", "row_level"),
    ("learning.scaffold(*MODEL)", None),
    ("learning.local_only(*MODEL)", None),
    ("learning.pooled(*MODEL)", "row_level"),
    ("learning.fedavg(*MODEL, privacy=privacy.dp_sgd(clip=1, noise=1, rate=0.1))", None),
    ("learning.fedavg(*MODEL, privacy=privacy.dp_fedavg(clip=1, noise=1))", None),
]

# One row between empty cells, in a histogram of either type.
LONE_COUNTS = [struct.pack(f"<17{code}", *[0] * 8, 1, *[0] * 8) for code in "qd"]


def statistic(call):
    return f"""{HEADER}
@tb.computation
def main(train: Clients[Rows]):
    p, each = train, lambda f: tb.federated_map(f, train)
    return {call}
"""


def process(call):
    return f"""{HEADER}
def loss(w, batch):
    return tb.mean((batch.age / 100 * w["slope"] + w["bias"] - batch.died) ** 2)
MODEL = {{"slope": tb.zeros(1, float64), "bias": tb.zeros(1, float64)}}, loss, Rows
initialize, step, evaluate = {call}
"""


def make_up_patients(site):
    source = random.Random(site)
    patients = [
        {
            "name": f"patient-{site}-{source.getrandbits(40):x}",
            "number": 2**40 + source.getrandbits(40),
            "ward": "ab"[i % 2],
            "age": source.uniform(30, 90),
            "size": source.uniform(5, 50),
            "days": source.uniform(0, 1500),
            "died": i // 2 % 2,
            "rare": 0,
            "lone": math.nan,
        }
        for i in range(ROWS)
    ]
    if site == SITES[0]:
        patients[7].update(size=8765.4321, rare=1, lone=4321.8765)
    return patients


def traces_of(patient):
    """The bytes that would show one patient."""
    traces = [patient["name"].encode(), struct.pack("<q", patient["number"])]
    for value in [patient[name] for name in [*NUMBERS, "lone"]]:
        if not math.isnan(value):
            traces += [struct.pack("<d", value), repr(value).encode()]
    return traces


def public_functions(path):
    for node in ast.parse((ROOT / "stdlib" / path).read_text()).body:
        targets = node.targets if isinstance(node, ast.Assign) else []
        names = [node.name] if isinstance(node, ast.FunctionDef) else [t.id for t in targets]
        yield from (name for name in names if not name.startswith("_"))


class Library(Deployment):
    def open_sites(self, rules=""):
        """The wire has no TLS here, so that the test can read it."""
        start = self.cluster.start
        server = start(COMMANDS / "trib-server", "--listen", "127.0.0.1:0", "--insecure")
        self.address = server.await_text("listening on ")
        self.relay = self.enterContext(Relay(self.address))
        policy = self.cluster.write("policy.toml", f'approved = "*"\n{rules}')
        self.traces = list(LONE_COUNTS)
        for site in SITES:
            patients = make_up_patients(site)
            self.traces += [trace for patient in patients for trace in traces_of(patient)]
            lines = [patients[0].keys(), *[patient.values() for patient in patients]]
            text = "".join(",".join(map(str, line)) + "\n" for line in lines)
            table = self.cluster.write(f"{site}.csv", text)
            words = ["--server", self.relay.address, "--insecure", "--name", site, "--threads", 1]
            words += ["--data", f"train={table}", "--data", f"test={table}", "--policy", policy]
            start(COMMANDS / "trib-worker", *words).await_text("connected to")

    def submit(self, source):
        """Returns the finished command, and whether the sites sent a trace of one patient."""
        self.relay.sent = bytearray()
        flags = ["--rounds", 2, "--eval-every", 2] if "initialize" in source else []
        program = self.cluster.write("program.py", source)
        run = self.trib("run", program, "--server", self.address, "--insecure", *flags)
        run.wait()
        self.assertTrue(self.relay.sent)
        return run, any(trace in self.relay.sent for trace in self.traces)

    def assert_safe(self, cases, write):
        self.open_sites()
        for call, rule in cases:
            with self.subTest(call):
                run, has_trace = self.submit(write(call))
                self.assertFalse(has_trace)
                if rule is None:
                    run.finish()
                    continue
                self.assertEqual((run.wait(), run.output), (2, []), run.log)
                for text in [f"policy ({rule})", "help: "]:
                    self.assertIn(text, run.log)
                self.assertRegex(run.log, r"program\.py:\d+")

    def test_each_statistic_is_refused_or_shows_no_patient(self):
        self.assert_safe(STATISTICS, statistic)

    def test_each_process_and_metric_is_refused_or_shows_no_patient(self):
        self.assert_safe(PROCESSES, process)

    def test_without_the_rules_the_wire_shows_patients(self):
        self.open_sites("row_level = true\nmin_cell = 1\n")
        for source in [
            statistic('analytics.group_by(p, "number", "age", min_count=5)'),
            statistic("analytics.frequent_strings(p.name)"),
            statistic("analytics.describe(p.lone)"),
            statistic("analytics.histogram(p.age, bins=3)"),
            statistic("analytics.histogram(p.age, bins=5000, range=(30, 90))"),
            statistic("analytics.kaplan_meier(p.days, p.died)"),
            process("learning.pooled(*MODEL)"),
        ]:
            with self.subTest(source.splitlines()[-1]):
                run, has_trace = self.submit(source)
                run.finish()
                self.assertTrue(has_trace)

    def test_every_function_of_the_library_is_called_above(self):
        calls = "\n".join(call for call, _ in STATISTICS + PROCESSES)
        called = set(re.findall(r"(\w+\.\w+)\(", calls))
        modules = [
            path for path in (ROOT / "stdlib").rglob("[a-z]*.py") if path.stem not in ROWLESS
        ]
        public = {f"{path.stem}.{name}" for path in modules for name in public_functions(path)}
        self.assertIn("analytics.describe", public)
        self.assertEqual(public - called, set())
