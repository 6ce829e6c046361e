"""Ops that resample images, against ONNX Runtime."""

from harness import OnnxTest
from numpy import float32, int8, int64


class ImageTest(OnnxTest):
    def test_resize(self):
        x, nothing = self.floats(1, 2, 5, 4), float32([])
        self.op("Upsample", x, opset=7, scales=[1.0, 1.0, 2.0, 1.5], mode="linear")
        for scales in ([1, 1, 2.5, 2], [1, 1, 0.6, 1.5]):
            self.op("Resize", x, float32(scales), opset=10)
        self.op("Resize", x, nothing, nothing, int64([1, 2, 8, 3]), opset=11, mode="cubic")
        self.op("Resize", x, None, float32([0.6, 2]), axes=[2, 3], mode="linear")

    def test_resized_integers_are_truncated(self):
        x = int8([[[[-20, -13, 80, 11], [-11, -17, 30, -19]]]])
        self.op("Resize", x, None, float32([1, 1, 2, 2]), mode="linear")

    def test_a_grid_of_one_point(self):
        theta, size = self.floats(1, 2, 3), int64([1, 1, 3, 1])
        self.op("AffineGrid", theta, size, align_corners=1, needs_rank=True)

    def test_deformable_convolution(self):
        f = self.floats
        inputs = (f(2, 4, 6, 5), f(6, 2, 3, 2), f(2, 24, 3, 4), f(6), f(2, 12, 3, 4))
        window = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 0, 1]}
        self.op("DeformConv", *inputs, opset=22, group=2, offset_group=2, **window)
