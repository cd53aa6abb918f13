"""What programs/personal.py needs to run."""

import math
import random
from pathlib import Path

from harness.cluster import ROOT, Cluster

PROGRAM = ROOT / "tests/harness/programs/personal.py"


def write_rows(cluster: Cluster, name: str, rows: int, partition: str = "files") -> Path:
    """Makes up a table that depends on `name`, and returns the file for --data."""
    source = random.Random(name)
    lines = ["x0,x1,x2,x3,y"]
    for _ in range(rows):
        x = [source.gauss(0, 1) for _ in range(4)]
        lines.append(",".join(f"{value:.4f}" for value in [*x, math.tanh(x[0] - x[1] / 2)]))
    cluster.write(f"data/{name}.csv", "\n".join(lines) + "\n")
    return describe(cluster, name, f"{name}.csv", partition)


def describe(cluster: Cluster, name: str, files: str, partition: str = "files") -> Path:
    text = f"[rows]\nfiles = '{files}'\nfields = {{ x = 'x*' }}\npartition = '{partition}'\n"
    return cluster.write(f"data/{name}.toml", text)
