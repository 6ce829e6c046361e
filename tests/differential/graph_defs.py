#!/usr/bin/env python3
"""Compares Sluice with TensorFlow, its optimisers off, on random GraphDefs."""

import contextlib
import dataclasses
import sys
from typing import Any

import graph_def_flow
import graph_def_layers
import graph_def_ops
import graph_def_patterns
import graph_def_scenes
import graph_def_state
import harness
import numpy as np
from graph_def_draft import NO_OPTIMISERS, Draft, tf, v1
from unfit import UnfitError

STEPS = graph_def_ops.STEPS + graph_def_layers.STEPS + 3 * graph_def_patterns.STEPS
STEPS += graph_def_flow.steps_around(STEPS.copy())
SCENES = graph_def_scenes.SCENES + graph_def_state.SCENES
DTYPES = ["float32"] * 24 + ["float16"] * 5 + ["float64", "int32", "int64", "complex64"] * 2
DTYPES += "int8 int16 uint8 uint16 uint32 uint64 bool complex128 string".split()


@dataclasses.dataclass
class Case(harness.Case):
    for_peer: Any


def first_step(d):
    """Draws inputs until one fits, so that steps that need much are no rarer than others."""
    while True:
        step = d.choice(STEPS)

        def start(d, step=step):
            shape = d.dims(d.choice([0, 1, 1, 2, 2, 3, 3, 4, 4, 4, 5]))
            return step(d, d.given(d.array(shape, d.choice(DTYPES), d.with_specials), fed=0.95))

        with contextlib.suppress(UnfitError):
            return d.attempt([start], tries=12)


def make_case(seed):
    np.seterr(all="ignore")
    d = Draft(seed)
    results = []
    if has_scene := d.chance(0.25):
        with contextlib.suppress(UnfitError):
            results = d.attempt([d.choice(SCENES)])
    elif d.chance(0.005):
        with contextlib.suppress(UnfitError):
            results = d.attempt([graph_def_patterns.large])
    results = results or first_step(d)
    for _ in range(d.choice([0, 0, 1, 2, 3])):
        if not results[0].tensors or results[0].size > 20000:
            break
        with contextlib.suppress(UnfitError):
            results = d.attempt(STEPS, results[0]) + results[1:]
    # A fetch from the middle of a pattern must survive its fusion.
    results += d.sample(d.values, bool(d.values) and d.chance(0.3))
    names = (x.name if ":" in x.name else f"{x.name}:0" for x in results)
    graph = d.graph_def(substitute=True)
    resized = None if has_scene else harness.resize(d.feeds, d.declared, d)
    return Case(
        "pb",
        graph.SerializeToString(),
        {f"{name}:0": array for name, array in d.feeds.items()},
        list(dict.fromkeys(names)),
        d.tolerance,
        lambda: "\n".join(" ".join(str(part).split()) for part in [*graph.node, graph.library]),
        d.graph_def(substitute=False),
        resized=resized and {f"{name}:0": array for name, array in resized.items()},
    )


def ask_tensorflow(case):
    try:
        with tf.Graph().as_default():
            tf.import_graph_def(case.for_peer, name="")
            with v1.Session(config=NO_OPTIMISERS) as session:
                return session.run(case.fetches, case.feeds)
    except (tf.errors.OpError, ValueError) as error:
        raise harness.PeerRefusalError(str(error).partition("Original stack")[0][-300:]) from error


if __name__ == "__main__":
    sys.exit(harness.main(make_case, ask_tensorflow))
