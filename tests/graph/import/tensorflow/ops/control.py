"""Functions, branches, loops and checks."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
from table import Table, floats, ints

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


def flow(t: Table) -> None:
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
    t.case("computed_axis", lambda x, a: tf.concat([x, x], a), floats(1, 2), -1, shaped=False)
    t.case("named_outputs", named_outputs, floats(4))


def checks(t: Table) -> None:
    finite = np.float32([0, -0.0, 0.5, -0.5, 1, -1, 1.5, 2.5, -2.5, 7, 30, -30])
    t.op("ToBool", 0.5)
    t.op("ToBool", ints(0))
    t.op("CheckNumerics", finite, message="x")
    t.op(
        "CheckNumerics",
        np.append(finite, np.float32([np.inf, -np.inf, np.nan])),
        message="x",
        fails=True,
    )
    for x in (False, 2.0, "", [False], np.zeros([2, 0]), [[""]]):
        t.op("ToBool", x, shaped=False)


GROUPS = [flow, checks]
