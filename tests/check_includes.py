#!/usr/bin/env python3
"""Checks that each of the given C++ files includes only its own folder and earlier ones."""

import re
import sys
from pathlib import PurePosixPath

# A family of ops may build on those before it.
FAMILIES = "control array math linalg conv quantized state sparse text random image signal trees"


def families_in(folder: str) -> list[str]:
    return [f"{folder}/{family}" for family in FAMILIES.split()]


ORDER = [
    "graph/base",
    "graph/tensor",
    "graph",
    "graph/ops",
    *families_in("graph/ops"),
    "graph/analysis",
    "graph/passes",
    "graph/passes/rewrites",
    "graph/import",
    "graph/import/code",
    "graph/import/onnx",
    *families_in("graph/import/onnx/ops"),
    "graph/import/tensorflow",
    *families_in("graph/import/tensorflow/ops"),
    "graph/import/tensorflow/saved_model",
    "kernels/simd",
    "kernels",
    *families_in("kernels"),
    "scheduler",
    "scheduler/plan",
    "scheduler/run",
    "runtime",
    "runtime/serving",
    "runtime/c",
    "runtime/server",
    "runtime/server/json",
    "runtime/server/http",
    "runtime/server/grpc",
    "runtime/cli",
    "runtime/python",
]
RANKS = {PurePosixPath(folder): rank for rank, folder in enumerate(ORDER)}
LAYERS = {folder.parts[0] for folder in RANKS}


def faults(path: PurePosixPath, text: str) -> list[str]:
    if path.parts[0] not in LAYERS:
        return []
    installed = "include" in path.parts
    if not installed and path.parent not in RANKS:
        return [f"{path}: its folder has no place in {__file__}"]
    found = []
    for number, line in enumerate(text.splitlines(), 1):
        match = re.match(r'#include "(.+)"', line)
        if not match or PurePosixPath(match[1]).parts[0] not in LAYERS:
            continue
        rank = RANKS.get(PurePosixPath(match[1]).parent, len(ORDER))
        if installed or rank > RANKS[path.parent]:
            found.append(f"{path}:{number}: {path.parent}/ must not include {match[1]}")
    return found


def main() -> int:
    found = []
    for name in sys.argv[1:]:
        with open(name, encoding="utf-8") as file:
            found += faults(PurePosixPath(name), file.read())
    for fault in found:
        print(fault)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
