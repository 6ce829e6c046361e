"""Fourier transforms, against ONNX Runtime."""

from harness import OnnxTest
from numpy import int64


class SignalTest(OnnxTest):
    def test_short_time_fourier_transform(self):
        step, window = int64(4), self.floats(8)
        self.op("STFT", self.floats(2, 21, 1), step, window)
        self.op("STFT", self.floats(2, 21), step, window, int64(8))
        self.op("STFT", self.floats(1, 21, 2), step, None, int64(8), onesided=0)
