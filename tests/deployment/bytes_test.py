"""`bytes.each_client` against the sizes of the arrays that a client gets and gives."""

from fixture import Deployment
from harness.cluster import Word

WEIGHTS = 1000
TRAINING = f"""
from tributary import float32
weights = {{"w": tb.zeros({WEIGHTS}, float32)}}
loss = lambda w, batch: tb.mean((tb.sum(w["w"]) * batch["x"] - 1) ** 2)
initialize, step, evaluate = tb.learning.fedavg(
    weights, loss, data={{"x": float32[None]}}, aggregator=tb.learning.%s)
"""
STEP = """
@tb.computation
def initialize():
    return tb.federated_value(tb.zeros(5, int64), tb.SERVER)

@tb.computation
def step(state, train: Clients[{"x": int64[None]}]):
    own = tb.federated_map(lambda s, rows: s + len(rows["x"]), tb.federated_broadcast(state), train)
    return tb.federated_sum(own), %s
"""


class EachClient(Deployment):
    def measure(self, source: str) -> dict[str, int]:
        """The numbers, which must not depend on how the cohort is sliced."""
        table = self.cluster.write("train.csv", "x\n" + "1\n" * 60)
        words: list[Word] = [self.program(source), "--partition", "iid:6"]
        words += ["--data", f"train={table}", "--data", f"test={table}"]
        ways = [[], ["--subrounds", 1], ["--subrounds", 4, "--workers", 2]]
        runs = [self.trib("run", *words, *flags) for flags in ways]
        first, *others = (run.finish()[0]["bytes"]["each_client"] for run in runs)
        self.assertEqual(others, [first, first])
        return first

    def test_a_sum_and_a_value_for_each_client(self) -> None:
        self.assertEqual(self.measure(STEP % "{}"), {"down": 40, "up": 40})
        self.assertEqual(self.measure(STEP % "own"), {"down": 40, "up": 80})

    def test_updates_cost_their_bits(self) -> None:
        for aggregator, bits in [("mean()", 32), ("median()", 32), ("quantized(8)", 8)]:
            each = self.measure(TRAINING % aggregator)
            # The rest is the weight of an update, the metrics and the range of the codes.
            self.assertIn(each["up"] - WEIGHTS * bits // 8, range(100), aggregator)
            self.assertIn(each["down"] - WEIGHTS * 4, range(100), aggregator)
