"""TensorLists and TensorArrays."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf
from record import Table, floats
from table_control_flow import in_v1
from tensorflow.python.ops import list_ops as lists

F = tf.float32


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


def fill(t: Table) -> None:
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
