"""Ops that combine elements along axes."""

from __future__ import annotations

import numpy as np
import tensorflow as tf
from record import Table, floats, ints


def reductions(t: Table) -> None:
    for op in ("Sum", "Mean", "Prod", "Max", "Min"):
        t.op(op, floats(2, 3, 4), [0, -1], keep_dims=True)
        t.op(op, floats(2, 3), np.int32([]))
        t.op(op, floats(0, 3), 0)
        t.op(op, ints(2, 3), np.int64(1), shaped=False)
        t.op(op, floats(2, 3), 2, fails=True)
    t.op("Max", np.float32([[1, np.nan], [np.nan, 2], [3, 4]]), 1)
    t.op("Sum", floats(3, 5, dtype=np.float16), 1, tolerance=4e-3)
    for op in ("All", "Any"):
        t.op(op, floats(4, 2) > 0, 1)
        t.op(op, floats(0) > 0, 0)
    t.op("EuclideanNorm", floats(2, 3), 1)
    t.op("L2Loss", floats(2, 3))
    for op in ("ArgMax", "ArgMin"):
        t.op(op, ints(3, 6, low=0, high=3), -1)
        t.op(op, floats(3, 2, 2), 0, output_type=tf.int32)
        t.op(op, floats(2, 0), 1, fails=True)
    t.op("ArgMax", [[False, True, True]], 1)
    for op in ("Cumsum", "Cumprod"):
        t.op(op, floats(2, 4), 1)
        t.op(op, ints(3, 2), -2, exclusive=True, reverse=True)
    t.op("MatrixDeterminant", floats(2, 3, 3))


def normalizations(t: Table) -> None:
    for op in ("Softmax", "LogSoftmax"):
        t.op(op, floats(2, 2, 5))
        t.op(op, np.float32([[1000, 1001, -np.inf]]))
        t.op(op, floats(0, 4))
    t.op("SoftmaxCrossEntropyWithLogits", floats(2, 3), floats(2, 3, low=0, high=1))
    t.op("SparseSoftmaxCrossEntropyWithLogits", floats(2, 3), [2, 0])
    t.op("SparseSoftmaxCrossEntropyWithLogits", floats(2, 3), [3, 0], fails=True)
    t.op("LRN", floats(1, 2, 1, 8))
    t.op("LRN", floats(1, 1, 2, 8), depth_radius=2, bias=2, alpha=0.1, beta=0.75)


def searches(t: Table) -> None:
    t.op("TopKV2", ints(2, 7, low=0, high=4), 4)
    t.op("TopKV2", floats(5), 0)
    t.op("TopKV2", floats(5), 2, index_type=tf.int64)
    t.op("TopKV2", floats(2), 3, fails=True)
    t.op("InTopKV2", ints(6, 4, low=0, high=3).astype(np.float32), [0, 1, 2, 3, 4, -1], 2)
    t.op("NthElement", floats(2, 5), 1)
    t.op("NthElement", floats(2, 5), 1, reverse=True)
    for op in ("LowerBound", "UpperBound"):
        t.op(op, [[1, 3, 3, 9], [0, 0, 5, 5]], [[3, 0, 10], [0, 5, 2]])
    t.op("Bucketize", np.float32([[-1, 0, 0.1], [5, 9, np.inf]]), boundaries=[0, 0.1, 7])
    t.op("Bucketize", ints(5, dtype=np.int64), boundaries=[-2.5, 0, 3])
    t.op("Bincount", [1, 1, 3, 7], 5, floats(0))
    t.op("Bincount", [1, 1, 3], 4, floats(3))
    t.op("Bincount", [-1], 4, floats(0), fails=True)
    t.op("DenseBincount", [[1, 1], [0, 2]], 3, ints(0), binary_output=True)
    t.op("HistogramFixedWidth", floats(4, 5), [-1.0, 1.5], 5)
    t.op("DenseBincount", [2, 2, 0], 3, floats(3))


def segments(t: Table) -> None:
    for kind in ("Sum", "Prod", "Max", "Min"):
        t.op(f"Segment{kind}", floats(4, 2), [0, 0, 2, 3])
        t.op(f"UnsortedSegment{kind}", floats(2, 2, 3), [[2, -1], [0, 2]], 4)
    t.op("SegmentMean", floats(4, 2), np.int64([1, 1, 1, 3]))
    t.op("SegmentSum", floats(2), [1, 0], fails=True)
    t.op("UnsortedSegmentSum", floats(2), [0, 2], 2, fails=True)


def fill(t: Table) -> None:
    reductions(t)
    normalizations(t)
    searches(t)
    segments(t)
