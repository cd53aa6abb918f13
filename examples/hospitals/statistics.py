"""Step 1: a paper's first table, and a regression, from four hospitals that keep their rows.

trib data heart.toml
trib run statistics.py --data heart.toml --out tables
"""

from typing import NamedTuple

import tributary as tb
from tributary import Clients, analytics, float64


class Patients(NamedTuple):
    age: float64[None]
    sex: float64[None]  # 1 for men.
    chol: float64[None]  # 0 where it was not measured.
    thalach: float64[None]  # The highest heart rate.
    num: float64[None]  # Above 0 for disease.


def prepare(p):
    return {
        "age": p.age,
        "sex": p.sex,
        "cholesterol": tb.where(p.chol == 0, tb.nan, p.chol),  # Statistics skip a NaN.
        "ill": analytics.indicator(p.num > 0, p.num),
        "risks": {"age": p.age, "sex": p.sex, "heart_rate": p.thalach},
    }


@tb.computation
def main(heart: Clients[Patients]):
    rows = tb.federated_map(prepare, heart)
    return {
        "age": analytics.describe(rows["age"]),
        "median_age": analytics.median(rows["age"]),
        "decades": analytics.histogram(rows["age"], bins=6, range=(20, 80)),
        "cholesterol": analytics.describe(rows["cholesterol"]),
        "by_sex": analytics.group_by(rows, by="sex", stats={"ill": ["sum", "mean"]}, min_count=10),
        "log_odds": analytics.logistic_regression(rows["risks"], rows["ill"]),
    }
