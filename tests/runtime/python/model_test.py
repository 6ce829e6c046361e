import tempfile
import types
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import sluice
from numpy.testing import assert_allclose, assert_array_equal
from support import COUNTDOWN, MODELS, ROOT, onnx_bytes

ARITHMETIC = onnx_bytes(
    """g (float[batch, 2] a, float[?, 2] b, float[1] k) => (float[batch, 2] sum, float[] scaled)
    <float[1] k = {10}> { sum = Add(a, b) scaled = Mul(a, k) }""",
    ', metadata_props: ["labels": "cat,dog"]',
)
FEEDS = {"a": [[1, 2]], "b": [[3, 4]]}


def lists(outputs):
    return [(name, value.tolist()) for name, value in outputs.items()]


class LoadTest(unittest.TestCase):
    def test_paths_and_contents_of_each_format(self):
        with tempfile.TemporaryDirectory() as folder:
            arithmetic = Path(folder, "modèle.onnx")
            arithmetic.write_bytes(ARITHMETIC)
            speller = ROOT / "docs/examples/speller/speller.pb"
            for path, name in [(arithmetic, "a"), (speller, "digits"), (COUNTDOWN, "n")]:
                contents = path.read_bytes()
                for source in (path, str(path), contents, memoryview(contents)):
                    self.assertEqual(sluice.load(source, threads=2).inputs[0].name, name)
        self.assertEqual(sluice.load(b"\n" + COUNTDOWN.read_bytes()).inputs[0].name, "n")

    def test_describes_the_model(self):
        model, float32 = sluice.load(ARITHMETIC), np.dtype("f4")
        expected = (
            sluice.TensorSpec("a", float32, ("batch", 2)),
            sluice.TensorSpec("b", float32, (None, 2)),
            sluice.TensorSpec("k", float32, (1,), optional=True),
        )
        self.assertEqual(model.inputs, expected)
        self.assertEqual([spec.name for spec in model.outputs], ["sum", "scaled"])
        self.assertEqual(model.signatures, {"": sluice.Signature("", expected, model.outputs)})
        self.assertEqual(model.metadata, {"labels": "cat,dog"})

    def test_errors(self):
        with self.assertRaisesRegex(sluice.NotFoundError, "absent.onnx"):
            sluice.load("absent.onnx")
        with self.assertRaisesRegex(sluice.InvalidArgumentError, "not an ONNX model"):
            sluice.load(COUNTDOWN.read_bytes(), format="onnx")
        with self.assertRaisesRegex(ValueError, "tflite"):
            sluice.load(ARITHMETIC, format="tflite")
        with self.assertRaisesRegex(sluice.Error, "train"):
            sluice.load(MODELS / "column", tags=["train"])
        with self.assertRaisesRegex(sluice.UnsupportedError, "Novel"):
            sluice.load(onnx_bytes("g (float x) => (float y) { y = test.Novel(x) }")).run({"x": 1})


class RunTest(unittest.TestCase):
    def make(self, source):
        return sluice.load(source)

    def test_inputs_and_outputs_by_name(self):
        run = self.make(ARITHMETIC).run
        both = [("sum", [[4, 6]]), ("scaled", [[10, 20]])]
        self.assertEqual(lists(run(FEEDS)), both)
        self.assertEqual(lists(run(types.MappingProxyType(dict(reversed(FEEDS.items()))))), both)
        self.assertEqual(lists(run(FEEDS, ["scaled", "sum"])), both[::-1])
        self.assertEqual(lists(run({"a": [[1, 2]], "k": [3]}, ("scaled",))), [("scaled", [[3, 6]])])

    def test_errors_name_what_is_at_fault(self):
        run = self.make(ARITHMETIC).run
        for error, message, feeds, options in [
            (sluice.InvalidArgumentError, "'b'", {"a": [[1, 2]]}, {}),
            (sluice.InvalidArgumentError, "'b'", FEEDS | {"b": [1, 2]}, {}),
            (sluice.NotFoundError, "'c'", FEEDS | {"c": 1}, {}),
            (sluice.NotFoundError, "'total'", FEEDS, {"outputs": ["total"]}),
            (sluice.NotFoundError, "'other'", FEEDS, {"signature": "other"}),
            (sluice.InvalidArgumentError, "NaN", FEEDS, {"timeout": float("nan")}),
            (TypeError, "list of names", FEEDS, {"outputs": "sum"}),
            (TypeError, "must be a str", {0: 1}, {}),
            (TypeError, "map names", np.ones((2, 2)), {}),
        ]:
            with self.subTest(message), self.assertRaisesRegex(error, message):
                run(feeds, **options)
        self.assertEqual(run(FEEDS)["sum"].tolist(), [[4, 6]])

    def test_timeout(self):
        run = self.make(COUNTDOWN).run
        for timeout in (0.01, 0, -1):
            with self.assertRaises(sluice.DeadlineExceededError):
                run({"n": [-1]}, timeout=timeout)
        self.assertEqual(run({"n": [3]}, timeout=float("inf"))["y"].tolist(), [3])

    def test_signatures(self):
        case = ROOT / "tests/cases/saved/saved-several-signatures"
        run = self.make(case / "model").run
        user, k = np.load(case / "in0.npy"), np.load(case / "in1.npy").item()
        self.assertEqual(list(run({"user": user})), ["embedding"])
        outputs = run({"user": user, "k": k}, signature="recommend")
        assert_allclose(outputs["scores"], np.load(case / "out0.npy"), rtol=1e-4, atol=1e-5)
        assert_array_equal(outputs["skus"], np.load(case / "out1.npy").astype(str))

    def test_many_threads(self):
        run = self.make(ARITHMETIC).run
        rows = [np.full((1 + i % 3, 2), i, "f4") for i in range(500)]
        with ThreadPoolExecutor(8) as pool:
            sums = list(pool.map(lambda x: run({"a": x, "b": x})["sum"], rows))
        for x, y in zip(rows, sums, strict=True):
            assert_array_equal(y, 2 * x)
