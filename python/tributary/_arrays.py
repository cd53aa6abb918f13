"""Brings the arrays of NumPy, PyTorch, JAX and others to the engine."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._engine import native

DTYPE_NAMES = ("bool", "uint8", "int32", "int64", "float32", "float64")
_DTYPES = frozenset(map(np.dtype, DTYPE_NAMES))


class NotAnArray(Exception):
    """Its text completes a sentence about the value, as in "has complex numbers"."""


def is_array(value: object) -> bool:
    return isinstance(value, np.ndarray | np.generic) or hasattr(type(value), "__dlpack__")


def to_numpy(value: Any) -> NDArray[Any]:
    """Returns a plain array, which shares the memory of `value` if that is the processor's."""
    if isinstance(value, np.ma.MaskedArray):
        if not np.ma.is_masked(value):
            return np.asarray(value)
        if value.dtype.kind not in "biuf":
            raise NotAnArray("has masked elements that are not numbers")
        return np.ma.filled(value.astype(np.result_type(value.dtype, np.float32)), np.nan)
    if isinstance(value, np.ndarray | np.generic) or not is_array(value):
        return np.asarray(value)
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(value, torch.Tensor):
        value = value.detach().resolve_neg().cpu()
        value = value.float() if value.dtype == torch.bfloat16 else value
    try:
        return np.from_dlpack(value)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise NotAnArray(f"is an array that cannot be read: {error}") from error


def _widened(array: NDArray[Any]) -> NDArray[Any]:
    """Returns the same numbers with one of the engine's dtypes."""
    dtype = array.dtype.newbyteorder("=")
    if dtype not in _DTYPES:
        if dtype.kind not in "iuf":
            raise NotAnArray(f"has elements of the type {dtype}, for which there is no dtype")
        if dtype == np.uint64 and array.size and array.max() > np.iinfo(np.int64).max:
            raise NotAnArray("has integers that need more than 64 bits with a sign")
        kind = "float" if dtype.kind == "f" else "int"
        dtype = np.dtype(kind + ("32" if dtype.itemsize < 4 else "64"))
    elif dtype.kind == "b" and array.size and array.view(np.uint8).max() > 1:
        return np.asarray(array.view(np.uint8) != 0, order="C")
    return np.asarray(array, dtype, order="C")


def to_tensor(value: Any, must_copy: bool = False) -> native.Tensor:
    """Unless `must_copy`, the result shares the memory of `value` where its layout allows."""
    array = to_numpy(value)
    is_text = array.dtype.kind == "O" and all(isinstance(item, str) for item in array.flat)
    if is_text or array.dtype.kind in "UST":
        try:
            texts = [
                text.decode() if isinstance(text, bytes) else text
                for text in array.ravel().tolist()
            ]
            return native.Tensor.of_texts(texts, array.shape)
        except (TypeError, UnicodeError) as error:
            raise NotAnArray("has text that is not UTF-8") from error
    return (native.Tensor.copied if must_copy else native.Tensor.borrowed)(_widened(array))


def ragged(values: native.Tensor, lengths: list[int]) -> native.Tensor:
    return native.Tensor.ragged(values, to_tensor(np.cumsum([0, *lengths], dtype=np.int64)))
