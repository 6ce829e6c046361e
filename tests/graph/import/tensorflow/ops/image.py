"""Ops that resample and recolour images, and select boxes."""

from __future__ import annotations

from functools import partial

import numpy as np
import tensorflow as tf
from table import Table, floats, ints


def resizing(t: Table) -> None:
    for op in ("ResizeNearestNeighbor", "ResizeBilinear", "ResizeBicubic"):
        for attrs in ({}, {"align_corners": True}, {"half_pixel_centers": True}):
            t.op(op, floats(1, 3, 7, 2), [5, 3], **attrs)
        t.op(op, ints(2, 2, 2, 1, dtype=np.uint8, low=0), [1, 3], align_corners=True)
    # Here the last bit of a position decides which pixel is nearest.
    t.op("ResizeNearestNeighbor", ints(1, 14, 2, 1), [46, 1], half_pixel_centers=True)
    t.op("ResizeNearestNeighbor", ints(1, 26, 1, 1), [22, 1])
    t.op("ResizeBilinear", floats(1, 2, 2, 3), [3, 4])
    t.op("ResizeBilinear", floats(0, 2, 2, 1), [3, 3])
    t.op("ResizeBilinear", floats(1, 2, 2, 1), [-1, 3], fails=True)
    t.op("ResizeArea", floats(1, 7, 2, 1), [3, 5])
    t.op("ResizeArea", floats(1, 7, 3, 1), [3, 5], align_corners=True)
    for kernel in ("box", "triangle", "keyscubic", "mitchellcubic", "gaussian", "lanczos1",
                   "lanczos3", "lanczos5"):  # fmt: skip
        t.op("ScaleAndTranslate", floats(1, 7, 2, 1), [3, 4], [3 / 7, 2], [0.0, 0.0],
             kernel_type=kernel)  # fmt: skip
    t.op("ScaleAndTranslate", floats(1, 4, 4, 1), [4, 3], [0.6, 1], [1.0, -2.0], antialias=False)


def cropping(t: Table) -> None:
    boxes = np.float32([[0, 0, 1, 1], [0.9, 0.2, 0.1, 0.6], [-0.4, 0.5, 0.7, 1.3]])
    for method in ("bilinear", "nearest"):
        t.op("CropAndResize", floats(2, 4, 3, 2), boxes, [0, 1, 1], [3, 2],
             method=method, extrapolation_value=7)  # fmt: skip
    t.op("CropAndResize", ints(1, 3, 3, 3), boxes[1:2], [0], [1, 1])
    t.op("CropAndResize", floats(1, 2, 2, 1), boxes[:0], np.int32([]), [2, 2])
    t.op("CropAndResize", floats(1, 2, 2, 1), boxes[:1], [1], [2, 2], fails=True)
    for padding in ("SAME", "VALID"):
        t.op("ExtractImagePatches", ints(1, 4, 5, 2), ksizes=[1, 2, 2, 1],
             strides=[1, 1, 3, 1], rates=[1, 2, 1, 1], padding=padding)  # fmt: skip
    t.op("ExtractVolumePatches", ints(2, 2, 2, 3, 1), ksizes=[1, 2, 1, 2, 1],
         strides=[1, 2, 1, 2, 1], padding="SAME")  # fmt: skip
    window = {"ksizes": [1] * 5, "strides": [1, 4, 3, 1, 1], "padding": "SAME"}
    t.op("ExtractVolumePatches", floats(1, 8, 3, 1, 1), **window)


def suppression(t: Table) -> None:
    boxes = floats(12, 4, low=0, high=0.5) + np.float32([0, 0, 0.6, 0.6])
    boxes[0] = boxes[0, [2, 3, 0, 1]]
    boxes[1] = 0.5
    scores = np.round(floats(12, low=0, high=1), 1)
    t.op("NonMaxSuppression", boxes, scores, 9)
    t.op("NonMaxSuppressionV2", boxes, scores, 2, 0.3)
    t.op("NonMaxSuppressionV3", boxes, scores, 9, 0.4, 0.3)
    t.op("NonMaxSuppressionV3", boxes[:0], scores[:0], 9, 0.4, 0.3)
    t.op("NonMaxSuppressionV3", boxes, scores, 9, 1.5, 0.3, fails=True)
    t.op("NonMaxSuppressionV4", boxes, scores, 9, 0.4, 0.3, pad_to_max_output_size=True)
    t.op("NonMaxSuppressionV5", boxes, scores, 9, 0.4, 0.1, 0.3)
    t.op("NonMaxSuppressionWithOverlaps", floats(5, 5, low=0, high=1), scores[:5], 4, 0.6, 0.0)
    many = floats(2, 5, 2, 4, low=-0.1, high=0.5) + np.float32([0, 0, 0.6, 0.6])
    t.op("CombinedNonMaxSuppression", many, floats(2, 5, 2), 3, 5, 0.4, 0.0)
    t.op("CombinedNonMaxSuppression", many[:, :, :1], floats(2, 5, 3), 1, 9, 0.4, -1.0,
         pad_per_class=True, clip_boxes=False)  # fmt: skip


def colors(t: Table) -> None:
    greys_and_ties = np.float32([[0, 0, 0], [0.5, 0.5, 0.5], [1, 1, 0], [0, 1, 1], [1, 0, 1]])
    for rgb in floats(2, 3, 4, 3, low=0, high=1), greys_and_ties[None], floats(2, 2, 3) * 100:
        t.op("RGBToHSV", rgb)
        for delta in 0.0, 0.3, -0.45, 1.0:
            t.op("AdjustHue", rgb, delta, tolerance=1e-5 * max(1, rgb.max()))
        for factor in 0.0, 0.4, 7.0:
            t.op("AdjustSaturation", rgb, factor, tolerance=1e-5 * max(1, rgb.max()))
        t.op("AdjustContrastv2", rgb, 1.7)
    t.op("RGBToHSV", floats(3, dtype=np.float64, low=0), shaped=False)
    t.op("RGBToHSV", floats(0, 3))
    t.op("RGBToHSV", floats(2, 4), fails=True)
    t.op("HSVToRGB", floats(40, 3, low=0, high=1))
    t.op("HSVToRGB", floats(9, 3, dtype=np.float64))
    t.op("AdjustHue", floats(1, 2, 3, low=0), [0.1, 0.2], fails=True)
    t.op("AdjustContrastv2", floats(2, 2, 3, 4, 5), -0.5, shaped=False)
    t.op("AdjustContrastv2", floats(3, 3), 2.0, fails=True)
    pixels = ints(2, 4, 4, 3, dtype=np.uint8, low=0, high=256)
    t.case("grey", tf.image.rgb_to_grayscale, pixels)
    t.case("yuv", lambda x: tf.image.yuv_to_rgb(tf.image.rgb_to_yiq(x)), floats(2, 2, 3))
    t.case("gamma", lambda x: tf.image.adjust_gamma(tf.image.adjust_brightness(x, 0.1), 2), pixels)


def warping(t: Table) -> None:
    turn = [0.8, -0.6, 2.3, 0.6, 0.8, -1.1, 0, 0]
    far = [3.1, 0.2, -17.3, -0.4, 4.2, -9.6, 0.02, -0.01]
    vanishing = [1, 0, 0, 0, 1, 0, -0.5, 0]
    halves = [1, 0, -2.5, 0, 1, 0.5, 0, 0]
    transforms = np.float32([turn, far, vanishing, halves])
    for interpolation in "NEAREST", "BILINEAR":
        for mode in "CONSTANT", "REFLECT", "WRAP", "NEAREST":
            attrs = {"interpolation": interpolation, "fill_mode": mode}
            warp = partial(t.op, "ImageProjectiveTransformV3", **attrs)
            warp(floats(4, 5, 6, 2), transforms, [7, 9], 0.5)
            warp(floats(2, 1, 2, 1, dtype=np.float64), transforms[1:2], [3, 9], -1.0)
            warp(ints(1, 4, 4, 3, dtype=np.uint8, low=0, high=256), transforms[3:], [4, 4], 9.0)
            t.op("ImageProjectiveTransformV2", ints(2, 3, 3, 1), transforms[:1], [3, 4], **attrs)
    for dtype in np.int32, np.int64:
        large = np.iinfo(dtype).max - ints(1, 3, 3, 1, dtype=dtype, low=0)
        warp(large, transforms[:1], [3, 3], 2.0, interpolation="NEAREST", fill_mode="CONSTANT")
    warp(floats(0, 2, 2, 1), transforms[:1], [2, 2], 0.0)
    warp(floats(3, 2, 2, 1), transforms[:2], [2, 2], 0.0, fails=True)
    warp(floats(1, 2, 2, 1), transforms[:1, :6], [2, 2], 0.0, fails=True)
    warp(floats(1, 2, 2, 1), transforms[:1], [0, 2], 0.0, fails=True)


GROUPS = [resizing, cropping, suppression, colors, warping]
