"""Times a round of the mlp with each hook, algorithm and aggregator of tb.learning.

There are 100 clients of 60 random images, and all of them train in each round.
"""

import argparse
import json
import random
import statistics
import subprocess
import tempfile
from pathlib import Path

from harness.cluster import ROOT, build

HOOKS = """plain random_crop random_flip regularizer fedprox update_state momentum keep_optimizer
by_step scaffold fednova feddyn ditto top_k(0.01) top_k(0.1) quantized(8) quantized(2) sign_flip
noise little_is_enough median trimmed_mean krum bulyan geometric_median centered_clipping"""
ROWS = 6000


def write_data(folder: Path) -> Path:
    source = random.Random(0)
    for name, shape, content in [
        ("image", (ROWS, 28, 28), source.randbytes(ROWS * 784)),
        ("label", (ROWS,), bytes(source.choices(range(10), k=ROWS))),
    ]:
        header = b"".join(n.to_bytes(4, "big") for n in [0x800 + len(shape), *shape])
        (folder / f"{name}-ubyte").write_bytes(header + content)
    fields = '{ image = "image-ubyte", label = "label-ubyte" }'
    description = folder / "data.toml"
    description.write_text(f'[train]\nfields = {fields}\npartition = "iid:100"\n')
    return description


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 benchmarks/hooks.py", description=__doc__)
    parser.add_argument("hooks", nargs="*", default=HOOKS.split())
    parser.add_argument("--trib", type=Path, help="a trib that is built")
    parser.add_argument("--rounds", type=int, default=12)
    options = parser.parse_args()
    trib = options.trib or build() / "trib"
    print("| With | Milliseconds a round | Bytes from each client |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        command = [trib, "run", ROOT / "benchmarks/programs/hooks.py"]
        command += ["--data", write_data(Path(folder)), "--rounds", str(options.rounds)]
        for hook in options.hooks:
            output = subprocess.check_output([*command, "--set", f"hook={hook}"], text=True)
            lines = [json.loads(line) for line in output.splitlines()]
            seconds = statistics.median(line["seconds"] for line in lines[1:])
            sent = lines[-1]["bytes"]["each_client"]["up"]
            print(f"| `{hook}` | {1000 * seconds:.0f} | {sent:,} |", flush=True)


if __name__ == "__main__":
    main()
