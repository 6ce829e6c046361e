"""Drives `sluice serve` on loopback: with tritonclient, with plain HTTP and behind nginx."""

import gzip
import http.client
import json
import math
import os
import re
import shutil
import socket
import subprocess
import tempfile
import threading
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

SLUICE = os.environ.get("SLUICE", "build/sluice")
MODELS = Path("tests/runtime/serving/models")
HOST = "127.0.0.1"
LIMIT = 1 << 20


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)
    return value


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def call(port, path, body=None, headers=None, method=None):
    """The status and the body, parsed if it is JSON."""
    connection = http.client.HTTPConnection(HOST, port, timeout=60)
    try:
        payload = json.dumps(body) if isinstance(body, dict) else body
        connection.request(
            method or ("GET" if body is None else "POST"), path, payload, headers or {}
        )
        response = connection.getresponse()
        text = response.read().decode()
        is_json = response.getheader("Content-Type") == "application/json"
        return response.status, json.loads(text) if is_json else text
    finally:
        connection.close()


class Replica:
    """A server on a repository of its own."""

    def __init__(self, *flags):
        self.root = Path(tempfile.mkdtemp())
        for name in ("countdown", "double", "echo", "weights"):
            self.put(name, 1, (MODELS / f"{name}.pbtxt").read_text())
        shutil.copytree(MODELS / "column", self.root / "column" / "1")
        self.log = self.root / "log"
        with self.log.open("w") as log:
            command = [SLUICE, "serve", self.root, "--port=0", "--poll-ms=10", *flags]
            self.process = subprocess.Popen(command, stderr=log)
        pattern = re.compile(r"listening on http://127\.0\.0\.1:(\d+)\n")
        self.port = int(wait_until(lambda: pattern.search(self.log.read_text()))[1])

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.wait()
        shutil.rmtree(self.root)

    def put(self, name, version, text):
        folder = self.root / name / str(version)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "model.pbtxt").write_text(text)

    def metric(self, series):
        found = re.search(rf"^{re.escape(series)} (\S+)$", call(self.port, "/metrics")[1], re.M)
        return found and float(found[1])


class ProtocolTest(unittest.TestCase):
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

    def assert_refused(self, answer, status, cause):
        self.assertEqual(answer[0], status, answer)
        self.assertIn(cause, answer[1]["error"])

    def test_triton_reads_health_and_metadata(self):
        self.assertTrue(self.client.is_server_live() and self.client.is_server_ready())
        self.assertTrue(self.client.is_model_ready("double", "1"))
        self.assertFalse(self.client.is_model_ready("double", "2"))
        self.assertFalse(self.client.is_model_ready("absent"))
        self.assertEqual(self.client.get_server_metadata()["extensions"], ["binary_tensor_data"])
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
            ("[]", "JSON object"),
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


class LifecycleTest(unittest.TestCase):
    def test_broken_version_is_reported_and_served_once_mended(self):
        server = self.enterContext(Replica())

        def states():
            versions = call(server.port, "/v1/models/weights")[1]["model_version_status"]
            return {version["version"]: version["state"] for version in versions}

        text = (MODELS / "weights.pbtxt").read_text().replace("float_val: 1.0", "float_val: 2")
        server.put("weights", 2, text[:-10])
        wait_until(lambda: states() == {"2": "END", "1": "AVAILABLE"})
        self.assertIn("weights, version 2: not loaded", server.log.read_text())
        server.put("weights", 2, text)
        wait_until(lambda: states() == {"2": "AVAILABLE"})
        answer = call(server.port, "/v1/models/weights:predict", {"inputs": [0]})
        self.assertEqual(answer[1]["outputs"]["y"], [2])

    def test_port_in_use_is_an_error(self):
        server = self.enterContext(Replica())
        command = [SLUICE, "serve", server.root, f"--port={server.port}"]
        second = subprocess.run(command, capture_output=True, text=True, timeout=60)
        self.assertEqual(second.returncode, 1)
        self.assertIn("cannot listen", second.stderr)

    def test_overload_is_refused_and_sigterm_waits_for_the_rest(self):
        server = self.enterContext(Replica("--workers=1", "--max-queue=1", "--timeout-ms=3000"))
        pool = self.enterContext(ThreadPoolExecutor())

        def count(n):
            return call(server.port, "/v1/models/countdown:predict", {"inputs": [n]})

        endless = pool.submit(count, -1)
        wait_until(lambda: server.metric('sluice_requests_per_run_count{model="countdown"}'))
        time.sleep(1)  # so that the next request has a second left when the first expires
        queued = pool.submit(count, 3)
        wait_until(lambda: server.metric('sluice_queued_requests{model="countdown"}'))
        self.assertEqual(count(1)[0], 429)

        server.process.terminate()
        wait_until(lambda: not accepts(server.port))
        self.assertEqual(queued.result(), (200, {"outputs": [3]}))
        self.assertEqual(endless.result()[0], 504)
        self.assertEqual(server.process.wait(60), 0)

    def start_nginx(self, replicas):
        """With the configuration that the manual gives."""
        with socket.create_server((HOST, 0)) as free:
            port = free.getsockname()[1]
        site = Path("docs/examples/deploy/nginx.conf").read_text()
        ports = {"8000": port, "8001": replicas[0].port, "8002": replicas[1].port}
        site = re.sub(r"\b800[012]\b", lambda found: str(ports[found[0]]), site)
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        paths = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
        (folder / "nginx.conf").write_text(
            "daemon off; master_process off; pid pid; error_log errors; events {}"
            f"http {{ access_log off; {paths}\n{site}}}"
        )
        program = shutil.which("nginx") or "/usr/sbin/nginx"
        nginx = subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "errors"])
        self.addCleanup(nginx.wait)
        self.addCleanup(nginx.kill)
        wait_until(lambda: accepts(port))
        return port, folder / "errors"

    def test_stopping_one_of_two_replicas_behind_nginx_loses_no_request(self):
        replicas = [self.enterContext(Replica()) for _ in range(2)]
        port, errors = self.start_nginx(replicas)
        done = threading.Event()

        def client(n):
            end = time.monotonic() + 120
            while not done.is_set() and time.monotonic() < end:
                answer = call(port, "/v1/models/countdown:predict", {"inputs": [n]})
                self.assertEqual(answer, (200, {"outputs": [n]}))

        def served(replica):
            return replica.metric('sluice_requests_total{model="countdown",outcome="succeeded"}')

        with ThreadPoolExecutor(8) as pool:
            clients = [pool.submit(client, 100_000 + i) for i in range(8)]
            try:
                wait_until(lambda: min(map(served, replicas)) >= 50)
                replicas[0].process.terminate()
                self.assertEqual(replicas[0].process.wait(60), 0)
                target = served(replicas[1]) + 50
                wait_until(lambda: served(replicas[1]) >= target)
            finally:
                done.set()
        for finished in clients:
            finished.result()
        # nginx would retry a request that a replica dropped, but not without saying so.
        self.assertIn("Connection refused", errors.read_text())
        self.assertNotIn("prematurely closed", errors.read_text())


if __name__ == "__main__":
    unittest.main()
