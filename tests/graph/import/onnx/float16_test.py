"""Where float16 is rounded. The square of 300 is beyond it, and so shows every rounding."""

import numpy as np
from harness import OnnxTest, parse

X = np.float16([300, 1.001, 0.1])
SQUARES = X.astype(np.float32) ** 2
with np.errstate(over="ignore"):
    ROUNDED = SQUARES.astype(np.float16)


class Float16Test(OnnxTest):
    def check(self, body, want, inputs="float16[3] x", **feeds):
        dtype = "float16" if want.dtype == np.float16 else "float"
        model = parse(f"g ({inputs}) => ({dtype}[3] y) {{ s = Mul(x, x) {body} }}")
        self.assert_gives(model, {"x": X, **feeds}, [want], tolerance=0)

    def test_nothing_is_rounded_between_ops(self):
        self.check("y = Sqrt(s)", X)
        self.check("a = Transpose(s) b = Concat<axis = 0>(a) y = Sqrt(b)", X)
        self.check("y = Cast<to = 1>(s)", SQUARES)

    def test_nor_in_branches_and_loops(self):
        self.check(
            """r = If(c) <then_branch = t () => (float16[3] a) { a = Identity(s) },
                          else_branch = e () => (float16[3] b) { b = Identity(x) }>
               y = Sqrt(r)""",
            X,
            "float16[3] x, bool c",
            c=np.True_,
        )
        self.check(
            """r = Loop(n, , x) <body = b (int64 i, bool c, float16[3] v)
                                         => (bool d, float16[3] w) {
                   d = Identity(c) w = Mul(v, x)
               }>
               y = Div(r, s)""",
            X,
            "float16[3] x, int64 n",
            n=np.int64(2),
        )

    def test_outputs_casts_and_sequences_round(self):
        self.check("y = Identity(s)", ROUNDED)
        self.check(
            "w = Cast<to = 1>(s) h = Cast<to = 10>(w) y = Cast<to = 1>(h)", np.float32(ROUNDED)
        )
        self.check(
            "q = SequenceConstruct(s) h = ConcatFromSequence<axis = 0>(q) y = Cast<to = 1>(h)",
            np.float32(ROUNDED),
        )

    def test_an_attribute_keeps_its_precision(self):
        model = parse("g (float16[1,1] x) => (float16[1,1] y) { y = Gemm<alpha = 1e-9>(x, x) }")
        self.assert_matches(model, x=np.float16([[30000]]))

    def test_a_fed_value_of_undeclared_dtype(self):
        model = parse(
            "g (float16[3] in) => (float16[3] y) { x = Neg(in) s = Mul(x, x) y = Sqrt(s) }"
        )
        self.assert_gives(model, {"x": X}, [X], tolerance=0)

    def test_mixing_it_with_float32_is_refused(self):
        model = parse("g (float16[3] x, float[3] z) => (float[3] y) { s = Neg(x) y = Add(s, z) }")
        self.assert_refused(model, {"x": X, "z": SQUARES}, "cannot mix float16 and float32")
