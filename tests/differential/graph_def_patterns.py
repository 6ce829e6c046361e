"""Steps that spell out what the rewrites of graph/passes/rewrites.inc match, and near misses."""

import math

import graph_def_layers as layers
import graph_def_ops as ops
import numpy as np
from graph_def_draft import tf
from unfit import need

STEPS = []


def step(function):
    STEPS.append(function)
    return function


def either(d, op, a, b):
    return d.op(op, *d.sample([a, b], 2))


def number(d, op, x, value):
    """x combined with a constant that is sometimes not the expected one."""
    constant = d.scalar(value if d.chance(0.95) else value + 0.5, x)
    return either(d, op, x, constant) if op in ("AddV2", "Mul") else d.op(op, x, constant)


@step
def activate(d, x):
    need(x.dtype.is_floating)
    form = d.one("plain plain swish erf erfc tanh hard_swish hard_sigmoid select larger summed")
    if form == "plain":
        op = d.one("Relu Relu6 LeakyRelu Elu Selu Sigmoid Tanh Softplus")
        return d.op(op, x, alpha=d.choice([0.2, 0.0, -1.0, 2.0]))
    if form == "swish":
        return either(d, "Mul", x, d.op("Sigmoid", x))
    if form in ("erf", "erfc", "tanh"):
        return gelu(d, x, form)
    if form.startswith("hard"):
        ramp = number(d, "AddV2", x, 3)
        if d.chance():
            ramp = d.op("Relu6", ramp)
        else:
            ramp = number(d, "Maximum", number(d, "Minimum", ramp, 6), 0)
        ramp = either(d, "Mul", x, ramp) if form == "hard_swish" else ramp
        return number(d, "RealDiv", ramp, 6) if d.chance() else number(d, "Mul", ramp, 1 / 6)
    slope = d.fresh(d.compatible(x.shape), x.dtype, fed=0.1)
    if form == "select":
        return d.op("SelectV2", number(d, "Greater", x, 0), x, either(d, "Mul", x, slope))
    if form == "larger":
        return either(d, "Maximum", x, number(d, "Mul", x, d.choice([0.2, 0, 1, 2, -1])))
    below = either(d, "Mul", slope, d.op("Relu", d.op("Neg", x)))
    return d.op("AddV2", d.op("Relu", x), below)


def gelu(d, x, form):
    if form == "erfc":
        gate = d.op("Erfc", number(d, "Mul", d.op("Neg", x), math.sqrt(0.5)))
    elif form == "erf":
        gate = number(d, "AddV2", d.op("Erf", number(d, "RealDiv", x, math.sqrt(2))), 1)
    else:
        cubic = either(d, "AddV2", x, number(d, "Mul", number(d, "Pow", x, 3), 0.044715))
        gate = d.op("Tanh", number(d, "Mul", cubic, math.sqrt(2 / math.pi)))
        gate = number(d, "AddV2", gate, 1)
    if d.chance():
        return either(d, "Mul", number(d, "Mul", x, 0.5), gate)
    return number(d, "Mul", either(d, "Mul", x, gate), 0.5)


def combine(d, x):
    shape = d.choice([x.shape[-1:], x.shape[-1:], x.shape, d.compatible(x.shape)])
    op = d.one("AddV2 AddV2 Mul Mul Sub RealDiv Maximum Minimum")
    return either(d, op, x, d.operand(shape, x.dtype))


def epilogue(d, x):
    for _ in range(d.randint(1, 4)):
        choices = [combine, combine, layers.bias, layers.batch_norm, activate, ops.clip]
        x = d.attempt([*choices, ops.change_rank, ops.reshape], x)[0]
    return x


@step
def dense(d, x):
    need(x.dtype.is_floating)
    if x.rank < 2:
        x = d.op("Reshape", x, d.choice([[1, -1], [-1, 1]]))
    if d.chance(0.3):
        x = d.op("Transpose", x, d.permutation(x.rank))
    return epilogue(d, d.attempt([layers.matmul, layers.matmul, layers.einsum], x)[0])


@step
def convolution(d, x):
    need(x.dtype.is_floating and x.rank in (3, 4, 5))
    if d.chance():
        pads = np.int32(d.numbers.integers(0, 3, (x.rank, 2)))
        pads[[0, -1]] *= d.chance(0.1)
        x = d.op("PadV2", x, pads, d.fresh((), x.dtype)) if d.chance(0.1) else d.op("Pad", x, pads)
    if x.rank != 3:
        return epilogue(d, layers.convolve(d, x))
    axis = d.choice([1, 2, -3])
    y = layers.convolve(
        d, d.op("ExpandDims", x, axis), first=False, padding="SAME", explicit_paddings=[]
    )
    return epilogue(d, d.op("Squeeze", y, squeeze_dims=[axis]))


@step
def dilated_convolution(d, x):
    need(x.dtype.is_floating and x.rank in (3, 4))
    block = d.ints(x.rank - 2, 1, 3)
    before = d.ints(len(block), 0, 3)
    extra = [-(size + 2 * b) % n for size, b, n in zip(x.shape[1:], before, block, strict=False)]
    y = d.op("SpaceToBatchND", x, block, [[b, b + e] for b, e in zip(before, extra, strict=True)])
    attrs = {"first": False, "padding": "VALID", "explicit_paddings": [], "strides": [1] * 4}
    if x.rank == 3:
        y = layers.convolve(d, d.op("ExpandDims", y, 1), ksize=[1, 1, 3, 1], **attrs)
        y = d.op("Squeeze", y, squeeze_dims=[1])
    else:
        y = layers.convolve(d, y, **attrs)
    y = d.op("BatchToSpaceND", y, block, [[int(d.chance(0.1)), e] for e in extra])
    return epilogue(d, y) if d.chance() else y


@step
def layer_norm(d, x):
    need(x.dtype.is_floating and x.rank > 0)
    axes = list(range(-d.randint(1, x.rank), 0)) if d.chance(0.85) else d.axes(x.rank)

    def mean(of):
        return d.op("Mean", of, axes if d.chance(0.95) else [0], keep_dims=d.chance(0.95))

    def coefficient():
        return d.fresh(d.choice([x.shape[-1:], d.compatible(x.shape)]), x.dtype, fed=0.1)

    form = d.one("keras plain rms")
    centre = None if form == "rms" else mean(x)
    centred = x if form == "rms" else d.op("Sub", x, centre)
    if form == "keras":
        squares = d.op("SquaredDifference", x, d.op("StopGradient", centre))
    else:
        squares = d.op("Square", centred) if d.chance() else d.op("Mul", centred, centred)
    spread = number(d, "AddV2", mean(squares), d.choice([1e-5, 1e-3, 0.25]))
    if form == "keras":
        factor = either(d, "Mul", d.op("Rsqrt", spread), coefficient())
        shift = d.op("Sub", coefficient(), either(d, "Mul", centre, factor))
        return either(d, "AddV2", either(d, "Mul", x, factor), shift)
    if d.chance():
        y = d.op("RealDiv", centred, d.op("Sqrt", spread))
    else:
        y = either(d, "Mul", centred, d.op("Rsqrt", spread))
    for op in d.choice([[], ["Mul"], ["Mul", "AddV2"], ["AddV2"]]):
        y = either(d, op, y, coefficient())
    return y


@step
def attention(d, x):
    need(x.dtype.is_floating and x.rank >= 2)
    *batch, _, depth = x.shape
    length = d.dim()

    def product(a, rows, columns):
        shape = (*(batch if d.chance(0.7) else d.compatible(batch)), rows, columns)
        order, flipped = list(range(len(shape))), d.chance(0.3)
        if d.chance():
            order = d.permutation(len(shape))
        if flipped:
            shape = (*shape[:-2], columns, rows)
        b = d.fresh([shape[order.index(i)] for i in range(len(shape))], x.dtype, fed=0.9)
        return d.op("BatchMatMulV2", a, d.op("Transpose", b, order), adj_x=False, adj_y=flipped)

    scores = product(number(d, "Mul", x, 0.5) if d.chance(0.3) else x, depth, length)
    if d.chance():
        scores = number(d, d.one("Mul RealDiv"), scores, d.choice([0.25, 3, -1]))
    if d.chance():
        hidden = d.array(d.compatible(scores.shape), "bool")
        mask = np.where(hidden, d.choice([-1e4, -np.inf, -1]), 0).astype(x.dtype.as_numpy_dtype)
        scores = either(d, "AddV2", scores, d.given(mask, fed=0.7))
    weights = d.op("Softmax", scores)
    if d.chance(0.2):
        weights = d.op("SelectV2", d.op("IsNan", weights), d.scalar(0, weights), weights)
    y = product(weights, weights.shape[-1], d.dim())
    return d.op("Transpose", y, d.permutation(y.rank)) if d.chance() else y


@step
def between_transposes(d, x):
    order = d.permutation(x.rank)
    x = d.op("Transpose", x, order)
    movable = [
        ops.unary,
        ops.binary,
        ops.reduce,
        ops.join,
        ops.cut,
        ops.pad,
        ops.strided,
        ops.block,
    ]
    movable += [ops.along_axis, ops.along_rows, ops.reshape, ops.repeat, ops.gather, ops.select]
    for _ in range(d.randint(0, 3)):
        x = d.attempt([*movable, activate, layers.bias], x)[0]
    undo = x.rank == len(order) and d.chance(0.8)
    return d.op("Transpose", x, np.argsort(order).tolist() if undo else d.permutation(x.rank))


@step
def views(d, x):
    for _ in range(d.randint(2, 4)):
        choices = [ops.reshape, ops.change_rank, ops.transpose, ops.block, ops.strided, ops.repeat]
        x = d.attempt([*choices, ops.cut, ops.pad], x)[0]
    return x


def large(d):
    """Chains of convolutions and of element-wise ops are fused only on large tensors."""
    x = d.fresh((1, d.randint(90, 110), d.randint(90, 110), 32), tf.float32, fed=1)
    if d.chance():
        for _ in range(d.randint(2, 4)):
            x = d.attempt([combine, activate], x)[0]
        return x
    attrs = layers.window(d, 4) | {"strides": [1] * 4, "dilations": [1] * 4}
    for op, shape in [("Conv2D", (1, 1, 32, 64)), ("DepthwiseConv2dNative", (3, 3, 64, 1))]:
        x = d.op("Relu6", d.op(op, x, d.fresh(shape, x.dtype, fed=0), **attrs))
    return d.op("Conv2D", x, d.fresh((1, 1, 64, 16), x.dtype, fed=0), **attrs)
