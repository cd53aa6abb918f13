"""Trains on a pool while breaking things, and compares the end with that of an undisturbed run."""

import argparse
import json
import random
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from harness import personal
from harness.cluster import Cluster, Process, Word, build
from harness.relay import Relay

WORKERS = 3
CLIENTS = 24
RUN: list[Word] = ["run", personal.PROGRAM, "--cohort", 8, "--subrounds", 6, "--set", "width=8192"]


class Saboteur:
    """Starts a job with no end, and has a method for each fault."""

    def __init__(self, cluster: Cluster, stack: ExitStack, data: Path, seed: int) -> None:
        self.cluster = cluster
        self.data = data
        self.random = random.Random(seed)
        cluster.start_server()
        # The last is the analyst's.
        self.relays = [stack.enter_context(Relay(cluster.address)) for _ in range(WORKERS + 1)]
        self.workers = [self.start_worker(index) for index in range(WORKERS)]
        flags: list[Word] = ["--rounds", 10**9, "--round-timeout", 1]
        self.watcher = cluster.ask(*RUN, *flags, via=self.relays[-1].address)
        self.job = self.watcher.await_text("trib: job ")

    def start_worker(self, index: int) -> Process:
        via = self.relays[index].address
        return self.cluster.start_worker(f"pool/{index}", "--data", self.data, via=via)

    def await_health(self) -> None:
        """Waits for every worker and a new round, so that the next fault meets a busy job."""
        while len(self.cluster.ask("workers").finish()) < WORKERS:
            time.sleep(0.05)
        self.watcher.await_results(2)

    def kill_worker(self) -> None:
        index = self.random.randrange(WORKERS)
        self.workers[index].kill()
        self.workers[index] = self.start_worker(index)

    def pause_worker(self) -> None:
        worker = self.random.choice(self.workers)
        worker.pause()
        self.watcher.await_results(3)
        worker.resume()

    def cut_connection(self) -> None:
        relay = self.random.choice(self.relays)
        self.watcher.until("a connection to cut", relay.cut)

    def kill_server(self) -> None:
        self.cluster.server.kill()
        self.cluster.start_server()

    def kill_server_mid_checkpoint(self) -> None:
        # It is there from the start of a commit to the end.
        unfinished = self.cluster.state / "jobs" / self.job / "state.next"

        def catch() -> bool:
            for _ in range(10_000):
                if unfinished.exists():
                    time.sleep(random.uniform(0, 0.002))
                    self.cluster.server.pause()
                    if unfinished.exists():
                        return True
                    self.cluster.server.resume()
            return False

        self.watcher.until("a checkpoint", catch)
        self.kill_server()

    def strike(self, count: int) -> Counter[str]:
        kinds: list[Callable[[], None]] = [
            self.kill_worker,
            self.pause_worker,
            self.cut_connection,
            self.kill_server,
            self.kill_server_mid_checkpoint,
        ]
        faults = [kinds[i % len(kinds)] for i in range(count)]
        self.random.shuffle(faults)
        for fault in faults:
            self.await_health()
            time.sleep(self.random.uniform(0, 0.05))
            fault()
        self.await_health()
        return Counter(fault.__name__ for fault in faults)


def untimed(lines: list[Any]) -> list[Any]:
    return [{**line, "seconds": None} for line in lines]


def compare(commands: Path, folder: Path, faults: int, seed: int) -> dict[str, Any]:
    """The members of `same` say what agrees with the undisturbed run."""
    with Cluster(commands, folder) as cluster, ExitStack() as stack:
        data = personal.write_rows(cluster, "all", 40 * CLIENTS, f"iid:{CLIENTS}")
        saboteur = Saboteur(cluster, stack, data, seed)
        made = saboteur.strike(faults)

        # The faults take as long as they take, so the job gets its last round only now.
        rounds = cluster.ask("cancel", saboteur.job).finish()[0]["round"] + 2
        saboteur.watcher.wait()
        disturbed, calm = folder / "disturbed", folder / "calm"
        flags: list[Word] = [*RUN, "--rounds", rounds, "--out"]
        rest = cluster.ask(*flags, disturbed, "--resume", "--job", saboteur.job).finish()
        expected = cluster.trib(*flags, calm, "--data", data).finish()

    same = {
        "each round, printed once": untimed(saboteur.watcher.results + rest) == untimed(expected)
    }
    for name in ["state.safetensors", "clients.safetensors"]:
        same[name] = (disturbed / name).read_bytes() == (calm / name).read_bytes()
    return {
        "faults": made,
        "rounds": rounds,
        "state_sha256": rest[-1]["state_sha256"],
        "same": same,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0, help="of their order, victims and pauses")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        report = compare(build(), Path(folder), options.faults, options.seed)
    print(json.dumps(report, indent=2))
    sys.exit(0 if all(report["same"].values()) else "the faults changed the result")


if __name__ == "__main__":
    main()
