"""FedAvg of LoRA adapters in PEFT, with a single-threaded process and one client for each core.

It takes a folder that adapters.py has written, the precision, the batch size and the rounds.
"""

import functools
import sys
import time
from typing import Any

import numpy as np
import torch
from adapted import DEFAULT, adapted
from workloads import report

FOLDER, PRECISION, BATCH, ROUNDS = sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])


@functools.cache
def load() -> Any:
    """As in PEFT's own default, the adapters stay float32."""
    torch.set_num_threads(1)
    module = adapted(DEFAULT).train()
    for weight in module.parameters():
        if not weight.requires_grad:
            weight.data = weight.data.to(getattr(torch, PRECISION))
    return module


def train(start: list[Any] | None, rows: Any) -> tuple[list[Any], float]:
    module = load()
    weights = [each for each in module.parameters() if each.requires_grad]
    for weight, value in zip(weights, start or [], strict=False):
        weight.data = torch.from_numpy(value)
    optimizer, losses = torch.optim.Adam(weights, 0.002, fused=True), []
    for batch in torch.from_numpy(rows).split(BATCH):
        optimizer.zero_grad()
        scores = module(input_ids=batch[:, :-1], use_cache=False).logits
        loss = torch.nn.functional.cross_entropy(scores.flatten(0, 1), batch[:, 1:].flatten())
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return [each.detach().numpy() for each in weights], float(np.mean(losses))


def main() -> None:
    cores = int(np.load(f"{FOLDER}/client.npy").max()) + 1
    clients, state = np.split(np.load(f"{FOLDER}/tokens.npy"), cores), None
    with torch.multiprocessing.get_context("fork").Pool(cores) as pool:
        for _ in range(ROUNDS):
            start = time.perf_counter()
            done = pool.starmap(train, [(state, rows) for rows in clients], chunksize=1)
            reached, losses = zip(*done, strict=True)
            state = [np.mean(each, 0) for each in zip(*reached, strict=True)]
            report(seconds=time.perf_counter() - start, metrics={"loss": float(np.mean(losses))})


if __name__ == "__main__":
    main()
