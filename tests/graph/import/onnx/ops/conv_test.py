"""Convolutions and pools, against ONNX Runtime."""

import itertools

from harness import OnnxTest
from numpy import int64


class ConvTest(OnnxTest):
    def test_convolutions(self):
        f = self.floats
        self.op("Conv", f(2, 4, 9), f(6, 2, 3), f(6), group=2, dilations=[2], pads=[1, 2])
        self.op("Conv", f(1, 3, 7, 6), f(3, 1, 2, 3), group=3, auto_pad="SAME_LOWER")
        self.op("Conv", f(1, 2, 4, 5, 6), f(3, 2, 2, 2, 3), f(3), strides=[1, 2, 2])

    def test_transposed_convolutions(self):
        x, w, b = self.floats(2, 4, 3, 4), self.floats(4, 3, 3, 3), self.floats(6)
        for attributes in (
            {"pads": [1, 0, 0, 1], "output_padding": [1, 0]},
            {"auto_pad": "SAME_UPPER"},
            {"auto_pad": "SAME_LOWER"},
            {"output_shape": [6, 8]},
            {"output_shape": [6, 7], "auto_pad": "SAME_UPPER"},
            {"dilations": [2, 1]},
        ):
            self.op("ConvTranspose", x, w, b, group=2, strides=[2, 2], **attributes)

    def test_fused_convolution(self):
        f = self.floats
        image = (f(1, 2, 4, 4), f(3, 2, 1, 1), f(3), f(1, 3, 4, 4))
        self.op("com.microsoft.FusedConv", *image, activation="Clip", activation_params=[0.0, 0.5])

    def test_strides_that_leave_pixels_over(self):
        x = self.floats(1, 2, 15, 16)
        for auto_pad in ("SAME_UPPER", "SAME_LOWER"):
            window = {"strides": [8, 8], "auto_pad": auto_pad, "kernel_shape": [2, 2]}
            self.op("AveragePool", x, **window)
            self.op("Conv", x, self.floats(3, 2, 2, 2), **window)
            self.op("ConvInteger", self.ints(*x.shape), self.ints(3, 2, 2, 2), **window)
            self.op("ConvTranspose", x[..., :2, :3], self.floats(2, 3, 2, 2), **window)


class PoolTest(OnnxTest):
    def test_pools(self):
        x = self.floats(2, 3, 7, 6)
        window = {"kernel_shape": [3, 2], "strides": [3, 2], "pads": [1, 0, 0, 1]}
        for ceil_mode in (0, 1):
            self.op("MaxPool", x, outputs=(0, 1), ceil_mode=ceil_mode, **window)
            self.op("AveragePool", x, ceil_mode=ceil_mode, count_include_pad=1, **window)
            self.op("LpPool", x, p=3, ceil_mode=ceil_mode, **window)
        self.op("GlobalLpPool", x, p=1)
        self.op("GlobalAveragePool", self.floats(2, 3, 5))

    def test_unpool_reads_indices_in_the_given_shape(self):
        x, indices = self.floats(1, 1, 2, 2), int64([[[[6, 8], [16, 18]]]])
        self.op("MaxUnpool", x, indices, int64([1, 1, 5, 5]), kernel_shape=[2, 2], strides=[2, 2])

    def test_a_window_larger_than_the_image(self):
        x = self.floats(1, 2, 2, 5)
        for opset, ceil_mode in itertools.product((18, 19), (0, 1)):
            window = {"kernel_shape": [4, 2], "strides": [2, 2], "pads": [1, 0, 0, 0]}
            window |= {"opset": opset, "ceil_mode": ceil_mode}
            self.op("MaxPool", x, outputs=(0, 1), **window)
            self.op("LpPool", x, **window)
            self.op("AveragePool", x, **window)
            self.op("AveragePool", x, count_include_pad=1, **window)

    def test_a_window_that_meets_only_padding(self):
        for op in ("MaxPool", "AveragePool"):
            self.op(op, self.floats(1, 1, 2), kernel_shape=[2], dilations=[3], pads=[1, 1])
