"""Sparse and ragged tensors."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf
from numpy import float32, int64, zeros
from table import Table, floats

INDICES = int64([[0, 1], [0, 3], [2, 0], [2, 2]])
SHUFFLED = INDICES[[2, 1, 3, 0]]
VALUES = float32([1, 2, 3, 4])
SHAPE = int64([4, 4])
NONE = zeros((0, 2), int64)
SPLITS = int64([0, 3, 3, 4])
WORDS = ["a", "b", "", "d"]


def sparse(t: Table) -> None:
    t.op("SparseToDense", INDICES, SHAPE, WORDS, "-")
    t.op("SparseToDense", [1, 3], [5], 7, 0)
    t.op("SparseToDense", SHUFFLED, SHAPE, VALUES, 0.0, validate_indices=False)
    t.op("SparseToDense", SHUFFLED, SHAPE, VALUES, 0.0, fails=True)
    t.op("SparseToDense", INDICES, int64([4, 3]), VALUES, 0.0, fails=True)
    t.op("SparseFillEmptyRows", SHUFFLED, WORDS, SHAPE, "?")
    t.op("SparseFillEmptyRows", NONE, float32([]), int64([2, 0]), 5.0)
    t.op("SparseFillEmptyRows", INDICES, VALUES, int64([2, 4]), 5.0, fails=True)
    t.op("SparseReshape", INDICES, SHAPE, int64([2, -1, 2]))
    t.op("SparseReshape", NONE, int64([3, 0]), int64([3, -1]))
    t.op("SparseReshape", INDICES, SHAPE, int64([5, -1]), fails=True)
    t.op("SparseReorder", SHUFFLED, WORDS, SHAPE)
    t.op("SparseSlice", INDICES, VALUES, SHAPE, int64([0, 1]), int64([9, 2]))
    pair = (INDICES, INDICES), (VALUES, -VALUES)
    t.op("SparseConcat", *pair, (SHAPE, int64([4, 6])), concat_dim=-1)
    t.op("SparseConcat", *pair, (SHAPE, int64([4, 6])), concat_dim=0, fails=True)
    t.op("SparseTensorDenseAdd", INDICES, VALUES, SHAPE, floats(4, 4))
    product = partial(t.op, "SparseTensorDenseMatMul", SHUFFLED, VALUES, int64([3, 4]))
    product(floats(4, 2))
    product(floats(2, 3), adjoint_a=True, adjoint_b=True)
    for kind in ("Sum", "Mean", "SqrtN"):
        bag = floats(5, 3), int64([4, 0, 0, 2]), [1, 1, 1, 3]
        t.op(f"SparseSegment{kind}", *bag)
        t.op(f"SparseSegment{kind}WithNumSegments", *bag, 6)
    t.op("SparseSegmentSum", floats(5, 3), int64([]), int64([]))
    t.op("SparseSegmentSum", floats(5, 3), [5], [0], fails=True)
    t.op("SparseSegmentSum", floats(5, 3), [0, 1], [1, 0], fails=True)
    t.op("SparseBincount", INDICES, [1, 1, 9, 2], SHAPE, 3, VALUES)
    t.op("SparseBincount", int64([[0], [2]]), [1, 1], int64([3]), 3, float32([]))


def cross(function: Any, words: Any, numbers: Any, dense: Any) -> Any:
    inputs = [tf.SparseTensor(INDICES, words, SHAPE), dense]
    inputs.append(tf.RaggedTensor.from_row_splits(numbers, [0, 2, 3, 4, 4]))
    if function.__module__.endswith("sparse_ops"):
        inputs[2] = inputs[2].to_sparse()
    return tf.nest.flatten(function(inputs), expand_composites=True)


def crosses(t: Table) -> None:
    for function in (tf.sparse.cross, tf.sparse.cross_hashed, tf.ragged.cross_hashed):
        dense = [["p", "q"], ["r", "s"], ["t", "u"], ["v", "w"]]
        t.case("cross", partial(cross, function), WORDS, int64([-1, 2, 3, 4]), dense)


def nested(function: Any, values: Any) -> Any:
    inner = tf.RaggedTensor.from_value_rowids(values, [0, 0, 0, 2], 4, validate=False)
    outer = tf.RaggedTensor.from_row_splits(inner, SPLITS, validate=False)
    return tf.nest.flatten(function(outer), expand_composites=True)


def ragged(t: Table) -> None:
    to_dense = partial(t.op, "RaggedTensorToTensor")
    for shape in ([-1, -1], [-1, 2], [5, 4], [0, -1]):
        to_dense(int64(shape), WORDS, "?", (SPLITS,), row_partition_types=["ROW_SPLITS"])
    by_ids = ["FIRST_DIM_SIZE", "VALUE_ROWIDS"]
    to_dense([-1] * 3, floats(3, 2), [7.0, 8.0], (4, [0, 2, 2]), row_partition_types=by_ids)
    to_dense([-1, -1], float32([]), 0.0, (int64(2), int64([])), row_partition_types=by_ids)
    t.case("nested", partial(nested, lambda x: x.to_tensor(shape=[None, 2, None])), VALUES)
    t.case("nested", partial(nested, lambda x: x.to_tensor()), WORDS)
    t.case("nested", partial(nested, lambda x: x.to_sparse()), floats(4, 2))
    t.case("nested", partial(nested, lambda x: tf.gather(x, [[2, 0], [0, 1]])), WORDS)
    t.op("RaggedGather", (SPLITS,), VALUES, [3], OUTPUT_RAGGED_RANK=1, fails=True)
    t.op("RaggedTensorToSparse", (int64([0, 3, 2, 4]),), VALUES, fails=True)
    t.op("RaggedRange", [0, 5, 9], 7, [3, -1, -1])
    t.op("RaggedRange", 0.0, [1.0, 0.0], 0.3, Tsplits=tf.int32)
    t.op("RaggedRange", 0, 1, 0, fails=True)
    t.op("RaggedBincount", SPLITS, [1, 1, 5, 0], 3, float32([]))
    t.op("RaggedBincount", SPLITS, [1, 1, 5, 0], 3, float32([]), binary_output=True)
    t.op("RaggedFillEmptyRows", int64([0, 2, 2]), [1, 2, 3], int64(4), -1)
    t.op("RaggedTensorToSparse", (np.int64([0, 0, 2, 3]),), floats(3, 2, 2), shaped=False)


def beam_search(t: Table) -> None:
    search = partial(t.op, "CTCBeamSearchDecoder")
    for width, paths in (1, 1), (2, 2), (5, 3), (100, 4):
        for merge in False, True:
            options = {"beam_width": width, "top_paths": paths, "merge_repeated": merge}
            search(floats(20, 6, 4), [20, 19, 3, 11, 20, 7], **options)
    one = {"beam_width": 3, "top_paths": 1}
    search(floats(60, 2, 30, dtype=np.float64) * 3, [60, 41], beam_width=16, top_paths=2)
    search(floats(4, 2, 3), [0, 4], **one, shaped=False)
    search(floats(4, 2, 1), [2, 4], **one)
    search(floats(4, 2, 3), [5, 4], **one, fails=True)
    search(floats(4, 2, 3), [4], **one, fails=True)
    search(floats(4, 1, 3), [4], beam_width=2, top_paths=3, fails=True)
    search(floats(1, 1, 2), [1], beam_width=9, top_paths=3, fails=True)


GROUPS = [sparse, crosses, ragged, beam_search]
