"""Compares one round of FedAvg on a module with the same round in PyTorch."""

import copy
from collections.abc import Mapping
from typing import Any

import torch
import tributary as tb

TOLERANCE = 1e-4
RATE, STEPS = 0.01, 2
ROWS = {"a": 4, "b": 6}
# The attributes in which the libraries keep the strength of a random layer.
_RANDOM = ("p", "noise", "drop_prob", "layerdrop")

Rows = dict[str, torch.Tensor]


def _switch_off_draws(module: torch.nn.Module) -> None:
    for owner in (
        *module.modules(),
        *filter(None, (vars(each).get("config") for each in module.modules())),
    ):
        for name, value in list(vars(owner).items()):
            if isinstance(value, float) and (name in _RANDOM or "drop" in name):
                setattr(owner, name, 0.0)


def _rows(example: Any, count: int, dtype: torch.dtype) -> Rows:
    """A sequence is longer than the example's, and the rows keep the example's masks."""
    rows = {}
    for name, x in (example if isinstance(example, Mapping) else {"x": example}).items():
        chosen = x[torch.arange(count) % len(x)]
        if name.endswith(("input_ids", "attention_mask")):
            chosen = torch.cat([chosen[:, :2], chosen], 1)
        rows[name] = torch.rand(chosen.shape, dtype=dtype) if x.is_floating_point() else chosen
    return rows


def _tensors(result: Any) -> list[torch.Tensor]:
    result = getattr(result, "logits", result)
    if isinstance(result, torch.Tensor):
        return [result]
    return list(result.values() if isinstance(result, Mapping) else result)


def _in_pytorch(module: Any, clients: dict[str, Rows], by_name: bool) -> dict[str, torch.Tensor]:
    mean: dict[str, torch.Tensor] = {}
    for name, rows in clients.items():
        own = copy.deepcopy(module).train()
        optimizer = torch.optim.SGD(own.parameters(), RATE)
        for _ in range(STEPS):
            optimizer.zero_grad()
            outputs = _tensors(own(**rows) if by_name else own(*rows.values()))
            torch.stack([((y - 0.5) ** 2).mean() for y in outputs]).sum().backward()
            optimizer.step()
        for key, x in own.state_dict().items():
            mean[key] = mean.get(key, 0) + x.double() * ROWS[name] / sum(ROWS.values())
    return mean


def _in_tributary(model: Any, clients: dict[str, Rows]) -> Any:
    def loss(w: Any, batch: Any) -> Any:
        outputs, w = model.train(w, *batch)
        outputs = outputs if isinstance(outputs, tuple) else (outputs,)
        return sum([tb.mean((y - 0.5) ** 2) for y in outputs]), w

    process = tb.learning.fedavg(
        model.weights, loss, batch_size=None, steps=STEPS, client_optimizer=tb.optim.sgd(RATE)
    )
    data = {"train": tb.dataset(clients=clients)}
    return tb.run(process, data=data, rounds=1, threads=1).state["weights"]


def _gap(module: Any, example: Any, dtype: torch.dtype) -> float:
    """Returns the largest difference of a parameter, as a share of the largest update of any."""
    module = copy.deepcopy(module).to(dtype)
    by_name = isinstance(example, Mapping)
    clients = {name: _rows(example, count, dtype) for name, count in ROWS.items()}
    model = tb.from_torch(module, example if by_name else example.to(dtype))
    ours, theirs = _in_tributary(model, clients), _in_pytorch(module, clients, by_name)
    start, parameters = module.state_dict(), dict(module.named_parameters())
    gaps = []
    for names in (parameters, [name for name in ours if name not in parameters]):
        reached = {
            name: torch.tensor(ours[name]) if name in ours else start[name] for name in names
        }
        if reached:
            update = max(float((theirs[name] - start[name]).abs().max()) for name in names)
            gaps.append(
                max(float((theirs[name] - x).abs().max()) for name, x in reached.items()) / update
            )
    return max(gaps)


def compare(module: Any, example: Any) -> str:
    """Parameters and running statistics are each held to the tolerance, in float64 if need be."""
    _switch_off_draws(module)
    gap = _gap(module, example, torch.float32)
    if gap <= TOLERANCE:
        return f"matches to {gap:.0e}"
    wide = _gap(module, example, torch.float64)
    verdict = "matches" if wide <= TOLERANCE else "DIFFERS"
    return f"{verdict} to {wide:.0e} in float64 ({gap:.0e} in float32)"
