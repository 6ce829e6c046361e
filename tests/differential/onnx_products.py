"""Steps of products, windows and recurrent layers."""

import numpy as np
from onnx_draft import PRODUCT, SUM
from onnx_steps import Steps
from unfit import need

STEPS = Steps()


@STEPS.add(5)
def matmul(d, x):
    need(x.rank)
    on_left = d.chance(0.7)
    depth = x.shape[-1 if on_left or x.rank == 1 else -2]
    batch = d.compatible(x.shape[:-2]) if d.chance(0.4) else ()
    matrix = (depth, d.dim()) if on_left else (d.dim(), depth)
    other = d.operand((depth,) if d.chance(0.25) else batch + matrix, x.dtype)
    return d.op("MatMul", *((x, other) if on_left else (other, x)), cost=PRODUCT)


@STEPS.add(2)
def gemm(d, x):
    need(x.rank == 2)
    flip_a, flip_b, columns = d.flag(), d.flag(), d.dim()
    rows, depth = x.shape[::-1] if flip_a else x.shape
    b = d.operand((columns, depth) if flip_b else (depth, columns), x.dtype)
    c = d.maybe(d.fresh(d.narrower((rows, columns)), x.dtype))
    alpha, beta = (d.maybe(d.choice([1.0, 0.5, -2.0, 0.0])) for _ in range(2))
    return d.op("Gemm", x, b, c, alpha=alpha, beta=beta, transA=flip_a, transB=flip_b)


@STEPS.add()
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


@STEPS.add(5)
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


@STEPS.add(2)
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


@STEPS.add(4)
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


@STEPS.add()
def global_pool(d, x):
    need(x.rank >= 3)
    op = d.choice(["GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"])
    need(op != "GlobalMaxPool" or x.finite)
    return d.op(op, x, p=d.maybe(d.randint(1, 3)), finite=x.size > 0)


@STEPS.add(3)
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


@STEPS.add()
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
