"""The part of ONNX Runtime's API that applications use, on Sluice.

Either `import sluice.onnxruntime as ort`, or call `install()` before importing the packages
that use ONNX Runtime.
"""

import sys

from sluice.onnxruntime import capi
from sluice.onnxruntime._distribution import Finder as _Finder
from sluice.onnxruntime._model_file import ModelMetadata
from sluice.onnxruntime._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from sluice.onnxruntime._providers import CPU as _CPU
from sluice.onnxruntime._session import InferenceSession, NodeArg

# The release whose API this follows: applications compare it with the one that they need.
__version__ = "1.32.0"

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "RunOptions",
    "SessionOptions",
    "capi",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "get_version_string",
    "install",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
]


def install() -> None:
    """From now on, `import onnxruntime` gives this module, and likewise its submodules.

    Modules that have already imported the real one keep it.
    """
    for name in list(sys.modules):
        if name.startswith("onnxruntime."):
            del sys.modules[name]
    for name, module in list(sys.modules.items()):
        if name == __name__ or name.startswith(f"{__name__}."):
            sys.modules[name.removeprefix("sluice.")] = module
    if not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Finder(__version__))


def get_available_providers() -> list[str]:
    """The CPU's alone."""
    return [_CPU]


def get_all_providers() -> list[str]:
    """The CPU's alone."""
    return [_CPU]


def get_device() -> str:
    """Always "CPU"."""
    return "CPU"


def get_version_string() -> str:
    """The release of ONNX Runtime whose API this follows."""
    return __version__


def set_default_logger_severity(severity: int) -> None:
    """Sluice logs nothing at any level."""


def set_default_logger_verbosity(verbosity: int) -> None:
    """Sluice logs nothing at any level."""


def disable_telemetry_events() -> None:
    """Sluice has no telemetry."""


def enable_telemetry_events() -> None:
    """Sluice has no telemetry."""


def preload_dlls(
    cuda: bool = True, cudnn: bool = True, msvc: bool = True, directory: str | None = None
) -> None:
    """Sluice needs none of them."""
