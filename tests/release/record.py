"""Stores what this release offers and writes, in stored/VERSION. See tools/release."""

import gzip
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
    for program in ["visits", "noisy", "mixed", "table"]:
        cluster.trib("compile", f"{program}.py", "-o", f"{program}.pb").finish()
        explained = subprocess.check_output([cluster.commands / "trib", "explain", f"{program}.pb"])
        digests += f"{program}.pb {re.search('[0-9a-f]{64}', explained.decode())[0]}\n"
    cluster.write("digests.txt", digests)
    cluster.trib("run", "visits.py", *scene.SIMULATED, "--rounds", 3).finish()
    cluster.trib("run", "buffered.py", *scene.ASYNCHRONOUS, "--rounds", 3).finish()

    with scene.start_consortium(cluster) as strict:
        job = strict.ask("run", "table.pb")
        strict.steward(scene.SITE, "approve", strict.await_pending(scene.SITE)).wait()
        job.finish()

    server, site = cluster.start_server(), scene.start_site(cluster)
    cluster.ask("run", "noisy.py").finish()
    cluster.ask("run", "visits.py", "--rounds", 10**9).await_results(2)
    server.kill()
    site.kill()


def shrink_assets():
    """Removes the caches of assets, which no one has to keep, and compresses the program's own."""
    for cache in list(Path().glob("*/**/assets")):
        shutil.rmtree(cache)
    for asset in list(Path("assets").iterdir()):
        asset.with_suffix(".gz").write_bytes(gzip.compress(asset.read_bytes()))
        asset.unlink()


def main(commands, model):
    version = subprocess.check_output([commands / "trib", "--version"], text=True).split()[1]
    stored = ROOT / "tests/release/stored" / version
    with tempfile.TemporaryDirectory() as folder, Cluster(commands, Path(folder)) as cluster:
        os.chdir(folder)
        shutil.copytree(model, folder, dirs_exist_ok=True)
        play(cluster)
        shrink_assets()
        note = Path(f"sites/{scene.SITE}/worker.json")
        note.write_text(note.read_text().replace(f"{folder}/", ""))
        shutil.copytree(
            folder, stored, ignore=shutil.ignore_patterns("authority", "tls", "*-shm", "*.html")
        )
    for name, facts in interface.promises(ROOT, commands).items():
        (stored / f"{name}.txt").write_text("".join(f"{fact}\n" for fact in facts))


if __name__ == "__main__":
    main(*(Path(word).absolute() for word in sys.argv[1:]))
