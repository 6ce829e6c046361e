#!/usr/bin/env python3
"""Times a warm call of a one-op model from Python. It needs the wheel, onnx and onnxruntime."""

import timeit

import numpy as np
import onnx
import onnxruntime
import sluice
import sluice.onnxruntime

GRAPH = '<ir_version: 8, opset_import: ["": 17]> g (float[8] x) => (float[8] y) { y = Neg(x) }'
CALLS = 2000


def main() -> None:
    contents = onnx.parser.parse_model(GRAPH).SerializeToString()
    model = sluice.load(contents)
    names = {
        "feeds": {"x": np.ones(8, np.float32)},
        "model": model,
        "service": sluice.Service(model),
        "sluice_session": sluice.onnxruntime.InferenceSession(contents),
        "onnxruntime_session": onnxruntime.InferenceSession(contents),
    }
    for call in (
        "model.run(feeds)",
        "model.run(feeds, ['y'], timeout=1)",
        "model.run({'x': [1.0] * 8})",
        "service.run(feeds)",
        "sluice_session.run(None, feeds)",
        "onnxruntime_session.run(None, feeds)",
    ):
        seconds = min(timeit.repeat(call, globals=names, number=CALLS, repeat=30))
        print(f"{call:40}{seconds / CALLS * 1e6:6.2f} µs")


if __name__ == "__main__":
    main()
