"""Graphs that look like what a rewrite matches, and are not."""

import numpy as np
from harness import OnnxTest, parse
from onnx import numpy_helper


class NearMissTest(OnnxTest):
    def check(self, nodes, x, **constants):
        shape = ",".join(map(str, x.shape))
        model = parse(f"g (float[{shape}] x) => (float[] y) {{ {nodes} }}")
        model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in constants.items())
        self.assert_matches(model, x=x)

    def test_a_product_with_a_vector_has_no_channels(self):
        for nodes in ("p = MatMul(w, x) y = Mul(p, b)", "p = MatMul(w, x) y = Add(p, b)"):
            self.check(nodes, self.floats(5), w=self.floats(2, 3, 5), b=self.floats(3))

    def test_nor_has_a_quantised_one(self):
        self.check(
            """q, s, z = DynamicQuantizeLinear(x) p = MatMulInteger(q, w, z)
               f = Cast<to = 1>(p) y = Mul(f, b)""",
            np.float32([[0, 255], [3, 4], [5, 6]]),
            w=self.ints(2),
            b=self.floats(3),
        )

    def test_a_flat_gate_is_no_hard_swish(self):
        self.check("g = HardSigmoid<alpha = 0.0, beta = 0.3>(x) y = Mul(x, g)", self.floats(4))

    def test_convolutions_of_an_empty_batch_are_no_chain(self):
        self.check(
            "d = Conv<group = 32>(x, w) y = Conv(d, v)",
            self.floats(0, 32, 70, 70),
            w=self.floats(32, 1, 3, 3),
            v=self.floats(4, 32, 1, 1),
        )
