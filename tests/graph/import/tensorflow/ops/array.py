"""Ops that describe, make, join and rearrange tensors."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf
from record import Table, floats, ints

WORDS = np.array([[b"a", b"", b"a string too long to be stored inline"], [b"d", b"e", b"f"]])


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


def einsums(t: Table) -> None:
    for equation, *operands in (
        ("abc,cde->abde", (2, 2, 3), (3, 2, 2)),
        ("aecd,abcd->acbe", (1, 3, 2, 2), (1, 2, 2, 2)),
        ("...ij,...jk->...ik", (2, 1, 2, 3), (2, 3, 2)),
        ("i...,...->...", (2, 3), (3,)),
        ("ij,ij->", (2, 3), (2, 3)),
        ("i,j->ji", (2,), (3,)),
        ("iji->j", (2, 3, 2)),
        ("iij,jkl->ki", (2, 2, 3), (3, 2, 2)),
        ("abc,cd->abd", (0, 2, 3), (3, 2)),
    ):
        t.op("Einsum", tuple(floats(*shape) for shape in operands), equation=equation)
    t.op("Einsum", (floats(2, 3), floats(2, 3)), equation="ij,jk->ik", fails=True)
    t.op("Einsum", (floats(4, 2, 3), floats(3, 2, 5)), equation="ijk,jkl->il", fails=True)
    t.op("Einsum", (floats(2, 3),), equation="ii->i", fails=True)


def seeded(t: Table) -> None:
    uniform, normal = tf.random.stateless_uniform, tf.random.stateless_normal
    t.case("uniform", lambda seed: uniform([2, 3], seed), [1, -2])
    t.case("uniform", lambda seed: uniform([3], seed, dtype=tf.float64), np.int64([2**40, 7]))
    t.case("uniform", lambda seed: uniform([5], seed, dtype=tf.float16), [3, 4])
    t.case("uniform", lambda seed: uniform([5], seed, -3, 90, tf.int32), [3, 4])
    t.case("uniform", lambda seed: uniform([3], seed, -3, 2**50, tf.int64), [3, 4])
    t.case("normal", lambda seed: normal([7], seed), [5, 6])
    t.case("normal", lambda seed: normal([3], seed, dtype=tf.float64), [5, 6])
    t.op("StatelessRandomUniform", [3], [1, 2])
    t.op("StatelessRandomUniformInt", [3], [1, 2], 0, 10)
    t.op("StatelessRandomNormal", [3], [1, 2])
    t.op("StatelessMultinomial", floats(1, 9), 6, [1, 2])


def fill(t: Table) -> None:
    for group in (shapes, making, joining, reordering, blocks, diagonals, einsums, seeded):
        group(t)
