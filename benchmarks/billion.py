"""Takes LoRA steps on a Llama of a billion parameters in bfloat16, and reports the memory used."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness.cluster import ROOT, build
from package import installed_package

PROGRAM = """
import tributary as tb
from tributary import nn

model = tb.load_onnx("model.onnx")
forward = tb.checkpoint(model) if tb.param("checkpoint", False) else model


def loss(w, batch):
    scores, w = forward.train(w, batch.tokens[:, :-1])
    return nn.cross_entropy(tb.moveaxis(scores, -1, 1), batch.tokens[:, 1:]), w


initialize, step, _ = tb.learning.fedavg(
    model.weights, loss, batch_size=1, client_optimizer=tb.optim.adam(0.0001)
)
"""
DATA = ["--data", "train=rows.npz"]


def report(
    what: str, words: list[str | Path], folder: Path, environment: dict[str, str] | None = None
) -> None:
    start = time.perf_counter()
    with subprocess.Popen(words, cwd=folder, env=environment, stdout=sys.stderr) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        raise RuntimeError(f"{words} failed")
    print(
        f"| {what} | {time.perf_counter() - start:.1f} | {usage.ru_maxrss * 1024 / 1e9:.2f} |",
        flush=True,
    )


def main() -> None:
    argparse.ArgumentParser(prog="benchmarks/run billion", description=__doc__).parse_args()
    trib = build() / "trib"
    peer = ROOT / "benchmarks/peers/large_llama.py"
    with installed_package() as environment, tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        environment |= {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
        (folder / "train.py").write_text(PROGRAM)
        print("| | Seconds | Most resident memory, GB |\n|---|---|---|")
        report(
            "Building the module, tb.from_torch and save",
            [sys.executable, peer, "convert"],
            folder,
            environment,
        )
        report("trib compile", [trib, "compile", "train.py", *DATA, "-o", "train.pb"], folder)
        run: list[str | Path] = [trib, "run", "train.py", *DATA, "--partition", "iid:2"]
        run += ["--rounds", "1", "--threads", "2"]
        report("A round", run, folder)
        report("The same with tb.checkpoint", [*run, "--set", "checkpoint=true"], folder)
        report(
            "Building the module, and the round in PEFT",
            [sys.executable, peer, "train"],
            folder,
            environment,
        )
        weights = (folder / "model.onnx.data").stat().st_size / 1e9
        program = (folder / "train.pb").stat().st_size / 1e6
        print(f"\nThe weights have {weights:.2f} GB, and the program {program:.1f} MB.")
        print(f"1.5 times the weights and 2 GB are {1.5 * weights + 2:.2f} GB.")


if __name__ == "__main__":
    main()
