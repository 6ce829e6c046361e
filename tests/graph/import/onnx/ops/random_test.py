"""Ops that draw random numbers, against ONNX Runtime."""

from harness import OnnxTest


class RandomTest(OnnxTest):
    def test_the_mask_of_an_old_dropout(self):
        x = self.floats(2, 2, 2, 2)
        self.op("Dropout", x, opset=10, ratio=0.5, outputs=(0, 1))
