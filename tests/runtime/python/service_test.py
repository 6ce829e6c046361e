import unittest
from concurrent.futures import ThreadPoolExecutor

import model_test
import sluice
from support import COUNTDOWN, onnx_bytes


def unary(op):
    return sluice.load(onnx_bytes(f"g (float[N] x) => (float[N] y) {{ y = {op}(x) }}"))


class RunsLikeAModelTest(model_test.RunTest):
    def make(self, source):
        return sluice.Service(sluice.load(source))


class ServiceTest(unittest.TestCase):
    def test_publish(self):
        service = sluice.Service(unary("Neg"), version=7)
        self.assertEqual(service.run({"x": [4]})["y"], -4)
        root = unary("Sqrt")
        service.publish(root)
        with self.assertRaises(sluice.UnsupportedError):
            service.publish(unary("test.Novel"))
        self.assertEqual((service.model, service.version), (root, 8))
        self.assertEqual(service.run({"x": [4]})["y"], 2)

    def test_batched_requests_get_their_own_rows(self):
        service = sluice.Service(unary("Neg"), max_batch_size=8)
        with ThreadPoolExecutor(8) as pool:
            answers = list(pool.map(lambda i: service.run({"x": [i, 1]})["y"], range(200)))
        self.assertEqual([y.tolist() for y in answers], [[-i, -1] for i in range(200)])
        metrics = service.metrics()
        self.assertEqual((metrics.succeeded, sum(metrics.latency_seconds.counts)), (200, 200))
        self.assertEqual(metrics.requests_per_run.sum, 200)

    def test_a_full_queue_refuses(self):
        service = sluice.Service(sluice.load(COUNTDOWN), workers=1, max_queue=1)
        with ThreadPoolExecutor(3) as pool:
            runs = [pool.submit(service.run, {"n": [-1]}, timeout=1) for _ in range(3)]
        errors = [type(run.exception()) for run in runs]
        expired = errors.count(sluice.DeadlineExceededError)
        rejected = errors.count(sluice.ResourceExhaustedError)
        # The second may come before the worker has taken the first.
        self.assertIn((expired, rejected), [(2, 1), (1, 2)])
        metrics = service.metrics()
        self.assertEqual((metrics.expired, metrics.rejected), (expired, rejected))

    def test_refuses_bad_options(self):
        with self.assertRaisesRegex(ValueError, "max_queue"):
            sluice.Service(unary("Neg"), max_queue=0)
        with self.assertRaisesRegex(TypeError, "sluice.load"):
            sluice.Service("model.onnx")
