"""Joins exported graphs into the file that compiler/onnx/torch/checked.h describes."""

import functools
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import torch
from numpy.typing import NDArray

from .._arrays import to_numpy, to_tensor
from .._engine import native
from .behaviour import Behaviour
from .export import INNER, Exported
from .lengths import Lengths
from .subject import Subject

_OUR_FOLDER = os.path.dirname(__file__)


class Content(NamedTuple):
    """The file's bytes leave out the module's tensors, which may be too large for them."""

    graph: bytes
    elements: dict[str, native.Tensor]


def _graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _graphs(attribute.g)


def _rename(top: onnx.GraphProto, new_name: Callable[[str], str]) -> None:
    for graph in _graphs(top):
        del graph.value_info[:]
        for named in (*graph.input, *graph.output, *graph.initializer):
            named.name = new_name(named.name)
        for node in graph.node:
            node.input[:] = [name and new_name(name) for name in node.input]
            node.output[:] = [name and new_name(name) for name in node.output]


@functools.cache
def _within_package(file: str) -> str:
    root = next(each for each in Path(file).parents if not (each / "__init__.py").exists())
    return f".../{Path(file).relative_to(root)}"


def _shareable(trace: str) -> str:
    """A stack trace without the wrapper's frames, or the folders of this machine."""
    frames = re.split(r"(?m)^(?= *File )", trace)
    trace = "".join(each for each in frames if _OUR_FOLDER not in each)
    return re.sub(r'(?<=File ")/[^"]+', lambda file: _within_package(file[0]), trace)


def _forget_wrapper(top: onnx.GraphProto) -> None:
    """Messages name a node's layer by its metadata, in which the wrapper comes first."""
    del top.metadata_props[:]
    for graph in _graphs(top):
        for node in graph.node:
            for entry in node.metadata_props:
                if entry.key == "namespace":
                    scopes = entry.value.split("/")[1:]
                    entry.value = "/".join(
                        each.removeprefix(INNER).removeprefix(".") for each in scopes
                    )
                elif entry.key == "pkg.torch.onnx.stack_trace":
                    entry.value = _shareable(entry.value)


def _switch_on_attention_dropout(graph: onnx.GraphProto) -> None:
    """The exporter leaves out the input without which the dropout of an attention does nothing."""
    dropouts = [node for node in graph.node if node.op_type == "Dropout" and len(node.input) == 2]
    for node in dropouts:
        node.input.append("dropout_is_on")
    if dropouts:
        graph.initializer.append(onnx.numpy_helper.from_array(np.array(True), "dropout_is_on"))


def _normalise(graph: onnx.GraphProto, subject: Subject, prefix: str) -> None:
    """Gives the module's tensors and inputs their own names, and the others `prefix`."""
    first_names = {id(tensor): name for name, tensor in subject.tensors().items()}
    names = {
        f"{INNER}.{name}": first_names[id(each)] for name, each in subject.every_tensor().items()
    }
    taken = set(names.values())
    for value, name in zip(graph.input, subject.input_names, strict=True):
        names[value.name] = name + "_" if name in taken else name
        del value.metadata_props[:]
    _switch_on_attention_dropout(graph)
    _rename(graph, lambda name: names.get(name, prefix + name))
    _forget_wrapper(graph)


def _role(name: str, tensor: torch.Tensor, behaviour: Behaviour) -> str:
    if name in behaviour.trained:
        return "weight"
    if name in behaviour.statistics:
        return "statistic"
    return "frozen" if isinstance(tensor, torch.nn.Parameter) else "constant"


def _declared(name: str, array: NDArray[Any], role: str) -> onnx.TensorProto:
    stored = onnx.TensorProto(
        name=name,
        dims=array.shape,
        data_type=onnx.helper.np_dtype_to_tensor_dtype(array.dtype),
        data_location=onnx.TensorProto.EXTERNAL,
    )
    # To libonnx, this location means memory.
    stored.external_data.add(key="location", value="#")
    stored.metadata_props.add(key="tributary.role", value=role)
    return stored


def _name_lengths(graph: onnx.GraphProto, subject: Subject, lengths: Lengths) -> None:
    numbers: dict[int, int] = {}
    limit = "" if lengths.longest is None else f"<={lengths.longest}"
    for i in subject.sequences:
        axis, size = graph.input[i].type.tensor_type.shape.dim[1], subject.example[i].shape[1]
        if i in lengths.inputs:
            number = numbers.setdefault(size if lengths.are_tied else i, len(numbers) + 1)
            axis.dim_param = ("length" if number == 1 else f"length_{number}") + limit
        else:
            axis.dim_value = size


def join(
    subject: Subject,
    behaviour: Behaviour,
    evaluation: Exported,
    training: Exported | None,
    lengths: Lengths,
) -> Content:
    model = evaluation.model
    graph = model.graph
    _normalise(graph, subject, "evaluation/")
    for value, is_batched in zip(graph.input, subject.is_batched, strict=True):
        if is_batched:
            value.type.tensor_type.shape.dim[0].dim_param = "batch"
    _name_lengths(graph, subject, lengths)
    graphs = [graph]
    if training is not None:
        info = model.training_info.add()
        info.algorithm.CopyFrom(training.model.graph)
        _normalise(info.algorithm, subject, "training/")
        del info.algorithm.input[:]
        for name, output in zip(
            training.updates, info.algorithm.output[behaviour.outputs :], strict=True
        ):
            info.update_binding.add(key=name, value=output.name)
        graphs.append(info.algorithm)
    read = {
        name for top in graphs for each in _graphs(top) for node in each.node for name in node.input
    }
    elements = {}
    for name, tensor in subject.tensors().items():
        role = _role(name, tensor, behaviour)
        if name in read or role in ("weight", "statistic"):
            array = to_numpy(tensor)
            elements[name] = to_tensor(array, must_copy=name not in subject.fixed)
            graph.initializer.append(_declared(name, array, role))
    if subject.has_checkpoints:
        model.metadata_props.add(key="tributary.checkpoints", value="1")
    model.metadata_props.add(key="tributary.checked", value="1")
    return Content(bytes(model.SerializeToString()), elements)
