#!/usr/bin/env python3
"""Runs every case below the given folders through `sluice run` and compares the outputs.

    check_cases.py build/sluice FOLDER... [--match GLOB] [--threads N]

A case is a folder with a case.json, whose keys are:

    model, signature   the file or SavedModel folder; the signature to call
    inputs, outputs    names to .npy files
    rtol, atol         as in numpy.isclose; NaN equals NaN
    error.mentions     the run must exit with status 1 and a message that holds these words
    timeout_ms         passed as --timeout-ms
    stateful           the outputs hold for the first call only; other cases are run twice
"""

from __future__ import annotations

import argparse
import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

TIME_LIMIT_S = 20
MEMORY_LIMIT_BYTES = 2 << 30


def command(run: list[str], case: dict[str, Any], scratch: Path) -> list[str]:
    words = [*run, case["model"]]
    if not case.get("stateful"):
        words += ["--repeat", "2"]
    if "signature" in case:
        words += ["--signature", case["signature"]]
    if "timeout_ms" in case:
        words += ["--timeout-ms", str(case["timeout_ms"])]
    for name, file in case.get("inputs", {}).items():
        words += ["--input", f"{name}={file}"]
    for index, name in enumerate(case["outputs"]):
        words += ["--output", f"{name}={scratch / f'{index}.npy'}"]
    return words


def difference(got: np.ndarray, want: np.ndarray, rtol: float, atol: float) -> str | None:
    both_strings = got.dtype.kind == want.dtype.kind == "S"
    if got.shape != want.shape or (got.dtype != want.dtype and not both_strings):
        return f"got {got.dtype}{list(got.shape)}, want {want.dtype}{list(want.shape)}"
    if want.dtype.kind in "fc":
        wrong = ~np.isclose(got, want, rtol, atol, equal_nan=True)
    else:
        wrong = np.asarray(got != want)
    if wrong.any():
        first = int(np.argmax(wrong))
        return f"{wrong.sum()} wrong; [{first}] is {got.flat[first]}, want {want.flat[first]}"
    return None


def limit_memory() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT_BYTES, MEMORY_LIMIT_BYTES))


def failure(run: list[str], folder: Path, sanitized: bool) -> str | None:
    """Says how the case in `folder` fails, or None if it passes."""
    case = json.loads((folder / "case.json").read_text())
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        try:
            result = subprocess.run(
                command(run, case, scratch),
                cwd=folder,
                capture_output=True,
                errors="replace",
                timeout=None if sanitized else TIME_LIMIT_S,
                preexec_fn=None if sanitized else limit_memory,
            )
        except subprocess.TimeoutExpired:
            return f"no answer in {TIME_LIMIT_S} s"
        message = " ".join(result.stderr.split())
        if "error" in case:
            if result.returncode != 1:
                return f"want a refusal with exit status 1, got {result.returncode}"
            missing = [word for word in case["error"]["mentions"] if word not in message]
            return f"message lacks {missing}: {message[:200]}" if missing or not message else None
        if result.returncode != 0:
            return f"exit status {result.returncode}: {message[:200]}"
        for index, (output, file) in enumerate(case["outputs"].items()):
            if not (scratch / f"{index}.npy").exists():
                return f"{output}: not written"
            got, want = np.load(scratch / f"{index}.npy"), np.load(folder / file)
            if problem := difference(got, want, case.get("rtol", 1e-4), case.get("atol", 1e-5)):
                return f"{output}: {problem}"
    return None


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sluice", type=Path)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--match", default="*", help="only case folders named like this")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--no-optimize", action="store_true")
    parser.add_argument("--sanitized", action="store_true", help="no time or memory limit")
    parser.add_argument("--at-least", type=int, help="passes needed (default: all)")
    args = parser.parse_args()

    found = (file.parent for folder in args.folders for file in folder.rglob("case.json"))
    cases = sorted(case for case in found if case.match(args.match))
    run = [str(args.sluice.resolve()), "run", "--threads", str(args.threads)]
    if args.no_optimize:
        run.append("--no-optimize")
    passed = 0
    for case in cases:
        if problem := failure(run, case, args.sanitized):
            print(f"FAIL {case.name}: {problem}", flush=True)
        else:
            passed += 1
    print(f"{passed} passed, {len(cases) - passed} failed")
    return 0 if cases and passed >= (args.at_least or len(cases)) else 1


if __name__ == "__main__":
    sys.exit(main())
