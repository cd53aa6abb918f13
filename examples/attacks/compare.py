"""Trains under each attack with each rule, over three seeds, and writes a figure for each attack.

python compare.py

It needs the Python package, and Debian's dataset-fashion-mnist.
"""

import sys
from pathlib import Path

import tributary as tb

ATTACKS = ["none", "sign_flip", "noise", "little_is_enough"]
RULES = [
    "mean",
    "median",
    "trimmed_mean",
    "krum",
    "bulyan",
    "geometric_median",
    "centered_clipping",
]


def compare(data: object, rounds: int) -> None:
    print(f"{'':18}" + "".join(f"{rule:>19}" for rule in RULES))
    for attack in ATTACKS:
        sweep = tb.sweep(
            Path(__file__).with_name("train.py"),
            grid={"rule": RULES, "seed": [0, 1, 2]},
            params={"attack": attack},
            data=data,
            rounds=rounds,
            eval_every=max(rounds // 10, 1),
        )
        sweep.plot("accuracy").save(f"{attack}.svg")
        cells = []
        for rule in RULES:
            # A run that diverges ends early, and counts with its last evaluation.
            ends = [
                [
                    0.1,
                    *[
                        line["evaluation"]["accuracy"]
                        for line in run.history
                        if "evaluation" in line
                    ],
                ][-1]
                for run in sweep.runs
                if run.settings["rule"] == rule
            ]
            cells.append(f"{sum(ends) / len(ends):19.1%}")
        print(f"{attack:18}" + "".join(cells), flush=True)


if __name__ == "__main__":
    compare(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).with_name("fashion.toml"), 40)
