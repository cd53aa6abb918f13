"""Puts trained weights into a module, or into its file."""

from collections.abc import Mapping
from typing import Any

import onnx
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


def replaced(file: bytes, weights: Mapping[str, NDArray[Any]]) -> bytes:
    model = onnx.load_from_string(file)
    for stored in model.graph.initializer:
        if stored.name in weights:
            stored.raw_data = (
                weights[stored.name]
                .astype(onnx.helper.tensor_dtype_to_np_dtype(stored.data_type))
                .tobytes()
            )
    return bytes(model.SerializeToString())
