#!/usr/bin/env python3
"""Runs ONNX's operator conformance tests through `sluice run`.

    conformance.py build/sluice SUITE [--known-failures FILE]

SUITE is the `data/node` folder of Debian's libonnx-testdata or of the onnx package. Left out
are training ops, and tests whose values do not fit a .npy file, such as sequences.

It fails if a test fails that is not listed in FILE, or if one passes that is.
"""

from __future__ import annotations

import argparse
import json
import re
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx

sys.path.append(str(Path(__file__).parents[3]))
import check_cases

TRAINING = re.compile(
    "test_(sce|nllloss|adagrad|adam|momentum|nesterov|training_|bernoulli)|training_mode"
)
NPY_TYPES = range(onnx.TensorProto.FLOAT, onnx.TensorProto.UINT64 + 1)


def save(values: Iterable[onnx.ValueInfoProto], kind: str, test: Path, out: Path) -> dict[str, str]:
    files = {}
    for index, value in enumerate(values):
        tensor = onnx.load_tensor(str(test / "test_data_set_0" / f"{kind}_{index}.pb"))
        array = onnx.numpy_helper.to_array(tensor)
        if array.dtype == object:
            array = np.char.encode(array.astype(str))
        files[value.name] = f"{kind}{index}.npy"
        np.save(out / files[value.name], array)
    return files


def failure(sluice: Path, model: Path, graph: onnx.GraphProto) -> str | None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        case = {
            "model": str(model),
            "inputs": save(graph.input, "input", model.parent, folder),
            "outputs": save(graph.output, "output", model.parent, folder),
            "rtol": 1e-3,
            "atol": 1e-7,
        }
        (folder / "case.json").write_text(json.dumps(case))
        return check_cases.failure([str(sluice), "run"], folder, sanitized=False)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sluice", type=Path)
    parser.add_argument("suite", type=Path)
    parser.add_argument("--known-failures", type=Path)
    args = parser.parse_args()
    listed = args.known_failures.read_text() if args.known_failures else ""
    known = set(re.sub("#.*", "", listed).split())

    total = 0
    failed = set()
    for model in sorted(args.suite.resolve().glob("*/model.onnx")):
        name, graph = model.parent.name, onnx.load(model).graph
        types = (value.type.tensor_type.elem_type for value in [*graph.input, *graph.output])
        if TRAINING.search(name) or not all(each in NPY_TYPES for each in types):
            continue
        total += 1
        if problem := failure(args.sluice.resolve(), model, graph):
            failed.add(name)
            if name not in known:
                print(f"FAIL {name}: {problem}", flush=True)
    for name in sorted(known - failed):
        print(f"{name} does not fail; remove it from {args.known_failures}")
    print(f"{total - len(failed)} passed, {len(failed)} failed")
    return 0 if total and failed == known else 1


if __name__ == "__main__":
    sys.exit(main())
