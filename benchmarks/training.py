"""Simulates FedAvg with Tributary and with its peers, in turn on the same cores."""

import argparse
import dataclasses
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import chart
import contest
import prepare
import torch
from contest import ON_LOOPBACK, PEERS, Run
from harness.cluster import Word, build
from workloads import WORKLOADS, Task

OURS = "Tributary"
PEER_NAMES = {
    "pytorch": "PyTorch loop",
    "compile": "torch.compile",
    "scan": "JAX, scan",
    "vmap": "JAX, vmap",
    "pfl": "pfl-research",
    "flower": "Flower",
    "tff": "TensorFlow Federated",
}
# A faster run that learns less does not count. Each contender draws its own cohorts and batches,
# and after a few rounds that alone sets the peers up to 15 points apart.
ACCURACY_TOLERANCE = 0.03
HEADER = (
    "| Workload | Contender | Seconds a round | Across runs | Our lead | Of the limit "
    "| To the first round | MB | Accuracy |\n" + "|---" * 9 + "|"
)


def our_command(commands: Path, task: Task) -> list[Word]:
    work = task.workload
    settings = [f"--set={name}={getattr(work, name)}" for name in ("rate", "batch", "optimizer")]
    program: list[Word] = [task.folder / "imported.py", "--data", task.folder / "data.toml"]
    size: list[Word] = ["--rounds", work.rounds, "--cohort", work.cohort, "--threads", task.cores]
    return [commands / "trib", "run", *program, *size, *settings]


def peer_command(peer: str, task: Task) -> list[Word] | None:
    """Nothing if the peer does not suit the workload."""
    if peer in ("pytorch", "compile"):
        return [sys.executable, PEERS / "pytorch_loop.py", task.folder, peer]
    if peer == "tff":
        if task.workload.model not in ("dense", "cnn"):
            return None
        python = contest.python_with("federated")
        return [*ON_LOOPBACK, python, PEERS / "tff_simulation.py", task.folder]
    python = contest.python_with("simulators")
    if peer == "flower":
        return [*ON_LOOPBACK, python, PEERS / "flower_simulation.py", task.folder]
    if peer == "pfl":
        torchrun = ["-m", "torch.distributed.run", f"--nproc-per-node={task.cores}"]
        return [*ON_LOOPBACK, python, *torchrun, PEERS / "pfl_simulation.py", task.folder]
    # Side by side, unequal clients would all be padded, and convolutions become grouped ones.
    if peer == "vmap" and (task.workload.spread or task.workload.model in ("cnn", "resnet")):
        return None
    return [python, PEERS / "jax_loop.py", task.folder, peer]


def arithmetic_limit() -> float:
    """Operations a second of one core, in the best of PyTorch's large products."""
    torch.set_num_threads(1)
    x, times = torch.rand(1536, 1536), []
    # PyTorch multiplies the first through MKL, and the second through oneDNN.
    for factor in [x, x.to_mkldnn()] * 10:
        start = time.perf_counter()
        torch.nn.functional.linear(factor, factor)
        times.append(time.perf_counter() - start)
    return 2 * len(x) ** 3 / min(times)


def typical(runs: list[Run]) -> float:
    return statistics.median(run.seconds for run in runs)


def rows_of(name: str, results: dict[str, list[Run]], least_seconds: float) -> list[str]:
    """Ours, and then the peers from the fastest."""
    rows = []
    for who, runs in sorted(results.items(), key=lambda each: (each[0] != OURS, typical(each[1]))):
        times = [run.seconds for run in runs]
        cells = [
            name if who == OURS else "",
            who,
            f"{typical(runs):.3g}",
            f"{min(times):.3g} to {max(times):.3g}" if len(runs) > 1 else "",
            "" if who == OURS else f"{typical(runs) / typical(results[OURS]):.1f}",
            f"{least_seconds / typical(runs):.1%}",
            f"{min(run.start_seconds for run in runs):.1f} s",
            f"{max(run.megabytes for run in runs):,.0f}",
            f"{runs[-1].accuracy:.1%}",
        ]
        rows.append(f"| {' | '.join(cells)} |")
    return rows


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="benchmarks/run",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    prepare.add_options(parser)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--peers", nargs="*", choices=PEER_NAMES, default=list(PEER_NAMES))
    for name in ("rounds", "cohort", "batch"):
        parser.add_argument(f"--{name}", type=int, help="in place of each workload's")
    parser.add_argument("--widths", type=int, nargs="*", help="of a dense model's hidden layers")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)), help="cores")
    parser.add_argument("--repeats", type=int, default=3, help="runs of each, taken in turn")
    parser.add_argument("--out", type=Path, help="a folder for training.md and training.svg")
    options = parser.parse_args()
    if (options.rounds is not None and options.rounds < 2) or options.repeats < 1:
        parser.error("the first round is left out, so it takes two rounds and one repeat")
    return options


def compete(task: Task, commands: Path, options: argparse.Namespace) -> dict[str, list[Run]]:
    words = {PEER_NAMES[peer]: peer_command(peer, task) for peer in options.peers}
    entrants = {who: x for who, x in {OURS: our_command(commands, task), **words}.items() if x}
    return contest.in_turn(entrants, options.repeats)


def main() -> int:
    options = parse_options()
    commands = options.commands or build()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])
    given = {name: getattr(options, name) for name in ("rounds", "cohort", "batch", "widths")}
    changes = {name: value for name, value in given.items() if value is not None}
    limit = arithmetic_limit()
    table = [f"The limit is {limit / 1e9:.0f} GFLOP/s a core.\n", HEADER]
    print(*table, sep="\n", flush=True)
    leads, learned_less = {}, []
    for name in options.workloads:
        with tempfile.TemporaryDirectory() as folder:
            task = Task(
                Path(folder), dataclasses.replace(WORKLOADS[name], **changes), options.threads
            )
            prepare.prepare(task, options.data)
            results = compete(task, commands, options)
            rows = rows_of(name, results, prepare.count_flops(task) / limit / task.cores)
        print(*rows, sep="\n", flush=True)
        table += rows
        ours = results.pop(OURS)
        leads[name] = {who: typical(runs) / typical(ours) for who, runs in results.items()}
        accuracies = [runs[-1].accuracy for runs in results.values()] or [0]
        if ours[-1].accuracy < min(accuracies) - ACCURACY_TOLERANCE:
            learned_less.append(name)
    if options.out:
        options.out.mkdir(parents=True, exist_ok=True)
        (options.out / "training.md").write_text("\n".join(table) + "\n")
        (options.out / "training.svg").write_text(chart.draw(leads))
    for name in learned_less:
        print(f"It learned less than its peers on {name}, so that does not count.", file=sys.stderr)
    return 1 if learned_less else 0


if __name__ == "__main__":
    sys.exit(main())
