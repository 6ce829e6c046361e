"""What the server does with its memory, and without."""

import json
import os
import resource
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import tritonclient.grpc
from replica import Replica, ServerTest, call, onnx_model, post_bytes, triton_inputs, wait_until
from tritonclient.utils import InferenceServerException

MB = 1 << 20
SUM = onnx_model("sum (float[n] x) => (float y) { y = ReduceSum<keepdims=0>(x) }")
SPREAD = onnx_model(
    """spread (int64 n) => (int64 y) <int64 zero = {0}, int64 one = {1}> {
        all = Range(zero, n, one)
        sums = CumSum(all, zero)
        y = ReduceMax<keepdims=0>(sums)
    }"""
)


def ones(count):
    return b'{"inputs":[' + b"1," * (count - 1) + b"1]}"


class MemoryTest(ServerTest):
    def start(self, *flags):
        server = self.enterContext(Replica(*flags))
        for name, model in {"sum": SUM, "spread": SPREAD}.items():
            server.put_onnx(name, 1, model)
            server.await_version(name, 1)
        return server

    def test_json_takes_at_most_three_times_its_size(self):
        server = self.start()
        body = ones(10_000_000)
        before = server.status_bytes("VmRSS")
        self.assertEqual(call(server.port, "/v1/models/sum:predict", body), (200, {"outputs": 1e7}))
        self.assertLess(server.status_bytes("VmHWM") - before, 3 * len(body))

    def test_limit_comes_from_the_machine(self):
        limit = self.enterContext(Replica()).metric("sluice_memory_limit_bytes")
        machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        self.assertTrue(0 < limit < 0.75 * machine, limit)

    def test_bodies_and_runs_share_the_limit(self):
        server = self.start("--max-memory=24MB")

        def spread(n):
            return call(server.port, "/v1/models/spread:predict", {"inputs": n})

        self.assertEqual(spread(MB), (200, {"outputs": MB * (MB - 1) // 2}))
        self.assert_refused(spread(4 * MB), 429, "memory")
        self.assert_refused(
            call(server.port, "/v1/models/sum:predict", ones(13 * MB)), 429, "memory"
        )
        with server.client(tritonclient.grpc) as client:
            with self.assertRaises(InferenceServerException) as caught:
                client.infer("sum", triton_inputs(tritonclient.grpc, x=np.ones(7 * MB, np.float32)))
            self.assertEqual(caught.exception.status(), "StatusCode.RESOURCE_EXHAUSTED")

        # The upload fits only once what earlier runs kept has been swept.
        wait_until(lambda: server.metric("sluice_memory_used_bytes") < MB)
        with server.connect() as stalled:
            stalled.sendall(post_bytes("/v1/models/sum:predict", " " * (20 * MB))[:-1])
            wait_until(lambda: server.metric("sluice_memory_used_bytes") > 19 * MB)
            self.assert_refused(spread(MB), 429, "memory")
            self.assertEqual(call(server.port, "/v2/health/ready")[0], 200)
        wait_until(lambda: spread(MB)[0] == 200)
        self.assertGreaterEqual(server.metric("sluice_memory_refusals_total"), 4)

    def test_server_outlives_allocations_that_fail(self):
        server = self.start("--max-memory=100GB")
        numbers = ("/v1/models/sum:predict", ones(8_000_000))
        row = {"count": 1, "flag": True, "half": 1, "text": "a" * (20 * MB), "blob": ""}
        text = ("/v1/models/echo:predict", json.dumps({"instances": [row]}))
        for request in (numbers, text):
            self.assertEqual(call(server.port, *request)[0], 200)
        size = server.status_bytes("VmSize")
        seen = set()
        for room in (200, 120, 60, 20):
            resource.prlimit(server.process.pid, resource.RLIMIT_AS, (size + room * MB,) * 2)
            with ThreadPoolExecutor(8) as pool:
                seen |= set(pool.map(lambda each: call(server.port, *each)[0], [numbers, text] * 4))
        self.assertEqual(seen - {200}, {429})
        self.assertEqual(
            call(server.port, "/v1/models/sum:predict", ones(2)), (200, {"outputs": 2})
        )
