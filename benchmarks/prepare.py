"""Writes the folder of a task: the same rows, clients and first weights for every contender."""

import argparse
import contextlib
import gzip
import math
import shutil
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch_models
from harness.cluster import ROOT
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode
from workloads import CLIENTS, Task

DESCRIPTION = """
[train]
fields = { image = "train_image.npy", label = "train_label.npy", client = "train_client.npy" }
partition = "column:client"

[test]
fields = { image = "test_image.npy", label = "test_label.npy" }
partition = "iid:10"
"""


def fashion_folder(text: str) -> Path:
    if not Path(text, "train-images-idx3-ubyte.gz").exists():
        raise argparse.ArgumentTypeError(
            f"{text} has no Fashion-MNIST: install dataset-fashion-mnist"
        )
    return Path(text)


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data",
        type=fashion_folder,
        default="/usr/share/datasets/fashion-mnist",
        help="the folder of Fashion-MNIST's four IDX files",
    )
    parser.add_argument("--commands", type=Path, help="a folder with trib and its kin, built")


def read_idx(path: Path, header_bytes: int) -> Any:
    return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header_bytes)


def client_sizes(rows: int, spread: float) -> Any:
    shares = np.random.default_rng(0).lognormal(0, spread, CLIENTS)
    ends = np.round(np.cumsum(shares) / shares.sum() * (rows - CLIENTS)).astype(int)
    return 1 + np.diff(ends, prepend=0)


def write_rows(task: Task, data: Path) -> None:
    for part, name in [("train", "train"), ("test", "t10k")]:
        images = read_idx(data / f"{name}-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28)
        np.save(task.folder / f"{part}_image", images)
        labels = read_idx(data / f"{name}-labels-idx1-ubyte.gz", 8).astype(np.int64)
        np.save(task.folder / f"{part}_label", labels)
    sizes = client_sizes(len(task.array("train_label")), task.workload.spread)
    np.save(task.folder / "train_client", np.repeat(np.arange(CLIENTS), sizes))
    (task.folder / "data.toml").write_text(DESCRIPTION)


def write_weights(task: Task) -> None:
    torch.manual_seed(0)
    weights = torch_models.build(task.workload).state_dict()
    np.savez(task.folder / "weights", **{name: x.numpy() for name, x in weights.items()})


def write_model(task: Task) -> None:
    write_weights(task)
    with contextlib.redirect_stdout(sys.stderr):
        torch.onnx.export(
            torch_models.load(task).eval(),
            (torch.zeros(2, 28, 28),),
            task.folder / "model.onnx",
            dynamic_shapes=({0: "batch"},),
            optimize=False,
            verbose=False,
        )
    shutil.copy(ROOT / "benchmarks/programs/imported.py", task.folder)


def prepare(task: Task, data: Path) -> None:
    task.folder.mkdir(parents=True, exist_ok=True)
    task.save()
    write_rows(task, data)
    with warnings.catch_warnings(action="ignore"):
        write_model(task)


def convolution_backward_flops(*shapes: Any, **_: Any) -> int:
    """PyTorch's own formula leaves out the groups."""
    output, image, weight, is_transposed, wanted = (shapes[i] for i in (0, 1, 2, 7, 10))
    positions = math.prod((image if is_transposed else output)[2:])
    return int(2 * image[0] * positions * math.prod(weight) * sum(wanted[:2]))


def count_flops(task: Task) -> float:
    """Of the products and convolutions of an average round, as PyTorch counts them."""
    # It cannot see into oneDNN's LSTM, nor into the fused attention.
    without_onednn = torch.backends.mkldnn.flags(enabled=False, allow_tf32=None)
    work, row = task.workload, torch.from_numpy(task.examples("test")[0][:1])
    formulas = {torch.ops.aten.convolution_backward: convolution_backward_flops}
    counter = FlopCounterMode(display=False, custom_mapping=formulas)
    with without_onednn, sdpa_kernel(SDPBackend.MATH), counter:
        torch_models.build(work)(row).sum().backward()
    return float(counter.get_total_flops() * work.rows * work.cohort)
