"""Trains while breaking things, and compares the end with that of an undisturbed run.

A synchronous job runs on a pool. An asynchronous one runs at sites, and is replayed.
"""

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
RUN: list[Word] = ["run", personal.PROGRAM, "--set", "width=8192"]
SYNCHRONOUS: list[Word] = [*RUN, "--cohort", 8, "--subrounds", 6]
ASYNCHRONOUS: list[Word] = [*RUN, "--buffer", 4, "--concurrency", 12]


class Saboteur:
    """Starts a job with no end, and has a method for each fault."""

    def __init__(
        self, cluster: Cluster, stack: ExitStack, run: list[Word], data: dict[str, Path], seed: int
    ) -> None:
        """`data` has that of each worker, by its name."""
        self.cluster = cluster
        self.data = list(data.items())
        self.random = random.Random(seed)
        cluster.start_server()
        # The last is the analyst's.
        self.relays = [stack.enter_context(Relay(cluster.address)) for _ in range(WORKERS + 1)]
        self.workers = [self.start_worker(index) for index in range(WORKERS)]
        for worker in self.workers:
            worker.await_text("connected to")
        flags: list[Word] = ["--rounds", 10**9, "--round-timeout", 1]
        self.watcher = cluster.ask(*run, *flags, via=self.relays[-1].address)
        self.job = self.watcher.await_text("trib: job ")

    def start_worker(self, index: int) -> Process:
        name, data = self.data[index]
        return self.cluster.start_worker(name, "--data", data, via=self.relays[index].address)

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
    """Also leaves out the names of the sites, which a simulation lacks."""
    return [{**line, "seconds": None, "sites": None, "absent": None} for line in lines]


def write_data(cluster: Cluster, at_sites: bool) -> tuple[dict[str, Path], Path]:
    """Returns the data of each worker, and that of a simulation."""
    if not at_sites:
        data = personal.write_rows(cluster, "all", 40 * CLIENTS, f"iid:{CLIENTS}")
        return {f"pool/{index}": data for index in range(WORKERS)}, data
    sites = [f"site{index}" for index in range(WORKERS)]
    for client in range(CLIENTS):
        personal.write_rows(cluster, f"{sites[client % WORKERS]}-{client}", 40)
    own = {site: personal.describe(cluster, site, f"{site}-*.csv") for site in sites}
    return own, personal.describe(cluster, "all", "*.csv")


def counts_each_update_once(lines: list[Any]) -> bool:
    """Each client counts its own updates, and a line has the sum of those counts."""
    taken: Counter[int] = Counter()
    for line in lines:
        places = [arrival["place"] for arrival in line["arrivals"]]
        taken.update(places)
        if line["metrics"]["visits"] != sum(taken[place] for place in places):
            return False
    return True


def compare(
    commands: Path, folder: Path, faults: int, seed: int, is_asynchronous: bool = False
) -> dict[str, Any]:
    """The members of `same` say what agrees with the undisturbed run."""
    run = ASYNCHRONOUS if is_asynchronous else SYNCHRONOUS
    with Cluster(commands, folder) as cluster, ExitStack() as stack:
        of_workers, data = write_data(cluster, is_asynchronous)
        saboteur = Saboteur(cluster, stack, run, of_workers, seed)
        made = saboteur.strike(faults)

        # The faults take as long as they take, so the job gets its last round only now.
        rounds = cluster.ask("cancel", saboteur.job).finish()[0]["round"] + 2
        saboteur.watcher.wait()
        disturbed, calm = folder / "disturbed", folder / "calm"
        flags: list[Word] = [*run, "--rounds", rounds, "--out"]
        rest = cluster.ask(*flags, disturbed, "--resume", "--job", saboteur.job).finish()
        replay: list[Word] = ["--replay", disturbed] if is_asynchronous else []
        expected = cluster.trib(*flags, calm, "--data", data, *replay).finish()

    lines = saboteur.watcher.results + rest
    same = {"each round, printed once": untimed(lines) == untimed(expected)}
    if is_asynchronous:
        same["each update, counted once"] = counts_each_update_once(lines)
    # Sites keep their clients' states.
    for name in ["state.safetensors", *([] if is_asynchronous else ["clients.safetensors"])]:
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
    parser.add_argument("--asynchronous", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        report = compare(build(), Path(folder), options.faults, options.seed, options.asynchronous)
    print(json.dumps(report, indent=2))
    sys.exit(0 if all(report["same"].values()) else "the faults changed the result")


if __name__ == "__main__":
    main()
