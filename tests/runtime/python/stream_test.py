import copy
import unittest
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import sluice
from support import identity

RANDOM = np.random.default_rng(0)


def model_of(graph, **constants):
    imports = 'opset_import: ["": 21, "com.microsoft": 1]'
    model = onnx.parser.parse_model(f"<ir_version: 10, {imports}> {graph}")
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()
    )
    return model.SerializeToString()


def floats(*shape):
    return RANDOM.standard_normal(shape, np.float32)


CACHES = "float[b, 2, past, 16] past_k, float[b, 2, past, 16] past_v"
OUTPUTS = "(float[] y, float[] present_k, float[] present_v)"
GROUPED = model_of(
    f"""g (float[b, s, 128] x, int32[b] last, int32 total, {CACHES}) => {OUTPUTS} {{
        y, present_k, present_v = com.microsoft.GroupQueryAttention
            <num_heads = 4, kv_num_heads = 2, do_rotary = 1>
            (x, , , past_k, past_v, last, total, cos, sin) }}""",
    cos=floats(32, 8),
    sin=floats(32, 8),
)
SPELLED_OUT = model_of(
    f"""g (float[b, 4, s, 16] q, float[b, 2, s, 16] x, {CACHES}) => {OUTPUTS} {{
        present_k = Concat<axis = -2>(past_k, x)
        n = Neg(x) present_v = Concat<axis = -2>(past_v, n)
        k1 = Unsqueeze(present_k, two) k2 = Expand(k1, twice) k3 = Reshape(k2, heads)
        v1 = Unsqueeze(present_v, two) v2 = Expand(v1, twice) v3 = Reshape(v2, heads)
        k = Transpose<perm = [0, 1, 3, 2]>(k3)
        scores = MatMul(q, k) weights = Softmax(scores) y = MatMul(weights, v3) }}""",
    two=np.int64([2]),
    twice=np.int64([1, 1, 2, 1, 1]),
    heads=np.int64([0, 4, -1, 16]),
)


class StreamTest(unittest.TestCase):
    def compare(self, source, steps, batch):
        """With a caller who carries the cache through ONNX Runtime."""
        peer = onnxruntime.InferenceSession(source)
        model = sluice.load(source)
        streams = [model.stream(), sluice.Service(model).stream()]
        k = v = np.zeros((batch, 2, 0, 16), np.float32)
        for feeds in steps:
            y, k, v = peer.run(None, feeds | {"past_k": k, "past_v": v})
            streams.append(copy.copy(streams[0]))
            for stream in streams:
                out = stream.run(feeds)
                self.assertEqual(list(out), ["y"])
                np.testing.assert_allclose(out["y"], y, 1e-4, 1e-4)

    def test_group_query_attention(self):
        for lengths in ([5], [5, 5], [3, 5]):
            batch, last = len(lengths), np.int32(lengths) - 1
            steps = [
                {"x": floats(batch, 1 if i else 5, 128), "last": last + i, "total": np.int32(5 + i)}
                for i in range(4)
            ]
            if min(lengths) < 5:  # what a padded position gives is open
                steps[0]["x"][...] = 0
            self.compare(GROUPED, [{n: np.asarray(x) for n, x in s.items()} for s in steps], batch)

    def test_attention_as_pytorch_exports_it(self):
        steps = [{"q": floats(2, 4, s, 16), "x": floats(2, 2, s, 16)} for s in (5, 1, 1, 3)]
        self.compare(SPELLED_OUT, steps, 2)

    def test_a_merged_decoder_keeps_its_first_encoder_cache(self):
        source = model_of(
            """g (float[n, 2] x, float[m, 2] past_e, bool[1] use_cache_branch)
                  => (float[] y, float[] present_e) {
                y, present_e = If(use_cache_branch) <
                    then_branch = t () => (float[] a, float[] b) {
                        a = Neg(past_e) b = Identity(none) },
                    else_branch = e () => (float[] c, float[] d) {
                        c = Identity(x) d = Abs(x) }> }""",
            none=floats(0, 2),
        )
        stream = sluice.load(source).stream()
        answers = [stream.run({"x": [[i, -2]]})["y"].tolist() for i in (1, 3, 4)]
        self.assertEqual(answers, [[[1, -2]], [[-1, -2]], [[-1, -2]]])
        stream.reset()
        self.assertEqual(stream.run({"x": [[5, 6]]})["y"].tolist(), [[5, 6]])

    def test_a_model_without_state_says_so(self):
        with self.assertRaisesRegex(
            sluice.InvalidArgumentError, "which output becomes which input"
        ):
            identity(np.float32).stream()

    def test_state_of_bfloat16(self):
        stream = identity(ml_dtypes.bfloat16).stream({"x": "y"})
        stream.run({"x": [1.5, 0.1]})
        y = stream.run({}, ["y"])["y"]
        np.testing.assert_array_equal(y, np.array([1.5, 0.1], ml_dtypes.bfloat16), strict=True)


class LockstepTest(unittest.TestCase):
    def test_quantised_products_give_the_bits_that_they_give_alone(self):
        source = model_of(
            """g (float[n, 256] x) => (float[] y) {
                q, s, z = DynamicQuantizeLinear(x) sums = MatMulInteger(q, w, z)
                f = Cast<to = 1>(sums) p = Mul(f, s) h = Relu(p)
                m = com.microsoft.MatMulNBits
                    <K = 300, N = 256, bits = 4, block_size = 32, accuracy_level = 4>
                    (h, codes, scales)
                y = Add(m, x) }""",
            w=RANDOM.integers(0, 256, (256, 300), np.uint8),
            codes=RANDOM.integers(0, 256, (256, 10, 16), np.uint8),
            scales=floats(256, 10),
        )
        model = sluice.load(source, threads=1)
        service = sluice.Service(model, workers=1)
        requests = [{"x": floats(1 + i % 5, 256) * (1 + i)} for i in range(400)]
        with ThreadPoolExecutor(16) as pool:
            answers = list(pool.map(service.run, requests))
        for feeds, answer in zip(requests, answers, strict=True):
            self.assertEqual(answer["y"].tobytes(), model.run(feeds)["y"].tobytes())
