#!/usr/bin/env python3
"""Runs SavedModels as TensorFlow exports them, for their signatures. $SLUICE names the binary."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import numpy as np
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.protobuf import saved_model_pb2

v1 = tf.compat.v1
SLUICE = Path(os.environ.get("SLUICE", "build/sluice")).resolve()
LINES = np.array([b"a pear", b"", b"an apple a day"])


class Pair(tf.experimental.ExtensionType):
    __name__ = "sluice.Pair"
    first: tf.Tensor
    second: tf.Tensor


class SignaturesTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.model = self.folder / "model"
        self.words = self.folder / "words.txt"
        self.words.write_text("apple\npear\n")

    def export(self, body, module=None):
        function = tf.function(body, autograph=False)
        signature = function.get_concrete_function(tf.TensorSpec([None], tf.string, "x"))
        tf.saved_model.save(module or tf.Module(), self.model, signature)

    def export_v1(self, build):
        """`build` gives a signature's inputs and outputs."""
        with tf.Graph().as_default(), v1.Session() as session:
            signature = v1.saved_model.predict_signature_def(*build())
            builder = v1.saved_model.Builder(str(self.model))
            builder.add_meta_graph_and_variables(
                session,
                ["serve"],
                {"serving_default": signature},
                assets_collection=v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS),
                main_op=v1.tables_initializer(),
            )
            builder.save()

    def rewrite_as_text(self):
        binary = self.model / "saved_model.pb"
        text = text_format.MessageToString(
            saved_model_pb2.SavedModel.FromString(binary.read_bytes())
        )
        binary.with_suffix(".pbtxt").write_text(text)
        binary.unlink()
        return text

    def sluice(self, verb, *flags, **inputs):
        for name, value in inputs.items():
            np.save(self.folder / f"{name}.npy", value)
        words = [SLUICE, verb, self.model, *flags, *(f"--input={x}={x}.npy" for x in inputs)]
        return subprocess.run(words, cwd=self.folder, capture_output=True, text=True, timeout=60)

    def assert_gives(self, wanted, **inputs):
        """The signature lists just these outputs, and runs with none named too."""
        listed = json.loads(self.sluice("inspect", "--json").stdout)["signatures"][0]["outputs"]
        self.assertCountEqual([output["name"] for output in listed], wanted)
        for flags in [], [f"--output={name}=out.{name}.npy" for name in wanted]:
            result = self.sluice("run", *flags, **(inputs or {"x": LINES}))
            self.assertEqual(result.returncode, 0, result.stderr)
        for name, want in wanted.items():
            got = np.load(self.folder / f"out.{name}.npy")
            self.assertEqual(got.tolist(), np.asarray(want).tolist(), name)

    def test_a_ragged_output_is_its_values_and_splits(self):
        self.export(lambda x: {"words": tf.strings.split(x), "size": tf.size(x)})
        words = tf.strings.split(LINES)
        self.assert_gives(
            {"words.values": words.values, "words.row_splits": words.row_splits, "size": 3}
        )

    def test_each_further_ragged_axis_is_inside_the_values(self):
        def letters(x):
            return tf.strings.bytes_split(tf.strings.split(x)).with_row_splits_dtype(tf.int32)

        self.export(lambda x: {"y": letters(x)})
        y = letters(LINES)
        inner = {"y.values.values": y.values.values, "y.values.row_splits": y.values.row_splits}
        self.assert_gives({"y.row_splits": y.row_splits} | inner)

    def test_a_ragged_input_of_version_1(self):
        def build():
            x = v1.ragged.placeholder(tf.float32, 1, [])
            return {"x": x}, {"y": tf.reduce_sum(x, 1)}

        self.export_v1(build)
        inputs = {"x.values": np.float32([1, 2, 4]), "x.row_splits": np.int64([0, 2, 2, 3])}
        self.assert_gives({"y": [3, 0, 4]}, **inputs)

    def test_the_parts_of_other_composites_are_numbered(self):
        self.export(lambda x: {"y": Pair(tf.size(x), tf.strings.length(x))})
        self.assert_gives({"y.0": 3, "y.1": [6, 0, 14]})

    def test_outputs_that_cannot_be_returned_spare_the_others(self):
        def body(x):
            size = tf.size(x)
            return {
                "size": size,
                "maybe": tf.experimental.Optional.from_value(size),
                "handle": tf.raw_ops.EmptyTensorList(
                    element_shape=-1, max_num_elements=size, element_dtype=tf.float32
                ),
                "small": tf.cast(tf.cast(size, tf.float32), tf.dtypes.experimental.float8_e5m2),
            }

        self.export(body)
        self.assert_gives({"size": 3})
        result = self.sluice("run", "--output=handle=y.npy", x=LINES)
        self.assertIn("output 'handle' has dtype DT_VARIANT", result.stderr)

    def test_an_output_that_needs_missing_ops_spares_the_others(self):
        def body(x):
            return {"size": tf.size(x), "y": tf.map_fn(tf.strings.upper, tf.strings.split(x))}

        self.export(body)
        printed = self.sluice("run", "--output=size", x=LINES).stdout
        self.assertEqual(printed.split(), ["size:", "int32[]", "3"])
        result = self.sluice("run", "--output=y.values", x=LINES)
        self.assertIn("RaggedTensorToVariant", result.stderr)

    def table(self):
        initializer = tf.lookup.TextFileInitializer(str(self.words), tf.string, -2, tf.int64, -1)
        return tf.lookup.StaticHashTable(initializer, -1)

    def assert_finds_words_in_both_forms(self):
        self.words.unlink()
        x = np.array([b"pear", b"plum", b"apple"])
        self.assert_gives({"y": [1, -1, 0]}, x=x)
        text = self.rewrite_as_text()
        self.assert_gives({"y": [1, -1, 0]}, x=x)
        return text

    def test_text_with_an_asset(self):
        module = tf.Module()
        module.table = self.table()
        self.export(lambda x: {"y": module.table.lookup(x)}, module)
        self.assert_finds_words_in_both_forms()

    def test_text_of_version_1_with_an_asset(self):
        def build():
            x = v1.placeholder(tf.string, [None])
            note = v1.RunOptions(timeout_in_ms=5)
            packed = v1.MetaGraphDef().meta_info_def.any_info
            packed.Pack(note)
            v1.add_to_collection("notes", packed)
            return {"x": x}, {"y": self.table().lookup(x)}

        self.export_v1(build)
        text = self.assert_finds_words_in_both_forms()
        for name in "AssetFileDef", "RunOptions":
            self.assertIn(f"[type.googleapis.com/tensorflow.{name}]", text)


if __name__ == "__main__":
    unittest.main()
