"""Step 1, in plain Python: gives a clinic some columns of the hospitals' table, and a lab the rest.

python3 divide.py ../hospitals/processed.*.data

../hospitals/heart.toml says where those files come from. Each of the two that this writes has the
patients in an order of its own.
"""

import csv
import random
import sys
from pathlib import Path

PLACES = {
    "clinic.csv": {"age": 0, "sex": 1, "cp": 2, "exang": 8, "num": 13},
    "lab.csv": {"trestbps": 3, "chol": 4, "fbs": 5, "restecg": 6, "thalach": 7, "oldpeak": 9},
}

rows = [line.split(",") for file in sys.argv[1:] for line in Path(file).read_text().split()]
used = [place for columns in PLACES.values() for place in columns.values()]
complete = [row for row in rows if all(row[place] != "?" for place in used)]
for name, columns in PLACES.items():
    table = [
        [f"P{i}", *(row[place] for place in columns.values())] for i, row in enumerate(complete)
    ]
    random.shuffle(table)
    with open(name, "w", newline="") as file:
        csv.writer(file).writerows([["patient", *columns], *table])
