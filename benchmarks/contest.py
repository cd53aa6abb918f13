"""Runs a contender's command, and measures its rounds and its memory."""

import contextlib
import json
import os
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.cluster import ROOT, Word

PEERS = ROOT / "benchmarks/peers"
# Flower and Ray report their use unless told not to.
PEER_ENVIRONMENT = {
    "FLWR_TELEMETRY_ENABLED": "0",
    "FLWR_DISABLE_UPDATE_CHECK": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "GLOO_SOCKET_IFNAME": "lo",
    "OMP_NUM_THREADS": "1",
    "PYTHONPATH": f"{PEERS}:{PEERS.parent}",
}
# Ray, torchrun and TensorFlow Federated listen on every interface, so they get a network that has
# only loopback. The processes that they start end with them.
ON_LOOPBACK = [
    *["unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"],
    *["sh", "-c", 'ip link set lo up && exec "$@"', "-"],
]
SAMPLE_SECONDS = 0.5


def python_with(requirements: str) -> str:
    """Installs them if need be."""
    command: list[Word] = [ROOT / "benchmarks/environment", requirements]
    return subprocess.check_output(list(map(str, command)), text=True).strip()


def megabytes_of_tree(pid: int) -> float:
    """Pages that the processes share count once."""
    total = 0.0
    with contextlib.suppress(OSError, IndexError):
        rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
        total += int(rollup.split("Pss:")[1].split()[0]) * 1024 / 1e6
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(megabytes_of_tree(int(child)) for child in children.read_text().split())
    return total


@dataclass
class Run:
    lines: list[Any]
    # From the command to the end of the first round.
    start_seconds: float
    megabytes: float

    @property
    def seconds(self) -> float:
        """The median round, without the first."""
        return float(statistics.median([x["seconds"] for x in self.lines if "seconds" in x][1:]))

    @property
    def accuracy(self) -> float:
        return float(self.lines[-1]["evaluation"]["accuracy"])


def run(words: Sequence[Word]) -> Run:
    command, lines, times, samples = list(map(str, words)), [], [], [0.0]
    ended = threading.Event()

    def sample(pid: int) -> None:
        while not ended.wait(SAMPLE_SECONDS if len(samples) > 10 else SAMPLE_SECONDS / 5):
            samples.append(megabytes_of_tree(pid))

    start = time.perf_counter()
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(
            command,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            env=os.environ | PEER_ENVIRONMENT,
        ) as child,
    ):
        threading.Thread(target=sample, args=[child.pid], daemon=True).start()
        for line in child.stdout or []:
            if line.startswith("{"):
                times.append(time.perf_counter() - start)
                lines.append(json.loads(line))
        ended.set()
        if child.wait():
            log.seek(0)
            raise RuntimeError(f"{command} failed:\n{log.read()[-4000:]}")
    return Run(lines, times[0], max(samples))


def in_turn(commands: Mapping[str, Sequence[Word]], repeats: int) -> dict[str, list[Run]]:
    results: dict[str, list[Run]] = {who: [] for who in commands}
    for _ in range(repeats):
        for who, command in commands.items():
            results[who].append(run(command))
    return results
