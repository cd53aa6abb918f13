"""Puts trained weights into a module."""

from collections.abc import Mapping
from typing import Any

import torch
from numpy.typing import NDArray

from .subject import unwrapped


def load_into(module: torch.nn.Module, weights: Mapping[str, NDArray[Any]]) -> torch.nn.Module:
    inner = unwrapped(module)
    tensors = {**dict(inner.named_parameters()), **dict(inner.named_buffers())}
    with torch.no_grad():
        for name, array in weights.items():
            tensors[name].copy_(torch.tensor(array))
    return module
