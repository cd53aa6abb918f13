"""Tries Tributary on this machine's GPU, in under ten minutes, and prints one table.

It checks every kernel, compares the bits for several numbers of lanes, trains the digits, and times
the peers. A failure fills its own row, and the rest goes on. Run it from the unpacked bundle.
"""

import argparse
import json
import os
import site
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from works import WORKS, Work, small

HERE = Path(__file__).absolute().parent
TRIB = HERE / "bin/trib"
DIGITS = [str(TRIB), "run", str(HERE / "digits/fedavg.py"), f"--data={HERE}/digits/digits.toml"]
PEERS = {
    "PyTorch loop": ["torch_peer.py", "loop"],
    "PyTorch vmap": ["torch_peer.py", "vmap"],
    "JAX": ["jax_peer.py"],
}


class Trial:
    def __init__(self, seconds: float, folder: Path) -> None:
        self.deadline = time.monotonic() + seconds
        # No one command may take the time of all the others.
        self.longest = seconds / 5
        self.folder = folder
        self.rows: list[str] = []
        self.failures = 0
        # CUDA's libraries may have come with the peers.
        wheels = [p for top in site.getsitepackages() for p in Path(top).glob("nvidia/*/lib")]
        folders = [os.environ.get("LD_LIBRARY_PATH", ""), *map(str, wheels)]
        self.with_cuda = os.environ | {"LD_LIBRARY_PATH": ":".join(filter(None, folders))}

    def output(self, words: list[str]) -> str:
        limit = min(self.longest, self.deadline - time.monotonic())
        environment = self.with_cuda if words[0] == str(TRIB) else None
        done = subprocess.run(words, capture_output=True, text=True, timeout=limit, env=environment)
        if done.returncode != 0:
            failed = [line.strip() for line in done.stdout.splitlines() if "FAILED" in line]
            raise RuntimeError("\n".join([*failed, done.stderr[-2000:], f"exit {done.returncode}"]))
        return done.stdout

    def lines(self, words: list[str]) -> list[Any]:
        return [json.loads(line) for line in self.output(words).splitlines()]

    def row(self, name: str, step: Callable[[], str]) -> None:
        start = time.monotonic()
        try:
            outcome = step()
        except (RuntimeError, OSError, ValueError, subprocess.TimeoutExpired) as error:
            self.failures += 1
            print(f"{name}: {error}\n", file=sys.stderr, flush=True)
            outcome = "FAILED: " + " ".join(str(error).split())[-120:]
        self.rows.append(f"| {name} | {outcome} | {time.monotonic() - start:.0f} |")

    def check_kernels(self) -> str:
        return f"{self.output([str(TRIB), 'devices', '--check']).count(' ok')} checks pass"

    def compare_bits(self, command: list[str]) -> str:
        ways = ["", "--lanes=1", "--lanes=7", "--threads=1", "--workers=2"]
        hashes = {way: self.lines(command + way.split())[-1]["state_sha256"] for way in ways}
        if len(set(hashes.values())) > 1:
            raise RuntimeError(f"the bits differ: {hashes}")
        return "the same with " + ", ".join(ways[1:])

    def train_digits(self, rounds: int) -> str:
        card, cpu = (
            self.lines([*DIGITS, f"--rounds={rounds}", f"--device={device}"])[-1]["evaluation"]
            for device in ("cuda", "cpu")
        )
        outcome = f"accuracy {card['accuracy']:.3f}, and {cpu['accuracy']:.3f} on the CPU"
        if abs(card["accuracy"] - cpu["accuracy"]) > 0.02:
            raise RuntimeError(outcome)
        return outcome

    def time_work(self, work: Work) -> None:
        folder, medians = self.folder / work.model, dict[str, float]()

        def measure(who: str, command: list[str]) -> str:
            first, *rest = (line["seconds"] for line in self.lines(command))
            medians[who] = statistics.median(rest)
            outcome = f"{1000 * medians[who]:.1f} ms a round, and {first:.1f} s for the first"
            if who == "Tributary" or "Tributary" not in medians:
                return outcome
            return f"{outcome}; our lead is {medians[who] / medians['Tributary']:.2f}"

        commands = {"Tributary": work.command(TRIB, folder)}
        for who, (script, *words) in list(PEERS.items())[: None if work.cohort > 1 else 1]:
            commands[who] = [sys.executable, str(HERE / script), *words, str(folder)]
        for who, command in commands.items():
            self.row(f"{work.model}: {who}", partial(measure, who, command))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="take sizes for the test double")
    parser.add_argument("--seconds", type=float, default=560, help="give up after this long")
    options = parser.parse_args()
    works = [small(work) if options.small else work for work in WORKS]
    with tempfile.TemporaryDirectory() as folder:
        trial = Trial(options.seconds, Path(folder))
        trial.row("card", lambda: " ".join(trial.output([str(TRIB), "devices"]).split()))
        trial.row("kernels", trial.check_kernels)
        for work in works:
            work.save(trial.folder / work.model)
        short = replace(works[1], rounds=2).command(TRIB, trial.folder / works[1].model)
        unequal = [*DIGITS, "--rounds=2", "--device=cuda"]
        for name, command in [("unequal clients", unequal), (works[1].model, short)]:
            trial.row(f"bits: {name}", partial(trial.compare_bits, command))
        trial.row("digits", partial(trial.train_digits, 3 if options.small else 30))
        for work in works:
            trial.time_work(work)
    print("| Step | Outcome | Seconds |", "|---|---|---|", *trial.rows, sep="\n")
    return 1 if trial.failures else 0


if __name__ == "__main__":
    sys.exit(main())
