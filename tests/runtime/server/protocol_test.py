"""The HTTP routes, with tritonclient and with plain requests."""

import gzip
import http.client
import json
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import tritonclient.http as triton
from replica import HOST, Replica, ServerTest, call
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

LIMIT = 1 << 20


class ProtocolTest(ServerTest):
    @classmethod
    def setUpClass(cls):
        flags = [f"--max-request-size={LIMIT}", "--batch", "double=8", "--batch", "weights=2"]
        cls.server = cls.enterClassContext(Replica(*flags))
        cls.port = cls.server.port
        cls.client = cls.enterClassContext(triton.InferenceServerClient(f"{HOST}:{cls.port}"))

    def infer(self, model, arrays, binary=True, **options):
        inputs = [
            triton.InferInput(
                name, array.shape, np_to_triton_dtype(array.dtype)
            ).set_data_from_numpy(array, binary or array.dtype == np.float16)
            for name, array in arrays.items()
        ]
        return self.client.infer(model, inputs, **options)

    def test_triton_reads_health_and_metadata(self):
        self.assertTrue(self.client.is_server_live() and self.client.is_server_ready())
        self.assertTrue(self.client.is_model_ready("double", "1"))
        self.assertFalse(self.client.is_model_ready("double", "2"))
        self.assertFalse(self.client.is_model_ready("absent"))
        self.assertIn("binary_tensor_data", self.client.get_server_metadata()["extensions"])
        metadata = self.client.get_model_metadata("double")
        self.assertEqual(metadata["versions"], ["1"])
        self.assertEqual(metadata["inputs"], [{"name": "x", "datatype": "FP32", "shape": [-1, -1]}])

    def test_triton_round_trips_in_json_and_binary(self):
        arrays = {
            "count": np.array([-(2**63), 2**63 - 1]),
            "flag": np.array([True, False, True]),
            "half": np.array([0.1, np.inf], np.float16),
            "text": np.array([b'"\\\n', "水".encode(), b""], object),
            "blob": np.array([], object),
        }
        names = [name + ("_bytes" if name == "blob" else "_out") for name in arrays]
        for binary in (False, True):
            outputs = [triton.InferRequestedOutput(name, binary) for name in names]
            result = self.infer("echo", arrays, binary, outputs=outputs, request_id='a"b')
            self.assertEqual(result.get_response()["id"], 'a"b')
            for name, want in zip(names, arrays.values(), strict=True):
                got = result.as_numpy(name)
                self.assertEqual(got.dtype, want.dtype)
                got = [item.encode() if isinstance(item, str) else item for item in got]
                self.assertEqual(got, list(want))

    def test_triton_sends_large_compressed_tensors(self):
        x = np.random.default_rng(0).random((300, 500), np.float32)
        for algorithm in (None, "gzip", "deflate"):
            result = self.infer("double", {"x": x}, request_compression_algorithm=algorithm)
            np.testing.assert_array_equal(result.as_numpy("y"), 2 * x, strict=True)

    def test_triton_timeout_stops_an_endless_loop(self):
        with self.assertRaises(InferenceServerException) as caught:
            self.infer("countdown", {"n": np.array([-1])}, timeout=20_000)
        self.assertEqual(caught.exception.status(), "504")

    def test_bad_inference_requests_get_the_cause(self):
        good = {"name": "x", "datatype": "FP32", "shape": [1, 2], "data": [[1, 2]]}
        self.assertEqual(call(self.port, "/v2/models/double/infer", {"inputs": [good]})[0], 200)
        for body, cause in [
            ("{", "not JSON"),
            (b'{"\xff', "not JSON"),
            ('{"inputs": [NInf]}', "not JSON"),
            ('{"id": "\\udc00"}', "not JSON"),
            ("{}\0{}", "not JSON"),
            ("[]", "JSON object"),
            ({"inputs": [{}] * 10_001}, "10000 tensors"),
            ({str(i): i for i in range(10_001)}, "10000 members"),
            ({"inputs": [good | {"shape": [1] * 17}]}, "16 dimensions"),
            ({"inputs": [good | {"data": [[1, 2], []]}]}, "differ in length"),
            ({"inputs": [good | {"data": [1, [2]]}]}, "differ in length"),
            ({"inputs": [good | {"data": [1, {"a": [2]}]}]}, '{"a": [2]} is not'),
            ({"inputs": [good], "parameters": {"classification": 1}}, "not supported"),
            ('{"inputs":' + "[" * 100_000, "nested"),
            ({}, "'inputs' is missing"),
            ({"inputs": 1}, "array"),
            ({"inputs": [1]}, "'name' is missing"),
            ({"inputs": []}, "'x'"),
            ({"inputs": [good, good]}, "twice"),
            ({"inputs": [good | {"name": "y"}]}, "no input 'y'"),
            ({"inputs": [good], "outputs": [{"name": "x"}]}, "no output 'x'"),
            ({"inputs": [good | {"datatype": "FP8"}]}, "FP8"),
            ({"inputs": [good | {"datatype": "INT32"}]}, "int32"),
            ({"inputs": [good | {"datatype": "INT8", "data": [1, 128]}]}, "128 is not"),
            ({"inputs": [good | {"data": [1, "2"]}]}, '"2" is not'),
            ({"inputs": [good | {"data": [[1], [2, 3]]}]}, "differ in length"),
            ({"inputs": [good | {"shape": [2, 1]}]}, "'shape' is [2,1]"),
            ({"inputs": [good | {"shape": [-1, 2]}]}, "input 'x'"),
            ({"inputs": [good | {"shape": [2**62, 2**62]}]}, "input 'x'"),
        ]:
            with self.subTest(cause=cause):
                self.assert_refused(call(self.port, "/v2/models/double/infer", body), 400, cause)

    def test_bad_binary_data_gets_the_cause(self):
        for datatype, size, data, cause in [
            ("FP32", 8, b"\0" * 4, "only 4 bytes"),
            ("FP32", 3, b"\0" * 3, "takes 4 bytes"),
            ("FP32", 4, b"\0" * 5, "belong to no input"),
            ("BYTES", 5, b"\xff\xff\xff\xffa", "are not string"),
            ("BOOL", 1, b"\2", "0 or 1"),
        ]:
            tensor = {"name": "x", "datatype": datatype, "shape": [1, 1]}
            head = json.dumps({"inputs": [tensor | {"parameters": {"binary_data_size": size}}]})
            headers = {"Inference-Header-Content-Length": len(head)}
            answer = call(self.port, "/v2/models/double/infer", head.encode() + data, headers)
            self.assert_refused(answer, 400, cause)
        headers = {"Inference-Header-Content-Length": 3}
        self.assert_refused(call(self.port, "/v2/models/double/infer", "{}", headers), 400, "up to")

    def test_raw_binary_request_takes_its_shape_from_its_length(self):
        x = np.arange(6, dtype=np.float32)
        connection = http.client.HTTPConnection(HOST, self.port)
        self.addCleanup(connection.close)
        length = "Inference-Header-Content-Length"
        connection.request("POST", "/v2/models/double/infer", x.tobytes(), {length: 0})
        response = connection.getresponse()
        result = self.client.parse_response_body(
            response.read(), header_length=int(response.getheader(length))
        )
        np.testing.assert_array_equal(result.as_numpy("y"), [2 * x], strict=True)
        for model, cause in [("double", "not 7"), ("echo", "one input")]:
            answer = call(self.port, f"/v2/models/{model}/infer", b"\0" * 7, {length: 0})
            self.assert_refused(answer, 400, cause)

    def test_json_as_files_are_saved_gives_the_same_answer(self):
        for text in [
            '\ufeff{"instances": [{"x": [1, 2]}, {"x": [3, 4]}]}\r\n',
            '{\r\n\t"instances" : [ {"\\u0078" : [ 1 , 2 ] } ,\r\n {"x":[3e0,4.00]} ] }',
            '{"instances": [[9]], "instances": [[1, 2], [3, 4]]}',
        ]:
            answer = call(self.port, "/v1/models/double:predict", text.encode())
            self.assertEqual(answer, (200, {"predictions": [[2, 4], [6, 8]]}))

    def test_damaged_compression_is_refused(self):
        whole = gzip.compress(b'{"inputs": [[1]]}')
        for body, encoding, status in [
            (whole, "gzip", 200),
            (whole[:-3], "gzip", 400),
            (whole[:-8] + b"\0" * 8, "gzip", 400),
            (whole, "br", 415),
        ]:
            answer = call(
                self.port, "/v1/models/double:predict", body, {"Content-Encoding": encoding}
            )
            self.assertEqual(answer[0], status, answer)

    def test_predict_in_rows_and_columns(self):
        def predict(model, body):
            # The type that `curl -d` sends.
            headers = {"Content-Type": "application/x-www-form-urlencoded"}
            return call(self.port, f"/v1/models/{model}:predict", body, headers)[1]

        self.assertEqual(predict("double", {"instances": [[1], [2]]}), {"predictions": [[2], [4]]})
        named = {"inputs": {"x": [[1] * 9000]}, "signature_name": "serving_default"}
        self.assertEqual(predict("double/versions/1", named), {"outputs": [[2] * 9000]})
        self.assertEqual(predict("weights", {"inputs": [0]}), {"outputs": {"y": [1], "z": [2]}})
        odd = predict("double", {"inputs": [[math.nan, -math.inf, 0.05]]})["outputs"][0]
        self.assertEqual(repr(odd), "[nan, -inf, 0.1]")

        row = {"count": 2**62, "flag": True, "half": 0.5, "text": 'NaN["', "blob": {"b64": "/w=="}}
        want = {name + ("_bytes" if name == "blob" else "_out"): row[name] for name in row}
        self.assertEqual(predict("echo", {"instances": [row] * 2}), {"predictions": [want] * 2})

    def test_predict_takes_what_tensorflow_serving_takes(self):
        path = "/v1/models/column:predict"
        for body, want in [
            ({"instances": [1, 10]}, {"predictions": [2, 30]}),
            ({"inputs": {"x": 1, "trace_id": "a"}}, {"outputs": [2, 3]}),
            ('{"inputs": [Inf, -Inf]}', {"outputs": [math.inf, -math.inf]}),
        ]:
            self.assertEqual(call(self.port, path, body), (200, want))
        self.assert_refused(call(self.port, path, {"inputs": {"xx": 1}}), 400, "no input 'xx'")
        self.assert_refused(call(self.port, path, {"instances": [1, 2, 3]}), 400, "float32[?,1]")

    def test_bad_predictions_get_the_cause(self):
        for model, body, cause in [
            ("double", {}, "either"),
            ("double", {"instances": []}, "not empty"),
            ("double", {"instances": [{"x": [1]}, {"y": [1]}]}, "instance 1"),
            ("double", {"inputs": [[1]], "signature_name": "other"}, "'other'"),
            ("double", {"instances": [{"x": [1]}, {"x": [1, 2]}]}, "differ in length"),
            ("double", {"instances": [{"x": [1] * 9999}, *[{}] * 9999]}, "differ in length"),
            ("double", '{"inputs": [[9e308]]}', "9e308 is not"),
            ("double", {"instances": [1]}, "must be float32[?,?]"),
            ("echo", {"inputs": [1]}, "must be named"),
            ("weights", {"inputs": [1.5]}, "1.5 is not"),
            ("weights", {"inputs": [2**30]}, "picked"),
        ]:
            with self.subTest(cause=cause):
                self.assert_refused(
                    call(self.port, f"/v1/models/{model}:predict", body), 400, cause
                )

    def test_tensorflow_metadata(self):
        metadata = call(self.port, "/v1/models/weights/metadata")[1]
        signature = metadata["metadata"]["signature_def"]["signature_def"]["serving_default"]
        self.assertEqual(metadata["model_spec"]["version"], "1")
        self.assertEqual(signature["inputs"]["ids"]["dtype"], "DT_INT32")
        self.assertEqual(signature["inputs"]["ids"]["tensor_shape"]["dim"][0]["size"], "-1")

    def test_unknown_names_reach_neither_files_nor_metrics(self):
        for path in ["/v2/models/stray", "/v2/models/..%2Fdouble", "/v1/models/stray%22%0A%ff"]:
            self.assert_refused(call(self.port, path), 404, "no model")
        self.assertNotIn("stray", call(self.port, "/metrics")[1])
        self.assert_refused(call(self.port, "/v2/models/double/versions/.."), 400, "number")
        self.assert_refused(call(self.port, "/v2/models/double/infer"), 405, "POST")
        self.assert_refused(call(self.port, "/v2", "{}", method="PUT"), 404, "no route")

    def test_requests_are_limited_in_size(self):
        path, large = "/v1/models/double:predict", b" " * (LIMIT + 1)
        self.assert_refused(call(self.port, path, large), 413, "limit")
        self.assert_refused(call(self.port, path, iter([large[:LIMIT], b" "])), 413, "limit")
        zipped = call(self.port, path, gzip.compress(large), {"Content-Encoding": "gzip"})
        self.assert_refused(zipped, 413, "limit")
        headers = {f"X-{i}": "x" * 1000 for i in range(40)}
        self.assert_refused(call(self.port, "/v2", headers=headers), 431, "headers")
        self.assert_refused(call(self.port, "/" + "x" * 2000), 414, "path")

    def test_concurrent_clients_get_their_own_rows_and_are_counted(self):
        def double(i):
            return call(self.port, "/v1/models/double:predict", {"instances": [[i]]})[1]

        series = [
            'sluice_requests_total{model="double",outcome="succeeded"}',
            'sluice_request_duration_seconds_bucket{model="double",le="+Inf"}',
        ]
        before = [self.server.metric(name) for name in series]
        with ThreadPoolExecutor(32) as pool:
            answers = list(pool.map(double, range(200)))
        self.assertEqual(answers, [{"predictions": [[2 * i]]} for i in range(200)])
        self.assertEqual([self.server.metric(name) - 200 for name in series], before)
