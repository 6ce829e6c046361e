"""ONNX's sequences, maps and optionals as lists, dicts and None."""

import unittest

import numpy as np
import sluice
from support import onnx_bytes

APPEND = onnx_bytes(
    """g (seq(float[]) s, float[] x) => (seq(float[]) t, int64 n)
    { t = SequenceInsert(s, x) n = SequenceLength(t) }"""
)
CLASSIFY = onnx_bytes(
    """g (map(string, float) m) => (seq(map(int64, float)) z) {
    y = ai.onnx.ml.DictVectorizer <string_vocabulary = ["a", "b"]> (m)
    z = ai.onnx.ml.ZipMap <classlabels_int64s = [5, -1]> (y) }"""
)


def same(kind):
    return sluice.load(onnx_bytes(f"g ({kind} x) => ({kind} y) {{ y = Identity(x) }}"))


def lists(arrays):
    return [each.tolist() for each in arrays]


class ContainersTest(unittest.TestCase):
    def test_specs_describe_whole_containers(self):
        float32 = np.dtype("f4")
        model = sluice.load(CLASSIFY)
        self.assertEqual(
            model.inputs,
            (sluice.TensorSpec("m", float32, None, container="map(string,tensor(float))"),),
        )
        self.assertEqual(model.outputs[0].labels, (5, -1))
        self.assertEqual([spec.name for spec in sluice.load(APPEND).outputs], ["t", "n"])

    def test_a_sequence_is_a_list(self):
        model = sluice.load(APPEND)
        feeds = {"s": [np.float32([[1, 2]]), 3, []], "x": [4]}
        for runner in (model, sluice.Service(model)):
            out = runner.run(feeds)
            self.assertEqual(lists(out["t"]), [[[1, 2]], 3, [], [4]])
            self.assertEqual((list(out), out["n"]), (["t", "n"], 4))
        self.assertEqual(lists(model.run({"s": [], "x": 1}, ["t"])["t"]), [1])
        words = same("seq(string[])").run({"x": [["é", ""], "b"]})["y"]
        self.assertEqual(lists(words), [["é", ""], "b"])

    def test_a_sequence_is_the_state_of_a_stream(self):
        model = sluice.load(APPEND)
        stream = model.stream({"s": "t"})
        self.assertEqual(stream.run({"s": [], "x": [1, 2]}), {"n": 1})
        self.assertEqual(lists(stream.run({"x": 3}, ["t"])["t"]), [[1, 2], 3])
        with self.assertRaisesRegex(sluice.InvalidArgumentError, "'n' cannot be the state 's'"):
            model.stream({"s": "n"})

    def test_the_tensors_of_a_container_may_be_named(self):
        feeds = {"s.values": [1, 2], "s.shapes": [[2]], "x": [3]}
        self.assertEqual(
            sluice.load(APPEND).run(feeds, ["t.shapes"])["t.shapes"].tolist(), [[2], [1]]
        )

    def test_a_map_is_a_dict_and_scores_stay_a_matrix(self):
        model = sluice.load(CLASSIFY)
        self.assertEqual(model.run({"m": {"b": 2, "c": 1.5}})["z"].tolist(), [[0, 2]])
        self.assertEqual(model.run({"m": {}})["z"].tolist(), [[0, 0]])
        entries = {3: "é", -1: ""}
        self.assertEqual(same("map(int64, string)").run({"x": entries}), {"y": entries})

    def test_an_empty_optional_is_none(self):
        tensor, sequence = same("optional(float[2])"), same("optional(seq(float[]))")
        for model in (tensor, sequence):
            self.assertEqual(model.run({}), {"y": None})
            self.assertEqual(model.run({"x": None}), {"y": None})
        self.assertEqual(tensor.run({"x": [1, 2]})["y"].tolist(), [1, 2])
        self.assertEqual(sequence.run({"x": []}), {"y": []})

    def test_wrong_values_are_errors_that_name_the_input(self):
        for model, feeds, words in (
            (APPEND, {"s": np.float32([1]), "x": 1}, "'s'.*takes a list"),
            (APPEND, {"s": [np.float64([1])], "x": 1}, "'s'.*element 0 is float64"),
            (CLASSIFY, {"m": [1]}, "'m'.*takes a dict"),
            (CLASSIFY, {"m": {"a": "b"}}, "'m.values'"),
            (CLASSIFY, {"m": {"a": 10**400}}, "'m.values'"),
            (CLASSIFY, {"m": {1: 1.0}}, "'m.keys'"),
        ):
            with self.subTest(words), self.assertRaisesRegex(sluice.InvalidArgumentError, words):
                sluice.load(model).run(feeds)
