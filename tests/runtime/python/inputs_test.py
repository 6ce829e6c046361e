import array
import gc
import resource
import tracemalloc
import unittest

import numpy as np
import sluice
from numpy.testing import assert_array_equal
from support import identity, onnx_bytes

NUMBERS = "? i1 i2 i4 i8 q u1 u2 u4 u8 Q f2 f4 f8 c8 c16".split()


class OnlyDLPack:
    def __init__(self, values):
        self.__dlpack__ = values.__dlpack__
        self.__dlpack_device__ = values.__dlpack_device__


class InputsTest(unittest.TestCase):
    def check(self, dtype, value, expected=None):
        expected = np.array(value if expected is None else expected, dtype)
        model = identity(dtype)
        for runner in (model, sluice.Service(model, workers=1)):
            y = runner.run({"x": value})["y"]
            assert_array_equal(y, expected, strict=True)
            self.assertTrue(y.flags.writeable and y.flags.c_contiguous)

    def refuse(self, dtype, value, message):
        with self.assertRaisesRegex(sluice.InvalidArgumentError, f"input 'x'.*{message}"):
            identity(dtype).run({"x": value})

    def test_every_dtype(self):
        for dtype in NUMBERS:
            with self.subTest(dtype):
                self.check(dtype, np.arange(6).reshape(2, 3).astype(dtype))
                self.check(dtype, [[1, 0], [0, 1]])
                self.check(dtype, 1)

    def test_every_layout(self):
        x = np.arange(24, dtype="f4").reshape(4, 6)
        layouts = {
            "strided": x[::2, ::3],
            "reversed": x[::-1],
            "transposed": x.T,
            "broadcast": np.broadcast_to(x[0], (3, 6)),
            "byte-swapped": x.astype(">f4"),
            "read-only": np.frombuffer(x.tobytes(), "f4"),
            "unaligned": np.frombuffer(b"." + x.tobytes(), "f4", offset=1),
            "0-d": np.array(3, "f4"),
            "0-d byte-swapped": np.array(3, ">f4"),
            "empty": x[:0],
            "subclass": x.view(np.recarray),
            "scalar": np.float32(3),
            "buffer": array.array("f", [1, 2]),
        }
        for name, value in layouts.items():
            with self.subTest(name):
                self.check("f4", value)
        self.check("f4", OnlyDLPack(x.T), x.T)

    def test_plain_values_take_the_declared_dtype(self):
        self.check("f4", [0.1, 2, float("nan"), float("-inf")])
        self.check("f4", np.float64(0.1))
        self.check("f4", 2**100)
        self.check("f4", [[], []])
        self.check("i4", (2.0, True))
        self.check("i4", range(3))
        self.check("i4", [])
        self.check("i8", [2**60 + 1, 1.0], [2**60 + 1, 1])
        self.check("u8", [2**64 - 1, 0])
        self.check("c8", [1 + 0.1j, 2])
        self.check("f4", [np.ones(2), np.zeros(2)])

    def test_no_value_is_lost(self):
        self.refuse("i4", [1, 1.5], "int32 cannot hold 1.5")
        self.refuse("i4", 2**31, "2147483648")
        self.refuse("u1", [-1], "-1")
        self.refuse("u1", np.int64(256), "256")
        self.refuse("i8", float("nan"), "NaN")
        self.refuse("?", [0, 2], "bool cannot hold 2")
        self.refuse("f4", 2**24 + 1, "float32 cannot hold 16777217")
        self.refuse("f2", [1e6], "float16 cannot hold 1000000")
        self.refuse("f4", 1j, "complex")
        self.refuse("f4", ["1"], "str")
        self.refuse("f4", [1.0, None], "None")
        self.refuse("f4", None, "None")
        self.refuse("f4", [[1], [2, 3]], "inhomogeneous")
        self.refuse("f4", np.ma.array([1, 2], "f4", mask=[0, 1]), "masked")

    def test_an_array_is_never_cast(self):
        self.refuse("f4", np.ones(2), "float32.*float64")
        self.refuse("f4", np.ones(4)[::2], "float32.*float64")
        self.refuse("i8", OnlyDLPack(np.ones(2, "i4")), "int64.*int32")
        self.refuse("i8", np.zeros(2, "M8[s]"), "datetime64")
        self.refuse("f4", np.ones([1] * 17, "f4"), "17 dimensions")

    def test_strings(self):
        words = [["", "naïve"], ["a\0b", "日本"]]
        encoded = [[word.encode() for word in row] for row in words]
        for dtype in ("U", ">U5", object, np.dtypes.StringDType()):
            self.check(object, np.array(words, dtype), words)
        self.check(object, np.array(encoded), words)
        self.check(object, np.array(words, object).T)
        self.check(object, encoded, words)
        self.check(object, words)
        self.check(object, "ends with zero\0")
        self.check(object, [])
        self.refuse(object, ["a", 1], "int")
        self.refuse(object, "\ud800", "not text")

    def test_bytes_that_are_no_text_survive(self):
        model = identity(object)
        once = model.run({"x": b"\xff\xfe"})["y"]
        twice = model.run({"x": once})["y"]
        self.assertEqual(twice.item().encode(errors="surrogateescape"), b"\xff\xfe")

    def test_python_copies_no_contiguous_array(self):
        model, x = identity("f4"), np.ones(1 << 20, "f4")
        for runner in (model, sluice.Service(model, workers=1)):
            for value in (x, OnlyDLPack(x)):
                runner.run({"x": value})
                tracemalloc.start()  # NumPy reports its memory to it
                runner.run({"x": value})
                _, peak = tracemalloc.get_traced_memory()
                tracemalloc.stop()
                self.assertLess(peak, x.nbytes // 10)

    def test_an_output_owns_its_memory(self):
        model, x = identity("f4"), np.ones(1000, "f4")
        first, second = model.run({"x": x})["y"], model.run({"x": x})["y"]
        first += 1
        x += 2
        del model
        gc.collect()
        self.assertEqual((set(first), set(second), set(x)), ({2}, {1}, {3}))

    def test_outputs_are_freed(self):
        model = sluice.load(onnx_bytes("g (float[N] x) => (float[N] y) { y = Neg(x) }"))
        x = np.ones(1 << 20, "f4")

        def resident():
            with open("/proc/self/statm") as file:
                return int(file.read().split()[1]) * resource.getpagesize()

        for runner in (model, sluice.Service(model, workers=1)):
            before = resident()
            for _ in range(100):
                runner.run({"x": x})
            self.assertLess(resident() - before, 25 * x.nbytes)
