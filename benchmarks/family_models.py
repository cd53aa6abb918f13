"""The kinds of model that people bring, in PyTorch. Their scores have the classes on axis 1."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.nn import functional
from workloads import Workload


class Residual(nn.Sequential):  # type: ignore[misc]
    def forward(self, x: Any) -> Any:
        return x + super().forward(x)


class Beside(nn.Sequential):  # type: ignore[misc]
    """Joins the channels of its result to those of its input."""

    def forward(self, x: Any) -> Any:
        return torch.cat([x, super().forward(x)], 1)


class Mean(nn.Module):  # type: ignore[misc]
    def __init__(self, *axes: int) -> None:
        super().__init__()
        self.axes = axes

    def forward(self, x: Any) -> Any:
        return x.mean(self.axes)


class Positions(nn.Module):  # type: ignore[misc]
    def __init__(self, length: int, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(0.02 * torch.randn(length, width))

    def forward(self, x: Any) -> Any:
        return x + self.weight


class CausalAttention(nn.Module):  # type: ignore[misc]
    """Takes the queries, keys and values side by side."""

    HEAD = 32

    def forward(self, x: Any) -> Any:
        heads = [part.unflatten(2, (-1, self.HEAD)).transpose(1, 2) for part in x.chunk(3, 2)]
        mixed = functional.scaled_dot_product_attention(*heads, is_causal=True)
        return mixed.transpose(1, 2).flatten(2)


class Recurrent(nn.Module):  # type: ignore[misc]
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(inputs, width, 2, batch_first=True)

    def forward(self, x: Any) -> Any:
        return self.lstm(x)[0]


def perceptron(work: Workload, after: Callable[[int], list[Any]]) -> list[Any]:
    layers, inputs = [], work.shape[0]
    for width in work.widths:
        layers += [nn.Linear(inputs, width), *after(width)]
        inputs = width
    return [*layers, nn.Linear(inputs, work.classes)]


def convolutional(work: Workload) -> list[Any]:
    """On images, or on volumes."""
    is_flat = len(work.shape) == 3
    convolution, pool = (nn.Conv2d, nn.MaxPool2d) if is_flat else (nn.Conv3d, nn.MaxPool3d)
    layers, (inputs, *sides) = [], work.shape
    for width in work.widths:
        layers += [convolution(inputs, width, 3, padding=1), nn.ReLU(), pool(2)]
        inputs = width
    positions = (sides[0] >> len(work.widths)) ** len(sides)
    return [*layers, nn.Flatten(), nn.Linear(inputs * positions, work.classes)]


def signals(work: Workload) -> list[Any]:
    layers, inputs = [], work.shape[0]
    for width in work.widths:
        layers += [nn.Conv1d(inputs, width, 7, 2, 3), nn.GroupNorm(8, width), nn.ReLU()]
        inputs = width
    return [*layers, Mean(2), nn.Linear(inputs, work.classes)]


def decoder(work: Workload) -> list[Any]:
    width = work.widths[0]
    layers = [nn.Embedding(work.words, width), Positions(work.shape[0], width)]
    for _ in work.widths:
        attend = nn.Linear(width, 3 * width), CausalAttention(), nn.Linear(width, width)
        mix = nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        layers += [Residual(nn.LayerNorm(width), *part) for part in (attend, mix)]
    return [*layers, nn.LayerNorm(width), nn.Flatten(0, 1), nn.Linear(width, work.classes)]


def unet(work: Workload) -> list[Any]:
    def block(inputs: int, width: int) -> list[Any]:
        return [nn.Conv2d(inputs, width, 3, padding=1), nn.GroupNorm(4, width), nn.ReLU()]

    def level(inputs: int, width: int, *deeper: int) -> list[Any]:
        layers = block(inputs, width) + block(width, width)
        if not deeper:
            return layers
        below = nn.MaxPool2d(2), *level(width, *deeper), nn.ConvTranspose2d(deeper[0], width, 2, 2)
        return [*layers, Beside(*below), *block(2 * width, width), *block(width, width)]

    return [*level(work.shape[0], *work.widths), nn.Conv2d(work.widths[0], work.classes, 1)]


def recurrent(work: Workload) -> list[Any]:
    given, width = work.widths
    layers = [nn.Embedding(work.words, given), Recurrent(given, width), nn.Flatten(0, 1)]
    return [*layers, nn.Linear(width, work.classes)]


def mobile(work: Workload) -> list[Any]:
    def unit(inputs: int, width: int, side: int, stride: int = 1, groups: int = 1) -> list[Any]:
        convolution = nn.Conv2d(inputs, width, side, stride, side // 2, groups=groups, bias=False)
        return [convolution, nn.GroupNorm(8, width), nn.ReLU6()]

    def inverted(inputs: int, width: int, stride: int) -> list[Any]:
        wide = 4 * inputs
        return [
            *unit(inputs, wide, 1),
            *unit(wide, wide, 3, stride, wide),
            *unit(wide, width, 1)[:2],
        ]

    inputs = work.widths[0]
    layers = unit(work.shape[0], inputs, 3)
    for width in work.widths[1:]:
        layers += [*inverted(inputs, width, 2), Residual(*inverted(width, width, 1))]
        inputs = width
    return [*layers, Mean(2, 3), nn.Linear(inputs, work.classes)]


def bag(work: Workload) -> list[Any]:
    width = work.widths[0]
    return [nn.Embedding(work.words, width), Mean(1), nn.Linear(width, work.classes)]


LAYERS: dict[str, Callable[[Workload], list[Any]]] = {
    "normed": lambda work: perceptron(work, lambda width: [nn.LayerNorm(width), nn.ReLU()]),
    "tanh": lambda work: perceptron(work, lambda _: [nn.Tanh()]),
    "convolutional": convolutional,
    "signals": signals,
    "decoder": decoder,
    "unet": unet,
    "recurrent": recurrent,
    "mobile": mobile,
    "bag": bag,
}
