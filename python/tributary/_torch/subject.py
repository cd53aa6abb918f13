"""A private copy of the user's module, with the inputs to try it on."""

import contextlib
import copy
import inspect
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch

from .._errors import Refused
from .._frames import refuse
from .lengths import Lengths

Tensors = list[torch.Tensor]

_DTYPES = (torch.bool, torch.uint8, torch.int32, torch.int64, torch.float32, torch.float64)
_16_BITS = (torch.bfloat16, torch.float16)
# A frozen parameter of this many elements is not copied for each trial.
_LARGE = 2**14


def refusal(message: str, help: str = "") -> Refused:
    return refuse("torch", message, help)


def _widened(tensor: torch.Tensor) -> torch.Tensor:
    """The check is made in float32, since rounding to 16 bits would hide a fault."""
    return tensor.float() if tensor.dtype in _16_BITS else tensor


def _private_copy(module: torch.nn.Module) -> torch.nn.Module:
    if any(map(torch.nn.parameter.is_lazy, module.parameters())):
        raise refusal(
            "the module has lazy layers without weights", "call it once on the example first"
        )
    # deepcopy refuses a tensor that was computed from a parameter, as weight_norm's is.
    memo: dict[int, Any] = {
        id(value): value.detach().clone()
        for layer in module.modules()
        for value in (*vars(layer).values(), *layer._buffers.values())
        if isinstance(value, torch.Tensor) and not value.is_leaf
    }
    try:
        private = copy.deepcopy(module, memo).cpu()
    except Exception as error:
        raise refusal(
            f"the module cannot be copied: {error}", "remove that attribute, which is no weight"
        ) from error
    private._apply(_widened)
    for theirs, ours in zip(module.parameters(), private.parameters(), strict=True):
        for hook in (theirs._backward_hooks or {}).values():
            ours.register_hook(hook)
    for name, tensor in (*private.named_parameters(), *private.named_buffers()):
        if tensor.is_complex() or (tensor.is_floating_point() and tensor.dtype not in _DTYPES):
            raise refusal(
                f"'{name}' is {tensor.dtype}, for which there is no dtype",
                "convert the module with .float()",
            )
    return private


def outputs_of(result: Any) -> Tensors:
    logits = (
        result.get("logits") if isinstance(result, Mapping) else getattr(result, "logits", None)
    )
    if logits is not None or isinstance(result, torch.Tensor):
        return [result if logits is None else logits]
    if isinstance(result, Mapping | tuple | list):
        parts = result.values() if isinstance(result, Mapping) else result
        return [tensor for part in parts for tensor in outputs_of(part)]
    return []


class Subject:
    """A module as a function from a list of tensors to another."""

    def __init__(self, module: Any, example: Any) -> None:
        self.original: torch.nn.Module = unwrapped(module)
        if not isinstance(self.original, torch.nn.Module) or isinstance(
            self.original, torch.jit.ScriptModule
        ):
            raise refusal(
                f"tb.from_torch takes a torch.nn.Module, and not a {type(module).__name__}"
            )
        self.module = _private_copy(self.original)
        narrow = [each.dtype for each in self.original.parameters() if each.dtype in _16_BITS]
        self.precision = str(narrow[0]).removeprefix("torch.") if narrow else None
        self.fixed = {
            name
            for name, each in self.module.named_parameters()
            if not each.requires_grad and each.numel() >= _LARGE
        }
        # The engine makes its own checkpoints in place of those of Transformers.
        checkpointing = [
            layer
            for layer in self.module.modules()
            if vars(layer).get("gradient_checkpointing") is True
        ]
        for layer in checkpointing:
            vars(layer)["gradient_checkpointing"] = False
        self.has_checkpoints = bool(checkpointing)
        # A module that is in eval() as a whole leaves it for training. Otherwise its parts stay.
        if not any(layer.training for layer in self.module.modules()):
            self.module.train()
        self._training = {layer: layer.training for layer in self.module.modules()}

        self._by_keyword = isinstance(example, Mapping)
        given = (
            example
            if self._by_keyword
            else dict(enumerate(example if isinstance(example, tuple | list) else [example]))
        )
        self._arguments: dict[Any, Any] = {
            key: self._as_input(value) for key, value in given.items()
        }
        self._keys = [
            key for key, value in self._arguments.items() if isinstance(value, torch.Tensor)
        ]
        self.example: Tensors = [self._arguments[key] for key in self._keys]
        if not self.example or self.example[0].dim() == 0 or len(self.example[0]) == 0:
            raise refusal(
                "the example needs a tensor with one or more rows", "its first axis is the batch"
            )
        self.is_batched = [
            each.dim() > 0 and len(each) == len(self.example[0]) for each in self.example
        ]
        # The inputs that may be sequences, such as tokens and their mask.
        self.sequences = [
            i
            for i, each in enumerate(self.example)
            if self.is_batched[i] and each.dim() == 2 and each.shape[1] > 1
            if each.dtype in (torch.bool, torch.int32, torch.int64)
        ]

    def _as_input(self, value: Any) -> Any:
        """An array takes the module's precision, as the rows of a dataset will."""
        if isinstance(value, np.ndarray):
            value = torch.tensor(np.asarray(value))
            floats = [each.dtype for each in self.module.parameters() if each.is_floating_point()]
            value = value.to(floats[0]) if floats and value.is_floating_point() else value
        if not isinstance(value, torch.Tensor):
            if outputs_of(value):
                raise refusal(
                    "an input has tensors inside it", "make each tensor an argument of forward"
                )
            return value
        value = _widened(value)
        if value.dtype not in _DTYPES:
            raise refusal(
                f"an input is {value.dtype}, for which there is no dtype",
                "convert it with .float() or .long()",
            )
        return value.detach().cpu().clone()

    @property
    def input_names(self) -> list[str]:
        if self._by_keyword:
            return list(self._keys)
        parameters = inspect.signature(self.module.forward).parameters.values()
        names = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
        return [names[key] if key < len(names) else f"input_{key}" for key in self._keys]

    def __call__(self, inputs: Tensors) -> Tensors:
        arguments = self._arguments | dict(zip(self._keys, inputs, strict=True))
        return outputs_of(
            self.module(**arguments) if self._by_keyword else self.module(*arguments.values())
        )

    def describe(self, layer: str) -> str:
        kind = type(self.module.get_submodule(layer)).__name__
        return f"'{layer}' ({kind})" if layer else f"{kind} itself"

    def set_mode(self, is_training: bool) -> None:
        self.module.eval()
        for layer, was_training in self._training.items() if is_training else ():
            layer.training = was_training

    def tensors(self) -> dict[str, torch.Tensor]:
        """Returns the parameters and buffers. A tied one has its first name."""
        return {**dict(self.module.named_parameters()), **dict(self.module.named_buffers())}

    def every_tensor(self) -> dict[str, torch.Tensor]:
        """Returns the same under all their names."""
        return {
            **dict(self.module.named_parameters(remove_duplicate=False)),
            **dict(self.module.named_buffers(remove_duplicate=False)),
        }

    def changed_fixed(self) -> list[str]:
        """Returns those of `fixed` that no longer equal the original's, which nothing restores."""
        ours, theirs = self.tensors(), dict(self.original.named_parameters())
        return [
            name
            for name in sorted(self.fixed)
            if not ((ours[name] == theirs[name].cpu()) | ours[name].isnan()).all()
        ]

    @contextlib.contextmanager
    def restored(self) -> Iterator[dict[str, torch.Tensor]]:
        """Undoes changes to the parameters and buffers. It gives their values from before."""
        places = [(layer, dict(layer._buffers)) for layer in self.module.modules()]
        tensors = self.tensors()
        before = {
            name: each.detach() if name in self.fixed else each.detach().clone()
            for name, each in tensors.items()
        }
        try:
            yield before
        finally:
            for layer, buffers in places:
                layer._buffers.update(buffers)
            for name, tensor in tensors.items():
                tensor.data = before[name]

    def sample(self, rows: int, scale: float = 1.0) -> Tensors:
        """Returns new inputs with the signs and zeros of the example, unless it is constant."""
        count = len(self.example[0])
        chosen = torch.randperm(count).repeat(rows)[:rows]
        inputs = []
        for given, is_batched in zip(self.example, self.is_batched, strict=True):
            x = given[chosen] if is_batched else given.clone()
            if is_batched and x.is_floating_point():
                is_flat = x.numel() > 0 and bool(x.max() == x.min())
                x = (torch.rand_like(x) if is_flat else x * (1 - torch.rand_like(x) / 2)) * scale
            inputs.append(x)
        return inputs

    def resized(self, inputs: Tensors, lengths: Lengths, is_longer: bool) -> Tensors:
        """Makes the sequences a little longer, or cuts them to the position with least padding."""
        resized = list(inputs)
        for size in {inputs[i].shape[1] for i in lengths.inputs}:
            alike = [i for i in lengths.inputs if inputs[i].shape[1] == size]
            if is_longer:
                positions = torch.arange(min(size + 3, lengths.longest or size + 3)) % size
            else:
                positions = torch.cat([inputs[i] != 0 for i in alike]).sum(0).argmax()[None]
            for i in alike:
                resized[i] = inputs[i][:, positions]
        return resized


def unwrapped(module: Any) -> Any:
    """Returns the module inside what torch.compile or DataParallel has made."""
    if isinstance(module, torch.nn.DataParallel | torch.nn.parallel.DistributedDataParallel):
        return unwrapped(module.module)
    return unwrapped(module._orig_mod) if type(module).__name__ == "OptimizedModule" else module
