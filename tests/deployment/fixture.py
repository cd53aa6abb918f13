import http.client
import json
import tempfile
import unittest
from pathlib import Path

from harness import personal
from harness.cluster import ROOT, Cluster

COMMANDS = ROOT / "cmd"
AGES = ROOT / "tests/deployment/programs/ages.py"
COUNTER = ROOT / "tests/deployment/programs/counter.py"
ENDLESS = ["--rounds", 10**9]


class Deployment(unittest.TestCase):
    """Has an authority, and nothing running."""

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.cluster = self.enterContext(Cluster(COMMANDS, self.folder))
        self.trib, self.ask = self.cluster.trib, self.cluster.ask

    def hospital(self, name, ages, *flags, **options):
        """A connected site for AGES."""
        table = self.cluster.write(f"data/{name}.csv", "\n".join(map(str, ["age", *ages])))
        worker = self.cluster.start_worker(name, "--data", f"heart={table}", *flags, **options)
        worker.await_text("connected to")
        return worker

    def training_site(self, name, *flags):
        """A connected site for personal.PROGRAM."""
        data = personal.write_rows(self.cluster, name, 20)
        worker = self.cluster.start_worker(name, "--data", data, *flags)
        worker.await_text("connected to")
        return worker

    def simulated_hash(self, *flags):
        """Of personal.PROGRAM on the data of all the training sites."""
        data = personal.describe(self.cluster, "all", "*.csv")
        run = self.trib("run", personal.PROGRAM, "--data", data, *flags)
        return run.finish()[-1]["state_sha256"]

    def program(self, text):
        header = "import tributary as tb\nfrom tributary import Clients, Server, int64\n"
        return self.cluster.write("program.py", header + text)

    def detach(self, *words, **options):
        return self.ask("run", *words, "--detach", **options).finish()[0]["job"]

    def statuses(self, **options):
        return {job["job"]: job["status"] for job in self.ask("jobs", **options).finish()}

    def assert_ends(self, process, status, *texts):
        self.assertEqual(process.wait(), status, process.log)
        for text in texts:
            self.assertIn(text, process.log)

    def assert_refused(self, process, *texts):
        self.assert_ends(process, 2, *texts)

    def assert_fails(self, process, *texts):
        self.assert_ends(process, 1, *texts)

    def assert_rounds(self, lines, last):
        self.assertEqual([line["round"] for line in lines], list(range(1, last + 1)))


def scrape(process):
    port = int(process.await_text("serving metrics on port "))
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request("GET", "/metrics")
    lines = connection.getresponse().read().decode().splitlines()
    connection.close()
    samples = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
    return {name: float(value) for name, value in samples}


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]
