"""The tables of a small study, in forms that a site's default rules accept.

trib explain study.py
trib run study.py --data 'patients=*/patients.csv'

docs/deployment.md makes up the tables, and runs this on four hospitals.
"""

from typing import NamedTuple

import tributary as tb
from tributary import Clients, analytics, float64, int64


class Patients(NamedTuple):
    age: float64[None]
    grade: int64[None]
    size: float64[None]
    days: float64[None]
    died: float64[None]


@tb.computation
def main(patients: Clients[Patients]):
    risks = {"age": patients.age, "size": patients.size}
    return {
        "age": analytics.describe(patients.age),
        "median_age": analytics.median(patients.age, grid=tb.arange(120)),
        "by_grade": analytics.group_by(patients, "grade", "size", min_count=5, suppress="site"),
        "survival": analytics.kaplan_meier(
            patients.days, patients.died, times=[365, 730, 1095], secure_bound=10_000
        ),
        "log_odds": analytics.logistic_regression(risks, patients.died),
    }
