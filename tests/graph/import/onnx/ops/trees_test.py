"""Tree ensembles, against ONNX Runtime."""

import numpy as np
import onnx
from harness import STEPS, OnnxTest, one_node
from numpy import float32

MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]


class ForestTest(OnnxTest):
    def trees(self, prefix, targets, low=-1.0):
        """Eleven trees of seven nodes, with every mode, and a vote for each target in each leaf."""
        nodes = [(tree, node) for tree in range(11) for node in range(7)]
        votes = [(tree, node, t) for tree, node in nodes if node > 2 for t in targets]
        return {
            "nodes_treeids": [tree for tree, _ in nodes],
            "nodes_nodeids": [node for _, node in nodes],
            "nodes_modes": [MODES[(t + n) % 6] if n < 3 else "LEAF" for t, n in nodes],
            "nodes_featureids": self.random.integers(0, 3, len(nodes)).tolist(),
            "nodes_values": self.random.choice(STEPS, len(nodes)).tolist(),
            "nodes_missing_value_tracks_true": self.random.integers(0, 2, len(nodes)).tolist(),
            "nodes_truenodeids": [2 * n + 1 if n < 3 else 0 for _, n in nodes],
            "nodes_falsenodeids": [2 * n + 2 if n < 3 else 0 for _, n in nodes],
            f"{prefix}_treeids": [vote[0] for vote in votes],
            f"{prefix}_nodeids": [vote[1] for vote in votes],
            f"{prefix}_ids": [vote[2] for vote in votes],
            f"{prefix}_weights": (self.floats(len(votes), low=low) / 11).tolist(),
        }

    def test_tree_regressors(self):
        op = "ai.onnx.ml.TreeEnsembleRegressor"
        for tally in ("SUM", "AVERAGE", "MIN", "MAX"):
            # Against the specification, the peer drops the base value of a target without votes.
            trees = self.trees("target", [0, 2]) | {"base_values": [1.0, 0.0, 3.0]}
            self.feature_op(op, self.edge_rows(), n_targets=3, aggregate_function=tally, **trees)
        # The averages stay far from one half, where the peer's float32 probit loses its digits.
        trees = self.trees("target", [0], low=0) | {"aggregate_function": "AVERAGE"}
        self.feature_op(
            op, self.edge_rows().astype(float), n_targets=1, post_transform="PROBIT", **trees
        )

    def test_tree_classifiers(self):
        op = "ai.onnx.ml.TreeEnsembleClassifier"
        for transform in ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"):
            trees = self.trees("class", [0, 1, 2]) | {"post_transform": transform}
            self.feature_op(op, self.edge_rows(), 2, classlabels_strings=["a", "b", "c"], **trees)
        self.feature_op(
            op, self.edge_rows(), 2, classlabels_int64s=[0, 1], **self.trees("class", [0], low=0)
        )
        boosted = self.trees("class", [0]) | {"post_transform": "LOGISTIC", "base_values": [0.1]}
        self.feature_op(op, self.edge_rows(), 2, classlabels_int64s=[0, 1], **boosted)

    def test_trees_with_sets(self):
        tensor = onnx.numpy_helper.from_array
        trees = {
            "tree_roots": [0],
            "nodes_modes": tensor(np.uint8([6, 0, 6])),
            "nodes_featureids": [0, 1, 2],
            "nodes_splits": tensor(float32([0, 0.5, 0])),
            "membership_values": tensor(float32([1, -1, np.nan, 0.5, np.nan])),
            "nodes_truenodeids": [1, 0, 2],
            "nodes_trueleafs": [0, 1, 1],
            "nodes_falsenodeids": [2, 1, 3],
            "nodes_falseleafs": [0, 1, 1],
            "leaf_targetids": [0, 1, 0, 1],
            "leaf_weights": tensor(float32([1, 2, 3, 4])),
        }
        self.feature_op("ai.onnx.ml.TreeEnsemble", self.edge_rows(), ml=5, n_targets=2, **trees)

    def test_broken_trees_are_refused(self):
        faults = (
            ("nodes_truenodeids", 0, "cycle"),
            ("nodes_truenodeids", 9, "no node 9"),
            ("nodes_featureids", 3, "read 4 features"),
            ("target_ids", 1, "no target 1"),
        )
        for name, value, words in faults:
            trees = self.trees("target", [0])
            trees[name][0] = value
            model = one_node(
                "ai.onnx.ml.TreeEnsembleRegressor", self.edge_rows(), n_targets=1, **trees
            )
            self.assert_refused(model, {"x": self.edge_rows()}, words)
