"""Times rounds in which eight workers on loopback add 1 to a model, beside Flower and FLARE."""

import argparse
import os
import socket
import statistics
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import contest
from harness.cluster import ROOT, Cluster, Process, Word, build

WORKERS = 8
# Elements of float32, and the timed rounds of a peer and of Tributary.
MODELS = {"4 kB": (1000, 200, 2000), "3 MB": (750_000, 15, 100), "100 MB": (25_000_000, 2, 5)}
PATIENCE_SECONDS = 3600


@dataclass
class Result:
    seconds: float
    # The most memory of the server, and of one worker where that is known.
    server: float
    worker: float | None = None


def checked(job: Process) -> list[Any]:
    lines = job.finish(PATIENCE_SECONDS)
    if lines[-1]["metrics"]["last"] != len(lines):
        raise RuntimeError(f"a wrong result, from {job.words}")
    return lines


def await_rounds(job: Process, rounds: int) -> None:
    job.until("its rounds", lambda: len(job.output) >= rounds, PATIENCE_SECONDS)


def flower(cluster: Cluster, size: int, rounds: int) -> Result:
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    words: list[Word] = [sys.executable, contest.PEERS / "flower_deployment.py", address]
    server = cluster.start(*words, WORKERS, size, rounds + 1)
    server.await_text("gRPC server running")
    clients = [cluster.start(*words) for _ in range(WORKERS)]
    await_rounds(server, rounds)
    peaks = server.megabytes("VmHWM"), clients[0].megabytes("VmHWM")
    return Result(statistics.median(line["seconds"] for line in checked(server)[1:]), *peaks)


def flare(cluster: Cluster, size: int, rounds: int) -> Result:
    script = contest.PEERS / "flare_deployment.py"
    words: list[Word] = [*contest.ON_LOOPBACK, sys.executable, script]
    lines = checked(cluster.start(*words, WORKERS, size, min(rounds, 30) + 1))
    return Result(statistics.median(line["seconds"] for line in lines[1:]), lines[-1]["megabytes"])


def job_words(size: int, rounds: int) -> list[Word]:
    program = ROOT / "benchmarks/programs/add_one.py"
    return ["run", program, f"--set=size={size}", "--clients", WORKERS, "--rounds", rounds + 3]


def measure(job: Process, server: Process, worker: Process, rounds: int) -> Result:
    """By the clock, since a line's own `seconds` leave out its checkpoint."""
    checked(job)
    seconds = job.seconds_between_lines(1, rounds + 1)
    return Result(seconds, server.megabytes("VmHWM"), worker.megabytes("VmHWM"))


def without_tls(cluster: Cluster, size: int, rounds: int) -> Result:
    server = cluster.start(cluster.commands / "trib-server", "--insecure", "--listen=127.0.0.1:0")
    dial = ["--insecure", "--server", server.await_text("listening on ")]
    worker: list[Word] = [cluster.commands / "trib-worker", *dial, "--pool", "--threads=1"]
    workers = [cluster.start(*worker, f"--name=pool/{number}") for number in range(WORKERS)]
    server.await_text(" connected", times=WORKERS)
    return measure(cluster.trib(*job_words(size, rounds), *dial), server, workers[0], rounds)


def with_tls(cluster: Cluster, size: int, rounds: int) -> Result:
    server = cluster.start_server()
    workers = [cluster.start_worker(f"pool/{number}") for number in range(WORKERS)]
    server.await_text(" connected", times=WORKERS)
    return measure(cluster.ask(*job_words(size, rounds)), server, workers[0], rounds)


Contender = Callable[[Cluster, int, int], Result]
PEERS: dict[str, Contender] = {"Flower": flower, "NVIDIA FLARE": flare}
OURS: dict[str, Contender] = {"Tributary": with_tls, "Tributary, without TLS": without_tls}


def report(model: str, results: dict[str, list[Result]]) -> None:
    times = {name: statistics.median(x.seconds for x in runs) for name, runs in results.items()}
    for name, runs in results.items():
        ratio = times["Flower"] / times[name]
        server = max(run.server for run in runs)
        workers = [run.worker for run in runs if run.worker is not None]
        cells = [model, name, f"{times[name]:.3g}", f"{ratio:.2f}", f"{server:,.0f}"]
        print(f"| {' | '.join(cells)} | {f'{max(workers):,.0f}' if workers else ''} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run wire", description=__doc__)
    parser.add_argument("--commands", type=Path, help="a folder with trib and its kin, built")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--repeats", type=int, default=3, help="of Flower and of Tributary")
    options = parser.parse_args()
    commands = options.commands or build()
    os.environ.update(contest.PEER_ENVIRONMENT)
    print("| Model | Contender | Seconds a round | Ratio | Server's MB | A worker's MB |")
    print("|---" * 6 + "|")
    for model in options.models:
        size, of_peers, of_ours = MODELS[model]
        results: dict[str, list[Result]] = {name: [] for name in PEERS | OURS}
        for repeat in range(options.repeats):
            for name, contender in (PEERS | OURS).items():
                if contender is flare and repeat > 0:
                    continue
                with (
                    tempfile.TemporaryDirectory() as folder,
                    Cluster(commands, Path(folder)) as cluster,
                ):
                    rounds = of_peers if name in PEERS else of_ours
                    results[name].append(contender(cluster, size, rounds))
        report(model, results)


if __name__ == "__main__":
    main()
