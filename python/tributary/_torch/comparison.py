"""Compares a converted model with its module."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch

from .._datasets import Datasets
from .._engine import native
from .._handles import call
from .._models import Model
from .._programs import compile_with
from .._recipes import Proxy, Recipe
from .._requests import Request
from .._running import simulate
from .behaviour import Behaviour, Step, run_step
from .lengths import Lengths
from .subject import Subject, Tensors

_PROBE = Proxy(Recipe("attribute", "probe", (Proxy(Recipe("import_", "tributary._eager")),)))

# A result agrees if its distance from PyTorch's is within these shares of its own norm and of the
# largest norm of its kind. Otherwise it may also have this many times the distance by which
# PyTorch's own result moves when its weights and inputs are moved by about their rounding error.
_OF_OWN_NORM, _OF_LARGEST_NORM, _OF_NOISE = 2e-4, 1e-6, 8.0
_NUDGE, _NUDGES = 1e-6, 3
# Rounding may put one value on the other side of a kink, such as ReLU's. A fault shows every time.
_ATTEMPTS = 3


class Difference(NamedTuple):
    kind: str  # "output", "statistic" or "gradient"
    names: list[str]
    is_training: bool
    share: float  # The distance of the first, as a share of PyTorch's norm.


class Trial(NamedTuple):
    rows: int
    input_scale: float = 1.0
    cotangent_scale: float = 1.0
    # Whether sequences are longer than the example's, or have one position. None leaves them.
    is_longer: bool | None = None


Results = dict[tuple[str, str], torch.Tensor]


def _type_of(tensor: torch.Tensor, open_axes: int = 0) -> Any:
    dtype = Proxy(
        Recipe(
            "attribute",
            str(tensor.dtype).removeprefix("torch."),
            (Proxy(Recipe("import_", "tributary")),),
        )
    )
    dims = (None,) * open_axes + tuple(tensor.shape[open_axes:])
    return Proxy(Recipe("item", None, (dtype, dims))) if dims else dtype


def _distance(ours: torch.Tensor, theirs: torch.Tensor) -> float:
    if ours.shape != theirs.shape:
        return np.inf
    ours, theirs = ours.double(), theirs.double()
    gaps = torch.where(theirs.isnan() | (ours == theirs), 0, ours - theirs)
    return float(gaps.nan_to_num(np.inf, np.inf, np.inf).norm())


def _norm(tensor: torch.Tensor) -> float:
    return float(tensor.double().nan_to_num(0, 0, 0).norm())


def _nudged(tensor: torch.Tensor) -> torch.Tensor:
    return (
        tensor * (1 + _NUDGE * torch.randn_like(tensor)) if tensor.is_floating_point() else tensor
    )


class Comparison:
    """Runs a model in the engine and its module in PyTorch, both with fixed random draws."""

    def __init__(
        self, subject: Subject, behaviour: Behaviour, model: native.Model, lengths: Lengths
    ) -> None:
        self._subject, self._behaviour, self._lengths = subject, behaviour, lengths
        self._model = Model(model.with_fixed_draws(), "")
        self._programs: dict[bool, Any] = {}
        tensors = subject.tensors()
        self._weights = {
            name: tensors[name].detach().clone()
            for name in (*behaviour.trained, *behaviour.statistics)
        }
        # A weight that starts at zero would hide the gradients of all before it.
        for name in behaviour.trained:
            if not self._weights[name].any():
                self._weights[name].normal_(0, 0.02)

    def difference(self, trial: Trial, is_training: bool) -> Difference | None:
        found = None
        for _ in range(_ATTEMPTS):
            found = self._attempt(trial, is_training)
            if found is None:
                break
        return found

    def _attempt(self, trial: Trial, is_training: bool) -> Difference | None:
        inputs = self._subject.sample(trial.rows, trial.input_scale)
        if trial.is_longer is not None:
            inputs = self._subject.resized(inputs, self._lengths, trial.is_longer)
        step = run_step(self._subject, inputs, is_training, self._weights, trial.cotangent_scale)
        theirs, ours = self._results(step, is_training), self._run(inputs, step, is_training)
        norms = {key: _norm(each) for key, each in theirs.items()}
        largest = {
            kind: max(norms[key] for key in norms if key[0] == kind)
            for kind in {key[0] for key in norms}
        }
        distances = {key: _distance(ours[key], each) for key, each in theirs.items()}
        allowed = {
            key: _OF_OWN_NORM * norms[key] + _OF_LARGEST_NORM * largest[key[0]] for key in theirs
        }
        if all(distances[key] <= allowed[key] for key in theirs):
            return None
        # Draws that could not be fixed also differ between these runs, and so count as noise.
        noise = dict.fromkeys(theirs, 0.0)
        for nearby in self._nearby(inputs, step, is_training):
            noise = {key: max(noise[key], _distance(nearby[key], theirs[key])) for key in theirs}
        odd = [key for key in theirs if distances[key] > allowed[key] + _OF_NOISE * noise[key]]
        if not odd:
            return None
        kind = odd[0][0]
        return Difference(
            kind,
            [name for own, name in odd if own == kind],
            is_training,
            distances[odd[0]] / (norms[odd[0]] or 1),
        )

    def _nearby(self, inputs: Tensors, step: Step, is_training: bool) -> Iterator[Results]:
        for _ in range(_NUDGES):
            weights = {
                name: _nudged(self._weights.get(name, each.detach()))
                for name, each in self._subject.tensors().items()
            }
            nudged = [_nudged(each) for each in inputs]
            yield self._results(
                run_step(self._subject, nudged, is_training, weights, step.cotangents), is_training
            )

    def _results(self, step: Step, is_training: bool) -> Results:
        results = {("output", str(i)): each for i, each in enumerate(step.outputs)}
        for name in self._behaviour.statistics if is_training else ():
            results["statistic", name] = step.tensors[name]
        for name in self._behaviour.trained:
            results["gradient", name] = step.gradients.get(
                name, torch.zeros_like(self._weights[name])
            )
        return results

    def _run(self, inputs: Tensors, step: Step, is_training: bool) -> Results:
        if is_training not in self._programs:
            types = (
                {name: _type_of(each) for name, each in self._weights.items()},
                tuple(
                    _type_of(each, self._subject.is_batched[i] + (i in self._lengths.inputs))
                    for i, each in enumerate(inputs)
                ),
                {i: _type_of(each, each.dim()) for i, each in step.cotangents.items()},
            )
            main = call(_PROBE, self._model, is_training, *types)
            self._programs[is_training] = compile_with(main, Datasets(None), {})
        arguments: Mapping[str, Any] = {
            "weights": self._weights,
            "inputs": inputs,
            "cotangents": step.cotangents,
        }
        request = Request(self._programs[is_training], None, arguments, None, {})
        outputs, moved, gradients = simulate(request).result
        named = {"output": dict(enumerate(outputs)), "statistic": moved, "gradient": gradients}
        return {
            (kind, str(name)): torch.from_numpy(each)
            for kind, part in named.items()
            for name, each in part.items()
        }
