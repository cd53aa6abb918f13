"""Times evaluation, ragged text, DP-SGD and tb.analytics, from trib and from Python."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from harness.cluster import ROOT, build
from package import installed_package

PROGRAMS = ROOT / "benchmarks/programs"
# The program of each use, the description of its data, and its options.
USES: dict[str, tuple[Path, str, dict[str, Any]]] = {
    "Evaluation": (PROGRAMS / "small_cnn.py", "evaluation", {"rounds": 10, "eval_every": 1}),
    "Ragged text": (ROOT / "examples/shakespeare/train.py", "text", {"rounds": 40, "cohort": 10}),
    "DP-SGD": (PROGRAMS / "small_cnn.py", "private", {"rounds": 4, "params": {"private": True}}),
    "Analytics": (PROGRAMS / "summaries.py", "table", {}),
}
IN_PYTHON = """
import json, sys, time, tributary as tb
start = time.perf_counter()
tb.run(sys.argv[1], data=sys.argv[2], progress=False, **json.loads(sys.argv[3]))
print(time.perf_counter() - start)
"""


def write_data(folder: Path) -> None:
    """All of it is random."""
    random = np.random.default_rng(0)
    for name, rows in [("few", 10), ("some", 5_000), ("many", 20_000)]:
        images = random.integers(256, size=(rows, 1, 28, 28), dtype=np.uint8)
        np.savez(folder / name, image=images, label=random.integers(10, size=rows))
    np.savez(folder / "table", x=random.normal(size=(2_000_000, 10)))
    with (folder / "text.jsonl").open("w") as file:
        for i, length in enumerate(random.lognormal(4.5, 1, 7_000)):
            characters = random.integers(128, size=int(length) + 1).tolist()
            print(json.dumps({"speaker": i % 300, "characters": characters}), file=file)
    tables = {
        "evaluation": {"train": ("few.npz", "iid:1"), "test": ("many.npz", "iid:100")},
        "private": {"train": ("some.npz", "iid:1"), "test": ("few.npz", "iid:1")},
        "text": dict.fromkeys(["train", "test"], ("text.jsonl", "column:speaker")),
        "table": {"train": ("table.npz", "iid:100")},
    }
    for name, parts in tables.items():
        lines = [f'[{part}]\nfiles = "{a}"\npartition = "{b}"\n' for part, (a, b) in parts.items()]
        (folder / f"{name}.toml").write_text("".join(lines))


def time_trib(trib: Path, program: Path, data: Path, options: dict[str, Any]) -> float:
    flags = [f"--{name.replace('_', '-')}={x}" for name, x in options.items() if name != "params"]
    flags += [f"--set={name}={json.dumps(x)}" for name, x in options.get("params", {}).items()]
    start = time.perf_counter()
    subprocess.check_output([str(trib), "run", str(program), f"--data={data}", *flags])
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run uses", description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="runs of each, taken in turn")
    repeats, trib = parser.parse_args().repeats, build() / "trib"
    cores = len(os.sched_getaffinity(0))
    with installed_package() as environment, tempfile.TemporaryDirectory() as folder:
        write_data(Path(folder))
        print(f"| Use | `trib`, one thread | `trib`, {cores} threads | Python |\n{'|---' * 4}|")
        for name, (program, description, options) in USES.items():
            data = Path(folder, f"{description}.toml")
            script = [sys.executable, "-c", IN_PYTHON, str(program), str(data), json.dumps(options)]
            times = [
                (
                    time_trib(trib, program, data, options | {"threads": 1}),
                    time_trib(trib, program, data, options),
                    float(subprocess.check_output(script, env=environment)),
                )
                for _ in range(repeats)
            ]
            cells = [f"{statistics.median(column):.2f} s" for column in zip(*times, strict=True)]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
