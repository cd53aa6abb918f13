"""Fits a model of a round to few sites on loopback, checks it on many, and predicts from it."""

import argparse
import os
import statistics
import tempfile
from dataclasses import dataclass
from pathlib import Path

import sites
from harness.cluster import Cluster

# Of the mlp, as float32.
MODEL_BYTES = 4 * 199_210
FITTED, CHECKED, PREDICTED = (125, 250, 500), (1000, 2000), (2000, 10_000)
# The first rounds are slow, until each process has touched all the memory that a round can need.
WARMING, TIMED = 8, 10
# What a prediction assumes of the server and its network.
SERVER_CORES, LINK_BYTES, ROUND_TRIP_SECONDS = 8, 10e9 / 8, 0.03
# The partials that runtime/schedule/mergeable_driver.cc has on their way at once, at that distance.
IN_FLIGHT = 1 + int(ROUND_TRIP_SECONDS * 2.5e9) // MODEL_BYTES


@dataclass
class Round:
    """In seconds. All but the first are time on a processor."""

    elapsed: float
    server: float
    job_thread: float
    sites: float


@dataclass
class Measured:
    costs: Round
    server_threads: int
    server_megabytes: float


def processor_seconds(stat: Path) -> float:
    user, system = stat.read_text().rsplit(")", 1)[1].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def threads_of(pid: int) -> list[Path]:
    return list(Path(f"/proc/{pid}/task").glob("*"))


def measure(cluster: Cluster, count: int, pids: list[int]) -> Measured:
    """Each site gets the model, adds 1 to it, and sends it back."""
    server = cluster.server.pid
    job = sites.start_job(cluster, count, MODEL_BYTES, WARMING + TIMED + 2)

    def spent_after(rounds: int) -> list[float]:
        job.until("its rounds", lambda: len(job.output) >= rounds, patience=3600)
        of_job = [x for x in threads_of(server) if (x / "comm").read_text() == "job\n"]
        groups = [[Path(f"/proc/{server}")], of_job, [Path(f"/proc/{pid}") for pid in pids]]
        return [sum(processor_seconds(x / "stat") for x in group) for group in groups]

    before, after = spent_after(WARMING), spent_after(WARMING + TIMED)
    threads = len(threads_of(server))
    sites.check(job, count)
    costs = [(new - old) / TIMED for old, new in zip(before, after, strict=True)]
    elapsed = job.seconds_between_lines(WARMING - 1, WARMING + TIMED - 1)
    return Measured(Round(elapsed, *costs), threads, cluster.server.megabytes("VmHWM"))


def predict(rounds: dict[int, Measured], count: int) -> Round:
    """Each cost is in proportion to the sites, at the rate that fits the small fleets."""

    def line(cost: str) -> float:
        costs = [getattr(rounds[size].costs, cost) for size in FITTED]
        return statistics.linear_regression(FITTED, costs, proportional=True).slope * count

    return Round(*map(line, vars(rounds[FITTED[0]].costs)))


def report(rounds: dict[int, Measured]) -> None:
    print("| Sites | A round | The server | The job's thread | The sites | Server's threads | MB |")
    print("|---" * 7 + "|")
    for count, measured in rounds.items():
        cells = [f"{1000 * seconds:,.0f}" for seconds in vars(measured.costs).values()]
        for i, seconds in enumerate(vars(predict(rounds, count)).values()):
            cells[i] += f" ({1000 * seconds:,.0f})" if count in CHECKED else ""
        cells += [str(measured.server_threads), f"{measured.server_megabytes:,.0f}"]
        print(f"| {count:,} | {' | '.join(cells)} |")
    print("\n| Sites | The link, one way | Round trips | The job's thread | Cores | A round |")
    print("|---" * 6 + "|")
    for count in PREDICTED:
        model = predict(rounds, count)
        link = count * MODEL_BYTES / LINK_BYTES
        trips = ROUND_TRIP_SECONDS * (1 + count / IN_FLIGHT)
        bounds = [link, trips, model.job_thread, model.server / SERVER_CORES]
        # The model goes out, and then the slowest of these sets the pace at which partials return.
        cells = [f"{1000 * seconds:,.0f}" for seconds in [*bounds, link + max(bounds)]]
        print(f"| {count:,} | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commands", type=Path, help="bazel-bin/cmd, once many_sites is built too")
    commands = parser.parse_args().commands or sites.build_with_sites()
    rounds: dict[int, Measured] = {}
    pids: list[int] = []
    with tempfile.TemporaryDirectory() as folder, Cluster(commands, Path(folder)) as cluster:
        cluster.start_server()
        for count in FITTED + CHECKED:
            present = max(rounds, default=0)
            pids += [x.pid for x in sites.start_sites(cluster, present, count - present)]
            rounds[count] = measure(cluster, count, pids)
    report(rounds)


if __name__ == "__main__":
    main()
