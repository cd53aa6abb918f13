"""Trains the same perceptron with Tributary and with a PyTorch loop, and compares their rounds."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent
# A faster run that learns less does not count.
ACCURACY_TOLERANCE = 0.02


@dataclass
class Contender:
    name: str
    command: list[str]
    medians: list[float] = field(default_factory=list)
    accuracy: float = 0.0

    def run(self) -> None:
        output = subprocess.run(self.command, check=True, stdout=subprocess.PIPE, text=True).stdout
        lines = [json.loads(line) for line in output.splitlines()]
        self.medians.append(statistics.median(line["seconds"] for line in lines[1:]))
        self.accuracy = lines[-1]["evaluation"]["accuracy"]

    @property
    def seconds(self) -> float:
        return statistics.median(self.medians)

    def row(self) -> str:
        spread = f"{min(self.medians):.4f} to {max(self.medians):.4f}"
        return f"| {self.name} | {self.seconds:.4f} | {spread} | {self.accuracy:.1%} |"


def datasets(folder: Path) -> str:
    def table(name: str, part: str, clients: int) -> str:
        image = json.dumps(str(folder / f"{part}-images-idx3-ubyte.gz"), ensure_ascii=False)
        label = json.dumps(str(folder / f"{part}-labels-idx1-ubyte.gz"), ensure_ascii=False)
        fields = f"{{ image = {image}, label = {label} }}"
        return f'[{name}]\nfields = {fields}\npartition = "iid:{clients}"\n'

    return table("train", "train", 1000) + table("test", "t10k", 10)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="benchmarks/run",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    parser.add_argument(
        "--data",
        type=Path,
        default=Path("/usr/share/datasets/fashion-mnist"),
        help="the folder of Fashion-MNIST's four IDX files",
    )
    parser.add_argument("--rounds", type=int, default=50, help="of each run")
    parser.add_argument("--cohort", type=int, default=100, help="of 1,000 clients")
    parser.add_argument("--width", type=int, default=200, help="of the hidden layers")
    parser.add_argument("--batch", type=int, default=10, help="rows in a step")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)), help="cores")
    parser.add_argument("--repeats", type=int, default=3, help="runs of each, taken in turn")
    options = parser.parse_args()
    if not (options.data / "train-images-idx3-ubyte.gz").exists():
        parser.error(f"{options.data} has no Fashion-MNIST: install dataset-fashion-mnist")
    if options.rounds < 2 or options.repeats < 1:
        parser.error("the first round is left out, so it takes two rounds and one repeat")
    return options


def main() -> int:
    options = parse_options()
    shared = [f"--{name}={getattr(options, name)}" for name in ("rounds", "cohort", "threads")]
    model = [f"width={options.width}", f"batch={options.batch}"]
    with tempfile.TemporaryDirectory() as scratch:
        toml = Path(scratch, "fashion.toml")
        toml.write_text(datasets(options.data.resolve()))
        ours = Contender(
            "Tributary",
            [str(HERE.parent / "trib"), "run", str(HERE / "programs/mlp.py"), f"--data={toml}"]
            + shared
            + [f"--set={setting}" for setting in model],
        )
        peer = Contender(
            "PyTorch loop",
            [sys.executable, str(HERE / "pytorch_loop.py"), f"--data={options.data}"]
            + shared
            + [f"--{setting}" for setting in model],
        )
        for _ in range(options.repeats):
            ours.run()
            peer.run()
    print("| | Seconds a round | Across runs | Test accuracy |\n|---|---|---|---|")
    print(ours.row(), peer.row(), sep="\n")
    print(f"\nTributary is {peer.seconds / ours.seconds:.2f} times as fast.")
    if ours.accuracy < peer.accuracy - ACCURACY_TOLERANCE:
        print("It learned less than the peer, so the ratio does not count.", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
