"""Modes that watch or change the calls that a module makes to PyTorch."""

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from .._engine import native

_aten = torch.ops.aten


def in_custom_function() -> bool:
    """Whether this is inside the `forward` of an autograd.Function, where gradients are off too."""
    # Unlike no_grad, it also turns off the forward mode.
    return not torch._C._is_fwd_grad_enabled() and not torch.is_inference_mode_enabled()


def _conv3d(x: Any, weight: Any, bias: Any = None, *rest: Any, **named: Any) -> Any:
    """The exporter gives a convolution without a bias one of the wrong shape."""
    bias = torch.zeros(weight.shape[0], dtype=weight.dtype) if bias is None else bias
    return torch.conv3d(x, weight, bias, *rest, **named)


def _instance_norm(
    x: Any,
    running_mean: Any = None,
    running_var: Any = None,
    weight: Any = None,
    bias: Any = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Any:
    """The exporter leaves out the update of the running statistics."""
    if not use_input_stats:
        return torch.nn.functional.batch_norm(
            x, running_mean, running_var, weight, bias, False, 0.0, eps
        )
    if running_mean is not None:
        values = x.detach().flatten(2)
        mean = values.mean(2, keepdim=True)
        variance = (values - mean).square().sum(2) / (values.shape[2] - 1)
        running_mean.mul_(1 - momentum).add_(momentum * mean.mean((0, 2)))
        running_var.mul_(1 - momentum).add_(momentum * variance.mean(0))
    return torch.nn.functional.instance_norm(x, None, None, weight, bias, True, momentum, eps)


def _embedding_bag(x: Any, weight: Any, offsets: Any = None, **named: Any) -> Any:
    """The exporter writes a loop. Bags that are the rows of a matrix need none."""
    if x.dim() != 2 or named["max_norm"] is not None or named["scale_grad_by_freq"]:
        return torch.nn.functional.embedding_bag(x, weight, offsets, **named)
    rows = torch.nn.functional.embedding(x, weight)
    padding = named["padding_idx"]
    counts = (x != (-1 if padding is None else padding % len(weight))).unsqueeze(-1)
    if named["mode"] == "max":
        return torch.where(counts.any(1), torch.where(counts, rows, -torch.inf).amax(1), 0)
    if named["per_sample_weights"] is not None:
        rows = rows * named["per_sample_weights"].unsqueeze(-1)
    total = torch.where(counts, rows, 0).sum(1)
    return total if named["mode"] == "sum" else total / counts.sum(1).clamp(min=1)


def _squeeze(x: Any, *axes: Any, **named: Any) -> Any:
    """The export would fail on a longer axis, and drop the batch's whenever that has one row."""
    (chosen,) = (axes,) if len(axes) > 1 else (*axes, *named.values()) or (range(x.dim()),)
    places = [chosen] if isinstance(chosen, int) else chosen
    for axis in sorted({each % x.dim() for each in places if x.dim()}, reverse=True):
        if isinstance(x.shape[axis], int) and x.shape[axis] == 1:
            x = x.squeeze(axis)
    return x


def _contiguous(x: Any, memory_format: Any = torch.contiguous_format) -> Any:
    """The exporter drops an idle call, and later gives an attention's result other strides."""
    return x.clone(memory_format=memory_format)


def _hstack(parts: Any) -> Any:
    parts = [each.reshape(1) if each.dim() == 0 else each for each in parts]
    return torch.cat(parts, min(parts[0].dim() - 1, 1))


def _vstack(parts: Any) -> Any:
    return torch.cat([each.reshape(1, -1) if each.dim() < 2 else each for each in parts])


# Calls that the exporter gets wrong, each with one of the same meaning that it gets right.
_REWRITES: dict[Any, Callable[..., Any]] = {
    torch.conv3d: _conv3d,
    torch.hstack: _hstack,
    torch.vstack: _vstack,
    torch.squeeze: _squeeze,
    torch.Tensor.squeeze: _squeeze,
    torch.Tensor.contiguous: _contiguous,
    # The comparison finds any later use of the tensor under its old name.
    torch.Tensor.detach_: torch.Tensor.detach,
    torch.nn.functional.embedding_bag: _embedding_bag,
    torch.nn.functional.instance_norm: _instance_norm,
    torch.Tensor.data.__get__: torch.Tensor.detach,
}


class Exportable(TorchFunctionMode):
    """Turns what the exporter would lose into calls that it keeps, as no_grad into detach."""

    def __init__(self) -> None:
        super().__init__()
        # The engine updates the statistics of a batch norm itself.
        self.batch_statistics: list[torch.Tensor] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, getattr(func, "__name__", "")
        if func is torch.nn.functional.batch_norm:
            self.batch_statistics += [each for each in args[1:3] if each is not None]
        if (
            not torch.is_grad_enabled()
            and name not in ("__get__", "__set__", "detach")
            and not in_custom_function()
        ):
            # What a call changes in place must stay the same tensor.
            is_in_place = name.startswith(("__i", "__set")) or (
                name.endswith("_") and not name.endswith("__")
            )
            kept = args[:1] if is_in_place else ()
            args = (*kept, *tree_map_only(torch.Tensor, _detached, tuple(args[len(kept) :])))
            kwargs = {
                key: each if key == "out" else tree_map_only(torch.Tensor, _detached, each)
                for key, each in kwargs.items()
            }
        return _REWRITES.get(func, func)(*args, **kwargs)


def _detached(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach() if tensor.is_floating_point() else tensor


class CustomRules(TorchFunctionMode):
    """Calls `note` for each call that brings a backward rule of the user's own."""

    def __init__(self, note: Callable[[], None]) -> None:
        super().__init__()
        self._note = note

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.Tensor.register_hook or (
            not torch.is_grad_enabled() and in_custom_function()
        ):
            self._note()
        return func(*args, **(kwargs or {}))


class FixedDraws(TorchDispatchMode):
    """Gives each random draw the value of the engine's fixed one, and records all calls."""

    def __init__(self) -> None:
        super().__init__()
        self.calls: list[str] = []
        # Whether a draw was made that this mode cannot fix.
        self.has_chance = False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        # An LSTM's last argument says only whether to keep what its backward pass needs.
        seen = args[:-1] if func.overloadpacket is _aten.mkldnn_rnn_layer else args
        self.calls.append(repr((func, tree_map_only(torch.Tensor, _outline, (seen, kwargs)))))
        result = func(*args, **kwargs)
        if torch.Tag.nondeterministic_seeded not in func.tags:
            return result
        named = {each.name: each.default_value for each in func._schema.arguments}
        named |= dict(zip(named, args, strict=False)) | kwargs
        family = func.overloadpacket
        if family in (_aten.bernoulli, _aten.bernoulli_):
            return result.copy_(torch.as_tensor(named.get("p", args[0])) > native.FIXED_UNIFORM)
        if family in (_aten.rand, _aten.rand_like, _aten.uniform_):
            low, high = named.get("from", 0), named.get("to", 1)
            return result.fill_(low + (high - low) * native.FIXED_UNIFORM)
        if family in (_aten.randn, _aten.randn_like, _aten.normal, _aten.normal_):
            return result.copy_(
                torch.as_tensor(named.get("mean", 0) + named.get("std", 1) * native.FIXED_NORMAL)
            )
        if family is _aten.native_dropout and named["train"]:
            return args[0] / (1 - named["p"]), torch.ones_like(result[1])
        is_off = (
            named.get("dropout_p") == 0
            or named.get("train") is False
            or named.get("training") is False
        )
        self.has_chance |= not is_off
        return result


def _outline(tensor: torch.Tensor) -> Any:
    """A parameter is known by its identity, since two modes may use different ones alike."""
    return id(tensor) if isinstance(tensor, torch.nn.Parameter) else tuple(tensor.shape)
