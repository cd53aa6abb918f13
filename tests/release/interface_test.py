"""Nothing that a release has promised is gone or changed."""

import shutil
import tempfile
import unittest
from pathlib import Path

import interface
from harness.cluster import ROOT
from scene import RELEASES

# The changelog gives the reason for the first. The others mean what they did, but are spelt so that
# the library can tell an argument that was left out, and refuse one that can have no effect.
CHANGED_DEFAULTS = {
    "tb.analytics.logistic_regression(iterations=15)",
    "tb.learning._Algorithm.__call__(batch_size=32)",
    "tb.learning._Algorithm.__call__(personal=())",
    "tb.learning._Algorithm.__call__(train_metrics=True)",
    "tb.learning.fedsgd(batch_size=256)",
    "tb.privacy.dp_fedavg(clip_rate=0.2)",
}

# Stored fields that nothing needs to read. This one repeats a part of the round's stored line.
RETIRED = {"tributary.v1.Checkpoint.summary = 3: optional bytes"}

# The stubs of 1.0 spell `float32[3]` and `float32(x)` as these methods. Programs never name them.
SPELLINGS_IN_STUBS = ("tb.Array.__class_getitem__", "tb.Array.__init__")


def missing(release, name, facts):
    lines = (release / f"{name}.txt").read_text().splitlines()
    offered = {line for line in lines if not line.startswith(SPELLINGS_IN_STUBS)}
    return offered - set(facts) - CHANGED_DEFAULTS - RETIRED


class Interface(unittest.TestCase):
    def test_all_that_was_offered_still_is(self):
        self.assertTrue(RELEASES)
        for release in RELEASES:
            for name, facts in interface.listings(ROOT, ROOT / "cmd").items():
                with self.subTest(release=release.name, part=name):
                    self.assertEqual(missing(release, name, facts), set())

    def test_a_release_promises_only_stored_data_and_what_the_manual_shows(self):
        promised = set().union(*interface.promises(ROOT, ROOT / "cmd").values())
        messages = ["Program", "Checkpoint", "PrivateSteps", "SubmitRequest", "Failure"]
        shown = ["tb.federated_zip", "tb.learning.fedavg", "tb.ops.matmul", "trib run --seed"]
        shown += ["tb.from_torch(1: example)", "tb.Run.history", "tb.run(cohort=)"]
        self.assertLessEqual({*shown, *(f"tributary.v1.{name}" for name in messages)}, promised)
        internal = {"tb.ops.placeholder", "tributary.v1.ToWorker"}
        offered = set().union(*interface.listings(ROOT, ROOT / "cmd").values())
        self.assertEqual(internal & (offered - promised), internal)

    def lost_by(self, old, new):
        with tempfile.TemporaryDirectory() as folder:
            copy = shutil.copytree(ROOT / "proto", Path(folder, "proto")) / "program.proto"
            copy.chmod(0o600)
            self.assertIn(old, copy.read_text())
            copy.write_text(copy.read_text().replace(old, new))
            return missing(RELEASES[0], "proto", interface.of_protos(Path(folder)))

    def test_a_changed_field_is_noticed_and_a_new_one_is_not(self):
        field = "uint32 format_version = 100;"
        for changed in [
            "",
            "uint32 format_version = 101;",
            "sint32 format_version = 100;",
            "uint32 version = 100;",
            f"repeated {field}",
            f"oneof choice {{ {field} }}",
        ]:
            with self.subTest(changed):
                self.assertEqual(len(self.lost_by(field, changed)), 1)
        self.assertEqual(self.lost_by(field, f"{field} string remark = 99;"), set())
