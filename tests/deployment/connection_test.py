"""Slow, silent and indirect connections."""

import os
import signal
from unittest import mock

from fixture import Deployment
from harness.cluster import Process, Word
from harness.relay import Relay

MEGABIT = 125_000
# 8 MB take longer at that rate than any silence that a connection survives.
NUMBERS = 1_000_000
UP = f"""
@tb.computation
def main(up: Clients[{{"age": int64[None]}}]):
    total = tb.federated_sum(tb.federated_map(lambda p: tb.arange({NUMBERS}) * p["age"][0], up))
    return tb.federated_map(tb.sum, total)
"""
DOWN = """
@tb.computation
def main(down: Clients[{"age": int64[None]}], n: Server[int]):
    ramp = tb.federated_broadcast(tb.federated_map(tb.arange, n))
    return tb.federated_sum(tb.federated_map(lambda p, x: tb.sum(x * p["age"][0]), down, ramp))
"""


class Connections(Deployment):
    def setUp(self) -> None:
        super().setUp()
        self.cluster.start_server()

    def site(self, name: str, *flags: Word, via: str | None = None) -> Process:
        """It holds one row, in a dataset of its own name."""
        table = self.cluster.write(f"{name}.csv", "age\n2\n")
        site = self.cluster.start_worker(name, "--data", f"{name}={table}", *flags, via=via)
        site.await_text("connected to")
        return site

    def test_a_slow_connection_lasts_and_a_silent_one_does_not(self) -> None:
        slow = self.enterContext(Relay(self.cluster.address, rate=MEGABIT))
        frozen = self.enterContext(Relay(self.cluster.address))
        kept = [self.site("up", via=slow.address), self.site("down", via=slow.address)]
        kept.append(self.site("idle"))
        lost = self.site("lost", via=frozen.address)
        frozen.is_frozen = True
        runs = []
        for source, flags in [(UP, []), (DOWN, ["--arg", f"n={NUMBERS}"])]:
            runs.append(self.ask("run", self.program(source), "--min-clients", 1, *flags))
            runs[-1].await_text("trib: job ")
        for run in runs:
            self.assertEqual(run.finish(600), [NUMBERS * (NUMBERS - 1)])
        for site in kept:
            self.assertNotIn("lost the server", site.log)
        self.cluster.server.await_text("worker lost disconnected: it sent nothing")
        self.assertIn("it sent nothing", lost.await_text("lost the server"))

    def test_both_sides_log_why_a_connection_ended(self) -> None:
        server = self.cluster.server
        self.site("a").signal(signal.SIGTERM)
        server.await_text("worker a disconnected: it was told to stop")
        self.site("b").kill()
        server.await_text("worker b disconnected: the worker or the network closed")
        self.site("c")
        flags = ["--ca", self.cluster.authority, "--tls", self.cluster.credentials("hub", "server")]
        self.trib("cert", "revoke", "c", *flags).finish()
        server.await_text("worker c disconnected: the certificate of worker c is revoked")
        last = self.site("d")
        server.signal(signal.SIGTERM)
        server.await_text("worker d disconnected: the server is stopping")
        self.assertTrue(last.await_text(f"lost the server at {self.cluster.address}: "))

    def test_only_https_proxy_is_read_and_the_flag_wins(self) -> None:
        # This address reaches the server on loopback, but is not known for one of loopback's.
        address = self.cluster.address.replace("127.0.0.1", "0.0.0.0")
        wanted = self.enterContext(Relay(self.cluster.address, is_proxy=True))
        other = self.enterContext(Relay(self.cluster.address, is_proxy=True))
        good, bad = f"http://{wanted.address}", f"http://{other.address}"
        self.cluster.credentials("analyst", "analyst")
        for environment, flags, is_proxied in [
            ({"http_proxy": bad, "grpc_proxy": bad}, [], False),
            ({"https_proxy": good, "grpc_proxy": bad, "no_grpc_proxy": "0.0.0.0"}, [], True),
            ({"https_proxy": bad, "no_proxy": "0.0.0.0"}, [], False),
            ({"https_proxy": bad, "no_proxy": "0.0.0.0"}, ["--proxy", good], True),
        ]:
            wanted.requests.clear()
            unrelated = {name: x for name, x in os.environ.items() if "proxy" not in name}
            with mock.patch.dict(os.environ, unrelated | environment, clear=True):
                self.ask("jobs", *flags, via=address).finish()
            self.assertEqual((bool(wanted.requests), other.requests), (is_proxied, []), environment)
