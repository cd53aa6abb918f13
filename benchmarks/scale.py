"""Takes a deployment to a large size, over TLS on loopback. Fails if it does not hold up."""

import argparse
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from harness import personal
from harness.cluster import ROOT, Cluster, Word, build

Report = dict[str, Any]

# What a server may gain after its first tenth of the rounds, as SQLite's page cache fills.
FLAT_MEGABYTES = 4


def many_workers(cluster: Cluster, size: int = 100) -> Report:
    """Each is a site with one client, and the result must be that of a simulation."""
    for index in range(size):
        name = f"site-{index:04}"
        cluster.start_worker(name, "--data", personal.write_rows(cluster, name, 50))
    cluster.server.await_text(" connected", times=size)
    run: list[Word] = ["run", personal.PROGRAM, "--rounds", 20]
    lines = cluster.ask(*run, "--min-clients", size).finish()
    simulated = cluster.trib(*run, "--data", personal.describe(cluster, "all", "*.csv")).finish()
    return {
        "workers": size,
        "rounds": len(lines),
        "seconds a round": statistics.median(line["seconds"] for line in lines),
        "server MB at most": round(cluster.server.megabytes("VmHWM")),
        "passed": lines[-1]["state_sha256"] == simulated[-1]["state_sha256"],
    }


def many_rounds(cluster: Cluster, size: int = 1000) -> Report:
    """Four sites train a model of 1 MB. The server's memory is read after every round."""
    for name in "abcd":
        cluster.start_worker(name, "--data", personal.write_rows(cluster, name, 8))
    flags: list[Word] = ["--rounds", size, "--min-clients", 4, "--set", "width=65536"]
    job = cluster.ask("run", personal.PROGRAM, *flags)
    samples: list[float] = []
    while len(samples) < size:
        job.until("a round", lambda: len(job.output) > len(samples))
        samples.append(cluster.server.megabytes())
    job.finish()
    tenth = size // 10
    medians = [round(statistics.median(samples[i : i + tenth]), 1) for i in range(0, size, tenth)]
    return {
        "rounds": size,
        "server MB in each tenth": medians,
        "passed": medians[-1] - medians[1] < FLAT_MEGABYTES,
    }


def large_tensor(cluster: Cluster, size: int = 2**31 + 2**24) -> Report:
    """A tensor of `size` bytes goes to a worker, and another comes back."""
    worker = cluster.start_worker("pool/1")
    flags: list[Word] = ["--set", f"size={size // 4}", "--arg", "start=7", "--arg", "expected=[7]"]
    start = time.monotonic()
    (intact,) = cluster.ask("run", ROOT / "benchmarks/programs/large.py", *flags).finish(3600)
    return {
        "bytes": size,
        "seconds": round(time.monotonic() - start, 1),
        "server MB at most": round(cluster.server.megabytes("VmHWM")),
        "worker MB at most": round(worker.megabytes("VmHWM")),
        "passed": intact == {"out": True, "back": True},
    }


def main() -> None:
    trials = {"workers": many_workers, "rounds": many_rounds, "tensor": large_tensor}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", choices=trials)
    parser.add_argument("size", type=int, nargs="?", help="in workers, rounds or bytes")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Cluster(build(), Path(folder)) as cluster:
        cluster.start_server()
        trial = trials[options.trial]
        report = trial(cluster, options.size) if options.size else trial(cluster)
    print(json.dumps(report, indent=2))
    sys.exit(0 if report["passed"] else 1)


if __name__ == "__main__":
    main()
