"""Forms of ops that the conformance suite leaves out, against ONNX Runtime."""

import itertools

import numpy as np
from harness import OnnxTest
from numpy import float32, int8, int32, int64, uint8


class RecurrentTest(OnnxTest):
    def layer(self, op, gates, direction, lengths=None, peepholes=False, **attributes):
        ways = 2 if direction == "bidirectional" else 1
        inputs = [
            self.floats(5, 3, 6),
            self.floats(ways, gates * 4, 6),
            self.floats(ways, gates * 4, 4),
            self.floats(ways, gates * 8),
            lengths,
            self.floats(ways, 3, 4),
        ]
        if op == "LSTM":
            inputs += [self.floats(ways, 3, 4), self.floats(ways, 12) if peepholes else None]
        outputs = (0, 1, 2) if op == "LSTM" else (0, 1)
        self.op(op, *inputs, outputs=outputs, hidden_size=4, direction=direction, **attributes)

    def test_every_direction_with_and_without_lengths(self):
        directions = ("forward", "reverse", "bidirectional")
        for direction, lengths in itertools.product(directions, (None, int32([5, 2, 0]))):
            self.layer("RNN", 1, direction, lengths)
            self.layer("GRU", 3, direction, lengths)
            self.layer("GRU", 3, direction, lengths, linear_before_reset=1)
            self.layer("LSTM", 4, direction, lengths)

    def test_options(self):
        self.layer("LSTM", 4, "forward", peepholes=True)
        self.layer("LSTM", 4, "forward", input_forget=1)
        self.layer("LSTM", 4, "forward", clip=0.5)
        self.layer("GRU", 3, "forward", clip=0.5, linear_before_reset=1)
        self.layer(
            "GRU",
            3,
            "bidirectional",
            activations=["HardSigmoid", "Softsign", "Sigmoid", "LeakyRelu"],
            activation_alpha=[0.3, 0.1],
            activation_beta=[0.4],
        )

    def test_quantised_weights(self):
        w, r = self.ints(2, 6, 16, dtype=int8), self.ints(2, 4, 16, dtype=int8)
        for shape in ((2,), (2, 16)):
            scales = (self.floats(*shape, low=0.005, high=0.01), np.zeros(shape, int8))
            inputs = (self.floats(5, 3, 6), w, r, self.floats(2, 32), *[None] * 4, *scales * 2)
            attributes = {"hidden_size": 4, "direction": "bidirectional"}
            self.op("com.microsoft.DynamicQuantizeLSTM", *inputs, outputs=(0, 1, 2), **attributes)

    def test_widths_on_both_sides_of_a_vector(self):
        for units, batch in ((16, 1), (37, 2)):
            for op, gates, options in (("LSTM", 4, {}), ("GRU", 3, {"linear_before_reset": 1})):
                weights = (self.floats(1, gates * units, 3), self.floats(1, gates * units, units))
                self.op(op, self.floats(3, batch, 3), *weights, hidden_size=units, **options)

    def test_last_state_alone(self):
        x, w, r = self.floats(4, 1, 3), self.floats(1, 8, 3), self.floats(1, 8, 2)
        self.op("LSTM", x, w, r, outputs=(2,), hidden_size=2)


class WindowTest(OnnxTest):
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

    def test_deformable_convolution(self):
        f = self.floats
        inputs = (f(2, 4, 6, 5), f(6, 2, 3, 2), f(2, 24, 3, 4), f(6), f(2, 12, 3, 4))
        window = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 0, 1]}
        self.op("DeformConv", *inputs, opset=22, group=2, offset_group=2, **window)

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

    def test_resize(self):
        x, nothing = self.floats(1, 2, 5, 4), float32([])
        self.op("Upsample", x, opset=7, scales=[1.0, 1.0, 2.0, 1.5], mode="linear")
        for scales in ([1, 1, 2.5, 2], [1, 1, 0.6, 1.5]):
            self.op("Resize", x, float32(scales), opset=10)
        self.op("Resize", x, nothing, nothing, int64([1, 2, 8, 3]), opset=11, mode="cubic")
        self.op("Resize", x, None, float32([0.6, 2]), axes=[2, 3], mode="linear")


class NormalizationTest(OnnxTest):
    def test_per_channel_parameters_at_every_rank(self):
        for shape in ((3, 4), (2, 4, 5), (2, 4, 3, 2, 2)):
            x, scale, bias = self.floats(*shape), self.floats(4), self.floats(4)
            self.op("BatchNormalization", x, scale, bias, bias, self.floats(4, low=0.1))
            if len(shape) > 2:
                self.op("InstanceNormalization", x, scale, bias)
                self.op("GroupNormalization", x, scale, bias, num_groups=2, needs_rank=True)

    def test_softmax_flattens_before_opset_13(self):
        for op, opset in itertools.product(("Softmax", "LogSoftmax", "Hardmax"), (11, 13)):
            self.op(op, self.floats(2, 3, 4), axis=1, opset=opset)

    def test_log_sum_exp_does_not_overflow(self):
        self.op("ReduceLogSumExp", float32([[500, 501], [-500, -502]]), int64([1]), keepdims=0)


class ArrayTest(OnnxTest):
    def test_attributes_that_became_inputs(self):
        x = self.floats(2, 1, 6)
        self.op("Slice", x, opset=9, starts=[1, -4], ends=[9, -1], axes=[0, 2])
        self.op("Pad", x, opset=9, pads=[0, 1, 2, 1, 0, -1], value=1.5)
        self.op("Clip", x, opset=9, min=-0.25)
        self.op("TopK", x, opset=9, k=2, outputs=(0, 1))
        self.op("Split", x, opset=11, axis=2, split=[1, 5], outputs=(0, 1))
        self.op("Squeeze", x, opset=11, axes=[-2])

    def test_omitted_inputs_in_the_middle(self):
        x = self.floats(3, 6)
        self.op("Slice", x, int64([2, 5]), int64([-(2**63), 0]), None, int64([-1, -2]))
        self.op("Pad", x, int64([1, 2]), None, int64([-1]))
        self.op("Clip", x, None, float32(0.25))

    def test_scalar_nonzero(self):
        self.op("NonZero", float32(2))

    def test_every_half_precision_number_survives_widening(self):
        halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
        self.op("Mul", halves, np.float16(1.5), tolerance=0)

    def test_mixed_power(self):
        self.op("Pow", int64([4, 9]), float32(0.5))
        self.op("Pow", float32([-2, 3]), int64(3))

    def test_short_time_fourier_transform(self):
        step, window = int64(4), self.floats(8)
        self.op("STFT", self.floats(2, 21, 1), step, window)
        self.op("STFT", self.floats(2, 21), step, window, int64(8))
        self.op("STFT", self.floats(1, 21, 2), step, None, int64(8), onesided=0)


class QuantizationTest(OnnxTest):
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

    def test_four_bit_weights(self):
        x, scales = self.floats(3, 40), self.floats(15)
        packed = self.random.integers(0, 256, (5, 3, 8), uint8)
        for zeros in (None, self.ints(10)):
            sizes = {"K": 40, "N": 5, "bits": 4, "block_size": 16}
            self.op("com.microsoft.MatMulNBits", x, packed, scales, zeros, tolerance=1e-4, **sizes)


class FusedTest(OnnxTest):
    def fused(self, op, *inputs, **options):
        self.op(f"com.microsoft.{op}", *inputs, **options)

    def test_products_and_activations(self):
        f = self.floats
        image = (f(1, 2, 4, 4), f(3, 2, 1, 1), f(3), f(1, 3, 4, 4))
        self.fused("FusedConv", *image, activation="Clip", activation_params=[0.0, 0.5])
        self.fused("FusedGemm", f(2, 3), f(4, 3), f(4), transB=1, activation="Relu")
        self.fused("FusedMatMul", f(2, 3, 4), f(2, 3, 5), transA=1, alpha=0.5)
        self.fused("Gelu", f(9))
        self.fused("QuickGelu", f(9))
        self.fused("BiasGelu", f(2, 9), f(9))
        self.fused("FastGelu", f(2, 9), f(9))

    def test_normalizations(self):
        f = self.floats
        x, skip = f(2, 3, 8), f(2, 3, 8)
        self.fused("SkipLayerNormalization", x, skip, f(8), f(8), f(8), outputs=(0, 3))
        self.fused("SkipSimplifiedLayerNormalization", x, skip, f(8), outputs=(0, 3))
        self.op("SimplifiedLayerNormalization", x, f(8))
        ids, mask = int32([[3, 1, 4], [1, 5, 0]]), int32([[1, 1, 1], [1, 1, 0]])
        tables = (f(6, 8), f(4, 8), f(2, 8), f(8), f(8))
        self.fused("EmbedLayerNormalization", ids, ids % 2, *tables, mask, outputs=(0, 1))
