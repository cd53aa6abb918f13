"""Fits a model of a round to a few workers on loopback, checks it on many, and predicts from it."""

import argparse
import os
import statistics
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from harness.cluster import ROOT, Cluster, Word, build

# Of the mlp, as float32.
MODEL_BYTES = 4 * 199_210
FITTED, CHECKED, PREDICTED = (4, 8, 16), (32, 100), (100, 1000)
WINDOW_SECONDS = 4
# What a prediction assumes of the server and its network.
SERVER_CORES, LINK_BYTES, ROUND_TRIP_SECONDS = 8, 10e9 / 8, 0.03
# The partials that runtime/schedule/subrounds.cc has on their way at once.
IN_FLIGHT = 1 + (16 << 20) // MODEL_BYTES


@dataclass
class Round:
    """In seconds. All but the first are time on a processor."""

    elapsed: float
    server: float
    busiest_thread: float
    workers: float


def thread_seconds(pids: list[int]) -> dict[Path, float]:
    threads = [path for pid in pids for path in Path(f"/proc/{pid}/task").glob("*/schedstat")]
    return {path: int(path.read_text().split()[0]) / 1e9 for path in threads}


def measure(cluster: Cluster, pids: list[int]) -> Round:
    """Each worker gets the model, adds 1 to it, and sends it back."""
    size: list[Word] = ["--clients", len(pids), "--subrounds", len(pids), "--rounds", 10**6]
    program = ROOT / "benchmarks/programs/add_one.py"
    job = cluster.ask("run", program, f"--set=size={MODEL_BYTES // 4}", *size)
    job.await_results(3)
    groups = [[cluster.server.pid], pids]
    first, before = len(job.output), [thread_seconds(group) for group in groups]
    time.sleep(WINDOW_SECONDS)
    job.await_results()
    lines, after = job.results[first:], [thread_seconds(group) for group in groups]
    cluster.ask("cancel", cluster.ask("jobs").finish()[-1]["job"]).finish()
    job.wait()
    server, workers = (
        [(seconds - old.get(thread, 0)) / len(lines) for thread, seconds in new.items()]
        for old, new in zip(before, after, strict=True)
    )
    elapsed = statistics.median(line["seconds"] for line in lines)
    return Round(elapsed, sum(server), max(server), sum(workers))


def predict(rounds: dict[int, Round], workers: int) -> Round:
    """Each cost is a line through the small fleets. Here, all processes share the same cores."""

    def line(cost: str) -> float:
        costs = [getattr(rounds[count], cost) for count in FITTED]
        slope, intercept = statistics.linear_regression(FITTED, costs)
        return intercept + slope * workers

    elapsed = (line("server") + line("workers")) / len(os.sched_getaffinity(0))
    return Round(elapsed, line("server"), line("busiest_thread"), line("workers"))


def report(rounds: dict[int, Round]) -> None:
    print("| Workers | A round | The server | Its busiest thread | The workers |")
    print("|---" * 5 + "|")
    for count, measured in rounds.items():
        cells = [f"{1000 * seconds:.0f}" for seconds in vars(measured).values()]
        for i, seconds in enumerate(vars(predict(rounds, count)).values()):
            cells[i] += f" ({1000 * seconds:.0f})" if count in CHECKED else ""
        print(f"| {count} | {' | '.join(cells)} |")
    print("\n| Workers | The link, one way | Round trips | The busiest thread | Cores | A round |")
    print("|---" * 6 + "|")
    for count in PREDICTED:
        model = predict(rounds, count)
        link = count * MODEL_BYTES / LINK_BYTES
        trips = ROUND_TRIP_SECONDS * (1 + count / IN_FLIGHT)
        bounds = [link, trips, model.busiest_thread, model.server / SERVER_CORES]
        # The model goes out, and then the slowest of these sets the pace at which partials return.
        cells = [f"{1000 * seconds:,.0f}" for seconds in [*bounds, link + max(bounds)]]
        print(f"| {count:,} | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commands", type=Path, help="a folder with trib and its kin, built")
    commands = parser.parse_args().commands or build()
    rounds: dict[int, Round] = {}
    pids: list[int] = []
    with tempfile.TemporaryDirectory() as folder, Cluster(commands, Path(folder)) as cluster:
        cluster.start_server()
        for count in FITTED + CHECKED:
            pids += [cluster.start_worker(f"pool/{i}").pid for i in range(len(pids), count)]
            cluster.server.await_text(" connected", times=count)
            rounds[count] = measure(cluster, pids)
    report(rounds)


if __name__ == "__main__":
    main()
