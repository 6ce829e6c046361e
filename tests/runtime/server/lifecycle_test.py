"""Starting, changing versions and stopping."""

import signal
import subprocess
import time
import unittest
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import tritonclient.grpc
from replica import MODELS, SLUICE, Replica, accepts, call, post_bytes, triton_inputs, wait_until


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
        for flags in [f"--port={server.port}"], ["--port=0", f"--grpc-port={server.grpc_port}"]:
            command = [SLUICE, "serve", server.root, *flags]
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

    def test_model_that_cannot_load_leaves_the_server_ready(self):
        server = self.enterContext(Replica(models={"broken": "node {"}))
        self.assertEqual(call(server.port, "/v2/health/ready")[0], 200)
        self.assertEqual(call(server.port, "/v2/models/broken/ready")[0], 503)
        self.assertEqual(server.metric('sluice_model_ready{model="broken"}'), 0)
        self.assertEqual(server.metric('sluice_model_ready{model="double"}'), 1)
        self.assertIn("broken, version 1: not loaded", server.log.read_text())

    def test_no_client_keeps_a_server_from_stopping(self):
        server = self.enterContext(Replica("--timeout-ms=600000", "--workers=2"))
        stalled, endless = (self.enterContext(server.connect()) for _ in range(2))
        stalled.sendall(post_bytes("/v1/models/double:predict", {"inputs": [[1]]})[:-1])
        endless.sendall(post_bytes("/v1/models/countdown:predict", {"inputs": [-1]}))
        client = self.enterContext(server.client(tritonclient.grpc))
        client.start_stream(lambda result, error: None)
        client.async_stream_infer("countdown", triton_inputs(tritonclient.grpc, n=np.array([-1])))
        server.await_runs("countdown", 2)

        server.process.terminate()
        self.assertEqual(server.process.wait(25), 0)
        for connection in (stalled, endless):
            self.assertIn(b" 503 ", connection.recv(100))

    def test_second_signal_ends_the_server_at_once(self):
        server = self.enterContext(Replica("--timeout-ms=600000"))
        endless = self.enterContext(server.connect())
        endless.sendall(post_bytes("/v1/models/countdown:predict", {"inputs": [-1]}))
        server.await_runs("countdown")
        server.process.terminate()
        wait_until(lambda: not accepts(server.port))
        server.process.terminate()
        self.assertEqual(server.process.wait(60), 128 + signal.SIGTERM)
