"""Runs examples/lora at three sites over TLS, and compares it with the same rounds in PEFT."""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from harness.cluster import ROOT, Cluster, Process, Word, build
from package import installed_package

SITES = ["north", "south", "west"]
ROUNDS = 3
PATIENCE_SECONDS = 1800


class Study:
    """Three sites with the default policy, whose stewards approve what they are asked."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        cluster.start_server()
        self.sites = {name: self.start(name) for name in SITES}

    def start(self, name: str) -> Process:
        data = self.cluster.folder / name / "data.toml"
        site = self.cluster.start_worker(name, "--data", data, default_policy=True)
        site.await_text("connected to")
        return site

    def submit(self, *flags: Word, is_new: bool = True) -> Process:
        program = self.cluster.folder / "train.py"
        run = self.cluster.ask("run", program, "--rounds", ROUNDS, "--subrounds", 1, *flags)
        for name in SITES if is_new else []:
            self.cluster.steward(name, "approve", self.cluster.await_pending(name)).wait()
        return run

    def transfers(self) -> list[str]:
        """What the sites have logged of assets."""
        lines = [line for site in self.sites.values() for line in site.errors]
        return [line.partition("received ")[2] for line in lines if "of assets" in line]


def describe(what: str, lines: list[Any]) -> None:
    last = lines[-1]
    held_out = " ".join(
        f"{line['evaluation']['loss']:.4f}" for line in lines if "evaluation" in line
    )
    privacy = f"; epsilon {last['privacy']['epsilon']:.2f}" if "privacy" in last else ""
    print(f"{what}: held-out loss {held_out}{privacy}", flush=True)


def measure(study: Study, python: Any) -> None:
    folder = study.cluster.folder
    start = time.perf_counter()
    lines = study.submit("--eval-every", 1, "--out", folder / "run").finish(PATIENCE_SECONDS)
    describe(f"The first job, in {time.perf_counter() - start:.0f} s", lines)
    print(f"The sites received {', '.join(study.transfers())}")
    print(f"A round's bytes: {lines[-1]['bytes']}")
    python("finish.py", "run", "adapter")
    theirs = json.loads(python(ROOT / "benchmarks/peers/peft_rounds.py", ROUNDS))
    for line, (training, held_out) in zip(lines, theirs["rounds"], strict=True):
        print(
            f"Round {line['round']}: training loss {line['metrics']['loss']:.6f} against PEFT's "
            f"{training:.6f}, held-out loss {line['evaluation']['loss']:.6f} against {held_out:.6f}"
        )
    print(
        f"Held-out loss in PEFT: {theirs['before']:.6f} before, {theirs['adapter']:.6f} with ours"
    )
    print(f"The adapter has {theirs['bytes']} bytes.")
    print(f"A round takes {lines[-1]['seconds']:.1f} s, and {theirs['seconds']:.1f} s in PEFT.")

    run = study.submit("--eval-every", 1, is_new=False)
    run.await_results()
    before = study.transfers()
    study.sites["south"].kill()
    study.sites["south"] = study.start("south")
    again = run.finish(PATIENCE_SECONDS)
    is_same = again[-1]["state_sha256"] == lines[-1]["state_sha256"]
    print(
        f"A second job, with a site's restart, gives {'the same' if is_same else 'ANOTHER'} state."
    )
    sent = "assets" in run.log or len(before) > len(SITES) or "assets" in study.sites["south"].log
    print(f"It sent {'ASSETS AGAIN' if sent else 'no assets'}.")
    for what, settings in [
        ("With secure sums", ["--set", "secure=true"]),
        ("With secure sums and DP-SGD", ["--set", "secure=true", "--set", "noise=1.0"]),
    ]:
        describe(what, study.submit("--eval-every", 1, *settings).finish(PATIENCE_SECONDS))


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run lora", description=__doc__)
    parser.add_argument("data", type=Path, help="Tiny Shakespeare's input.txt")
    data = parser.parse_args().data.absolute()
    with installed_package() as environment, tempfile.TemporaryDirectory() as name:
        shutil.copytree(ROOT / "examples/lora", name, dirs_exist_ok=True)
        environment["HF_HUB_DISABLE_TELEMETRY"] = "1"
        environment["PYTHONPATH"] += f":{name}"

        def python(*words: Word) -> str:
            command = [sys.executable, *map(str, words)]
            return subprocess.check_output(command, cwd=name, env=environment, text=True)

        # A speaker then trains on 8 rows, which are one batch, so both systems see the same.
        python("prepare.py", data, "--rows", 10)
        with Cluster(build(), Path(name)) as cluster:
            measure(Study(cluster), python)


if __name__ == "__main__":
    main()
