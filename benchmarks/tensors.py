"""Times eager ops on small and on ragged tensors, beside PyTorch. Both sides use one thread."""

import argparse
import random
import statistics
import subprocess
import timeit
from pathlib import Path

import torch

ROOT = Path(__file__).resolve().parent.parent
SAMPLES = 15
LAYERS = {
    "linear": "linear(x, weight, bias)",
    "softmax": "x.softmax(1)",
    "mean": "x.mean(1)",
    "all": "linear(x, weight, bias).softmax(1).mean(1)",
}


def skewed_lengths(rows: int, longest: int) -> list[int]:
    """A uniform number to the ninth power has a mean of a tenth."""
    lengths = [max(1, round(longest * ((i + 0.5) / rows) ** 9)) for i in range(rows - 1)]
    return random.Random(0).sample([*lengths, longest], rows)


def time_ours(width: int, lengths: list[int]) -> dict[str, float]:
    command = [str(ROOT / "bazel-bin/benchmarks/tensors"), *map(str, [width, *lengths])]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return {name: float(seconds) for name, seconds in map(str.split, output.splitlines())}


def time_pytorch(width: int, lengths: list[int]) -> dict[str, float]:
    rows = [torch.randn(length, width) for length in lengths]
    names = {
        "a": torch.randn(16),
        "b": torch.randn(16),
        "x": torch.nested.nested_tensor(rows, layout=torch.jagged),
        "weight": torch.randn(width, width) / width,
        "bias": torch.randn(width),
        "linear": torch.nn.functional.linear,
    }

    def median(statement: str, calls: int) -> float:
        times = timeit.repeat(statement, globals=names, number=calls, repeat=SAMPLES + 1)
        return statistics.median(times[1:]) / calls

    nested = {f"nested.{name}": median(statement, 1) for name, statement in LAYERS.items()}
    return {"torch.add": median("a + b", 200_000), **nested}


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="benchmarks/run tensors",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    parser.add_argument("--rows", type=int, default=128, help="of the ragged batch")
    parser.add_argument("--longest", type=int, default=1000, help="the length of the longest")
    parser.add_argument("--width", type=int, default=64, help="features of each element")
    parser.add_argument("--repeats", type=int, default=3, help="runs of each, taken in turn")
    options = parser.parse_args()
    if min(vars(options).values()) < 1:
        parser.error("each option is at least 1")
    subprocess.run([ROOT / "bazelw", "build", "//benchmarks:tensors"], check=True, cwd=ROOT)
    torch.set_num_threads(1)
    lengths = skewed_lengths(options.rows, options.longest)
    runs = [
        time_ours(options.width, lengths) | time_pytorch(options.width, lengths)
        for _ in range(options.repeats)
    ]
    seconds = {name: statistics.median(run[name] for run in runs) for name in runs[0]}

    ours, theirs = seconds["add"], seconds["torch.add"]
    print(f"Adding two tensors of 16 elements takes {ours * 1e9:.0f} ns,", end=" ")
    print(f"which is {ours / theirs:.2f} of PyTorch's {theirs * 1e9:.0f} ns.\n")
    print(f"{len(lengths)} rows, of mean length {statistics.mean(lengths):.0f}:\n")
    print("| Milliseconds | Ragged | Padded and masked | Ratio | `torch.nested` |")
    print("|---|---|---|---|---|")
    for name in LAYERS:
        ragged, padded, nested = (
            seconds[f"{layout}.{name}"] * 1e3 for layout in ("ragged", "padded", "nested")
        )
        print(f"| {name} | {ragged:.2f} | {padded:.2f} | {padded / ragged:.1f} | {nested:.2f} |")


if __name__ == "__main__":
    main()
