"""The stateless random ops, which give TensorFlow's own numbers."""

from __future__ import annotations

import numpy as np
import tensorflow as tf
from table import Table, floats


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


GROUPS = [seeded]
