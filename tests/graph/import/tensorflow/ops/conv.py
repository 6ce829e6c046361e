"""Matrix products, convolutions, pooling and batch normalisation."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf
from record import Table, floats, ints

ONES = [1, 1, 1, 1]


def channels_first(t: Table, op: str, image: Any, *others: Any, **attrs: Any) -> None:
    """An op in NCHW, which TensorFlow runs on a CPU only as NHWC between transposes."""
    raw = getattr(tf.raw_ops, op).__wrapped__

    def reordered(name: str, value: Any) -> Any:
        if name == "explicit_paddings":
            return value[:2] + value[6:] + value[2:6]
        return [value[i] for i in (0, 3, 1, 2)] if isinstance(value, list) else value

    own = {name: reordered(name, value) for name, value in attrs.items()}
    t.case(
        f"{op}_NCHW",
        lambda *inputs: raw(*inputs, data_format="NCHW", **own),
        image.transpose(0, 3, 1, 2),
        *others,
        reference=lambda x, *rest: tf.transpose(
            raw(tf.transpose(x, [0, 2, 3, 1]), *rest, **attrs), [0, 3, 1, 2]
        ),
    )


def products(t: Table) -> None:
    t.op("MatMul", floats(2, 3), floats(3, 4))
    t.op("MatMul", floats(3, 2), floats(4, 3), transpose_a=True, transpose_b=True)
    t.op("MatMul", ints(2, 3), ints(3, 2))
    t.op("MatMul", floats(2, 0), floats(0, 3))
    t.op("MatMul", floats(2, 3, dtype=np.float64), floats(3, 1, dtype=np.float64))
    t.op("MatMul", floats(2, 3), floats(2, 3), fails=True)
    t.op("BatchMatMul", floats(2, 2, 3), floats(2, 4, 3), adj_y=True)
    t.op("BatchMatMulV2", floats(2, 1, 3, 2), floats(3, 3, 2), adj_x=True)
    t.op("SparseMatMul", floats(2, 3), floats(2, 3), transpose_b=True)
    t.op("Einsum", (floats(2, 3, 4), floats(4, 2, 2)), equation="abc,cde->abde")
    t.op("Einsum", (floats(2, 1, 3), floats(2, 3)), equation="...i,...i->...")
    t.op("Einsum", (floats(3, 3),), equation="ii->i")
    z = floats(2, 2) + 1j * floats(2, 2)
    t.op("BatchMatMulV2", z, z, adj_x=True)
    t.op("BatchMatMulV3", ints(1, 2, 3, dtype=np.int8), ints(3, 2, dtype=np.int8), Tout=tf.int32)


def convolutions(t: Table) -> None:
    image, kernel = floats(1, 5, 6, 2), floats(3, 2, 2, 3)
    pads = [0, 0, 1, 2, 0, 1, 0, 0]
    for op in ("Conv2D", "DepthwiseConv2dNative"):
        t.op(op, image, kernel, strides=ONES, padding="VALID")
        t.op(op, image, kernel, strides=[1, 2, 2, 1], padding="SAME", shaped=False)
        t.op(op, image, kernel, strides=ONES, padding="EXPLICIT", explicit_paddings=pads)
        channels_first(t, op, image, kernel, strides=[1, 2, 2, 1], padding="SAME")
    t.op("Conv2D", image, kernel, strides=ONES, padding="SAME", dilations=[1, 2, 3, 1])
    t.op("Conv2D", floats(1, 3, 3, 4), floats(2, 2, 2, 6), strides=ONES, padding="VALID")
    t.op("Conv2D", floats(0, 5, 6, 2), kernel, strides=ONES, padding="SAME")
    t.op("Conv2D", floats(1, 5, 6, 3), kernel, strides=ONES, padding="SAME", fails=True)
    explicit = {"padding": "EXPLICIT", "explicit_paddings": pads}
    channels_first(t, "Conv2D", image, kernel, strides=[1, 1, 2, 1], **explicit)
    mirror = [[0, 0], [1, 1], [2, 0], [0, 0]]
    t.op("FusedPadConv2D", image, mirror, kernel, mode="REFLECT", strides=ONES, padding="VALID")
    volume, cube = floats(1, 3, 4, 3, 2), floats(2, 2, 2, 2, 2)
    t.op("Conv3D", volume, cube, strides=[1, 1, 2, 1, 1], padding="SAME")

    twos = [1, 2, 2, 1]
    transposed = "Conv2DBackpropInput"
    t.op(transposed, [1, 5, 6, 2], kernel, floats(1, 3, 3, 3), strides=twos, padding="SAME")
    t.op(transposed, [6, 6], kernel, floats(1, 2, 3, 3), strides=twos, padding="VALID")
    t.op(
        "DepthwiseConv2dNativeBackpropInput",
        *([1, 5, 6, 2], kernel, floats(1, 3, 3, 6)),
        strides=twos,
        padding="SAME",
    )
    t.op(
        "Conv3DBackpropInputV2",
        *([1, 3, 4, 3, 2], cube, floats(1, 2, 2, 2, 2)),
        strides=[1, 2, 2, 2, 1],
        padding="SAME",
    )
    t.case(
        "transposed_NCHW",
        lambda x, w: tf.nn.conv2d_transpose(x, w, [1, 2, 5, 6], 2, data_format="NCHW"),
        floats(1, 3, 3, 3),
        kernel,
        reference=lambda x, w: tf.transpose(
            tf.nn.conv2d_transpose(tf.transpose(x, [0, 2, 3, 1]), w, [1, 5, 6, 2], 2), [0, 3, 1, 2]
        ),
    )


def pooling(t: Table) -> None:
    image = floats(2, 5, 4, 2)
    window = {"ksize": [1, 3, 2, 1], "strides": [1, 2, 1, 1]}
    for op in ("MaxPool", "AvgPool"):
        t.op(op, image, padding="SAME", **window)
        t.op(op, image, padding="VALID", **window)
        channels_first(t, op, image, padding="SAME", **window)
        volume = floats(1, 3, 3, 3, 2)
        t.op(f"{op}3D", volume, ksize=[1, 2, 2, 2, 1], strides=[1, 2, 1, 2, 1], padding="SAME")
    t.op("MaxPool", image, padding="EXPLICIT", explicit_paddings=[0, 0, 2, 1, 0, 1, 0, 0], **window)
    t.case("MaxPoolV2", lambda x: tf.raw_ops.MaxPoolV2(input=x, padding="SAME", **window), image)
    t.op("MaxPoolWithArgmax", image, padding="SAME", **window)
    t.op("MaxPoolWithArgmax", image, padding="VALID", include_batch_in_index=True, **window)


def normalization(t: Table) -> None:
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


def recurrent(t: Table) -> None:
    state = (floats(2, 3), floats(2, 3))
    weights = (floats(5, 12), floats(3), floats(3), floats(3), floats(12))
    t.op("LSTMBlockCell", floats(2, 2), *state, *weights)
    t.op("LSTMBlockCell", floats(2, 2), *state, *weights, use_peephole=True, cell_clip=0.5)
    for op in ("BlockLSTM", "BlockLSTMV2"):
        t.op(op, np.int64(3), floats(3, 2, 2), *state, *weights, use_peephole=True)
    t.case(
        "BlockLSTM_cut_short",
        lambda *inputs: tf.raw_ops.BlockLSTM.__wrapped__(*inputs).h,
        *(np.int64(2), floats(3, 2, 2), *state, *weights),
    )
    t.op("GRUBlockCell", floats(2, 2), state[0], floats(5, 6), floats(5, 3), floats(6), floats(3))
    t.op("CTCGreedyDecoder", floats(9, 3, 3), [9, 0, 6], merge_repeated=True)
    t.op("CTCGreedyDecoder", floats(5, 2, 3), [4, 5], blank_index=0)


def fill(t: Table) -> None:
    products(t)
    convolutions(t)
    pooling(t)
    recurrent(t)
    normalization(t)
