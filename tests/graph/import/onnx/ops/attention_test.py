"""Seeded combinations of the attention ops' attributes and inputs. $ROUNDS asks for more."""

import os

import numpy as np
from harness import OnnxTest, parse, peer, reference
from numpy import float32, int32, int64

ROUNDS = range(int(os.environ.get("ROUNDS", "20")))


class DiceTest(OnnxTest):
    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def some(self, **choices):
        """Leaves out about half of the attributes, and picks a value for the others."""
        return {name: self.pick(*each) for name, each in choices.items() if self.pick(True, False)}

    def maybe(self, value):
        return self.pick(value, None)

    def between(self, low, high, *shape):
        return self.random.integers(low, high + 1, shape or None)


class StandardTest(DiceTest):
    def mask(self, batch, heads, steps, keys):
        shape = [self.pick(1, batch), self.pick(1, heads), steps, self.between(min(2, keys), keys)]
        shape = shape[self.pick(0, 1, 2) :]
        seen = self.random.random(shape) < 0.6
        return self.pick(None, seen, np.where(seen, self.floats(*shape), float32("-inf")))

    def test_attention(self):
        f = self.floats
        for _ in ROUNDS:
            batch, shared, steps, new = (self.pick(1, 2, 3) for _ in range(4))
            heads, depth = shared * self.pick(1, 2), self.pick(1, 5)
            operands = [f(batch, heads, steps, 4), f(batch, shared, new, 4)]
            operands.append(f(batch, shared, new, depth))
            attributes = self.some(
                is_causal=(0, 1, 1),
                scale=(0.3,),
                softcap=(0.0, 0.5),
                softmax_precision=(1, 11),
                left_window_size=(-1, 0, 1),
                right_window_size=(-1, 0, 1),
            )
            if self.pick(True, False):
                operands = [
                    x.transpose(0, 2, 1, 3).reshape(batch, x.shape[2], -1) for x in operands
                ]
                attributes |= {"q_num_heads": heads, "kv_num_heads": shared}
            past, cache = self.pick(0, 3), self.pick("none", "inside", "outside")
            rest = {
                "none": (),
                "inside": (f(batch, shared, past, 4), f(batch, shared, past, depth)),
                "outside": (None, None, self.between(0, new, batch)),
            }[cache]
            mask = self.mask(batch, heads, steps, new + past * (cache == "inside"))
            attributes["qk_matmul_output_mode"] = self.pick(1, 2, 3)
            options = {"opset": 25, "judge": reference, "outputs": self.pick((0,), (0, 1, 2, 3))}
            self.op("Attention", *operands, mask, *rest, **options, **attributes)

    def test_head_counts_beside_heads_that_are_apart(self):
        x = self.floats(2, 2, 3, 4)
        self.op("Attention", x, x, x, opset=23, q_num_heads=2, kv_num_heads=2)

    def test_a_nan_shows_unless_its_row_is_masked(self):
        x = self.floats(1, 1, 3, 4)
        queries = x * float32([[np.nan], [np.nan], [1]])
        mask = np.array([[0, 0, 0], [1, 1, 0], [1, 0, 1]], bool)
        self.op("Attention", queries, x, x, mask, opset=23, judge=reference)

    def test_rotary_embedding(self):
        for _ in ROUNDS:
            batch, heads, steps = (self.pick(1, 2, 3) for _ in range(3))
            attributes = self.some(interleaved=(0, 1), rotary_embedding_dim=(0, 4, 8))
            pairs = attributes.get("rotary_embedding_dim", 0) // 2 or 4
            x = self.pick(self.floats(batch, heads, steps, 8), self.floats(batch, steps, heads * 8))
            if x.ndim == 3 or pairs < 4 or self.pick(True, False):
                attributes["num_heads"] = heads
            ids = self.between(0, 8, batch, steps)
            tables = self.floats(2, 9, pairs)
            rest = self.pick((*tables, ids), tables[:, ids])
            self.op("RotaryEmbedding", x, *rest, opset=23, **attributes)

            attributes |= self.some(scale=(1.0, 2.0), is_packed_batching=(0,))
            if attributes.get("rotary_embedding_dim"):
                attributes["num_heads"] = heads
            tables = self.floats(2, 9, self.pick(pairs, 4))
            positions = self.pick(ids, int64([2]), int64(3))
            self.op("com.microsoft.RotaryEmbedding", x, positions, *tables, **attributes)


class RuntimeTest(DiceTest):
    def mask_and_bias(self, batch, steps, keys, *more_masks):
        raw = [self.between(0, 1, batch, keys), self.between(0, 1, batch, steps, keys)]
        for each in raw:
            each[..., 0] = 1  # or the filter value would round all scores
        mask = self.maybe(int32(self.pick(self.between(1, keys, batch), *raw, *more_masks)))
        return mask, self.maybe(self.floats(self.pick(1, batch), self.pick(1, 2), steps, keys))

    def options(self):
        return self.some(unidirectional=(0, 1, 1), scale=(0.0, 0.3), mask_filter_value=(-2.0,))

    def test_attention(self):
        f = self.floats
        for _ in ROUNDS:
            batch, steps, past = self.pick(1, 2), self.pick(1, 3), self.pick(0, 2)
            ends_and_starts = [steps + past] * batch + list(self.between(0, past, batch))
            mask, bias = self.mask_and_bias(batch, steps, steps + past, ends_and_starts)
            options = self.options() | {"num_heads": 2}
            width = 8 if past else self.pick(8, 6)
            if width != 8:
                options["qkv_hidden_sizes"] = [8, 8, width]
            inputs = (f(batch, steps, 5), f(5, 16 + width), f(16 + width), mask)
            rest = (f(2, batch, 2, past, 4), None) if past else (None, bias)
            outputs = (0, 1) if past else (0,)
            self.op("com.microsoft.Attention", *inputs, *rest, outputs=outputs, **options)

    def test_multi_head_attention(self):
        f = self.floats
        for _ in ROUNDS:
            batch, steps, past = self.pick(1, 2), self.pick(1, 3), self.pick(0, 2)
            new = self.pick(steps, 4)
            apart = not past and self.pick(True, False)
            keys, values = f(2, batch, 2, new, 4) if apart else f(2, batch, new, 8)
            mask, bias = self.mask_and_bias(batch, steps, new + past)
            inputs = (f(batch, steps, 8), keys, values, self.maybe(f(24)), mask, bias)
            options = self.options() | {"num_heads": 2}
            if past:
                inputs += tuple(f(2, batch, 2, past, 4))
                options["outputs"] = (0, 1, 2)
            self.op("com.microsoft.MultiHeadAttention", *inputs, **options)


class GroupQueryTest(DiceTest):
    def attend(self, steps, lengths, cache, query_lengths=None, new=None, **attributes):
        """Adds the inputs and attributes that go with any cache."""
        f, batch, total = self.floats, len(lengths), max(steps, *lengths)
        shared = self.pick(1, 2)
        heads = shared * self.pick(1, 2)
        operands = [f(batch, steps, heads * 16)]
        operands += list(f(2, batch, steps if new is None else new, shared * 16))
        if new is None and self.pick(True, False):
            operands = [np.concatenate(operands, 2), None, None]
        past = (None, None) if cache is None else cache(f(2, batch, shared, 12, 16))
        attributes |= self.some(
            scale=(0.0, 0.3),
            softcap=(0.5,),
            smooth_softmax=(0, 1),
            do_rotary=(0, 1, 1),
            rotary_interleaved=(0, 1),
            k_quant_type=("NONE",),
            qk_norm_epsilon=(1e-6,),
        )
        rest = (
            *f(2, 32, 8),
            self.maybe(self.between(0, 9, batch, steps)),
            self.maybe(f(self.pick(1, batch), self.pick(1, heads), steps, total)),
            self.maybe(f(heads)),
            *[None] * 4,
            query_lengths,
        )
        inputs = (*operands, *past, int32(lengths) - 1, int32(total), *rest)
        attributes |= {"num_heads": heads, "kv_num_heads": shared}
        self.op("com.microsoft.GroupQueryAttention", *inputs, **attributes)

    def reach(self):
        return self.pick({"causal": 0}, self.some(causal=(1,), local_window_size=(-1, 1, 2)))

    def test_prompts_padded_on_the_right(self):
        for _ in ROUNDS:
            steps = self.pick(1, 4)
            cache = self.pick(None, lambda x: x[..., :0, :], lambda x: x)
            reach = self.reach()
            # ONNX Runtime's kernels disagree on what padding sees through a window.
            padding = 0 if reach.get("local_window_size", -1) > 0 else self.between(0, steps - 1)
            self.attend(steps, [steps, steps - padding], cache, outputs=(0, 1, 2), **reach)

    def test_later_steps_ignore_the_unused_rows_of_the_cache(self):
        def roomy(x):
            x[..., 5:, :] = np.nan
            return x

        for _ in ROUNDS:
            steps, lengths = self.pick((1, [6, 3]), (3, [8]))
            cache = self.pick(roomy, lambda x: x[..., :5, :])
            scores = self.pick({}, {"qk_output": 1}, {"qk_output": 2}) if steps > 1 else {}
            outputs = (0, 1, 2, 3) if scores else (0, 1, 2)
            self.attend(steps, lengths, cache, outputs=outputs, **scores, **self.reach())

    def test_keys_that_another_layer_has_cached(self):
        for _ in ROUNDS[::4]:
            self.attend(self.pick(1, 3), [12], lambda x: x, new=0, outputs=(0, 1, 2))

    def test_chunks_of_a_batch(self):
        for _ in ROUNDS[::4]:
            lengths = list(self.between(3, 9, 2))
            self.attend(3, lengths, lambda x: x, int32([3, 3]), outputs=(0, 1, 2))

    def test_sliding_cache(self):
        for _ in ROUNDS:
            window, steps = self.pick(2, 4, 12), self.pick(1, 1, 3, 14)
            lengths = list(self.between(steps, 31, 2 if steps == 1 else 1))

            def specified(model, feeds, lengths=lengths, at_once=13 - window):
                """The rows after those that the cache holds may be anything."""
                results = peer(model, feeds)
                for entry, length in enumerate(lengths):
                    held = length + min(0, (12 - length) // at_once) * at_once
                    for cache in results[1:]:
                        cache[entry, :, held:] = 0
                return results

            options = {"sliding_window_cache": 1, "local_window_size": window}
            self.attend(steps, lengths, lambda x: x, outputs=(0, 1, 2), judge=specified, **options)

    def test_lengths_beyond_the_cache_fail(self):
        model = parse("""g (float[1, 1, 16] x, float[1, 1, 2, 16] past, int32[1] last, int32 total)
            => (float[1, 1, 16] y) { y = com.microsoft.GroupQueryAttention
                <num_heads = 1, kv_num_heads = 1> (x, x, x, past, past, last, total) }""")
        feeds = {"x": self.floats(1, 1, 16), "past": self.floats(1, 1, 2, 16)}
        self.assert_refused(model, feeds | {"last": int32([4]), "total": int32(5)}, "cannot keep")
        self.assert_refused(model, feeds | {"last": int32([2]), "total": int32(2)}, "cannot keep")


class FusionTest(OnnxTest):
    def test_decoders_run_as_one_kernel(self):
        for node in (
            "Attention <is_causal = 1> (q, k, k)",
            "Attention <is_causal = 1> (q, k, k, mask)",
            'Attention <is_causal = 1, left_window_size = 1> (q, k, k, "", "", "", length)',
            "com.microsoft.MultiHeadAttention <num_heads = 2, unidirectional = 1> (x, x, x)",
            """com.microsoft.GroupQueryAttention <num_heads = 2, kv_num_heads = 1,
                local_window_size = 2, smooth_softmax = 1> (x, kv, kv, k, k, last, total)""",
            """com.microsoft.GroupQueryAttention <num_heads = 2, kv_num_heads = 1, do_rotary = 1>
                (x, kv, kv, k, k, last, total, angles, angles)""",
        ):
            text = f"""g (float[1, 2, 3, 16] q, float[1, 1, 5, 16] k, bool[3, 5] mask,
                int64[1] length, float[1, 3, 32] x, float[1, 3, 16] kv, int32[1] last,
                float[8, 8] angles) => (float[] y) <int32 total = {{8}}> {{ y = {node} }}"""
            with self.subTest(node=node):
                ops = self.inspect(parse(text, 25))["ops"]
                self.assertIn("Attention", ops)
                self.assertNotIn("Softmax", ops)
