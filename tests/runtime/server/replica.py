"""Starts `sluice serve` on loopback, and talks to it."""

import http.client
import json
import os
import re
import shutil
import socket
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

import onnx
import onnx.parser
import tritonclient.grpc
from tritonclient.utils import np_to_triton_dtype

SLUICE = os.environ.get("SLUICE", "build/sluice")
MODELS = Path("tests/runtime/serving/models")
HOST = "127.0.0.1"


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


def post_bytes(path, body):
    """A whole request."""
    text = json.dumps(body).encode()
    return b"POST %s HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s" % (path.encode(), len(text), text)


def triton_inputs(api, **arrays):
    return [
        api.InferInput(name, array.shape, np_to_triton_dtype(array.dtype)).set_data_from_numpy(
            array
        )
        for name, array in arrays.items()
    ]


def onnx_model(text):
    return onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["": 18, "ai.onnx.ml": 3]> {text}'
    )


def running_total(factor):
    """Its state is every x so far, and y is `factor` times their sum."""
    return onnx_model(
        f"""total (float[n] x, float[past] before) => (float y, float[all] after) {{
            after = Concat<axis=0>(before, x)
            sum = ReduceSum<keepdims=0>(after)
            factor = Constant<value_float={factor}.0>()
            y = Mul(sum, factor)
        }}"""
    )


class ServerTest(unittest.TestCase):
    def assert_refused(self, answer, status, cause):
        self.assertEqual(answer[0], status, answer)
        self.assertIn(cause, answer[1]["error"])


class Replica:
    """A server on a repository of its own."""

    def __init__(self, *flags, models=None, limits=()):
        self.root = Path(tempfile.mkdtemp())
        for name in ("countdown", "double", "echo", "weights"):
            self.put(name, 1, (MODELS / f"{name}.pbtxt").read_text())
        shutil.copytree(MODELS / "column", self.root / "column" / "1")
        self.put_onnx("total", 1, running_total(1))
        for name, text in (models or {}).items():
            self.put(name, 1, text)
        self.log = self.root / "log"
        with self.log.open("w") as log:
            command = [SLUICE, "serve", self.root, "--port=0", "--poll-ms=10", *flags]
            command += ["--grpc-port=0", "--state=total:before=after"]
            self.process = subprocess.Popen(["prlimit", *limits, *command], stderr=log)
        pattern = re.compile(r"listening on http://127\.0\.0\.1:(\d+)\n")
        wait_until(lambda: pattern.search(self.log.read_text()) or self.process.poll() is not None)
        assert self.process.returncode is None, self.log.read_text()
        self.port = int(pattern.search(self.log.read_text())[1])
        self.grpc_port = int(re.search(r"gRPC on 127\.0\.0\.1:(\d+)", self.log.read_text())[1])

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

    def put_onnx(self, name, version, model):
        folder = self.root / name / str(version)
        folder.mkdir(parents=True, exist_ok=True)
        onnx.save(model, folder / "model.onnx")

    def await_version(self, name, version):
        wait_until(lambda: self.metric(f'sluice_model_version{{model="{name}"}}') == version)

    def connect(self):
        return socket.create_connection((HOST, self.port), timeout=60)

    def client(self, api):
        """Of tritonclient.http or tritonclient.grpc."""
        port = self.grpc_port if api is tritonclient.grpc else self.port
        return api.InferenceServerClient(f"{HOST}:{port}")

    def outcomes(self, model, outcome):
        return self.metric(f'sluice_requests_total{{model="{model}",outcome="{outcome}"}}')

    def await_runs(self, model, count=1):
        series = f'sluice_requests_per_run_count{{model="{model}"}}'
        wait_until(lambda: self.metric(series) >= count)

    def status_bytes(self, field):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(rf"{field}:\s+(\d+) kB", status)[1]) << 10

    def metric(self, series):
        found = re.search(rf"^{re.escape(series)} (\S+)$", call(self.port, "/metrics")[1], re.M)
        return found and float(found[1])
