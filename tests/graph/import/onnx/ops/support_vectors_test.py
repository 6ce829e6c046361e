"""What tests/differential/onnx_classic.py cannot ask ONNX Runtime about support vector machines."""

import numpy as np
from harness import OnnxTest, one_node, peer
from numpy import float32, int64

CLASSIFIER, REGRESSOR = "ai.onnx.ml.SVMClassifier", "ai.onnx.ml.SVMRegressor"
POINTS = {
    "kernel_type": "RBF",
    "kernel_params": [0.5, 0.0, 3.0],
    "support_vectors": [0.0, 1.0, 1.0, 0.0],
    "coefficients": [1.0, -1.0],
    "rho": [0.1],
}
TWO_CLASSES = POINTS | {"vectors_per_class": [1, 1], "classlabels_ints": [4, 7]}


def logistic(x):
    return 1 / (1 + np.exp(-x))


class SupportVectorTest(OnnxTest):
    def test_one_score_is_transformed_too(self):
        feeds = {"x": self.floats(5, 2)}
        for op, outputs, machine in (
            (REGRESSOR, 1, POINTS | {"n_supports": 2}),
            (CLASSIFIER, 2, TWO_CLASSES),
        ):
            *label, scores = peer(one_node(op, feeds["x"], outputs, **machine), feeds)
            model = one_node(op, feeds["x"], outputs, post_transform="LOGISTIC", **machine)
            self.assert_gives(model, feeds, [*label, logistic(scores)])

    def test_two_linear_classes_go_by_the_higher_score(self):
        x = float32([[3, 1], [1, 3]])
        machine = {"coefficients": [1.0, 0.0, 0.0, 1.0], "rho": [0.5], "classlabels_ints": [4, 7]}
        self.assert_gives(one_node(CLASSIFIER, x, 2, **machine), {"x": x}, [int64([4, 7]), x + 0.5])

    def test_a_regressor_takes_other_numbers(self):
        x, machine = int64([[1, 2], [0, -1]]), POINTS | {"n_supports": 2}
        wanted = peer(one_node(REGRESSOR, float32(x), **machine), {"x": float32(x)})
        for dtype in (np.float64, np.int32, int64):
            self.assert_gives(one_node(REGRESSOR, dtype(x), **machine), {"x": dtype(x)}, wanted)

    def test_no_rows(self):
        x = self.floats(0, 2)
        model = one_node(CLASSIFIER, x, 2, prob_a=[1.0], prob_b=[0.0], **TWO_CLASSES)
        self.assert_gives(model, {"x": x}, [int64([]), x])

    def test_points_far_from_the_origin_keep_their_distances(self):
        far = POINTS | {"support_vectors": [9000.0, 9001.0, 9001.0, 9000.0], "n_supports": 2}
        self.feature_op(REGRESSOR, self.floats(5, 2) + 9000, **far)

    def test_broken_machines_are_refused(self):
        x = self.floats(1, 2)
        for fault, words in (
            ({"support_vectors": [1.0] * 5}, "'support_vectors'"),
            ({"support_vectors": [1.0] * 6}, "2 features, not 3"),
            ({"coefficients": [1.0]}, "coefficients"),
            ({"vectors_per_class": [3, -1]}, "-1 vectors"),
            ({"vectors_per_class": [2]}, "2 labels"),
            ({"vectors_per_class": [2], "classlabels_ints": [4]}, "classes"),
            ({"prob_a": [1.0]}, "'prob_b'"),
            ({"rho": None}, "'rho'"),
            ({"kernel_type": "CUBIC"}, "CUBIC"),
        ):
            with self.subTest(**fault):
                model = one_node(CLASSIFIER, x, 2, **TWO_CLASSES | fault)
                self.assert_refused(model, {"x": x}, "SVMClassifier", words)
