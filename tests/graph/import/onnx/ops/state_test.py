"""Ops that look labels up in a table, against ONNX Runtime."""

import numpy as np
from harness import OnnxTest, one_node
from numpy import float32, int64


class TableTest(OnnxTest):
    def test_labels(self):
        words = [["b", "?"], ["ü", "b"]]
        encode = "ai.onnx.ml.LabelEncoder"
        self.feature_op(encode, words, keys_strings=["ü", "b"], values_int64s=[3, 4])
        self.feature_op(encode, int64([1, 2]), keys_int64s=[2], values_strings=["two"])
        self.feature_op(encode, words, ml=1, classes_strings=["ü", "b"], default_int64=9)
        floats = {"keys_floats": [0.0, np.nan], "values_floats": [1.0, 2.0], "default_float": 5.0}
        self.feature_op(encode, float32([-0.0, -np.nan, 3]), ml=4, **floats)
        self.feature_op(
            "ai.onnx.ml.CategoryMapper", int64([5, 6]), cats_int64s=[5], cats_strings=["v"]
        )
        self.feature_op("ai.onnx.ml.OneHotEncoder", words, cats_strings=["ü", "b"])
        self.feature_op("ai.onnx.ml.OneHotEncoder", float32([4, 1]), cats_int64s=[1, 2, 4], zeros=0)
        strict = one_node("ai.onnx.ml.OneHotEncoder", int64([3]), cats_int64s=[1], zeros=0)
        self.assert_refused(strict, {"x": int64([3])}, "unknown category")

    def test_the_first_of_equal_keys_counts(self):
        self.op(
            "ai.onnx.ml.LabelEncoder", int64([1, 2]), keys_int64s=[1, 2, 1], values_int64s=[5, 6, 7]
        )
