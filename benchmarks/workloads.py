"""The simulations that every contender runs, and the folder from which each reads one."""

import json
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

CLIENTS = 1000


@dataclass(frozen=True)
class Workload:
    """FedAvg on Fashion-MNIST, with one local epoch."""

    model: str
    cohort: int
    rounds: int
    # Of a dense model's hidden layers.
    widths: tuple[int, ...] = ()
    activation: str = "relu"
    batch: int = 10
    optimizer: str = "sgd"
    rate: float = 0.05
    # The deviation of the logarithm of the clients' sizes.
    spread: float = 0.0


WORKLOADS = {
    "logreg": Workload("dense", 1000, 8),
    "mlp": Workload("dense", 100, 30, (200, 200)),
    "cnn": Workload("cnn", 20, 10),
    "wide": Workload("dense", 100, 12, (500, 120, 60), "tanh", batch=12),
    "narrow": Workload("dense", 100, 20, (72, 72), "gelu", batch=20),
    "unequal": Workload("dense", 100, 20, (200, 200), spread=1.5),
    "adam": Workload("dense", 100, 12, (200, 200), optimizer="adam", rate=0.001),
    "lstm": Workload("lstm", 20, 12, optimizer="adam", rate=0.003),
    "resnet": Workload("resnet", 4, 6, batch=20, rate=0.01),
}


@dataclass(frozen=True)
class Task:
    """A workload with its rows, in the order of their clients, and its first weights."""

    folder: Path
    workload: Workload
    cores: int

    def save(self) -> None:
        settings = {"workload": asdict(self.workload), "cores": self.cores}
        (self.folder / "task.json").write_text(json.dumps(settings))

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        settings = json.loads(Path(folder, "task.json").read_text())
        return cls(Path(folder), Workload(**settings["workload"]), settings["cores"])

    def array(self, name: str) -> Any:
        return np.load(self.folder / f"{name}.npy")

    def examples(self, part: str) -> tuple[Any, Any]:
        return self.array(f"{part}_image") / np.float32(255), self.array(f"{part}_label")

    def clients(self) -> list[slice]:
        ends = np.cumsum(np.bincount(self.array("train_client"))).tolist()
        return [slice(*run) for run in zip([0, *ends], ends, strict=False)]

    def weights(self) -> dict[str, Any]:
        return dict(np.load(self.folder / "weights.npz"))

    def cohorts(self) -> Iterator[list[int]]:
        """Prints the line of each round, once the caller has run it."""
        random = np.random.default_rng(0)
        for _ in range(self.workload.rounds):
            start = time.perf_counter()
            yield random.choice(CLIENTS, self.workload.cohort, replace=False).tolist()
            report(seconds=time.perf_counter() - start)


def report(**line: Any) -> None:
    """With the keys of `trib run`."""
    print(json.dumps(line), flush=True)
