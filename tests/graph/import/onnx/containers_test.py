"""Sequences, maps and optionals as a model's inputs and outputs, against ONNX Runtime."""

import sys
from pathlib import Path

import numpy as np
import onnx
from harness import OnnxTest, parse, peer
from numpy import float32, int64

sys.path.append(str(Path(__file__).parents[3]))
from onnx_containers import as_tensors

SAME_LIST = parse("g (seq(float[]) s) => (seq(float[]) t) { t = Identity (s) }")
VECTORIZE = parse("""g (map(string, float) m) => (float[1, 2] y) {
    y = ai.onnx.ml.DictVectorizer <string_vocabulary = ["a", "b"]> (m) }""")


class ContainerTest(OnnxTest):
    def check(self, model, *inputs, wanted=None):
        """Inputs and outputs are as ONNX Runtime's Python interface has them."""
        graph = model.graph
        if wanted is None:
            given = zip(graph.input, inputs, strict=True)
            wanted = peer(model, {info.name: value for info, value in given})
        feeds = as_tensors(graph.input, inputs)
        tensors = as_tensors(graph.output, wanted, outputs=True)
        onnx.save(model, self.path)
        for flags in ([], ["--no-optimize"]):
            results = self.run_model(feeds, list(tensors), *flags)
            for got, (name, want) in zip(results, tensors.items(), strict=True):
                if want.dtype.kind == "S":
                    self.assertEqual(got.tolist(), want.tolist(), name)
                else:
                    np.testing.assert_allclose(got, want, 1e-5, 1e-6, err_msg=name, strict=True)

    def test_a_sequence_is_its_values_and_shapes(self):
        onnx.save(
            parse("g (float[2, 2] x) => (seq(float[]) s) { s = SplitToSequence (x) }"), self.path
        )
        values, shapes = self.run_model({"x": float32([[1, 2], [3, 4]])}, ["s.values", "s.shapes"])
        self.assertEqual((values.tolist(), shapes.tolist()), ([1, 2, 3, 4], [[1, 2], [1, 2]]))

    def test_elements_have_any_shapes(self):
        for shapes in ([], [()], [(), ()], [(2, 3), (), (0, 4), (5,), (1, 1, 2)]):
            self.check(SAME_LIST, [self.floats(*shape) for shape in shapes])

    def test_sequences_of_other_dtypes(self):
        for name, x in (
            ("string", np.array(["é", "", "c"], object)),
            ("bool", np.array([True, False, True])),
            ("float16", np.float16([1, 2, 3])),
            ("int64", int64([2**60, 1, 2])),
        ):
            model = parse(f"""g (seq({name}[]) s, {name}[] x) => (seq({name}[]) t, int64 n) {{
                t = SequenceInsert (s, x) n = SequenceLength (t) }}""")
            self.check(model, [x[:1], x[1:]], x)
            self.check(model, [], x, wanted=[[x], int64(1)])

    def test_layers_take_the_elements(self):
        model = parse("""g (seq(float[1, 1, H, W]) s, float[2, 1, 2, 2] w) => (seq(float[]) t) {
            t = SequenceMap (s) <body = b (float[1, 1, H, W] x) => (float[] y) {
                c = Conv (x, w) p = GlobalAveragePool (c) f = Flatten (p) y = Softmax (f) }> }""")
        images = [self.floats(1, 1, 3, 4), self.floats(1, 1, 5, 2)]
        self.check(model, images, self.floats(2, 1, 2, 2))

    def test_malformed_sequences_are_refused(self):
        for shapes, words in (
            ([[2]], "fewer values"),
            ([[2], [2]], "more values"),
            ([[-1, 3]], "row 0"),
            ([[3, 1], [2**62, 2**62]], "row 1"),
            ([[1] * 40 + [3]], "row 0"),
        ):
            feeds = {"s.values": float32([1, 2, 3]), "s.shapes": int64(shapes)}
            self.assert_refused(SAME_LIST, feeds, "'s'", words)
        self.assert_refused(SAME_LIST, {"s.values": float32([1])}, "'s.shapes'", "not fed")

    def test_a_whole_container_names_its_tensors(self):
        self.assert_refused(SAME_LIST, {"s": float32([1])}, "seq(tensor(float))", "'s.shapes'")
        self.assert_refused(VECTORIZE, {"m": float32([1])}, "map(string,tensor(float))", "'m.keys'")

    def test_a_name_that_is_taken_is_refused(self):
        model = parse("g (seq(float[]) s, float x) => (float y) { y = Neg (x) }")
        model.graph.input[1].name = model.graph.node[0].input[0] = "s.values"
        self.assert_refused(model, {"s.values": float32(1)}, "both need the name 's.values'")

    def test_maps(self):
        self.check(VECTORIZE, {"z": 1.0, "b": 2.0})
        self.check(VECTORIZE, {}, wanted=[float32([[0, 0]])])
        keys = np.array(["b", "a", "b"])
        self.assert_refused(VECTORIZE, {"m.keys": keys, "m.values": float32([1, 2, 3])}, "twice")
        self.assert_refused(VECTORIZE, {"m.keys": keys, "m.values": float32([1])}, "3 keys")

    def test_maps_of_any_values(self):
        for name, dtype in (("int64", int64), ("double", np.float64)):
            model = parse(f"""g (map(string, {name}) m) => ({name}[1, 3] y) {{
                y = ai.onnx.ml.DictVectorizer <string_vocabulary = ["a", "b", "c"]> (m) }}""")
            self.check(model, {"c": 2**40 + 1, "a": 5}, wanted=[dtype([[5, 0, 2**40 + 1]])])

    def test_maps_of_strings(self):
        entries = {3: "-2.5", 0: "17"}
        for kind, node, wanted in (
            ("string", "DictVectorizer <int64_vocabulary = [3, 1]>", [["-2.5", ""]]),
            ("string", 'CastMap <cast_to = "TO_STRING">', [["17", "-2.5"]]),
            ("int64", 'CastMap <cast_to = "TO_INT64">', [[17, -2]]),
            ("float", 'CastMap <map_form = "SPARSE", max_map = 5>', [[17, 0, 0, -2.5, 0]]),
        ):
            graph = f"g (map(int64, string) m) => ({kind}[] y) {{ y = ai.onnx.ml.{node} (m) }}"
            self.check(parse(graph), entries, wanted=[wanted])
        self.assert_refused(None, {"m.keys": int64([-1]), "m.values": np.array(["1"])}, "negative")

    def test_a_map_comes_out_in_the_order_of_its_keys(self):
        model = parse("g (map(int64, float) m) => (map(int64, float) n) { n = Identity (m) }")
        self.check(model, {7: 1.0, -2: 3.0}, wanted=[{-2: 3.0, 7: 1.0}])

    def test_a_branch_reads_a_map(self):
        model = parse("""g (map(int64, float) m, bool c) => (float[] y) { y = If (c) <
            then_branch = t () => (float[] a) { a = ai.onnx.ml.CastMap (m) },
            else_branch = e () => (float[] b) {
                b = ai.onnx.ml.DictVectorizer <int64_vocabulary = [4, 5, 6]> (m) }> }""")
        for c in (True, False):
            self.check(model, {6: 1.0, 4: 2.0}, np.array(c))

    def test_optionals(self):
        x = self.floats(2, 3)
        for kind, full in (("float[]", [x]), ("seq(float[])", [[x, x[0]], []])):
            model = parse(f"""g (optional({kind}) o) => (optional({kind}) p, bool has) {{
                p = Identity (o) has = OptionalHasElement (o) }}""")
            get = parse(f"g (optional({kind}) o) => ({kind} y) {{ y = OptionalGetElement (o) }}")
            for value in (None, *full):
                self.check(model, value, wanted=[value, np.array(value is not None)])
            for value in full:
                self.check(get, value, wanted=[value])
            self.assert_refused(get, {}, "the optional is empty")

    def test_a_branch_decides_whether_there_is_an_element(self):
        for kind, make in (("float[]", "Neg"), ("seq(float[])", "SplitToSequence")):
            model = parse(f"""g (float[2] x, bool c) => (optional({kind}) y) {{ y = If (c) <
                then_branch = t () => (optional({kind}) a) {{ v = {make} (x) a = Optional (v) }},
                else_branch = e () => (optional({kind}) b) {{ b = Optional () }}> }}""")
            empty = model.graph.node[0].attribute[1].g.node[0]
            content = model.graph.output[0].type.optional_type.elem_type
            empty.attribute.append(onnx.helper.make_attribute("type", content))
            for c in (True, False):
                self.check(model, self.floats(2), np.array(c))

    def test_a_loop_carries_an_optional(self):
        model = parse("""g (optional(float[2]) o, int64 n, float[2] x) => (float[2] y) {
            last = Loop (n, "", o) <body =
                b (int64 i, bool c, optional(float[2]) p) => (bool d, optional(float[2]) q) {
                    d = Identity (c) has = OptionalHasElement (p)
                    v = If (has) <
                        then_branch = t () => (float[2] a) {
                            e = OptionalGetElement (p) a = Add (e, x) },
                        else_branch = f () => (float[2] z) { z = Neg (x) }>
                    q = Optional (v) }>
            y = OptionalGetElement (last) }""")
        x = float32([1, 2])
        self.check(model, None, int64(4), x, wanted=[2 * x])
        self.check(model, x, int64(4), x, wanted=[5 * x])

    def test_what_has_no_form_is_refused_by_name(self):
        for kind, words in (
            ("seq(seq(float[]))", "a container of containers"),
            ("seq(map(int64, float))", "a sequence of maps"),
            ("map(int64, seq(float[]))", "a map of containers"),
        ):
            model = parse(f"g ({kind} s) => (int64 n) {{ n = SequenceLength (s) }}")
            self.assert_refused(model, {}, "input 's'", words)

    def test_inspect_gives_types_and_labels(self):
        model = parse("""g (map(int64, float) m) => (seq(map(string, float)) z) {
            y = ai.onnx.ml.CastMap (m)
            z = ai.onnx.ml.ZipMap <classlabels_strings = ["a", "b"]> (y) }""")
        report = self.inspect(model)
        self.assertEqual(report["unsupported_ops"], [])
        specs = report["signatures"][0]["inputs"] + report["signatures"][0]["outputs"]
        self.assertEqual(
            [(s["name"], s["dtype"], s["container"], s["labels"]) for s in specs],
            [
                ("m.keys", "int64", "map(int64,tensor(float))", []),
                ("m.values", "float32", "map(int64,tensor(float))", []),
                ("z", "float32", "seq(map(string,tensor(float)))", ["a", "b"]),
            ],
        )

    def test_bench_makes_up_containers(self):
        for model in (SAME_LIST, VECTORIZE):
            onnx.save(model, self.path)
            result = self.sluice("bench", {}, "--seconds=0.01")
            self.assertEqual(result.returncode, 0, result.stderr)
