"""Resumes the secret state that release 1.0 stored, whose shares do not say which are finite."""

import contextlib
import shutil
import tempfile
import unittest
from pathlib import Path

from harness.cluster import ROOT, Cluster


def wrapped(number, bits):
    return (number + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


class SecretState(unittest.TestCase):
    def test_shares_of_every_dtype_resume(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory())) / "copy"
        stored = Path(__file__).absolute().with_name("secret_state")
        shutil.copytree(stored, folder, copy_function=shutil.copyfile)
        self.enterContext(contextlib.chdir(folder))
        cluster = self.enterContext(Cluster(ROOT / "cmd", folder))
        flags = "--arg", "x=[3,-8]", "--out", "run", "--resume", "--rounds", 5
        lines = cluster.trib("run", "run/run.pb", *flags).finish()
        self.assertEqual([line["round"] for line in lines], [4, 5])
        n, k = wrapped((-100_000) ** 5, 64), wrapped((-1000) ** 5, 32)
        wanted = [[True, False], (-5e11 - 5 * 24) / 2, n, n < 0, True, k // 7]
        self.assertEqual(lines[-1]["evaluation"], wanted)
