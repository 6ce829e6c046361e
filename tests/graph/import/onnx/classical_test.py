"""ai.onnx.ml and the ops on strings, against ONNX Runtime."""

import numpy as np
import onnx
from harness import OnnxTest, declare, peer
from numpy import float32, int64
from onnx import helper

ML = "ai.onnx.ml"
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
STEPS = float32([-np.inf, -1, 0, 0.5, 1, np.inf])


def one_node(op, x, outputs=1, ml=3, **attributes):
    domain, _, op_type = op.rpartition(".")
    names = [f"y{i}" for i in range(outputs)]
    node = helper.make_node(op_type, ["x"], names, domain=domain, **attributes)
    source = declare("x", x.astype(object) if x.dtype.kind == "U" else x)
    graph = helper.make_graph([node], "g", [source], [onnx.ValueInfoProto(name=n) for n in names])
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid(ML, ml)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


class ClassicalTest(OnnxTest):
    def check(self, op, x, outputs=1, **attributes):
        x = np.asarray(x)
        model = one_node(op, x, outputs, **attributes)
        onnx.save(model, self.path)
        with self.subTest(op=op, transform=attributes.get("post_transform")):
            results = self.run_model({"x": x}, [each.name for each in model.graph.output])
            for got, want in zip(results, peer(model, {"x": x}), strict=True):
                if want.dtype == object:
                    self.assertEqual(np.char.decode(got, "utf-8").tolist(), want.tolist())
                else:
                    np.testing.assert_allclose(got, want, 1e-4, 1e-5, strict=True)

    def rows(self):
        return self.random.choice(np.append(STEPS, float32("nan")), (70, 3))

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
        op = f"{ML}.TreeEnsembleRegressor"
        for tally in ("SUM", "AVERAGE", "MIN", "MAX"):
            # Against the specification, the peer drops the base value of a target without votes.
            trees = self.trees("target", [0, 2]) | {"base_values": [1.0, 0.0, 3.0]}
            self.check(op, self.rows(), n_targets=3, aggregate_function=tally, **trees)
        # The averages stay far from one half, where the peer's float32 probit loses its digits.
        trees = self.trees("target", [0], low=0) | {"aggregate_function": "AVERAGE"}
        self.check(op, self.rows().astype(float), n_targets=1, post_transform="PROBIT", **trees)

    def test_tree_classifiers(self):
        op = f"{ML}.TreeEnsembleClassifier"
        for transform in ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"):
            trees = self.trees("class", [0, 1, 2]) | {"post_transform": transform}
            self.check(op, self.rows(), 2, classlabels_strings=["a", "b", "c"], **trees)
        self.check(op, self.rows(), 2, classlabels_int64s=[0, 1], **self.trees("class", [0], low=0))
        boosted = self.trees("class", [0]) | {"post_transform": "LOGISTIC", "base_values": [0.1]}
        self.check(op, self.rows(), 2, classlabels_int64s=[0, 1], **boosted)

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
        self.check(f"{ML}.TreeEnsemble", self.rows(), ml=5, n_targets=2, **trees)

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
            model = one_node(f"{ML}.TreeEnsembleRegressor", self.rows(), n_targets=1, **trees)
            self.assert_refused(model, {"x": self.rows()}, words)

    def test_linear_models(self):
        x = self.floats(5, 4)
        weights = {"coefficients": self.floats(12).tolist(), "intercepts": self.floats(3).tolist()}
        self.check(f"{ML}.LinearRegressor", x, targets=3, **weights)
        op = f"{ML}.LinearClassifier"
        self.check(op, x, 2, classlabels_ints=[4, 5, 6], post_transform="SOFTMAX", **weights)
        self.check(op, int64([1, 2, 3, 4]), 2, classlabels_strings=["a", "b", "c"], **weights)
        one = {"coefficients": self.floats(4).tolist(), "intercepts": [0.1]}
        self.check(op, x, 2, classlabels_ints=[3, 7], **one)

    def test_scores_stay_a_tensor_after_zip_map(self):
        x = self.floats(2, 2)
        model = one_node(f"{ML}.ZipMap", x, classlabels_int64s=[0, 1])
        scores = helper.make_map_type_proto(7, helper.make_tensor_type_proto(1, []))
        model.graph.output[0].type.CopyFrom(helper.make_sequence_type_proto(scores))
        self.assert_gives(model, {"x": x}, [x])

    def test_numeric_features(self):
        x = float32([[1, -3, 2], [0, 0, 0]])
        for norm in ("MAX", "L1", "L2"):
            self.check(f"{ML}.Normalizer", x, norm=norm)
        self.check(f"{ML}.Scaler", int64(x), offset=[1.0, 2.0, 3.0], scale=[0.5, 1.0, 2.0])
        self.check(f"{ML}.Binarizer", x, threshold=1.0)
        gaps = {"imputed_value_floats": [7.0, 8.0, 9.0], "replaced_value_float": np.nan}
        self.check(f"{ML}.Imputer", self.rows(), **gaps)
        self.check(f"{ML}.Imputer", int64(x), imputed_value_int64s=[5], replaced_value_int64=0)
        for width in (2, 4):
            self.check(f"{ML}.FeatureVectorizer", x, inputdimensions=[width])

    def test_labels(self):
        words = [["b", "?"], ["ü", "b"]]
        encode = f"{ML}.LabelEncoder"
        self.check(encode, words, keys_strings=["ü", "b"], values_int64s=[3, 4])
        self.check(encode, int64([1, 2]), keys_int64s=[2], values_strings=["two"])
        self.check(encode, words, ml=1, classes_strings=["ü", "b"], default_int64=9)
        floats = {"keys_floats": [0.0, np.nan], "values_floats": [1.0, 2.0], "default_float": 5.0}
        self.check(encode, float32([-0.0, -np.nan, 3]), ml=4, **floats)
        self.check(f"{ML}.CategoryMapper", int64([5, 6]), cats_int64s=[5], cats_strings=["v"])
        self.check(f"{ML}.OneHotEncoder", words, cats_strings=["ü", "b"])
        self.check(f"{ML}.OneHotEncoder", float32([4, 1]), cats_int64s=[1, 2, 4], zeros=0)
        strict = one_node(f"{ML}.OneHotEncoder", int64([3]), cats_int64s=[1], zeros=0)
        self.assert_refused(strict, {"x": int64([3])}, "unknown category")

    def test_strings(self):
        lines = [[" a  b c ", ""], ["x,,y", "z"]]
        self.check("StringSplit", lines, 2)
        self.check("StringSplit", lines, 2, maxsplit=1)
        self.check("StringSplit", lines, 2, delimiter=",")
        self.check("RegexFullMatch", lines, pattern="[x-z,]+")
        grams = {"pool_strings": list("ababbaaba"), "ngram_counts": [0, 2, 6], "mode": "TFIDF"}
        grams |= {"ngram_indexes": [0, 1, 2, 3, 4], "weights": [1.0, 2.0, 3.0, 4.0, 5.0]}
        for least in (1, 2):
            lengths = {"min_gram_length": least, "max_gram_length": 3, "max_skip_count": 2}
            self.check("TfIdfVectorizer", [list("abcaaba"), list("bbaccab")], **grams, **lengths)
