"""Ops that describe, make, join, rearrange and index tensors."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf
from table import Table, floats, ints

WORDS = np.array([[b"a", b"", b"a string too long to be stored inline"], [b"d", b"e", b"f"]])
LETTERS = np.array([b"b", b"a", b"", b"a", b"b"])


def shapes(t: Table) -> None:
    t.op("Shape", floats(2, 0, 3), out_type=tf.int64, shaped=False)
    t.op("ShapeN", (floats(2), floats()))
    t.op("Size", floats(2, 3))
    t.op("Rank", WORDS, shaped=False)
    t.op("BroadcastArgs", [3, 1], [2, 1, 4])
    t.op("BroadcastArgs", [3], [2], fails=True)
    t.op("Reshape", WORDS, [-1, 2])
    t.op("Reshape", floats(0, 6), [0, -1, 2])
    t.op("Reshape", floats(1), np.int32([]))
    for bad in ([4, -1], [-1, -1], [-2, -3]):
        t.op("Reshape", floats(6), bad, fails=True)
    t.op("Squeeze", ints(1, 2, 1))
    t.op("Squeeze", ints(1, 2, 1), axis=[-1])
    t.op("Squeeze", ints(1, 2), axis=[1], fails=True)
    t.op("ExpandDims", ints(2), -1)
    t.op("ExpandDims", ints(2), 2, fails=True)
    t.op("EnsureShape", ints(2, 3), shape=[None, 3], shaped=False)
    t.op("EnsureShape", ints(2, 3), shape=[3, None], fails=True)
    t.op("Bitcast", floats(2), type=tf.uint8)
    t.op("Bitcast", floats(2, 2), type=tf.complex64)
    t.op("EnsureShape", floats(2, 3), shape=[None, 3], shaped=False)
    t.op("EnsureShape", floats(2, 3), shape=[None, 2], fails=True)
    t.op("EnsureShape", floats(3, 3), shape=[3], fails=True)
    for x, y in (([2, 1, 3], [4, 1]), ([1, 2], [1, 2]), ([1, 1, 2], [2]), ([2, 3], ints(0))):
        t.op("BroadcastGradientArgs", x, y)


def making(t: Table) -> None:
    t.op("Fill", [2, 2], b"word")
    t.op("Fill", [3], np.float16(1.5))
    t.op("Fill", [-1], 1.0, fails=True)
    t.op("ZerosLike", WORDS)
    t.op("OnesLike", [False, True])
    t.op("Range", 10, -3, -4)
    t.op("Range", 3, 3, 1)
    t.op("Range", 0.0, 1.0, 0.1)
    t.op("Range", np.int64(-(2**61)), np.int64(2**61), np.int64(2**60))
    t.op("Range", 0, 1, 0, fails=True)
    t.op("Range", 1, 0, 2, fails=True)
    t.op("LinSpace", 1.0, 2.0, 5)
    t.op("LinSpace", 1.0, 2.0, 1)
    t.op("BroadcastTo", ints(3, 1), [2, 3, 2])
    t.op("BroadcastTo", ints(3), [1], fails=True)
    t.op("Tile", WORDS, [2, 2])
    t.op("Tile", ints(2, 1), [0, 3])
    t.op("OneHot", [[0, -1], [2, 5]], 3, 1.0, -1.0)
    t.op("OneHot", np.uint8([[0, 1], [2, 1]]), 3, b"on", b"off", axis=1)
    t.op("LinSpace", 0.1, 0.7, 2, tolerance=0)


def joining(t: Table) -> None:
    t.case("tf_concat", lambda *x: tf.concat(x, -2), ints(2, 1, 2), ints(2, 0, 2), ints(2, 2, 2))
    t.op("ConcatV2", (WORDS, WORDS), -1)
    t.op("Concat", 0, (ints(1, 2), ints(2, 2)), shaped=False)
    t.case("tf_concat", lambda *x: tf.concat(x, 0), ints(1, 2), ints(1, 3), fails=True)
    t.op("ConcatV2", (ints(1, 2), ints(1, 2)), 2, fails=True)
    t.op("Pack", (ints(2, 2), ints(2, 2)), axis=-1)
    t.op("Pack", (ints(2), ints(3)), fails=True)
    t.op("Unpack", WORDS, num=3, axis=1)
    t.op("Unpack", ints(2, 3), num=2)
    t.op("Split", 1, ints(2, 4), num_split=2)
    t.case("tf_split", lambda x: tf.split(x, 2), ints(3), fails=True)
    t.op("SplitV", ints(5, 2), [1, -1, 0], 0, num_split=3)


def reordering(t: Table) -> None:
    t.op("Transpose", floats(2, 5, 6), [0, 2, 1])
    t.op("Transpose", WORDS, [1, 0])
    t.op("Transpose", ints(2, 3), [1, 1], fails=True)
    t.op("ConjugateTranspose", np.complex64([[1 + 2j, 3 - 1j]]), [1, 0])
    t.op("InvertPermutation", [2, 0, 1])
    t.op("ReverseV2", ints(2, 3, 2), [0, -1])
    t.op("Reverse", ints(2, 3), [False, True])
    t.op("ReverseSequence", ints(3, 3, 2), [0, 3, 2], seq_dim=1)
    t.op("ReverseSequence", ints(3, 2, 2), [3, 2], seq_dim=0, batch_dim=2)
    t.op("ReverseSequence", ints(1, 3), [4], seq_dim=1, fails=True)
    t.op("Roll", ints(3, 4, 2), [1, -6, 1], [0, 1, -3])
    t.op("Pad", ints(2, 2, 2), [[1, 0], [0, 2], [0, 0]])
    t.op("PadV2", WORDS, [[0, 1], [1, 1]], b"-")
    t.op("Pad", ints(0, 2), [[1, 0], [0, 0]])
    t.op("Pad", ints(2), [[-1, 0]], fails=True)
    t.op("MirrorPad", ints(2, 3), [[1, 1], [2, 1]], mode="REFLECT")
    t.op("MirrorPad", ints(2, 3), [[2, 1], [0, 3]], mode="SYMMETRIC")
    t.op("MirrorPad", ints(2), [[2, 0]], mode="REFLECT", fails=True)
    t.op("InvertPermutation", [0, 0, 1], fails=True)


def blocks(t: Table) -> None:
    for op, x in (("DepthToSpace", ints(1, 2, 1, 8)), ("SpaceToDepth", ints(1, 2, 4, 2))):
        t.op(op, x, block_size=2)
        t.op(op, x, block_size=3, fails=True)

        def through_nhwc(x: Any, op: str = op) -> Any:
            y = getattr(tf.raw_ops, op)(input=tf.transpose(x, [0, 2, 3, 1]), block_size=2)
            return tf.transpose(y, [0, 3, 1, 2])

        t.op(op, x.transpose(0, 3, 1, 2), block_size=2, data_format="NCHW", reference=through_nhwc)
    t.op("SpaceToBatchND", ints(2, 3, 2, 2), [2, 3], [[1, 0], [3, 1]])
    t.case("batch", lambda x: tf.space_to_batch(x, [2], [[0, 0]]), ints(1, 3), fails=True)
    t.op("BatchToSpaceND", ints(12, 2, 2), [2, 3], [[1, 0], [3, 1]])
    t.op("SpaceToBatch", ints(1, 2, 2, 1), [[0, 0], [1, 1]], block_size=2)
    t.op("BatchToSpace", ints(4, 1, 2, 1), [[0, 0], [1, 0]], block_size=2)


def diagonals(t: Table) -> None:
    for lower, upper in ((-1, 0), (1, -1), (0, 2)):
        t.op("MatrixBandPart", ints(2, 3, 4), lower, upper)
    t.op("MatrixDiag", ints(2, 2))
    t.op("MatrixDiagPart", ints(2, 3, 2))
    t.op("MatrixSetDiag", ints(2, 3), ints(2))
    t.op("MatrixDiagV2", ints(2), 1, -1, -1, 7)
    t.op("MatrixDiagV3", ints(2), -1, -1, 4, 7)
    for align in ("RIGHT_LEFT", "LEFT_RIGHT"):
        t.op("MatrixDiagV3", ints(3, 3), [-1, 1], -1, -1, 7, align=align)
        t.op("MatrixDiagPartV3", ints(2, 3, 4), [-2, 2], 7, align=align)
        t.op("MatrixSetDiagV3", ints(4, 3), ints(4, 3), [-2, 1], align=align)
    t.op("MatrixDiagPartV3", ints(2, 2), 2, 0, fails=True)
    t.op("Diag", ints(2, 2))
    t.op("DiagPart", ints(2, 1, 2, 1))
    t.op("MatrixDiagV2", floats(2, 1), [1, 2], 1, -1, 9.0)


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
    t.op("StridedSlice", LETTERS, [4], [0], [-2])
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
    t.op("Gather", LETTERS, [[4, 0], [2, 2]])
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
    t.op("TensorScatterUpdate", LETTERS, [[1]], [b"new"])
    t.op("TensorScatterUpdate", ints(2, 3), [[1]], ints(1, 2), fails=True)
    t.op("DynamicPartition", ints(2, 2, 2), [[2, 0], [0, 2]], num_partitions=3)
    t.op("DynamicPartition", ints(2), [0, 2], num_partitions=2, fails=True)
    t.op("DynamicStitch", ([[0, 2]], 1, [2]), (ints(1, 2, 2), ints(2), ints(1, 2)))
    t.op("ParallelDynamicStitch", ([1], [0]), ([b"x"], [b"y"]))
    t.op("DynamicStitch", ([-1],), ([1],), fails=True)
    for op in ("TensorScatterMin", "TensorScatterMax"):
        t.op(op, np.float32([1, np.nan]), [[0], [1]], np.float32([np.nan, 1]))
    t.op("ScatterNd", [[1], [1]], ["a", "b"], [2])


def searches(t: Table) -> None:
    t.op("Where", floats(2, 3, 2) > 0)
    t.op("Where", np.float32([0, -0.0, np.nan, 1]))
    t.op("Where", [False])
    t.op("Unique", LETTERS)
    t.op("Unique", np.int32([]))
    t.op("UniqueWithCounts", np.float32([2, np.nan, 0, 2, np.nan, -0.0]), out_idx=tf.int64)
    t.op("UniqueV2", [[1, 0, 1], [2, 0, 2]], [1])
    t.op("UniqueWithCountsV2", [3, 1, 3], np.int32([]))
    t.op("ListDiff", [5, 1, 2, 5, 3], [3, 1, 9])
    t.op("UnravelIndex", [5, 22], [4, 3, 2])
    t.op("UnravelIndex", 5, [4, 3])
    t.case("mask", tf.boolean_mask, ints(3, 2), [True, False, True])
    t.op("UnravelIndex", [6], [2, 3], fails=True)


GROUPS = [
    shapes,
    making,
    joining,
    reordering,
    blocks,
    diagonals,
    slices,
    gathers,
    scatters,
    searches,
]
