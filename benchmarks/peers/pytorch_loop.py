"""The peer: FedAvg as a PyTorch loop with no framework.

One single-threaded process a core, weights in shared memory, and fused updates. It prints the same
JSON lines as `trib run`.
"""

import argparse
import gzip
import json
import time
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F

CLIENTS = 1000
Tensor = Any


def read_idx(path: Path, header_bytes: int) -> Tensor:
    content = bytearray(gzip.decompress(path.read_bytes()))
    return torch.frombuffer(content, dtype=torch.uint8, offset=header_bytes)


def read_examples(folder: Path, part: str) -> tuple[Tensor, Tensor]:
    images = read_idx(folder / f"{part}-images-idx3-ubyte.gz", 16).view(-1, 784)
    return images / 255, read_idx(folder / f"{part}-labels-idx1-ubyte.gz", 8).long()


def logits(weights: list[Tensor], x: Tensor) -> Tensor:
    x = F.relu(F.linear(x, weights[0], weights[1]))
    x = F.relu(F.linear(x, weights[2], weights[3]))
    return F.linear(x, weights[4], weights[5])


def train_clients(
    pipe: Connection,
    state: list[Tensor],
    total: list[Tensor],
    data: tuple[Tensor, Tensor],
    options: argparse.Namespace,
) -> None:
    """For each list of clients that arrives, trains them and adds their weights to `total`."""
    images, labels = data
    weights = [part.clone().requires_grad_() for part in state]
    while (clients := pipe.recv()) is not None:
        torch._foreach_zero_(total)
        for client in clients:
            with torch.no_grad():
                torch._foreach_copy_(weights, state)
            order = torch.randperm(labels.shape[1])
            batches = images[client][order].split(options.batch)
            for x, y in zip(batches, labels[client][order].split(options.batch), strict=True):
                gradients = torch.autograd.grad(F.cross_entropy(logits(weights, x), y), weights)
                with torch.no_grad():
                    torch._foreach_add_(weights, gradients, alpha=-options.rate)
            with torch.no_grad():
                torch._foreach_add_(total, weights)
        pipe.send(True)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    for name in ("rounds", "cohort", "threads", "width", "batch"):
        parser.add_argument(f"--{name}", type=int, required=True)
    parser.add_argument("--rate", type=float, default=0.05)
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    images, labels = read_examples(options.data, "train")
    order = torch.randperm(len(labels))
    data = images[order].view(CLIENTS, -1, 784), labels[order].view(CLIENTS, -1)
    sizes = [(784, options.width), (options.width, options.width), (options.width, 10)]
    layers = [torch.nn.Linear(*size) for size in sizes]
    state = [part.detach().share_memory_() for layer in layers for part in layer.parameters()]

    context = torch.multiprocessing.get_context("fork")
    workers = []
    for _ in range(options.threads):
        ours, theirs = context.Pipe()
        total = [torch.zeros_like(part).share_memory_() for part in state]
        arguments = (theirs, state, total, data, options)
        context.Process(target=train_clients, args=arguments, daemon=True).start()
        workers.append((ours, total))

    for number in range(1, options.rounds + 1):
        start = time.perf_counter()
        cohort = torch.randperm(CLIENTS)[: options.cohort].tolist()
        for index, (pipe, _) in enumerate(workers):
            pipe.send(cohort[index :: len(workers)])
        for pipe, _ in workers:
            pipe.recv()
        torch._foreach_zero_(state)
        for _, total in workers:
            torch._foreach_add_(state, total, alpha=1 / options.cohort)
        line: dict[str, object] = {"round": number, "seconds": time.perf_counter() - start}
        if number == options.rounds:
            images, labels = read_examples(options.data, "t10k")
            correct = logits(state, images).argmax(1) == labels
            line["evaluation"] = {"accuracy": correct.float().mean().item()}
        print(json.dumps(line), flush=True)
    for pipe, _ in workers:
        pipe.send(None)


if __name__ == "__main__":
    main()
