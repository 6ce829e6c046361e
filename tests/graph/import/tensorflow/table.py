"""What the tables in ops/ are written with.

t.op("Cumsum", floats(2, 3), np.int32(1), reverse=True)
t.op("FloorDiv", np.int32(1), np.int32(0), fails=True)
t.case("softplus_of_sum", lambda x, y: tf.nn.softplus(x + y), floats(3), floats(1))
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

RANDOM = np.random.default_rng(0)


def floats(*shape: int, dtype: Any = np.float32, low: float = -2, high: float = 2) -> Any:
    """Seeded random numbers."""
    return RANDOM.uniform(low, high, shape).astype(dtype)


def ints(*shape: int, dtype: Any = np.int32, low: int = -9, high: int = 10) -> Any:
    """Seeded random integers in [low, high)."""
    return RANDOM.integers(low, high, shape).astype(dtype)


def complexes(*shape: int, dtype: Any = np.complex64) -> Any:
    return (floats(*shape) + 1j * floats(*shape)).astype(dtype)


@dataclasses.dataclass
class Row:
    label: str
    function: Callable[..., Any]
    inputs: tuple[Any, ...]  # a tuple among them is a list of tensors
    fails: bool = False
    tolerance: float = 1e-5  # times one more than the number's magnitude
    shaped: bool = True  # whether the graph declares the inputs' shapes
    # Computes the answer in another way, for what TensorFlow runs only on a GPU.
    reference: Callable[..., Any] | None = None


class Table:
    """Each starts the random numbers afresh, so that no group depends on another."""

    def __init__(self) -> None:
        RANDOM.bit_generator.state = np.random.default_rng(0).bit_generator.state
        self.rows: list[Row] = []

    def op(self, op: str, /, *inputs: Any, **attrs: Any) -> None:
        """One raw op. Inputs are in order, and a Row's options may be among the attrs."""
        keys = ("fails", "tolerance", "shaped", "reference")
        options = {key: attrs.pop(key) for key in keys if key in attrs}
        raw = getattr(tf.raw_ops, op).__wrapped__
        self.case(op, lambda *tensors: raw(*tensors, **attrs), *inputs, **options)

    def case(self, label: str, function: Callable[..., Any], *inputs: Any, **options: Any) -> None:
        """Any graph that `function` builds."""
        self.rows.append(Row(label, function, inputs, **options))
