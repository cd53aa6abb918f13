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
    """FedAvg with one local epoch, on Fashion-MNIST unless it has another shape."""

    model: str
    cohort: int
    rounds: int
    # Of the hidden layers.
    widths: tuple[int, ...] = ()
    activation: str = "relu"
    batch: int = 10
    optimizer: str = "sgd"
    rate: float = 0.05
    # The deviation of the logarithm of the clients' sizes.
    spread: float = 0.0
    clients: int = CLIENTS
    # Of an average client.
    rows: int = 60
    # Of one row's input.
    shape: tuple[int, ...] = (28, 28)
    classes: int = 10
    # The size of the vocabulary, if the inputs are tokens.
    words: int = 0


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


def family(
    model: str,
    shape: tuple[int, ...],
    widths: tuple[int, ...],
    batch: int,
    cohort: int,
    **rest: Any,
) -> Workload:
    """Each client takes four steps."""
    return Workload(
        model, cohort, 6, widths, batch=batch, clients=cohort, rows=4 * batch, shape=shape, **rest
    )


# Nothing is tuned on the sizes whose names end in -b.
FAMILIES = {
    "normed-a": family("normed", (784,), (512, 512), 64, 40),
    "normed-b": family("normed", (300,), (192, 192, 192), 48, 100),
    "tanh-a": family("tanh", (784,), (256, 256), 32, 100),
    "tanh-b": family("tanh", (120,), (96, 64), 16, 600),
    "cnn-a": family("convolutional", (3, 32, 32), (32, 64, 128), 32, 8),
    "cnn-b": family("convolutional", (3, 48, 48), (24, 48, 96), 20, 8),
    "signals-a": family("signals", (12, 1000), (32, 64, 128), 16, 12),
    "signals-b": family("signals", (12, 2500), (48, 96, 96, 192), 8, 6),
    "decoder-a": family("decoder", (128,), (128,) * 4, 8, 4, words=1000, classes=1000),
    "decoder-b": family("decoder", (200,), (192,) * 3, 3, 4, words=3000, classes=3000),
    "unet-a": family("unet", (1, 64, 64), (16, 32, 64), 4, 4, classes=3),
    "unet-b": family("unet", (3, 96, 96), (24, 48), 2, 4, classes=2),
    "volumes-a": family("convolutional", (1, 32, 32, 32), (16, 32, 64), 2, 4),
    "volumes-b": family("convolutional", (2, 24, 24, 24), (24, 48), 3, 4),
    "lstm-a": family("recurrent", (80,), (8, 256), 4, 4, words=90, classes=90),
    "lstm-b": family("recurrent", (35,), (96, 160), 10, 8, words=500, classes=500),
    "mobile-a": family("mobile", (3, 32, 32), (16, 32, 64, 96), 16, 4),
    "mobile-b": family("mobile", (3, 56, 56), (24, 40, 80), 6, 4),
    "bag-a": family("bag", (50,), (64,), 32, 20, words=100_000),
    "bag-b": family("bag", (120,), (100,), 8, 20, words=30_000),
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
        x = self.array(f"{part}_image")
        return x if self.workload.words else x / np.float32(255), self.array(f"{part}_label")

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
            yield random.choice(self.workload.clients, self.workload.cohort, replace=False).tolist()
            report(seconds=time.perf_counter() - start)


def report(**line: Any) -> None:
    """With the keys of `trib run`."""
    print(json.dumps(line), flush=True)
