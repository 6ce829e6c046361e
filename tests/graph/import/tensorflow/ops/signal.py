"""Fourier transforms and audio features."""

from __future__ import annotations

import io
import wave
from typing import Any

import numpy as np
import tensorflow as tf
from table import Table, complexes, floats, ints


def wav(samples: Any) -> bytes:
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((samples.shape[1], 2, 8000, 0, "NONE", ""))
        writer.writeframes(samples.tobytes())
    return file.getvalue()


def transforms(t: Table) -> None:
    for length in (1, 8, 15, 17):
        t.op("FFT", complexes(length))
        t.op("RFFT", floats(2, length + 1), [length])
    t.op("IFFT", complexes(2, 6, dtype=np.complex128))
    t.op("IRFFT", complexes(4), [6])
    t.op("IRFFT", complexes(5), [7])
    t.op("RFFT", floats(0, 4), [4])
    t.op("FFT2D", complexes(2, 2, 3))
    t.op("IFFT3D", complexes(2, 3, 2))
    t.op("RFFT2D", floats(4, 5), [3, 4])
    t.op("IRFFT2D", complexes(3, 3), [3, 4])
    t.op("RFFT3D", floats(2, 3, 2, dtype=np.float64), [2, 3, 2], Tcomplex=tf.complex128)
    t.op("IRFFT3D", complexes(2, 2, 2), [2, 2, 3])
    t.case("stft", lambda x: tf.signal.stft(x, 6, 4, pad_end=True), floats(13))


def audio(t: Table) -> None:
    file = wav(ints(4, 2, dtype=np.int16, low=-32768, high=32768))
    t.op("DecodeWav", file)
    t.op("DecodeWav", file, desired_channels=3, desired_samples=6)
    t.op("DecodeWav", file, desired_channels=1, desired_samples=2)
    t.op("DecodeWav", file[:-3], fails=True)
    t.op("DecodeWav", b"RIFF", fails=True)
    t.op("AudioSpectrogram", floats(13, 2), window_size=6, stride=3)
    t.op("AudioSpectrogram", floats(9, 1), window_size=8, stride=1, magnitude_squared=True)
    t.op("AudioSpectrogram", floats(3, 1), window_size=4, stride=1)
    t.op("Mfcc", floats(1, 2, 65, low=0), 16000)
    t.op("Mfcc", floats(2, 1, 17, low=0), 8000, lower_frequency_limit=300,
         filterbank_channel_count=5, dct_coefficient_count=3)  # fmt: skip


GROUPS = [transforms, audio]
