#!/usr/bin/env python3
"""Trains the demo, a character-level GRU that spells out numbers below 10,000.

Writes speller.pb beside this file. The graph has two loops: one reads the
digits, and one writes a character at a time until it has written a full stop.
A tenth of the numbers are left out of training and used to score the graph.
Needs TensorFlow, and a minute and a half on one core.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen "
    "fourteen fifteen sixteen seventeen eighteen nineteen"
).split()
TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
ALPHABET = "0123456789=. -abcdefghijklmnopqrstuvwxyz"
START, STOP = ALPHABET.index("="), ALPHABET.index(".")
LONGEST = 56
HIDDEN = 128
BATCH = 48
STEPS = 2400

Weights = dict[str, Any]


def spell(number: int) -> str:
    if number < 20:
        return SMALL[number]
    if number < 100:
        return TENS[number // 10 - 2] + (f"-{SMALL[number % 10]}" if number % 10 else "")
    unit, name = (1000, "thousand") if number >= 1000 else (100, "hundred")
    count, rest = divmod(number, unit)
    tail = f"{' and' if rest < 100 else ''} {spell(rest)}" if rest else ""
    return f"{SMALL[count]} {name}{tail}"


def step(weights: Weights, state: Any, characters: Any) -> Any:
    """The GRU's state after it has read one more character."""
    x_reset, x_keep, x_new = tf.split(tf.gather(weights["input"], characters), 3, 1)
    h_reset, h_keep, h_new = tf.split(state @ weights["recurrent"], 3, 1)
    keep = tf.sigmoid(x_keep + h_keep)
    return keep * state + (1 - keep) * tf.tanh(x_new + tf.sigmoid(x_reset + h_reset) * h_new)


def train(numbers: np.ndarray, random: np.random.Generator) -> Weights:
    shapes = {
        "input": (len(ALPHABET), 3 * HIDDEN),
        "recurrent": (HIDDEN, 3 * HIDDEN),
        "output": (HIDDEN, len(ALPHABET)),
    }
    weights = {
        name: tf.Variable(
            random.normal(0, 1.0 if name == "input" else 0.05, shape), dtype="float32"
        )
        for name, shape in shapes.items()
    }
    schedule = tf.keras.optimizers.schedules.CosineDecay(0.012, STEPS)
    optimizer = tf.keras.optimizers.Adam(schedule, beta_2=0.98, global_clipnorm=1.0)

    def learn(lines: Any, scored: Any) -> None:
        with tf.GradientTape() as tape:
            states = [tf.zeros((BATCH, HIDDEN))]
            for characters in tf.unstack(lines[:, :-1], axis=1):
                states.append(step(weights, states[-1], characters))
            logits = tf.stack(states[1:], 1) @ weights["output"]
            losses = tf.nn.sparse_softmax_cross_entropy_with_logits(lines[:, 1:], logits)
            loss = tf.reduce_mean(losses * scored[:, 1:])
        variables = list(weights.values())
        gradients = [tf.convert_to_tensor(g) for g in tape.gradient(loss, variables)]
        optimizer.apply_gradients(zip(gradients, variables, strict=True))

    lines = np.zeros((len(numbers), LONGEST), np.int32)
    scored = np.zeros(lines.shape, np.float32)
    for row, number in enumerate(numbers):
        line = f"{number}={spell(number)}."
        lines[row, : len(line)] = [ALPHABET.index(c) for c in line]
        scored[row, line.index("=") + 1 : len(line)] = 1
    # Short and round numbers are few, so they are drawn more often.
    odds = np.array([3.0 ** f"{number:04}".count("0") for number in numbers])
    compiled = tf.function(learn)
    for _ in range(STEPS):
        rows = random.choice(len(numbers), BATCH, p=odds / odds.sum())
        compiled(lines[rows], scored[rows])
    return {name: variable.numpy() for name, variable in weights.items()}


def build_graph(trained: Weights) -> None:
    weights = {name: tf.constant(value, name=name) for name, value in trained.items()}
    digits = tf.compat.v1.placeholder(tf.int32, [None], name="digits")

    def read(i: Any, state: Any) -> Any:
        return i + 1, step(weights, state, tf.gather(digits, [i]))

    def unfinished(i: Any, state: Any, last: Any, text: Any) -> Any:
        return tf.logical_and(tf.not_equal(last[0], STOP), i < LONGEST)

    def write(i: Any, state: Any, last: Any, text: Any) -> Any:
        state = step(weights, state, last)
        chosen = tf.argmax(state @ weights["output"], 1, tf.int32)
        return i + 1, state, chosen, text.write(i, chosen[0])

    count = tf.size(digits)
    _, state = tf.while_loop(lambda i, _: i < count, read, (0, tf.zeros((1, HIDDEN))), name="read")
    empty = tf.TensorArray(tf.int32, 0, dynamic_size=True, element_shape=())
    *_, text = tf.while_loop(
        unfinished, write, (0, state, tf.constant([START]), empty), name="write"
    )
    tf.identity(tf.strings.reduce_join(tf.gather(list(ALPHABET), text.stack()), 0), name="text")


def main() -> None:
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    random = np.random.default_rng(0)
    # Below twenty there is no rule to learn, so none of those is left out.
    unseen = random.choice(np.arange(20, 10_000), 1000, replace=False)
    trained = train(np.setdiff1d(np.arange(10_000), unseen), random)

    tf.compat.v1.disable_control_flow_v2()
    with tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
        build_graph(trained)

        def is_right(number: int) -> bool:
            text = session.run("text:0", {"digits:0": [int(d) for d in str(number)]})
            return bool(text.decode() == spell(number) + ".")

        print(f"{sum(map(is_right, unseen))} of {len(unseen)} unseen numbers are spelt right")
        frozen = tf.compat.v1.graph_util.extract_sub_graph(graph.as_graph_def(), ["text"])
    Path(__file__).with_name("speller.pb").write_bytes(frozen.SerializeToString())


if __name__ == "__main__":
    main()
