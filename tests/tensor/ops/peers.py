"""Fills in what NumPy and PyTorch give for each line of samples.txt. Run it after adding one."""

import importlib
import sys
from pathlib import Path

import numpy as np
import torch

SAMPLES = Path(__file__).with_name("samples.txt")


def convert(x, kind, function):
    if isinstance(x, tuple | list):
        return tuple(convert(item, kind, function) for item in x)
    return function(x) if isinstance(x, kind) else x


class OnArrays:
    """A module of PyTorch that takes and gives NumPy's arrays."""

    def __init__(self, module):
        self.module = module

    def __getattr__(self, name):
        def call(*args, **named):
            def tensors(x):
                return convert(x, np.ndarray, torch.tensor)

            named = {key: tensors(value) for key, value in named.items()}
            result = getattr(self.module, name)(*tensors(args), **named)
            return convert(result, torch.Tensor, torch.Tensor.numpy)

        return call


def expected(expression):
    inputs = importlib.import_module("inputs")
    names = ("real", "positive", "unit", "ints", "flags", "definite")
    scope = dict(zip(names, inputs.makers(inputs.numbers(1), 0), strict=True))
    scope |= {"tb": np, "np": np, "nn": OnArrays(torch.nn.functional), "torch": OnArrays(torch)}
    result = eval(expression, scope)
    leaves = [np.asarray(x) for x in (result if isinstance(result, tuple | list) else [result])]
    types = " ".join(f"{x.dtype}{list(x.shape)}" for x in leaves)
    return f"{types} {inputs.checksum(leaves):.11g}"


def filled(line):
    fields = [field for field in line.split(" ; ") if not field.startswith("= ")]
    peer = next((field[6:] for field in fields if field.startswith("peer: ")), fields[0])
    if not line or line.startswith("#") or peer == "none":
        return line
    return " ; ".join([*fields, "= " + expected(peer)])


if __name__ == "__main__":
    sys.dont_write_bytecode = True
    sys.modules["tributary"] = np
    lines = SAMPLES.read_text().splitlines()
    SAMPLES.write_text("".join(filled(line) + "\n" for line in lines))
