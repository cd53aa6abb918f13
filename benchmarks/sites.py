"""Starts many sites that share processes, and gives them a job."""

from pathlib import Path

from harness.cluster import ROOT, Cluster, Process, Word, build

SITES_OF_PROCESS = 250


def build_with_sites() -> Path:
    """Returns the folder of the three commands."""
    return build("//benchmarks:many_sites")


def start_sites(cluster: Cluster, first: int, count: int, via: str | None = None) -> list[Process]:
    """Returns once the server has them all. The sites before `first` must be there already."""
    data = "rows=" + str(cluster.write("one.csv", "x\n1\n"))
    command: list[Word] = [cluster.commands.parent / "benchmarks/many_sites"]
    command += [via or cluster.address, cluster.authority, cluster.folder / "tls"]
    processes = []
    for start in range(first, first + count, SITES_OF_PROCESS):
        share = min(SITES_OF_PROCESS, first + count - start)
        processes.append(cluster.start(*command, start, share, data))
        cluster.server.await_text(" connected", times=start + share)
    return processes


def start_job(cluster: Cluster, sites: int, model_bytes: int, rounds: int) -> Process:
    program = ROOT / "benchmarks/programs/add_one_at_sites.py"
    flags: list[Word] = [f"--set=size={model_bytes // 4}", "--min-sites", sites, "--rounds", rounds]
    return cluster.ask("run", program, *flags)


def check(job: Process, sites: int) -> None:
    last = job.finish(3600)[-1]
    if last["metrics"]["last"] != last["round"] or last["clients"] != sites:
        raise RuntimeError(f"a wrong result, from {job.words}")
