"""ONNX Runtime's own ops, in the forms that tests/differential/onnx_fused.py cannot draw.

It has no CPU kernel for most of these, so it judges the plain graph that they stand for.
"""

import itertools
import math

import numpy as np
from harness import OnnxTest, declare, parse, peer
from numpy import float32, int32, int64, uint8
from onnx.helper import make_node


def plain(nodes, *inputs):
    """A judge that runs `nodes` instead, from x0, x1 and so on to y."""
    feeds = {f"x{i}": np.asarray(x, float32) for i, x in enumerate(inputs)}
    declared = ", ".join(f"float[] {name}" for name in feeds)
    return giving(*peer(parse(f"g ({declared}) => (float[] y) {{ {nodes} }}"), feeds))


def instead(op, *inputs, **attributes):
    """A judge that runs another node, whose inputs may be None."""
    feeds = {f"x{i}": np.asarray(x) for i, x in enumerate(inputs) if x is not None}
    names = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
    model = parse("g () => (float[] y) {}")
    model.graph.node.append(make_node(op, names, ["y"], domain="com.microsoft", **attributes))
    model.graph.input.extend(declare(name, x) for name, x in feeds.items())
    return giving(*peer(model, feeds))


def giving(*results):
    return lambda *_: list(results)


def channels_last(x):
    return np.moveaxis(x, 1, -1).copy()


def attend(queries, keys, values, seen=True):
    """From [batch, time, heads, depth] to [batch, time, heads * depth]."""
    scores = np.einsum("bqhd,bkhd->bhqk", queries, keys) / math.sqrt(keys.shape[-1])
    weights = np.exp(scores) * seen
    weights /= weights.sum(-1, keepdims=True)
    return np.einsum("bhqk,bkhd->bqhd", weights, values).reshape(*queries.shape[:2], -1)


class DiffusionTest(OnnxTest):
    def test_biases(self):
        x, bias, skip = self.floats(2, 3, 8), self.floats(8), self.floats(2, 3, 8)
        self.op("com.microsoft.BiasAdd", x, bias, skip, judge=giving(x + bias + skip))
        gated = plain("g = Gelu (x1) y = Mul (x0, g)", *np.split(x + bias, 2, -1))
        self.op("com.microsoft.BiasSplitGelu", x, bias, judge=gated)
        weights = self.floats(8, 8)
        for added in (None, bias):
            y = x @ weights + (0 if added is None else added)
            judge = plain('y = Gelu <approximate = "tanh"> (x0)', y)
            self.op("com.microsoft.GemmFastGelu", x, weights, added, judge=judge)

    def test_convolution_with_channels_last(self):
        x, weights, bias = self.floats(2, 4, 5, 6), self.floats(6, 2, 3, 2), self.floats(6)
        window = {"group": 2, "pads": [1, 0, 1, 1], "strides": [2, 1]}
        listed = ", ".join(f"{name} = {value}" for name, value in window.items())
        (y,) = plain(f"y = Conv <{listed}> (x0, x1, x2)", x, weights, bias)()
        inputs = channels_last(x), channels_last(weights), bias
        self.op("com.microsoft.NhwcConv", *inputs, judge=giving(channels_last(y)), **window)

    def normalized(self, x, scale, offset, activation):
        nodes = "y = GroupNormalization <num_groups = 2, epsilon = 0.25> (x0, x1, x2)"
        (y,) = plain(nodes, x, scale, offset)()
        return y / (1 + np.exp(-y)) if activation else y

    def test_group_norm(self):
        x, affine = self.floats(2, 6, 3, 4), self.floats(2, 6)
        for activation, last in itertools.product((0, 1), repeat=2):
            lay = channels_last if last else np.asarray
            judge = giving(lay(self.normalized(x, *affine, activation)))
            options = {"groups": 2, "epsilon": 0.25, "activation": activation}
            self.op(
                "com.microsoft.GroupNorm",
                lay(x),
                *affine,
                judge=judge,
                channels_last=last,
                **options,
            )

    def test_group_norm_after_a_skip(self):
        x, affine = self.floats(2, 3, 4, 6), self.floats(2, 6)
        skips = self.floats(2, 3, 4, 6), self.floats(2, 1, 1, 6), self.floats(2, 6)
        for skip, bias in itertools.product(skips, (None, self.floats(6))):
            total = x + (skip[:, None, None] if skip.ndim == 2 else skip)
            total += 0 if bias is None else bias
            y = channels_last(self.normalized(np.moveaxis(total, -1, 1), *affine, 1))
            options = {"groups": 2, "epsilon": 0.25, "activation": 1, "judge": giving(y, total)}
            self.op(
                "com.microsoft.SkipGroupNorm", x, *affine, skip, bias, outputs=(0, 1), **options
            )


class AttentionTest(OnnxTest):
    def test_packed_operands(self):
        packed = self.floats(2, 3, 2, 3, 4)
        queries, keys, values = np.moveaxis(packed, 3, 0)
        options = {"num_heads": 2, "judge": giving(attend(queries, keys, values))}
        self.op("com.microsoft.MultiHeadAttention", packed, **options)
        joined = queries.reshape(2, 3, 8)
        self.op("com.microsoft.MultiHeadAttention", joined, packed[..., 1:, :], **options)

    def test_packed_operands_of_one_step(self):
        step, past = self.floats(2, 1, 3, 2, 4), self.floats(2, 2, 2, 5, 4)
        queries, *new = np.moveaxis(step, 2, 0)
        seen = np.concatenate([past[..., :3, :].swapaxes(2, 3), new], 2)
        inputs = step.reshape(2, 1, 24), *[None] * 4, *past, int32([3])
        options = {"num_heads": 2, "past_present_share_buffer": 1}
        judge = giving(attend(queries, *seen))
        self.op("com.microsoft.DecoderMaskedMultiHeadAttention", *inputs, judge=judge, **options)

    def test_a_mask_for_the_longest_sequence(self):
        x, weights, past = self.floats(2, 3, 5), self.floats(5, 24), self.floats(2, 2, 2, 2, 4)
        mask = self.random.integers(0, 2, (2, 1, 7, 7), int32)
        mask[..., 0] = 1
        queries, *new = np.moveaxis((x @ weights).reshape(2, 3, 3, 2, 4), 2, 0)
        seen = np.concatenate([past.swapaxes(2, 3), new], 2)
        judge = giving(attend(queries, *seen, mask[..., 2:5, :5] > 0))
        inputs = x, weights, np.zeros(24, float32), mask, past
        self.op("com.microsoft.Attention", *inputs, num_heads=2, judge=judge)

    def test_left_padding_under_the_lowest_float(self):
        operands, mask = self.floats(3, 2, 3, 8), int32([[0, 1, 1], [0, 0, 1]])
        options = {"num_heads": 2, "mask_filter_value": float(np.finfo(float32).min)}
        self.op("com.microsoft.MultiHeadAttention", *operands, None, mask, **options)
        options["unidirectional"] = 1
        self.op("com.microsoft.MultiHeadAttention", *operands, None, mask, **options)
        # With equal scores, it does not matter whether the filter value swallows them.
        halves = np.float16(operands)
        halves[0] = 0
        self.op("com.microsoft.MultiHeadAttention", *halves, None, mask, tolerance=1e-3, **options)

    def test_quantised_without_offsets(self):
        x, scales = (self.ints(2, 3, 4), self.ints(4, 12)), float32([0.01, 0.02])
        judge = instead("QAttention", *x, np.zeros(12, float32), *scales, num_heads=2)
        self.op("com.microsoft.QAttention", *x, None, *scales, num_heads=2, judge=judge)

    def test_norms_of_queries_and_keys(self):
        operands, weights = self.floats(3, 2, 3, 2, 16), self.floats(2, 16)

        def normalized(i, epsilon):
            x = operands[i]
            return x / np.sqrt((x * x).mean(-1, keepdims=True) + epsilon) * weights[i]

        y = attend(normalized(0, 0.5), normalized(1, 0.25), operands[2], np.tri(3, dtype=bool))
        inputs = *operands.reshape(3, 2, 3, 32), None, None, int32([2, 2]), int32(3), *[None] * 7
        options = {"num_heads": 2, "kv_num_heads": 2, "judge": giving(y)}
        options |= {"q_norm_epsilon": 0.5, "qk_norm_epsilon": 0.25}
        self.op("com.microsoft.GroupQueryAttention", *inputs, *weights, **options)

    def test_relative_position_bias(self):
        table, length = self.floats(32, 3), 140

        def bucket(distance, count):
            """Its borders are found in integers."""
            half = count // 2
            passed = (distance**half * half**i >= 128**i * half**half for i in range(1, half))
            return distance if distance < half else half + sum(passed)

        for both_ways in (0, 1):
            chosen = [
                [
                    bucket(abs(query - key), 16) + 16 * (key > query)
                    if both_ways
                    else bucket(max(query - key, 0), 32)
                    for key in range(length)
                ]
                for query in range(length)
            ]
            inputs = table.T.reshape(32, 3), int64(length), int64([length])
            options = {"max_distance": 128, "judge": giving(table.T[None, :, chosen])}
            self.op(
                "com.microsoft.RelativePositionBias", *inputs, is_bidirectional=both_ways, **options
            )


class ProductTest(OnnxTest):
    def test_a_transposed_matrix_times_a_vector(self):
        a, b = self.floats(2, 3, 4), self.floats(3)
        self.op("com.microsoft.FusedMatMul", a, b, transA=1, judge=giving(a.swapaxes(1, 2) @ b))

    def test_codebook_weights_that_are_not_transposed(self):
        stored = self.ints(15), self.floats(2)
        sizes = {"K": 6, "N": 5, "block_size": 16, "quant_type": 1}
        (weights,) = instead("MatMulBnb4", np.eye(6, dtype=float32), *stored, **sizes)()
        x = self.floats(3, 5)
        judge = giving(x @ weights.T)
        self.op("com.microsoft.MatMulBnb4", x, *stored, transB=0, judge=judge, **sizes)

    def test_groups_with_packed_zero_points(self):
        inputs = self.floats(2, 40), self.ints(5, 3, 8), self.floats(5, 3)
        zeros = self.random.integers(0, 16, (5, 4), uint8)
        packed, in_order = zeros[:, ::2] | zeros[:, 1::2] << 4, np.arange(40, dtype=int32) // 16
        sizes = {"K": 40, "N": 5, "bits": 4, "block_size": 16}
        for groups in (in_order, self.random.permutation(in_order)):
            judge = instead("MatMulNBits", *inputs, float32(zeros[:, :3]), groups, **sizes)
            options = sizes | {"judge": judge, "tolerance": 1e-4}
            self.op("com.microsoft.MatMulNBits", *inputs, packed, groups, **options)


class OlderNamesTest(OnnxTest):
    def test_ops_that_became_standard(self):
        self.op("com.microsoft.Trilu", self.floats(2, 3, 4), int64(1), upper=0)
        image, grid = self.floats(1, 2, 3, 4), self.floats(1, 3, 2, 2, low=-1.5)
        for mode in ("bilinear", "nearest", "bicubic"):
            self.op("com.microsoft.GridSample", image, grid, mode=mode, padding_mode="reflection")


class RefusalTest(OnnxTest):
    def refuses(self, node, *words, **feeds):
        kinds = {float32: "float", int32: "int32"}
        declared = ", ".join(
            f"{kinds[x.dtype.type]}{list(x.shape)} {name}" for name, x in feeds.items()
        )
        model = parse(f"g ({declared}) => (float[] y) {{ y = com.microsoft.{node} }}")
        self.assert_refused(model, feeds, *words)

    def test_activations(self):
        x = self.floats(1, 1, 2)
        self.refuses('FusedGemm <activation = "Odd"> (x, x)', "activation 'Odd'", x=x[0, :, :1])
        self.refuses('FusedGemm <activation = "Elu"> (x, x)', "activation_alpha", x=x[0, :, :1])
        self.refuses('FusedConv <activation = "Clip"> (x, x)', "activation_params", x=x)

    def test_a_transposed_batch_needs_a_batch(self):
        self.refuses("FusedMatMul <transBatchB = 1> (x, x)", "transBatchB", x=self.floats(2, 2))

    def test_masks_of_no_known_form(self):
        node, x = 'MultiHeadAttention <num_heads = 1> (x, x, x, "", mask)', self.floats(2, 3, 4)
        self.refuses(node, "rank 1 to 4", x=x, mask=np.ones((1,) * 5, int32))
        self.refuses(node, "MultiHeadAttention", x=x, mask=np.ones(3, int32))
        self.refuses(node, "MultiHeadAttention", x=x, mask=np.ones((2, 2), int32))

    def test_a_shared_buffer_that_is_full(self):
        node = 'MultiHeadAttention <num_heads = 1> (x, x, x, "", "", "", past, past, used)'
        feeds = {"x": self.floats(1, 1, 4), "past": self.floats(1, 1, 3, 4)}
        for used in (3, -1):
            self.refuses(node, "MultiHeadAttention", **feeds, used=int32([used]))
