"""Runs the examples on their real data, and compares them with the published results."""

import argparse
import contextlib
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import statsmodels.api
from harness.cluster import ROOT, Process, build
from package import installed_package

Run = Callable[..., list[Any]]
# What is compared, our value, and whether that agrees.
Findings = Iterator[tuple[str, Any, bool]]

# Flower's reproduction of NIID-Bench, with a Dirichlet split of 0.5.
FASHION = {"fedavg": 0.8809, "fedprox": 0.8815, "scaffold": 0.8844, "fednova": 0.8822}
LINEAR = """
import tributary as tb
from statistics import Patients, prepare

@tb.computation
def main(heart: tb.Clients[Patients]):
    return tb.analytics.linear_regression(tb.federated_map(prepare, heart)["risks"], heart.chol)
"""


def equal(what: str, ours: Any, theirs: Any, within: float = 0) -> tuple[str, Any, bool]:
    return what, ours, bool(np.allclose(ours, theirs, rtol=0, atol=within))


def hospitals(run: Run, data: Path) -> Findings:
    """DATA is the folder of the four processed.*.data files."""
    files = [shutil.copy(path, ".") for path in data.glob("processed.*.data")]
    (table,) = run("statistics.py", "--data", "heart.toml")
    age, cholesterol = table["age"], table["cholesterol"]
    yield equal("rows, ill", [age["count"], sum(table["by_sex"]["ill_sum"])], [920, 509])
    yield equal("age", [age["mean"], age["std"], table["median_age"]], [53.5109, 9.4247, 54], 5e-5)
    yield equal("decades", table["decades"]["counts"], [4, 76, 212, 375, 222, 31])
    yield equal("cholesterol", [cholesterol["mean"], cholesterol["count"]], [246.83, 718], 5e-3)

    rows = np.concatenate([np.genfromtxt(path, delimiter=",") for path in files])
    design = np.column_stack([np.ones(len(rows)), rows[:, [0, 1, 7]]])
    logistic = statsmodels.api.Logit(1.0 * (rows[:, 13] > 0), design, missing="drop").fit(disp=0)
    linear = statsmodels.api.OLS(rows[:, 4], design, missing="drop").fit()
    Path("linear.py").write_text(LINEAR)
    for name, ours, theirs in [
        ("logistic", table["log_odds"], logistic),
        ("linear", run("linear.py", "--data", "heart.toml")[0], linear),
    ]:
        keys = ["coefficients", "standard_errors", "p_values", "lower", "upper"]
        expected = [theirs.params, theirs.bse, theirs.pvalues, *theirs.conf_int().T]
        gap = np.max(np.abs(np.array([ours[key] for key in keys]) / expected - 1))
        yield equal(f"{name} regression's relative difference from statsmodels", gap, 0, 1e-8)

    description = Path("heart.toml").read_text()
    for algorithm in ["fedavg", "fedyogi", "pooled", "local_only"]:
        accuracies = []
        for seed in range(5):
            Path("split.toml").write_text(description.replace("seed = 0", f"seed = {seed}"))
            flags = ["--data", "split.toml", "--rounds", 15, "--set", f"algorithm={algorithm}"]
            accuracies.append(run("train.py", *flags)[-1]["evaluation"]["accuracy"])
        mean = statistics.mean(accuracies)
        yield f"{algorithm} over five splits", mean, mean >= 0.77 or algorithm == "local_only"


def shakespeare(run: Run, data: Path) -> Findings:
    """DATA is Tiny Shakespeare's input.txt."""
    speeches = subprocess.check_output([sys.executable, "prepare.py", data])
    Path("speeches.jsonl").write_bytes(speeches)
    (found,) = run("words.py", "--data", "speeches.toml")
    users = dict(zip(found["words"]["strings"], found["words"]["clients"], strict=True))
    yield equal("speakers", found["speakers"], 309)
    yield equal("the, to, and", [users[word] for word in ["the", "to", "and"]], [244, 238, 236])


def fashion(run: Run, _: Path | None) -> Findings:
    """Needs Debian's dataset-fashion-mnist, and takes half an hour on one core."""
    with installed_package() as environment:
        subprocess.run([sys.executable, "export.py"], check=True, env=environment)
    for algorithm, published in FASHION.items():
        flags = ["--rounds", 50, "--maximize", "accuracy", "--set", f"algorithm={algorithm}"]
        best = run("train.py", "--data", "fashion.toml", *flags)[-1]["best"]["value"]
        yield equal(algorithm, best, published, 0.01)


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run published", description=__doc__)
    choices = parser.add_subparsers(dest="example", required=True)
    for example in (hospitals, shakespeare, fashion):
        choice = choices.add_parser(example.__name__, help=example.__doc__)
        choice.set_defaults(compare=example, data=None)
        if example is not fashion:
            choice.add_argument("data", metavar="DATA", type=lambda text: Path(text).resolve())
    options = parser.parse_args()
    trib = build() / "trib"

    def run(*words: Any) -> list[Any]:
        return Process(trib, "run", *words).finish(24 * 3600)

    all_agree = True
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copytree(ROOT / "examples" / options.example, ".", dirs_exist_ok=True)
        for what, value, agrees in options.compare(run, options.data):
            print(f"{'ok' if agrees else 'DIFFERS':8}{what}: {value}", flush=True)
            all_agree &= agrees
    sys.exit(not all_agree)


if __name__ == "__main__":
    main()
