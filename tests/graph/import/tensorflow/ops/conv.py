"""Convolutions and pooling."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf
from table import Table, floats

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
    image = np.float32([np.nan, 1, np.nan, np.nan, -np.inf, -np.inf]).reshape(1, 1, 6, 1)
    for op in ("MaxPool", "MaxPoolWithArgmax"):
        t.op(op, image, ksize=[1, 1, 2, 1], strides=[1] * 4, padding="VALID")


GROUPS = [convolutions, pooling]
