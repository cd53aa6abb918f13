"""Times rounds in which eight workers on loopback add 1 to a model, beside Flower's server."""

import argparse
import os
import socket
import statistics
import sys
import tempfile
from pathlib import Path

import contest
from harness.cluster import ROOT, Cluster, Process, Word, build

WORKERS = 8
# Elements of float32, and rounds.
MODELS = {"4 kB": (1000, 200), "100 MB": (25_000_000, 4)}


def measure(job: Process, server: Process, rounds: int) -> tuple[float, float]:
    """The median round and the server's peak in MiB, of a job that takes one round more."""
    job.until("its rounds", lambda: len(job.output) >= rounds, patience=3600)
    peak = server.megabytes("VmHWM") * 1e6 / 2**20
    lines = job.finish(3600)
    if lines[-1]["metrics"]["last"] != len(lines):
        raise RuntimeError(f"a wrong result, from {job.words}")
    return statistics.median(line["seconds"] for line in lines[1:]), peak


def flower(cluster: Cluster, size: int, rounds: int) -> tuple[float, float]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    words: list[Word] = [sys.executable, contest.PEERS / "flower_deployment.py", address]
    server = cluster.start(*words, WORKERS, size, rounds + 1)
    server.await_text("gRPC server running")
    for _ in range(WORKERS):
        cluster.start(*words)
    return measure(server, server, rounds)


def job_words(size: int, rounds: int) -> list[Word]:
    program = ROOT / "benchmarks/programs/add_one.py"
    return ["run", program, f"--set=size={size}", "--clients", WORKERS, "--rounds", rounds + 1]


def like_flower(cluster: Cluster, size: int, rounds: int) -> tuple[float, float]:
    server = cluster.start(cluster.commands / "trib-server", "--insecure", "--listen=127.0.0.1:0")
    dial = ["--insecure", "--server", server.await_text("listening on ")]
    for number in range(WORKERS):
        worker = cluster.commands / "trib-worker"
        cluster.start(worker, *dial, "--pool", "--threads=1", f"--name=pool/{number}")
    server.await_text(" connected", times=WORKERS)
    return measure(cluster.trib(*job_words(size, rounds), *dial), server, rounds)


def guarded(cluster: Cluster, size: int, rounds: int) -> tuple[float, float]:
    server = cluster.start_server()
    for number in range(WORKERS):
        cluster.start_worker(f"pool/{number}")
    server.await_text(" connected", times=WORKERS)
    return measure(cluster.ask(*job_words(size, rounds)), server, rounds)


CONTENDERS = {
    "Flower": flower,
    "Tributary": like_flower,
    "Tributary, with TLS and checkpoints": guarded,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run wire", description=__doc__)
    parser.add_argument("--commands", type=Path, help="a folder with trib and its kin, built")
    commands = parser.parse_args().commands or build()
    os.environ.update(contest.PEER_ENVIRONMENT)
    print("| Model | Contender | Seconds a round | Ratio | Server's MiB |\n|---|---|---|---|---|")
    for model, (size, rounds) in MODELS.items():
        times = []
        for name, contender in CONTENDERS.items():
            with (
                tempfile.TemporaryDirectory() as folder,
                Cluster(commands, Path(folder)) as cluster,
            ):
                seconds, peak = contender(cluster, size, rounds)
            times.append(seconds)
            cells = f"{seconds:.3g} | {times[0] / seconds:.1f} | {peak:,.0f}"
            print(f"| {model} | {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
