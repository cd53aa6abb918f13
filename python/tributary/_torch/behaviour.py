"""Finds out what a module does, by running it."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch

from .modes import CustomRules, FixedDraws
from .subject import Subject, Tensors, outputs_of, refusal

_COUNTER = "num_batches_tracked"
_REPEATS = 3


class Step(NamedTuple):
    """What PyTorch gives for one batch."""

    outputs: Tensors
    # The buffers and parameters afterwards, and the gradient of each parameter that has one.
    tensors: dict[str, torch.Tensor]
    gradients: dict[str, torch.Tensor]
    cotangents: dict[int, torch.Tensor]
    draws: FixedDraws


def run_step(
    subject: Subject,
    inputs: Tensors,
    is_training: bool,
    weights: Mapping[str, torch.Tensor] | None = None,
    cotangents: Mapping[int, torch.Tensor] | float = 1.0,
) -> Step:
    """Differentiates the outputs' products with `cotangents`, or with random ones of that size."""
    subject.set_mode(is_training)
    with subject.restored():
        for name, tensor in subject.tensors().items():
            if name not in subject.fixed or name in (weights or {}):
                tensor.data = (weights or {}).get(name, tensor).detach().clone()
        with FixedDraws() as draws:
            outputs = subject([each.clone() for each in inputs])
        if not isinstance(cotangents, Mapping):
            cotangents = {
                i: torch.randn_like(y) * cotangents
                for i, y in enumerate(outputs)
                if y.is_floating_point()
            }
        trained = {
            name: each for name, each in subject.module.named_parameters() if each.requires_grad
        }
        total = sum((outputs[i] * each).sum() for i, each in cotangents.items())
        gradients = {}
        if trained and isinstance(total, torch.Tensor) and total.requires_grad:
            total.backward()
            gradients = {
                name: each.grad.to_dense()
                for name, each in trained.items()
                if each.grad is not None
            }
            subject.module.zero_grad()
        after = {
            name: each.detach().clone()
            for name, each in subject.tensors().items()
            if name not in subject.fixed
        }
        return Step(
            [each.detach().clone() for each in outputs], after, gradients, dict(cotangents), draws
        )


class Behaviour(NamedTuple):
    # The parameters that get a gradient. PyTorch's optimisers leave all others as they are.
    trained: list[str]
    # The buffers that a step of training changes.
    statistics: list[str]
    outputs: int
    # Whether evaluation makes other calls than training does.
    has_two_modes: bool
    # The layers in the order in which they start, and those of them with their own backward rule.
    order: list[str]
    custom: list[str]


def _changed(subject: Subject, step: Step) -> list[str]:
    before = subject.tensors()
    return [
        name
        for name, after in step.tensors.items()
        if not name.endswith(_COUNTER)
        and (
            name not in before
            or after.shape != before[name].shape
            or not torch.equal(after.nan_to_num(), before[name].nan_to_num())
        )
    ]


def _watched_step(subject: Subject, inputs: Tensors, order: list[str], custom: list[str]) -> Step:
    stack = [""]

    def enter(name: str) -> Any:
        def hook(*_: object) -> None:
            stack.append(name)
            order.append(name)

        return hook

    def leave(*_: object) -> None:
        stack.pop()

    layers = dict(subject.module.named_modules())
    hooks = [layer.register_forward_pre_hook(enter(name)) for name, layer in layers.items()]
    hooks += [layer.register_forward_hook(leave) for layer in layers.values()]
    custom += [
        name for name, layer in layers.items() if layer._backward_hooks or layer._backward_pre_hooks
    ]
    custom += [
        name.rpartition(".")[0]
        for name, each in subject.module.named_parameters()
        if each._backward_hooks
    ]
    try:
        with CustomRules(lambda: custom.append(stack[-1])):
            return run_step(subject, inputs, is_training=True)
    finally:
        for hook in hooks:
            hook.remove()


def _layer_with_memory(subject: Subject, inputs: Tensors) -> str | None:
    """Returns the first layer whose output is not the same whenever all its tensors are."""
    runs: list[list[tuple[str, float]]] = []

    def note(name: str) -> Any:
        return lambda _, __, y: runs[-1].append(
            (name, sum(float(each.detach().double().nan_to_num().sum()) for each in outputs_of(y)))
        )

    hooks = [
        layer.register_forward_hook(note(name)) for name, layer in subject.module.named_modules()
    ]
    try:
        for _ in range(_REPEATS):
            runs.append([])
            if run_step(subject, inputs, is_training=True).draws.has_chance:
                return None
    finally:
        for hook in hooks:
            hook.remove()
    for later in runs[1:]:
        for (name, first), (other, second) in zip(runs[0], later, strict=False):
            if name != other or not math.isclose(first, second, rel_tol=1e-4, abs_tol=1e-4):
                return name if name == other else name.rpartition(".")[0]
    return None


def observe(subject: Subject, rows: int) -> Behaviour:
    """Refuses a module that changes what the engine cannot carry from step to step."""
    inputs = subject.sample(rows)
    order: list[str] = []
    custom: list[str] = []
    try:
        _watched_step(subject, inputs, order, custom)
        training, evaluation = (run_step(subject, inputs, mode) for mode in (True, False))
    except Exception as error:
        raise refusal(
            f"the module fails on a batch of {rows} rows like the example: {error}",
            "the example is what forward takes, and its first axis is the batch",
        ) from error
    if not training.outputs or len(training.outputs) != len(evaluation.outputs):
        raise refusal(
            f"the module gives {len(training.outputs)} tensors in training and "
            f"{len(evaluation.outputs)} in evaluation",
            "wrap it in a module that gives the same ones in both",
        )
    if (layer_name := _layer_with_memory(subject, inputs)) is not None:
        raise refusal(
            f"the output of {subject.describe(layer_name)} changes from call to call, in a way "
            "that an export lacks",
            "keep its state in a buffer, and draw with torch.rand and not with Python's or "
            "NumPy's generator",
        )
    buffers = dict(subject.module.named_buffers())
    for name in (*subject.changed_fixed(), *_changed(subject, training)):
        is_carried = (
            name in buffers
            and buffers[name].is_floating_point()
            and buffers[name].shape == training.tensors[name].shape
        )
        if not is_carried:
            raise refusal(
                f"forward changes '{name}', and only a floating buffer that keeps its shape can "
                "change",
                "make that change outside the module, or make it such a buffer",
            )
    for name in _changed(subject, evaluation):
        raise refusal(
            f"forward changes '{name}' in evaluation too", "change it only if self.training"
        )
    for name, layer in subject.module.named_modules():
        if getattr(layer, "momentum", 0) is None and f"{name}.running_mean".lstrip(".") in _changed(
            subject, training
        ):
            raise refusal(
                f"'{name}' has momentum=None, which needs a count of all batches",
                "give it a momentum",
            )
        if isinstance(layer, torch.nn.LSTM) and layer.proj_size > 0 and name in order:
            raise refusal(
                f"{subject.describe(name)} has a proj_size, which ONNX cannot hold",
                "leave it out, and put a Linear layer after the LSTM",
            )
    return Behaviour(
        list(training.gradients),
        _changed(subject, training),
        len(training.outputs),
        training.draws.calls != evaluation.draws.calls,
        list(dict.fromkeys(order)),
        list(dict.fromkeys(custom)),
    )
