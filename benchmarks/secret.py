"""Times operations on secrets beside CrypTen, with two parties and a dealer on loopback."""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

import crypten_peer
import torch
from crypten_peer import Tensors
from harness.cluster import ROOT, Cluster, build
from safetensors.torch import save_file

# The side of a square operand, or the width of the hidden layers.
SIZES = {"multiply": 1000, "matmul": 512, "relu": 1000, "training": 128}
# In training, a rounding that crosses the kink of a ReLU moves a weight by about a thousandth.
TOLERANCE = 5e-3


def operands(workload: str, size: int, batch: int) -> list[Tensors]:
    """Those of the left and the right party. Repeating the operation keeps them near one."""
    torch.manual_seed(0)
    if workload != "training":
        left = torch.randn(size, size)
        steady = {"multiply": left.sign() + left / 100, "matmul": left / size**0.5, "relu": left}
        return [{"x": steady[workload]}, {"x": torch.randn(size, size)}]
    weights = {}
    for layer, (rows, columns) in enumerate([(size, 784), (size, size), (10, size)], 1):
        weights[f"w{layer}"] = torch.randn(rows, columns) / columns**0.5
        weights[f"b{layer}"] = torch.zeros(rows)
    labels = torch.eye(10)[torch.randint(10, (batch,))]
    return [{"x": torch.rand(batch, 784), "labels": labels}, weights]


def run_ours(
    commands: Path, settings: dict[str, str | int], rounds: int, owned: list[Tensors]
) -> tuple[list[float], list[float]]:
    """A round's time includes the handshake and the sharing, and all of it goes through TLS."""
    with tempfile.TemporaryDirectory() as folder, Cluster(commands, Path(folder)) as cluster:
        cluster.start_server()
        cluster.start_dealer()
        for name, tensors in zip(["left", "right"], owned, strict=True):
            file = Path(folder, f"{name}.safetensors")
            save_file(tensors, file)
            cluster.start_worker(name, "--data", f"{name}={file}")
        flags = [f"--set={name}={value}" for name, value in settings.items()]
        program = ROOT / "benchmarks/programs/secret.py"
        lines = cluster.ask("run", program, "--rounds", rounds, *flags).finish(3600)
    return [line["seconds"] for line in lines], lines[-1]["metrics"]["sample"]


def compare(commands: Path, workload: str, options: argparse.Namespace) -> bool:
    """Prints a row of the table, and says whether Tributary's result was right."""
    size, repeats, rounds = options.size or SIZES[workload], options.repeats, options.rounds
    owned = operands(workload, size, options.batch)
    settings = {"workload": workload, "size": size, "batch": options.batch, "repeats": repeats}
    runs = [
        run_ours(commands, settings, rounds, owned),
        crypten_peer.run(workload, repeats, rounds, owned),
    ]
    plain = crypten_peer.compute(workload, repeats, *owned)
    times = [[seconds / repeats for seconds in run[0][1:]] for run in runs]
    ours, peer = map(statistics.median, times)
    errors = [float((torch.tensor(run[1]) - plain).abs().max()) for run in runs]
    cells = [f"{statistics.median(t):.4f} ({min(t):.4f} to {max(t):.4f})" for t in times]
    cells += [f"{peer / ours:.1f}", *(f"{error:.1e}" for error in errors)]
    print(f"| {workload}, {size} |", " | ".join(cells), "|", flush=True)
    return errors[0] <= TOLERANCE


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="benchmarks/run secret",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    parser.add_argument("--only", choices=SIZES, help="one workload")
    parser.add_argument("--size", type=int, help=f"of operands or layers, instead of {SIZES}")
    parser.add_argument("--batch", type=int, default=128, help="rows in a training step")
    parser.add_argument("--repeats", type=int, default=20, help="operations in a round")
    parser.add_argument("--rounds", type=int, default=4, help="the first is left out")
    parser.add_argument("--commands", type=Path, help="a folder with trib and its kin, built")
    options = parser.parse_args()
    if options.rounds < 2 or options.repeats < 1:
        parser.error("the first round is left out, so it takes two rounds and one repeat")
    commands = options.commands or build()
    # Its three processes share the cores, as ours do. A pool of threads also does not survive fork.
    torch.set_num_threads(1)
    print("| | Tributary, seconds | CrypTen, seconds | Ratio | Our error | Its error |")
    print("|---" * 6 + "|", flush=True)
    right = [compare(commands, name, options) for name in SIZES if options.only in (None, name)]
    if not all(right):
        print("A result was wrong, so its ratio does not count.", file=sys.stderr)
    return 0 if all(right) else 1


if __name__ == "__main__":
    sys.exit(main())
