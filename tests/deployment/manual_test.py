"""Follows docs/deployment.md to the letter."""

import json
import os
import re
import shutil
import socket
import statistics
import subprocess

from fixture import COMMANDS, Deployment, read_lines
from harness.cluster import PATIENCE_SECONDS, ROOT

HOSPITALS = ["cleveland", "hungary", "switzerland", "va"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Manual(Deployment):
    def test_its_steps_set_up_four_hospitals(self):
        page = (ROOT / "docs/deployment.md").read_text()
        section = page.split("## Four hospitals")[1].split("\n## ")[0]
        steps = "".join(re.findall(r"```sh\n(.*?)```", section, re.S))
        folder = self.folder / "empty"
        folder.mkdir()
        shutil.copy(ROOT / "examples/hospitals/age.py", folder)
        stop = "trap 'kill $(jobs -p); wait' EXIT\n"
        output = subprocess.check_output(
            ["bash", "-ec", stop + steps.replace("7470", str(free_port()))],
            cwd=folder,
            env={"PATH": f"{COMMANDS}:{os.environ['PATH']}"},
            text=True,
            timeout=PATIENCE_SECONDS,
        )
        ages = [age for site in HOSPITALS for age in range(40, 51 + len(site))]
        result = json.loads(re.search(r'^{"rows".*', output, re.M)[0])
        self.assertEqual(result["rows"], len(ages))
        self.assertAlmostEqual(result["deviation"], statistics.stdev(ages))
        for site in HOSPITALS:
            audit = read_lines(folder / site / "state/audit.jsonl")
            self.assertIn("analyst", {line.get("analyst") for line in audit})
