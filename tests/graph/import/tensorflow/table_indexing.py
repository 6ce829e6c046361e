"""Ops that slice, gather, scatter and search."""

from __future__ import annotations

import numpy as np
import tensorflow as tf
from record import Table, floats, ints

WORDS = np.array([b"b", b"a", b"", b"a", b"b"])


def slices(t: Table) -> None:
    x = np.arange(24, dtype=np.int32).reshape(2, 3, 4)
    t.op("Slice", x, [0, 1, 1], [-1, 2, 2])
    t.op("Slice", x, [1, 3, 0], [1, 0, -1])
    t.op("Slice", x, [0, 2, 0], [1, 2, 1], fails=True)
    t.op("StridedSlice", x, [0, -1, 9], [9, -9, 0], [1, -2, -3])
    t.op("StridedSlice", x, [0, 0], [0, 0], [-1, 2], begin_mask=3, end_mask=3, shaped=False)
    t.op("StridedSlice", x, [1, 0, 0, 1], [2, 0, 0, 3], [1, 1, 1, 1],
         shrink_axis_mask=1, new_axis_mask=2, ellipsis_mask=4)  # fmt: skip
    t.op("StridedSlice", x, [-9], [-8], [-1])
    t.op("StridedSlice", WORDS, [4], [0], [-2])
    t.op("StridedSlice", x, [0], [1], [0], fails=True)
    t.op("StridedSlice", x, [2], [3], [1], shrink_axis_mask=1, fails=True)
    t.case("index", lambda x, i: x[i], x, -1)
    t.case("index", lambda x, i: x[:, i, :], x, 2)
    t.case("index", lambda x, i: x[None, i, 1:, i], x, 1)
    t.case("index", lambda x, i: x[..., i, None, ::-1], x, -2)
    t.case("index", lambda x, i: x[i, ..., i, i], x, 1)
    t.case("index", lambda x, i: x[i, i : i + 2], x, 1)
    t.case("index", lambda x, i: x[:, i], x, 3, fails=True)
    t.op("TensorStridedSliceUpdate", x, [1, 2], [2, 0], [1, -1], ints(2, 4), shrink_axis_mask=1)
    t.op("TensorStridedSliceUpdate", x, [0, 0], [2, 3], [1, 2], ints(2, 1, 4))
    t.op("TensorStridedSliceUpdate", x, [0], [2], [1], ints(3), fails=True)


def gathers(t: Table) -> None:
    t.op("Gather", WORDS, [[4, 0], [2, 2]])
    t.op("GatherV2", ints(2, 3, 2), np.int64([2, 0]), -2)
    t.op("GatherV2", ints(3, 2), 1, 0)
    t.op("GatherV2", ints(3, 2), np.int32([]), 0)
    t.case(
        "tf_gather", lambda x, i: tf.gather(x, i, axis=2, batch_dims=1), ints(2, 2, 3), [[2], [0]]
    )
    t.case("tf_gather", lambda x, i: tf.gather(x, i, batch_dims=-1, axis=1), ints(2, 3), [[2], [0]])
    for index in (3, -1, [0, 3]):
        t.case("tf_gather", tf.gather, ints(3), index, fails=True)
    t.op("GatherNd", ints(2, 3, 2), [[1, 2], [0, 0]])
    t.op("GatherNd", ints(2), np.zeros((2, 0), np.int32))
    t.op("GatherNd", ints(2, 2), [[0, 2]], fails=True)


def scatters(t: Table) -> None:
    t.op("ScatterNd", [[1], [3], [1]], floats(3, 2), [4, 2])
    t.op("ScatterNd", [[4]], floats(1), [4], fails=True)
    for mode in ("Add", "Sub", "Min", "Max"):
        t.op("TensorScatter" + mode, ints(2, 3), [[0, 1], [1, 2], [0, 1]], ints(3))
    t.op("TensorScatterUpdate", WORDS, [[1]], [b"new"])
    t.op("TensorScatterUpdate", ints(2, 3), [[1]], ints(1, 2), fails=True)
    t.op("DynamicPartition", ints(2, 2, 2), [[2, 0], [0, 2]], num_partitions=3)
    t.op("DynamicPartition", ints(2), [0, 2], num_partitions=2, fails=True)
    t.op("DynamicStitch", ([[0, 2]], 1, [2]), (ints(1, 2, 2), ints(2), ints(1, 2)))
    t.op("ParallelDynamicStitch", ([1], [0]), ([b"x"], [b"y"]))
    t.op("DynamicStitch", ([-1],), ([1],), fails=True)


def searches(t: Table) -> None:
    t.op("Where", floats(2, 3, 2) > 0)
    t.op("Where", np.float32([0, -0.0, np.nan, 1]))
    t.op("Where", [False])
    t.op("Unique", WORDS)
    t.op("Unique", np.int32([]))
    t.op("UniqueWithCounts", np.float32([2, np.nan, 0, 2, np.nan, -0.0]), out_idx=tf.int64)
    t.op("UniqueV2", [[1, 0, 1], [2, 0, 2]], [1])
    t.op("UniqueWithCountsV2", [3, 1, 3], np.int32([]))
    t.op("ListDiff", [5, 1, 2, 5, 3], [3, 1, 9])
    t.op("UnravelIndex", [5, 22], [4, 3, 2])
    t.op("UnravelIndex", 5, [4, 3])
    t.case("mask", tf.boolean_mask, ints(3, 2), [True, False, True])


def fill(t: Table) -> None:
    for group in (slices, gathers, scatters, searches):
        group(t)
