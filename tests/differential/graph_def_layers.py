"""Steps that apply one product, window, normalisation or image op to a value."""

import numpy as np
from graph_def_draft import tf
from unfit import need

STEPS = []


def step(function):
    STEPS.extend([function] * 2)
    return function


@step
def matmul(d, x):
    need(x.rank >= 2)
    flips = d.chance(0.3), d.chance(0.3)
    left = d.chance(0.8)
    inner = x.shape[-1 - flips[0]] if left else x.shape[-2 + flips[1]]
    matrix = (inner, d.dim()) if left != flips[left] else (d.dim(), inner)
    op = "MatMul" if x.rank == 2 and d.chance(0.8) else d.one("BatchMatMulV2 BatchMatMulV3")
    batch = () if op == "MatMul" else d.compatible(x.shape[:-2])
    if batch == x.shape[:-2] and d.chance(0.2):
        op = "BatchMatMul"
    other = d.fresh(batch + matrix, x.dtype)
    names = "transpose_a", "transpose_b", "adj_x", "adj_y"
    attrs = dict(zip(names, flips * 2, strict=True))
    return d.op(op, *((x, other) if left else (other, x)), Tout=x.dtype, **attrs)


@step
def einsum(d, x):
    own = "abcde"[: x.rank]
    need(len(own) == x.rank)
    sizes = dict(zip(own + "yz", x.shape + d.dims(2), strict=True))
    other = "".join(d.choices(list(sizes), k=d.randint(0, 3)))
    letters = sorted(set(own + other))
    result = "".join(d.sample(letters, d.randint(0, len(letters))))
    if d.chance(0.3) and "a" in own and "a" not in other:
        own, result = own.replace("a", "..."), "..." + result.replace("a", "")
    operand = d.fresh([sizes[letter] for letter in other], x.dtype)
    return d.op("Einsum", (x, operand), equation=f"{own},{other}->{result}")


@step
def determinant(d, x):
    size = d.randint(0, 4)
    return d.op("MatrixDeterminant", d.fresh((*x.shape[:2], size, size), x.dtype))


@step
def solve(d, x):
    need(x.is_float and x.rank >= 2 and np.isfinite(x.array).all())
    op = d.one("""MatrixInverse MatrixSolve MatrixTriangularSolve MatrixSolveLs Cholesky Lu
        LogMatrixDeterminant""")
    rows = x.shape[-2]
    columns = d.dim() if op == "MatrixSolveLs" else rows
    batch = d.compatible(x.shape[:-2]) if op == "MatrixTriangularSolve" else x.shape[:-2]
    # A heavy diagonal keeps the errors small, and the pivots free of ties. An input would lose it
    # when resized.
    a = d.array((*batch, rows, columns), x.dtype)
    a = d.given(a + (4 * max(rows, columns) * np.eye(rows, columns)).astype(a.dtype), fed=0)
    if op == "MatrixSolveLs":
        need(rows > 0)  # TensorFlow leaves the solution of no equations unset
        return d.op(op, a, x, np.float64(d.choice([0, 0.5])))
    return d.op(op, a, x) if "Solve" in op else d.op(op, a)


def window(d, rank, explicit=True):
    def spatial(choices):
        return [1, *d.choices(choices, k=rank - 2), 1]

    padding = d.one("SAME VALID EXPLICIT" if explicit and rank == 4 else "SAME VALID")
    return {
        "strides": spatial([1, 1, 1, 2, 3]),
        "dilations": spatial([1, 1, 2] if rank == 4 and d.chance(0.3) else [1]),
        "ksize": spatial([1, 2, 3, 3]),
        "padding": padding,
        "explicit_paddings": [0, 0, *d.ints(4, 0, 2), 0, 0] if padding == "EXPLICIT" else [],
        "data_format": "NHWC" if rank == 4 else "NDHWC",
    }


def in_layout(d, first, op, image, *inputs, **attrs):
    if "3D" in op and attrs["padding"] == "SAME":
        # With wider strides, TensorFlow places the windows differently with oneDNN and without.
        sizes = attrs["ksize"][1:4] if op.endswith("Pool3D") else inputs[1].shape[:3]
        need(all(s <= k + 1 for s, k in zip(attrs["strides"][1:4], sizes, strict=True)))
    return d.channels_first(op, image, *inputs, **attrs) if first else d.op(op, *inputs, **attrs)


@step
def convolve(d, x, first=None, **fixed):
    need(x.rank in (4, 5))
    first = d.chance(0.2) if first is None else first
    attrs = window(d, x.rank) | fixed
    channels = x.shape[1 if first else -1]
    op, inner = "Conv2D" if x.rank == 4 else "Conv3D", (channels, d.dim())
    if x.rank == 4 and d.chance(0.3):
        op, inner = "DepthwiseConv2dNative", (channels, d.randint(1, 2))
        # TensorFlow's kernel takes neither dilations nor unequal strides.
        attrs |= {"strides": [1, *attrs["strides"][1:2] * 2, 1], "dilations": [1] * 4}
    elif x.rank == 4 and channels % 2 == 0 and d.chance(0.2):
        inner = channels // 2, 2 * d.dim()
    weights = d.fresh((*attrs["ksize"][1:-1], *inner), x.dtype, fed=0.15)
    return in_layout(d, first, op, 0, x, weights, **attrs)


@step
def convolve_back(d, x):
    y = convolve(d, x, first=False)
    forward = d.nodes[-1]
    attrs = {name: list(value.list.i) for name, value in forward.attr.items()}
    weights = next(node for node in d.nodes if node.name == forward.input[1].split(":")[0])
    shape = d.feeds[weights.name].shape if weights.name in d.feeds else None
    shape = shape or [dim.size for dim in weights.attr["value"].tensor.tensor_shape.dim]
    first = d.chance(0.2)
    if first:
        y = d.op("Transpose", y, [0, y.rank - 1, *range(1, y.rank - 1)])
    op = forward.op + "BackpropInput" + "V2" * (x.rank == 5)
    attrs = {
        "strides": attrs["strides"],
        "dilations": attrs.get("dilations", [1] * x.rank),
        "explicit_paddings": attrs.get("explicit_paddings", []),
        "padding": forward.attr["padding"].s,
        "data_format": "NHWC" if x.rank == 4 else "NDHWC",
    }
    return in_layout(d, first, op, 2, np.int32(x.shape), d.fresh(shape, x.dtype), y, **attrs)


@step
def pool(d, x):
    need(x.rank in (4, 5))
    op = d.one("MaxPool AvgPool") + "3D" * (x.rank == 5)
    attrs = window(d, x.rank, explicit=op == "MaxPool")
    # In a window with no finite value, the lowest one is that of float32 or of the tensor's dtype,
    # as each of TensorFlow's kernels has it.
    need(x.dtype == tf.float32 or not x.is_float or np.all(x.array > -np.inf))
    if op == "MaxPool" and attrs["padding"] != "EXPLICIT" and d.chance():
        if d.chance():
            return d.op("MaxPoolWithArgmax", x, **attrs)
        return d.op(
            "MaxPoolV2", x, *(d.given(np.int32(attrs[k]), 0) for k in ("ksize", "strides")), **attrs
        )
    return in_layout(d, d.chance(0.2), op, 0, x, **attrs)


@step
def bias(d, x):
    need(x.rank >= 2)
    layout = d.one("NHWC NHWC NCHW")
    channels = x.shape[1 if layout == "NCHW" else -1]
    op = "BiasAddV1" if layout == "NHWC" and d.chance(0.1) else "BiasAdd"
    return d.op(op, x, d.operand([channels], x.dtype), data_format=layout)


@step
def batch_norm(d, x):
    need(x.rank in (4, 5) and x.size > 0)
    layout = d.one("NHWC NHWC NCHW" if x.rank == 4 else "NDHWC NCDHW")
    shape = [x.shape[1 if layout.startswith("NC") else -1]]
    outputs = d.op(
        "FusedBatchNorm" + (d.choice(["", "V2", "V3"]) if x.rank == 4 else "V3"),
        x,
        *(d.fresh(shape, tf.float32, fed=0.1) for _ in range(3)),
        d.positive(shape, tf.float32),
        epsilon=d.choice([1e-4, 1e-3, 0.5]),
        exponential_avg_factor=d.choice([1.0, 0.25]),
        data_format=layout,
        is_training=d.chance(0.2),
    )
    del d.values[3 - len(outputs) :]  # the rest are scratch space
    return outputs[:3] if d.chance(0.3) else outputs[0]


@step
def local_response(d, x):
    need(x.is_float and np.isfinite(x.array).all())  # TensorFlow's running sum spreads NaN
    numbers = {name: d.choice([0.5, 0.75, 1.0, 2.0]) for name in ("bias", "alpha", "beta")}
    return d.op("LRN", x, depth_radius=d.randint(0, 5), **numbers)


@step
def exchange(d, x):
    if d.chance():
        return d.op(d.one("DepthToSpace SpaceToDepth"), x, block_size=d.randint(2, 3))
    need(x.rank >= 2)
    block = d.ints(d.randint(1, x.rank - 1), 1, 3)
    if d.chance():
        return d.op("BatchToSpaceND", x, block, d.indices((len(block), 2), 2))
    pads = [[1, -(size + 1) % n] for size, n in zip(x.shape[1:], block, strict=False)]
    return d.op("SpaceToBatchND", x, block, pads)


@step
def patches(d, x):
    need(x.rank in (4, 5))
    attrs = window(d, x.rank, explicit=False)
    op = "ExtractImagePatches" if x.rank == 4 else "ExtractVolumePatches"
    return d.op(op, x, ksizes=attrs["ksize"], rates=attrs["dilations"], **attrs)


@step
def resize(d, x):
    # Whether a pixel of weight zero spreads its NaN is left open.
    need(x.rank == 4 and x.dtype != tf.string and np.isfinite(x.array).all())
    size = d.ints(2, 1, 9)
    op = d.one("NearestNeighbor Bilinear Bicubic Area Crop Scale")
    if op == "Crop":
        boxes = np.float32(d.numbers.integers(-2, 11, (d.randint(0, 3), 4)) / 8)
        # Eighths keep the positions exact, so that none is on an edge by a rounding error.
        size = d.choices([1, 2, 3, 5, 9], k=2)
        images = d.indices(boxes.shape[:1], x.shape[0])
        return d.op("CropAndResize", x, boxes, images, size, extrapolation_value=d.choice([0, 1.5]))
    if op == "Scale":
        kernels = "box triangle keyscubic mitchellcubic gaussian lanczos1 lanczos3 lanczos5"
        scale, shift = np.float32(d.choices([0.25, 0.5, 1, 2], k=2)), d.array([2], "float32")
        return d.op("ScaleAndTranslate", x, size, scale, shift, kernel_type=d.one(kernels))
    return d.op("Resize" + op, x, size)


@step
def recolor(d, x):
    need(x.dtype.is_floating and np.isfinite(x.array).all())
    op = d.one("RGBToHSV HSVToRGB AdjustHue AdjustSaturation AdjustContrastv2")
    amount = np.float32(d.choice([-0.375, 0, 0.25, 1]))
    if op == "AdjustContrastv2":
        return d.op(op, x, amount)
    colors = d.given(np.asarray(abs(d.array((*x.shape, 3), x.dtype)) / 4))
    return d.op(op, colors, amount) if op.startswith("Adjust") else d.op(op, colors)


@step
def warp(d, x):
    need(x.rank == 4 and x.dtype != tf.string and np.isfinite(x.array).all())
    transforms = d.array((d.choice([1, x.shape[0]]), 8), "float32")
    transforms[:, 6:] *= d.choice([0, 0.125])
    fill = [np.float32(d.randint(0, 3))] * d.chance()
    return d.op(
        "ImageProjectiveTransformV" + "23"[len(fill)],
        *(x, transforms, d.ints(2, 1, 9), *fill),
        interpolation=d.one("NEAREST BILINEAR"),
        fill_mode=d.one("CONSTANT REFLECT WRAP NEAREST"),
    )


@step
def fake_quantize(d, x):
    low, high = d.choice([(-6, 6), (0, 1), (-1, 0), (0.5, 2), (-2, -0.5), (-0.3, 1.7)])
    bits = {"num_bits": d.choice([2, 4, 8, 16])}
    if d.chance():
        return d.op("FakeQuantWithMinMaxArgs", x, min=low, max=high, **bits)
    shape = x.shape[-1:] if d.chance() else ()
    op = "FakeQuantWithMinMaxVars" + "PerChannel" * len(shape)
    return d.op(op, x, *(np.full(shape, bound, np.float32) for bound in (low, high)), **bits)
