"""Times secure sums beside Flower's SecAgg+, and DP-SGD beside Opacus."""

import argparse
import json
import os
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from harness.cluster import ROOT, Process, Word, build

PROGRAMS = ROOT / "benchmarks/programs"
DP_SGD = {"clip": 1.0, "noise": 1.1, "rate": 0.004, "step_size": 0.5}
STEPS_IN_EPOCH = 250


def secure_rounds(commands: Path, clients: int, size: int, *flags: Word) -> list[Any]:
    numbers = json.dumps([number % 20 / 100 for number in range(clients)])
    words = [PROGRAMS / "secure_mean.py", f"--set=size={size}", f"--arg=x={numbers}", *flags]
    return Process(commands / "trib", "run", *words).finish(3600)


def typical(lines: list[Any]) -> float:
    return float(statistics.median(line["seconds"] for line in lines[1:]))


def beside_flower(commands: Path, options: argparse.Namespace) -> bool:
    import flower_secure_sum

    cores = len(os.sched_getaffinity(0))
    seconds, theirs = flower_secure_sum.run(20, options.size, options.rounds, cores)
    peer = statistics.median(seconds[1:])
    print(f"| 20 clients, {options.size:,} parameters | Seconds a round | Ratio |\n|---|---|---|")
    print(f"| Flower's SecAgg+ | {peer:.3f} | |")
    is_right = True
    for name, flags in [("in one process", []), ("on workers", ["--workers", str(cores)])]:
        lines = secure_rounds(commands, 20, options.size, "--rounds", options.rounds, *flags)
        print(f"| Tributary, {name} | {typical(lines):.3f} | {peer / typical(lines):.1f} |")
        is_right &= abs(lines[-1]["metrics"]["first"] - theirs) < 1e-4
    return is_right


def by_cohort(commands: Path, options: argparse.Namespace) -> bool:
    print("| Parameters | Milliseconds a client, of 100 | Of 1,000 | Ratio |\n|---|---|---|---|")
    is_right = True
    for size in [10, options.size // 10]:
        runs = {n: secure_rounds(commands, n, size, "--rounds", 3) for n in [100, 1000]}
        few, many = (1000 * typical(lines) / n for n, lines in runs.items())
        print(f"| {size:,} | {few:.2f} | {many:.2f} | {many / few:.1f} |")
        is_right &= all(abs(lines[0]["metrics"]["first"] - 0.095) < 1e-6 for lines in runs.values())
    return is_right


def datasets(folder: Path) -> str:
    def table(name: str, part: str) -> str:
        image = json.dumps(str(folder / f"{part}-images-idx3-ubyte.gz"), ensure_ascii=False)
        label = json.dumps(str(folder / f"{part}-labels-idx1-ubyte.gz"), ensure_ascii=False)
        return f"[{name}]\nfields = {{ image = {image}, label = {label} }}\n"

    return table("train", "train") + table("test", "t10k")


def beside_opacus(commands: Path, options: argparse.Namespace) -> bool:
    import opacus_peer

    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "data.toml")
        data.write_text(datasets(options.data.resolve()))
        flags = [f"--set={name}={value}" for name, value in DP_SGD.items()]
        words: list[Word] = [PROGRAMS / "dp_sgd.py", "--data", data, "--rounds", options.epochs]
        lines = Process(commands / "trib", "run", *words, *flags).finish(3600)
    ours = statistics.mean(line["seconds"] for line in lines) / STEPS_IN_EPOCH
    accuracy = lines[-1]["evaluation"]["accuracy"]
    print(f"| Epsilon {lines[-1]['privacy']['epsilon']:.2f} | Milliseconds a step | Accuracy |")
    print(f"|---|---|---|\n| Tributary | {1000 * ours:.1f} | {accuracy:.1%} |", flush=True)
    is_right = True
    for mode in ["hooks", "ghost"]:
        seconds, theirs = opacus_peer.run(
            options.data, mode, DP_SGD, options.epochs * STEPS_IN_EPOCH
        )
        print(f"| Opacus, {mode} | {1000 * seconds:.1f} | {theirs:.1%} |", flush=True)
        is_right &= accuracy > theirs - 0.02
    return is_right


TRIALS = {"flower": beside_flower, "cohorts": by_cohort, "opacus": beside_opacus}


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="benchmarks/run privacy",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    parser.add_argument("--only", choices=TRIALS, help="one trial")
    parser.add_argument("--size", type=int, default=1_000_000, help="parameters in a secure sum")
    parser.add_argument("--rounds", type=int, default=4, help="the first is left out")
    parser.add_argument("--epochs", type=int, default=3, help="of DP-SGD")
    parser.add_argument(
        "--data",
        type=Path,
        default=Path("/usr/share/datasets/fashion-mnist"),
        help="the folder of Fashion-MNIST's four IDX files",
    )
    parser.add_argument("--commands", type=Path, help="a folder with trib and its kin, built")
    options = parser.parse_args()
    if options.rounds < 2 or options.epochs < 1:
        parser.error("it takes two rounds and one epoch")
    commands = options.commands or build()
    right = [
        trial(commands, options) for name, trial in TRIALS.items() if options.only in (None, name)
    ]
    if not all(right):
        print("A result was wrong or less accurate, so its time does not count.", file=sys.stderr)
    return 0 if all(right) else 1


if __name__ == "__main__":
    sys.exit(main())
