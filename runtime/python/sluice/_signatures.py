import importlib
from dataclasses import dataclass
from typing import Any, Self

import numpy as np


@dataclass(frozen=True)
class TensorSpec:
    """An input or output as the model declares it.

    Attributes:
        dtype: `object` for strings, and None if the model does not say.
        shape: For each dimension its size or, if it may have any, its name or None.
            None if the rank is unknown too.
        optional: Whether it is an input that may be left out.
        container: Unless it is a plain tensor, its ONNX type, such as "seq(tensor(float))".
            The dtype is then that of the elements, or of a map's values.
        labels: For scores that a classifier gives through ZipMap, the class of each column.
    """

    name: str
    dtype: np.dtype[Any] | None
    shape: tuple[int | str | None, ...] | None
    optional: bool = False
    container: str = ""
    labels: tuple[int | str, ...] = ()

    @classmethod
    def _from_native(
        cls,
        name: str,
        dtype: str,
        dims: list[tuple[int, str]] | None,
        optional: bool,
        container: str,
        labels: list[str],
    ) -> Self:
        shape = None
        if dims is not None:
            shape = tuple(size if size >= 0 else symbol or None for size, symbol in dims)
        classes = map(int, labels) if container.startswith("seq(map(int64,") else labels
        return cls(name, _dtype_named(dtype), shape, optional, container, tuple(classes))


@dataclass(frozen=True)
class Signature:
    """One way to call a model. Only SavedModels name theirs, or have several."""

    name: str
    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]


_NUMBERS = """bool int8 int16 int32 int64 uint8 uint16 uint32 uint64
    float16 float32 float64 complex64 complex128"""
_DTYPES = {name: np.dtype(name) for name in _NUMBERS.split()} | {"string": np.dtype(object)}


def _dtype_named(name: str) -> np.dtype[Any] | None:
    if name == "bfloat16":  # NumPy has none of its own
        return np.dtype(importlib.import_module("ml_dtypes").bfloat16)
    return _DTYPES.get(name)
