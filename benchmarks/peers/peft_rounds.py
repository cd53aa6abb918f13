"""The rounds of examples/lora in PEFT, for lora.py. It runs in the folder of prepare.py."""

import collections
import json
import sys
import time
from pathlib import Path
from typing import Any

import peft
import torch
import transformers
from adapted import DEFAULT, adapted

STEPS, RATE = 2, 0.002


def by_speaker(part: str) -> list[torch.Tensor]:
    rows = collections.defaultdict(list)
    for path in sorted(Path().glob(f"*/{part}.jsonl")):
        for row in map(json.loads, path.read_text().splitlines()):
            rows[row["speaker"]].append(row["tokens"])
    return [torch.tensor(each) for each in rows.values()]


def loss_of(module: Any, rows: torch.Tensor) -> torch.Tensor:
    scores = module(input_ids=rows[:, :-1]).logits
    return torch.nn.functional.cross_entropy(scores.flatten(0, 1), rows[:, 1:].flatten())


def held_out(module: Any) -> float:
    with torch.no_grad():
        return float(loss_of(module, torch.cat(by_speaker("test"))))


def one_round(module: Any, weights: list[torch.Tensor], clients: list[torch.Tensor]) -> float:
    """Every client has as many rows, so the mean needs no weights."""
    start = [each.detach().clone() for each in weights]
    mean = [torch.zeros_like(each) for each in weights]
    total = 0.0
    for rows in clients:
        optimizer = torch.optim.Adam(weights, RATE)
        for _ in range(STEPS):
            optimizer.zero_grad()
            loss = loss_of(module, rows)
            loss.backward()
            optimizer.step()
            total += loss.item() / STEPS / len(clients)
        for weight, first, reached in zip(weights, start, mean, strict=True):
            reached += weight.detach() / len(clients)
            weight.data = first.clone()
    for weight, reached in zip(weights, mean, strict=True):
        weight.data = reached
    return total


def main() -> None:
    module = adapted(DEFAULT).train()
    weights = [each for each in module.parameters() if each.requires_grad]
    results: dict[str, Any] = {"before": held_out(module), "rounds": []}
    for _ in range(int(sys.argv[1])):
        start = time.perf_counter()
        training = one_round(module, weights, by_speaker("train"))
        results["seconds"] = time.perf_counter() - start
        results["rounds"].append([training, held_out(module)])
    base = transformers.AutoModelForCausalLM.from_pretrained(DEFAULT)
    results["adapter"] = held_out(peft.PeftModel.from_pretrained(base, "adapter"))
    results["bytes"] = sum(each.nbytes for each in weights)
    print(json.dumps(results))


if __name__ == "__main__":
    main()
