"""Losses, against ONNX Runtime."""

import itertools

from harness import OnnxTest
from numpy import int32, int64


class LossTest(OnnxTest):
    def test_ignored_labels_and_weights(self):
        scores, labels = self.floats(2, 4, 3), int32([[0, -100, 3], [2, 2, -100]])
        for weights, reduction in itertools.product(
            (None, self.floats(4, low=0)), ("mean", "none")
        ):
            common = {"ignore_index": -100, "reduction": reduction}
            self.op("NegativeLogLikelihoodLoss", scores, int64(labels), weights, **common)
            self.op("SoftmaxCrossEntropyLoss", scores, labels, weights, outputs=(0, 1), **common)

    def test_a_label_out_of_range_is_an_error(self):
        for label in (-1, 4):
            inputs = self.floats(1, 4), int64([label])
            self.op_refused("out of range", "SoftmaxCrossEntropyLoss", *inputs)
