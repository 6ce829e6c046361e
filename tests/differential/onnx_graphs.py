#!/usr/bin/env python3
"""Compares Sluice with ONNX Runtime on random ONNX graphs, or with ONNX's reference in opset 29."""

import contextlib
import re
import sys

import harness
import numpy as np
import onnx
import onnx_opset_29
import onnx_patterns
import onnxruntime
from onnx.reference import ReferenceEvaluator
from onnx_draft import Draft
from onnx_patterns import STEPS
from unfit import UnfitError

DTYPES = [np.dtype(name) for name in ["f4"] * 20 + ["f2"] * 5 + "f8 f8 i4 i8 i8 u1 i1 u4 ?".split()]
# The peers broadcast or cut some of the dimensions that these ops need to be equal.
MISFITS = re.compile(
    r"(Concat|FlexAttention|GatherND|ScatterElements|ScatterND)\): the [\w ]+ must agree"
    r"|\(Einsum\): (a subscript stands for two sizes|cannot multiply)"
)


def first_step(d, steps):
    """Draws inputs until one fits, so that steps that need much are no rarer than others."""
    while True:
        step = d.choice(steps)
        for _ in range(12):
            d.feeds, d.values = {}, []
            shape = d.dims(d.choice([0, 1, 1, 2, 2, 3, 3, 4, 4, 4, 5]))
            x = d.given(d.array(shape, d.choice(DTYPES), d.with_specials), fed=1)
            d.values.append(x)
            with contextlib.suppress(UnfitError):
                return d.attempt([step], x, tries=1)


def make_case(seed):
    d = Draft(seed)
    steps = STEPS if d.opset < 29 else onnx_opset_29.STEPS
    large = steps is STEPS and d.chance(0.004)
    results = [onnx_patterns.large(d) if large else first_step(d, steps)]
    for _ in range(d.randint(0, 4)):
        if results[-1].shape is None or results[-1].size > 20000:
            break
        with contextlib.suppress(UnfitError):
            results.append(d.attempt(steps, results[-1]))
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
        misfits=MISFITS,
    )


def ask_peer(case):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    options.log_severity_level = 4
    try:
        if onnx.load_from_string(case.model).opset_import[0].version >= 29:
            with np.errstate(all="ignore"):
                return ReferenceEvaluator(case.model).run(case.fetches, case.feeds)
        session = onnxruntime.InferenceSession(case.model, options, enable_fallback=False)
        return session.run(case.fetches, case.feeds)
    except Exception as error:  # its errors have no common base
        raise harness.PeerRefusalError(error) from error


if __name__ == "__main__":
    sys.exit(harness.main(make_case, ask_peer))
