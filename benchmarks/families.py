"""Simulates FedAvg on the kinds of model that people bring, beside PyTorch and JAX."""

import argparse
import fnmatch
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import contest
import numpy as np
import prepare
from harness.cluster import ROOT, Word, build
from package import installed_package
from training import HEADER, OURS, PEER_NAMES, arithmetic_limit, peer_command, rows_of, typical
from workloads import FAMILIES, Task

CONVERT = """
import sys, torch, torch_models, tributary as tb, workloads
task = workloads.Task.load(sys.argv[1])
example = torch.from_numpy(task.examples("test")[0][:2])
tb.from_torch(torch_models.load(task), example).save(task.folder / "model.onnx")
"""
CONTENDERS = ["pytorch", "compile", "scan"]
ROUNDS_ALONE = 12


def write_rows(task: Task) -> None:
    """Random inputs. Most labels are the first class, which each contender must learn."""
    work, random = task.workload, np.random.default_rng(0)
    labels = {"decoder": work.shape, "recurrent": work.shape, "unet": work.shape[1:]}
    for part, rows in [("train", work.clients * work.rows), ("test", 50)]:
        kind = np.int64 if work.words else np.uint8
        inputs = random.integers(work.words or 256, size=(rows, *work.shape)).astype(kind)
        np.save(task.folder / f"{part}_image", inputs)
        classes = random.integers(work.classes, size=(rows, *labels.get(work.model, ())))
        np.save(task.folder / f"{part}_label", classes * (random.random(classes.shape) < 0.2))
    np.save(task.folder / "train_client", np.repeat(np.arange(work.clients), work.rows))
    (task.folder / "data.toml").write_text(prepare.DESCRIPTION)


def write_task(task: Task, environment: dict[str, str]) -> None:
    task.folder.mkdir(parents=True, exist_ok=True)
    task.save()
    write_rows(task)
    prepare.write_weights(task)
    subprocess.run([sys.executable, "-c", CONVERT, task.folder], env=environment, check=True)
    shutil.copy(ROOT / "benchmarks/programs/family.py", task.folder)


def our_command(commands: Path, task: Task, cohort: int, threads: int, rounds: int) -> list[Word]:
    work = task.workload
    program: list[Word] = [task.folder / "family.py", "--data", task.folder / "data.toml"]
    size: list[Word] = ["--rounds", rounds, "--cohort", cohort, "--threads", threads]
    return [commands / "trib", "run", *program, *size, f"--set=batch={work.batch}"]


def against_peers(
    task: Task, commands: Path, options: argparse.Namespace
) -> dict[str, list[contest.Run]]:
    work = task.workload
    entrants = {OURS: our_command(commands, task, work.cohort, task.cores, work.rounds)}
    entrants |= {PEER_NAMES[peer]: peer_command(peer, task) or [] for peer in options.peers}
    return contest.in_turn(entrants, options.repeats)


def forecast(task: Task, cores: int) -> tuple[float, float]:
    """One client's gain from that many cores, and the share of its work that is serial."""
    program = ROOT / "bazel-bin/benchmarks/trib_on_imagined_cores"
    # The first round, which plans, counts too, so there are many.
    _, run, source, *flags = our_command(Path(), task, 1, 1, 3 * ROUNDS_ALONE)
    # An evaluation would count among the tiles, but not among the seconds.
    training = task.folder / "training.py"
    training.write_text(Path(str(source)).read_text().replace("step, evaluate =", "step, _ ="))
    words = [run, training, *flags]
    *rounds, totals = contest.run(["env", f"IMAGINED_CORES={cores}", program, *words]).lines
    seconds = sum(line["seconds"] for line in rounds)
    return seconds / (seconds - totals["saved"]), 1 - totals["shared"] / seconds


def alone(name: str, task: Task, commands: Path, repeats: int) -> str:
    """One client on one thread, on all, and in a forecast for all and for 16."""
    entrants = {str(n): our_command(commands, task, 1, n, ROUNDS_ALONE) for n in (1, task.cores)}
    one, many = contest.in_turn(entrants, repeats).values()
    if len({run.lines[-1]["state_sha256"] for run in one + many}) > 1:
        raise RuntimeError(f"the result of {name} depends on the number of threads")
    (on_all, _), (on_16, serial) = forecast(task, task.cores), forecast(task, 16)
    gains = " | ".join(f"{each:.2f}" for each in (typical(one) / typical(many), on_all, on_16))
    return f"| {name} | {typical(one):.3g} | {serial:.0%} | {gains} |"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benchmarks/run families", description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help=f"of {', '.join(FAMILIES)}")
    parser.add_argument("--peers", nargs="*", choices=CONTENDERS, default=CONTENDERS)
    parser.add_argument("--alone", action="store_true", help="time one client, and no peers")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)), help="cores")
    parser.add_argument("--repeats", type=int, default=3, help="runs of each, taken in turn")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the models and their rows")
    options = parser.parse_args()
    if options.alone and options.threads < 2:
        parser.error("--alone takes two threads or more")
    return options


def main() -> None:
    options = parse_options()
    commands = build()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])
    limit = arithmetic_limit()
    if options.alone:
        target = "//benchmarks:trib_on_imagined_cores"
        subprocess.run([ROOT / "bazelw", "build", target], cwd=ROOT, check=True)
    columns = (
        f"One thread, s | Serial share | Gain on {options.threads} | Forecast | Forecast on 16"
    )
    with installed_package() as environment, tempfile.TemporaryDirectory() as temporary:
        print(f"The limit is {limit / 1e9:.0f} GFLOP/s a core.\n")
        print(f"| Family | {columns} |\n{'|---' * 6}|" if options.alone else HEADER, flush=True)
        for name, work in FAMILIES.items():
            if not any(fnmatch.fnmatch(name, each) for each in options.patterns):
                continue
            task = Task((options.keep or Path(temporary)) / name, work, options.threads)
            if not (task.folder / "family.py").exists():
                write_task(task, environment)
            task.save()
            if options.alone:
                print(alone(name, task, commands, options.repeats), flush=True)
                continue
            least = prepare.count_flops(task) / limit / task.cores
            print(
                *rows_of(name, against_peers(task, commands, options), least), sep="\n", flush=True
            )


if __name__ == "__main__":
    main()
