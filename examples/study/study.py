"""A whole study at four hospitals, in forms that a site's default rules accept.

python make_up.py
trib run study.py --data patients=basel.xlsx --partition iid:3 --out trial

docs/studies.md runs it on all four.
"""

from typing import NamedTuple

import tributary as tb
from tributary import Clients, analytics, float64, string

# No value is larger than this. With it, the server sees only the hospitals' totals.
BOUND = 10_000
YEARS = [1, 2, 3, 4, 5]


class Patients(NamedTuple):
    age: float64[None]
    grade: string[None]
    arm: string[None]
    marker: float64[None]
    bmi: float64[None]
    diagnosed: float64[None]  # A date is a number of days.
    last_seen: float64[None]
    died: float64[None]


def years_followed(p):
    return (p.last_seen - p.diagnosed) / 365.25


def died_early(p):
    """It is missing for a patient who was lost within two years."""
    years = years_followed(p)
    return tb.where(years > 2, 0, tb.where(p.died == 1, p.died, tb.nan))


@tb.computation
def main(patients: Clients[Patients]):
    p = patients
    years, early = tb.federated_map(years_followed, p), tb.federated_map(died_early, p)
    arm = analytics.factor(p.arm, ["placebo", "drug"])
    grade = analytics.factor(p.grade, ["I", "II", "III"])
    risks = {"arm": arm, "age": p.age, "grade": grade}
    model = analytics.glm(risks, early, "binomial", secure_bound=BOUND)
    risk = analytics.predict(model, risks)
    return {
        "table_one": analytics.table_one(
            p,
            by=arm,
            continuous=["age", "bmi"],
            skewed=["marker"],
            categorical={"grade": grade},
            grids={"marker": tb.arange(200) / 2},
            secure_bound=BOUND,
        ),
        "ages": analytics.histogram(p.age, bins=10, range=(35, 85), secure_bound=BOUND),
        "survival": analytics.kaplan_meier(years, p.died, by=arm, times=YEARS, secure_bound=BOUND),
        "log_rank": analytics.log_rank(years, p.died, arm, times=YEARS, secure_bound=BOUND),
        "cox": analytics.cox(risks, years, p.died, strata="site", secure_bound=BOUND),
        "early_death": model,
        "roc": analytics.roc(
            risk, early, thresholds=[0.2, 0.25, 0.3, 0.4, 0.5], secure_bound=BOUND
        ),
        "calibration": analytics.calibration(
            risk, early, [0, 0.2, 0.3, 0.4, 0.5, 1], secure_bound=BOUND
        ),
    }
