#!/usr/bin/env python3
"""Runs clang-tidy on the given sources, skipping those it has found clean before.

A clean result is remembered outside the checkout, under a hash of the source, the project
headers it reaches, the configuration and the tool's version. So all checkouts share results.
Run it from the root of a configured checkout; `./dev lint` does.
"""

from __future__ import annotations

import argparse
import functools
import hashlib
import os
import re
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nanobind
import numpy

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "sluice" / "tidy"
COMMAND = [
    "clang-tidy",
    "-p=build",
    "--quiet",
    # The compile commands are GCC's.
    "--extra-arg=-Wno-unknown-warning-option",
    "--extra-arg=-Qunused-arguments",
    # Highway would include each kernel once for every instruction set.
    "--extra-arg=-DHWY_COMPILE_ONLY_STATIC",
    # Skips the bodies of templates that a file does not use: a quarter of the time.
    "--extra-arg=-fdelayed-template-parsing",
]
# The extension module is built elsewhere, so it borrows a neighbour's compile command.
EXTENSION = Path("runtime/python")
EXTENSION_FLAGS = [
    f"--extra-arg=-isystem{folder}"
    for folder in (nanobind.include_dir(), numpy.get_include(), sysconfig.get_path("include"))
]
INCLUDE = re.compile(rb'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)
INCLUDE_FOLDERS = [Path("."), Path("build/generated"), *sorted(Path(".").glob("*/include"))]


@functools.cache
def included_by(file: Path) -> list[Path]:
    names = [name.decode() for name in INCLUDE.findall(file.read_bytes())]
    candidates = (folder / name for name in names for folder in [file.parent, *INCLUDE_FOLDERS])
    return [Path(os.path.relpath(path)) for path in candidates if path.is_file()]


def fingerprint(source: Path, tool: bytes) -> str:
    reached, pending = set(), [source, Path(".clang-tidy")]
    while pending:
        if (file := pending.pop()) not in reached:
            reached.add(file)
            pending += included_by(file)
    digest = hashlib.sha256(tool + bytes(source))
    for file in sorted(reached):
        digest.update(hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()


def is_clean(source: Path, tool: bytes) -> bool:
    mark = CACHE / fingerprint(source, tool)
    if mark.exists():
        return True
    flags = EXTENSION_FLAGS if source.parent == EXTENSION else []
    result = subprocess.run([*COMMAND, *flags, str(source)], capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    # A file that was edited during the check may not be the one that was checked.
    if mark.name == fingerprint(source, tool):
        mark.touch()
    return True


def drop_flags_that_clang_refuses() -> None:
    database = Path("build/compile_commands.json")
    flags = r" -fvect-cost-model=\w+| -include \S+cmake_pch\.hxx"
    database.write_text(re.sub(flags, "", database.read_text()))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", type=Path, nargs="+")
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()

    version = subprocess.check_output([COMMAND[0], "--version"]).splitlines()[0]
    tool = version + " ".join(COMMAND).encode()
    drop_flags_that_clang_refuses()
    CACHE.mkdir(parents=True, exist_ok=True)
    sources = [Path(os.path.relpath(source)) for source in args.sources]
    with ThreadPoolExecutor(args.jobs) as pool:
        clean = sum(pool.map(lambda source: is_clean(source, tool), sources))
    print(f"clang-tidy: {clean} of {len(sources)} files are clean")
    return 0 if clean == len(sources) else 1


if __name__ == "__main__":
    sys.exit(main())
