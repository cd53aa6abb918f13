"""Times a round from Python against the same from trib, the import, and a large array."""

import argparse
import dataclasses
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import prepare
from harness.cluster import ROOT, build
from package import installed_package
from training import our_command
from workloads import WORKLOADS, Task

SCRIPT = ROOT / "benchmarks/peers/our_python.py"
# Enough for each run to last a few seconds.
ROUNDS = {"logreg": 100, "cnn": 20}


def trib_round(commands: Path, task: Task) -> tuple[float, str]:
    """Returns the mean time between two lines, and the hash of the last state."""
    words = list(map(str, our_command(commands, task)))
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as child:
        lines = [(time.perf_counter(), line) for line in child.stdout or []]
    # The last round includes the evaluation.
    return (lines[-2][0] - lines[0][0]) / (len(lines) - 2), json.loads(lines[-1][1])["state_sha256"]


def ask(environment: dict[str, str], *words: str | Path) -> list[str]:
    return subprocess.check_output(
        [sys.executable, SCRIPT, *words], env=environment, text=True
    ).split()


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run from_python", description=__doc__)
    prepare.add_options(parser)
    parser.add_argument("--repeats", type=int, default=7, help="runs of each, taken in turn")
    options = parser.parse_args()
    commands = options.commands or build()
    with installed_package() as environment:
        print("| Workload | `trib` | `tb.run` | `tb.rounds` |\n|---|---|---|---|")
        for name, rounds in ROUNDS.items():
            with tempfile.TemporaryDirectory() as folder:
                workload = dataclasses.replace(WORKLOADS[name], rounds=rounds)
                task = Task(Path(folder), workload, len(os.sched_getaffinity(0)))
                prepare.prepare(task, options.data)
                times: list[list[float]] = [[], [], []]
                for _ in range(options.repeats):
                    seconds, expected = trib_round(commands, task)
                    *others, found = ask(environment, "rounds", folder)
                    if found != expected:
                        sys.exit(f"Python and trib gave different bits on {name}")
                    for column, value in zip(times, [seconds, *map(float, others)], strict=True):
                        column.append(value)
            cells = [f"{statistics.median(column) * 1000:.1f} ms" for column in times]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
        imports = [float(ask(environment, "import")[0]) for _ in range(options.repeats)]
        print(f"\nThe import takes {statistics.median(imports):.2f} s.")
        print(f"A run on an array of 2 GB adds {ask(environment, 'memory')[0]} MB at its peak.")


if __name__ == "__main__":
    main()
