"""Runs seeded random models through a peer and through Sluice, with and without its optimiser.

A generator calls main() with a function from a seed to a Case, and one that asks the peer.
"""

from __future__ import annotations

import argparse
import collections
import contextlib
import dataclasses
import enum
import io
import itertools
import multiprocessing
import random
import re
import struct
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

MODES = ("optimised", "not optimised")
# By the narrowest float anywhere in the model; see difference().
TOLERANCES = {np.float16: 1e-2, np.float32: 1e-4, np.float64: 1e-9}


@dataclasses.dataclass
class Case:
    format: str  # "onnx" or "pb"
    model: bytes
    feeds: dict[str, Any]
    fetches: list[str]
    tolerance: float
    describe: Callable[[], str]  # the model as text
    # The same inputs in other shapes, for a model without state.
    resized: dict[str, Any] | None = dataclasses.field(default=None, kw_only=True)
    # Sluice's errors for those resized inputs that do not fit, but that the peer runs anyway.
    misfits: re.Pattern[str] | None = dataclasses.field(default=None, kw_only=True)

    @property
    def runs(self) -> list[dict[str, Any]]:
        """The feeds for one loaded model, in turn."""
        return [self.feeds] if self.resized is None else [self.feeds, self.resized, self.feeds]


def resize(
    feeds: dict[str, Any], declared: dict[str, Sequence[int | None] | None], dice: random.Random
) -> dict[str, Any] | None:
    """Changes one of the sizes that the declared shapes leave open, wherever it is open."""
    open_axes = [
        (name, axis)
        for name, array in feeds.items()
        for axis in range(array.ndim)
        if array.shape[axis] > 0 and (declared[name] is None or declared[name][axis] is None)
    ]
    if not open_axes:
        return None
    name, axis = dice.choice(open_axes)
    old = feeds[name].shape[axis]
    positions = np.arange(dice.choice([1, old + 1, old + 3, 2 * old]))
    resized = dict(feeds)
    for name, axis in open_axes:
        if feeds[name].shape[axis] == old:
            resized[name] = resized[name].take(positions, axis, mode="wrap")
    return resized


class PeerRefusalError(Exception):
    """The peer cannot load or run the case, so there is nothing to compare."""


class Verdict(enum.Enum):
    AGREED = "agreed"
    PEER_REFUSED = "refused by the peer"
    UNSUPPORTED = "refused by Sluice as unsupported"
    FAILED = "failed"


MakeCase = Callable[[int], Case]
AskPeer = Callable[[Case], Sequence[Any]]
Outcome = tuple[Verdict, str]


def npy(value: Any) -> bytes:
    array = np.asarray(value)
    file = io.BytesIO()
    np.save(file, array.astype(bytes) if array.dtype == object else array)
    return file.getvalue()


class Worker:
    """A sluice-worker process; worker.cc gives its protocol."""

    def __init__(self, program: Path) -> None:
        self.process = subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def ask(self, case: Case) -> list[list[bytes]]:
        """An answer for each run in each of MODES. Raises EOFError if the process has died."""
        fields = [case.format.encode(), case.model, "\n".join(case.fetches).encode()]
        fields.append(str(len(case.runs)).encode())
        for feeds in case.runs:
            for name, value in feeds.items():
                fields += [name.encode(), npy(value)]
        parts = (struct.pack("I", len(field)) + field for field in fields)
        self.process.stdin.write(struct.pack("I", len(fields)) + b"".join(parts))
        self.process.stdin.flush()
        count = len(MODES) * len(case.runs)
        return [[self.read(self.size()) for _ in range(self.size())] for _ in range(count)]

    def read(self, size: int) -> bytes:
        data = self.process.stdout.read(size)
        if len(data) < size:
            raise EOFError
        return data

    def size(self) -> int:
        return struct.unpack("I", self.read(4))[0]


def difference(got: Any, want: Any, tolerance: float) -> str | None:
    """Floats may be off by `tolerance` times the greatest finite one, or 1 if that is more."""
    want = np.load(io.BytesIO(npy(want)))
    strings = got.dtype.kind == want.dtype.kind == "S"
    if got.shape != want.shape or (got.dtype != want.dtype and not strings):
        return f"got {got.dtype}{list(got.shape)}, want {want.dtype}{list(want.shape)}"
    if want.dtype.kind in "fc":
        got, want = (x.astype(np.promote_types(x.dtype, np.float64)) for x in (got, want))
        scale = np.abs(want[np.isfinite(want)]).max(initial=1)
        wrong = ~np.isclose(got, want, 0, tolerance * scale, equal_nan=True)
    else:
        wrong = np.asarray(got != want)
    if not wrong.any():
        return None
    at = int(np.argmax(wrong))
    return f"{wrong.sum()} of {wrong.size} wrong; [{at}] is {got.flat[at]}, want {want.flat[at]}"


def judge(case: Case, answers: list[list[bytes]], ask_peer: AskPeer) -> Outcome:
    runs = len(case.runs)
    outcome = judge_run(case, answers[::runs], ask_peer)
    if case.resized is None or outcome[0] != Verdict.AGREED:
        return outcome
    if answers[2::runs] != answers[::runs]:
        return Verdict.FAILED, "after another shape, the same input gave other bits"
    # The model need not fit the other shapes.
    verdict, text = judge_run(
        dataclasses.replace(case, feeds=case.resized), answers[1::runs], ask_peer
    )
    if verdict != Verdict.FAILED or (case.misfits and case.misfits.search(text)):
        return outcome
    return verdict, f"resized: {text}"


def judge_run(case: Case, answers: list[list[bytes]], ask_peer: AskPeer) -> Outcome:
    try:
        wanted = ask_peer(case)
    except PeerRefusalError as refusal:
        return Verdict.PEER_REFUSED, str(refusal)
    for mode, (code, *fields) in zip(MODES, answers, strict=True):
        if code != b"OK":
            message = fields[0].decode(errors="replace")
            if code == b"UNIMPLEMENTED":
                return Verdict.UNSUPPORTED, message
            return Verdict.FAILED, f"{mode}: {message}"
        for name, field, want in zip(case.fetches, fields, wanted, strict=True):
            if problem := difference(np.load(io.BytesIO(field)), want, case.tolerance):
                return Verdict.FAILED, f"{mode}: {name}: {problem}"
    return Verdict.AGREED, ""


def try_seeds(
    first: int, program: Path, make_case: MakeCase, ask_peer: AskPeer, pipe: Connection
) -> None:
    worker = Worker(program)
    for seed in itertools.count(first):
        case = make_case(seed)
        try:
            pipe.send(judge(case, worker.ask(case), ask_peer))
        except EOFError:
            pipe.send((Verdict.FAILED, f"Sluice died with status {worker.process.wait()}"))
            worker = Worker(program)


def outcomes(
    seed: int, program: Path, make_case: MakeCase, ask_peer: AskPeer
) -> Iterator[tuple[int, Outcome]]:
    """Endless. The peer runs in a child process, since odd models can crash it."""
    while True:
        ours, theirs = multiprocessing.Pipe(duplex=False)
        child = multiprocessing.get_context("fork").Process(
            target=try_seeds, args=(seed, program, make_case, ask_peer, theirs)
        )
        child.start()
        theirs.close()
        try:
            while True:
                yield seed, ours.recv()
                seed += 1
        except EOFError:
            child.join()
        finally:
            child.kill()
        if child.exitcode >= 0:
            raise SystemExit(f"the generator failed on seed {seed}")
        yield seed, (Verdict.PEER_REFUSED, f"the peer died with status {child.exitcode}")
        seed += 1


def main(make_case: MakeCase, ask_peer: AskPeer) -> int:
    parser = argparse.ArgumentParser(description=sys.modules["__main__"].__doc__)
    parser.add_argument("worker", type=Path, help="build/sluice-worker")
    parser.add_argument("--seed", type=int, default=1, help="the first seed")
    parser.add_argument("--graphs", type=int, default=1000, help="how many to compare")
    parser.add_argument("--show", action="store_true", help="print the first seed's case and stop")
    parser.add_argument("--refusals", action="store_true", help="list the peer's reasons too")
    args = parser.parse_args()
    if args.show:
        case = make_case(args.seed)
        print(case.describe(), *(f"{k} = {v!r}" for k, v in case.feeds.items()), sep="\n")
        print("resized:", {k: v.shape for k, v in (case.resized or {}).items()})
        print(*judge(case, Worker(args.worker).ask(case), ask_peer))
        return 0

    counts = collections.Counter()
    reasons = collections.Counter()
    with contextlib.closing(outcomes(args.seed, args.worker, make_case, ask_peer)) as results:
        for seed, (verdict, text) in results:
            counts[verdict] += 1
            if verdict == Verdict.FAILED:
                print(f"FAILED --seed {seed} --show: {text}", flush=True)
            elif verdict == Verdict.UNSUPPORTED or (text and args.refusals):
                reasons[verdict.value, re.sub(r"\d+", "N", " ".join(text.split()))[:200]] += 1
            compared = counts[Verdict.AGREED] + counts[Verdict.FAILED]
            # A generator whose models are mostly refused tests little.
            if compared == args.graphs or counts.total() > 2 * args.graphs + 100:
                break
    for (verdict, reason), count in reasons.most_common(40):
        print(f"{count} {verdict}: {reason}")
    print(", ".join(f"{counts[verdict]} {verdict.value}" for verdict in Verdict))
    return 0 if counts[Verdict.AGREED] == args.graphs else 1
