"""The benchmarks of a deployment, at small sizes."""

import tempfile
import unittest
from pathlib import Path

import faults
import scale
from harness.cluster import ROOT, Cluster

COMMANDS = ROOT / "cmd"


class Benchmarks(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.cluster = self.enterContext(Cluster(COMMANDS, self.folder))

    def test_faults_change_nothing(self) -> None:
        report = faults.compare(COMMANDS, self.folder / "faults", faults=10, seed=1)
        self.assertEqual(list(report["faults"].values()), [2] * 5)
        self.assertEqual(list(report["same"].values()), [True] * 3, report)

    def test_faults_neither_lose_nor_repeat_an_asynchronous_update(self) -> None:
        report = faults.compare(COMMANDS, self.folder / "faults", 10, 1, is_asynchronous=True)
        self.assertEqual(list(report["same"].values()), [True] * 3, report)

    def test_several_sites_match_the_simulation(self) -> None:
        self.cluster.start_server()
        self.assertTrue(scale.many_workers(self.cluster, 5)["passed"])

    def test_a_tensor_of_many_chunks_arrives_intact(self) -> None:
        self.cluster.start_server()
        self.assertTrue(scale.large_tensor(self.cluster, 20_000_004)["passed"])
