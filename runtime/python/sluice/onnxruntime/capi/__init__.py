"""Where applications look for ONNX Runtime's exceptions."""

from sluice.onnxruntime.capi import onnxruntime_pybind11_state

__all__ = ["onnxruntime_pybind11_state"]
