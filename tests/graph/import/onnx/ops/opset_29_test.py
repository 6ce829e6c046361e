"""What opsets 28 and 29 add or change, where their conformance tests do not reach."""

import itertools

import numpy as np
import onnx
from harness import OnnxTest, known, parse, reference
from numpy import float16, float32, float64, inf, int8, int64, nan, uint8, uint32, uint64

NEWEST = {"opset": 29, "judge": reference}

# The elements and the bytes of a block.
GGUF_FORMATS = {
    **{"q1_0": (128, 18), "q2_0": (64, 18), "q4_0": (32, 18), "q4_1": (32, 20)},
    **{"q5_0": (32, 22), "q5_1": (32, 24), "q8_0": (32, 34), "q8_1": (32, 36)},
    **{"q2_k": (256, 84), "q3_k": (256, 110), "q4_k": (256, 144), "q5_k": (256, 176)},
    **{"q6_k": (256, 210), "q8_k": (256, 292), "iq4_nl": (32, 18), "iq4_xs": (256, 136)},
    **{"tq1_0": (256, 54), "tq2_0": (256, 66), "mxfp4": (32, 17), "nvfp4": (64, 36)},
}


class MathTest(OnnxTest):
    def test_signed_shifts(self):
        for dtype, direction in itertools.product((int8, int64), ("LEFT", "RIGHT")):
            x, counts = dtype([[-128], [-3], [0], [77]]), dtype([-128, -1, 0, 3, 7, 8, 63, 64])
            self.op("BitShift", x, counts, direction=direction, tolerance=0, **NEWEST)

    def test_the_signs_of_zeros(self):
        x = float32([0, -0.0, 4, -4])
        for call, wanted in (
            ("Mod (x, two)", np.mod(x, 2)),
            ("Mod (x, minus)", np.mod(x, -2)),
            ("Expm1 (x)", np.expm1(x)),
            ("Log1p (x)", x),
        ):
            text = f"<float two = {{2}}, float minus = {{-2}}> {{ y = {call} }}"
            onnx.save(parse(f"g (float[4] x) => (float[4] y) {text}", 29), self.path)
            (y,) = self.run_model({"x": x}, ["y"])
            numbers = ~np.isnan(y)
            np.testing.assert_array_equal(np.signbit(y)[numbers], np.signbit(wanted)[numbers], call)

    def test_a_gate_does_not_broadcast(self):
        for op in ("SwiGLU", "GeGLU"):
            self.op_refused("must agree", op, self.floats(2, 3), self.floats(1, 3), opset=29)

    def test_log_cum_sum_exp_of_extremes(self):
        x = float32([[-inf, -inf, 1e30, 2], [inf, inf, -inf, nan], [nan, inf, 1, 2], [500] * 4])
        self.op("LogCumSumExp", x, axis=1, **NEWEST)
        self.op_refused("int64", "LogCumSumExp", int64([1]), opset=29)

    def test_a_long_log_cum_sum_exp_does_not_drift(self):
        wanted = known(float32(np.log(np.arange(1, 300_001))))
        self.op("LogCumSumExp", np.zeros(300_000, float32), opset=29, tolerance=1e-7, judge=wanted)

    def test_mean_variance_over_no_axes_is_over_all(self):
        x = self.floats(2, 3)
        text = "y = MeanVarianceNormalization <axes: ints = [], epsilon = 0.5> (x)"
        model = parse(f"g (float[2, 3] x) => (float[2, 3] y) {{ {text} }}", 29)
        self.assert_gives(model, {"x": x}, [(x - x.mean()) / (x.std() + float32(0.5))])

    def test_the_hamming_window_changed(self):
        self.op("HammingWindow", int64(7), opset=28)
        self.op("HammingWindow", int64(7), **NEWEST)


class ScatterMeanTest(OnnxTest):
    def test_integers_round_down_and_do_not_overflow(self):
        for dtype in (int8, uint8, int64, uint64):
            low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
            x, updates = [high, low, low, 5], [high, high - 1, low, low + 1, high]
            means = [(3 * high - 1) // 3, (3 * low + 1) // 3, (low + high) // 2, 5]
            inputs = dtype(x), int64([0, 0, 1, 1, 2]), dtype(updates)
            judge = known(dtype(means))
            self.op("ScatterElements", *inputs, reduction="mean", opset=29, judge=judge)

    def test_floats_do_not_overflow(self):
        for dtype in (float16, float32, float64):
            most = np.finfo(dtype).max
            inputs = dtype([most, most, inf]), int64([[0], [1], [1], [2]])
            updates, judge = dtype([most, most, -inf, -inf]), known(dtype([most, -inf, nan]))
            self.op("ScatterND", *inputs, updates, reduction="mean", opset=29, judge=judge)

    def test_bools_are_refused(self):
        x = np.bool_([1])
        self.op_refused("bool", "ScatterElements", x, int64([0]), x, reduction="mean", opset=29)


class LayerTest(OnnxTest):
    def test_experts_of_some_size(self):
        choices = self.random.integers(0, 4, (50, 2))  # none picks the last
        for dtype, flip in ((float32, 0), (float32, 1), (float64, 1)):
            x, weights = dtype(self.floats(50, 70)), dtype(self.floats(5, 70, 90))
            weights = weights.swapaxes(1, 2) if flip else weights
            self.op("GroupedMatMul", x, weights, choices, transB=flip, **NEWEST)

    def test_a_group_out_of_range_is_an_error(self):
        for dtype, choice in itertools.product((float32, float64), (-1, 2)):
            inputs = np.ones((1, 3), dtype), np.ones((2, 3, 4), dtype), int64([[0, choice]])
            self.op_refused(f"index {choice} is out of range", "GroupedMatMul", *inputs, opset=29)

    def test_linear_attention_on_several_threads(self):
        f = self.floats
        queries, keys, values = f(2, 30, 2 * 32), f(2, 30, 2 * 32) / 4, f(2, 30, 4 * 20)
        inputs = queries, keys, values, f(2, 4, 32, 20), f(2, 30, 4, high=0), f(2, 30, 4, low=0)
        heads = {"q_num_heads": 2, "kv_num_heads": 2, "v_num_heads": 4}
        self.op("LinearAttention", *inputs, outputs=(0, 1, 2), **heads, **NEWEST)

    def test_linear_attention_checks_its_inputs(self):
        x, heads = self.floats(1, 2, 4), {"q_num_heads": 2, "kv_num_heads": 2, "opset": 29}
        rates = x[..., :2]
        for words, *inputs in (
            ("takes a decay and a beta", x, x, x),
            ("the gates must end in", x, x, x, None, x[..., :3], rates),
            ("the rates must end in", x, x, x, None, x, x),
            ("the batches and times", x, x[:, :1], x, None, x, rates),
            ("must be equal", x, rates, x, None, x, rates),
            ("no multiple of 2", x, x, x[..., :3], None, x, rates),
            ("the state", x, x, x, self.floats(1, 2, 2, 3), x, rates),
        ):
            self.op_refused(words, "LinearAttention", *inputs, **heads)

    def test_flex_attention_sees_outer_values(self):
        text = """g (float[] q, float[] k, float[] v, float[] bias) => (float[] y) {
            y = ai.onnx.preview.FlexAttention <
                score_mod = m (float[] s) => (float[] t) { t = Add (s, bias) }> (q, k, v) }"""
        f = self.floats
        q, k, v, bias = f(2, 4, 3, 4), f(2, 2, 5, 4), f(2, 2, 5, 6), f(4, 3, 5)
        weights = np.exp(q @ k.repeat(2, 1).swapaxes(2, 3) / 2 + bias)
        y = weights / weights.sum(-1, keepdims=True) @ v.repeat(2, 1)
        self.assert_gives(parse(text, 29), {"q": q, "k": k, "v": v, "bias": bias}, [y])

    def test_flex_attention_checks_batches_and_heads(self):
        for keys in (self.floats(2, 2, 3, 4), self.floats(1, 3, 3, 4)):
            inputs = self.floats(1, 4, 3, 4), keys, keys
            self.op_refused("must agree", "ai.onnx.preview.FlexAttention", *inputs)

    def test_a_causal_state_of_the_wrong_length_is_an_error(self):
        inputs = self.floats(1, 2, 5), self.floats(2, 1, 3), None, self.floats(1, 2, 2)
        self.op_refused("cannot reshape", "CausalConvWithState", *inputs, dilation=2, opset=29)


class PackedTest(OnnxTest):
    def test_gguf_formats(self):
        for name, (elements, size) in GGUF_FORMATS.items():
            blocks = self.random.integers(0, 256, (256, size), uint8)
            blocks[:, 0] = range(256)  # every scale of those that have one byte
            layout = {"format": f"gguf:{name}", "shape": [128, 2 * elements]}
            self.op("DequantizePacked", blocks.ravel(), tolerance=0, **layout, **NEWEST)

    def test_gguf_refusals(self):
        for words, name, shape in (
            ("format 'gguf:iq1_s'", "gguf:iq1_s", [256]),
            ("format 'q4_0'", "q4_0", [32]),
            ("takes 36 bytes", "gguf:q4_0", [2, 32]),
            ("no blocks of 32", "gguf:q4_0", [2, 16]),
            ("negative", "gguf:q4_0", [-1, 32]),
        ):
            x = np.zeros(18, uint8)
            self.op_refused(words, "DequantizePacked", x, format=name, shape=shape, opset=29)

    def test_the_widest_groups(self):
        for (radix, group), words in itertools.product(((2, 62), (3, 39), (256, 7)), (2, 12)):
            codes = self.random.integers(0, radix, (130, 2), uint8)
            layout = {"radix": radix, "group_size": group, "axis": 0}
            node = onnx.helper.make_node("Pack", ["x"], ["y"], output_type=words, **layout)
            (packed,) = reference(node, {"x": codes})
            self.op("Pack", codes, output_type=words, opset=29, judge=known(packed), **layout)
            self.op("Unpack", packed, int64(130), opset=29, judge=known(codes), **layout)

    def test_bad_codes_are_errors(self):
        x = uint8([250])
        self.op_refused("code 250 is not less than 8", "Pack", x, bits=3, opset=29)
        self.op_refused("groups of 63", "Pack", x, radix=2, group_size=63, opset=29)
        self.op_refused("bits excludes", "Pack", x, bits=8, radix=2, opset=29)
        self.op_refused("not float32", "Pack", x, bits=8, output_type=1, opset=29)
        self.op_refused("250 is no group", "Unpack", x, int64(5), radix=3, group_size=5, opset=29)
        self.op_refused("take 2 words, not 1", "Unpack", uint32(x), int64(9), bits=4, opset=29)
        self.op_refused("words", "Unpack", x, int64(2**63 - 1), bits=8, opset=29)
