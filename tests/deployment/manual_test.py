"""Follows docs/deployment.md and docs/studies.md to the letter."""

import csv
import os
import re
import shutil
import socket
import statistics
import subprocess
import sys

import numpy as np
from fixture import COMMANDS, Deployment, read_lines
from harness.cluster import PATIENCE_SECONDS, ROOT

HOSPITALS = ["aarau", "basel", "chur", "davos"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Manual(Deployment):
    def follow_steps(self, folder, section):
        steps = "".join(re.findall(r"```sh\n(.*?)```", section, re.S))
        self.assertNotRegex(steps, "--policy|--unrestricted|--insecure")
        stop = "trap 'kill $(jobs -p); wait' EXIT\n"
        return subprocess.check_output(
            ["bash", "-ec", stop + steps.replace("7470", str(free_port()))],
            cwd=folder,
            env={"PATH": f"{COMMANDS}:{os.path.dirname(sys.executable)}:{os.environ['PATH']}"},
            text=True,
            timeout=PATIENCE_SECONDS,
        )

    def test_four_hospitals_get_a_study_and_a_model_under_the_default_rules(self):
        folder = self.folder / "empty"
        folder.mkdir()
        for name in ["study.py", "risk.py"]:
            shutil.copy(ROOT / "examples/hospitals" / name, folder)
        page = (ROOT / "docs/deployment.md").read_text()
        output = self.follow_steps(folder, page.split("## Four hospitals")[1].split("\n## ")[0])
        self.assertIn("What leaves a site", output)

        tables = [(folder / site / "patients.csv").read_text().splitlines() for site in HOSPITALS]
        rows = [row for table in tables for row in csv.DictReader(table)]
        ages = [int(row["age"]) for row in rows]
        [study] = read_lines(folder / "study.json")
        self.assertAlmostEqual(study["age"]["std"], statistics.stdev(ages))
        grades = [row["grade"] for row in rows]
        self.assertEqual(study["by_grade"]["count"], [grades.count(grade) for grade in "123"])
        data = ["--data", f"patients={folder}/*/patients.csv"]
        self.assertEqual([study], self.trib("run", folder / "study.py", *data).finish())

        trained = read_lines(folder / "risk.jsonl")[-1]
        self.assertGreater(trained["evaluation"]["auc"], 0.7)
        pooled = folder / "data.toml"
        pooled.write_text(
            (folder / "aarau/data.toml").read_text().replace("patients.csv", "*/patients.csv")
        )
        simulated = self.trib("run", folder / "risk.py", "--data", pooled, "--rounds", 10).finish()[
            -1
        ]
        self.assertEqual(trained["evaluation"], simulated["evaluation"])
        self.assertEqual(trained["state_sha256"], simulated["state_sha256"])
        self.assertTrue((folder / "model/state.safetensors").exists())

        for site in HOSPITALS:
            audit = read_lines(folder / site / "state/audit.jsonl")
            events = [line["event"] for line in audit if line["analyst"] == "analyst"]
            self.assertEqual(events[:3], ["waiting", "approved", "opened"])

    def test_a_study_on_four_kinds_of_file_passes_the_default_rules(self):
        folder = shutil.copytree(ROOT / "examples/study", self.folder / "study")
        self.follow_steps(folder, (ROOT / "docs/studies.md").read_text())
        [study] = read_lines(folder / "study.json")
        self.assertEqual(study["table_one"]["rows"][0], 1200)
        self.assertEqual(study["table_one"]["variables"]["bmi"]["missing"][0], 350)
        # These are the hazard ratios with which the patients were made up.
        truth = np.exp([-0.5, 1 / 30, 0.4, 0.8])
        np.testing.assert_allclose(study["cox"]["ratios"], truth, rtol=0.2)
        self.assertEqual((folder / "report.html").read_text().count("<svg"), 6)
        self.assertIn("Number at risk", (folder / "survival.svg").read_text())
