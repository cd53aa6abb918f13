"""Sends programs of release 1.0, whose statistics declare no cells, to a site under the rules."""

import json
import tempfile
import unittest
from pathlib import Path

from harness.cluster import ROOT, Cluster

PROGRAMS = Path(__file__).absolute().with_name("uncounted")


class Uncounted(unittest.TestCase):
    def start(self, policy=""):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        cluster = self.enterContext(Cluster(ROOT / "cmd", folder))
        table, rules = folder / "patients.csv", folder / "policy.toml"
        table.write_text("id,days\n" + "".join(f"{i},{41 * i}\n" for i in range(20)))
        rules.write_text(f'approved = "*"\n{policy}')
        cluster.start_server()
        data = ["--data", f"train={table}", "--data", f"test={table}"]
        site = cluster.start_worker("site", *data, "--policy", rules)
        site.await_text("connected to")
        return cluster

    def test_a_statistic_is_refused_before_anything_leaves(self):
        cluster = self.start()
        for name in ["mean", "histogram", "auc"]:
            with self.subTest(name):
                job = cluster.ask("run", PROGRAMS / f"{name}.pb")
                self.assertNotEqual(job.wait(), 0, job.output)
                self.assertIn("compile the program again", job.log)
        audit = (cluster.folder / "sites/site/audit.jsonl").read_text().splitlines()
        events = {json.loads(line)["event"] for line in audit}
        self.assertEqual(events, {"opened", "failed"})

    def test_the_same_source_has_its_rows_counted(self):
        job = self.start().ask("run", PROGRAMS / "study.py", "--set", "name=mean")
        self.assertNotEqual(job.wait(), 0, job.output)
        self.assertIn("fewer than 5 rows", job.log)

    def test_groups_that_the_site_counts_pass(self):
        (table,) = self.start().ask("run", PROGRAMS / "group_by.pb").finish()
        self.assertEqual(table["days_mean"], [41 * 4.5, 41 * 14.5])

    def test_ordinary_training_passes(self):
        lines = self.start().ask("run", PROGRAMS / "accuracy.pb", "--rounds", 2).finish()
        self.assertEqual([line["round"] for line in lines], [1, 2])

    def test_a_site_may_allow_small_cells(self):
        cluster = self.start("min_cell = 1")
        self.assertEqual(cluster.ask("run", PROGRAMS / "mean.pb").finish(), [41 * 7])
