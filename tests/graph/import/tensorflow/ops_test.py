#!/usr/bin/env python3
"""Compares Sluice with TensorFlow on ops/: ops_test.py build/sluice-worker [FAMILY...]

Each case runs with its inputs fed and as constants, with Sluice's optimiser and without.
"""

import base64
import importlib
import io
import os
import pkgutil
import sys
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
sys.path.append(str(Path(__file__).resolve().parents[3] / "differential"))

import harness
import numpy as np
import ops
import tensorflow as tf
from table import Table
from tensorflow.python.framework import meta_graph

v1 = tf.compat.v1
SCOPE = "case"


def placeholders(inputs, shaped, feeds):
    """A tensor for each input that is constant unless it is given its value in `feeds`."""

    def one(x):
        constant = tf.constant(x)
        value = np.asarray(tf.get_static_value(constant))
        # An .npy file drops the zero bytes that end a string, so those travel as Base64.
        encode = value.dtype == object and any(text.endswith(b"\0") for text in value.flat)
        if encode:
            value = np.vectorize(base64.urlsafe_b64encode, [object])(value)
            constant = tf.constant(value)
        tensor = v1.placeholder_with_default(constant, value.shape if shaped else None)
        feeds[tensor.name] = value
        return tf.io.decode_base64(tensor) if encode else tensor

    return [placeholders(x, shaped, feeds) if isinstance(x, tuple) else one(x) for x in inputs]


def outputs_of(function, tensors):
    """With the lengths of strings, for the same reason."""
    outputs = [tf.identity(x) for x in tf.nest.flatten(function(*tensors))]
    return outputs + [tf.strings.length(x) for x in outputs if x.dtype == tf.string]


def ask_tensorflow(row):
    config = v1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = -1
    with tf.Graph().as_default(), v1.Session(config=config) as session:
        tensors = placeholders(row.inputs, True, {})
        return session.run(outputs_of(row.reference or row.function, tensors))


def ask_sluice(row, worker):
    """Yields each way of running the row, with the worker's answer."""
    feeds = {}
    with tf.Graph().as_default() as graph, tf.name_scope(SCOPE):
        tensors = placeholders(row.inputs, row.shaped and not row.fails, feeds)
        fetches = [output.name for output in outputs_of(row.function, tensors)]
    meta = v1.MetaGraphDef(graph_def=graph.as_graph_def())
    meta_graph.strip_graph_default_valued_attrs(meta)
    model = meta.graph_def.SerializeToString()
    for way, given in (("fed", feeds), ("constant", {})):
        answers = worker.ask(harness.Case("pb", model, given, fetches, row.tolerance, str))
        for mode, answer in zip(harness.MODES, answers, strict=True):
            yield f"{way}, {mode}", answer


def difference(got, want, tolerance):
    """Stricter than the harness's: each element, and each part of one, has its own scale."""
    want = np.asarray(want)
    if want.dtype.kind not in "fc" or (got.dtype, got.shape) != (want.dtype, want.shape):
        return harness.difference(got, want, 0)
    x, y = (np.float64([z.real, z.imag]) for z in (got, want))
    close = np.isclose(x, y, tolerance, tolerance, equal_nan=True)
    return None if close.all() else f"got {got}, want {want}"


def problems(row, worker):
    try:
        wanted = ask_tensorflow(row)
    except (tf.errors.OpError, ValueError) as error:
        if not row.fails:
            yield f"TensorFlow fails: {str(error)[-400:]}"
            return
    else:
        if row.fails:
            yield "TensorFlow does not fail"
            return
    for way, (code, *fields) in ask_sluice(row, worker):
        if code != b"OK":
            message = fields[0].decode(errors="replace")
            if not row.fails or f"{SCOPE}/" not in message:  # an error names its node
                yield f"{way}: {message}"
        elif row.fails:
            yield f"{way}: Sluice does not fail"
        else:
            for i, (field, want) in enumerate(zip(fields, wanted, strict=True)):
                if problem := difference(np.load(io.BytesIO(field)), want, row.tolerance):
                    yield f"{way}: output {i}: {problem}"


def main():
    worker = harness.Worker(Path(sys.argv[1]))
    cases = found = 0
    for family in sys.argv[2:] or [module.name for module in pkgutil.iter_modules(ops.__path__)]:
        for group in importlib.import_module(f"ops.{family}").GROUPS:
            table = Table()
            group(table)
            cases += len(table.rows)
            for i, row in enumerate(table.rows):
                for problem in problems(row, worker):
                    found += 1
                    print(f"{family}.{group.__name__}[{i}] {row.label}: {problem}", flush=True)
    print(f"{cases} cases, {found} problems")
    return 0 if cases and not found else 1


if __name__ == "__main__":
    sys.exit(main())
