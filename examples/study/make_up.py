"""Makes up the patients of four hospitals, and saves each table as that hospital would.

pip install numpy pandas openpyxl pyreadstat
python make_up.py
"""

import numpy as np
import pandas as pd
import pyreadstat

random = np.random.default_rng(1)


def patients(size, grades=3):
    age = random.integers(35, 85, size)
    grade = random.integers(1, grades + 1, size)
    treated = random.integers(0, 2, size)
    marker = np.round(np.exp(random.normal(2.2 + 0.2 * grade, 0.6)), 1)
    hazard = np.exp((age - 60) / 30 + 0.4 * (grade - 2) - 0.5 * treated) / 1800
    survived, watched = random.exponential(1 / hazard), random.uniform(100, 3000, size)
    start = pd.Timestamp("2012-01-01") + pd.to_timedelta(random.integers(0, 1500, size), "D")
    return pd.DataFrame(
        {
            "age": age,
            "grade": grade,
            "arm": treated,
            "marker": np.where(random.random(size) < 0.05, np.nan, marker),
            "bmi": np.round(random.normal(26, 4, size), 1),
            "diagnosed": start,
            "last_seen": start + pd.to_timedelta(np.ceil(np.minimum(survived, watched)), "D"),
            "died": (survived < watched).astype(int),
        }
    )


GRADES = {1: "I", 2: "II", 3: "III"}
ARMS = {0: "placebo", 1: "drug"}

# A German CSV file, whose laboratory reports small values as "<5".
table = patients(320)
table["marker"] = [("<5" if x < 5 else f"{x}".replace(".", ",")) for x in table.marker]
table["grade"] = table.grade.map(GRADES)
table["arm"] = table.arm.map({0: "Placebo", 1: "Verum"})
table["died"] = table.died.map({0: "FALSCH", 1: "WAHR"})
table = table.rename(columns={"age": "Alter", "died": "verstorben"})
table.to_csv("aarau.csv", sep=";", decimal=",", date_format="%d.%m.%Y", index=False)

# A workbook with a title above its table, and a sheet of notes.
table = patients(280)
table["grade"], table["arm"] = table.grade.map(GRADES), table.arm.map(ARMS)
with pd.ExcelWriter("basel.xlsx") as book:
    pd.DataFrame({"note": ["Made-up patients"]}).to_excel(book, sheet_name="Notes", index=False)
    table.to_excel(book, sheet_name="Patients", startrow=2, index=False)
    book.sheets["Patients"]["A1"] = "Tumour register"

# An SPSS file with labels and a missing code. This hospital does not record the BMI.
table = patients(350).drop(columns="bmi").fillna({"marker": -99})
pyreadstat.write_sav(
    table,
    "chur.sav",
    variable_value_labels={"grade": GRADES, "arm": ARMS},
    missing_ranges={"marker": [-99]},
)

# A Stata file, from a hospital that has no patient of grade III.
patients(250, grades=2).to_stata(
    "davos.dta",
    write_index=False,
    convert_dates={"diagnosed": "td", "last_seen": "td"},
    value_labels={"grade": GRADES, "arm": ARMS},
)
