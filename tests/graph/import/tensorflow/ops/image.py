"""Ops that resample images and select boxes."""

from __future__ import annotations

import numpy as np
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


GROUPS = [resizing, cropping, suppression]
