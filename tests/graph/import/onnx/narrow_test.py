"""Models with narrow weights: their results against the peers, and the ops that they become."""

import itertools

import ml_dtypes
import numpy as np
from harness import OnnxTest, parse, peer, reference
from numpy import float16, float32, int8, int32, uint8
from onnx import numpy_helper


class NarrowTest(OnnxTest):
    def model(self, nodes, x, result="float", **constants):
        dtype = {"float32": "float"}.get(x.dtype.name, x.dtype.name)
        shape = ",".join(map(str, x.shape))
        model = parse(f"g ({dtype}[{shape}] x) => ({result}[] y) {{ {nodes} }}")
        model.graph.initializer.extend(
            numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()
        )
        return model

    def check(self, model, x, ops, tolerance=1e-4, judge=peer):
        self.assert_gives(model, {"x": x}, judge(model, {"x": x}), tolerance)
        views = {"Placeholder", "Const", "Literal", "Transpose", "Reshape"}
        self.assertEqual(set(self.inspect(model)["ops"]) - views, set(ops.split()))

    def packed(self, *shape):
        return self.random.integers(0, 256, shape, uint8)

    def nibbles(self, *shape, signed=True):
        values = self.random.integers(0, 16, shape) - 8 * signed
        return values.astype(ml_dtypes.int4 if signed else ml_dtypes.uint4)


class BlocksTest(NarrowTest):
    def test_products_of_all_widths_and_zero_points(self):
        x = self.floats(3, 72)
        for bits, block in itertools.product((2, 4, 8), (16, 64)):
            blocks = -(-72 // block)
            codes, scales = (
                self.packed(5, blocks, block * bits // 8),
                self.floats(5, blocks) / 2**bits,
            )
            forms = [None, self.packed(5, -(-blocks * bits // 8))]
            if bits == 4:
                forms.append(self.floats(5, blocks) * 8)
            for zeros in forms:
                sizes = {"K": 72, "N": 5, "bits": bits, "block_size": block}
                inputs = (x, codes, scales, zeros, None, self.floats(5))
                self.op("com.microsoft.MatMulNBits", *inputs, tolerance=1e-4, **sizes)

    def test_level_four_rounds_as_the_peer_does(self):
        for block in (16, 32, 128):
            inputs = (self.floats(3, 256), self.packed(9, 256 // block, block // 2))
            scales = self.floats(9, 256 // block)
            sizes = {"K": 256, "N": 9, "bits": 4, "block_size": block, "accuracy_level": 4}
            self.op("com.microsoft.MatMulNBits", *inputs, scales, tolerance=1e-4, **sizes)

    def test_what_is_not_understood_is_refused(self):
        x = self.floats(1, 32)
        for attributes, codes, word in (
            ("block_size = 16, weight_prepacked = 1", self.packed(4, 2, 8), "weight_prepacked"),
            ("block_size = 16, bits = 3", self.packed(4, 2, 6), "3 bits"),
            ("block_size = 24", self.packed(4, 2, 12), "block_size"),
            ("block_size = 16", self.packed(4, 1, 8), "the weights"),
        ):
            nodes = f"y = com.microsoft.MatMulNBits<K = 32, N = 4, {attributes}>(x, w, s)"
            self.assert_refused(self.model(nodes, x, w=codes, s=self.floats(8)), {"x": x}, word)

    def gather(self, table, scales, zeros, **attributes):
        x = np.int64([[0, -1, 3], [2, 99, -99]])
        listed = ", ".join(f"{name} = {value}" for name, value in attributes.items())
        constants = {"t": table, "s": scales} | ({} if zeros is None else {"z": zeros})
        nodes = (
            f"y = com.microsoft.GatherBlockQuantized<{listed}>(t, x, {', '.join([*constants][1:])})"
        )
        with self.subTest(zeros=zeros is not None, shape=table.shape, **attributes):
            self.assert_matches(self.model(nodes, x, **constants), x=x)

    def test_gathers_from_bytes(self):
        for bits, rows in itertools.product((2, 4, 8), ((7,), (7, 2))):
            table, scales = self.packed(*rows, 48 * bits // 8), self.floats(*rows, 3)
            for zeros in (None, self.packed(*rows, -(-3 * bits // 8))):
                self.gather(table, scales, zeros, bits=bits, block_size=16, quantize_axis=-1)

    def test_gathers_from_four_bits_along_any_axes(self):
        for signed, along, blocked in itertools.product((True, False), (0, 1), (0, 1)):
            shape = [20, 40]
            table = self.nibbles(*shape, signed=signed)
            shape[blocked] = -(-shape[blocked] // 16)
            for zeros in (None, self.nibbles(*shape, signed=signed)):
                axes = {"gather_axis": along, "quantize_axis": blocked}
                self.gather(table, self.floats(*shape), zeros, block_size=16, **axes)


class WeightOnlyTest(NarrowTest):
    def test_a_product_reads_the_codes(self):
        x = self.floats(3, 40)
        for attributes, w, s, z in (
            ("", self.ints(40, 9), float32(0.1), uint8(60)),
            ("<axis = 1>", self.ints(40, 9, dtype=int8), self.floats(9), self.ints(9, dtype=int8)),
            (
                "<axis = 0, block_size = 16>",
                self.nibbles(40, 9),
                self.floats(3, 9),
                self.nibbles(3, 9),
            ),
        ):
            for product in ("MatMul(x, d)", "Gemm<transB = 1>(x, t)"):
                nodes = f"d = DequantizeLinear{attributes}(w, s, z) t = Transpose(d) y = {product}"
                self.check(self.model(nodes, x, w=w, s=s, z=z), x, "NarrowMatMul", 1e-3)

    def test_scales_along_the_depth_still_work(self):
        x = self.floats(3, 8)
        nodes = "d = DequantizeLinear<axis = 0>(w, s) y = MatMul(x, d)"
        self.check(self.model(nodes, x, w=self.ints(8, 8), s=self.floats(8)), x, "MatMul")

    def test_a_gather_widens_only_its_rows(self):
        x, nodes = np.int64([[4, -1]]), "d = DequantizeLinear<axis = {}>(w, s) y = Gather(d, x)"
        for axis, ops in ((0, "GatherColumns"), (1, "Gather DequantizeAlong")):
            self.check(
                self.model(nodes.format(axis), x, w=self.ints(6, 6), s=self.floats(6)), x, ops
            )

    def test_halves_stay_halves(self):
        x = self.floats(3, 100)
        for dtype in (float16, ml_dtypes.bfloat16):
            w = self.floats(100, 90).astype(dtype)
            model = self.model("f = Cast<to = 1>(w) y = MatMul(x, f)", x, w=w)
            self.check(model, x, "NarrowMatMul")

    def test_a_tied_table_is_read_where_the_product_keeps_it(self):
        x, nodes = np.int64([4, -1, 77]), "e = Gather(w, x) t = Transpose(w) y = MatMul(e, t)"
        w = self.floats(100, 90)
        self.check(self.model(nodes, x, w=w), x, "GatherColumns MatMul")
        halves = self.model(nodes, x, "float16", w=w.astype(float16))
        self.check(halves, x, "GatherColumns Cast NarrowMatMul", 2e-3)

    def test_bfloat16_rounds_to_even(self):
        x = float32([1 + 2**-8, 1 + 3 * 2**-8, 3.4e38, np.nan, -1e-40, 0.1])
        model = self.model("b = Cast<to = 16>(x) n = Neg(b) y = Cast<to = 1>(n)", x)
        self.assert_gives(model, {"x": x}, reference(model, {"x": x}), tolerance=0)


class StaticTest(NarrowTest):
    """The scales are powers of two, so that floats and integers agree exactly."""

    def quantised(self, nodes, shape, ops, **constants):
        for dtype in (uint8, int8):
            x = self.ints(*shape, dtype=dtype)
            scales = {"s": float32(1 / 8), "z": dtype(9), "S": float32(2), "Z": dtype(20)}
            text = f"a = DequantizeLinear(x, s, z) {nodes}"
            with self.subTest(nodes=nodes, dtype=dtype):
                model = self.model(text, x, x.dtype.name, **scales, **constants)
                self.check(model, x, ops, tolerance=0)

    def layer(self, *shape):
        scales = 2 ** self.random.integers(-6, -3, shape[0]).astype(float32)
        weights = {"w": self.ints(*shape, dtype=int8), "ws": scales}
        return weights | {"b": self.ints(shape[0], dtype=int32), "bs": scales / 8}

    def test_convolutions_and_products(self):
        weights = "f = DequantizeLinear<axis = 0>(w, ws) c = DequantizeLinear<axis = 0>(b, bs)"
        for group, inputs in ((1, 6), (2, 3), (6, 1)):
            conv = f"p = Conv<group = {group}, pads = [1, 1, 1, 1]>(a, f, c)"
            nodes = f"{weights} {conv} r = Relu(p) y = QuantizeLinear(r, S, Z)"
            self.quantised(nodes, (1, 6, 5, 7), "IntegerConv", **self.layer(6, inputs, 3, 3))
        nodes = f"{weights} p = Gemm<transB = 1>(a, f, c) y = QuantizeLinear(p, S, Z)"
        self.quantised(nodes, (3, 20), "IntegerMatMul", **self.layer(7, 20))
        nodes = "p = MatMul(a, a) y = QuantizeLinear(p, S, Z)"
        self.quantised(nodes, (2, 5, 5), "IntegerMatMul")

    def test_sums(self):
        nodes = (
            "b = DequantizeLinear(x, S, Z) t = Add(a, b) r = Relu(t) y = QuantizeLinear(r, S, Z)"
        )
        self.quantised(nodes, (3, 19), "QuantizedAdd")

    def test_pools(self):
        nodes = (
            "p = MaxPool<kernel_shape = [2, 2], pads = [1, 0, 0, 1]>(a) y = QuantizeLinear(p, s, z)"
        )
        self.quantised(nodes, (1, 3, 4, 4), "MaxPool")
        for pool in ("AveragePool<kernel_shape = [2, 2]>", "GlobalAveragePool"):
            nodes = f"""m = MaxPool<kernel_shape = [2, 2]>(a) q = QuantizeLinear(m, s, z)
                        b = DequantizeLinear(q, s, z) p = {pool}(b) y = QuantizeLinear(p, s, z)"""
            self.quantised(nodes, (1, 3, 5, 5), "MaxPool AverageOfBytes Mul Quantize")

    def test_other_scales_are_not_taken_for_the_same(self):
        nodes = "p = Flatten(a) y = QuantizeLinear(p, S, z)"
        x = self.ints(2, 3, 4)
        constants = {"s": float32(0.5), "S": float32(2), "z": uint8(3)}
        model = self.model(f"a = DequantizeLinear(x, s, z) {nodes}", x, "uint8", **constants)
        self.assert_matches(model, x=x)

    def test_ops_that_are_quantised_by_name_become_the_same(self):
        x = self.ints(1, 4, 5, 5)
        constants = self.layer(4, 1, 3, 3) | {"s": float32(0.125), "z": uint8(9), "wz": int8(0)}
        nodes = """c = QLinearConv<group = 4>(x, s, z, w, ws, wz, s, z, b)
                   y = com.microsoft.QLinearAdd(c, s, z, c, s, z, s, z)"""
        self.check(self.model(nodes, x, "uint8", **constants), x, "IntegerConv QuantizedAdd", 0)
