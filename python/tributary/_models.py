"""Models: tb.load_onnx in Python, and tb.from_torch."""

import functools
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ._arrays import to_numpy, to_tensor
from ._engine import native
from ._evaluation import Opaque
from ._frames import refuse, users_line
from ._handles import Handle, compute
from ._recipes import Recipe


class Model(Handle):
    """A function of its weights and inputs.

    `model(w, *inputs)` evaluates it. `model.train(w, *inputs)` gives its output in training, and
    the weights with their new running statistics.
    """

    __module__ = "tributary"

    def __init__(self, model: native.Model, name: str) -> None:
        super().__init__(Recipe("model", model), Opaque("other", f"the model {name}"))

    @functools.cached_property
    def weights(self) -> dict[str, Any]:
        """The first values of all that training changes, by name."""
        return dict(compute("attribute", "weights", self))


def _names(given: str | Iterable[str]) -> list[str]:
    return [str(given)] if isinstance(given, str) else [str(each) for each in given]


def _precision(given: Any) -> str | None:
    """Returns the name of a dtype of any library."""
    if given is None or isinstance(given, str):
        return given and str(given)
    return str(getattr(given, "__name__", given)).removeprefix("torch.")


def load_onnx(
    path: str | os.PathLike[str],
    frozen: str | Iterable[str] = (),
    trainable: str | Iterable[str] | None = None,
    precision: Any = None,
) -> Model:
    """Reads a model. A relative path starts beside the caller's file, or else where Python runs."""
    given = Path(str(path) if isinstance(path, str) else path)
    beside = users_line().folder / given
    model = native.Model.read(
        beside if beside.exists() else given,
        _names(frozen or ()),
        None if trainable is None else _names(trainable),
        _precision(precision),
    )
    return Model(model, given.name)


class TorchModel(Model):
    """A model that was made from a PyTorch module, and compared with it."""

    __module__ = "tributary"

    def __init__(self, model: native.Model, module: Any) -> None:
        super().__init__(model, type(module).__name__)
        self._model, self._module = model, module

    def to_torch(self, weights: Mapping[str, Any]) -> Any:
        """Loads `weights` into the module, and returns it. A weight that is None stays as it is."""
        from ._torch import weights as torch_weights

        return torch_weights.load_into(self._module, self._checked(weights))

    def save(self, path: str | os.PathLike[str], weights: Mapping[str, Any] | None = None) -> None:
        """Writes an ONNX file for `tb.load_onnx`, with `weights` or else with the first ones."""
        given = {} if weights is None else self._checked(weights)
        self._model.save(
            Path(path),
            {
                name: to_tensor(each.astype(self.weights[name].dtype))
                for name, each in given.items()
            },
        )

    def _checked(self, weights: Mapping[str, Any]) -> dict[str, Any]:
        if not isinstance(weights, Mapping) or weights.keys() != self.weights.keys():
            odd = (
                sorted(map(str, weights.keys() ^ self.weights.keys()))
                if isinstance(weights, Mapping)
                else []
            )
            raise refuse(
                "type",
                "these are not the model's weights"
                + (f": only one of the two has '{odd[0]}'" if odd else ""),
                'give a dict like model.weights, such as run.state["weights"]',
            )
        arrays = {
            name: to_numpy(each)
            for name, each in weights.items()
            if each is not None and not (isinstance(each, tuple) and not each)
        }
        for name, array in arrays.items():
            if array.shape != self.weights[name].shape or not np.issubdtype(
                array.dtype, np.floating
            ):
                raise refuse(
                    "type",
                    f"the weight '{name}' has the shape {self.weights[name].shape}, but got "
                    f"{array.dtype}{list(array.shape)}",
                )
        return arrays


def from_torch(module: Any, example: Any, precision: Any = None) -> TorchModel:
    """Converts a PyTorch module, and refuses it unless the result computes and trains alike.

    `example` is an input, a tuple of inputs, or a dict of keyword inputs. The first axis of each is
    the batch, which may have any size later. The module is not changed.

    With `precision="bfloat16"`, frozen weights are kept and products are made in 16 bits. That is
    the default for a module that has such parameters. Trained weights are float32 either way.
    """
    try:
        from ._torch import conversion
    except ModuleNotFoundError as error:
        raise refuse(
            "python",
            f"tb.from_torch needs the package {error.name}",
            "pip install torch onnx onnxscript",
        ) from None
    return TorchModel(conversion.convert(module, example, _precision(precision)), module)
