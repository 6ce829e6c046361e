"""Matrix products and recurrent layers, against ONNX Runtime."""

import itertools

import numpy as np
from harness import OnnxTest, parse
from numpy import int8, int32, int64


class MatMulTest(OnnxTest):
    def test_products_and_activations(self):
        f = self.floats
        self.op("com.microsoft.FusedGemm", f(2, 3), f(4, 3), f(4), transB=1, activation="Relu")
        self.op("com.microsoft.FusedMatMul", f(2, 3, 4), f(2, 3, 5), transA=1, alpha=0.5)

    def test_integers_scaled_by_a_fraction_are_refused(self):
        model = parse("g (int64[2, 2] x) => (int64[] y) { y = Gemm <alpha = 0.5> (x, x) }")
        self.assert_refused(
            model, {"x": int64([[1, 2], [3, 4]])}, "Gemm (int64 with a fraction for alpha or beta)"
        )

    def test_linear_models(self):
        x = self.floats(5, 4)
        weights = {"coefficients": self.floats(12).tolist(), "intercepts": self.floats(3).tolist()}
        self.feature_op("ai.onnx.ml.LinearRegressor", x, targets=3, **weights)
        op = "ai.onnx.ml.LinearClassifier"
        self.feature_op(op, x, 2, classlabels_ints=[4, 5, 6], post_transform="SOFTMAX", **weights)
        self.feature_op(op, int64([1, 2, 3, 4]), 2, classlabels_strings=["a", "b", "c"], **weights)
        one = {"coefficients": self.floats(4).tolist(), "intercepts": [0.1]}
        self.feature_op(op, x, 2, classlabels_ints=[3, 7], **one)


class RecurrentTest(OnnxTest):
    def layer(self, op, gates, direction, lengths=None, peepholes=False, **attributes):
        ways = 2 if direction == "bidirectional" else 1
        inputs = [
            self.floats(5, 3, 6),
            self.floats(ways, gates * 4, 6),
            self.floats(ways, gates * 4, 4),
            self.floats(ways, gates * 8),
            lengths,
            self.floats(ways, 3, 4),
        ]
        if op == "LSTM":
            inputs += [self.floats(ways, 3, 4), self.floats(ways, 12) if peepholes else None]
        outputs = (0, 1, 2) if op == "LSTM" else (0, 1)
        self.op(op, *inputs, outputs=outputs, hidden_size=4, direction=direction, **attributes)

    def test_every_direction_with_and_without_lengths(self):
        directions = ("forward", "reverse", "bidirectional")
        for direction, lengths in itertools.product(directions, (None, int32([5, 2, 0]))):
            self.layer("RNN", 1, direction, lengths)
            self.layer("GRU", 3, direction, lengths)
            self.layer("GRU", 3, direction, lengths, linear_before_reset=1)
            self.layer("LSTM", 4, direction, lengths)

    def test_options(self):
        self.layer("LSTM", 4, "forward", peepholes=True)
        self.layer("LSTM", 4, "forward", input_forget=1)
        self.layer("LSTM", 4, "forward", clip=0.5)
        self.layer("GRU", 3, "forward", clip=0.5, linear_before_reset=1)
        self.layer(
            "GRU",
            3,
            "bidirectional",
            activations=["HardSigmoid", "Softsign", "Sigmoid", "LeakyRelu"],
            activation_alpha=[0.3, 0.1],
            activation_beta=[0.4],
        )

    def test_quantised_weights(self):
        w, r = self.ints(2, 6, 16, dtype=int8), self.ints(2, 4, 16, dtype=int8)
        for shape in ((2,), (2, 16)):
            scales = (self.floats(*shape, low=0.005, high=0.01), np.zeros(shape, int8))
            inputs = (self.floats(5, 3, 6), w, r, self.floats(2, 32), *[None] * 4, *scales * 2)
            attributes = {"hidden_size": 4, "direction": "bidirectional"}
            self.op("com.microsoft.DynamicQuantizeLSTM", *inputs, outputs=(0, 1, 2), **attributes)

    def test_widths_on_both_sides_of_a_vector(self):
        for units, batch in ((16, 1), (37, 2)):
            for op, gates, options in (("LSTM", 4, {}), ("GRU", 3, {"linear_before_reset": 1})):
                weights = (self.floats(1, gates * units, 3), self.floats(1, gates * units, units))
                self.op(op, self.floats(3, batch, 3), *weights, hidden_size=units, **options)

    def test_last_state_alone(self):
        x, w, r = self.floats(4, 1, 3), self.floats(1, 8, 3), self.floats(1, 8, 2)
        self.op("LSTM", x, w, r, outputs=(2,), hidden_size=2)

    def test_no_steps_leave_no_state(self):
        f = self.floats
        inputs = (f(0, 1, 2), f(1, 4, 2), f(1, 4, 1), None, None, f(1, 1, 1), f(1, 1, 1))
        # ONNX Runtime leaves the last cell state uninitialised.
        self.op("LSTM", *inputs, outputs=(0, 1), hidden_size=1)
