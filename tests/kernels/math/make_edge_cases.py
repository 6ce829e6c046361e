#!/usr/bin/env python3
"""Prints edge_cases.txt: what TensorFlow answers for awkward numbers.

A line is `op dtype form; inputs...; result`. The forms are:

    each   one vector in, one out
    pairs  a column against a row
    rows   a matrix of three columns, along its rows
"""

import inspect

import numpy as np
import tensorflow as tf

INF, NAN = float("inf"), float("nan")
FLOATS = [NAN, INF, -INF, 0.0, -0.0, 1e-20, -1e-20, 0.5, -0.5, 1, -1, 1.5, 2.5, -2.5, -3, 7]
FLOATS += [30, -30, 200, -200, 8388609, 1e30, -1e30]
FEW_FLOATS = [NAN, INF, -INF, 0.0, -0.0, 0.5, -1, 2, 3, -7.5]
ROWS = [[1, 3, 3], [2, 2, 2], [NAN, 1, 2], [1, NAN, 0], [2, 1, NAN], [NAN] * 3, [-INF] * 3]
ROWS += [[INF, 1, INF], [-INF, 0, 1], [INF, -INF, 0], [1000, 999, -1000]]

# Where TensorFlow's name differs from ours.
RENAMED = {
    "BitwiseNot": "Invert",
    "ShiftLeft": "LeftShift",
    "ShiftRight": "RightShift",
    "ReduceSum": "Sum",
    "ReduceMean": "Mean",
    "ReduceProd": "Prod",
    "ReduceMax": "Max",
    "ReduceMin": "Min",
    "CumSum": "Cumsum",
    "CumProd": "Cumprod",
}
FLOAT_UNARY = """Neg Abs Sign Square Reciprocal Sqrt Rsqrt Exp Log Expm1 Log1p Sin Cos Tan Asin Acos
Atan Sinh Cosh Tanh Asinh Acosh Atanh Erf Erfc Lgamma Digamma Floor Ceil Round IsNan IsInf IsFinite
Relu Relu6 Sigmoid Softplus Softsign"""
FLOAT_BINARY = """Div Pow SquaredDifference FloorDiv FloorMod TruncateDiv TruncateMod Maximum
Minimum Atan2 DivNoNan MulNoNan Xdivy Xlogy Xlog1py Equal NotEqual Less GreaterEqual"""
INTEGER_UNARY = "Neg Abs Sign Square BitwiseNot Relu6"
INTEGER_BINARY = "Add Sub Mul Div FloorDiv FloorMod TruncateMod ShiftLeft ShiftRight"
ALONG_ROWS = "ReduceSum ReduceMean ReduceProd ReduceMax ReduceMin ArgMax ArgMin CumSum CumProd"


def show(name: str, form: str, inputs: list[np.ndarray], *more: int) -> None:
    op = getattr(tf.raw_ops, RENAMED.get(name, name))
    names = inspect.signature(op).parameters
    result = op(**dict(zip(names, [*inputs, *more], strict=False))).numpy()
    lists = (" ".join(map(str, (array * 1).ravel())) for array in [*inputs, result])
    print(f"{name} {inputs[0].dtype} {form}", *lists, sep="; ")


def main() -> None:
    for name in FLOAT_UNARY.split():
        show(name, "each", [np.array(FLOATS, "float32")])
    few = np.array(FEW_FLOATS, "float32")
    for name in FLOAT_BINARY.split():
        show(name, "pairs", [few[:, None], few])
    for name in ALONG_ROWS.split():
        show(name, "rows", [np.array(ROWS, "float32")], 1)
    for name in ["Softmax", "LogSoftmax"]:
        show(name, "rows", [np.array(ROWS, "float32")])
    for dtype in ["int32", "int64"]:
        limits = np.iinfo(dtype)
        x = np.array([limits.min, limits.max, -7, 0, 7], dtype)
        for name in INTEGER_UNARY.split():
            show(name, "each", [x])
        for name in INTEGER_BINARY.split():
            show(name, "pairs", [x[:, None], np.array([-2, 3, 70], dtype)])


if __name__ == "__main__":
    main()
