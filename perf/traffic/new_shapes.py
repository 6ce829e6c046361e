#!/usr/bin/env python3
"""What Sluice pays for a shape that it has not seen, and for a model's first request.

    new_shapes.py FOLDER

FOLDER comes from prepare.sh. Each shape is sent twice in a row, and the median difference is what
being new costs. Each first request is that of a new process, and the median of five counts.
"""

from __future__ import annotations

import multiprocessing
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from traffic import Feeds, Run, load

SHAPES = 160


def texts(index: int) -> Feeds:
    ones = np.ones((2 + index % 4, 4 + index // 4), np.int64)
    return {"input_ids": 1000 * ones, "attention_mask": ones, "token_type_ids": 0 * ones}


def decoder_step(index: int) -> Feeds:
    past = np.zeros((1, 3, 8 + index, 64), np.float32)
    names = [f"past_key_values.{n}.{kind}" for n in range(30) for kind in ("key", "value")]
    return dict.fromkeys(names, past) | {
        "input_ids": np.array([[500]]),
        "attention_mask": np.ones((1, 9 + index), np.int64),
        "position_ids": np.array([[8 + index]]),
    }


MODELS: dict[str, Callable[[int], Feeds]] = {
    "minilm/f32.onnx": texts,
    "smollm2_optimum/model.onnx": decoder_step,
}


def twice(run: Run, feeds: Feeds) -> tuple[float, float]:
    start = time.perf_counter()
    run(feeds)
    middle = time.perf_counter()
    run(feeds)
    return middle - start, time.perf_counter() - middle


def first_requests(model: Path, feeds: Feeds) -> tuple[float, float]:
    return twice(load("sluice", model, 1), feeds)


def cost_of_being_new(model: Path, request: Callable[[int], Feeds]) -> float:
    run = load("sluice", model, 1)
    run(request(SHAPES))  # so that growing the arena is no part of it
    order = np.random.default_rng(0).permutation(SHAPES)
    return float(np.median([np.subtract(*twice(run, request(index))) for index in order]))


def main() -> None:
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    for name, request in MODELS.items():
        model = Path(sys.argv[1]) / name
        with multiprocessing.Pool(1, maxtasksperchild=1) as processes:
            pairs = [processes.apply(first_requests, (model, request(40))) for _ in range(5)]
            extra = processes.apply(cost_of_being_new, (model, request))
        first, second = 1e3 * np.median(pairs, axis=0)
        print(
            f"{name}: a new shape costs {1e6 * extra:.0f} µs more;"
            f" the first request takes {first:.1f} ms and the second {second:.1f} ms"
        )


if __name__ == "__main__":
    main()
