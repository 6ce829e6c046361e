"""The tensors that stand for ONNX's sequences, maps and optionals, as docs/onnx.md gives them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import onnx

Tensors = dict[str, Any]


def _array(values: Any, element_type: int) -> Any:
    if element_type == onnx.TensorProto.STRING:
        return np.char.encode(np.asarray(values, str))
    return np.asarray(values, onnx.helper.tensor_dtype_to_np_dtype(element_type))


def _parts(name: str, kind: onnx.TypeProto, value: Any) -> Tensors:
    if kind.HasField("map_type"):
        element_type = kind.map_type.value_type.tensor_type.elem_type
        return {
            f"{name}.keys": _array(list(value), kind.map_type.key_type),
            f"{name}.values": _array(list(value.values()), element_type),
        }
    if not kind.HasField("sequence_type"):
        return {name: _array(value, kind.tensor_type.elem_type)}
    rank = max(map(np.ndim, value), default=0)
    shapes = [[*np.shape(each), *[-1] * (rank - np.ndim(each))] for each in value]
    values = [number for each in value for number in np.ravel(each)]
    return {
        f"{name}.values": _array(values, kind.sequence_type.elem_type.tensor_type.elem_type),
        f"{name}.shapes": np.array(shapes, np.int64).reshape(len(value), rank),
    }


def as_tensors(
    declared: Iterable[onnx.ValueInfoProto], values: Iterable[Any], *, outputs: bool = False
) -> Tensors:
    """The values are as ONNX Runtime's Python interface has them."""
    tensors: Tensors = {}
    for info, value in zip(declared, values, strict=True):
        optional = info.type.HasField("optional_type")
        kind = info.type.optional_type.elem_type if optional else info.type
        if value is not None or outputs:
            tensors |= _parts(info.name, kind, [] if value is None else value)
        if optional and outputs:
            tensors[f"{info.name}.present"] = np.array(value is not None)
    return tensors
