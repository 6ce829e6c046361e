"""A refusal names the op, and the dtype or attribute at fault."""

import numpy as np
from harness import OnnxTest, parse
from onnx import TensorProto


class RefusalTest(OnnxTest):
    def test_element_types_that_sluice_lacks(self):
        for number in range(TensorProto.BFLOAT16 + 1, max(TensorProto.DataType.values()) + 1):
            name = TensorProto.DataType.Name(number).lower()
            self.op_refused(f"(type {name})", "Cast", self.floats(2), opset=29, to=number)

    def test_dtypes_that_an_op_does_not_take(self):
        self.op_refused("int32", "Sin", np.int32([1]))
        self.op_refused("int8", "MatMul", np.int8([1]), np.int8([1]))
        self.op_refused("complex64", "Cast", np.complex64([1]), to=TensorProto.STRING)
        self.op_refused("float32 and int8", "BitCast", self.floats(2), to=TensorProto.INT8)

    def test_a_dtype_refused_in_the_middle_of_a_lowering(self):
        x = np.ones((1, 1, 1, 1), np.int32)
        self.op_refused("int32", "Celu", x)
        self.op_refused("int32", "MeanVarianceNormalization", x)
        model = parse("g (int32[] x) => (float[] y) { s = Sin (x)  t = Neg (s)  y = Celu (t) }")
        self.assert_refused(model, {"x": x}, "Sin", "int32")

    def test_attributes_and_inputs(self):
        x = self.floats(1, 1, 2)
        self.op_refused("training_mode", "Dropout", x, np.float32(0.5), np.True_)
        self.op_refused(
            "training_mode", "BatchNormalization", x, *[x[0, 0, :1]] * 4, training_mode=1
        )
        self.op_refused("images of rank 3", "DeformConv", x, x, x)
        self.op_refused("theta float32[1,1,2]", "AffineGrid", x, np.int64([1, 1, 2]))
        self.op_refused("image_shape int64[4]", "Col2Im", x, *[np.int64([1] * 4)] * 2)
