"""Compares the statistics with R's, and the trees with XGBoost's, and times both beside peers.

    source bazel/prefix.sh
    $(prefix benchmarks/requirements/studies.yml)/bin/python benchmarks/studies.py [PART...]

The parts are agreement, accuracy, cox and trees. Build //cmd:trib first.
"""

import io
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import lifelines.datasets
import numpy as np
import pandas as pd
import xgboost
from sklearn.metrics import roc_auc_score

HERE = Path(__file__).absolute().parent
TRIB = HERE.parent / "bazel-bin/cmd/trib"
RSCRIPT = Path(sys.executable).with_name("Rscript")
ROWS = 1_000_000
PROGRAM = """import tributary as tb
from tributary import Clients, analytics, float32, float64

@tb.computation
def main(d: Clients[{{{}}}]):
    return {}
"""


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def from_r(name: str) -> Any:
    text = output(RSCRIPT, "-e", f"write.csv(survival::{name}, row.names = FALSE)")
    return pd.read_csv(io.StringIO(text))


def public_studies() -> dict[str, Any]:
    rossi, lung, gbsg = lifelines.datasets.load_rossi(), from_r("lung"), from_r("gbsg")
    columns = {
        "Rossi": [
            rossi.week,
            rossi.arrest,
            rossi.age,
            rossi.prio,
            rossi.wexp + rossi.paro,
            rossi.fin,
        ],
        "lung": [
            lung.time,
            lung.status - 1,
            lung.age,
            lung["wt.loss"],
            lung["ph.ecog"].clip(0, 2),
            lung.sex - 1,
        ],
        "GBSG": [gbsg.rfstime, gbsg.status, gbsg.age, gbsg.nodes, gbsg.grade - 1, gbsg.hormon],
    }
    names = ["time", "event", "age", "count", "group", "flag"]
    return {name: pd.DataFrame(dict(zip(names, x, strict=True))) for name, x in columns.items()}


def agreement(folder: Path) -> None:
    for name, table in public_studies().items():
        sites = np.random.default_rng(0).integers(0, 4, len(table))
        # The last site has no patient of the last level.
        table["site"] = np.where((sites == 3) & (table.group == 2), 0, sites)
        path = folder / "rows.csv"
        table.to_csv(path, index=False)
        data = ["--data", f"d={path}", "--partition", "column:site"]
        result = json.loads(output(TRIB, "run", HERE / "programs/study.py", *data))
        errors = {}
        for line in output(RSCRIPT, HERE / "peers/study.R", path).splitlines():
            key, *numbers = line.replace("NA", "nan").split()
            ours = result
            for part in key.split("."):
                ours = ours[part]
            ours, theirs = np.array(ours, object).astype(float).ravel(), np.array(numbers, float)
            is_same = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
            errors[key] = np.nan_to_num(
                abs(ours - theirs)[~is_same] / abs(theirs[~is_same]), nan=np.inf
            ).max(initial=0)
        worst = max(errors, key=lambda key: errors[key])
        print(f"{name}: of {len(errors)} results, {worst} is furthest from R: {errors[worst]:.1e}")


def run_on_four_sites(folder: Path, call: str, **columns: Any) -> tuple[float, Any]:
    """Returns the seconds of the whole command, which also reads and compiles, and its result."""
    types = [f"'{name}': {x.dtype}[None, {str(x.shape[1:])[1:-1]}]" for name, x in columns.items()]
    for site in range(4):
        np.savez(folder / f"{site}.npz", **{name: x[site::4] for name, x in columns.items()})
    (folder / "program.py").write_text(PROGRAM.format(", ".join(types), call))
    data = f"d={folder}/*.npz"
    seconds, text = timed(lambda: output(TRIB, "run", folder / "program.py", "--data", data))
    # This is all that `trib export` needs of a run.
    (folder / "metrics.jsonl").write_text(text)
    return seconds, json.loads(text)


def boost(folder: Path, x: Any, y: Any) -> list[tuple[float, Any]]:
    """Returns the seconds and the model of our trees, and then of XGBoost's."""
    seconds, _ = run_on_four_sites(
        folder, "analytics.boosted_trees(d['x'], d['y'], 'binary')", x=x, y=y
    )
    subprocess.run([TRIB, "export", folder, "-o", folder / "trees.json"], check=True)
    settings = {"objective": "binary:logistic", "tree_method": "hist"}
    return [
        (seconds, xgboost.Booster(model_file=folder / "trees.json")),
        timed(lambda: xgboost.train(settings, xgboost.QuantileDMatrix(x, y), 100)),
    ]


def area(model: Any, x: Any, y: Any) -> float:
    return float(roc_auc_score(y, model.predict(xgboost.DMatrix(x))))


def accuracy(folder: Path) -> None:
    for name, features in [
        ("flchain", "age sex kappa lambda creatinine mgus sample.yr"),
        ("rotterdam", "year age meno size grade nodes pgr er hormon chemo"),
    ]:
        table = from_r(name)
        x, y = pd.get_dummies(table[features.split()]).to_numpy("f4"), table.death.to_numpy("f4")
        folds = np.random.default_rng(0).integers(0, 5, len(y))
        areas = [
            [
                area(model, x[folds == i], y[folds == i])
                for _, model in boost(folder, x[folds != i], y[folds != i])
            ]
            for i in range(5)
        ]
        print("{}: AUC {:.4f}, and XGBoost's {:.4f}".format(name, *np.mean(areas, axis=0)))


def trees(folder: Path) -> None:
    random = np.random.default_rng(0)
    x = random.normal(size=(ROWS + 100_000, 28)).astype("f4")
    signal = x[:, :14] @ random.normal(size=14) / 4 + np.sin(2 * x[:, 14]) + x[:, 15] * x[:, 16]
    y = (random.logistic(signal) > 0).astype("f4")
    for name, (seconds, model) in zip(
        ["ours", "XGBoost"], boost(folder, x[:ROWS], y[:ROWS]), strict=True
    ):
        print(f"trees, {name}: {seconds:.1f} s, AUC {area(model, x[ROWS:], y[ROWS:]):.4f}")


def cox(folder: Path) -> None:
    random = np.random.default_rng(0)
    x = random.normal(size=(ROWS, 20))
    lived = random.exponential(1000 / np.exp(x @ random.normal(size=20) / 8))
    watched = random.uniform(0, 3000, ROWS)
    event, exact = (lived < watched).astype(float), np.minimum(lived, watched)
    for name, times in [("whole days", np.ceil(exact)), ("no ties", exact)]:
        call = "analytics.cox(d['x'], d['time'], d['event'])"
        ours, result = run_on_four_sites(folder, call, x=x, time=times, event=event)
        table = pd.DataFrame(x).assign(time=times, event=event)
        theirs, fit = timed(lambda table=table: lifelines.CoxPHFitter().fit(table, "time", "event"))  # type: ignore[misc]
        gap = abs(fit.params_.to_numpy() - result["coefficients"]).max()
        print(f"Cox, {name}: {ours:.1f} s, and lifelines {theirs:.1f} s; they differ by {gap:.0e}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (agreement, accuracy, cox, trees)}
    for chosen in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[chosen](Path(scratch))
