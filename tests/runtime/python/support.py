import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import onnx
import sluice

ROOT = Path(__file__).resolve().parents[3]
MODELS = ROOT / "tests/runtime/serving/models"
# Counts its input `n` down to zero, so it never ends if that is negative.
COUNTDOWN = MODELS / "countdown.pbtxt"


def onnx_bytes(graph, header=""):
    imports = 'opset_import: ["": 17, "ai.onnx.ml": 3, "test": 1]'
    return onnx.parser.parse_model(
        f"<ir_version: 8, {imports}{header}> {graph}"
    ).SerializeToString()


def identity(dtype):
    """y = x, of any shape."""
    number = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    name = onnx.TensorProto.DataType.Name(number).lower()
    return sluice.load(onnx_bytes(f"g ({name}[] x) => ({name}[] y) {{ y = Identity(x) }}"))


def run_python(script, *args):
    """Runs a script in a process of its own, and returns what it printed."""
    command = [sys.executable, "-c", textwrap.dedent(script), *map(str, args)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    if result.returncode != 0:
        raise AssertionError(f"exit code {result.returncode}\n{result.stdout}{result.stderr}")
    return result.stdout.strip()
