"""Element-wise ops."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf
from record import Table, floats, ints

EDGES = np.float32([0, -0.0, 0.5, -0.5, 1, -1, 1.5, 2.5, -2.5, 7, 30, -30, np.inf, -np.inf, np.nan])
FINITE = EDGES[:12]
INT_EDGES = np.int32([0, 1, -1, 7, -7, 2**31 - 1, -(2**31) + 1])

UNARY = """Neg Abs Sign Square Reciprocal Inv Sqrt Rsqrt Exp Log Expm1 Log1p Sin Cos Tan Asin Acos
    Atan Sinh Cosh Tanh Asinh Acosh Atanh Erf Erfc Floor Ceil Round Rint IsNan IsInf IsFinite Relu
    Relu6 Sigmoid Softplus Softsign Elu Selu LeakyRelu"""
BINARY = """Add AddV2 Sub Mul Div RealDiv Pow SquaredDifference Maximum Minimum Atan2 DivNoNan
    MulNoNan Xdivy Xlogy Xlog1py Equal NotEqual Less LessEqual Greater GreaterEqual"""
DIVISIONS = "Div FloorDiv FloorMod TruncateDiv TruncateMod Mod"


def arithmetic(t: Table) -> None:
    for op in UNARY.split():
        t.op(op, EDGES)
    for op in ("Lgamma", "Digamma"):
        t.op(op, np.float32([0.1, 0.5, 1, 2.5, 30, -0.5, -2.5]), tolerance=1e-4)
    for op in ("Tanh", "Sigmoid", "Erf", "Rsqrt", "Softplus"):
        t.op(op, floats(5, dtype=np.float64), tolerance=1e-12)
        t.op(op, floats(5, dtype=np.float16), tolerance=2e-3)
    for op in ("Neg", "Abs", "Sign", "Square", "Relu", "Relu6", "Invert"):
        t.op(op, INT_EDGES)
    t.op("LeakyRelu", EDGES, alpha=0.01)

    some = np.float32([0, -1, 0.5, 3, np.inf, np.nan])
    for op in BINARY.split():
        t.op(op, some[:, None], some)
    for op in DIVISIONS.split():
        t.op(op, INT_EDGES[:, None], np.int32([1, -1, 3, -3]))
        t.op(op, FINITE[:, None], np.float32([2, -2, 0.25]))
        t.op(op, np.int64([1, 2]), np.int64([1, 0]), fails=True)
    for op in ("AddV2", "Sub", "Mul", "Maximum", "Less"):
        t.op(op, ints(2, 1, 3, dtype=np.uint8, low=0, high=255), ints(2, 1, dtype=np.uint8, low=0))
    for op in ("BitwiseAnd", "BitwiseOr", "BitwiseXor", "LeftShift", "RightShift"):
        t.op(op, INT_EDGES[:, None], np.int32([0, 3, 31]))
    t.op("Pow", ints(4), np.int32([0, 1, 2, 5]))
    t.op("Pow", ints(2), np.int32([1, -1]), fails=True)
    t.op("AddV2", floats(0, 3), floats(3))
    t.op("AddV2", floats(2), floats(3), fails=True)
    t.op("Add", ["a", ""], "b")
    t.op("AddN", (floats(2, 2), floats(2, 2), floats(2, 2)))
    t.op("ClipByValue", FINITE, np.float32(-1), np.float32(2))
    t.op("ApproximateEqual", floats(9), floats(9), tolerance=0)
    t.op("Cross", floats(2, 3), floats(2, 3))
    t.op("ToBool", 0.5)
    t.op("ToBool", ints(0))
    t.op("EnsureShape", floats(2, 3), shape=[None, 3], shaped=False)
    t.op("EnsureShape", floats(2, 3), shape=[None, 2], fails=True)
    t.op("EnsureShape", floats(3, 3), shape=[3], fails=True)
    t.op("CheckNumerics", FINITE, message="x")
    t.op("CheckNumerics", EDGES, message="x", fails=True)


def logic(t: Table) -> None:
    flags = np.array([True, False])
    t.op("LogicalNot", flags)
    for op in ("LogicalAnd", "LogicalOr", "Equal", "NotEqual"):
        t.op(op, flags[:, None], flags)
    t.op("Equal", ["a", "b"], "a")
    t.op("Equal", ints(2), ints(3), incompatible_shape_error=False)
    for shaped in (True, False):
        t.op("Select", flags, floats(2, 2), floats(2, 2), shaped=shaped)
        t.op("Select", True, floats(2, 2), floats(2, 2), shaped=shaped)
        t.op("Select", floats(2, 2) > 0, ints(2, 2), ints(2, 2), shaped=shaped)
    t.op("SelectV2", flags, floats(2, 2), floats())
    t.op("SelectV2", flags, ["a", "b"], "c")


def conversions(t: Table) -> None:
    for dtype in (tf.bool, tf.int8, tf.int32, tf.int64, tf.float16, tf.float64, tf.complex64):
        t.op("Cast", FINITE, DstT=dtype)
        t.op("Cast", np.int32([0, -1, 300]), DstT=dtype)
    t.op("Cast", [True, False], DstT=tf.float32)

    z = floats(4) + 1j * floats(4)
    t.op("Complex", floats(3), floats(3))
    for op in ("Real", "Imag", "Angle", "Conj", "ComplexAbs", "Exp", "Sqrt", "Neg"):
        t.op(op, z)
    for op in ("AddV2", "Mul", "RealDiv"):
        t.op(op, z, z[::-1])

    t.op("FakeQuantWithMinMaxArgs", floats(20, low=-8, high=8))
    t.op("FakeQuantWithMinMaxArgs", floats(20), min=0.1, max=1.3, num_bits=4, narrow_range=True)
    t.op("FakeQuantWithMinMaxVars", floats(20), np.float32(-1.1), np.float32(0.7))
    t.op("FakeQuantWithMinMaxVars", floats(3), np.float32(0), np.float32(0))
    t.op("FakeQuantWithMinMaxVarsPerChannel", floats(5, 2), [-1.1, -0.2], [0.7, 1.5])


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


def gradients(t: Table) -> None:
    for name in "Tanh Sigmoid Sqrt Rsqrt Reciprocal Relu LeakyRelu Elu Softplus".split():
        t.op(f"{name}Grad", floats(6), floats(6))
    for x, y in (([2, 1, 3], [4, 1]), ([1, 2], [1, 2]), ([1, 1, 2], [2]), ([2, 3], ints(0))):
        t.op("BroadcastGradientArgs", x, y)


def fill(t: Table) -> None:
    arithmetic(t)
    logic(t)
    conversions(t)
    dequantize(t)
    gradients(t)
