"""Steps of element-wise ops."""

import numpy as np
from onnx_draft import FRESH, INEXACT, MOVE, PRODUCT, SUM, element_type
from onnx_steps import Steps
from unfit import need

STEPS = Steps()


@STEPS.add(4)
def smooth(d, x):
    need(x.is_float)
    op, attributes = d.choice(
        [
            *((op, {}) for op in ("Sigmoid", "Tanh", "Softplus", "Softsign", "Erf", "Atan")),
            *((op, {}) for op in ("HardSwish", "Mish", "Asinh")),
            *((op, {"alpha": d.maybe(d.uniform(0.1, 2))}) for op in ("Elu", "Celu", "Swish")),
            ("LeakyRelu", {"alpha": d.maybe(d.choice([0.0, 0.2, 1.5, -0.5]))}),
            ("Selu", {"alpha": d.maybe(1.5), "gamma": d.maybe(0.75)}),
            ("HardSigmoid", {"alpha": d.maybe(d.choice([0.0, 1 / 6, -0.5])), "beta": d.maybe(0.3)}),
            ("Gelu", {"approximate": d.maybe(d.choice(["none", "tanh"]))}),
        ]
    )
    return d.op(op, x, **attributes)


@STEPS.add(2)
def signs(d, x):
    return d.op(d.choice(["Relu", "Abs", "Neg"]), x, cost=SUM)


@STEPS.add()
def singular(d, x):
    need(x.headroom == FRESH)
    ops = "Sqrt Log Reciprocal Exp Sin Cos Tan Asin Acos Sinh Cosh Acosh Atanh"
    return d.op(d.choice(ops.split()), x, finite=False)


@STEPS.add()
def discontinuous(d, x):
    need(x.exact)
    op, attributes = d.choice(
        [
            *((op, {}) for op in ("Floor", "Ceil", "Round", "Sign", "IsNaN", "Not", "BitwiseNot")),
            ("IsInf", {"detect_negative": d.flag(), "detect_positive": d.flag()}),
            ("ThresholdedRelu", {"alpha": d.maybe(0.5)}),
            ("Shrink", {"bias": d.maybe(0.25), "lambd": d.maybe(1.0)}),
        ]
    )
    return d.op(op, x, cost=SUM, **attributes)


def either_order(d, x, other):
    return (x, other) if d.chance(0.6) else (other, x)


@STEPS.add(6)
def arithmetic(d, x):
    op, cost = d.choice([("Add", SUM), ("Sub", SUM), ("Mul", PRODUCT)])
    return d.op(op, *either_order(d, x, d.operand(d.compatible(x.shape), x.dtype)), cost=cost)


@STEPS.add(2)
def divide(d, x):
    if x.is_float and x.headroom == FRESH and d.chance(0.3):
        return d.op("Div", d.fresh(d.compatible(x.shape), x.dtype), x, finite=False)
    divisor = d.positive(d.compatible(x.shape), x.dtype)
    if x.exact and d.chance(0.3):
        fmod = 1 if x.is_float and d.opset < 28 else d.flag()
        return d.op("Mod", x, divisor, fmod=fmod, cost=SUM)
    return d.op("Div", x, divisor)


@STEPS.add()
def power(d, x):
    exponent = d.choice([0, 1, 2, 3, -1, 0.5] if x.is_float and x.headroom == FRESH else [1, 2, 3])
    dtype = d.choice([x.dtype, np.float32, np.int64]) if exponent % 1 == 0 else x.dtype
    full = np.full(d.compatible(x.shape), exponent, dtype)
    return d.op("Pow", x, d.given(full), finite=exponent in (0, 1, 2, 3))


@STEPS.add(2)
def variadic(d, x):
    op = d.choice(["Max", "Min", "Sum", "Mean"])
    inputs = [x] + [d.operand(d.narrower(x.shape), x.dtype) for _ in range(d.choice([0, 1, 1, 2]))]
    d.shuffle(inputs)
    return d.op(op, *inputs, cost=INEXACT if op == "Mean" else SUM)


@STEPS.add()
def prelu(d, x):
    return d.op("PRelu", x, d.fresh(d.narrower(x.shape), x.dtype), cost=PRODUCT)


@STEPS.add(2)
def clip(d, x):
    low, high = (d.maybe(d.choice(bounds)) for bounds in ([-1, 0, 0, 2], [0, 1, 6]))
    # A default bound turns inf into the greatest float, on which later steps overflow.
    need(x.finite or None not in (low, high))
    convert = (lambda b: np.array(b).astype(x.dtype)) if d.opset >= 11 else float
    low, high = (None if bound is None else convert(bound) for bound in (low, high))
    return d.op("Clip", x, min=low, max=high, cost=SUM)


@STEPS.add()
def compare(d, x):
    other = d.operand(d.compatible(x.shape), x.dtype)
    need(x.exact and other.exact)
    ops = "Equal Less Greater LessOrEqual GreaterOrEqual And Or Xor BitwiseAnd BitwiseOr BitwiseXor"
    return d.op(d.choice(ops.split()), *either_order(d, x, other))


@STEPS.add()
def shift(d, x):
    need(x.dtype.kind in "iu")
    bits = d.given(np.array(d.numbers.integers(-2, 12, d.compatible(x.shape))).astype(x.dtype))
    return d.op("BitShift", x, bits, direction=d.choice(["LEFT", "RIGHT"]))


@STEPS.add()
def where(d, x):
    if x.dtype == bool:
        choices = [d.fresh(d.narrower(x.shape), np.float32) for _ in range(2)]
        return d.op("Where", x, *choices, cost=SUM)
    condition = d.operand(d.compatible(x.shape), np.dtype(bool))
    other = d.operand(d.narrower(x.shape), x.dtype)
    return d.op("Where", condition, *either_order(d, x, other), cost=SUM)


@STEPS.add(2)
def cast(d, x):
    to = np.dtype(d.choice("f4 f4 f2 f2 f8 i4 i8 i1 u1 ?".split()))
    # C++ leaves floats outside an integer's range undefined.
    need(not x.is_float or to.kind == "f" or (x.exact and x.finite and to.str[1:] not in "i1 u1"))
    cost = MOVE if to != np.float16 or (x.is_float and x.headroom == FRESH) else INEXACT
    # Integers can be too large for the tolerance to mean much, or for float16.
    need(x.is_float or to.kind != "f" or x.dtype.itemsize == 1 or x.name in d.feeds)
    eight_bit = {"saturate": d.maybe(1), "round_mode": d.maybe("up")}
    if d.chance(0.2):
        return d.op("CastLike", x, d.fresh((1,), to), cost=cost, **eight_bit)
    return d.op("Cast", x, to=element_type(to), cost=cost, **eight_bit)


@STEPS.add()
def quantize(d, x):
    need(x.exact and x.finite and x.is_float and x.size)
    axis, block, shape = d.maybe(d.axis(x.rank)) if x.rank else None, None, ()
    if axis is not None and d.opset >= 13:
        shape = (x.shape[axis],)
        if d.opset >= 21 and d.chance(0.4):
            block, shape = d.randint(2, 4), list(x.shape)
            shape[axis] = -(-shape[axis] // block)
    scale = d.given(np.array(2.0 ** d.numbers.integers(-8, 0, shape), x.dtype))
    zero = d.maybe(d.fresh(shape, d.choice([np.uint8, np.int8])))
    common = {"axis": axis, "block_size": block}
    output_dtype = d.maybe(element_type(zero.dtype if zero else np.int8))
    precision = d.maybe(element_type(x.dtype))
    q = d.op(
        "QuantizeLinear",
        *(x, scale, zero),
        **common,
        output_dtype=output_dtype,
        precision=precision,
        saturate=d.flag(),
    )
    return d.op("DequantizeLinear", q, scale, zero, **common, output_dtype=precision, cost=PRODUCT)
