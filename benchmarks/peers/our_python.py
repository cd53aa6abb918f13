"""The measurements of from_python.py that need a process of their own."""

import resource
import sys
import time
from typing import Any


def time_import() -> None:
    start = time.perf_counter()
    import tributary  # noqa: F401

    print(time.perf_counter() - start)


def time_rounds(folder: str) -> None:
    """Prints a round's time in tb.run and in tb.rounds, and the hash of the last state."""
    import tributary as tb
    from workloads import Task

    task = Task.load(folder)
    work = task.workload
    arrays = {name: task.array(f"train_{name}") for name in ("image", "label", "client")}
    test = {name: task.array(f"test_{name}")[:1] for name in ("image", "label")}
    data = {"train": tb.dataset(arrays, partition="column:client"), "test": test}
    params = {name: getattr(work, name) for name in ("rate", "batch", "optimizer")}
    program = tb.compile(task.folder / "imported.py", params=params)
    options: dict[str, Any] = {"data": data, "cohort": work.cohort, "threads": task.cores}

    # A run of one round has the same start and end, so the difference is that of the other rounds.
    times = []
    for rounds in (1, 1, work.rounds):
        start = time.perf_counter()
        run = tb.run(program, rounds=rounds, **options)
        times.append(time.perf_counter() - start)
    ends = [time.perf_counter() for _ in tb.rounds(program, rounds=work.rounds, **options)]
    each = [(total / (work.rounds - 1)) for total in (times[2] - times[1], ends[-1] - ends[0])]
    print(*each, run.history[-1]["state_sha256"])


def measure_memory() -> None:
    import numpy as np
    import tributary as tb

    x = np.ones((500_000, 1_000), np.float32)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    rows = tb.dataset({"x": x}, partition="iid:100")
    process = tb.learning.fedavg(tb.zeros(1_000), lambda w, batch: tb.mean(batch.x @ w))
    tb.run(process, data={"train": rows, "test": rows}, rounds=2)
    print(round((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024 / 1e6))


if __name__ == "__main__":
    measurements: dict[str, Any] = {
        "import": time_import,
        "rounds": time_rounds,
        "memory": measure_memory,
    }
    measurements[sys.argv[1]](*sys.argv[2:])
