"""Follows docs/deployment.md to the letter."""

import csv
import os
import re
import shutil
import socket
import statistics
import subprocess

from fixture import COMMANDS, Deployment, read_lines
from harness.cluster import PATIENCE_SECONDS, ROOT

HOSPITALS = ["aarau", "basel", "chur", "davos"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Manual(Deployment):
    def follow_steps(self, folder):
        page = (ROOT / "docs/deployment.md").read_text()
        section = page.split("## Four hospitals")[1].split("\n## ")[0]
        steps = "".join(re.findall(r"```sh\n(.*?)```", section, re.S))
        self.assertNotRegex(steps, "--policy|--unrestricted|--insecure")
        stop = "trap 'kill $(jobs -p); wait' EXIT\n"
        return subprocess.check_output(
            ["bash", "-ec", stop + steps.replace("7470", str(free_port()))],
            cwd=folder,
            env={"PATH": f"{COMMANDS}:{os.environ['PATH']}"},
            text=True,
            timeout=PATIENCE_SECONDS,
        )

    def test_four_hospitals_get_a_study_and_a_model_under_the_default_rules(self):
        folder = self.folder / "empty"
        folder.mkdir()
        for name in ["study.py", "risk.py"]:
            shutil.copy(ROOT / "examples/hospitals" / name, folder)
        output = self.follow_steps(folder)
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
