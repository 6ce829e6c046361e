"""TensorLists, TensorArrays, variables and lookup tables."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
from table import Table, floats
from tensorflow.python.ops import list_ops as lists

from ops.control import in_v1, v1

F = tf.float32
ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"


def unset(shape: Any, x: Any) -> Any:
    written = lists.tensor_list_set_item(lists.tensor_list_reserve(shape, 3, F), 1, x)
    return lists.tensor_list_get_item(written, 2, F), lists.tensor_list_stack(written, F)


def versions(x: Any) -> Any:
    first = lists.tensor_list_from_tensor(x, None)
    second = lists.tensor_list_set_item(first, 0, -x[1])
    third = lists.tensor_list_set_item(first, 4, x[0], resize_if_index_out_of_bounds=True)
    shorter, last = lists.tensor_list_pop_back(second, F)
    regrown = tf.raw_ops.TensorListResize(input_handle=shorter, size=4)
    pushed = lists.tensor_list_push_back(shorter, last * 2)
    every = first, second, third, shorter, regrown, pushed
    return [lists.tensor_list_stack(each, F) for each in every], lists.tensor_list_length(third)


def scatter(x: Any, indices: Any) -> Any:
    scattered = lists.tensor_list_scatter(x, indices, [2])
    return lists.tensor_list_gather(scattered, [3, 1, 0, 3], F)


def pieces(x: Any, sizes: Any) -> Any:
    split = lists.tensor_list_split(x, None, sizes)
    return lists.tensor_list_get_item(split, 2, F), lists.tensor_list_concat(split, F)


def empty(shape: Any) -> Any:
    return lists.tensor_list_stack(lists.empty_tensor_list(shape, F), F)


def read(x: Any, index: Any) -> Any:
    return lists.tensor_list_get_item(lists.tensor_list_from_tensor(x, None), index, F)


def running_sums(x: Any) -> Any:
    rows = tf.TensorArray(x.dtype, tf.shape(x)[0]).unstack(x)

    def step(i: Any, total: Any, sums: Any) -> Any:
        total += rows.read(i)
        return i + 1, total, sums.write(i, total)

    start = 0, x[0], tf.TensorArray(x.dtype, 0, dynamic_size=True, clear_after_read=False)
    sums = tf.while_loop(lambda i, *_: i < rows.size(), step, start)[2]
    return sums.stack(), sums.concat(), sums.gather([1, 0]), sums.size()


def with_unset_rows(x: Any, pattern: Any, sizes: Any) -> Any:
    items = tf.raw_ops.TensorListReserve(element_shape=-1, num_elements=3, element_dtype=x.dtype)
    items = tf.raw_ops.TensorListSetItem(input_handle=items, index=1, item=x)
    return tf.raw_ops.TensorListConcatV2(
        input_handle=items, element_shape=pattern, leading_dims=sizes, element_dtype=x.dtype
    )


def halves_of_a_shape(pattern: Any) -> Any:
    items = tf.raw_ops.TensorListReserve(
        element_shape=[-1, 2], num_elements=1, element_dtype=tf.float32
    )
    return tf.raw_ops.TensorListGetItem(
        input_handle=items, index=0, element_shape=pattern, element_dtype=tf.float32
    )


def scattered(x: Any, length: Any) -> Any:
    items = tf.raw_ops.TensorListScatterV2(
        tensor=x, indices=[1], element_shape=-1, num_elements=length
    )
    return tf.raw_ops.TensorListLength(input_handle=items)


def tensor_lists(t: Table) -> None:
    t.case("unset", lambda x: unset(None, x), floats(2))
    for shape in ([-1], [2]):
        t.case("unset", unset, shape, floats(2))
    t.case("unset", unset, [3], floats(2), fails=True)
    t.case("versions", versions, floats(3, 2))
    t.case("scatter", scatter, floats(2, 2), [3, 0])
    t.case("pieces", pieces, floats(5, 2), np.int64([2, 0, 3]))
    t.case("pieces", pieces, floats(5, 2), np.int64([2, 0, 2]), fails=True)
    t.case("empty", empty, [2, 3])
    t.case("empty", empty, [-1, 3], fails=True)
    t.case("read", read, floats(2, 0), 1)
    t.case("read", read, floats(2, 2), 2, fails=True)
    for build in (running_sums, in_v1(running_sums)):
        t.case("running_sums", build, floats(40, 2))
        t.case("running_sums", build, [["a"], ["b"]])
    for pattern, sizes in (([-1, 2], [3, 1, 0]), ([-1, -1], [3]), ([1, 2], []), ([-1, 2], [])):
        t.case("with_unset_rows", with_unset_rows, floats(1, 2), pattern, np.int64(sizes))
    t.case("halves_of_a_shape", halves_of_a_shape, [3, -1])
    for length in (-1, 4):
        t.case("scattered", scattered, floats(1), length)


def with_variable(body: Callable[..., Any]) -> Callable[..., Any]:
    """Calls body(variable, *others) as a function, with the first input assigned."""

    def build(initial: Any, *others: Any) -> Any:
        variable = tf.Variable(initial)
        with tf.control_dependencies([variable.initializer]):
            return tf.function(lambda *inputs: body(variable, *inputs))(*others)

    return build


def reads_around_a_write(v: Any, x: Any) -> Any:
    before = v.read_value()
    v.assign_add(x)
    v.assign_sub(x * 0.5)
    return before, v.read_value()


def writes_in_a_loop(v: Any, n: Any) -> Any:
    def step(i: Any) -> Any:
        v.assign(v * 2 + 1)
        return (i + 1,)

    tf.while_loop(lambda i: i < n, step, (0,))
    return v.read_value()


def writes_in_a_branch(v: Any, p: Any) -> Any:
    def write() -> None:
        v.assign(v + 1)

    tf.cond(p, write, lambda: None)
    return v.read_value()


def scatters(v: Any, rows: Any) -> Any:
    v.scatter_add(tf.IndexedSlices(rows, [2, 2]))
    v.scatter_update(tf.IndexedSlices(7.0, [0]))
    v.scatter_nd_sub([[1, 1]], [3.0])
    v[1:, 0].assign([8.0, 9.0])
    return v.read_value(), v.sparse_read([1]), v.gather_nd([[2, 1]])


def reference_variable(x: Any) -> Any:
    variable = tf.raw_ops.VariableV2(shape=x.shape, dtype=x.dtype)
    updated = v1.scatter_mul(v1.assign_add(v1.assign(variable, x), x), [1], [3.0])
    return updated + 0, tf.raw_ops.IsVariableInitialized(ref=updated)


def two_variables(x: Any, name: str) -> Any:
    handles = [tf.raw_ops.VarHandleOp(dtype=x.dtype, shape=[], shared_name=name) for _ in range(2)]
    with tf.control_dependencies([tf.raw_ops.AssignVariableOp(resource=handles[0], value=x)]):
        with tf.control_dependencies([tf.raw_ops.AssignVariableOp(resource=handles[1], value=-x)]):
            return tf.raw_ops.ReadVariableOp(resource=handles[0], dtype=x.dtype)


def fresh_in_each_trip(n: Any) -> Any:
    def step(i: Any, found: Any) -> Any:
        handle = tf.raw_ops.VarHandleOp(dtype=tf.int32, shape=[], shared_name=ANONYMOUS)
        found |= tf.raw_ops.VarIsInitializedOp(resource=handle)
        with tf.control_dependencies([found]):
            with tf.control_dependencies([tf.raw_ops.AssignVariableOp(resource=handle, value=i)]):
                return i + 1, found

    return tf.while_loop(lambda i, _: i < n, step, (0, False))[1]


def variables(t: Table) -> None:
    t.case("reads_around_a_write", with_variable(reads_around_a_write), floats(2), floats(2))
    for n in (0, 20):
        t.case("writes_in_a_loop", with_variable(writes_in_a_loop), np.int32([0, 1]), n)
    t.case("scatters", with_variable(scatters), floats(3, 2), floats(2, 2))
    t.case("reference_variable", reference_variable, floats(2))
    for p in (True, False):
        t.case("writes_in_a_branch", with_variable(writes_in_a_branch), floats(2), p)
    for name in ("", ANONYMOUS):
        t.case("two_variables", lambda x, name=name: two_variables(x, name), 1.0)
    t.case("fresh_in_each_trip", fresh_in_each_trip, 3)


def look_up(keys: Any, values: Any, wanted: Any, default: Any) -> Any:
    table = tf.raw_ops.HashTableV2(key_dtype=keys.dtype, value_dtype=values.dtype)
    with tf.control_dependencies([tf.raw_ops.LookupTableImportV2.__wrapped__(table, keys, values)]):
        found = tf.raw_ops.LookupTableFindV2.__wrapped__(table, wanted, default)
        return found, tf.raw_ops.LookupTableSizeV2(table_handle=table)


def change(keys: Any, values: Any, default: Any) -> Any:
    table = tf.raw_ops.MutableHashTableOfTensorsV2(
        key_dtype=keys.dtype, value_dtype=values.dtype, value_shape=[2]
    )
    steps = (
        ("Import", keys[:2], values[:2]),
        ("Remove", keys[:1]),
        ("Insert", keys[1:], -values[1:]),
    )
    done: list[Any] = []
    for verb, *inputs in steps:
        with tf.control_dependencies(done):
            done = [getattr(tf.raw_ops, f"LookupTable{verb}V2").__wrapped__(table, *inputs)]
    with tf.control_dependencies(done):
        found = tf.raw_ops.LookupTableFindV2.__wrapped__(table, keys, default)
        exported = tf.raw_ops.LookupTableExportV2.__wrapped__(table, keys.dtype, values.dtype)
        return found, tf.reduce_sum(exported.keys), tf.reduce_sum(exported.values, 0)


def table_named_by_its_node(keys: Any) -> Any:
    types = {"key_dtype": tf.int64, "value_dtype": tf.int64}
    first = tf.raw_ops.MutableHashTableV2(use_node_name_sharing=True, **types)
    second = tf.raw_ops.MutableHashTableV2(shared_name=first.op.name, **types)
    with tf.control_dependencies(
        [tf.raw_ops.LookupTableInsertV2(table_handle=first, keys=keys, values=keys)]
    ):
        return tf.raw_ops.LookupTableSizeV2(table_handle=second)


def tables(t: Table) -> None:
    t.case("table", look_up, ["a", "", "a"], np.int64([1, 2, 1]), [["a", "z", ""]], np.int64(-1))
    t.case("table", look_up, np.int64([5, -5]), ["x", "y"], np.int64([-5, 0]), "?")
    t.case("table", look_up, ["a", "a"], [1, 2], "a", 0, fails=True)
    t.case("mutable", change, np.int64([7, 8, 9]), np.float32([[1, 2], [3, 4], [5, 6]]), [0.5, 9.0])
    t.case("table_named_by_its_node", table_named_by_its_node, np.int64([1, 2]))


GROUPS = [tensor_lists, variables, tables]
