"""Two replicas behind nginx."""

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
import tritonclient.grpc
import tritonclient.http
from replica import HOST, Replica, accepts, call, triton_inputs, wait_until


class NginxTest(unittest.TestCase):
    def start_nginx(self, replicas):
        """With the configuration that the manual gives."""
        with socket.create_server((HOST, 0)) as free, socket.create_server((HOST, 0)) as other:
            port, grpc_port = free.getsockname()[1], other.getsockname()[1]
        site = Path("docs/examples/deploy/nginx.conf").read_text()
        ports = {"8000": port, "8001": replicas[0].port, "8002": replicas[1].port}
        ports |= {"9000": grpc_port, "9001": replicas[0].grpc_port, "9002": replicas[1].grpc_port}
        site = re.sub(r"\b[89]00[012]\b", lambda found: str(ports[found[0]]), site)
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
        return port, grpc_port, folder / "errors"

    def test_stopping_one_of_two_replicas_behind_nginx_loses_no_request(self):
        replicas = [self.enterContext(Replica()) for _ in range(2)]
        port, _, errors = self.start_nginx(replicas)
        done = threading.Event()

        def client(n):
            end = time.monotonic() + 120
            while not done.is_set() and time.monotonic() < end:
                answer = call(port, "/v1/models/countdown:predict", {"inputs": [n]})
                self.assertEqual(answer, (200, {"outputs": [n]}))

        def served(replica):
            return replica.outcomes("countdown", "succeeded")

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

    def test_each_stream_stays_on_one_replica(self):
        replicas = [self.enterContext(Replica()) for _ in range(2)]
        *ports, _ = self.start_nginx(replicas)
        for api, port in zip((tritonclient.http, tritonclient.grpc), ports, strict=True):
            client = self.enterContext(api.InferenceServerClient(f"{HOST}:{port}"))
            before = [replica.outcomes("total", "succeeded") for replica in replicas]
            for step in range(3):
                for stream in range(1, 42):
                    result = client.infer(
                        "total",
                        triton_inputs(api, x=np.array([stream], np.float32)),
                        sequence_id=stream,
                        sequence_start=step == 0,
                        sequence_end=step == 2,
                        headers={"sequence-id": str(stream)},
                    )
                    self.assertEqual(result.as_numpy("y"), stream * (step + 1))
            for replica, count in zip(replicas, before, strict=True):
                self.assertGreater(replica.outcomes("total", "succeeded"), count)
