#!/usr/bin/env python3
"""Compares Sluice with ONNX Runtime on random ONNX graphs."""

import contextlib
import sys

import harness
import numpy as np
import onnx
import onnx_patterns
import onnxruntime
from onnx_draft import Draft
from onnx_ops import STEPS
from unfit import UnfitError

DTYPES = [np.dtype(name) for name in ["f4"] * 20 + ["f2"] * 5 + "f8 f8 i4 i8 i8 u1 i1 u4 ?".split()]


def first_step(d):
    """Draws inputs until one fits, so that steps that need much are no rarer than others."""
    while True:
        step = d.choice(STEPS)
        for _ in range(12):
            d.feeds, d.values = {}, []
            shape = d.dims(d.choice([0, 1, 1, 2, 2, 3, 3, 4, 4, 4, 5]))
            x = d.given(d.array(shape, d.choice(DTYPES), d.with_specials), fed=1)
            d.values.append(x)
            with contextlib.suppress(UnfitError):
                return d.attempt([step], x, tries=1)


def make_case(seed):
    d = Draft(seed)
    results = [onnx_patterns.large(d) if d.chance(0.004) else first_step(d)]
    for _ in range(d.randint(0, 4)):
        if results[-1].shape is None or results[-1].size > 20000:
            break
        with contextlib.suppress(UnfitError):
            results.append(d.attempt(STEPS, results[-1]))
    # A fetch from the middle of a pattern must survive its fusion.
    middle = [value for value in d.values if value.name not in d.feeds]
    outputs = list(dict.fromkeys([results[-1], *d.sample(middle, d.chance(0.3))]))
    model = d.model(outputs)
    tolerances = [harness.TOLERANCES.get(dtype.type, 0) for dtype in d.dtypes]
    # Attributes are float32, and so is part of ONNX Runtime's arithmetic on doubles.
    tolerance = max(*tolerances, harness.TOLERANCES[np.float32])
    return harness.Case(
        "onnx",
        model.SerializeToString(),
        d.feeds,
        [value.name for value in outputs],
        tolerance,
        lambda: onnx.printer.to_text(model),
        resized=harness.resize(d.feeds, d.declared, d),
    )


def ask_peer(case):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(case.model, options, enable_fallback=False)
        return session.run(case.fetches, case.feeds)
    except Exception as error:  # its errors have no common base
        raise harness.PeerRefusalError(error) from error


if __name__ == "__main__":
    sys.exit(harness.main(make_case, ask_peer))
