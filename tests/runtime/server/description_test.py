"""What the server says of itself and its models, as tritonclient reads it."""

import numpy as np
import tritonclient.grpc
import tritonclient.http
from google.protobuf import json_format
from replica import Replica, ServerTest, onnx_model, triton_inputs
from tritonclient.grpc import model_config_pb2, service_pb2

CLASSIFIER = """pets (float[n, 1] x) => (string[n] label, seq(map(string, float)) scores) {
    label, raw = ai.onnx.ml.LinearClassifier<
        coefficients=[1.0, -1.0], intercepts=[0.0, 0.0], classlabels_strings=["cat", "dog"]>(x)
    scores = ai.onnx.ml.ZipMap<classlabels_strings=["cat", "dog"]>(raw)
}"""


class DescriptionTest(ServerTest):
    @classmethod
    def setUpClass(cls):
        cls.server = cls.enterClassContext(Replica(models={"broken": "node {"}))
        cls.http = cls.enterClassContext(cls.server.client(tritonclient.http))
        cls.grpc = cls.enterClassContext(cls.server.client(tritonclient.grpc))

    def assert_same(self, over_http, over_grpc):
        self.assertEqual(json_format.ParseDict(over_http, type(over_grpc)()), over_grpc)

    def test_metadata(self):
        self.assert_same(self.http.get_server_metadata(), self.grpc.get_server_metadata())
        metadata = self.grpc.get_model_metadata("total")
        self.assert_same(self.http.get_model_metadata("total"), metadata)
        self.assertEqual(
            [(x.name, x.datatype, x.shape) for x in metadata.inputs][0], ("x", "FP32", [-1])
        )

    def test_config(self):
        config = self.grpc.get_model_config("total").config
        self.assert_same(self.http.get_model_config("total"), config)
        x, (state,) = config.input[0], config.sequence_batching.state
        self.assertEqual((x.name, x.data_type, x.dims), ("x", model_config_pb2.TYPE_FP32, [-1]))
        self.assertEqual((state.input_name, state.output_name), ("before", "after"))
        self.assertEqual(config.sequence_batching.max_sequence_idle_microseconds, 60_000_000)
        self.assertNotIn("sequence_batching", self.http.get_model_config("double"))

    def test_statistics(self):
        for _ in range(3):
            self.http.infer(
                "double", triton_inputs(tritonclient.http, x=np.ones((1, 1), np.float32))
            )
        statistics = self.grpc.get_inference_statistics("double")
        self.assert_same(self.http.get_inference_statistics("double"), statistics)
        (double,) = statistics.model_stats
        self.assertEqual((double.inference_count, double.inference_stats.success.count), (3, 3))
        self.assertGreater(double.inference_stats.success.ns, 0)
        everything = self.grpc.get_inference_statistics()
        self.assert_same(self.http.get_inference_statistics(), everything)
        self.assertIn(double, everything.model_stats)

    def test_repository_index(self):
        index = self.grpc.get_model_repository_index()
        self.assertIsInstance(index, service_pb2.RepositoryIndexResponse)
        self.assert_same({"models": self.http.get_model_repository_index()}, index)
        models = {model.name: model for model in index.models}
        self.assertEqual((models["double"].state, models["broken"].state), ("READY", "UNAVAILABLE"))
        self.assertIn("model.pbtxt", models["broken"].reason)

    def test_classifier_shows_its_labels(self):
        self.server.put_onnx("pets", 1, onnx_model(CLASSIFIER))
        self.server.await_version("pets", 1)
        scores = self.http.get_model_metadata("pets")["outputs"][1]
        self.assertEqual(scores["parameters"], {"labels": ["cat", "dog"]})
