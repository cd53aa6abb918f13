"""Runs deploy/slurm/pool.sbatch with a stand-in for srun."""

import os
import signal

from fixture import AGES, COMMANDS, Deployment, read_lines
from harness.cluster import ROOT, Process, Word

STAND_INS = {
    # One task, after the script's three words for srun itself.
    "srun": 'SLURM_PROCID=0 exec "${@:4}"',
    # The script listens on every address, which a test has no need for.
    "trib-server": f'exec {COMMANDS}/trib-server "${{@/0.0.0.0/127.0.0.1}}"',
}


class Slurm(Deployment):
    def setUp(self) -> None:
        super().setUp()
        self.out = self.folder / "out"
        self.cluster.write("heart.csv", "age\n5\n")
        self.data = self.cluster.write("data.toml", '[heart]\nfiles = "heart.csv"\n')
        for name, line in STAND_INS.items():
            self.cluster.write(f"bin/{name}", f"#!/usr/bin/env bash\n{line}\n").chmod(0o755)

    def submit(self, number: int, *flags: Word) -> Process:
        path = f"PATH={self.folder / 'bin'}:{COMMANDS}:{os.environ['PATH']}"
        environment = ["env", path, f"SLURM_JOB_ID={number}", "TRIBUTARY_HOST=127.0.0.1"]
        script = ["bash", ROOT / "deploy/slurm/pool.sbatch", self.out, self.data, AGES]
        batch = self.cluster.start("setsid", *environment, *script, *flags)
        self.addCleanup(self.end, batch)
        return batch

    def end(self, batch: Process) -> None:
        """As at a time limit, every process of the job gets SIGTERM."""
        try:
            os.killpg(batch.pid, signal.SIGTERM)
        except ProcessLookupError:
            return
        batch.wait()

    def test_a_job_that_is_submitted_again_carries_on(self) -> None:
        first = self.submit(1, "--rounds", 10**9)
        first.await_results(3)
        self.end(first)
        second = self.submit(2, "--rounds", 10**9)
        second.await_results()
        self.assertEqual(second.await_text("trib: job "), first.await_text("trib: job "))
        self.assertGreater(second.results[0]["round"], first.results[-1]["round"])

    def test_a_finished_job_and_the_users_files_are_kept(self) -> None:
        mine = self.cluster.write("out/tls/key.pem", "mine")
        first = self.submit(1, "--rounds", 2).finish()
        self.assert_rounds(self.submit(2, "--rounds", 3).finish(), 3)
        self.assertEqual(read_lines(self.out / "result/previous/metrics.jsonl"), first)
        self.assertEqual(list(self.out.glob("tls*/**/*.pem")), [mine])
