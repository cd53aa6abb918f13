"""Times FedAvg of LoRA adapters on distilgpt2 beside PEFT, and one client's gain from threads."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import contest
import numpy as np
from harness.cluster import ROOT, Word, build
from package import installed_package

CONVERT = """
import sys, torch, tributary as tb
from adapted import DEFAULT, adapted
example = {"input_ids": torch.arange(16).view(2, 8)}
precision = None if sys.argv[2] == "float32" else sys.argv[2]
tb.from_torch(adapted(DEFAULT), example, precision).save(f"{sys.argv[1]}/model.onnx")
"""
DESCRIPTION = """
[train]
fields = { tokens = "tokens.npy", client = "client.npy" }
partition = "column:client"
"""
# The batch size, and the length of a sequence.
SIZES = [(8, 64), (2, 200)]
STEPS, ROUNDS, WORDS = 2, 3, 50257


def write_rows(folder: Path, clients: int, batch: int, length: int) -> None:
    tokens = np.random.default_rng(0).integers(WORDS, size=(clients * STEPS * batch, length + 1))
    np.save(folder / "tokens", tokens)
    np.save(folder / "client", np.repeat(np.arange(clients), STEPS * batch))
    (folder / "data.toml").write_text(DESCRIPTION)


def compete(commands: Path, folder: Path, precision: str, batch: int, cores: int) -> str:
    def ours(cohort: int, threads: int) -> list[Word]:
        program: list[Word] = [folder / "adapters.py", "--data", folder / "data.toml"]
        size: list[Word] = ["--rounds", ROUNDS, "--cohort", cohort, "--threads", threads]
        return [commands / "trib", "run", *program, *size, f"--set=batch={batch}"]

    peer: list[Word] = [sys.executable, contest.PEERS / "peft_loop.py", folder, precision]
    entrants = [ours(cores, cores), [*peer, batch, ROUNDS], ours(1, 1), ours(1, cores)]
    together, theirs, one, many = map(contest.run, entrants)
    if one.lines[-1]["state_sha256"] != many.lines[-1]["state_sha256"]:
        raise RuntimeError("the result depends on the number of threads")
    losses = ", ".join(f"{run.lines[-1]['metrics']['loss']:.2f}" for run in (together, theirs))
    lead, gain = theirs.seconds / together.seconds, one.seconds / many.seconds
    return f"{together.seconds:.3g} | {theirs.seconds:.3g} | {lead:.2f} | {losses} | {gain:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run adapters", description=__doc__)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the converted models")
    kept, commands, cores = parser.parse_args().keep, build(), len(os.sched_getaffinity(0))
    example = f":{ROOT / 'examples/lora'}"
    contest.PEER_ENVIRONMENT["PYTHONPATH"] += example
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    print("| Precision | Batch | Seconds a round | In PEFT | Our lead | Losses | Gain alone |")
    print(f"{'|---' * 7}|", flush=True)
    with installed_package() as environment, tempfile.TemporaryDirectory() as temporary:
        environment["PYTHONPATH"] += example
        for precision in ("float32", "bfloat16"):
            folder = (kept or Path(temporary)) / precision
            if not (folder / "model.onnx").exists():
                folder.mkdir(parents=True, exist_ok=True)
                convert = [sys.executable, "-c", CONVERT, str(folder), precision]
                subprocess.run(convert, env=environment, check=True)
            shutil.copy(ROOT / "benchmarks/programs/adapters.py", folder)
            for batch, length in SIZES:
                write_rows(folder, cores, batch, length)
                cells = compete(commands, folder, precision, batch, cores)
                print(f"| {precision} | {batch} × {length} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
