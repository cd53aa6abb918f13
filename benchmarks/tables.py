"""How the time and memory of reading grow with a table, and what a 4 GB dataset takes."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow
import pyarrow.csv
import pyarrow.parquet
from harness.cluster import build

ROWS = 200_000
COLUMNS = 10
WIDTH = 1000
CLIENTS = 100
SUM = f"""
import tributary as tb

@tb.computation
def main(rows: tb.Clients[{{"x": tb.float64[None, {COLUMNS}]}}]):
    return tb.federated_sum(tb.federated_map(lambda r: tb.sum(r["x"]), rows))
"""
TRAIN = f"""
import tributary as tb

def loss(w, batch):
    return tb.mean((batch["x"] @ w["w"] - 1) ** 2)

initialize, step, _ = tb.learning.fedavg(
    {{"w": tb.zeros({WIDTH})}}, loss, {{"x": tb.float32[None, {WIDTH}]}},
    client_optimizer=tb.optim.sgd(0.0001))
"""
# A child's peak would include that of this process, so a small one stands between them.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def measure(trib: Path, source: str, description: str, *flags: str) -> tuple[float, float]:
    """Seconds, and the most resident MB."""
    Path("program.py").write_text(source)
    Path("data.toml").write_text(description)
    command = [str(trib), "run", "program.py", "--data", "data.toml", *flags]
    start = time.monotonic()
    kilobytes = int(subprocess.check_output([sys.executable, "-c", PEAK, *command]))
    return time.monotonic() - start, kilobytes * 1024 / 1e6


def save(columns: dict[str, Any], name: str) -> None:
    table = pyarrow.table(columns)
    if name.endswith("csv"):
        pyarrow.csv.write_csv(table, name)
    elif name.endswith("parquet"):
        pyarrow.parquet.write_table(table, name)
    elif name.endswith("npz"):
        np.savez(name, **columns)
    else:
        with open(name, "w") as file:
            for batch in table.to_batches(10_000):
                file.writelines(json.dumps(row) + "\n" for row in batch.to_pylist())


def growth(trib: Path, name: str) -> bool:
    costs = []
    for rows in (ROWS, 10 * ROWS):
        values = np.random.default_rng(0).normal(size=(COLUMNS, rows)).round(4)
        save({f"x{i}": column for i, column in enumerate(values)}, name)
        description = f"[rows]\nfiles = '{name}'\nfields.x = 'x*'\npartition = 'iid:{CLIENTS}'"
        costs.append(min(measure(trib, SUM, description) for _ in range(3)))
    (t, m), (tt, mm) = costs
    print(f"| {name} | {t:.2f}, {tt:.2f} | {tt / t:.1f} | {m:.0f}, {mm:.0f} | {mm / m:.1f} |")
    return max(tt / t, mm / m) <= 12


def large(trib: Path) -> bool:
    block = np.random.default_rng(0).random((10**9 // CLIENTS // WIDTH, WIDTH), np.float32)
    array = np.lib.format.open_memmap("x.npy", "w+", np.float32, (CLIENTS * len(block), WIDTH))
    array.reshape(CLIENTS, *block.shape)[:] = block
    table = pyarrow.table({"x": pyarrow.FixedSizeListArray.from_arrays(block.ravel(), WIDTH)})
    pyarrow.parquet.write_table(table, "0.parquet")
    for client in range(1, CLIENTS):
        os.link("0.parquet", f"{client}.parquet")
    peaks = []
    for name, keys in [
        (".npy", f"fields.x = 'x.npy'\npartition = 'iid:{CLIENTS}'"),
        ("Parquet", "files = '[0-9]*.parquet'"),
    ]:
        seconds, peak = measure(trib, TRAIN, f"[train]\n{keys}", "--cohort", "10", "--rounds", "3")
        print(f"4 GB of {name}, three rounds of ten clients: {seconds:.0f} s, {peak:.0f} MB")
        peaks.append(peak)
    return max(peaks) < 2**30 / 1e6


def main() -> None:
    trib = build() / "trib"
    print("| Format | Seconds | Ratio | MB | Ratio |")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        holds = [growth(trib, f"t.{kind}") for kind in ("csv", "jsonl", "parquet", "npz")]
        holds.append(large(trib))
    sys.exit(not all(holds))


if __name__ == "__main__":
    main()
