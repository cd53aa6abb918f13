"""What crosses the wire: merged partials, large sums in pieces, and values that are sent once."""

import os
from pathlib import Path

from fixture import Deployment, scrape
from harness.cluster import eventually
from harness.relay import Relay

METRICS = ["--metrics", "127.0.0.1:0"]

# The merge is not associative, so its result shows the whole tree.
TREE = """
@tb.computation
def up_to_merge(x: Clients[int64]):
    return tb.federated_sum(x)

@tb.computation
def merge(a: int64, b: int64):
    return 3 * a + 2 * b

@tb.computation
def after_merge(x: Clients[int64], merged: Server[int64]):
    return merged

main = tb.mergeable(up_to_merge, merge, after_merge)
"""

# A client's weight is its age less one, and a negative age gives it a NaN. Clients that are older
# than 100 are slow.
MODEL = """
from tributary import float32
SIZE = tb.param("size", 50_000)

@tb.computation
def initialize():
    model = lambda: {"w": tb.zeros(SIZE), "b": tb.zeros((3, 2000)), "frozen": tb.ones(30_000)}
    return tb.federated_eval(model, tb.SERVER)

def train(model, rows):
    age = float32(tb.sum(rows["age"]))
    w = model["w"] + tb.sin(tb.arange(SIZE, dtype=float32) * tb.sqrt(age)) * model["frozen"][0]
    for _ in range(tb.maximum(tb.sum(rows["age"]) - 100, 0)):
        w = tb.sin(w)
    return {"w": w, "b": model["b"] + 1 / age}

@tb.computation
def step(state, heart: Clients[{"age": int64[None]}]):
    own = tb.federated_map(train, tb.federated_broadcast(state), heart)
    weights = tb.federated_map(lambda rows: abs(tb.sum(rows["age"]) - 1), heart)
    mean = tb.federated_mean(own, weights)
    top = tb.federated_max(tb.federated_map(lambda model: model["b"], own))
    after = {"w": mean["w"], "b": mean["b"], "frozen": state["frozen"]}
    return after, tb.federated_map(tb.sum, top)
"""

# The first stage leaves a value at each client, and the second has large sums.
TWO_STAGES = """
def spread(age, top):
    w = tb.zeros(3_000_000) + tb.float32(age / top)
    for _ in range(4 * age):
        w = tb.sin(w)
    return w

@tb.computation
def main(heart: Clients[{"age": int64[None]}]):
    ages = tb.federated_map(lambda rows: tb.sum(rows["age"]), heart)
    own = tb.federated_map(spread, ages, tb.federated_broadcast(tb.federated_max(ages)))
    return tb.federated_map(tb.sum, tb.federated_sum(own))
"""
ADD_ONE = """
@tb.computation
def initialize():
    return tb.federated_eval(lambda: tb.zeros(20_000_000), tb.SERVER)

@tb.computation
def step(state):
    return tb.federated_mean(tb.federated_map(lambda w: w + 1, tb.federated_broadcast(state))), {}
"""
MODEL_BYTES = 4 * 50_000
LARGE = ["--set", "size=3000001"]


def bracketed(values):
    if len(values) == 1:
        return values[0]
    half = 1 << (len(values) - 1).bit_length() - 1
    return 3 * bracketed(values[:half]) + 2 * bracketed(values[half:])


def untimed(lines):
    return [{**line, "seconds": 0, "sites": 0, "absent": 0} for line in lines]


class Traffic(Deployment):
    def clients(self, ages, folder="data"):
        """Returns the value of --data for one client of each age."""
        for i, age in enumerate(ages):
            self.cluster.write(f"{folder}/{i:03}.csv", f"age\n{age}\n")
        text = "[heart]\nfiles = '*.csv'\npartition = 'files'\n"
        return self.cluster.write(f"{folder}/heart.toml", text)

    def start_pool(self, count, *flags):
        self.cluster.start_server(*METRICS)
        workers = [self.cluster.start_worker(f"pool/{i}", *METRICS, *flags) for i in range(count)]
        self.cluster.server.await_text(" connected", times=count)
        return workers

    def count(self, name):
        return scrape(self.cluster.server)[f"tributary_{name}_bytes_total"]

    def assert_as_simulated(self, lines, data, *words):
        expected = self.trib("run", *words, "--data", data).finish()
        self.assertEqual(untimed(lines), untimed(expected))

    def test_a_merge_gets_the_same_operands_wherever_it_runs(self):
        values = list(range(1, 24))
        run = ["run", self.program(TREE), "--arg", f"x={values}"]
        for flags in [[], ["--workers", 1], ["--workers", 2], ["--workers", 3]]:
            self.assertEqual(self.trib(*run, *flags).finish(), [bracketed(values)], flags)

    def test_a_site_returns_one_partial_a_round_and_gets_a_frozen_array_once(self):
        data = self.clients(range(2, 34))
        self.cluster.start_server(*METRICS)
        self.cluster.start_worker("a", "--data", data)
        words = [self.program(MODEL), "--rounds", 10]
        lines = self.ask("run", *words, "--min-sites", 1).finish()
        self.assert_as_simulated(lines, data, *words)
        self.assertEqual(self.count("received") // MODEL_BYTES, 12)
        self.assertEqual(self.count("sent") // MODEL_BYTES, 11)

    def test_a_worker_takes_over_from_one_that_has_the_slow_clients(self):
        data = self.clients([3000] * 16 + [2] * 16)
        workers = self.start_pool(2, "--data", data)
        program = self.program(MODEL)
        self.assert_as_simulated(self.ask("run", program).finish(), data, program)
        slow, fast = (scrape(x)['tributary_subrounds_total{outcome="done"}'] for x in workers)
        self.assertLess(slow, fast - 2)

    def test_uploaded_rows_are_sent_to_a_worker_once(self):
        table = self.cluster.write("many.csv", "age\n" + "0\n" * 99_999 + "2\n")
        self.start_pool(1)
        flags = ["--data", f"heart={table}", "--set", "size=1", "--rounds", 10]
        self.ask("run", self.program(MODEL), *flags).finish()
        self.assertEqual(self.count("sent") // 800_000, 1)

    def test_large_sums_have_the_simulations_bits(self):
        # Those without weight make a merge take one side and drop the other.
        data = self.clients([1, 1, 5, 1, 7, 2, 9, 1, 1, 1, 3])
        self.start_pool(3, "--data", data)
        words = [self.program(MODEL), *LARGE, "--rounds", 2]
        self.assert_as_simulated(self.ask("run", *words).finish(), data, *words)

    def test_a_nan_is_traced_to_its_client_through_a_workers_merges(self):
        data = self.clients([2, 3, 4, 5, 6, -7, 8, 9])
        for flags in [["--workers", 2], ["--workers", 2, *LARGE], ["--workers", 8, *LARGE]]:
            run = self.trib("run", self.program(MODEL), "--data", data, *flags)
            self.assert_fails(run, "it came from client 005")

    def test_a_site_that_is_lost_while_its_sums_arrive_leaves_no_trace(self):
        self.disturb_sums(lambda site, _: site.kill())

    def test_a_site_whose_sums_stall_is_left_out_after_the_timeout(self):
        self.disturb_sums(lambda _, relay: setattr(relay, "is_frozen", True), "--round-timeout", 10)

    def disturb_sums(self, disturb, *flags):
        self.cluster.start_server()
        relay = self.enterContext(Relay(self.cluster.address, rate=8e6))
        relay.sent = bytearray()
        lost = self.cluster.start_worker("a", "--data", self.clients([9], "a"), via=relay.address)
        for name, age in zip("bcd", [2, 3, 4], strict=True):
            self.cluster.start_worker(name, "--data", self.clients([age], name))
        self.cluster.server.await_text(" connected", times=4)
        program = self.program(MODEL)
        run = self.ask("run", program, *LARGE, "--min-sites", 3, *flags)
        run.until("a part of the sums", lambda: len(relay.sent) > 3e6)
        disturb(lost, relay)
        self.assert_as_simulated(run.finish(), self.clients([2, 3, 4]), program, *LARGE)
        self.assertNotIn("starting step again", run.log)

    def test_a_worker_that_repeats_an_earlier_stage_keeps_the_sums_of_the_later_one(self):
        program = self.program(TWO_STAGES)
        data = self.clients([150, 2])
        slow, fast = self.start_pool(2, "--data", data)
        run = self.ask("run", program)
        done = 'tributary_subrounds_total{outcome="done"}'
        eventually("both stages of one slice", lambda: scrape(fast).get(done) == 2)
        slow.kill()
        self.assertEqual(run.finish(), self.trib("run", program, "--data", data).finish())
        self.assertIn("moving its subrounds", run.log)

    def test_a_connection_costs_the_server_no_thread(self):
        def threads():
            return len(os.listdir(f"/proc/{self.cluster.server.pid}/task"))

        self.start_pool(1)
        before = threads()
        for i in range(1, 25):
            self.cluster.start_worker(f"pool/{i}")
        self.cluster.server.await_text(" connected", times=25)
        self.assertLess(threads(), before + 12)

    def test_a_large_model_takes_few_copies_and_its_memory_is_given_back(self):
        workers = self.start_pool(4)
        processes = [self.cluster.server, workers[0]]
        if "san.so" in Path(f"/proc/{workers[0].pid}/maps").read_text():
            self.skipTest("a sanitizer keeps the memory that is freed")
        idle = [process.megabytes() for process in processes]
        self.ask("run", self.program(ADD_ONE), "--clients", 4, "--rounds", 3).finish()
        for process, before in zip(processes, idle, strict=True):
            self.assertLess(process.megabytes("VmHWM") - before, 4 * 80, process.words)
            eventually("its memory", lambda p=process, limit=before + 40: p.megabytes() < limit)
