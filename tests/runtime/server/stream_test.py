"""Streams whose state stays in the server."""

import queue
import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import tritonclient.grpc
import tritonclient.http
from replica import Replica, ServerTest, call, onnx_model, running_total, triton_inputs, wait_until
from tritonclient.utils import InferenceServerException

OPEN = 'sluice_open_streams{model="total"}'


class OverEitherTransport:
    api = None

    def start(self, *flags):
        self.server = self.enterContext(Replica(*flags))
        self.client = self.enterContext(self.server.client(self.api))

    def step(self, stream, *x, model="total", client=None, **options):
        inputs = triton_inputs(self.api, x=np.array(x, np.float32))
        result = (client or self.client).infer(model, inputs, sequence_id=stream, **options)
        return result.as_numpy("y").tolist()

    def assert_step_fails(self, cause, *arguments, **options):
        with self.assertRaises(InferenceServerException) as caught:
            self.step(*arguments, **options)
        self.assertIn(cause, caught.exception.message())

    def test_interleaved_streams_keep_their_own_state(self):
        self.start()

        def converse(seed):
            rng = random.Random(seed)
            totals = {}
            with self.server.client(self.api) as client:
                for _ in range(100):
                    stream = rng.choice([seed, str(seed), seed + 100])
                    x, starts, ends = rng.randrange(100), stream not in totals, rng.random() < 0.1
                    totals[stream] = totals.get(stream, 0) + x
                    y = self.step(
                        stream, x, client=client, sequence_start=starts, sequence_end=ends
                    )
                    self.assertEqual(y, totals.pop(stream) if ends else totals[stream])
            return len(totals)

        with ThreadPoolExecutor(4) as pool:
            left_open = sum(pool.map(converse, range(1, 5)))
        self.assertEqual(self.server.metric(OPEN), left_open)

    def test_stream_that_is_not_open_never_gets_fresh_state(self):
        self.start("--stream-timeout-ms=50")
        self.assert_step_fails("not open", 1, 5)
        self.step(2, 5, sequence_start=True, sequence_end=True)
        self.assert_step_fails("not open", 2, 5)
        self.step(3, 5, sequence_start=True)
        wait_until(lambda: self.server.metric(OPEN) == 0)
        self.assert_step_fails("idle for 50ms", 3, 5)
        self.assertEqual(self.server.metric("sluice_stream_memory_bytes"), 0)

    def test_step_past_a_limit_leaves_the_state_as_it_was(self):
        self.start("--max-streams=2", "--stream-memory=1MB")
        for stream in (1, 2):
            self.step(stream, *[1] * 100_000, sequence_start=True)
        self.assert_step_fails("--max-streams", 3, 1, sequence_start=True)
        self.assert_step_fails("streams", 1, *[1] * 100_000)
        self.assert_step_fails("no output", 1, 1, outputs=[self.api.InferRequestedOutput("sum")])
        self.assertEqual(self.step(1, 1, sequence_end=True), 100_001)
        self.assertEqual(self.step(3, 7, sequence_start=True), 7)
        self.assertEqual(self.step(2, 7, sequence_start=True), 7)

    def test_stream_finishes_on_the_version_it_began_on(self):
        self.start()
        self.step(1, 1, sequence_start=True)
        self.server.put_onnx("total", 2, running_total(10))
        self.server.await_version("total", 2)
        self.assertEqual(self.step(2, 1, sequence_start=True), 10)
        self.assertEqual(self.step(1, 1), 2)
        self.assert_step_fails("runs on version 1", 1, 1, model_version="2")
        shutil.rmtree(self.server.root / "total")
        wait_until(lambda: not self.client.is_model_ready("total"))
        self.assertEqual(self.step(1, 1, sequence_end=True), 3)
        self.assertEqual(self.step(2, 1, sequence_end=True), 20)

    def test_state_that_is_an_input_outlives_its_request(self):
        self.start()
        delay = """delay (float[16] x, float[16] past_x) => (float[16] y, float[16] present_x) {
            y = Identity(past_x)
            present_x = Identity(x)
        }"""
        self.server.put_onnx("delay", 1, onnx_model(delay))
        self.server.await_version("delay", 1)
        for i in range(50):
            y = self.step(1, *[i + 1] * 16, model="delay", sequence_start=i == 0)
            self.assertEqual(y, [i] * 16)

    def test_model_without_state_says_how_to_name_it(self):
        self.start()
        self.assert_step_fails("--state double:", 1, 1, model="double", sequence_start=True)


class HttpStreamTest(OverEitherTransport, ServerTest):
    api = tritonclient.http

    def test_parameters(self):
        self.start()

        def send(**parameters):
            body = {"inputs": [], "parameters": parameters}
            return call(self.server.port, "/v2/models/total/infer", body)

        self.assert_refused(send(sequence_start=True), 400, "needs a 'sequence_id'")
        self.assert_refused(send(sequence_id=-1), 400, "unsigned")
        self.assert_refused(send(sequence_id="a" * 257), 400, "256 bytes")
        self.step(1, 1, sequence_start=True)
        self.assertEqual(send(sequence_id=1, sequence_end=True)[1]["outputs"], [])
        self.assert_refused(send(sequence_id=1), 404, "not open")


class GrpcStreamTest(OverEitherTransport, ServerTest):
    api = tritonclient.grpc

    def test_steps_sent_ahead_on_one_call_run_in_order(self):
        self.start()
        answers = queue.SimpleQueue()
        self.client.start_stream(lambda result, error: answers.put(error or result.as_numpy("y")))
        steps = [(stream, step) for step in range(100) for stream in (1, 2, 3)]
        for stream, step in steps:
            self.client.async_stream_infer(
                "total",
                triton_inputs(self.api, x=np.array([stream], np.float32)),
                sequence_id=stream,
                sequence_start=step == 0,
                sequence_end=step == 99,
            )
        self.client.stop_stream()
        for stream, step in steps:
            self.assertEqual(answers.get(timeout=60), stream * (step + 1))
