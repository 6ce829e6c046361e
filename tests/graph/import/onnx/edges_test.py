"""Where the specification is silent or allows both, Sluice does as ONNX Runtime."""

import itertools

import numpy as np
from harness import OnnxTest, parse, reference
from numpy import float16, float32, float64, inf, int8, int32, int64, uint8

ML = "ai.onnx.ml."


class WindowTest(OnnxTest):
    def test_a_window_larger_than_the_image(self):
        x = self.floats(1, 2, 2, 5)
        for opset, ceil_mode in itertools.product((18, 19), (0, 1)):
            window = {"kernel_shape": [4, 2], "strides": [2, 2], "pads": [1, 0, 0, 0]}
            window |= {"opset": opset, "ceil_mode": ceil_mode}
            self.op("MaxPool", x, outputs=(0, 1), **window)
            self.op("LpPool", x, **window)
            self.op("AveragePool", x, **window)
            self.op("AveragePool", x, count_include_pad=1, **window)
        quantised = (uint8([[[200]]]), float32(1), uint8(0), float32(1), uint8(0))
        window = {"kernel_shape": [4], "strides": [5], "ceil_mode": 1, "count_include_pad": 1}
        self.op("com.microsoft.QLinearAveragePool", *quantised, **window)

    def test_a_window_that_meets_only_padding(self):
        for op in ("MaxPool", "AveragePool"):
            self.op(op, self.floats(1, 1, 2), kernel_shape=[2], dilations=[3], pads=[1, 1])

    def test_strides_that_leave_pixels_over(self):
        x = self.floats(1, 2, 15, 16)
        for auto_pad in ("SAME_UPPER", "SAME_LOWER"):
            window = {"strides": [8, 8], "auto_pad": auto_pad, "kernel_shape": [2, 2]}
            self.op("AveragePool", x, **window)
            self.op("Conv", x, self.floats(3, 2, 2, 2), **window)
            self.op("ConvInteger", self.ints(*x.shape), self.ints(3, 2, 2, 2), **window)
            self.op("ConvTranspose", x[..., :2, :3], self.floats(2, 3, 2, 2), **window)

    def test_resized_integers_are_truncated(self):
        x = int8([[[[-20, -13, 80, 11], [-11, -17, 30, -19]]]])
        self.op("Resize", x, None, float32([1, 1, 2, 2]), mode="linear")

    def test_a_grid_of_one_point(self):
        theta, size = self.floats(1, 2, 3), int64([1, 1, 3, 1])
        self.op("AffineGrid", theta, size, align_corners=1, needs_rank=True)


class NumberTest(OnnxTest):
    def test_shifts_by_the_width_or_more(self):
        for dtype, direction in itertools.product((uint8, np.uint64), ("LEFT", "RIGHT")):
            self.op("BitShift", dtype([255] * 5), dtype([7, 8, 63, 64, 200]), direction=direction)

    def test_clip_has_finite_bounds_by_default(self):
        self.op("Clip", float32([inf, -inf]), float32(0))
        self.op("Clip", float64([inf, -inf]), None, float64(0))

    def test_an_exponent_is_not_rounded_to_the_base(self):
        self.op("Pow", float16([-1]), int64([2049]))

    def test_empty_axes(self):
        self.op("Hardmax", self.floats(2, 0))
        self.op("ArgMax", self.floats(0, 0), axis=1)
        self.op("ReduceMean", self.floats(2, 0), int64([1]))

    def test_a_condition_longer_than_its_axis(self):
        self.op("Compress", self.floats(2, 3), np.bool_([1, 0, 1, 1]), axis=-1)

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

    def test_rms_normalization_with_a_narrower_scale(self):
        self.op(
            "SimplifiedLayerNormalization", float32([[3e5, -4e5]]), float16([1, 2]), tolerance=1e-3
        )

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


class LayerTest(OnnxTest):
    def test_no_steps_leave_no_state(self):
        f = self.floats
        inputs = (f(0, 1, 2), f(1, 4, 2), f(1, 4, 1), None, None, f(1, 1, 1), f(1, 1, 1))
        # ONNX Runtime leaves the last cell state uninitialised.
        self.op("LSTM", *inputs, outputs=(0, 1), hidden_size=1)

    def test_old_forms(self):
        x = self.floats(2, 2, 2, 2)
        self.op("MeanVarianceNormalization", x, opset=8, across_channels=1, normalize_variance=0)
        self.op("Dropout", x, opset=10, ratio=0.5, outputs=(0, 1))

    def test_only_ones_count_in_an_embedding_mask(self):
        f = self.floats
        inputs = (int32([[0, 0, 0]]), None, f(1, 4), f(3, 4), None, f(4), f(4), int32([[1, 2, 0]]))
        self.op("com.microsoft.EmbedLayerNormalization", *inputs, outputs=(0, 1))

    def test_the_first_of_equal_keys_counts(self):
        self.op(ML + "LabelEncoder", int64([1, 2]), keys_int64s=[1, 2, 1], values_int64s=[5, 6, 7])

    def test_what_would_be_wrong_is_refused(self):
        for node, words in (
            ("Gemm <alpha = 0.5> (x, x)", "Gemm (integers scaled by a fraction)"),
            ("Split <num_outputs = 2> (x)", "1 outputs for 2 parts"),
            (
                """TfIdfVectorizer <mode = "IDF", min_gram_length = 1, max_gram_length = 1,
                    max_skip_count = 0, ngram_counts = [0], ngram_indexes = [0, 0],
                    pool_int64s = [1, 2], weights = [1.0, 2.0]> (x)""",
                "different weights in one column",
            ),
        ):
            model = parse(f"g (int64[2, 2] x) => (int64[] y) {{ y = {node} }}")
            self.assert_refused(model, {"x": int64([[1, 2], [3, 4]])}, words)
