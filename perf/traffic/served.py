#!/usr/bin/env python3
"""Times what `sluice serve` adds to a run, on loopback.

    served.py FOLDER [MEASURE...] [--program PATH] [--baseline PATH] [--rounds N]

FOLDER comes from prepare.sh. The contestants take turns, and each keeps its best round.

    requests   requests a second to a one-op model, from wrk with 32 connections, while 5,000 others
               are idle. With --baseline, also those of another build, which gets no idle ones.
    token      a token of SmolLM2 after 1,024, through tritonclient's streams and in the process.
               The logits must be the same.
"""

from __future__ import annotations

import argparse
import contextlib
import queue
import re
import resource
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx.parser
from generation import MODEL, feeds

HOST = "127.0.0.1"
IDLE_CONNECTIONS = 5000
CONTEXT, TOKENS = 1024, 32
ONE_OP = """<ir_version: 8, opset_import: ["": 18]>
    relu (float[n] x) => (float[n] y) { y = Relu(x) }"""
WRK_SCRIPT = """wrk.method = "POST"
wrk.body = '{"inputs":[{"name":"x","datatype":"FP32","shape":[4],"data":[1,-2,3,4]}]}'"""

# Takes a step, which may be a stream's first, and gives its logits.
Step = Callable[[dict[str, np.ndarray], bool], np.ndarray]


@contextlib.contextmanager
def serving(program: Path, repository: Path, *flags: str) -> Iterator[list[int]]:
    """Gives the ports, with HTTP's last."""
    command = [str(program), "serve", str(repository), "--port=0", *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            ports = []
            for line in server.stderr or ():
                ports += [int(port) for port in re.findall(rf"{HOST}:(\d+)", line)]
                if line.startswith("listening"):
                    break
            yield ports
        finally:
            server.kill()


def requests_a_second(program: Path, scratch: Path, idle: int) -> float:
    with serving(program, scratch / "relu") as (port,), contextlib.ExitStack() as stack:
        for _ in range(idle):
            stack.enter_context(socket.create_connection((HOST, port)))
        url = f"http://{HOST}:{port}/v2/models/m/infer"
        command = ["wrk", "-t1", "-c32", "-d5s", "-s", str(scratch / "post.lua"), url]
        report = subprocess.check_output(command, text=True)
    if "Non-2xx" in report or "Socket errors" in report:
        sys.exit(report)
    return float(re.findall(r"Requests/sec:\s+(\S+)", report)[0])


def time_requests(options: argparse.Namespace, scratch: Path) -> None:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    (scratch / "relu/m/1").mkdir(parents=True)
    onnx.save(onnx.parser.parse_model(ONE_OP), scratch / "relu/m/1/model.onnx")
    (scratch / "post.lua").write_text(WRK_SCRIPT)
    ours = theirs = 0.0
    for _ in range(options.rounds):
        ours = max(ours, requests_a_second(options.program, scratch, IDLE_CONNECTIONS))
        if options.baseline:
            theirs = max(theirs, requests_a_second(options.baseline, scratch, 0))
    print(f"requests  {ours:,.0f} a second")
    if theirs:
        print(f"baseline  {theirs:,.0f} a second: {ours / theirs:.2f}x")


def steps_of(path: Path, grpc_port: int, port: int, stack: contextlib.ExitStack) -> dict[str, Step]:
    import sluice
    import tritonclient.grpc
    import tritonclient.http
    from tritonclient.utils import np_to_triton_dtype

    stream = sluice.load(path, threads=1).stream()
    grpc = stack.enter_context(tritonclient.grpc.InferenceServerClient(f"{HOST}:{grpc_port}"))
    http = stack.enter_context(tritonclient.http.InferenceServerClient(f"{HOST}:{port}"))
    answers: queue.SimpleQueue[Any] = queue.SimpleQueue()
    grpc.start_stream(lambda result, error: answers.put(error or result))

    def inputs(api: Any, arrays: dict[str, np.ndarray]) -> list[Any]:
        return [
            api.InferInput(name, x.shape, np_to_triton_dtype(x.dtype)).set_data_from_numpy(x)
            for name, x in arrays.items()
        ]

    def in_process(arrays: dict[str, np.ndarray], starts: bool) -> np.ndarray:
        if starts:
            stream.reset()
        return stream.run(arrays)["logits"]

    def over_grpc(arrays: dict[str, np.ndarray], starts: bool) -> np.ndarray:
        tensors = inputs(tritonclient.grpc, arrays)
        grpc.async_stream_infer("m", tensors, sequence_id=1, sequence_start=starts)
        return answers.get(timeout=120).as_numpy("logits")

    def over_http(arrays: dict[str, np.ndarray], starts: bool) -> np.ndarray:
        tensors = inputs(tritonclient.http, arrays)
        return http.infer("m", tensors, sequence_id=2, sequence_start=starts).as_numpy("logits")

    return {"in process": in_process, "gRPC": over_grpc, "HTTP": over_http}


def seconds_a_token(step: Step) -> tuple[float, np.ndarray]:
    for at in range(0, CONTEXT, 128):
        step(feeds(0, at, at + 128), at == 0)
    times = []
    for at in range(CONTEXT, CONTEXT + TOKENS):
        start = time.perf_counter()
        logits = step(feeds(0, at, at + 1), False)
        times.append(time.perf_counter() - start)
    return statistics.median(times), logits


def time_token(options: argparse.Namespace, scratch: Path) -> None:
    folder = options.folder.resolve() / MODEL
    (scratch / "chat/m").mkdir(parents=True)
    (scratch / "chat/m/1").symlink_to(folder)
    with contextlib.ExitStack() as stack:
        grpc_port, port = stack.enter_context(
            serving(options.program, scratch / "chat", "--grpc-port=0", "--threads=1")
        )
        steps = steps_of(folder / "model.onnx", grpc_port, port, stack)
        rounds = [
            {name: seconds_a_token(step) for name, step in steps.items()}
            for _ in range(options.rounds)
        ]
    best = {name: min(each[name][0] for each in rounds) for name in steps}
    for name, seconds in best.items():
        if not np.array_equal(rounds[0][name][1], rounds[0]["in process"][1]):
            sys.exit(f"the logits over {name} differ")
        print(f"{name:10}  {seconds * 1e3:.2f} ms a token: {seconds / best['in process']:.2f}x")


def main() -> None:
    measures = {"requests": time_requests, "token": time_token}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("measures", nargs="*", default=list(measures))
    parser.add_argument("--program", type=Path, default=Path(__file__).parents[2] / "build/sluice")
    parser.add_argument("--baseline", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.measures:
            measures[name](options, Path(scratch))


if __name__ == "__main__":
    main()
