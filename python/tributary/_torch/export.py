"""Exports one mode of a module as a graph, with PyTorch's exporter."""

import contextlib
import io
import itertools
import logging
import re
import traceback
from collections.abc import Iterator
from typing import Any, NamedTuple

import onnx
import torch
from onnxscript import opset18

from .._errors import Refused
from .lengths import Lengths, find_lengths, input_shapes
from .modes import Exportable
from .subject import Subject, refusal

# The name of the module inside the wrapper, with which the exporter starts the names of its parts.
INNER = "module"
# A limit on the rows of a batch that is above this comes from PyTorch's choice of a kernel.
_SMALLEST_HARMLESS_LIMIT = 2**15


class Exported(NamedTuple):
    model: onnx.ModelProto
    # The buffers whose new values follow the module's own outputs.
    updates: list[str]
    lengths: Lengths


def _wrap(subject: Subject, statistics: list[str], updates: list[str]) -> torch.nn.Module:
    """The exporter drops changes to buffers, so the result changes copies and returns them."""
    module = subject.module
    counters = [name for name, _ in module.named_buffers() if name.endswith("num_batches_tracked")]

    class Wrapper(torch.nn.Module):
        def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
            places = {
                name: module.get_submodule(name.rpartition(".")[0])._buffers
                for name in (*statistics, *counters)
            }
            keys = {name: name.rpartition(".")[2] for name in places}
            originals = {name: place[keys[name]] for name, place in places.items()}
            for name, place in places.items():
                place[keys[name]] = originals[name].clone()
            try:
                with Exportable() as mode:
                    outputs = subject([each.clone() for each in inputs])
                after = {name: places[name][keys[name]] for name in statistics}
            finally:
                for name, place in places.items():
                    place[keys[name]] = originals[name]
            updates[:] = [
                name
                for name, each in after.items()
                if not any(each is kept for kept in mode.batch_statistics)
            ]
            # An output must be a value of its own, to get a name of its own.
            return tuple(each.clone() for each in (*outputs, *(after[name] for name in updates)))

    wrapper = Wrapper()
    wrapper.add_module(INNER, module)
    return wrapper


def _unbind(self: Any, dim: int = 0) -> Any:
    """Takes the place of a translation that fails in onnxscript 0.5, where every LSTM needs it."""
    return [
        opset18.Gather(self, opset18.Constant(value_int=i), axis=dim)
        for i in range(self.shape[dim])
    ]


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns about training mode, and prints whole graphs when it fails."""
    before = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(before)


def _explained(error: BaseException, subject: Subject) -> Refused:
    """Names the first cause of the exporter's failure, and the layer where that is known."""
    chain = [error]
    while chain[-1].__cause__ is not None:
        chain.append(chain[-1].__cause__)
    names = {id(layer): name for name, layer in subject.module.named_modules()}
    place = ""
    for frame, line in traceback.walk_tb(chain[-1].__traceback__):
        layer = frame.f_locals.get("self")
        if id(layer) in names and frame.f_code.co_name == "forward":
            place = f" in {subject.describe(names[id(layer)])} at {frame.f_code.co_filename}:{line}"
    cause = re.sub(r"\x1b\[\d+m", "", str(chain[-1])).strip().split("\n")[0][:400]
    if missing := re.match(r"No ONNX function found for <OpOverload\(op='([\w.]+)'", cause):
        return refusal(
            f"PyTorch's exporter cannot translate {missing[1]}", "write that call with other ops"
        )
    return refusal(
        f"PyTorch cannot export the module{place}: {cause}",
        "forward must take any number of rows, and must not branch on the values of a tensor",
    )


def export(subject: Subject, is_training: bool, statistics: list[str], rows: int) -> Exported:
    subject.set_mode(is_training)
    updates: list[str] = []
    dynamic = tuple({0: torch.export.Dim.DYNAMIC} if each else {} for each in subject.is_batched)
    for i in subject.sequences:
        dynamic[i][1] = torch.export.Dim.AUTO
    try:
        with subject.restored(), _quiet():
            program: Any = torch.onnx.export(
                _wrap(subject, statistics if is_training else [], updates),
                tuple(subject.sample(rows)),
                dynamic_shapes=(dynamic,),
                custom_translation_table={torch.ops.aten.unbind.int: _unbind},
                dynamo=True,
                optimize=False,
                verbose=False,
            )
            # The file takes these from the module, and they may be too large for a message.
            own = {f"{INNER}.{name}" for name in subject.every_tensor()}
            for name in own.intersection(program.model.graph.initializers):
                del program.model.graph.initializers[name]
            model = program.model_proto
    except Exception as error:
        raise _explained(error, subject) from error
    _check_batch_sizes(program.exported_program, subject)
    return Exported(model, updates, find_lengths(program.exported_program, subject.sequences))


def _check_batch_sizes(program: Any, subject: Subject) -> None:
    """The file would not know that it has only one side of a branch on the size of the batch."""
    batched = itertools.compress(input_shapes(program), subject.is_batched)
    symbols = {shape[0].node.expr for shape in batched if isinstance(shape[0], torch.SymInt)}
    for symbol, bounds in program.range_constraints.items():
        if symbol in symbols and (bounds.lower > 2 or bounds.upper < _SMALLEST_HARMLESS_LIMIT):
            limit = bounds.lower if bounds.lower > 2 else bounds.upper
            raise refusal(
                f"the module acts differently on batches above and below {limit} rows",
                "remove that branch from forward",
            )
