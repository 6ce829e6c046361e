"""Element-wise ops, reductions and normalisations, against ONNX Runtime."""

import itertools

import numpy as np
from harness import OnnxTest, one_node
from numpy import float16, float32, float64, inf, int32, int64, uint8


class ElementwiseTest(OnnxTest):
    def test_every_half_precision_number_survives_widening(self):
        halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
        self.op("Mul", halves, np.float16(1.5), tolerance=0)

    def test_mixed_power(self):
        self.op("Pow", int64([4, 9]), float32(0.5))
        self.op("Pow", float32([-2, 3]), int64(3))

    def test_an_exponent_is_not_rounded_to_the_base(self):
        self.op("Pow", float16([-1]), int64([2049]))

    def test_shifts_by_the_width_or_more(self):
        for dtype, direction in itertools.product((uint8, np.uint64), ("LEFT", "RIGHT")):
            self.op("BitShift", dtype([255] * 5), dtype([7, 8, 63, 64, 200]), direction=direction)

    def test_clip_has_finite_bounds_by_default(self):
        self.op("Clip", float32([inf, -inf]), float32(0))
        self.op("Clip", float64([inf, -inf]), None, float64(0))

    def test_clip_without_a_lower_bound(self):
        x = self.floats(3, 6)
        self.op("Clip", x, None, float32(0.25))

    def test_attributes_of_clip_and_top_k_that_became_inputs(self):
        x = self.floats(2, 1, 6)
        self.op("Clip", x, opset=9, min=-0.25)
        self.op("TopK", x, opset=9, k=2, outputs=(0, 1))

    def test_fused_activations(self):
        f = self.floats
        self.op("com.microsoft.Gelu", f(9))
        self.op("com.microsoft.QuickGelu", f(9))
        self.op("com.microsoft.BiasGelu", f(2, 9), f(9))
        self.op("com.microsoft.FastGelu", f(2, 9), f(9))

    def test_numeric_features(self):
        x = float32([[1, -3, 2], [0, 0, 0]])
        for norm in ("MAX", "L1", "L2"):
            self.feature_op("ai.onnx.ml.Normalizer", x, norm=norm)
        self.feature_op(
            "ai.onnx.ml.Scaler", int64(x), offset=[1.0, 2.0, 3.0], scale=[0.5, 1.0, 2.0]
        )
        self.feature_op("ai.onnx.ml.Binarizer", x, threshold=1.0)
        gaps = {"imputed_value_floats": [7.0, 8.0, 9.0], "replaced_value_float": np.nan}
        self.feature_op("ai.onnx.ml.Imputer", self.edge_rows(), **gaps)
        self.feature_op(
            "ai.onnx.ml.Imputer", int64(x), imputed_value_int64s=[5], replaced_value_int64=0
        )


class ReduceTest(OnnxTest):
    def test_log_sum_exp_does_not_overflow(self):
        self.op("ReduceLogSumExp", float32([[500, 501], [-500, -502]]), int64([1]), keepdims=0)

    def test_empty_axes(self):
        self.op("Hardmax", self.floats(2, 0))
        self.op("ArgMax", self.floats(0, 0), axis=1)
        self.op("ReduceMean", self.floats(2, 0), int64([1]))


class NormalizeTest(OnnxTest):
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

    def test_a_log_probability_near_zero_keeps_its_digits(self):
        for dtype, n, ties, axis in itertools.product(
            (float32, np.float64), (3, 45), (1, 2), (0, 1)
        ):
            row = np.where(np.arange(n) < ties, 0, -50.0)
            wanted = row - np.log1p(ties - 1 + (n - ties) * np.exp(-50))
            x, y = (np.stack([dtype(each)] * 2, 1 - axis) for each in (row, wanted))
            model = one_node("LogSoftmax", x, axis=axis)
            self.path.write_bytes(model.SerializeToString())
            np.testing.assert_allclose(self.run_model({"x": x}, ["y0"])[0], y, 1e-5)

    def test_rms_normalization_with_a_narrower_scale(self):
        self.op(
            "SimplifiedLayerNormalization", float32([[3e5, -4e5]]), float16([1, 2]), tolerance=1e-3
        )

    def test_old_forms(self):
        x = self.floats(2, 2, 2, 2)
        self.op("MeanVarianceNormalization", x, opset=8, across_channels=1, normalize_variance=0)

    def test_normalizations(self):
        f = self.floats
        x, skip = f(2, 3, 8), f(2, 3, 8)
        self.op("com.microsoft.SkipLayerNormalization", x, skip, f(8), f(8), f(8), outputs=(0, 3))
        self.op("com.microsoft.SkipSimplifiedLayerNormalization", x, skip, f(8), outputs=(0, 3))
        self.op("SimplifiedLayerNormalization", x, f(8))
        ids, mask = int32([[3, 1, 4], [1, 5, 0]]), int32([[1, 1, 1], [1, 1, 0]])
        tables = (f(6, 8), f(4, 8), f(2, 8), f(8), f(8))
        self.op(
            "com.microsoft.EmbedLayerNormalization", ids, ids % 2, *tables, mask, outputs=(0, 1)
        )

    def test_only_ones_count_in_an_embedding_mask(self):
        f = self.floats
        inputs = (int32([[0, 0, 0]]), None, f(1, 4), f(3, 4), None, f(4), f(4), int32([[1, 2, 0]]))
        self.op("com.microsoft.EmbedLayerNormalization", *inputs, outputs=(0, 1))
