"""What the GPU benchmark trains, and the random rows that every contender reads."""

import json
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

DESCRIPTION = """
[train]
fields = { image = "image.npy", label = "label.npy", client = "client.npy" }
partition = "column:client"

[test]
fields = { image = "test_image.npy", label = "test_label.npy" }
"""


@dataclass(frozen=True)
class Work:
    """FedAvg with one local epoch. The program in programs/ has the name of the model."""

    model: str
    clients: int
    cohort: int
    # Of each client.
    rows: int
    batch: int
    rounds: int
    rate: float
    # Of one row's input. The language model's is a sequence of tokens.
    shape: tuple[int, ...]
    width: int
    classes: int = 10

    def save(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        (folder / "work.json").write_text(json.dumps(asdict(self)))
        random, rows = np.random.default_rng(0), self.clients * self.rows
        if self.model == "lora":
            inputs = random.integers(self.classes, size=(rows, *self.shape))
            labels = np.roll(inputs, -1, 1)
        else:
            inputs = random.integers(256, size=(rows, *self.shape), dtype=np.uint8)
            labels = random.integers(self.classes, size=rows)
        for name, array in [("image", inputs), ("label", labels)]:
            np.save(folder / name, array)
            np.save(folder / f"test_{name}", array[: self.batch])
        np.save(folder / "client", np.repeat(np.arange(self.clients), self.rows))
        (folder / "data.toml").write_text(DESCRIPTION)

    @classmethod
    def load(cls, folder: Path) -> tuple[Self, Any, Any]:
        """Also returns the inputs and the labels, with a first axis for the clients."""
        work = cls(**json.loads((folder / "work.json").read_text()))
        inputs, labels = (np.load(folder / f"{name}.npy") for name in ("image", "label"))
        by_client = (x.reshape(work.clients, work.rows, *x.shape[1:]) for x in (inputs, labels))
        return work, next(by_client), next(by_client)

    def command(self, trib: Path, folder: Path) -> list[str]:
        """Trains it on the card, from the rows in `folder`."""
        program = Path(__file__).parent / f"programs/{self.model}.py"
        settings = {"batch": self.batch, "rate": self.rate, "width": self.width}
        settings |= {"words": self.classes} if self.model == "lora" else {}
        words = [str(trib), "run", str(program), f"--data={folder}/data.toml", "--device=cuda"]
        words += [f"--rounds={self.rounds}", f"--cohort={self.cohort}"]
        return words + [f"--set={name}={value}" for name, value in settings.items()]

    def time_rounds(self, run_round: Callable[[Any], None], most: int | None = None) -> None:
        """Prints a line as `trib run` does, once `run_round` has trained a cohort and waited."""
        random = np.random.default_rng(0)
        for _ in range(min(self.rounds, most or self.rounds)):
            start = time.perf_counter()
            run_round(random.choice(self.clients, self.cohort, replace=False))
            print(json.dumps({"seconds": time.perf_counter() - start}), flush=True)


WORKS = [
    Work("mlp", 1000, 1000, rows=60, batch=10, rounds=30, rate=0.05, shape=(28, 28), width=200),
    Work("cifar", 1000, 50, rows=50, batch=10, rounds=60, rate=0.1, shape=(3, 32, 32), width=32),
    Work("resnet", 1, 1, rows=1280, batch=64, rounds=6, rate=0.01, shape=(3, 32, 32), width=64),
    Work("lora", 1, 1, 80, 8, rounds=6, rate=0.001, shape=(256,), width=768, classes=50257),
]


def small(work: Work) -> Work:
    """The same model at a size that the test double runs in seconds."""
    clients = min(work.clients, 3)
    work = replace(work, clients=clients, cohort=clients, rows=4, batch=2, rounds=3)
    if work.model == "lora":
        return replace(work, shape=(8,), width=64, classes=50)
    return replace(work, width=4)
