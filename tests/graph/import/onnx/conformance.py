#!/usr/bin/env python3
"""Runs ONNX's operator conformance tests through `sluice run`. Needs the onnx package.

    conformance.py build/sluice SUITE [--known-failures FILE]

SUITE is a folder of tests, such as `data/node` of Debian's libonnx-testdata, or "generated" for
those that the installed onnx package generates. Left out are tests of training, those whose answer
is random, and those whose values do not fit a .npy file, such as sequences and 8-bit floats.

It fails if a test fails that is not listed in FILE, or if one passes that is.
"""

from __future__ import annotations

import argparse
import json
import re
import sys
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper
from onnx.backend.test.case.node import collect_testcases

sys.path.append(str(Path(__file__).parents[3]))
import check_cases

TRAINING = re.compile("test_(adagrad|adam|momentum|nesterov|training_|bernoulli)|training_mode")
# As in ONNX's own runner: two steps of bfloat16.
BFLOAT16_RTOL = 2**-6


class Test(NamedTuple):
    name: str
    model: onnx.ModelProto
    inputs: Sequence[Any]
    outputs: Sequence[Any]
    rtol: float = 1e-3
    atol: float = 1e-7


def stored_tests(suite: Path) -> Iterator[Test]:
    for file in sorted(suite.glob("*/model.onnx")):
        data = file.parent / "test_data_set_0"
        inputs, outputs = (
            sorted(data.glob(f"{kind}_*.pb"), key=lambda path: (len(path.name), path))
            for kind in ("input", "output")
        )
        yield Test(file.parent.name, onnx.load(file), inputs, outputs)


def generated_tests() -> Iterator[Test]:
    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases(None)
    return (Test(c.name, c.model, *c.data_sets[0], c.rtol, c.atol) for c in cases)


def element_type(value: onnx.ValueInfoProto) -> int:
    return int(value.type.tensor_type.elem_type)


def fits_npy(graph: onnx.GraphProto) -> bool:
    types = map(element_type, [*graph.input, *graph.output])
    return all(TensorProto.FLOAT <= each <= TensorProto.BFLOAT16 for each in types)


def widen_bfloat16(graph: onnx.GraphProto) -> None:
    """Casts such inputs from float32 and such outputs to it, since .npy has no bfloat16."""
    for values, are_inputs in ((graph.input, True), (graph.output, False)):
        for value in (each for each in values if element_type(each) == TensorProto.BFLOAT16):
            narrow, wide = [value.name], [f"{value.name}_float32"]
            if are_inputs:
                graph.node.insert(0, helper.make_node("Cast", wide, narrow, to=element_type(value)))
            else:
                graph.node.append(helper.make_node("Cast", narrow, wide, to=TensorProto.FLOAT))
            value.name, value.type.tensor_type.elem_type = wide[0], TensorProto.FLOAT


def as_array(value: Any, declared: onnx.ValueInfoProto) -> Any:
    if isinstance(value, Path):
        value = onnx.load_tensor(str(value))
    if isinstance(value, TensorProto):
        value = onnx.numpy_helper.to_array(value)
    array = np.asarray(value)
    if array.dtype == np.uint16 and element_type(declared) == TensorProto.FLOAT:
        # Old suites hold the bits of a bfloat16.
        array = array.view(helper.tensor_dtype_to_np_dtype(TensorProto.BFLOAT16))
    if array.dtype.name == "bfloat16":
        return array.astype(np.float32)
    return np.char.encode(array.astype(str)) if array.dtype.kind in "OU" else array


def save(
    declared: Iterable[onnx.ValueInfoProto], values: Sequence[Any], kind: str, out: Path
) -> dict[str, str]:
    files = {}
    for index, (info, value) in enumerate(zip(declared, values, strict=True)):
        files[info.name] = f"{kind}{index}.npy"
        np.save(out / files[info.name], as_array(value, info))
    return files


def failure(sluice: Path, test: Test) -> str | None:
    graph = test.model.graph
    narrow = all(element_type(value) == TensorProto.BFLOAT16 for value in graph.output)
    widen_bfloat16(graph)
    weights = {tensor.name for tensor in graph.initializer}
    fed = (value for value in graph.input if value.name not in weights)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        onnx.save(test.model, folder / "model.onnx")
        case = {
            "model": "model.onnx",
            "inputs": save(fed, test.inputs, "input", folder),
            "outputs": save(graph.output, test.outputs, "output", folder),
            "rtol": max(test.rtol, BFLOAT16_RTOL) if narrow else test.rtol,
            "atol": test.atol,
        }
        (folder / "case.json").write_text(json.dumps(case))
        return check_cases.failure([str(sluice), "run"], folder, sanitized=False)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sluice", type=Path)
    parser.add_argument("suite")
    parser.add_argument("--known-failures", type=Path)
    args = parser.parse_args()
    listed = args.known_failures.read_text() if args.known_failures else ""
    known = set(re.sub("#.*", "", listed).split())

    passed = left_out = 0
    failed = set()
    for test in generated_tests() if args.suite == "generated" else stored_tests(Path(args.suite)):
        if TRAINING.search(test.name) or not fits_npy(test.model.graph):
            left_out += 1
        elif problem := failure(args.sluice.resolve(), test):
            failed.add(test.name)
            if test.name not in known:
                print(f"FAIL {test.name}: {problem}", flush=True)
        else:
            passed += 1
    for name in sorted(known - failed):
        print(f"{name} does not fail; remove it from {args.known_failures}")
    print(f"{passed} passed, {len(failed)} failed, {left_out} left out")
    return 0 if passed and failed == known else 1


if __name__ == "__main__":
    sys.exit(main())
