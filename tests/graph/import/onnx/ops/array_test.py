"""Ops that make, rearrange and index tensors, against ONNX Runtime."""

import numpy as np
from harness import OnnxTest, one_node, parse
from numpy import float32, int64
from onnx import helper


class ArrayTest(OnnxTest):
    def test_attributes_that_became_inputs(self):
        x = self.floats(2, 1, 6)
        self.op("Slice", x, opset=9, starts=[1, -4], ends=[9, -1], axes=[0, 2])
        self.op("Pad", x, opset=9, pads=[0, 1, 2, 1, 0, -1], value=1.5)
        self.op("Split", x, opset=11, axis=2, split=[1, 5], outputs=(0, 1))
        self.op("Squeeze", x, opset=11, axes=[-2])

    def test_omitted_inputs_in_the_middle(self):
        x = self.floats(3, 6)
        self.op("Slice", x, int64([2, 5]), int64([-(2**63), 0]), None, int64([-1, -2]))
        self.op("Pad", x, int64([1, 2]), None, int64([-1]))

    def test_fewer_outputs_than_parts_are_refused(self):
        model = parse("g (int64[2, 2] x) => (int64[] y) { y = Split <num_outputs = 2> (x) }")
        self.assert_refused(model, {"x": int64([[1, 2], [3, 4]])}, "1 outputs for 2 parts")

    def test_features_are_cut_or_padded_to_their_width(self):
        x = float32([[1, -3, 2], [0, 0, 0]])
        for width in (2, 4):
            self.feature_op("ai.onnx.ml.FeatureVectorizer", x, inputdimensions=[width])

    def test_scores_stay_a_tensor_after_zip_map(self):
        x = self.floats(2, 2)
        model = one_node("ai.onnx.ml.ZipMap", x, classlabels_int64s=[0, 1])
        scores = helper.make_map_type_proto(7, helper.make_tensor_type_proto(1, []))
        model.graph.output[0].type.CopyFrom(helper.make_sequence_type_proto(scores))
        self.assert_gives(model, {"x": x}, [x])


class IndexingTest(OnnxTest):
    def test_scalar_nonzero(self):
        self.op("NonZero", float32(2))

    def test_a_condition_longer_than_its_axis(self):
        self.op("Compress", self.floats(2, 3), np.bool_([1, 0, 1, 1]), axis=-1)
