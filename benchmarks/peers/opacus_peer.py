"""DP-SGD on the perceptron with Opacus, with the images in memory."""

import gzip
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from opacus import PrivacyEngine
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


def load(folder: Path, part: str) -> tuple[Any, Any]:
    def read(name: str, header: int) -> Any:
        content = gzip.decompress((folder / f"{part}-{name}-ubyte.gz").read_bytes())
        return torch.from_numpy(np.frombuffer(content, np.uint8, offset=header).copy())

    return read("images-idx3", 16).reshape(-1, 784) / 255, read("labels-idx1", 8).long()


def run(folder: Path, mode: str, settings: dict[str, float], steps: int) -> tuple[float, float]:
    """The seconds of a step, and the test accuracy. `mode` is its grad_sample_mode."""
    warnings.simplefilter("ignore")
    images, labels = load(folder, "train")
    batch = round(settings["rate"] * len(labels))
    layers = [nn.Linear(784, 200), nn.ReLU(), nn.Linear(200, 200), nn.ReLU(), nn.Linear(200, 10)]
    model = nn.Sequential(*layers)
    criterion = nn.CrossEntropyLoss()
    private, optimizer, *more = PrivacyEngine(accountant="rdp").make_private(
        module=model,
        optimizer=torch.optim.SGD(model.parameters(), lr=settings["step_size"]),
        criterion=criterion,
        data_loader=DataLoader(TensorDataset(images, labels), batch_size=batch),
        noise_multiplier=settings["noise"],
        max_grad_norm=settings["clip"],
        grad_sample_mode=mode,
    )
    if mode == "ghost":
        criterion = more[0]
    start = time.perf_counter()
    for _ in range(steps):
        # Its own loader draws the same sample, but then fetches the rows one at a time.
        sample = (torch.rand(len(labels)) < settings["rate"]).nonzero()[:, 0]
        optimizer.zero_grad()
        criterion(private(images[sample]), labels[sample]).backward()
        optimizer.step()
    seconds = (time.perf_counter() - start) / steps
    images, labels = load(folder, "t10k")
    with torch.no_grad():
        return seconds, float((model.eval()(images).argmax(1) == labels).float().mean())
