#!/usr/bin/env python3
"""Times Sluice beside its peers and prints a Markdown table.

    compare.py build/sluice FOLDER... [--threads N] [--rounds N]

A folder is a workload of make_workloads.py or a test case with a case.json. A workload runs on
every peer and in both of Sluice's formats, of which the slower counts; a case runs on the
runtime that its format belongs to. Sluice's first output must match that of a peer.

Contestants take turns on the same N processors, and each keeps its fastest call: on a shared
machine medians swing twofold from one second to the next.
Exits 1 if a contestant fails or a speed-up is below its target.
"""

from __future__ import annotations

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

# Speed-ups over the fastest peer.
TARGETS = {
    "small-dag": 4.0,
    "branchy-loop": 35.0,
    "lstm-loop": 3.5,
    "towers": 1.18,
    "encoder": 1.15,
    "mobilenet-v2": 1.2,
    "resnet50": 1.3,
}
CASE_TARGET = 0.9
TIME_PEER = Path(__file__).resolve().with_name("time_peer.py")


@dataclass
class Contest:
    folder: Path
    models: list[str]
    peers: dict[str, str]  # the model that each runs; the first gives the expected output
    inputs: dict[str, str]
    outputs: list[str]
    flags: list[str] = field(default_factory=list)
    best_us: dict[str, float] = field(default_factory=dict)
    sound: bool = True

    @staticmethod
    def read(folder: Path) -> Contest:
        if not (folder / "case.json").exists():
            peers = dict.fromkeys(["onnxruntime", "openvino"], "model.onnx")
            peers |= dict.fromkeys(["tensorflow", "tensorflow_xla"], "model.pb")
            return Contest(folder, ["model.pb", "model.onnx"], peers, {"x": "x.npy"}, ["y"])
        case = json.loads((folder / "case.json").read_text())
        model = case["model"]
        peer = "onnxruntime" if model.endswith(".onnx") else "tensorflow"
        flags = ["--signature", case["signature"]] if "signature" in case else []
        inputs = case.get("inputs", {})
        return Contest(folder, [model], {peer: model}, inputs, list(case["outputs"]), flags)

    def call(self, command: list[str], outputs: list[str]) -> str | None:
        words = command + self.flags
        words += [f"--input={name}={file}" for name, file in self.inputs.items()]
        words += [f"--output={name}" for name in outputs]
        result = subprocess.run(words, cwd=self.folder, capture_output=True, text=True)
        if result.returncode == 0:
            return result.stdout
        print(f"failed: {' '.join(words)}: {result.stderr[-200:]}", file=sys.stderr)
        self.sound = False
        return None

    def run(self, sluice: str, threads: int, rounds: int, seconds: float, scratch: Path) -> None:
        want, got = scratch / "want.npy", scratch / "got.npy"
        commands = {
            peer: [sys.executable, str(TIME_PEER), peer, model]
            for peer, model in self.peers.items()
        }
        commands[next(iter(self.peers))].append(f"--save={want}")
        commands |= {model: [sluice, "bench", model, "--json"] for model in self.models}
        self.best_us = dict.fromkeys(commands, math.inf)
        for _ in range(rounds):
            for name, command in commands.items():
                flags = [f"--threads={threads}", f"--seconds={seconds}"]
                if answer := self.call(command + flags, self.outputs):
                    self.best_us[name] = min(self.best_us[name], json.loads(answer)["min_us"])
        for model in self.models:
            self.call([sluice, "run", model, f"--threads={threads}"], [f"{self.outputs[0]}={got}"])
            if self.sound and not agree(got, want):
                print(f"wrong: {self.folder / model}", file=sys.stderr)
                self.sound = False

    def speed_up(self) -> float:
        if not self.sound:
            return 0.0
        fastest_peer = min(self.best_us[peer] for peer in self.peers)
        return fastest_peer / max(self.best_us[model] for model in self.models)

    def target(self) -> float:
        return TARGETS.get(self.folder.name, CASE_TARGET)

    def row(self) -> str:
        ours, theirs = (
            ", ".join(f"{name} {self.best_us[name]:,.1f}" for name in names)
            for names in (self.models, self.peers)
        )
        cells = [self.folder.name, ours, theirs, f"{self.speed_up():.2f}x", f"{self.target()}x"]
        return f"| {' | '.join(cells)} |"


def agree(got_file: Path, want_file: Path) -> bool:
    got, want = np.load(got_file), np.load(want_file, allow_pickle=True)
    if got.shape != want.shape or want.dtype.kind != "f" or want.size == 0:
        return np.array_equal(got, want.astype(got.dtype))
    return np.allclose(got, want, rtol=1e-3, atol=1e-3 * want.std())


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sluice", type=Path)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=1, help="for each turn")
    args = parser.parse_intermixed_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.threads])

    print("| model | Sluice (µs) | peers (µs) | speed-up | target |")
    print("| --- | --- | --- | --- | --- |")
    contests = [Contest.read(folder) for folder in args.folders]
    sluice = str(args.sluice.resolve())
    for contest in contests:
        with tempfile.TemporaryDirectory() as scratch:
            contest.run(sluice, args.threads, args.rounds, args.seconds, Path(scratch))
        print(contest.row(), flush=True)
    if all(contest.sound for contest in contests):
        mean = statistics.geometric_mean(contest.speed_up() for contest in contests)
        print(f"\nGeometric mean: {mean:.2f}x")
    return 0 if all(contest.speed_up() >= contest.target() for contest in contests) else 1


if __name__ == "__main__":
    sys.exit(main())
