"""Corners that are easily missed: rare attributes, undeclared ranks, complex numbers, sharing."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf
from record import Table, floats

R = tf.raw_ops
INF, NAN = np.inf, np.nan
ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"


def complexes(*shape: int) -> Any:
    return np.complex64(floats(*shape) + 1j * floats(*shape))


def arithmetic(t: Table) -> None:
    near = [1.0009, 1 + 2**-23 - 2**-30, -65535, NAN, INF]
    for source, target in (("f4", "f2"), ("f8", "f2"), ("f8", "f4"), ("c8", "f2"), ("f4", "f8")):
        t.op("Cast", np.array(near, source), DstT=np.dtype(target), Truncate=True, tolerance=0)
    for op in ("SqrtGrad", "RsqrtGrad", "ReciprocalGrad"):
        t.op(op, np.float32([0, INF, NAN, 2]), np.float32([0, 0, 0, 3]))
        t.op(op, complexes(3), complexes(3))
    t.op("EluGrad", np.float32([2, 2]), np.float32([NAN, -0.5]))
    t.op("ClipByValue", floats(4), 1.0, -1.0)
    t.case("on_the_tolerance", lambda x: R.ApproximateEqual(x=x, y=1.0, tolerance=0.25), 1.25)
    t.op("Digamma", np.float32([0, -1]))
    t.op("LinSpace", 0.1, 0.7, 2, tolerance=0)
    t.op("FakeQuantWithMinMaxVars", np.float32([1.5, 1]), -0.3, 1.7, num_bits=4, narrow_range=True)
    t.op("FakeQuantWithMinMaxVars", np.float32([1.5, 1]), -0.3, 1.7)
    t.op("EuclideanNorm", complexes(2, 3), 1)
    t.op("EuclideanNorm", [[3, 4], [1, 1]], 1)
    t.op("SoftmaxCrossEntropyWithLogits", floats(2, 1), floats(1, 3))
    t.op("SoftmaxCrossEntropyWithLogits", np.float32([[0, -INF]]), np.float32([[1, 0]]))
    t.op("InTopKV2", floats(2, 0), [0, 1], 1)
    for op in ("UnsortedSegmentMax", "UnsortedSegmentMin"):
        t.op(op, np.float16([1]), [1], 2)
    image = np.float32([NAN, 1, NAN, NAN, -INF, -INF]).reshape(1, 1, 6, 1)
    for op in ("MaxPool", "MaxPoolWithArgmax"):
        t.op(op, image, ksize=[1, 1, 2, 1], strides=[1] * 4, padding="VALID")
    window = {"ksizes": [1] * 5, "strides": [1, 4, 3, 1, 1], "padding": "SAME"}
    t.op("ExtractVolumePatches", floats(1, 8, 3, 1, 1), **window)
    t.op("Cast", np.complex64([1j, 1]), DstT=tf.bool)
    t.op("ClipByValue", np.float32([-3, 3]), np.float32([NAN, 4]), np.float32([1, NAN]))
    for op in ("TensorScatterMin", "TensorScatterMax"):
        t.op(op, np.float32([1, NAN]), [[0], [1]], np.float32([NAN, 1]))
    t.op("ScatterNd", [[1], [1]], ["a", "b"], [2])
    t.op("MatrixDiagV2", floats(2, 1), [1, 2], 1, -1, 9.0)
    t.op("Cross", floats(4), floats(4), fails=True)
    t.op("InvertPermutation", [0, 0, 1], fails=True)
    t.op("UnravelIndex", [6], [2, 3], fails=True)


def undeclared_ranks(t: Table) -> None:
    for x in (False, 2.0, "", [False], np.zeros([2, 0]), [[""]]):
        t.op("ToBool", x, shaped=False)
    for op in ("Equal", "NotEqual"):
        for shape in ((3,), (2,), (4, 1, 1), (0,)):
            zeros = np.zeros([2, 3]), np.zeros(shape)
            t.op(op, *zeros, incompatible_shape_error=False, shaped=False)
    for x in ([1, 1, 2], [[1], [2]]):
        t.op("DenseBincount", x, 3, floats(0), shaped=False)
    t.op("RaggedTensorToSparse", (np.int64([0, 0, 2, 3]),), floats(3, 2, 2), shaped=False)
    t.op("MatMul", floats(3), floats(3, 2), fails=True)


def text(t: Table) -> None:
    numbers = [0.1, 1 / 3, 123456.7, 1e10, NAN]
    for x in (*(np.array(numbers, dtype) for dtype in ("f4", "f8")), np.float16(0.1)):
        t.op("StringFormat", (x,), summarize=-1)
    for x in (floats(2, 0), np.zeros([0], bool), 1, [[1, 2]]):
        t.op("StringFormat", (x,), summarize=0)
    t.op("AsString", np.uint8([8]), fill="+")
    t.op("StringUpper", [b"a\xff", b"a\xe2\x82"], encoding="utf-8")
    for separator in ("", " "):
        t.op("StringSplitV2", [" a b", ""], separator, maxsplit=0)

    example = tf.train.Example()
    example.features.feature["r"].int64_list.value.extend([1, 2])
    none = np.array([], object)
    t.case(
        "ragged_feature_of_one_record",
        lambda x: R.ParseExampleV2(
            serialized=x,
            names=none,
            sparse_keys=none,
            dense_keys=none,
            ragged_keys=["r"],
            dense_defaults=[],
            num_sparse=0,
            sparse_types=[],
            ragged_value_types=[tf.int64],
            ragged_split_types=[tf.int32],
            dense_shapes=[],
        ),
        example.SerializeToString(),
    )


def with_unset_rows(x: Any, pattern: Any, sizes: Any) -> Any:
    items = R.TensorListReserve(element_shape=-1, num_elements=3, element_dtype=x.dtype)
    items = R.TensorListSetItem(input_handle=items, index=1, item=x)
    return R.TensorListConcatV2(
        input_handle=items, element_shape=pattern, leading_dims=sizes, element_dtype=x.dtype
    )


def halves_of_a_shape(pattern: Any) -> Any:
    items = R.TensorListReserve(element_shape=[-1, 2], num_elements=1, element_dtype=tf.float32)
    return R.TensorListGetItem(
        input_handle=items, index=0, element_shape=pattern, element_dtype=tf.float32
    )


def scattered(x: Any, length: Any) -> Any:
    items = R.TensorListScatterV2(tensor=x, indices=[1], element_shape=-1, num_elements=length)
    return R.TensorListLength(input_handle=items)


def two_variables(x: Any, name: str) -> Any:
    handles = [R.VarHandleOp(dtype=x.dtype, shape=[], shared_name=name) for _ in range(2)]
    with tf.control_dependencies([R.AssignVariableOp(resource=handles[0], value=x)]):
        with tf.control_dependencies([R.AssignVariableOp(resource=handles[1], value=-x)]):
            return R.ReadVariableOp(resource=handles[0], dtype=x.dtype)


def fresh_in_each_trip(n: Any) -> Any:
    def step(i: Any, found: Any) -> Any:
        handle = R.VarHandleOp(dtype=tf.int32, shape=[], shared_name=ANONYMOUS)
        found |= R.VarIsInitializedOp(resource=handle)
        with tf.control_dependencies([found]):
            with tf.control_dependencies([R.AssignVariableOp(resource=handle, value=i)]):
                return i + 1, found

    return tf.while_loop(lambda i, _: i < n, step, (0, False))[1]


def table_named_by_its_node(keys: Any) -> Any:
    types = {"key_dtype": tf.int64, "value_dtype": tf.int64}
    first = R.MutableHashTableV2(use_node_name_sharing=True, **types)
    second = R.MutableHashTableV2(shared_name=first.op.name, **types)
    with tf.control_dependencies(
        [R.LookupTableInsertV2(table_handle=first, keys=keys, values=keys)]
    ):
        return R.LookupTableSizeV2(table_handle=second)


def state(t: Table) -> None:
    for pattern, sizes in (([-1, 2], [3, 1, 0]), ([-1, -1], [3]), ([1, 2], []), ([-1, 2], [])):
        t.case("with_unset_rows", with_unset_rows, floats(1, 2), pattern, np.int64(sizes))
    t.case("halves_of_a_shape", halves_of_a_shape, [3, -1])
    for length in (-1, 4):
        t.case("scattered", scattered, floats(1), length)
    for name in ("", ANONYMOUS):
        t.case("two_variables", lambda x, name=name: two_variables(x, name), 1.0)
    t.case("fresh_in_each_trip", fresh_in_each_trip, 3)
    t.case("table_named_by_its_node", table_named_by_its_node, np.int64([1, 2]))


def fill(t: Table) -> None:
    arithmetic(t)
    undeclared_ranks(t)
    text(t)
    state(t)
