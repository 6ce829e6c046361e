"""Functions, branches, loops and variables."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
from record import Table, floats

v1 = tf.compat.v1


def in_v1(function: Callable[..., Any]) -> Callable[..., Any]:
    """Builds with Switch, Merge and Enter rather than If and While."""

    def build(*inputs: Any) -> Any:
        v1.disable_control_flow_v2()
        try:
            return function(*inputs)
        finally:
            v1.enable_control_flow_v2()

    return build


def branch(p: Any, x: Any) -> Any:
    return tf.cond(p, lambda: (x * 2, tf.constant(1)), lambda: (x, tf.rank(x)))


def choose(index: Any, x: Any) -> Any:
    return tf.switch_case(index, [lambda: x, lambda: -x, lambda: x * x, lambda: tf.ones([2])])


def collatz(n: Any) -> Any:
    def step(n: Any, count: Any) -> Any:
        return tf.cond(n % 2 < 1, lambda: n // 2, lambda: 3 * n + 1), count + 1

    return tf.while_loop(lambda n, count: n > 1, step, (n, 0))


def nested(n: Any, x: Any) -> Any:
    def outer(i: Any, total: Any) -> Any:
        inner = tf.while_loop(lambda j, s: j < i, lambda j, s: (j + 1, s + x), (0, total))
        return i + 1, inner[1]

    return tf.while_loop(lambda i, y: i < n, outer, (0, tf.zeros_like(x)))[1]


def checked_branch(p: Any, x: Any) -> Any:
    def checked() -> Any:
        with tf.control_dependencies([tf.debugging.Assert(x > 0, [x])]):
            return tf.identity(x)

    return tf.cond(p, checked, lambda: -x)


def calls_in_a_loop(n: Any, x: Any) -> Any:
    """A function with a constant result, and one that ignores an argument."""
    seven = tf.function(lambda: tf.constant(7.0) + 1)
    first = tf.function(lambda a, unused: a)
    step = lambda i, y: (i + 1, first(x, y) + seven() + y)  # noqa: E731
    return tf.while_loop(lambda i, y: i < n, step, (0, x))[1]


def dead_argument(p: Any, x: Any) -> Any:
    """A result is dead if an argument is, even one that it does not read."""
    if_false, if_true = tf.raw_ops.Switch(data=x, pred=p)
    constant = tf.function(lambda unused: tf.constant(5.0))
    size = tf.cast(tf.raw_ops.Size(input=if_false), tf.float32)
    return tf.raw_ops.Merge(inputs=[constant(if_true), size])


def named_outputs(x: Any) -> Any:
    def body(x: Any) -> Any:
        values, indices = tf.math.top_k(x, 2)
        return indices, tf.split(values, 2)[1], tf.unstack(x)[2]

    return tf.function(body)(x)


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


def fill(t: Table) -> None:
    for form in (lambda function: function, in_v1):
        for p in (True, False):
            t.case("branch", form(branch), p, floats(2))
        for index in (0, 2, 3, 4, -1):
            t.case("choose", form(choose), index, floats(2))
        for n in (1, 6):
            t.case("collatz", form(collatz), n)
        t.case("nested", form(nested), 4, floats(2))
        t.case("calls_in_a_loop", form(calls_in_a_loop), 3, floats())
        t.case("checked_branch", form(checked_branch), False, -1.0)
        t.case("checked_branch", form(checked_branch), True, -1.0, fails=True)
    for p in (True, False):
        t.case("dead_argument", dead_argument, p, floats(2))
        t.case("writes_in_a_branch", with_variable(writes_in_a_branch), floats(2), p)
    t.case("computed_axis", lambda x, a: tf.concat([x, x], a), floats(1, 2), -1, shaped=False)
    t.case("named_outputs", named_outputs, floats(4))
    t.case("reads_around_a_write", with_variable(reads_around_a_write), floats(2), floats(2))
    for n in (0, 20):
        t.case("writes_in_a_loop", with_variable(writes_in_a_loop), np.int32([0, 1]), n)
    t.case("scatters", with_variable(scatters), floats(3, 2), floats(2, 2))
    t.case("reference_variable", reference_variable, floats(2))
