"""Element-wise ops, reductions and normalisations."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf
from table import Table, complexes, floats, ints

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
    t.op("ClipByValue", floats(4), 1.0, -1.0)
    t.case(
        "on_the_tolerance", lambda x: tf.raw_ops.ApproximateEqual(x=x, y=1.0, tolerance=0.25), 1.25
    )
    t.op("Digamma", np.float32([0, -1]))
    t.op("ClipByValue", np.float32([-3, 3]), np.float32([np.nan, 4]), np.float32([1, np.nan]))
    t.op("Cross", floats(4), floats(4), fails=True)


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
    for op in ("Equal", "NotEqual"):
        for shape in ((3,), (2,), (4, 1, 1), (0,)):
            zeros = np.zeros([2, 3]), np.zeros(shape)
            t.op(op, *zeros, incompatible_shape_error=False, shaped=False)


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
    near = [1.0009, 1 + 2**-23 - 2**-30, -65535, np.nan, np.inf]
    for source, target in (("f4", "f2"), ("f8", "f2"), ("f8", "f4"), ("c8", "f2"), ("f4", "f8")):
        t.op("Cast", np.array(near, source), DstT=np.dtype(target), Truncate=True, tolerance=0)
    t.op("Cast", np.complex64([1j, 1]), DstT=tf.bool)


def gradients(t: Table) -> None:
    for name in "Tanh Sigmoid Sqrt Rsqrt Reciprocal Relu LeakyRelu Elu Softplus".split():
        t.op(f"{name}Grad", floats(6), floats(6))
    for op in ("SqrtGrad", "RsqrtGrad", "ReciprocalGrad"):
        t.op(op, np.float32([0, np.inf, np.nan, 2]), np.float32([0, 0, 0, 3]))
        t.op(op, complexes(3), complexes(3))
    t.op("EluGrad", np.float32([2, 2]), np.float32([np.nan, -0.5]))


def reductions(t: Table) -> None:
    for op in ("Sum", "Mean", "Prod", "Max", "Min"):
        t.op(op, floats(2, 3, 4), [0, -1], keep_dims=True)
        t.op(op, floats(2, 3), np.int32([]))
        t.op(op, floats(0, 3), 0)
        t.op(op, ints(2, 3), np.int64(1), shaped=False)
        t.op(op, floats(2, 3), 2, fails=True)
    t.op("Max", np.float32([[1, np.nan], [np.nan, 2], [3, 4]]), 1)
    t.op("Sum", floats(3, 5, dtype=np.float16), 1, tolerance=4e-3)
    for op in ("All", "Any"):
        t.op(op, floats(4, 2) > 0, 1)
        t.op(op, floats(0) > 0, 0)
    t.op("EuclideanNorm", floats(2, 3), 1)
    t.op("L2Loss", floats(2, 3))
    for op in ("ArgMax", "ArgMin"):
        t.op(op, ints(3, 6, low=0, high=3), -1)
        t.op(op, floats(3, 2, 2), 0, output_type=tf.int32)
        t.op(op, floats(2, 0), 1, fails=True)
    t.op("ArgMax", [[False, True, True]], 1)
    for op in ("Cumsum", "Cumprod"):
        t.op(op, floats(2, 4), 1)
        t.op(op, ints(3, 2), -2, exclusive=True, reverse=True)
    t.op("EuclideanNorm", complexes(2, 3), 1)
    t.op("EuclideanNorm", [[3, 4], [1, 1]], 1)


def normalizations(t: Table) -> None:
    for op in ("Softmax", "LogSoftmax"):
        t.op(op, floats(2, 2, 5))
        t.op(op, np.float32([[1000, 1001, -np.inf]]))
        t.op(op, floats(0, 4))
    t.op("SoftmaxCrossEntropyWithLogits", floats(2, 3), floats(2, 3, low=0, high=1))
    t.op("SparseSoftmaxCrossEntropyWithLogits", floats(2, 3), [2, 0])
    t.op("SparseSoftmaxCrossEntropyWithLogits", floats(2, 3), [3, 0], fails=True)
    t.op("LRN", floats(1, 2, 1, 8))
    t.op("LRN", floats(1, 1, 2, 8), depth_radius=2, bias=2, alpha=0.1, beta=0.75)
    t.op("SoftmaxCrossEntropyWithLogits", floats(2, 1), floats(1, 3))
    t.op("SoftmaxCrossEntropyWithLogits", np.float32([[0, -np.inf]]), np.float32([[1, 0]]))


def searches(t: Table) -> None:
    t.op("TopKV2", ints(2, 7, low=0, high=4), 4)
    t.op("TopKV2", floats(5), 0)
    t.op("TopKV2", floats(5), 2, index_type=tf.int64)
    t.op("TopKV2", floats(2), 3, fails=True)
    t.op("InTopKV2", ints(6, 4, low=0, high=3).astype(np.float32), [0, 1, 2, 3, 4, -1], 2)
    t.op("NthElement", floats(2, 5), 1)
    t.op("NthElement", floats(2, 5), 1, reverse=True)
    for op in ("LowerBound", "UpperBound"):
        t.op(op, [[1, 3, 3, 9], [0, 0, 5, 5]], [[3, 0, 10], [0, 5, 2]])
    t.op("Bucketize", np.float32([[-1, 0, 0.1], [5, 9, np.inf]]), boundaries=[0, 0.1, 7])
    t.op("Bucketize", ints(5, dtype=np.int64), boundaries=[-2.5, 0, 3])
    t.op("Bincount", [1, 1, 3, 7], 5, floats(0))
    t.op("Bincount", [1, 1, 3], 4, floats(3))
    t.op("Bincount", [-1], 4, floats(0), fails=True)
    t.op("DenseBincount", [[1, 1], [0, 2]], 3, ints(0), binary_output=True)
    t.op("HistogramFixedWidth", floats(4, 5), [-1.0, 1.5], 5)
    t.op("DenseBincount", [2, 2, 0], 3, floats(3))
    t.op("InTopKV2", floats(2, 0), [0, 1], 1)
    for x in ([1, 1, 2], [[1], [2]]):
        t.op("DenseBincount", x, 3, floats(0), shaped=False)


def segments(t: Table) -> None:
    for kind in ("Sum", "Prod", "Max", "Min"):
        t.op(f"Segment{kind}", floats(4, 2), [0, 0, 2, 3])
        t.op(f"UnsortedSegment{kind}", floats(2, 2, 3), [[2, -1], [0, 2]], 4)
    t.op("SegmentMean", floats(4, 2), np.int64([1, 1, 1, 3]))
    t.op("SegmentSum", floats(2), [1, 0], fails=True)
    t.op("UnsortedSegmentSum", floats(2), [0, 2], 2, fails=True)
    for op in ("UnsortedSegmentMax", "UnsortedSegmentMin"):
        t.op(op, np.float16([1]), [1], 2)


def biases_and_batch_norms(t: Table) -> None:
    t.op("BiasAdd", floats(2, 3), floats(3))
    t.op("BiasAdd", floats(2, 3, 2, 2), floats(3), data_format="NCHW")
    t.op("BiasAdd", floats(2, 3, 2), floats(3), data_format="NCHW", shaped=False)

    def first(count: int, **attrs: Any) -> Any:
        return lambda *inputs: tf.raw_ops.FusedBatchNormV3.__wrapped__(*inputs, **attrs)[:count]

    channels = (floats(3), floats(3), floats(3), floats(3, low=0.1))
    image = floats(2, 3, 2, 3)
    t.case("BatchNorm", first(1, is_training=False), image, *channels)
    t.case("BatchNorm", first(1, is_training=False, data_format="NCHW"), image, *channels)
    t.case("BatchNorm", first(1, is_training=False), np.float16(image), *channels, tolerance=2e-3)
    t.case("BatchNorm", first(3), image, *channels)
    t.case("BatchNorm", first(3, data_format="NCHW", exponential_avg_factor=0.1), image, *channels)
    volume = floats(1, 2, 2, 2, 3)
    t.case("BatchNorm", first(1, is_training=False, data_format="NDHWC"), volume, *channels)


GROUPS = [
    arithmetic,
    logic,
    conversions,
    gradients,
    reductions,
    normalizations,
    searches,
    segments,
    biases_and_batch_norms,
]
