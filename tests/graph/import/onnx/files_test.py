"""How ONNX files are read, and how bad ones are refused."""

import numpy as np
import onnx
from harness import OnnxTest, parse
from numpy import float32
from onnx import TensorProto, helper, numpy_helper

X = {"x": float32([1, 2])}


def adding(weights, ir_version=10):
    model = parse("g (float[2] x) => (float[2] y) { y = Add (x, w) }", ir_version=ir_version)
    model.graph.initializer.append(weights)
    return model


def external(**entries):
    tensor = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[2])
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=value)
    return adding(tensor)


class TensorTest(OnnxTest):
    def test_typed_fields_and_raw_bytes_agree(self):
        for dtype in "? i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8".split():
            values = np.arange(-20, 20).astype(dtype)
            kind = helper.np_dtype_to_tensor_dtype(values.dtype)
            model = parse("g () => (a, b) { a = Identity (typed)  b = Identity (raw) }")
            model.graph.initializer.append(helper.make_tensor("typed", kind, [40], values))
            model.graph.initializer.append(numpy_helper.from_array(values, "raw"))
            with self.subTest(dtype=dtype):
                self.assert_gives(model, {}, [values, values], tolerance=0)

    def test_four_bit_constants_keep_their_range(self):
        model = parse("""
        g (float[3] x) => (float[3] y, float[3] z) <float scale = {0.5}> {
          q = QuantizeLinear (x, scale, zero)
          y = DequantizeLinear (q, scale, zero)
          z = DequantizeLinear (w, scale)
        }""")
        model.graph.initializer.append(helper.make_tensor("zero", TensorProto.INT4, [], [1]))
        model.graph.initializer.append(helper.make_tensor("w", TensorProto.INT4, [3], [-8, 7, -1]))
        self.assert_matches(model, x=float32([-20, 1, 20]))

    def test_sparse_initializers_are_filled_in(self):
        model = parse("g (float[2] x) => (float[2, 2] y) { y = Add (x, w) }")
        values = numpy_helper.from_array(float32([5]), "w")
        sparse = model.graph.sparse_initializer.add(values=values, dims=[2, 2])
        for indices in ([2], [[1, 0]]):
            sparse.indices.CopyFrom(numpy_helper.from_array(np.int64(indices)))
            self.assert_gives(model, X, [float32([[1, 2], [6, 2]])])
        sparse.indices.CopyFrom(numpy_helper.from_array(np.int64([4])))
        self.assert_refused(model, X, "'w'", "out of range")

    def test_data_must_fill_the_shape(self):
        for dims in ([3], [-2], [2**40, 2**40]):
            for data in ({"raw_data": bytes(8)}, {"float_data": [1, 2]}):
                tensor = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=dims, **data)
                self.assert_refused(adding(tensor), X, "initializer 'w'")


class ExternalDataTest(OnnxTest):
    def setUp(self):
        super().setUp()
        self.path = self.folder / "inner" / "model.onnx"
        self.path.parent.mkdir()
        for folder in (self.folder, self.path.parent):
            (folder / "weights").write_bytes(b"..." + float32([10, 20]).tobytes())

    def test_is_read_at_any_offset(self):
        self.path.write_bytes(external(location="weights", offset="3").SerializeToString())
        np.testing.assert_array_equal(self.run_model(X, ["y"])[0], [11, 22])

    def test_stays_inside_the_folder(self):
        (self.path.parent / "link").symlink_to(self.folder / "weights")
        for location in ("../weights", str(self.folder / "weights"), "link"):
            self.assert_refused(external(location=location), X, "outside the model's folder")

    def link_model_into(self, name, location):
        """Lays the files out as Hugging Face's cache does."""
        store = self.folder / name
        store.mkdir(exist_ok=True)
        (store / "1").write_bytes(external(location=location, offset="3").SerializeToString())
        (store / "2").write_bytes((self.folder / "weights").read_bytes())
        for link, target in ((self.path, "1"), (self.path.parent / "data", "2")):
            link.unlink(missing_ok=True)
            link.symlink_to(f"../{name}/{target}")

    def test_may_be_a_link_to_a_blob_if_the_model_is(self):
        self.link_model_into("blobs", "data")
        np.testing.assert_array_equal(self.run_model(X, ["y"])[0], [11, 22])

    def test_a_model_that_is_a_link_opens_no_other_way_out(self):
        (self.path.parent / "link").symlink_to(self.folder / "weights")
        (self.path.parent / "all").symlink_to(self.folder / "blobs")
        for store, location in [
            ("blobs", "link"),
            ("blobs", "../blobs/2"),
            ("blobs", "all/2"),
            ("other", "data"),
        ]:
            self.link_model_into(store, location)
            self.assert_refused(None, X, "outside the model's folder")
        self.link_model_into("blobs", "data")
        self.path.unlink()
        self.assert_refused(external(location="data"), X, "outside the model's folder")

    def test_must_be_there_in_full(self):
        self.assert_refused(external(location="gone"), X, "gone")
        self.assert_refused(external(location="weights", offset="4"), X, "too few")
        self.assert_refused(external(location="weights", offset="-1"), X, "offset")
        self.assert_refused(external(location="weights", length="4"), X, "4 bytes")


class GraphTest(OnnxTest):
    def test_an_initializer_among_the_inputs_is_a_default_from_ir_4(self):
        model = adding(numpy_helper.from_array(float32([10, 20]), "w"))
        model.graph.input.append(helper.make_tensor_value_info("w", TensorProto.FLOAT, [2]))
        self.assert_matches(model, **X)
        self.assert_matches(model, **X, w=float32([3, 4]))
        model.ir_version = 3
        self.assert_refused(model, X | {"w": float32([3, 4])}, "'w' is a constant")

    def test_nodes_may_come_in_any_order_but_not_in_a_cycle(self):
        text = "g (float[2] x) => (float[2] y) {{ y = Neg (t)  t = Add (x, {}) }}"
        self.assert_gives(parse(text.format("x")), X, [float32([-2, -4])])
        self.assert_refused(parse(text.format("y")), X, "cycle")
        self.assert_refused(parse(text.format("z")), X, "'t' (Add)", "'z'")

    def test_declared_shapes_of_results_are_not_trusted(self):
        model = parse("""
        g (float[2] x) => (int64[7] y) <float[5, 5] t> { t = Neg (x)  y = Shape (t) }""")
        self.assert_gives(model, X, [np.int64([2])])

    def test_any_value_can_be_fed_or_fetched(self):
        model = parse("g (float[2] x) => (float[2] y) { t = Neg (x)  u = Abs (t)  y = Odd (u) }")
        onnx.save(model, self.path)
        np.testing.assert_array_equal(self.run_model({"t": float32([-3])}, ["u"])[0], [3])

    def test_inputs_are_checked_by_name(self):
        model = parse("g (float[2] image) => (float[2] y) { y = Neg (image) }")
        self.assert_refused(model, {"imgae": X["x"]}, "did you mean 'image'")
        self.assert_refused(model, {}, "'image'", "not fed")

    def test_all_that_is_unsupported_is_listed_at_once(self):
        model = parse("""
        g (bool p, float[2] x) => (float[2] y) {
          a = First (x)
          b = local.Second (a)
          c = Cast <to = 19> (x)
          d = Gelu <approximate = "cubic"> (x)
          e = If (b) <then_branch = t () => (float[2] r) { r = Third (x) },
                      else_branch = f () => (float[2] r) { r = Neg (x) }>
          unused = Fourth (x)
          y = Sum (c, d, e)
        }""")
        self.assertEqual(
            self.inspect(model)["unsupported_ops"],
            [
                "Cast (type float8e5m2)",
                "First",
                "Gelu (approximate 'cubic')",
                "Third",
                "local.Second",
            ],
        )

    def test_opsets_that_define_an_op_differently_are_refused(self):
        text = "g (float[2] x) => (float[2] y) { y = Selu (x) }"
        self.assert_refused(parse(text, opset=5), X, "Selu (opset 5)")
        self.assert_refused(parse(text, opset=99), X, "Selu (opset 99)")

    def test_a_file_may_be_named_like_a_saved_model(self):
        self.path = self.folder / "saved_model.onnx"
        self.assert_gives(parse("g (float[2] x) => (float[2] y) { y = Neg (x) }"), X, [-X["x"]])

    def test_damaged_files_are_refused(self):
        whole = adding(numpy_helper.from_array(float32([10, 20]), "w")).SerializeToString()
        for contents in (b"", whole[:20], b"version https://git-lfs.github.com/spec/v1\n"):
            self.path.write_bytes(contents)
            self.assert_refused(None, X, "model.onnx")
