"""Stores what this release offers and writes, in stored/VERSION. See tools/release."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import interface
import scene
from harness.cluster import ROOT, Cluster


def play(cluster):
    for name, text in scene.INPUTS.items():
        cluster.write(name, text)
    digests = ""
    for program in ["visits", "noisy", "mixed"]:
        cluster.trib("compile", f"{program}.py", "-o", f"{program}.pb").finish()
        explained = subprocess.check_output([cluster.commands / "trib", "explain", f"{program}.pb"])
        digests += f"{program}.pb {re.search('[0-9a-f]{64}', explained.decode())[0]}\n"
    cluster.write("digests.txt", digests)
    cluster.trib("run", "visits.py", *scene.SIMULATED, "--rounds", 3).finish()

    server, site = cluster.start_server(), scene.start_site(cluster)
    cluster.ask("run", "noisy.py").finish()
    cluster.ask("run", "visits.py", "--rounds", 10**9).await_results(2)
    server.kill()
    site.kill()


def main(commands):
    version = subprocess.check_output([commands / "trib", "--version"], text=True).split()[1]
    stored = ROOT / "tests/release/stored" / version
    with tempfile.TemporaryDirectory() as folder, Cluster(commands, Path(folder)) as cluster:
        os.chdir(folder)
        play(cluster)
        shutil.copytree(
            folder, stored, ignore=shutil.ignore_patterns("authority", "tls", "*-shm", "*.html")
        )
    for name, facts in interface.promises(ROOT, commands).items():
        (stored / f"{name}.txt").write_text("".join(f"{fact}\n" for fact in facts))


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
