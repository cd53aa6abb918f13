"""Brings the arrays of NumPy, PyTorch, JAX and others to the engine."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._engine import native

DTYPE_NAMES = ("bool", "uint8", "int32", "int64", "bfloat16", "float16", "float32", "float64")
_NUMPY_DTYPES = frozenset(np.dtype(name) for name in DTYPE_NAMES if name != "bfloat16")


class NotAnArray(Exception):
    """Its text completes a sentence about the value, as in "has complex numbers"."""


def is_array(value: object) -> bool:
    return isinstance(value, np.ndarray | np.generic) or hasattr(type(value), "__dlpack__")


def dtype_named(name: str) -> np.dtype[Any]:
    if name == "bfloat16":
        import ml_dtypes

        dtype: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
        return dtype
    return np.dtype("T" if name == "string" else name)


def _is_bfloat16(value: Any) -> bool:
    # Making a NumPy dtype's name takes several microseconds.
    dtype = getattr(value, "dtype", None)
    return getattr(dtype, "itemsize", 0) == 2 and str(dtype).removeprefix("torch.") == "bfloat16"


def to_numpy(value: Any) -> NDArray[Any]:
    """Returns a plain array, which shares the memory of `value` if that is the processor's.

    It gives bfloat16 as float32, since NumPy's functions do not know that dtype.
    """
    if _is_bfloat16(value) and hasattr(value, "astype"):
        return np.asarray(value).astype(np.float32)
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
    if dtype not in _NUMPY_DTYPES:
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
    if _is_bfloat16(value):
        # The engine takes these elements as their bits, which are the upper half of a float32's.
        return native.Tensor.copied(np.asarray(array.view(np.uint32) >> 16, np.uint16, order="C"))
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
