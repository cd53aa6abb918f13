"""Measures how the compiler's time and memory grow with a program."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

HERE = Path(__file__).resolve().parent
REPEATS = 5


def program(body: str, definitions: str = "") -> str:
    return f"""import tributary as tb
{definitions}
def f(x, n):
{body}
    return tb.sum(x)

@tb.computation
def main(x: tb.Clients[tb.float32[None, 8]], n: int):
    return tb.federated_mean(tb.federated_map(lambda v: tb.sum(tb.grad(f)(v, n)), x))
"""


def repeated(lines: str) -> Callable[[int], str]:
    return lambda size: program("\n".join(lines.format(i=i) for i in range(size)))


def calls(size: int) -> str:
    layer = "def layer{i}(x, *, gain=1.0):\n    return tb.nn.layer_norm(x * gain, (8,)) + {i}\n"
    body = "\n".join(f"    x = layer{i}(x, gain=2.0)" for i in range(size))
    return program(body, "".join(layer.format(i=i) for i in range(size)))


def steps(size: int) -> str:
    return program(f"    for i in range({size}):\n        x = tb.sin(x) + i")


# Each is a name, a program of a size, and two sizes.
SHAPES: list[tuple[str, Callable[[int], str], int, int]] = [
    ("Statements", repeated("    x = tb.tanh(x * 1.5 + {i})"), 1000, 10_000),
    ("Functions", calls, 200, 2000),
    ("Branches", repeated("    if n > {i}:\n        x = x * x"), 300, 3000),
    (
        "Early returns",
        repeated("    x = x * x\n    if n == {i}:\n        return x.max()"),
        100,
        1000,
    ),
    ("Loops", repeated("    for i in range(n):\n        x = x * x + {i}"), 100, 1000),
    ("Steps of one loop", steps, 10, 1_000_000),
]


def measure(trib: Path, source: Path) -> tuple[float, float]:
    """The least of several runs, in seconds and in megabytes."""
    runs = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        with tempfile.TemporaryDirectory() as folder:
            command = [str(trib), "compile", str(source), "-o", f"{folder}/p.pb"]
            _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
        if status != 0:
            sys.exit(f"{source} did not compile")
        runs.append((time.perf_counter() - start, usage.ru_maxrss / 1000))
    return min(runs)


def main() -> None:
    subprocess.run([HERE.parent / "bazelw", "build", "//cmd:trib"], check=True, cwd=HERE)
    trib = HERE.parent / "bazel-bin/cmd/trib"
    seconds, megabytes = measure(trib, HERE / "programs/mlp.py")
    print(f"mlp.py compiles in {seconds:.2f} s and {megabytes:.0f} MB.\n")
    print("| Construct | Times repeated | Seconds | Ratio | MB | Ratio |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "p.py")
        for name, make, *sizes in SHAPES:
            results = []
            for size in sizes:
                source.write_text(make(size))
                results.append(measure(trib, source))
            (short, small), (long, large) = results
            times = f"{short:.2f}, {long:.2f} | {long / short:.1f}"
            memory = f"{small:.0f}, {large:.0f} | {large / small:.1f}"
            print(f"| {name} | {sizes[0]:,} and {sizes[1]:,} | {times} | {memory} |")


if __name__ == "__main__":
    main()
