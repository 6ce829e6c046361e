"""Steps that spell out what Sluice's passes match, and near misses of it."""

import dataclasses
import math

import numpy as np
import onnx_elementwise as elementwise
import onnx_products as products
import onnx_rearranging as rearranging
import onnx_reductions as reductions
from onnx import helper
from onnx_draft import INEXACT, MOVE, PRODUCT, SUM, Value, element_type, untyped
from onnx_elementwise import either_order
from onnx_steps import Steps
from unfit import need

# These patterns and all single ops.
STEPS = Steps(elementwise.STEPS + reductions.STEPS + products.STEPS + rearranging.STEPS)
ACTIVATIONS = [elementwise.smooth, elementwise.signs, elementwise.clip]
FOLLOWERS = [
    *ACTIVATIONS,
    elementwise.arithmetic,
    elementwise.variadic,
    rearranging.reshape,
    rearranging.unit_axes,
    reductions.batch_norm,
]


def with_scalar(d, op, x, number):
    """Now and then the number is not quite the one that the pattern needs."""
    constant = d.scalar(number * d.choice([1] * 15 + [1.25]), x)
    inputs = either_order(d, x, constant) if op in ("Add", "Mul", "Max", "Min") else (x, constant)
    return d.add(op, *inputs)


def scaled(d, x, factor):
    return with_scalar(d, "Mul", x, factor) if d.chance() else with_scalar(d, "Div", x, 1 / factor)


def times(d, x, y):
    return d.add("Mul", *either_order(d, x, y))


def ramp(d, x):
    """clip(x + 3, 0, 6) / 6."""
    if d.chance(0.3):
        return d.add(
            "HardSigmoid", x, alpha=d.choice([1 / 6, 1 / 6, 0.0]), beta=d.choice([0.5, 0.3])
        )
    y = with_scalar(d, "Add", x, 3)
    if d.chance():
        convert = x.dtype.type if d.opset >= 11 else float
        y = d.add("Clip", y, min=convert(0), max=convert(6))
    else:
        y = with_scalar(
            d, "Min", d.add("Relu", y) if d.chance() else with_scalar(d, "Max", y, 0), 6
        )
    return scaled(d, y, 1 / 6)


@STEPS.add(4)
def gated_activation(d, x):
    need(x.is_float)
    form = d.choice(["swish", "hard", "ramp", "erf", "tanh"])
    if form == "ramp":
        return ramp(d, x)
    if form in ("swish", "hard"):
        return times(d, x, d.add("Sigmoid", x) if form == "swish" else ramp(d, x))
    if form == "erf":
        gate = d.add("Erf", scaled(d, x, math.sqrt(0.5)))
    else:
        cube = d.add("Pow", x, d.scalar(3, x)) if d.chance() else times(d, x, times(d, x, x))
        inner = d.add("Add", x, scaled(d, cube, 0.044715))
        gate = d.add("Tanh", scaled(d, inner, math.sqrt(2 / math.pi)))
    gate = with_scalar(d, "Add", gate, 1)
    return scaled(d, times(d, x, gate), 0.5) if d.chance() else times(d, scaled(d, x, 0.5), gate)


@STEPS.add()
def leak(d, x):
    need(x.is_float)
    slope = d.fresh(d.compatible(x.shape), x.dtype)
    form = d.randrange(3)
    if form == 0:
        return d.add("Max", *either_order(d, x, scaled(d, x, d.choice([0.25, 2]))))
    if form == 1:
        return d.add("Where", d.add("Greater", x, d.scalar(0, x)), x, times(d, x, slope))
    return d.add("Add", d.add("Relu", x), times(d, slope, d.add("Relu", d.add("Neg", x))))


@STEPS.add(3)
def spelled_norm(d, x):
    need(x.is_float and x.rank and x.exact)
    axes = list(range(d.randrange(x.rank), x.rank)) if d.chance(0.8) else d.axes(x.rank)

    def mean(y):
        return d.add("ReduceMean", y, axes=axes, finite=x.size > 0)

    def coefficient():
        return d.fresh(d.compatible(x.shape) if d.chance(0.4) else x.shape[-1:], x.dtype, fed=0.1)

    center = mean(x) if d.chance(0.7) else None
    y = d.add("Sub", x, center) if center else x
    square = d.add("Pow", y, d.scalar(2, y)) if d.chance() else times(d, y, y)
    root = d.add("Sqrt", with_scalar(d, "Add", mean(square), 0.01))
    if center and d.chance(0.3):
        factor = times(d, d.add("Reciprocal", root), coefficient())
        return d.add(
            "Add", times(d, x, factor), d.add("Sub", coefficient(), times(d, center, factor))
        )
    y = d.add("Div", y, root) if d.chance() else times(d, y, d.add("Reciprocal", root))
    y = times(d, y, coefficient()) if d.chance(0.7) else y
    return d.add("Add", y, coefficient()) if d.chance() else y


def epilogue(d, y, axis):
    """Element-wise work with constants along `axis`, or along another."""
    for _ in range(d.randint(1, 4)):
        need(y.shape is not None)
        if d.chance(0.45):
            y = d.attempt(FOLLOWERS, y)
            continue
        along = axis if d.chance(0.8) else -1
        shape = y.shape[along:][:1] + (1,) * (len(y.shape[along:]) - 1) if y.rank else ()
        op = d.choice(["Add", "Add", "Mul", "Sub", "Div"])
        if op == "Div":
            y = d.add(op, y, d.positive(shape, y.dtype))
        else:
            y = d.add(op, *either_order(d, y, d.operand(shape, y.dtype)), cost=PRODUCT)
    return y


@STEPS.add(6)
def dense_layer(d, x):
    x = rearranging.transpose(d, x) if d.chance(0.3) else x
    return epilogue(d, d.choice([products.matmul] * 3 + [products.gemm])(d, x), -1)


@STEPS.add(5)
def conv_layer(d, x):
    need(3 <= x.rank <= 5)
    if d.chance(0.4):
        pads = [
            0,
            0,
            *d.ints(x.rank - 2, 0, 2),
            0,
            d.choice([0, 0, 0, 1]),
            *d.ints(x.rank - 2, 0, 2),
        ]
        x = d.add("Pad", x, pads=pads, cost=MOVE) if d.chance(0.8) else rearranging.pad(d, x)
    y = products.conv(d, x)
    return epilogue(d, y, 1 - y.rank)


@STEPS.add(2)
def quantized_layer(d, x):
    need(x.dtype == np.float32 and x.rank and x.size and x.exact and x.finite)
    # With a range of 255/64 the scale is a power of two, and no rounding is in doubt.
    ends = d.given(np.float32([-1, 191 / 64]).reshape((2,) + (1,) * (x.rank - 1)), fed=0)
    inside = d.add(
        "Max",
        d.add("Min", x, d.given(np.float32(2), 0), cost=MOVE),
        d.given(np.float32(-1), 0),
        cost=MOVE,
    )
    rows = d.add("Expand", ends, shape=[2, *x.shape[1:]], cost=MOVE)
    x = d.add("Concat", inside, rows, axis=0, cost=MOVE)
    q, scale, zero = d.op("DynamicQuantizeLinear", x, outputs=3)
    weights = d.fresh(
        (x.shape[-1],) + (d.dim(),) * d.chance(0.7), d.choice([np.int8, np.uint8]), 0.1
    )
    sums = d.op("MatMulInteger", q, weights, zero, d.maybe(d.fresh((), weights.dtype)))
    units = times(d, scale, d.positive(d.narrower(sums.shape), np.float32))
    y = times(d, d.add("Cast", sums, to=element_type(np.float32)), units)
    return epilogue(d, y, -1) if d.chance() else y


@STEPS.add(4)
def attention(d, x):
    need(x.is_float and x.rank >= 2)
    q = rearranging.transpose(d, x) if d.chance(0.3) else x
    batch, keys = d.choice([q.shape[:-2], d.compatible(q.shape[:-2])]), d.dim()

    def operand(*shape):
        perm = d.permutation(len(shape)) if d.chance(0.6) else None
        if not perm:
            return d.fresh(shape, x.dtype, fed=0.9)
        source = d.fresh([shape[axis] for axis in np.argsort(perm)], x.dtype, fed=0.9)
        return d.add("Transpose", source, perm=perm, cost=MOVE)

    k = operand(*batch, q.shape[-1], keys)
    q, k = (scaled(d, y, 0.5) if d.chance(0.2) else y for y in (q, k))
    scores = d.add("MatMul", q, k)
    scores = scaled(d, scores, 0.25) if d.chance(0.7) else scores
    if d.chance(0.7):
        shape = d.compatible(scores.shape)
        mask = np.where(d.numbers.random(shape) < 0.3, d.choice([-np.inf, -64]), 0).astype(x.dtype)
        scores = d.add("Add", *either_order(d, scores, d.given(mask, fed=0.7)))
    weights = d.add("Softmax", scores, axis=d.choice([scores.rank - 1] * 4 + [d.axis(scores.rank)]))
    if d.chance(0.3):
        weights = d.add("Where", d.add("IsNaN", weights), d.scalar(0, weights), weights)
    y = d.add("MatMul", weights, operand(*batch, weights.shape[-1], d.dim()))
    return rearranging.transpose(d, y) if d.chance() else y


@STEPS.add(6)
def between_transposes(d, x):
    need(x.rank >= 2)
    perm = d.permutation(x.rank)
    y = d.add("Transpose", x, perm=perm, cost=MOVE)
    for _ in range(d.randint(1, 2)):
        y = d.attempt(STEPS, y)
        need(y.shape is not None)
    back = (
        np.argsort(perm).tolist() if y.rank == x.rank and d.chance(0.8) else d.permutation(y.rank)
    )
    return d.add("Transpose", y, perm=back or None, cost=MOVE)


@STEPS.add()
def shape_arithmetic(d, x):
    """A Reshape to a shape that the graph computes, as exporters write it."""
    need(x.rank >= 2 and x.size)
    shape = d.add("Shape", x)
    first = d.add("Gather", shape, indices=[d.randrange(x.rank)])
    target = d.add("Concat", *either_order(d, first, d.given(np.int64([-1]), fed=0)), axis=0)
    y = d.add("Reshape", d.add("Reshape", x, target, cost=MOVE), shape, cost=MOVE)
    d.values[-1] = y = dataclasses.replace(y, shape=x.shape)
    return y


def subgraph(d, inputs, make_outputs):
    """Moves the nodes that make_outputs() adds to a graph of their own."""
    first_node, first_value = len(d.nodes), len(d.values)
    outputs = [d.add("Identity", y, cost=MOVE) for y in make_outputs()]
    nodes = d.nodes[first_node:]
    del d.nodes[first_node:], d.values[first_value:]
    declared = [
        helper.make_tensor_value_info(x.name, element_type(x.dtype), x.shape) for x in inputs
    ]
    return helper.make_graph(nodes, "body", declared, [untyped(y) for y in outputs]), outputs


def add_control(d, op, inputs, results, **graphs):
    results = [dataclasses.replace(y, name=d.new_name()) for y in results]
    d.nodes.append(
        helper.make_node(op, [x.name for x in inputs], [y.name for y in results], **graphs)
    )
    d.values += results
    return d.choice(results)


@STEPS.add(2)
def branch(d, x):
    (yes, [a]), (no, [b]) = (subgraph(d, [], lambda: [d.attempt(STEPS, x)]) for _ in range(2))
    need(a.dtype == b.dtype)
    taken = d.chance()
    condition = d.given(np.bool_(taken), fed=0.7)
    return add_control(d, "If", [condition], [a if taken else b], then_branch=yes, else_branch=no)


@STEPS.add(2)
def loop(d, x):
    need(x.is_float and x.finite)
    trip, going = Value(d.new_name(), np.dtype("i8"), ()), Value(d.new_name(), np.dtype("?"), ())
    carried = dataclasses.replace(x, name=d.new_name(), headroom=x.headroom - INEXACT)

    def body():
        y = d.attempt(STEPS, carried)
        need(y.shape == x.shape and y.dtype == x.dtype and y.finite)
        # Bounded, so that the trips do not magnify each other's rounding.
        return [going, d.add("Tanh", y), d.add("Neg", y, cost=SUM)]

    graph, (_, last, each) = subgraph(d, [trip, going, carried], body)
    trips = d.randint(1, 3)
    inputs = [d.given(np.int64(trips), fed=0.5), d.given(np.True_), x]
    stacked = dataclasses.replace(each, shape=(trips, *x.shape))
    return add_control(d, "Loop", inputs, [last, stacked], body=graph)


def large(d):
    """What is fused only for tensors beyond the caches."""
    if d.chance():
        y = d.fresh(d.choice([(1 << 19,), (2, 515, 513), (1 << 17, 5)]), np.float32, fed=1)
        d.values.append(y)
        for _ in range(d.randint(2, 4)):
            y = d.attempt([*ACTIVATIONS, elementwise.arithmetic], y)
        return y
    y = d.fresh((d.choice([0, 1, 1, 2]), 4, d.randint(64, 70), 65), np.float32, fed=1)
    k, stride = d.choice([3, 5]), d.randint(1, 2)
    depthwise = {"group": 32, "pads": d.ints(4, 0, k // 2), "strides": [stride] * 2}
    for shape, attributes in ((32, 4, 1, 1), {}), ((32, 1, k, k), depthwise), ((4, 32, 1, 1), {}):
        y = d.add(
            "Conv", y, d.fresh(shape, y.dtype, 0), d.fresh(shape[:1], y.dtype, 0), **attributes
        )
        y = d.attempt(ACTIVATIONS, y) if d.chance() else y
    return y
