"""TensorFlow Serving's classify and regress, on a model that TensorFlow saved."""

import tensorflow.compat.v1 as tf
from replica import Replica, ServerTest, call


def save_estimator(folder):
    with tf.Graph().as_default(), tf.Session() as session:
        examples = tf.placeholder(tf.string, [None], "examples")
        features = tf.parse_example(
            examples,
            {
                "size": tf.FixedLenFeature([2], tf.float32),
                "count": tf.FixedLenFeature([], tf.int64, 1),
                "name": tf.FixedLenFeature([], tf.string, "none"),
            },
        )
        scores = features["size"] * tf.cast(features["count"], tf.float32)[:, None]
        classes = tf.stack([features["name"], features["name"] + "!"], 1)
        saved = tf.saved_model
        signatures = {
            "serving_default": saved.classification_signature_def(examples, classes, scores),
            "unlabelled": saved.classification_signature_def(examples, None, scores),
            "value": saved.regression_signature_def(examples, scores[:, :1]),
        }
        builder = saved.Builder(str(folder))
        builder.add_meta_graph_and_variables(session, ["serve"], signatures)
        builder.save()


class ExampleTest(ServerTest):
    @classmethod
    def setUpClass(cls):
        cls.server = cls.enterClassContext(Replica())
        save_estimator(cls.server.root / ".new" / "1")
        (cls.server.root / ".new").rename(cls.server.root / "estimator")
        cls.server.await_version("estimator", 1)

    def send(self, verb, **body):
        return call(self.server.port, f"/v1/models/estimator:{verb}", body)

    def test_classify(self):
        examples = [{"size": [1, 2.5], "name": {"b64": "YQ=="}}, {"size": [3.0, 4.0]}]
        want = [[["a", 2], ["a!", 5]], [["none", 6], ["none!", 8]]]
        answer = self.send("classify", examples=examples, context={"count": 2})
        self.assertEqual(answer, (200, {"results": want}))
        answer = self.send("classify", examples=examples[1:], signature_name="unlabelled")
        self.assertEqual(answer, (200, {"results": [[["", 3], ["", 4]]]}))

    def test_regress(self):
        examples = [{"size": [1.5, 0], "count": [4]}, {"size": [3.0, 0], "count": False}]
        answer = self.send("regress", examples=examples, signature_name="value")
        self.assertEqual(answer, (200, {"results": [6, 0]}))

    def test_bad_examples_get_the_cause(self):
        for body, cause in [
            ({"examples": []}, "empty"),
            ({"examples": [1]}, "object"),
            ({"examples": [{"size": [[1.0]]}]}, "feature 'size'"),
            ({"examples": [{"size": [1.0, "a"]}]}, "feature 'size'"),
            ({"examples": [{}]}, "size"),
            ({"examples": [{"count": 1}], "context": {"count": 1}}, "in the context"),
            ({"examples": [{}], "signature_name": "value"}, "'classes' or 'scores'"),
        ]:
            self.assert_refused(self.send("classify", **body), 400, cause)

    def test_metadata_gives_the_method_and_the_tensors(self):
        metadata = call(self.server.port, "/v1/models/estimator/metadata")[1]["metadata"]
        value = metadata["signature_def"]["signature_def"]["value"]
        self.assertEqual(value["method_name"], "tensorflow/serving/regress")
        self.assertEqual(value["inputs"]["inputs"]["name"], "examples:0")
