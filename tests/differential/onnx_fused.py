#!/usr/bin/env python3
"""Compares Sluice with ONNX Runtime on random nodes of the kinds that the latter's tools write."""

import sys

import harness
import numpy as np
import onnx
from numpy import float32, int32
from onnx import helper
from onnx_draft import Draft
from onnx_graphs import ask_peer
from onnx_steps import Steps

STEPS = Steps()


def floats(d, *shape):
    return d.array(shape, float32)


def codes(d, dtype, *shape):
    """Small enough that no CPU's 8-bit products saturate in the peer."""
    low = -60 if dtype == np.int8 else 0
    return np.asarray(d.numbers.integers(low, low + 120, shape), dtype)


def powers_of_two(d, *shape):
    """Scales with which both runtimes round alike."""
    return np.asarray(0.5 ** d.numbers.integers(4, 7, shape), float32)


def byte_type(d):
    return d.choice([np.uint8, np.int8])


def node(d, op, *arrays, outputs=1, fed=0.6, **attributes):
    """Adds a node whose first input is fed, and returns its outputs. None leaves anything out."""
    inputs = [
        "" if array is None else d.given(array, fed=fed if i else 1).name
        for i, array in enumerate(arrays)
    ]
    names = [d.new_name() for _ in range(outputs)]
    domain = "" if op == "SimplifiedLayerNormalization" else "com.microsoft"
    d.nodes.append(helper.make_node(op, inputs, names, domain=domain, **attributes))
    return names


# Products.


@STEPS.add()
def fused_gemm(d):
    rows, depth, columns = d.dims(3)
    a, b = floats(d, rows, depth), floats(d, depth, columns)
    flip_a, flip_b = d.flag(), d.flag()
    plain = "Relu Sigmoid Softplus Softsign Tanh"
    tuned = "Celu Elu HardSigmoid LeakyRelu ParametricSoftplus ScaledTanh Selu ThresholdedRelu"
    return node(
        d,
        "FusedGemm",
        a.T if flip_a else a,
        b.T if flip_b else b,
        d.maybe(floats(d, *d.narrower((rows, columns)))),
        transA=flip_a,
        transB=flip_b,
        alpha=d.maybe(0.5),
        beta=d.maybe(-2.0),
        activation=d.choice(f"{plain} {tuned}".split()),
        **{f"activation_{name}": d.uniform(0.1, 2) for name in ("alpha", "beta", "gamma")},
    )


@STEPS.add()
def fused_matmul(d):
    op = d.choice(["FusedMatMul"] * 4 + ["TransposeMatMul"])
    batch, (rows, depth, columns) = d.ints(d.randint(1, 3), 1, 3), d.dims(3)
    operands, attributes = [], {"alpha": d.maybe(0.25)}
    for side, matrix in (("A", (rows, depth)), ("B", (depth, columns))):
        x = floats(d, *(1 if d.chance(0.2) else size for size in batch), *matrix)
        attributes[f"trans{side}"] = flip = d.flag()
        x = x.swapaxes(-1, -2) if flip else x
        attributes[f"transBatch{side}"] = flip = d.flag() if op == "FusedMatMul" else None
        operands.append(np.moveaxis(x, -2, 0) if flip else x)
    return node(d, op, *(x.copy() for x in operands), **attributes)


@STEPS.add()
def codebook_matmul(d):
    depth, columns, block = d.randint(1, 40), d.randint(1, 9), d.choice([16, 32, 64])
    return node(
        d,
        "MatMulBnb4",
        floats(d, *d.ints(d.randint(0, 2), 1, 3), depth),
        d.numbers.integers(0, 256, (depth * columns + 1) // 2, np.uint8),
        floats(d, -(-depth * columns // block)),
        K=depth,
        N=columns,
        block_size=block,
        quant_type=d.randint(0, 1),
        transB=d.maybe(1),
        training_mode=d.flag(),
        fed=0,
    )


@STEPS.add()
def regrouped_matmul(d):
    """ONNX Runtime has g_idx only for 4 bits, and then skips packed zero points."""
    depth, columns = d.randint(1, 6) * 8, d.randint(1, 5)
    blocks, groups = -(-depth // 16), np.arange(depth, dtype=int32) // 16
    return node(
        d,
        "MatMulNBits",
        floats(d, d.dim(), depth),
        d.numbers.integers(0, 256, (columns, blocks, 8), np.uint8),
        floats(d, columns, blocks),
        d.maybe(floats(d, columns, blocks)),
        d.choice([groups, d.numbers.permutation(groups)]),
        d.maybe(floats(d, columns)),
        K=depth,
        N=columns,
        bits=4,
        block_size=16,
        accuracy_level=d.choice([None, 4]),
        fed=0,
    )


# Normalisations.


@STEPS.add()
def skip_normalization(d):
    batch, steps, width = d.randint(1, 3), d.randint(1, 4), d.choice([4, 8, 17])
    shape = d.choice([(batch, steps, width), (steps, width)])
    skip = d.choice([shape, shape[-2:], (1, *shape[1:]) if len(shape) == 3 else shape])
    op, extras = d.choice([("SkipLayerNormalization", 2), ("SkipSimplifiedLayerNormalization", 1)])
    d.resizable = False  # ONNX Runtime does not check that the skip fits the batch
    rest = [d.maybe(floats(d, width)) for _ in range(extras)]
    inputs = floats(d, *shape), floats(d, *skip), floats(d, width), *rest
    return node(d, op, *inputs, outputs=d.randint(1, 4), epsilon=d.maybe(0.25))


@STEPS.add()
def simplified_normalization(d):
    shape = d.ints(d.randint(1, 4), 2, 4)
    axis = d.randrange(-len(shape), len(shape))
    inputs = floats(d, *shape), floats(d, *shape[axis:])
    return node(d, "SimplifiedLayerNormalization", *inputs, outputs=2, axis=axis, epsilon=0.25)


@STEPS.add()
def quantized_embedding(d):
    shape, width, dtype = d.ints(2, 1, 4), d.choice([4, 9]), byte_type(d)
    segmented = d.chance()

    def per_table(make):
        shapes = [(7, width), (12, width), (2, width) if segmented else None, (width,), (width,)]
        return [shape and make(shape) for shape in shapes]

    return node(
        d,
        "QEmbedLayerNormalization",
        d.numbers.integers(0, 7, shape, int32),
        d.numbers.integers(0, 2, shape, int32) if segmented else None,
        *per_table(lambda shape: codes(d, dtype, *shape)),
        d.maybe(d.numbers.integers(0, 2, shape, int32)),
        *per_table(lambda _: powers_of_two(d)),
        *per_table(lambda _: codes(d, dtype)),
        outputs=2,
        fed=0,  # ONNX Runtime must know the sizes of the tables
        epsilon=d.maybe(0.25),
    )


# Images.


def window(d, axes):
    padded = d.chance()
    return {
        "kernel_shape": d.ints(axes, 2, 3),
        "strides": d.maybe(d.ints(axes, 1, 2)),
        "dilations": d.maybe(d.ints(axes, 1, 2)) if padded else None,
        "pads": d.ints(2 * axes, 0, 1) if padded else None,
        "auto_pad": None if padded else d.choice(["VALID", "SAME_UPPER", "SAME_LOWER"]),
    }


@STEPS.add()
def fused_convolution(d):
    axes, groups, batch = d.randint(1, 3), d.randint(1, 2), d.randint(1, 2)
    inputs, outputs, attributes = d.randint(1, 3), groups * d.randint(1, 3), window(d, axes)
    space = d.ints(axes, 5, 6)
    keeps_size = "SAME" in (attributes["auto_pad"] or "") and not attributes["strides"]
    counts = {"Relu": 0, "Tanh": 0, "Sigmoid": 0, "HardSwish": 0}
    counts |= {"LeakyRelu": 1, "Clip": 2, "HardSigmoid": 2}
    activation = d.choice([None, *counts])
    parameters = sorted(d.uniform(-1, 1) for _ in range(counts.get(activation, 0)))
    return node(
        d,
        "FusedConv",
        floats(d, batch, groups * inputs, *space),
        floats(d, outputs, inputs, *attributes["kernel_shape"]),
        d.maybe(floats(d, outputs)),
        floats(d, batch, outputs, *space) if keeps_size else None,
        group=groups,
        activation=activation,
        activation_params=parameters or None,
        **attributes,
    )


@STEPS.add()
def quantized_convolution(d):
    axes, groups, dtype, last = d.randint(1, 3), d.randint(1, 2), byte_type(d), d.flag()
    inputs, outputs, attributes = d.randint(1, 3), groups * d.randint(1, 3), window(d, axes)
    image = codes(d, dtype, d.randint(1, 2), groups * inputs, *d.ints(axes, 5, 6))
    each = d.choice([(), (outputs,)])
    return node(
        d,
        "QLinearConv",
        *(np.moveaxis(image, 1, -1).copy() if last else image, powers_of_two(d), codes(d, dtype)),
        codes(d, np.int8, outputs, inputs, *attributes["kernel_shape"]),
        *(powers_of_two(d, *each), np.zeros(each, np.int8), float32(0.25), codes(d, dtype)),
        d.maybe(d.array((outputs,), int32) * 50),
        group=groups,
        channels_last=last,
        **attributes,
    )


@STEPS.add()
def quantized_pool(d):
    axes = d.randint(1, 3)
    image = codes(d, byte_type(d), d.randint(1, 2), *d.ints(axes, 5, 7), d.dim())
    attributes = window(d, axes)
    rounds_up = d.flag() if attributes["pads"] else None
    return node(d, "NhwcMaxPool", image, ceil_mode=rounds_up, **attributes)


@STEPS.add()
def quantized_choice(d):
    shape, dtype = d.dims(d.randint(0, 3)), byte_type(d)
    inputs = [d.array(d.narrower(shape), bool)]
    for each in (shape, d.narrower(shape)):
        inputs += [codes(d, dtype, *each), powers_of_two(d), codes(d, dtype)]
    return node(d, "QLinearWhere", *inputs, powers_of_two(d), codes(d, dtype))


# Attention.


def key_mask(d, batch, steps, keys, *, projected):
    """The first key counts, or the filter value would round all of a query's scores."""
    ends = d.ints(batch, 1, keys)
    marks = [d.numbers.integers(0, 2, (batch, *rows, keys)) for rows in ((), (steps,))]
    for each in marks:
        each[..., 0] = 1
    masks = [ends, ends + d.ints(2 * batch + 2, 0, keys), *marks]
    if projected:
        masks += [ends + [d.randrange(end) for end in ends]] * 2
        masks += [d.numbers.integers(0, 2, (d.choice([1, batch]), 1))]
    return d.maybe(int32(d.choice(masks)))


def attention_options(d, heads):
    return {
        "num_heads": heads,
        "unidirectional": d.flag(),
        "scale": d.maybe(0.3),
        # None of these merely rounds the scores of a query whose keys all start after it.
        "mask_filter_value": d.choice([-2.0, -30.0, float(np.finfo(float32).min)]),
    }


def score_bias(d, batch, heads, steps, keys):
    return d.maybe(floats(d, d.choice([1, batch]), d.choice([1, heads]), steps, keys))


@STEPS.add()
def projected_attention(d):
    batch, heads, steps, width = d.ints(4, 1, 3)
    past, hidden = d.choice([None, 0, 2]), heads * 4
    keys = steps + (past or 0)
    mask = key_mask(d, batch, steps, keys, projected=True)
    cache = None if past is None else floats(d, 2, batch, heads, past, 4)
    options = attention_options(d, heads) | {"outputs": 1 if past is None else 2}
    if d.chance():
        bias = score_bias(d, batch, heads, steps, keys) if past is None else None
        inputs = floats(d, batch, steps, width), floats(d, width, 3 * hidden), floats(d, 3 * hidden)
        return node(d, "Attention", *inputs, mask, cache, bias, **options)
    dtype, each = byte_type(d), d.choice([(), (1,), (3 * hidden,)])
    return node(
        d,
        "QAttention",
        *(codes(d, np.uint8, batch, steps, width), codes(d, dtype, width, 3 * hidden)),
        *(floats(d, 3 * hidden), powers_of_two(d) / 4, powers_of_two(d, *each), mask),
        *(d.maybe(codes(d, np.uint8)), d.maybe(codes(d, dtype, *each)), cache),
        **options,
    )


@STEPS.add()
def multi_head_attention(d):
    batch, heads, steps = d.choice([1, 2, 4]), d.randint(1, 3), d.choice([1, 1, 2, 3])
    past = d.choice([None, 0, 1, 3])
    new = d.randint(1, 4) if past is None else steps
    keys, rest = new + (past or 0), []
    mask = key_mask(d, batch, steps, keys, projected=False)
    bias = score_bias(d, batch, heads, steps, keys)
    if past is not None:
        room = d.choice([None, keys, keys + 2])
        rest = list(floats(d, 2, batch, heads, room or past, 4))
        if room:
            width = min(batch, d.randint(1, 2))
            beams = d.numbers.integers(0, width, (batch // width, width, room), int32)
            rest += [int32([past]), d.maybe(beams)]
            if rest[-1] is not None:
                # With beams, ONNX Runtime knows one form of mask, and no bias for each beam.
                mask = mask if np.ndim(mask) == 2 else None
                bias = None if bias is None else bias[:1]
    apart = past is None and d.chance()
    d.resizable = not rest  # ONNX Runtime checks little of a past's shape
    options = attention_options(d, heads)
    names = node(
        d,
        "MultiHeadAttention",
        floats(d, batch, steps, heads * 4),
        *(floats(d, 2, batch, heads, new, 4) if apart else floats(d, 2, batch, new, heads * 4)),
        d.maybe(floats(d, heads * 12)),
        mask,
        bias,
        *rest,
        outputs=d.choice([3, 4] if rest else [1, 3, 4]),
        **options,
    )
    d.typed.update(names[3:])
    return names


@STEPS.add()
def decoder_masked_attention(d):
    batch, heads, past = d.choice([1, 2, 4]), d.randint(1, 3), d.randint(0, 3)
    query, key, value = floats(d, 3, batch, 1, heads * 4)
    mask = d.numbers.integers(0, 2, (batch, past + 1), int32)
    mask[:, -1] = 1
    if crosses := d.chance(0.3):
        key, value = floats(d, 2, batch, heads, past + 1, 4)
        rest = [None] * 6
    else:
        room, width = past + d.randint(1, 3), min(batch, d.randint(1, 2))
        beams = d.numbers.integers(0, width, (batch // width, width, room), int32)
        rest = [d.maybe(floats(d, 1, d.choice([1, heads]), 1, past + 1))]
        rest += [*floats(d, 2, batch, heads, room, 4), int32([past])]
        rest += d.choice([(None, None), (int32([width]), beams)])
    shows = not crosses and d.chance()
    names = node(
        d,
        "DecoderMaskedMultiHeadAttention",
        *(query, key, value, d.maybe(mask), *rest, d.maybe(floats(d, heads * 12))),
        outputs=1 if crosses else 3 + shows,
        num_heads=heads,
        past_present_share_buffer=int(not crosses),
        output_qk=int(shows),
        scale=d.maybe(0.3),
        mask_filter_value=d.maybe(-2.0),
    )
    d.typed.update(names[3:])
    return names


@STEPS.add()
def group_query_attention(d):
    shared, steps, past = d.randint(1, 2), d.choice([1, 1, 3]), d.choice([0, 2, 5])
    heads, total = shared * d.randint(1, 2), past + steps
    batch = 1 if steps > 1 and past else d.randint(1, 3)
    lengths = [total, *d.ints(batch - 1, 2 if past else total, total)]
    shape = 2, batch, shared, d.choice([past, total, total + 3]), 16
    cache, scales, options = floats(d, *shape), (), {}
    if d.chance(0.3):
        bits, kind = d.choice([4, 8]), d.choice(["PER_TENSOR", "PER_CHANNEL"])
        cache = codes(d, np.int8, *shape) if bits == 8 else codes(d, np.uint8, *shape[:-1], 8)
        scales = powers_of_two(d, 2, *((1,) if kind == "PER_TENSOR" else (1, shared, 1, 16)))
        scales *= 4 if bits == 4 else 1
        options = {"k_quant_type": kind, "v_quant_type": kind, "kv_cache_bit_width": bits}
    rotates = d.flag()
    return node(
        d,
        "GroupQueryAttention",
        floats(d, batch, steps, heads * 16),
        *floats(d, 2, batch, steps, shared * 16),
        *(*cache, int32(lengths) - 1, int32(total)),
        *(floats(d, 2, 12, 8) if rotates else (None, None)),
        *(None, score_bias(d, batch, heads, steps, total), d.maybe(floats(d, heads)), *scales),
        outputs=3,
        num_heads=heads,
        kv_num_heads=shared,
        do_rotary=rotates,
        rotary_interleaved=d.flag(),
        local_window_size=d.choice([None, None, 2]),
        smooth_softmax=d.flag(),
        softcap=d.choice([None, None, 2.0]),
        scale=d.maybe(0.3),
        **options,
    )


def make_case(seed):
    d = Draft(seed)
    d.opset, d.with_empties, d.resizable = 21, False, True
    d.typed = set()  # the outputs whose dtype ONNX Runtime cannot infer
    fetches = d.choice(STEPS)(d)
    model = d.model([])
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    for name in fetches:
        typed = helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)
        model.graph.output.append(typed if name in d.typed else onnx.ValueInfoProto(name=name))
    return harness.Case(
        "onnx",
        model.SerializeToString(),
        d.feeds,
        fetches,
        harness.TOLERANCES[float32],
        lambda: onnx.printer.to_text(model),
        resized=harness.resize(d.feeds, d.declared, d) if d.resizable else None,
    )


if __name__ == "__main__":
    sys.exit(harness.main(make_case, ask_peer))
