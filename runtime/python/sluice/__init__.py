"""Runs TensorFlow and ONNX models on CPUs.

    model = sluice.load("model.onnx")
    outputs = model.run({"x": x})

`sluice.onnxruntime` offers the same engine behind ONNX Runtime's API.
"""

from sluice._errors import (
    CancelledError,
    DeadlineExceededError,
    Error,
    InvalidArgumentError,
    NotFoundError,
    ResourceExhaustedError,
    UnsupportedError,
)
from sluice._model import Model, load
from sluice._native import version as _version
from sluice._service import Histogram, Metrics, Service
from sluice._signatures import Signature, TensorSpec
from sluice._stream import Stream

__version__: str = _version

__all__ = [
    "CancelledError",
    "DeadlineExceededError",
    "Error",
    "Histogram",
    "InvalidArgumentError",
    "Metrics",
    "Model",
    "NotFoundError",
    "ResourceExhaustedError",
    "Service",
    "Signature",
    "Stream",
    "TensorSpec",
    "UnsupportedError",
    "load",
]

# Tracebacks and help() then show the names that a program uses.
for _name in __all__:
    globals()[_name].__module__ = __name__
