"""Fake quantisation and compressed weights."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf
from table import Table, floats


def fake_quantize(t: Table) -> None:
    t.op("FakeQuantWithMinMaxArgs", floats(20, low=-8, high=8))
    t.op("FakeQuantWithMinMaxArgs", floats(20), min=0.1, max=1.3, num_bits=4, narrow_range=True)
    t.op("FakeQuantWithMinMaxVars", floats(20), np.float32(-1.1), np.float32(0.7))
    t.op("FakeQuantWithMinMaxVars", floats(3), np.float32(0), np.float32(0))
    t.op("FakeQuantWithMinMaxVarsPerChannel", floats(5, 2), [-1.1, -0.2], [0.7, 1.5])
    t.op("FakeQuantWithMinMaxVars", np.float32([1.5, 1]), -0.3, 1.7, num_bits=4, narrow_range=True)
    t.op("FakeQuantWithMinMaxVars", np.float32([1.5, 1]), -0.3, 1.7)


def dequantize(t: Table) -> None:
    def lowered(dtype: Any, **attrs: Any) -> Any:
        def build(low: Any, high: Any) -> Any:
            levels = np.uint8([0, 1, 77, 127, 128, 200, 255]).view(dtype.as_numpy_dtype)
            return tf.quantization.dequantize(tf.constant(levels, dtype), low, high, **attrs)

        return build

    for mode in ("MIN_COMBINED", "MIN_FIRST", "SCALED"):
        for dtype in (tf.quint8, tf.qint8):
            t.case("Dequantize", lowered(dtype, mode=mode), -1.3, 0.9)
    t.case("Dequantize", lowered(tf.qint8, mode="SCALED", narrow_range=True), -1.3, 0.9)
    t.case("Dequantize", lowered(tf.quint8, mode="MIN_FIRST"), 0.5, 0.5)


GROUPS = [fake_quantize, dequantize]
