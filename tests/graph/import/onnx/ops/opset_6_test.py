"""The forms that ops had before opset 7, against NumPy or the same op in a later opset."""

import numpy as np
from harness import OnnxTest, known, peer
from onnx import helper


def as_of(opset, dropped, **added):
    """ONNX Runtime's answer for the node as a later opset spells it."""

    def judge(model, feeds):
        later = type(model).FromString(model.SerializeToString())
        later.opset_import[0].version = opset
        attributes = later.graph.node[0].attribute
        for attribute in [each for each in attributes if each.name in dropped]:
            attributes.remove(attribute)
        attributes.extend(helper.make_attribute(*pair) for pair in added.items())
        return peer(later, feeds)

    return judge


class Opset6Test(OnnxTest):
    def test_broadcasting_from_an_axis(self):
        # All dimensions are equal, so that any alignment would broadcast.
        x = self.floats(3, 3, 3, 3, low=0.5)
        for shape, axis, aligned in (
            ((3,), 0, (3, 1, 1, 1)),
            ((3, 3), 1, (3, 3, 1)),
            ((3, 1), 2, (3, 1)),
            ((3,), -1, (3,)),
            ((3, 3), None, (3, 3)),
            ((), 1, ()),
            ((1, 1), 3, ()),
        ):
            y = self.floats(*shape)
            wanted = known(x - y.reshape(aligned))
            self.op("Sub", x, y, opset=6, broadcast=1, axis=axis, judge=wanted)

    def test_every_op_that_broadcasts(self):
        floats = self.floats(3, 3, low=0.5), self.floats(3, low=0.5)
        bools = [x > 0.75 for x in floats]
        numeric = {"Add": np.add, "Mul": np.multiply, "Div": np.divide, "Pow": np.power}
        numeric |= {"Less": np.less, "Greater": np.greater}
        logical = {"And": np.logical_and, "Or": np.logical_or, "Xor": np.logical_xor}
        for (x, y), functions in ((floats, numeric), (bools, logical | {"Equal": np.equal})):
            for op, function in functions.items():
                self.op(
                    op, x, y, opset=6, broadcast=1, axis=0, judge=known(function(x, y[:, None]))
                )

    def test_later_opsets_have_no_axis(self):
        x = self.floats(3, 3)
        self.op_refused("attribute 'axis'", "Add", x, x[0], opset=7, axis=0)
        self.op_refused("axis -2", "Add", x, x[0], opset=6, broadcast=1, axis=-2)

    def test_slopes_are_for_channels(self):
        for shape, slopes in (((3, 3, 3, 3), (3, 1, 1)), ((3, 3), (3,)), ((3,), (1,))):
            x, slope = self.floats(*shape), self.floats(*slopes)
            wanted = known(np.where(x > 0, x, x * slope))
            self.op("PRelu", x, slope.ravel(), opset=6, judge=wanted)

    def test_is_test(self):
        x, statistics = self.floats(2, 3, 4), [self.floats(3, low=0.1)] * 4
        for op, inputs in (("Dropout", [x]), ("BatchNormalization", [x, *statistics])):
            for is_test in (1, None):
                self.op(op, *inputs, opset=6, is_test=is_test, judge=as_of(7, ["is_test"]))
            self.op_refused("training", op, *inputs, opset=6, is_test=0)

    def test_recurrent_layers(self):
        for op, rows in (("RNN", 2), ("GRU", 6), ("LSTM", 8)):
            inputs = self.floats(4, 2, 3), self.floats(1, rows, 3), self.floats(1, rows, 2)
            judge = as_of(7, ["output_sequence"])
            self.op(op, *inputs, opset=6, hidden_size=2, output_sequence=1, judge=judge)

    def test_upsample(self):
        scales = {"height_scale": 2.0, "width_scale": 3.0}
        for mode, later in (("nearest", "nearest"), ("bilinear", "linear")):
            judge = as_of(7, [*scales, "mode"], scales=[1.0, 1.0, 2.0, 3.0], mode=later)
            self.op("Upsample", self.floats(1, 2, 3, 2), opset=6, mode=mode, judge=judge, **scales)
