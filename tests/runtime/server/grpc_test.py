"""Plain requests over gRPC, with tritonclient and its messages."""

import queue

import grpc
import numpy as np
import tritonclient.grpc as triton
from replica import HOST, Replica, ServerTest, triton_inputs, wait_until
from tritonclient.grpc import service_pb2, service_pb2_grpc
from tritonclient.utils import InferenceServerException


def count_down(n):
    return triton_inputs(triton, n=np.array([n]))


class GrpcTest(ServerTest):
    @classmethod
    def setUpClass(cls):
        flags = ["--max-request-size=8MB", "--timeout-ms=600000", "--workers=2"]
        cls.server = cls.enterClassContext(Replica(*flags))
        cls.client = cls.enterClassContext(cls.server.client(triton))
        cls.channel = cls.enterClassContext(grpc.insecure_channel(f"{HOST}:{cls.server.grpc_port}"))
        cls.stub = service_pb2_grpc.GRPCInferenceServiceStub(cls.channel)

    def assert_fails(self, code, cause, method, request):
        with self.assertRaises(grpc.RpcError) as caught:
            method(request)
        self.assertEqual(caught.exception.code().name, code, caught.exception.details())
        self.assertIn(cause, caught.exception.details())

    def test_health(self):
        self.assertTrue(self.client.is_server_live() and self.client.is_server_ready())
        self.assertTrue(self.client.is_model_ready("double", "1"))
        self.assertFalse(self.client.is_model_ready("double", "2"))
        self.assertFalse(self.client.is_model_ready("absent"))
        check = self.channel.unary_unary("/grpc.health.v1.Health/Check")
        self.assertEqual(check(b""), b"\x08\x01")  # status: SERVING
        self.assert_fails("NOT_FOUND", "service", check, b"\x0a\x01a")

    def test_tensors_round_trip(self):
        arrays = {
            "count": np.array([-(2**63), 2**63 - 1]),
            "flag": np.array([True, False, True]),
            "half": np.array([0.1, np.inf], np.float16),
            "text": np.array([b"\xff\0", "水".encode(), b""], object),
            "blob": np.array([], object),
        }
        result = self.client.infer("echo", triton_inputs(triton, **arrays), request_id="a")
        self.assertEqual(
            (result.get_response().id, result.get_response().model_version), ("a", "1")
        )
        for name, want in arrays.items():
            got = result.as_numpy(name + ("_bytes" if name == "blob" else "_out"))
            self.assertEqual(got.tolist(), want.tolist())

    def test_large_compressed_tensors(self):
        x = np.random.default_rng(0).random((1500, 1000), np.float32)
        for algorithm in (None, "gzip"):
            result = self.client.infer(
                "double", triton_inputs(triton, x=x), compression_algorithm=algorithm
            )
            np.testing.assert_array_equal(result.as_numpy("y"), 2 * x, strict=True)

    def test_typed_contents_and_bad_requests(self):
        def request(name="double", raw=(), **changes):
            x = {
                "name": "x",
                "datatype": "FP32",
                "shape": [1, 2],
                "contents": {"fp32_contents": [1, 2]},
            }
            return service_pb2.ModelInferRequest(
                model_name=name, inputs=[x | changes], raw_input_contents=raw
            )

        infer = self.stub.ModelInfer
        self.assertEqual(infer(request()).raw_output_contents, [np.float32([2, 4]).tobytes()])
        for bad, cause in [
            (request(shape=[1, 3]), "'contents' has 2"),
            (request(shape=[-1, 2]), "input 'x'"),
            (request(datatype="FP16"), "raw_input_contents"),
            (request(datatype="FP8"), "FP8"),
            (request(datatype="INT8", contents={"int_contents": [1, 128]}), "128 is not"),
            (request(raw=[b"\0" * 8]), "either"),
            (request(raw=[b"\0" * 7], contents=None), "takes 8 bytes"),
            (request(raw=[b"", b""], contents=None), "1 inputs but 2"),
        ]:
            self.assert_fails("INVALID_ARGUMENT", cause, infer, bad)
        self.assert_fails("NOT_FOUND", "no model", infer, request("absent" * 10_000))
        self.assert_fails("RESOURCE_EXHAUSTED", "larger", infer, request(raw=[b"\0" * (9 << 20)]))
        service = "/inference.GRPCInferenceService/"
        self.assert_fails(
            "INVALID_ARGUMENT", "is no", self.channel.unary_unary(service + "ModelInfer"), b"\xff"
        )
        self.assert_fails(
            "UNIMPLEMENTED", "Load", self.channel.unary_unary(service + "RepositoryModelLoad"), b""
        )

    def test_deadlines_and_cancellation_stop_the_run(self):
        def stopped():
            return sum(self.server.outcomes("countdown", how) for how in ("expired", "cancelled"))

        def await_run(start):
            runs = self.server.metric('sluice_requests_per_run_count{model="countdown"}')
            started = start()
            self.server.await_runs("countdown", runs + 1)
            return started

        for options in ({"client_timeout": 1}, {"timeout": 20_000}):
            with self.assertRaises(InferenceServerException) as caught:
                self.client.infer("countdown", count_down(-1), **options)
            self.assertEqual(caught.exception.status(), "StatusCode.DEADLINE_EXCEEDED")
        wait_until(lambda: stopped() == 2)
        await_run(
            lambda: self.client.async_infer("countdown", count_down(-1), lambda result, error: None)
        ).cancel()
        wait_until(lambda: stopped() == 3)
        self.client.start_stream(lambda result, error: None)
        await_run(lambda: self.client.async_stream_infer("countdown", count_down(-1)))
        self.client.stop_stream(cancel_requests=True)
        wait_until(lambda: stopped() == 4)

    def test_one_call_answers_in_order_and_goes_on_after_an_error(self):
        answers = queue.SimpleQueue()
        self.client.start_stream(lambda result, error: answers.put(error or result))
        counts = [300_000, *range(200)]
        self.client.async_stream_infer("absent", count_down(1))
        for n in counts:
            self.client.async_stream_infer("countdown", count_down(n), request_id=str(n))
        self.client.stop_stream()
        self.assertIn("no model", answers.get(timeout=60).message())
        self.assertEqual([int(answers.get(timeout=60).get_response().id) for _ in counts], counts)
