"""Opens the files that each release has stored."""

import contextlib
import gzip
import json
import shutil
import sqlite3
import tempfile
import unittest
from pathlib import Path

import numpy as np
import scene
from harness.cluster import ROOT, Cluster

NEWER = "format version 99"


def make_newer(database):
    with contextlib.closing(sqlite3.connect(database)) as connection:
        connection.execute("PRAGMA user_version = 99")


class Stored:
    """The tests of one release, each in a copy of its folder."""

    def setUp(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory())) / "copy"
        shutil.copytree(self.release, folder, copy_function=shutil.copyfile)
        self.enterContext(contextlib.chdir(folder))
        for asset in list(folder.glob("assets/*.gz")):
            asset.with_suffix("").write_bytes(gzip.decompress(asset.read_bytes()))
        self.cluster = self.enterContext(Cluster(ROOT / "cmd", folder))
        self.trib, self.ask = self.cluster.trib, self.cluster.ask

    def assert_refused(self, process, text):
        self.assertEqual(process.wait(), 2, process.log)
        self.assertIn(text, process.log)

    def assert_totals(self, lines):
        totals = [(line["round"], line["metrics"]["total"]) for line in lines]
        self.assertEqual(totals, [(i + 1, scene.total_after(i + 1)) for i in range(len(lines))])

    def resume(self):
        return self.trib("run", "run/run.pb", *scene.SIMULATED, "--resume", "--rounds", 5)

    def test_compiled_programs_keep_their_digests(self):
        for name, digest in map(str.split, Path("digests.txt").read_text().splitlines()):
            self.trib("explain", name).await_text(digest)

    def test_a_program_runs_from_its_source_and_as_compiled(self):
        for name in ["mixed.py", "mixed.pb"]:
            (result,) = self.trib("run", name, "--arg", "x=[[1,-5,2],[3]]").finish()
            self.assertAlmostEqual(result["sum"], 16 + 30, 3)
            self.assertAlmostEqual(result["product"], 16 * 30, 3)

    def test_a_checkpoint_resumes_with_its_clients_state(self):
        lines = self.resume().finish()
        self.assertEqual([line["round"] for line in lines], [4, 5])
        self.assertEqual(lines[-1]["metrics"]["total"], scene.total_after(5))

    def test_a_server_and_a_site_carry_on_their_job(self):
        self.cluster.start_server()
        done, going = self.ask("jobs").finish()
        self.assertEqual(done["status"], "done")
        self.assertGreaterEqual(going["round"], 2)
        # This is the changelog's step for a site whose table is as small as that of 1.0.
        Path("policy.toml").write_text("min_cell = 1\n" + Path("policy.toml").read_text())
        scene.start_site(self.cluster)
        logs = self.ask("logs", going["job"], "--follow")
        logs.until("three more rounds", lambda: len(logs.output) >= going["round"] + 3)
        self.assert_totals(logs.results)

    def test_a_server_records_revocations_in_its_folder(self):
        hub = self.cluster.credentials("hub", "server")
        older = (hub / "revoked.pem").read_text()
        self.cluster.certify("gone", "analyst")
        self.trib("cert", "revoke", "gone", "--ca", self.cluster.authority, "--tls", hub).finish()
        self.cluster.start_server().kill()
        (hub / "revoked.pem").write_text(older)
        self.cluster.start_server()
        self.assert_refused(self.ask("jobs", analyst="gone"), "is revoked")
        self.assertEqual(len(self.ask("jobs").finish()), 2)

    def test_a_ledger_remembers_what_was_spent(self):
        self.cluster.start_server()
        self.ask("cancel", self.ask("jobs").finish()[-1]["job"]).finish()
        scene.start_site(self.cluster)
        self.ask("run", "noisy.pb").finish()
        self.assert_refused(self.ask("run", "noisy.pb"), "heart has spent")

    def test_a_steward_reads_the_folder_before_and_after_a_worker_has_started_on_it(self):
        def steward(*words):
            return self.cluster.steward(scene.SITE, *words, "--json").finish()

        audit = Path(f"sites/{scene.SITE}/audit.jsonl").read_text().splitlines()
        released = [line for line in map(json.loads, audit) if line["event"] == "released"]
        noisy = released[0]
        self.assertEqual(steward("pending"), [])
        self.assertEqual(steward("released", noisy["job"]), [noisy])
        (heart, *_) = steward("ledger", "--policy", "policy.toml")
        self.assertAlmostEqual(heart["spent"], noisy["epsilon"]["heart"], 4)
        self.cluster.start_server()
        scene.start_site(self.cluster)
        self.assertEqual(steward("ledger"), [heart, {"dataset": "wards", "spent": 0}])

    def test_a_newer_program_is_refused(self):
        with Path("mixed.pb").open("ab") as program:
            program.write(b"\xa0\x06\x63")  # Field 100 is 99.
        self.assert_refused(self.trib("check", "mixed.pb"), NEWER)

    def test_a_newer_checkpoint_is_refused(self):
        make_newer("run/run.sqlite")
        self.assert_refused(self.resume(), NEWER)

    def test_a_newer_server_folder_is_refused(self):
        make_newer("state/server.sqlite")
        server = self.cluster.start(ROOT / "cmd/trib-server", "--insecure", "--state", "state")
        self.assert_refused(server, NEWER)

    def test_newer_client_state_is_refused(self):
        for record in Path("sites").glob("*/jobs/*.sqlite"):
            make_newer(record)
        self.cluster.start_server()
        scene.start_site(self.cluster).await_text(NEWER)

    def test_a_newer_ledger_is_refused(self):
        make_newer(f"sites/{scene.SITE}/ledger.sqlite")
        self.cluster.start_server()
        with self.assertRaisesRegex(RuntimeError, NEWER):
            scene.start_site(self.cluster)


class StoredSince2(Stored):
    """Adds the files that release 1.0 did not have."""

    def test_an_asynchronous_run_resumes_from_its_earlier_states(self):
        run = self.trib("run", "buffered/run.pb", *scene.ASYNCHRONOUS, "--resume", "--rounds", 6)
        metrics = [line["metrics"] for line in run.finish()]
        self.assertEqual([each["now"] for each in metrics], [6, 8, 10])
        self.assertGreater(metrics[0]["late"], 0)

    def test_a_program_with_an_asset_keeps_its_approval(self):
        with scene.start_consortium(self.cluster) as strict:
            self.assertEqual(strict.ask("run", "table.pb").finish(), [2 * scene.total_after(1)])

    def test_a_checked_model_gives_what_pytorch_did(self):
        known = json.loads(Path("model.json").read_text())
        (result,) = self.trib("run", "checked.py", "--arg", f"x={known['x']}").finish()
        for mode in ["eval", "train"]:
            np.testing.assert_allclose(result[mode], known[mode], atol=1e-5)


def load_tests(loader, suite, _):
    for release in scene.RELEASES:
        tests = Stored if release.name.startswith("1.") else StoredSince2
        case = type(f"Release {release.name}", (tests, unittest.TestCase), {"release": release})
        suite.addTests(loader.loadTestsFromTestCase(case))
    return suite
