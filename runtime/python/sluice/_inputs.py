"""Makes an array that the extension can read from whatever else a program feeds."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sluice._errors import InvalidArgumentError
from sluice._signatures import TensorSpec

# These have no dtype of their own to keep, or only by accident, as in `x.max()`.
_PLAIN = (list, tuple, range, bool, int, float, complex, str, bytes, np.generic)


def check_names(feeds: object, outputs: Iterable[object] | None) -> None:
    if not isinstance(feeds, Mapping):
        raise TypeError(f"feeds must map names to values, but is a {type(feeds).__name__}")
    if isinstance(outputs, str):
        raise TypeError(f"outputs must be a list of names, such as [{outputs!r}]")
    for name in (*feeds, *(outputs or ())):
        if not isinstance(name, str):
            raise TypeError(f"a name must be a str, but one is {name!r}")


class Converter:
    def __init__(self, inputs: Iterable[TensorSpec]) -> None:
        self._dtypes = {spec.name: spec.dtype for spec in inputs}

    def __call__(self, name: str, value: object) -> NDArray[Any]:
        try:
            if isinstance(value, _PLAIN):
                declared = self._dtypes.get(name, self._dtypes.get(name.removesuffix(":0")))
                array = _from_plain(value, declared)
            else:
                array = _from_tensor(value)
        except (ValueError, TypeError, OverflowError, BufferError, RuntimeError) as error:
            raise InvalidArgumentError(f"input {name!r}: {error}") from error
        dtype = object if array.dtype.kind in "SUT" else array.dtype.newbyteorder("=")
        return np.asarray(array, dtype, order="C")


def _from_tensor(value: Any) -> NDArray[Any]:
    if np.ma.is_masked(value):
        raise ValueError("some of its elements are masked")
    if isinstance(value, np.ndarray):
        return value
    if getattr(value, "requires_grad", False):  # PyTorch does not export those
        value = value.detach()
    if hasattr(value, "__dlpack__"):
        try:
            return np.from_dlpack(value)
        except Exception:
            # DLPack has no strings, and each framework says so in its own way.
            if not hasattr(value, "__array__"):
                raise
    return np.asarray(value)


def _from_plain(value: Any, dtype: np.dtype[Any] | None) -> NDArray[Any]:
    """Floats are rounded to a narrower float. No other value may change."""
    if dtype is not None and dtype.kind == "O":
        return np.array(value, object)
    natural = np.asarray(value)
    if dtype is None or natural.dtype == dtype:
        return natural
    if natural.dtype.kind not in ("biufcO" if dtype.kind == "c" else "biufO"):
        raise ValueError(f"it must be {dtype}, but holds {natural.dtype.type.__name__}")
    with np.errstate(all="ignore"):
        if natural.dtype.kind in "fc" and (dtype.kind in "fc" or dtype.name == "bfloat16"):
            given, array = natural, natural.astype(dtype)
            lost = np.isinf(array) & ~np.isinf(given)
        else:
            # Python compares its own numbers exactly, where NumPy would round.
            given = natural.astype(object) if natural.dtype.kind != "f" else np.array(value, object)
            array = given.astype(dtype)
            lost = array.astype(object) != given
    if np.count_nonzero(lost):
        raise ValueError(f"{dtype} cannot hold {given[lost].flat[0]}")
    return array
