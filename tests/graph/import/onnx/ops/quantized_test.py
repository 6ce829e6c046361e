"""Ops on quantised tensors, against ONNX Runtime."""

import itertools

import numpy as np
from harness import OnnxTest, parse, reference
from numpy import float32, inf, int8, int32, uint8


class QuantizeTest(OnnxTest):
    def test_halves_round_to_even_and_ends_saturate(self):
        x = np.arange(-300, 301, dtype=float32)
        for zero in (uint8(7), int8(-3), np.int16(5), None):
            self.op("QuantizeLinear", x, float32(2), zero)

    def test_per_axis_and_blocked(self):
        x = self.floats(3, 5) * 50
        self.op("QuantizeLinear", x, self.floats(3, low=0.1), self.ints(3), axis=0)
        self.op("DequantizeLinear", self.ints(3, 5), self.floats(5), self.ints(5), axis=-1)
        self.op("DequantizeLinear", self.ints(3, 5), self.floats(3, 3), axis=1, block_size=2)

    def test_dynamic(self):
        for x in (self.floats(37), self.floats(3, 50, low=0.5), np.zeros(4, float32)):
            self.op("DynamicQuantizeLinear", x, outputs=(0, 1, 2))

    def test_one_scale_needs_no_axis(self):
        for x, axis in itertools.product((float32(3), float32([3, 4])), (1, -1)):
            shape = "[2]" if x.ndim else ""
            text = f"""g (float{shape} x, float[] scale) => (uint8[] y) {{
                y = QuantizeLinear <axis = {axis}> (x, scale) }}"""
            self.assert_matches(parse(text), x=x, scale=float32(0.5))

    def test_nan_is_quantised_to_the_lowest_value(self):
        x = float32([[np.nan, inf, -inf]])
        self.op("QuantizeLinear", x, float32([1, 2, 3]), int8([1, 2, 3]))
        self.op("QuantizeLinear", x, float32(1), np.int16(4))

    def test_float_ops_between_quantised_tensors(self):
        x = (self.ints(2, 3, 4, 4), float32(0.03), uint8(50))
        y = (float32(1 / 64), uint8(20))
        for op, inputs, attributes in (
            ("Add", (*x, *x, *y), {}),
            ("Mul", (*x, *x, *y), {}),
            ("Sigmoid", (*x, *y), {}),
            ("LeakyRelu", (*x, *y), {"alpha": 0.1}),
            ("GlobalAveragePool", (*x, *y), {}),
            ("AveragePool", (*x, *y), {"kernel_shape": [3, 3]}),
            ("Concat", (*y, *x, *x), {"axis": 1}),
        ):
            self.op(f"com.microsoft.QLinear{op}", *inputs, **attributes)

    def test_softmax_has_a_whole_number_of_steps(self):
        x = (self.ints(4, 3, 5), float32(0.1), uint8(50))
        for scale, opset in itertools.product((1 / 255, 1 / 256, 0.03), (11, 13)):
            model = parse(f"""g (uint8[4, 3, 5] x, float s, uint8 z, float t) => (uint8[] y) {{
                y = com.microsoft.QLinearSoftmax <axis = 1, opset = {opset}> (x, s, z, t, z) }}""")
            self.assert_matches(model, x=x[0], s=x[1], z=x[2], t=float32(scale))

    def test_a_pool_larger_than_the_image(self):
        quantised = (uint8([[[200]]]), float32(1), uint8(0), float32(1), uint8(0))
        window = {"kernel_shape": [4], "strides": [5], "ceil_mode": 1, "count_include_pad": 1}
        self.op("com.microsoft.QLinearAveragePool", *quantised, **window)

    def test_four_bit_weights(self):
        x, scales = self.floats(3, 40), self.floats(15)
        packed = self.random.integers(0, 256, (5, 3, 8), uint8)
        for zeros in (None, self.ints(10)):
            sizes = {"K": 40, "N": 5, "bits": 4, "block_size": 16}
            self.op("com.microsoft.MatMulNBits", x, packed, scales, zeros, tolerance=1e-4, **sizes)


class IntegerProductsTest(OnnxTest):
    def test_products(self):
        a, b, zero = self.ints(2, 3, 8), self.ints(8, 5, dtype=int8), uint8(50)
        scales, zeros = self.floats(5, low=0.5), self.ints(5, dtype=int8)
        self.op("MatMulInteger", a, b, zero, zeros)
        self.op("MatMulInteger", a, b, None, int8(2))
        self.op("QLinearMatMul", a, float32(0.1), zero, b, scales, zeros, float32(9), zero)
        ms = "com.microsoft."
        self.op(ms + "MatMulIntegerToFloat", a, b, float32(0.1), scales, zero, zeros, scales)
        self.op(ms + "DynamicQuantizeMatMul", self.floats(3, 8), b, scales, zeros, scales)
        gemm = (a[0], float32(0.1), zero, b.T, scales, zeros, self.ints(5, dtype=int32))
        self.op(ms + "QGemm", *gemm, float32(9), zero, transB=1)

    def test_convolution_with_a_scale_for_each_filter(self):
        x = (self.ints(1, 4, 5, 5), float32(0.1), uint8(50))
        w = (self.ints(6, 2, 3, 3, dtype=int8), self.floats(6, low=0.5), np.zeros(6, int8))
        y = (float32(9), uint8(100), self.ints(6, dtype=int32))
        self.op("QLinearConv", *x, *w, *y, group=2, pads=[1, 1, 1, 1])

    def test_a_scale_for_each_row(self):
        a = (self.ints(3, 3), self.floats(3, low=0.5), np.zeros(3, uint8))
        rest = (self.ints(3, 3), float32(0.1), uint8(0), float32(9), uint8(0))

        def by_columns(model, feeds):
            for each in model.graph.initializer[:2]:
                each.dims.append(1)
            results = reference(model, feeds)
            for each in model.graph.initializer[:2]:
                each.dims.pop()
            return results

        self.op("QLinearMatMul", *a, *rest, judge=by_columns)
