#!/usr/bin/env python3
"""Times one peer on one model and prints JSON. Its first output may be saved as a .npy file."""

from __future__ import annotations

import argparse
import json
import os
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

Run = Callable[[], Any]  # returns the outputs, in order


@dataclass
class Job:
    model: Path
    signature: str
    inputs: dict[str, np.ndarray]
    outputs: list[str]
    threads: int


def tensorflow(job: Job, xla: bool = False) -> Run:
    import tensorflow.compat.v1 as tf
    from tensorflow.core.protobuf import config_pb2

    config = tf.ConfigProto(
        intra_op_parallelism_threads=job.threads,
        inter_op_parallelism_threads=job.threads if job.threads > 1 else -1,  # -1: the caller's
        allow_soft_placement=True,
    )
    if xla:  # takes effect on CPU only with TF_XLA_FLAGS=--tf_xla_cpu_global_jit
        config.graph_options.optimizer_options.global_jit_level = tf.OptimizerOptions.ON_2
    session = tf.Session(graph=tf.Graph(), config=config)
    with session.graph.as_default():
        if job.model.is_dir():
            saved = tf.saved_model.loader.load(session, ["serve"], str(job.model))
            signature = saved.signature_def[job.signature]
            feeds = [signature.inputs[name].name for name in job.inputs]
            fetches = [signature.outputs[name].name for name in job.outputs]
        else:
            graph = tf.GraphDef.FromString(job.model.read_bytes())
            tf.import_graph_def(graph, name="")
            feeds, fetches = list(job.inputs), job.outputs
    # The cheapest way into a session: names are resolved once.
    call = session._make_callable_from_options(
        config_pb2.CallableOptions(feed=feeds, fetch=fetches)
    )
    values = list(job.inputs.values())
    return lambda: call(*values)


def tensorflow_xla(job: Job) -> Run:
    os.environ["TF_XLA_FLAGS"] = "--tf_xla_cpu_global_jit"
    return tensorflow(job, xla=True)


def onnxruntime(job: Job) -> Run:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime as ort

    ort.disable_telemetry_events()
    options = ort.SessionOptions()
    options.intra_op_num_threads = job.threads
    options.log_severity_level = 3
    model = ort.InferenceSession(str(job.model), options, ["CPUExecutionProvider"])
    return lambda: model.run(job.outputs, job.inputs)


def openvino(job: Job) -> Run:
    from openvino import Core

    config = {"INFERENCE_NUM_THREADS": job.threads, "INFERENCE_PRECISION_HINT": "f32"}
    request = Core().compile_model(job.model, "CPU", config).create_infer_request()
    return lambda: request.infer(job.inputs)


PEERS: dict[str, Callable[[Job], Run]] = {
    "tensorflow": tensorflow,
    "tensorflow_xla": tensorflow_xla,
    "onnxruntime": onnxruntime,
    "openvino": openvino,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("model", type=Path)
    parser.add_argument("--signature", default="serving_default")
    parser.add_argument("--input", action="append", default=[], metavar="NAME=FILE.npy")
    parser.add_argument("--output", action="append", default=[], metavar="NAME")
    parser.add_argument("--save", type=Path, metavar="FILE.npy")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=2)
    args = parser.parse_args()

    inputs = {name: np.load(file) for name, file in (word.split("=", 1) for word in args.input)}
    run = PEERS[args.peer](Job(args.model, args.signature, inputs, args.output, args.threads))
    outputs = run()  # a model with state answers differently the next time
    if args.save:
        np.save(args.save, outputs[0])
    for _ in range(2):
        run()

    times: list[float] = []
    end = time.perf_counter() + args.seconds
    while len(times) < 5 or time.perf_counter() < end:
        start = time.perf_counter()
        run()
        times.append((time.perf_counter() - start) * 1e6)
    print(json.dumps({"median_us": statistics.median(times), "min_us": min(times)}))


if __name__ == "__main__":
    main()
