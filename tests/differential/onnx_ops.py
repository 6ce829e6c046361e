"""Steps that apply one ONNX op to a value, drawing every attribute in the op's schema.

What ONNX Runtime gets wrong is kept out with need(); docs/onnx.md lists those differences.
"""

import numpy as np
from onnx_draft import FRESH, INEXACT, MOVE, PRODUCT, SUM, element_type
from unfit import need

STEPS = []


def step(weight=1):
    def register(function):
        STEPS.extend([function] * weight)
        return function

    return register


# Element-wise ops.


@step(4)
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


@step(2)
def signs(d, x):
    return d.op(d.choice(["Relu", "Abs", "Neg"]), x, cost=SUM)


@step()
def singular(d, x):
    need(x.headroom == FRESH)
    ops = "Sqrt Log Reciprocal Exp Sin Cos Tan Asin Acos Sinh Cosh Acosh Atanh"
    return d.op(d.choice(ops.split()), x, finite=False)


@step()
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


@step(6)
def arithmetic(d, x):
    op, cost = d.choice([("Add", SUM), ("Sub", SUM), ("Mul", PRODUCT)])
    return d.op(op, *either_order(d, x, d.operand(d.compatible(x.shape), x.dtype)), cost=cost)


@step(2)
def divide(d, x):
    if x.is_float and x.headroom == FRESH and d.chance(0.3):
        return d.op("Div", d.fresh(d.compatible(x.shape), x.dtype), x, finite=False)
    divisor = d.positive(d.compatible(x.shape), x.dtype)
    if x.exact and d.chance(0.3):
        fmod = 1 if x.is_float and d.opset < 28 else d.flag()
        return d.op("Mod", x, divisor, fmod=fmod, cost=SUM)
    return d.op("Div", x, divisor)


@step()
def power(d, x):
    exponent = d.choice([0, 1, 2, 3, -1, 0.5] if x.is_float and x.headroom == FRESH else [1, 2, 3])
    dtype = d.choice([x.dtype, np.float32, np.int64]) if exponent % 1 == 0 else x.dtype
    full = np.full(d.compatible(x.shape), exponent, dtype)
    return d.op("Pow", x, d.given(full), finite=exponent in (0, 1, 2, 3))


@step(2)
def variadic(d, x):
    op = d.choice(["Max", "Min", "Sum", "Mean"])
    inputs = [x] + [d.operand(d.narrower(x.shape), x.dtype) for _ in range(d.choice([0, 1, 1, 2]))]
    d.shuffle(inputs)
    return d.op(op, *inputs, cost=INEXACT if op == "Mean" else SUM)


@step()
def prelu(d, x):
    return d.op("PRelu", x, d.fresh(d.narrower(x.shape), x.dtype), cost=PRODUCT)


@step(2)
def clip(d, x):
    low, high = (d.maybe(d.choice(bounds)) for bounds in ([-1, 0, 0, 2], [0, 1, 6]))
    # A default bound turns inf into the greatest float, on which later steps overflow.
    need(x.finite or None not in (low, high))
    convert = (lambda b: np.array(b).astype(x.dtype)) if d.opset >= 11 else float
    low, high = (None if bound is None else convert(bound) for bound in (low, high))
    return d.op("Clip", x, min=low, max=high, cost=SUM)


@step()
def compare(d, x):
    other = d.operand(d.compatible(x.shape), x.dtype)
    need(x.exact and other.exact)
    ops = "Equal Less Greater LessOrEqual GreaterOrEqual And Or Xor BitwiseAnd BitwiseOr BitwiseXor"
    return d.op(d.choice(ops.split()), *either_order(d, x, other))


@step()
def shift(d, x):
    need(x.dtype.kind in "iu")
    bits = d.given(np.array(d.numbers.integers(-2, 12, d.compatible(x.shape))).astype(x.dtype))
    return d.op("BitShift", x, bits, direction=d.choice(["LEFT", "RIGHT"]))


@step()
def where(d, x):
    if x.dtype == bool:
        choices = [d.fresh(d.narrower(x.shape), np.float32) for _ in range(2)]
        return d.op("Where", x, *choices, cost=SUM)
    condition = d.operand(d.compatible(x.shape), np.dtype(bool))
    other = d.operand(d.narrower(x.shape), x.dtype)
    return d.op("Where", condition, *either_order(d, x, other), cost=SUM)


@step(2)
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


@step()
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


# Reductions and normalisations.


@step(4)
def reduce(d, x):
    op = d.choice("Sum Mean Max Min Prod L1 L2 SumSquare LogSum LogSumExp".split())
    need(op not in ("Prod", "LogSum") or (x.headroom == FRESH and x.size < 30 and x.is_float))
    need(op not in ("Max", "Min", "LogSumExp") or x.finite)
    need(op != "LogSumExp" or x.is_float)
    axes = d.choice([None, d.axes(x.rank), d.axes(x.rank)]) if x.rank else None
    y = d.op(
        f"Reduce{op}",
        x,
        axes=axes,
        keepdims=d.flag(),
        noop_with_empty_axes=d.flag(),
        cost=SUM if op in ("Sum", "Max", "Min", "L1") else INEXACT,
        finite=op != "LogSum" and x.size > 0,
    )
    # The extreme of no integers is a limit of the type, and the next step would overflow.
    return y if x.size or x.is_float else d.last(y)


@step()
def extreme(d, x):
    axis = d.maybe(d.axis(x.rank))
    op = d.choice(["ArgMax", "ArgMin", "Hardmax", "TopK"])
    need(x.exact and (x.finite or op == "TopK"))
    if op == "Hardmax":
        need(x.rank > 1 or axis is not None)
        return d.op(op, x, axis=axis, cost=SUM)
    if op != "TopK":
        return d.op(op, x, axis=axis, keepdims=d.flag(), select_last_index=d.flag())
    k = d.randint(0, x.shape[-1 if axis is None else axis])
    arguments = {"k": k, "K": [k], "axis": axis, "largest": d.flag(), "sorted": d.maybe(1)}
    return d.choice(d.op(op, x, outputs=2, cost=SUM, **arguments))


@step(2)
def softmax(d, x):
    axis = d.maybe(d.axis(x.rank))
    need(x.rank > 1 or axis is not None or d.opset >= 13)
    need(x.finite or x.dtype != np.float64)
    return d.op(d.choice(["Softmax", "LogSoftmax"]), x, axis=axis)


@step()
def loss(d, x):
    need(x.rank >= 2 and x.size and x.finite)
    batch, classes, *rest = x.shape
    labels = d.numbers.integers(0, classes, (batch, *rest), d.choice([np.int32, np.int64]))
    ignored = d.maybe(d.choice([-100, 0, classes]))
    if ignored is not None:
        labels.flat[-1] = ignored
    need((labels != ignored).any())  # or the mean is 0 / 0
    inputs = x, d.given(labels), d.maybe(d.positive((classes,), x.dtype))
    common = {"ignore_index": ignored, "reduction": d.maybe(d.choice(["none", "sum", "mean"]))}
    if d.chance():
        return d.op("NegativeLogLikelihoodLoss", *inputs, **common)
    return d.choice(d.op("SoftmaxCrossEntropyLoss", *inputs, outputs=2, **common))


@step()
def cumsum(d, x):
    axis = np.array(d.axis(x.rank), d.choice([np.int32, np.int64]))
    return d.op("CumSum", x, axis=axis, exclusive=d.flag(), reverse=d.flag(), cost=SUM)


@step(2)
def batch_norm(d, x):
    need(x.rank >= 2 and x.is_float)
    scale, bias, mean = (d.fresh(x.shape[1:2], x.dtype, fed=0.1) for _ in range(3))
    return d.op(
        "BatchNormalization",
        *(x, scale, bias, mean, d.positive(x.shape[1:2], x.dtype)),
        epsilon=d.maybe(0.01),
        momentum=d.maybe(0.8),
        training_mode=d.maybe(0),
    )


@step(3)
def normalize(d, x):
    # Dividing by a spread near zero magnifies any earlier rounding.
    need(x.is_float and x.rank and x.exact)
    axis, epsilon = d.maybe(d.axis(x.rank)), d.maybe(0.01)
    op = d.choice("Layer Layer RMS Instance Group Lp MeanVariance".split()) + "Normalization"
    if op in ("LayerNormalization", "RMSNormalization"):
        shape = x.shape[-1 if axis is None else axis :] if d.chance(0.7) else d.narrower(x.shape)
        scale, bias = (d.fresh(shape, x.dtype) for _ in range(2))
        outputs = d.choice([1, 1, 3]) if op == "LayerNormalization" else 1
        need(outputs == 1 or x.finite)  # The peer's running mean turns inf into NaN.
        arguments = {"B": d.maybe(bias), "axis": axis, "epsilon": epsilon, "stash_type": d.maybe(1)}
        y = d.op(op, x, scale, outputs=outputs, finite=x.size > 0, **arguments)
        return y if outputs == 1 else d.choice(y)
    if op == "LpNormalization":
        return d.op(op, x, axis=axis, p=d.maybe(d.randint(1, 2)))
    if op == "MeanVarianceNormalization":
        axes = sorted(axis % x.rank for axis in d.axes(x.rank))
        need(x.name in d.feeds and x.size and x.finite and d.feeds[x.name].var(tuple(axes)).all())
        return d.op(op, x, axes=axes)
    need(x.rank >= 3 and x.size)
    scale, bias = (d.fresh(x.shape[1:2], x.dtype) for _ in range(2))
    groups = d.choice([g for g in range(1, x.shape[1] + 1) if x.shape[1] % g == 0])
    return d.op(op, x, scale, bias, epsilon=epsilon, num_groups=groups, stash_type=d.maybe(1))


@step()
def local_response(d, x):
    need(x.rank == 4 and x.finite)
    floats = {name: d.maybe(d.uniform(0.5, 1.5)) for name in ("alpha", "beta", "bias")}
    return d.op("LRN", x, size=d.choice([1, 3, 5]), **floats)


# Products and windows.


@step(5)
def matmul(d, x):
    need(x.rank)
    on_left = d.chance(0.7)
    depth = x.shape[-1 if on_left or x.rank == 1 else -2]
    batch = d.compatible(x.shape[:-2]) if d.chance(0.4) else ()
    matrix = (depth, d.dim()) if on_left else (d.dim(), depth)
    other = d.operand((depth,) if d.chance(0.25) else batch + matrix, x.dtype)
    return d.op("MatMul", *((x, other) if on_left else (other, x)), cost=PRODUCT)


@step(2)
def gemm(d, x):
    need(x.rank == 2)
    flip_a, flip_b, columns = d.flag(), d.flag(), d.dim()
    rows, depth = x.shape[::-1] if flip_a else x.shape
    b = d.operand((columns, depth) if flip_b else (depth, columns), x.dtype)
    c = d.maybe(d.fresh(d.narrower((rows, columns)), x.dtype))
    alpha, beta = (d.maybe(d.choice([1.0, 0.5, -2.0, 0.0])) for _ in range(2))
    return d.op("Gemm", x, b, c, alpha=alpha, beta=beta, transA=flip_a, transB=flip_b)


@step()
def einsum(d, x):
    sizes = dict(zip("abcdefgh", x.shape, strict=False))
    left = "".join(sizes)
    sizes |= {"y": d.dim(), "z": d.dim()}
    right = "".join(d.sample(list(sizes), d.randint(1, min(3, len(sizes)))))
    letters = sorted(set(left + right))
    result = "".join(d.sample(letters, d.randint(0, len(letters))))
    equation = f"{left},{right}" + d.choice([f"->{result}"] * 3 + [""])
    other = d.fresh([sizes[letter] for letter in right], x.dtype)
    return d.op("Einsum", x, other, equation=equation, cost=PRODUCT)


def window(d, x):
    """The attributes that convolutions and pools share."""
    need(3 <= x.rank <= 5)
    n = x.rank - 2
    kernel = [d.choice([1, 1, 2, 3, 3, 5]) for _ in range(n)]
    auto_pad = d.choice([None, None, None, "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"])
    explicit = auto_pad in (None, "NOTSET")
    return {
        "kernel_shape": kernel,
        "auto_pad": auto_pad,
        "pads": d.maybe([d.randrange(k) for k in kernel * 2]) if explicit else None,
        "strides": d.maybe(d.ints(n, 1, d.choice([1, 2, 3]))),
        "dilations": d.maybe(d.ints(n, 1, d.choice([1, 1, 2]))) if explicit else None,
    }


def fits(x, attributes):
    n = x.rank - 2
    pads, dilations = attributes["pads"] or [0] * 2 * n, attributes["dilations"] or [1] * n
    return "SAME" in (attributes["auto_pad"] or "") or all(
        (attributes["kernel_shape"][i] - 1) * dilations[i] < x.shape[2 + i] + pads[i] + pads[n + i]
        for i in range(n)
    )


@step(5)
def conv(d, x):
    attributes = window(d, x)
    need(x.is_float and x.dtype != np.float64 and x.shape[1] and fits(x, attributes))
    groups = d.choice([1, 1] + [g for g in range(1, x.shape[1] + 1) if x.shape[1] % g == 0])
    channels = groups * d.choice([1, 1, 2, 3, 8])
    filters = d.fresh((channels, x.shape[1] // groups, *attributes["kernel_shape"]), x.dtype, 0.1)
    bias = d.maybe(d.fresh((channels,), x.dtype))
    attributes["kernel_shape"] = d.maybe(attributes["kernel_shape"])
    group = groups if groups > 1 else d.maybe(1)
    return d.op("Conv", x, filters, bias, group=group, cost=PRODUCT, **attributes)


@step(2)
def conv_transpose(d, x):
    attributes = window(d, x)
    need(x.is_float and x.size)
    groups = d.choice([g for g in range(1, x.shape[1] + 1) if x.shape[1] % g == 0])
    each = d.randint(1, 3)
    filters = d.fresh((x.shape[1], each, *attributes["kernel_shape"]), x.dtype)
    bias = d.maybe(d.fresh((each * groups,), x.dtype))
    strides = attributes["strides"] or [1] * (x.rank - 2)
    sizes = [
        dim * stride + d.randint(-1, 0) for dim, stride in zip(x.shape[2:], strides, strict=True)
    ]
    return d.op(
        "ConvTranspose",
        *(x, filters, bias),
        group=groups,
        output_padding=d.maybe([d.randrange(stride) for stride in strides]),
        output_shape=sizes if d.chance(0.2) and min(sizes) > 0 else None,
        cost=PRODUCT,
        **attributes,
    )


@step(4)
def pool(d, x):
    attributes = window(d, x) | {"ceil_mode": d.flag()}
    need(all(x.shape[2:]) and (fits(x, attributes) or d.chance(0.3)))
    op = d.choice(["MaxPool", "AveragePool", "LpPool"])
    need(op != "MaxPool" or x.finite)
    if op == "AveragePool":
        y = d.op(op, x, count_include_pad=d.flag(), **attributes)
    elif op == "LpPool":
        y = d.op(op, x, p=d.maybe(d.randint(1, 3)), **attributes)
    elif x.exact and d.chance(0.3):
        y = d.choice(d.op(op, x, storage_order=d.flag(), outputs=2, cost=SUM, **attributes))
    else:
        y = d.op(op, x, storage_order=d.flag(), cost=SUM, **attributes)
    return y


@step()
def global_pool(d, x):
    need(x.rank >= 3)
    op = d.choice(["GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"])
    need(op != "GlobalMaxPool" or x.finite)
    return d.op(op, x, p=d.maybe(d.randint(1, 3)), finite=x.size > 0)


@step(3)
def resize(d, x):
    need(x.rank == 4 and x.size and x.finite and x.is_float)
    mode = d.choice([None, "nearest", "linear", "linear", "cubic"])
    modes = "half_pixel pytorch_half_pixel align_corners asymmetric tf_crop_and_resize".split()
    coordinates = d.maybe(d.choice(modes + ["half_pixel_symmetric"] * (d.opset >= 19)))
    axes = [2, 3] if d.opset >= 18 and d.chance() else None
    kept = 0 if axes else 2
    scales = np.float32([1] * kept + [d.choice([0.5, 1, 1.5, 2, 3]) for _ in range(2)])
    sizes = [*x.shape[:kept], *d.ints(2, 1, 9)] if d.opset >= 11 and d.chance() else None
    roi = np.float32([0] * kept + [0.125, -0.25] + [1] * kept + [0.75, 1])
    cropped = coordinates == "tf_crop_and_resize"
    policy = d.maybe(d.choice(["stretch", "not_larger", "not_smaller"])) if axes and sizes else None
    absent = np.float32([]) if d.opset < 13 else None
    y = d.op(
        "Resize",
        x,
        roi=roi if cropped else absent,
        scales=absent if sizes else scales,
        sizes=sizes,
        axes=axes,
        mode=mode,
        coordinate_transformation_mode=coordinates,
        nearest_mode=d.maybe(
            d.choice(["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
        ),
        cubic_coeff_a=d.maybe(-0.5),
        exclude_outside=d.flag() if mode == "cubic" else d.maybe(0),
        extrapolation_value=d.maybe(0.5),
        antialias=d.flag() if mode in ("linear", "cubic") else d.maybe(0),
        keep_aspect_ratio_policy=policy,
    )
    need(not cropped or (y.size and y.shape[2] != x.shape[2] and y.shape[3] != x.shape[3]))
    return y


@step()
def recurrent(d, x):
    need(x.rank == 3 and x.size and x.finite and x.is_float)
    op, gates = d.choice([("RNN", 1), ("GRU", 3), ("LSTM", 4)])
    direction, hidden = d.maybe(d.choice(["forward", "reverse", "bidirectional"])), d.randint(1, 4)
    ways, (steps, batch, depth) = 1 + (direction == "bidirectional"), x.shape
    names = ["HardSigmoid", "ScaledTanh", "ScaledTanh"][: {1: 1, 3: 2, 4: 3}[gates]] * ways
    activations = d.choice([None, names])

    def weights(*shape):
        return d.given(d.array((ways, *shape), x.dtype) / 4, fed=0.1)

    results = d.op(
        op,
        *(x, weights(gates * hidden, depth), weights(gates * hidden, hidden)),
        B=d.maybe(weights(2 * gates * hidden)),
        sequence_lens=d.maybe(np.int32(d.ints(batch, 0, steps))),
        initial_h=d.maybe(weights(batch, hidden)),
        initial_c=d.maybe(weights(batch, hidden)),
        P=d.maybe(weights(3 * hidden)),
        hidden_size=hidden,
        direction=direction,
        activations=activations,
        activation_alpha=activations and [0.25] * len(names),
        activation_beta=activations and [0.5] * len(names),
        clip=d.maybe(0.75),
        input_forget=d.flag(),
        linear_before_reset=d.flag(),
        layout=d.maybe(0),  # ONNX Runtime has no other
        outputs=3 if op == "LSTM" else 2,
    )
    return d.choice(results)


# Rearranging.


@step(5)
def transpose(d, x):
    return d.op("Transpose", x, perm=d.maybe(d.permutation(x.rank) or None), cost=MOVE)


@step(3)
def reshape(d, x):
    dims = list(x.shape)
    for _ in range(d.randint(1, 2)):
        at = d.randint(0, len(dims))
        if at + 1 < len(dims) and d.chance():
            dims[at : at + 2] = [dims[at] * dims[at + 1]]
        elif at < len(dims) and dims[at] and d.chance():
            part = d.choice([p for p in range(1, dims[at] + 1) if dims[at] % p == 0])
            dims[at : at + 1] = [part, dims[at] // part]
        elif len(dims) < 5:
            dims.insert(at, 1)
    allowzero = d.flag() if d.opset >= 14 else None
    if dims and x.size and d.chance():
        dims[d.randrange(len(dims))] = -1
    if x.rank and dims[:1] == [x.shape[0]] and not allowzero and d.chance():
        dims[0] = 0
    return d.op("Reshape", x, shape=dims, allowzero=allowzero, cost=MOVE)


@step(3)
def unit_axes(d, x):
    op = d.choice(["Flatten", "Squeeze", "Unsqueeze", "Identity", "Dropout"])
    arguments = {}
    if op == "Flatten":
        arguments = {"axis": d.maybe(d.randint(-x.rank * (d.opset >= 11), x.rank))}
    elif op == "Squeeze":
        units = [axis for axis in d.axes(x.rank) if x.shape[axis] == 1]
        arguments = {"axes": d.maybe(units or None)}
    elif op == "Unsqueeze":
        need(x.rank < 5)
        arguments = {"axes": [d.axis(x.rank + 1)]}
    elif op == "Dropout":
        ratio = np.float32(0.5) if d.opset >= 12 else 0.5
        arguments = {
            "ratio": d.maybe(ratio),
            "seed": d.maybe(1),
            "training_mode": d.maybe(d.given(np.False_, fed=0)),
        }
    return d.op(op, x, cost=MOVE, **arguments)


@step(2)
def concat(d, x):
    axis, parts = d.axis(x.rank), [x]
    for _ in range(d.randint(0, 2)):
        shape = list(x.shape)
        shape[axis] = d.choice([shape[axis], d.dim(), 0])
        parts.insert(d.randint(0, len(parts)), d.operand(shape, x.dtype))
    return d.op("Concat", *parts, axis=axis, cost=MOVE)


@step()
def split(d, x):
    axis, count = d.maybe(d.axis(x.rank)), d.randint(2, 3)
    length = x.shape[axis or 0]
    cuts = [0, *sorted(d.ints(count - 1, 0, length)), length]
    sizes = d.maybe(np.diff(cuts).tolist())
    arguments = {"axis": axis, "split": sizes, "num_outputs": None if sizes else count}
    return d.choice(d.op("Split", x, outputs=count, cost=MOVE, **arguments))


@step(3)
def slice_(d, x):
    axes = d.maybe(d.axes(x.rank))
    count = len(axes) if axes else d.randint(1, x.rank)
    steps = d.maybe([d.choice([1, 1, 2, -1, -2]) for _ in range(count)]) if d.opset >= 10 else None
    starts, ends = [], []
    for step in steps or [1] * count:
        near, far = d.choice([0, 0, 0, 1, -3, -99]), d.choice([99, 2**63 - 1, -1, 3, 2])
        starts.append(near if step > 0 else far)
        ends.append(far if step > 0 else near)
    return d.op("Slice", x, starts=starts, ends=ends, axes=axes, steps=steps, cost=MOVE)


@step(3)
def pad(d, x):
    need(x.rank)
    mode = d.maybe(d.choice(["constant", "reflect", "edge"] + ["wrap"] * (d.opset >= 19)))
    axes = d.maybe(d.axes(x.rank)) if d.opset >= 18 else None
    dims = [x.shape[axis] for axis in axes or range(x.rank)] * 2
    if mode in (None, "constant"):
        pads = [d.choice([0, 0, 1, 2, -1 if dim > 1 else 0]) for dim in dims]
    else:
        pads = [d.randint(0, max(0, min(dim - 1, 2))) for dim in dims]
    fill = {"value": d.maybe(0.5), "constant_value": d.maybe(d.array((), x.dtype))}
    return d.op("Pad", x, pads=pads, axes=axes, mode=mode, cost=MOVE, **fill)


@step()
def repeat(d, x):
    need(x.size < 500)
    if d.chance():
        return d.op("Expand", x, shape=list(d.compatible(x.shape)), cost=MOVE)
    return d.op("Tile", x, repeats=d.ints(x.rank, 0 if d.with_empties else 1, 2), cost=MOVE)


def indices(d, shape, length, dtype=np.int64):
    need(length)
    return np.array(d.numbers.integers(-length * (d.opset >= 11), length, shape), dtype)


@step(2)
def gather(d, x):
    axis = d.maybe(d.axis(x.rank))
    length, dtype = x.shape[axis or 0], d.choice([np.int32, np.int64])
    op = d.choice(["Gather", "Gather", "GatherElements", "GatherND", "Compress"])
    if op == "Compress":
        return d.op(op, x, d.fresh((length,), bool), axis=axis, cost=MOVE)
    if op == "GatherND":
        batch = d.randrange(x.rank) if d.opset >= 12 else 0
        chosen = indices(d, (*x.shape[:batch], d.dim(), 1), x.shape[batch])
        chosen = chosen.astype(dtype) if d.opset >= 29 else chosen
        return d.op(op, x, indices=chosen, batch_dims=batch or None, cost=MOVE)
    shape = (
        d.dims(d.randint(0, 2)) if op == "Gather" else [d.choice([n, min(n, 1)]) for n in x.shape]
    )
    return d.op(op, x, indices=indices(d, shape, length, dtype), axis=axis, cost=MOVE)


@step()
def scatter(d, x):
    need(x.rank and x.size and x.finite)
    reduction = d.maybe(d.choice(["none", "add", "mul"] + ["max", "min"] * (d.opset >= 18)))
    if d.chance():
        rows = d.sample(range(x.shape[0]), d.randint(1, x.shape[0]))
        updates = d.fresh((len(rows), *x.shape[1:]), x.dtype)
        chosen = d.parameter([[row] for row in rows])
        return d.op("ScatterND", x, chosen, updates, reduction=reduction, cost=PRODUCT)
    axis = d.maybe(d.axis(x.rank))
    shape = list(x.shape)
    shape[axis or 0] = 1
    chosen, updates = d.parameter(indices(d, shape, x.shape[axis or 0])), d.fresh(shape, x.dtype)
    return d.op("ScatterElements", x, chosen, updates, axis=axis, reduction=reduction, cost=PRODUCT)


@step()
def blocks(d, x):
    need(x.rank == 4)
    mode = d.maybe(d.choice(["DCR", "CRD"]))
    if x.shape[1] % 4 == 0:
        return d.op("DepthToSpace", x, blocksize=2, mode=mode, cost=MOVE)
    need(x.shape[2] % 2 == 0 and x.shape[3] % 2 == 0)
    return d.op("SpaceToDepth", x, blocksize=2, mode=mode, cost=MOVE)


@step()
def matrices(d, x):
    need(x.rank >= 2)
    if d.chance():
        return d.op("Trilu", x, k=d.maybe(d.randint(-3, 3)), upper=d.flag(), cost=MOVE)
    time = d.randint(0, 1)
    lengths = d.parameter(d.ints(x.shape[1 - time], min(1, x.shape[time]), x.shape[time]))
    return d.op("ReverseSequence", x, lengths, time_axis=time, batch_axis=1 - time, cost=MOVE)


@step()
def search(d, x):
    need(x.exact and x.finite and x.rank)
    if d.chance():
        return d.op("NonZero", x)
    axis = d.maybe(d.axis(x.rank))
    return d.choice(d.op("Unique", x, axis=axis, sorted=d.flag(), outputs=4, cost=SUM))


@step()
def one_hot(d, x):
    need(x.dtype == np.int64 and x.rank < 4)
    values = d.fresh((2,), d.choice([np.float32, np.int64]))
    axis = d.maybe(d.axis(x.rank + 1))
    return d.op("OneHot", x, d.parameter(d.randint(1, 5)), values, axis=axis, cost=MOVE)


@step()
def describe(d, x):
    if d.chance(0.2):
        return d.op("Size", x)
    return d.op("Shape", x, start=d.maybe(d.randint(-3, 3)), end=d.maybe(d.randint(-3, 5)))
