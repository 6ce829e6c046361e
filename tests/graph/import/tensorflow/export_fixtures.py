#!/usr/bin/env python3
"""Writes the SavedModels in fixtures/ that tests/runtime/saved_model_test.cc loads."""

from __future__ import annotations

import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import numpy as np
import tensorflow as tf

FIXTURES = Path(__file__).parent / "fixtures"
v1 = tf.compat.v1


def version_2(folder: Path, vocabulary: Path) -> None:
    """Read-only, written and unused variables, in several shards, and two tables."""
    module = tf.Module()
    module.matrix = tf.Variable(np.arange(600, dtype=np.float32).reshape(3, 200))
    module.labels = tf.Variable(["no", "", "yes"])
    module.count = tf.Variable(10, dtype=tf.int64)
    module.unused = tf.Variable(np.frombuffer(b"never read", np.uint8))
    module.words = tf.lookup.StaticHashTable(
        tf.lookup.TextFileInitializer(str(vocabulary), tf.string, -2, tf.int64, -1), -1
    )
    module.prices = tf.lookup.experimental.MutableHashTable(tf.string, tf.float32, 0.0)
    module.prices.insert(["pear"], [2.5])

    def signature(body: Any, dtype: Any) -> Any:
        return tf.function(body).get_concrete_function(tf.TensorSpec([], dtype, "x"))

    signatures = {
        "serving_default": signature(
            lambda x: {"row": module.matrix[x], "label": module.labels[x]}, tf.int32
        ),
        "add": signature(lambda x: {"count": module.count.assign_add(x)}, tf.int64),
        "peek": signature(lambda x: {"count": module.count + x}, tf.int64),
        "look_up": signature(
            lambda x: {"id": module.words.lookup(x), "price": module.prices.lookup(x)}, tf.string
        ),
    }
    policy = tf.train.experimental.MaxShardSizePolicy(1000)
    options = tf.saved_model.SaveOptions(experimental_sharding_callback=policy)
    tf.saved_model.save(module, folder, signatures, options)


def numbered(shape: list[int], dtype: Any, partition_info: Any) -> Any:
    """One part of a [2, 140] matrix whose elements count up from 0."""
    return tf.slice(np.arange(280.0, dtype="f").reshape(2, 140), partition_info.var_offset, shape)


def version_1(folder: Path) -> None:
    """Two tagged graphs over a reference variable that is cut along its columns."""
    builder = v1.saved_model.Builder(str(folder))
    for tags, factor in ((["serve"], 1.0), (["serve", "gpu"], -1.0)):
        with tf.Graph().as_default(), v1.Session() as session:
            table = v1.get_variable(
                "table",
                shape=[2, 140],
                initializer=numbered,
                partitioner=v1.fixed_size_partitioner(2, axis=1),
                use_resource=False,
            )
            x = v1.placeholder(tf.int32, [], "column")
            y = tf.gather(table, x, axis=1) * factor
            signatures = {"column": v1.saved_model.predict_signature_def({"x": x}, {"y": y})}
            session.run(v1.global_variables_initializer())
            if factor > 0:
                builder.add_meta_graph_and_variables(session, tags, signatures)
            else:
                builder.add_meta_graph(tags, signatures)
    builder.save()


if __name__ == "__main__":
    shutil.rmtree(FIXTURES, ignore_errors=True)
    with tempfile.TemporaryDirectory() as scratch:
        words = Path(scratch) / "words.txt"
        words.write_text("apple\npear\n")
        version_2(FIXTURES / "version_2", words)
    version_1(FIXTURES / "version_1")
    for fingerprint in FIXTURES.rglob("fingerprint.pb"):
        fingerprint.unlink()
