#!/usr/bin/env python3
"""Runs tables of small cases through TensorFlow and records what it answers.

    tests/graph/import/tensorflow/record.py math layers

reads table_math.py and table_layers.py and writes recorded/math.pb and
recorded/layers.pb, which tests/runtime/tensorflow_ops_test.cc replays. A table
is a module with a function `fill(t: Table)`:

    t.op("Cumsum", floats(2, 3), np.int32(1), reverse=True)
    t.op("FloorDiv", np.int32(1), np.int32(0), fails=True)
    t.case("softplus_of_sum", lambda x, y: tf.nn.softplus(x + y), floats(3), floats(1))

A recording is an ordinary GraphDef. Its string constant `cases` names the cases.
Case C has inputs C/in0..., which are placeholders with defaults; outputs
C/out0...; TensorFlow's answers C/want0...; and C/spec, which holds the number of
inputs, the number of outputs, the tolerance and whether the case must fail.
"""

from __future__ import annotations

import importlib
import os
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import meta_graph

RANDOM = np.random.default_rng(0)


def floats(*shape: int, dtype: Any = np.float32, low: float = -2, high: float = 2) -> Any:
    """Seeded random numbers."""
    return RANDOM.uniform(low, high, shape).astype(dtype)


def ints(*shape: int, dtype: Any = np.int32, low: int = -9, high: int = 10) -> Any:
    """Seeded random integers in [low, high)."""
    return RANDOM.integers(low, high, shape).astype(dtype)


def run_alone(function: Callable[..., Any], inputs: tuple[Any, ...]) -> list[Any]:
    """Evaluates `function` in a graph of its own, with the optimisers off."""
    config = tf.compat.v1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = -1
    with tf.Graph().as_default(), tf.compat.v1.Session(config=config) as session:
        tensors = tf.nest.map_structure(lambda x: placeholder(x, None, True), as_leaves(inputs))
        return list(session.run(tf.nest.flatten(function(*tensors))))


def as_leaves(inputs: tuple[Any, ...]) -> list[Any]:
    """A tuple of inputs stands for a list of tensors, and anything else for one."""
    return [as_leaves(x) if isinstance(x, tuple) else tf.constant(x) for x in inputs]


def placeholder(value: Any, name: str | None, shaped: bool) -> Any:
    return tf.compat.v1.placeholder_with_default(value, value.shape if shaped else None, name)


class Table:
    """Collects cases in the default graph."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.problems: list[str] = []
        self._counts: Counter[str] = Counter()

    def op(self, op: str, /, *inputs: Any, **attrs: Any) -> None:
        """One raw op. Inputs are in order, and `case`'s options may be among the attrs."""
        keys = ("fails", "tolerance", "shaped", "reference")
        options = {key: attrs.pop(key) for key in keys if key in attrs}
        raw = getattr(tf.raw_ops, op).__wrapped__
        self.case(op, lambda *tensors: raw(*tensors, **attrs), *inputs, **options)

    def case(
        self,
        label: str,
        function: Callable[..., Any],
        *inputs: Any,
        fails: bool = False,
        tolerance: float = 1e-5,
        shaped: bool = True,
        reference: Callable[..., Any] | None = None,
    ) -> None:
        """Any graph that `function` builds. A tuple among the inputs is a list of tensors.

        `shaped=False` hides the inputs' shapes from the graph. `reference` computes
        the answer in another way, for what TensorFlow runs only on a GPU.
        """
        name = f"{label}_{self._counts[label]}"
        self._counts[label] += 1
        try:
            wanted = run_alone(reference or function, inputs)
        except (tf.errors.OpError, ValueError) as error:
            if not fails:
                self.problems.append(f"{name}: {str(error)[-400:]}")
                return
            wanted = []
        if fails and wanted:
            self.problems.append(f"{name}: TensorFlow does not fail")
            return

        self.names.append(name)
        with tf.name_scope(f"{name}/"):
            values = as_leaves(inputs)
            fed = [
                placeholder(value, f"in{i}", shaped and not fails)
                for i, value in enumerate(tf.nest.flatten(values))
            ]
            outputs = tf.nest.flatten(function(*tf.nest.pack_sequence_as(values, fed)))
            for i, output in enumerate(outputs):
                tf.identity(output, f"out{i}")
            for i, value in enumerate(wanted):
                tf.constant(value, outputs[i].dtype.base_dtype, name=f"want{i}")
            tf.constant([len(fed), len(outputs), tolerance, fails], tf.float64, name="spec")


def record(name: str) -> list[str]:
    """Writes one table's recording and returns what went wrong."""
    RANDOM.bit_generator.state = np.random.default_rng(0).bit_generator.state
    table = Table()
    with tf.Graph().as_default() as graph:
        importlib.import_module(f"table_{name}").fill(table)
        tf.constant(table.names, name="cases")
    meta = tf.compat.v1.MetaGraphDef(graph_def=graph.as_graph_def())
    meta_graph.strip_graph_default_valued_attrs(meta)
    path = Path(__file__).parent / "recorded" / f"{name}.pb"
    path.write_bytes(meta.graph_def.SerializeToString(deterministic=True))
    print(f"{path.name}: {len(table.names)} cases, {path.stat().st_size} bytes")
    return table.problems


if __name__ == "__main__":
    # The tables import this file by name, and must share its random numbers.
    recorder = importlib.import_module("record")
    problems = [problem for name in sys.argv[1:] for problem in recorder.record(name)]
    sys.exit("\n".join(problems) or 0)
