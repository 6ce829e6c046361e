"""Steps for the ops that opset 29 adds or changes, drawing every attribute in their schemas.

ONNX Runtime lacks that opset, so the peer is ONNX's reference, and a few plain steps join them.
"""

import numpy as np
import onnx
from onnx.reference.ops import op_dequantize_packed
from onnx_draft import FRESH, MOVE, PREVIEW, Value, element_type
from onnx_elementwise import arithmetic, signs
from onnx_rearranging import gather, indices, transpose
from onnx_steps import Steps
from unfit import need

STEPS = Steps([arithmetic, gather, transpose, signs])

# The elements and the bytes of a block, for the formats without a codebook.
GGUF_FORMATS = {
    name: op_dequantize_packed.GGUF_BLOCK_SIZES[number]
    for name, number in op_dequantize_packed.GGUF_FORMATS.items()
    if not name.startswith(("gguf:iq1", "gguf:iq2", "gguf:iq3"))
}


def need_floats(x):
    """The reference rounds float16 at every step."""
    need(x.is_float and x.finite and x.dtype != np.float16)


@STEPS.add()
def near_zero(d, x):
    need(x.is_float and x.headroom == FRESH)
    return d.op(d.choice(["Expm1", "Log1p"]), x, finite=False)


@STEPS.add()
def gated(d, x):
    need_floats(x)
    other = d.fresh(x.shape, x.dtype)
    if d.chance():
        return d.op("SwiGLU", x, other, alpha=d.maybe(d.uniform(0.1, 2)))
    return d.op("GeGLU", x, other, approximate=d.maybe(d.choice(["none", "tanh"])))


@STEPS.add()
def log_cum_sum_exp(d, x):
    return d.op("LogCumSumExp", x, axis=d.maybe(d.axis(x.rank)))


@STEPS.add()
def mean_variance(d, x):
    need_floats(x)
    need(x.size)
    return d.op("MeanVarianceNormalization", x, axes=d.axes(x.rank), epsilon=d.uniform(0.1, 1))


@STEPS.add()
def window(d, x):
    need_floats(x)
    need(x.rank and x.shape[-1] > 1)
    weights = d.op(
        "HammingWindow",
        d.given(np.int64(x.shape[-1])),
        alpha=d.maybe(0.6),
        beta=d.maybe(0.3),
        periodic=d.flag(),
        output_datatype=element_type(x.dtype),
    )
    return d.op("Mul", x, weights)


@STEPS.add()
def gemm(d, x):
    need_floats(x)
    need(x.rank)
    flip_a, flip_b, columns = d.flag(), d.flag(), d.dim()
    *rows, depth = (*x.shape[:-2], *x.shape[:-3:-1]) if flip_a else x.shape
    b = d.fresh((columns, depth) if flip_b else (depth, columns), x.dtype)
    c = d.maybe(d.fresh(d.narrower((*rows, columns)), x.dtype))
    alpha, beta = (d.maybe(d.choice([1.0, 0.5, -2.0, 0.0])) for _ in range(2))
    return d.op("Gemm", x, b, c, alpha=alpha, beta=beta, transA=flip_a, transB=flip_b)


@STEPS.add()
def grouped_matmul(d, x):
    need_floats(x)
    need(x.rank == 2)
    groups, columns, flip = d.randint(1, 4), d.dim(), d.flag()
    weights = d.fresh((groups, *(x.shape[1], columns)[:: -1 if flip else 1]), x.dtype)
    choices = d.numbers.integers(0, groups, (x.shape[0], d.randint(1, 3)))
    bias = d.maybe(d.fresh((groups, columns), x.dtype))
    return d.op("GroupedMatMul", x, weights, d.given(choices), bias, transB=flip)


@STEPS.add()
def causal_conv(d, x):
    need_floats(x)
    need(x.rank == 3 and all(x.shape[:2]))
    (batch, channels, _), taps, dilation = x.shape, d.randint(1, 4), d.maybe(d.randint(1, 3))
    results = d.op(
        "CausalConvWithState",
        *(x, d.fresh((channels, 1, taps), x.dtype)),
        bias=d.maybe(d.fresh((channels,), x.dtype)),
        past_state=d.maybe(d.fresh((batch, channels, (taps - 1) * (dilation or 1)), x.dtype)),
        dilation=dilation,
        activation=d.maybe(d.choice(["none", "silu", "swish"])),
        outputs=2,
    )
    return d.choice(results)


@STEPS.add()
def linear_attention(d, x):
    need_floats(x)
    need(x.rank == 3 and x.shape[2])
    batch, times, width = x.shape
    queries = d.choice([h for h in range(1, width + 1) if width % h == 0])
    keys = d.choice([h for h in range(1, queries + 1) if queries % h == 0])
    values = d.maybe(keys * d.randint(0, 2)) if keys == queries else None
    heads, rows, columns = values or keys, width // queries, d.choice([1, 3, 8, 17])
    rule = d.maybe(d.choice(["linear", "gated", "delta", "gated_delta"]))
    parts = (rule or "gated_delta").split("_")

    def small(*widths):
        return d.given(d.array((batch, times, d.choice(widths)), x.dtype) / 4)

    results = d.op(
        "LinearAttention",
        *(x, small(keys * rows), small(heads * columns)),
        past_state=d.maybe(d.fresh((batch, heads, rows, columns), x.dtype)),
        decay=small(heads, heads * rows) if "gated" in parts else None,
        beta=small(1, heads) if "delta" in parts else None,
        q_num_heads=queries,
        kv_num_heads=keys,
        v_num_heads=values,
        update_rule=rule,
        scale=d.maybe(d.choice([0.0, 0.5])),
        chunk_size=d.maybe(4),
        outputs=d.randint(2, 3),
    )
    return d.choice(results)


@STEPS.add()
def flex_attention(d, x):
    need_floats(x)
    need(x.rank == 4 and x.size)
    batch, heads, _, depth = x.shape
    shared = batch, d.choice([h for h in range(1, heads + 1) if heads % h == 0]), d.randint(1, 5)
    keys, values = (d.fresh((*shared, width), x.dtype) for width in (depth, d.randint(1, 9)))
    precision = d.maybe(onnx.TensorProto.DOUBLE)
    kind = "double" if precision or x.dtype == np.float64 else "float"

    def modifier(op):
        a, b = d.new_name(), d.new_name()
        text = f"m ({kind}[?, ?, ?, ?] {a}) => ({kind}[?, ?, ?, ?] {b}) {{ {b} = {op} ({a}) }}"
        return d.maybe(onnx.parser.parse_graph(text))

    y = Value(d.new_name(), x.dtype, (*x.shape[:3], values.shape[3]), headroom=-1)
    node = onnx.helper.make_node(
        "FlexAttention",
        [x.name, keys.name, values.name],
        [y.name],
        domain=PREVIEW,
        scale=d.maybe(0.25),
        softmax_precision=precision,
        score_mod=modifier("Tanh"),
        prob_mod=modifier("Neg"),
    )
    d.nodes.append(node)
    d.values.append(y)
    d.dtypes.add(y.dtype)
    return y


@STEPS.add()
def scatter_mean(d, x):
    need(x.rank and x.size and x.dtype != bool)
    dtype = d.choice([np.int32, np.int64])
    if d.chance():
        chosen = indices(d, (d.dim(), 1), x.shape[0], dtype)
        updates = d.operand((len(chosen), *x.shape[1:]), x.dtype)
        return d.op("ScatterND", x, d.given(chosen), updates, reduction="mean")
    axis, shape = d.maybe(d.axis(x.rank)), list(x.shape)
    shape[axis or 0] = d.randint(1, 4)
    chosen = d.given(indices(d, shape, x.shape[axis or 0], dtype))
    updates = d.operand(shape, x.dtype)
    return d.op("ScatterElements", x, chosen, updates, axis=axis, reduction="mean")


@STEPS.add()
def codes(d, x):
    need(x.dtype == np.uint8 and x.rank)
    bits = d.maybe(d.randint(1, 8))
    radix, group = (None, None) if bits else (d.choice([2, 3, 10, 255]), d.randint(1, 7))
    limit = d.given(np.uint8(min(radix or 1 << bits, 255)), fed=0)
    layout = {"axis": d.maybe(d.axis(x.rank)), "bits": bits, "radix": radix, "group_size": group}
    words = d.maybe(element_type(d.choice([np.uint8, np.uint32])))
    packed = d.op("Pack", d.op("Mod", x, limit, fmod=0), output_type=words, **layout)
    if d.chance():
        return packed
    count = np.int64(x.shape[-1 if layout["axis"] is None else layout["axis"]])
    return d.op("Unpack", packed, d.given(count), cost=MOVE, **layout)


@STEPS.add()
def gguf(d, x):
    need_floats(x)
    name = d.choice(list(GGUF_FORMATS))
    elements, size = GGUF_FORMATS[name]
    rows = d.dim()
    # No byte reaches 60, so that every scale is finite.
    blocks = d.given(d.numbers.integers(0, 60, rows * size, np.uint8))
    dtype = d.maybe(element_type(x.dtype))
    layout = {"format": name, "shape": [rows, elements]}
    return d.op("DequantizePacked", blocks, output_dtype=dtype, **layout)
