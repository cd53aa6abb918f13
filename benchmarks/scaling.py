"""How a simulation's time and memory change with its form, its cores and its size."""

import argparse
import statistics
import tempfile
from collections.abc import Mapping
from pathlib import Path

import contest
import prepare
from harness.cluster import ROOT, Process, Word, build
from workloads import WORKLOADS, Task

PROGRAMS = ROOT / "benchmarks/programs"
REPEATS = 5
ON_A_POOL = ["mlp", "logreg", "narrow", "unequal", "cnn"]


def compare(title: str, commands: Mapping[str, list[Word]]) -> None:
    """Runs them in turn, and gives each one's median round as a multiple of the first one's."""
    runs = [[contest.run(command) for command in commands.values()] for _ in range(REPEATS)]
    times = [statistics.median(run.seconds for run in each) for each in zip(*runs, strict=True)]
    print(f"\n| {title} | Seconds a round | Ratio | Accuracy |\n|---|---|---|---|")
    for name, seconds, run in zip(commands, times, runs[0], strict=True):
        print(f"| {name} | {seconds:.3g} | {seconds / times[0]:.2f} | {run.accuracy:.1%} |")


def report_size(name: str, command: list[Word], rounds: int) -> None:
    """The job is still running when its peak is read."""
    job = Process(*command, "--rounds", 10**6)
    try:
        job.until("its rounds", lambda: len(job.output) >= rounds)
        peak = job.megabytes("VmHWM")
    finally:
        job.kill()
    seconds = statistics.median(line["seconds"] for line in job.results[1:rounds])
    print(f"| {name} | {rounds} | {seconds:.3g} | {peak:,.0f} |")


def compare_pool(trib: Path, folder: Path, data: Path) -> None:
    """All have the default of 32 subrounds."""
    places = [["--threads=2"], ["--threads=1"], ["--workers=2", "--threads=1"]]
    print("| Workload | Two threads, seconds | One thread | Two workers of one thread |")
    print("|---" * 4 + "|")
    for name in ON_A_POOL:
        task = Task(folder / name, WORKLOADS[name], cores=2)
        task.folder.mkdir()
        prepare.prepare(task, data)
        run: list[Word] = [trib, "run", task.folder / "imported.py"]
        run += ["--data", task.folder / "data.toml", "--cohort", task.workload.cohort]
        run += ["--rounds", task.workload.rounds]
        runs = contest.in_turn({" ".join(flags): [*run, *flags] for flags in places}, REPEATS)
        if len({each.lines[-1]["state_sha256"] for some in runs.values() for each in some}) > 1:
            raise RuntimeError(f"the states of {name} differ")
        base, *others = (statistics.median(x.seconds for x in some) for some in runs.values())
        print(f"| {name} | {base:.3g} | {' | '.join(f'{x / base:.2f}' for x in others)} |")


def measure(trib: Path, task: Task) -> None:
    def train(program: Path, *flags: Word) -> list[Word]:
        return [trib, "run", program, "--data", task.folder / "data.toml", *flags]

    forms = {
        "By hand": PROGRAMS / "mlp.py",
        "`tb.learning.fedavg`": PROGRAMS / "library.py",
        "Imported from ONNX": task.folder / "imported.py",
    }
    compare("Form", {name: train(x, "--cohort=100", "--rounds=50") for name, x in forms.items()})

    print("\n| Simulation | Rounds | Seconds a round | Peak MB |\n|---|---|---|---|")
    for clients in (100_000, 1_000_000):
        mean: list[Word] = [trib, "run", PROGRAMS / "mean.py", "--clients", clients]
        report_size(f"A mean over {clients:,} clients", mean, 6)
    for cohort, rounds in [(100, 20), (100, 200), (1000, 20)]:
        command = train(forms["Imported from ONNX"], "--cohort", cohort)
        report_size(f"The mlp, on cohorts of {cohort:,}", command, rounds)


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run scaling", description=__doc__)
    prepare.add_options(parser)
    parser.add_argument("--only-pool", action="store_true", help="only threads against workers")
    options = parser.parse_args()
    commands = options.commands or build()
    with tempfile.TemporaryDirectory() as folder:
        compare_pool(commands / "trib", Path(folder), options.data)
        if options.only_pool:
            return
        task = Task(Path(folder), WORKLOADS["mlp"], cores=2)
        prepare.prepare(task, options.data)
        measure(commands / "trib", task)


if __name__ == "__main__":
    main()
