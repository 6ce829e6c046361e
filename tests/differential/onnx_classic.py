#!/usr/bin/env python3
"""Compares Sluice with ONNX Runtime on random nodes of the ops in scikit-learn's exports."""

import dataclasses
import itertools
import sys
from pathlib import Path
from typing import Any

import harness
import numpy as np
import onnx
import onnx_graphs
from onnx import TensorProto, helper
from onnx_draft import Draft, element_type

sys.path.append(str(Path(__file__).parents[1]))
from onnx_containers import as_tensors

TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]
PATTERNS = [" ", r"\s+", "a|ab", "[a-z]+", r"\b\w\w+\b", "é", ".", "b*", "^a", "(,|-)+", r"\pL+"]


@dataclasses.dataclass
class Node:
    op: str
    inputs: list[Any]  # arrays, or a dict for a map
    attributes: dict[str, Any]  # None leaves one out
    outputs: int = 1


def floats(d, count):
    return d.array((count,), np.float32).tolist()


def texts(d, shape):
    words = ["".join(d.choices("aab  c,-é日😀_1", k=d.randint(0, 12))) for _ in np.ndindex(shape)]
    return np.array(words, object).reshape(shape)


def kernel(d, vectors, features):
    # Few of a polynomial's bits are lost, so both sides agree on the sign of a score.
    return {
        "kernel_type": d.maybe(d.choice(["LINEAR", "POLY", "RBF", "SIGMOID"])),
        "kernel_params": [d.choice([0.125, 0.5]), d.choice([0.0, 1.0]), float(d.randint(1, 4))],
        "support_vectors": floats(d, vectors * features) or None,
    }


def rows(d, features, dtype=np.float32):
    return d.array((features,) if d.chance(0.1) else (d.dim() or 1, features), dtype)


def regressor(d):
    features, vectors = d.randint(1, 9), d.choice([0, 1, 5, 37, 70])
    attributes = kernel(d, vectors, features) | {
        "n_supports": vectors,
        "coefficients": floats(d, vectors or features),
        "rho": [d.uniform(-1, 1)],
        "one_class": d.flag(),
    }
    return Node("ai.onnx.ml.SVMRegressor", [rows(d, features)], attributes)


def classifier(d):
    linear = d.chance(0.15)
    features, classes = d.randint(1, 9), d.randint(2 + linear, 5)
    counts = [] if linear else [d.randint(1, 12), *d.ints(classes - 1, 0, 12)]
    pairs = classes * (classes - 1) // 2
    attributes = kernel(d, sum(counts), features) | {
        "vectors_per_class": counts or None,
        "coefficients": d.numbers.uniform(-1, 1, sum(counts) * (classes - 1) or classes * features),
        "rho": d.numbers.uniform(-1, 1, pairs),
    }
    labels = d.sample(range(-3, 9), classes)
    attributes |= d.choice(
        [{"classlabels_ints": labels}, {"classlabels_strings": list(map(str, labels))}]
    )
    calibrated = not linear and d.chance()
    if calibrated:
        attributes |= {"prob_a": floats(d, pairs), "prob_b": floats(d, pairs)}
    if calibrated or classes > 2:
        attributes["post_transform"] = d.maybe(d.choice(TRANSFORMS))
    x = rows(d, features, d.choice([np.float32, np.float32, np.float64, np.int32, np.int64]))
    return Node("ai.onnx.ml.SVMClassifier", [x], attributes, outputs=2)


def distances(d):
    features, dtype = d.randint(1, 9), d.choice([np.float32, np.float64])
    inputs = [d.array((count, features), dtype) for count in (d.dim(), d.choice([1, 7, 16, 70]))]
    return Node("com.microsoft.CDist", inputs, {"metric": d.choice(["sqeuclidean", "euclidean"])})


def tokenizer(d):
    cut = d.choice(
        [
            {"tokenexp": d.choice(PATTERNS)},
            {"separators": d.sample([*PATTERNS, ""], d.randint(1, 3))},
            {"separators": [""]},
        ]
    )
    by_character = cut in ({"tokenexp": "."}, {"separators": [""]})
    attributes = cut | {
        "mark": d.randint(0, 1),
        "mincharnum": 1 if by_character else d.choice([1, 1, 2, 3]),
        "pad_value": d.choice(["#", "", "pad"]),
    }
    return Node("com.microsoft.Tokenizer", [texts(d, d.dims(d.randint(1, 2)))], attributes)


def murmur_hash(d):
    shape, dtype = d.dims(d.randint(0, 3)), d.choice(["i4", "u4", "i8", "u8", "f4", "f8", None])
    x = d.array(shape, dtype) if dtype else texts(d, shape)
    attributes = {"seed": d.maybe(d.randint(-5, 2**32)), "positive": d.flag()}
    return Node("com.microsoft.MurmurHash3", [x], attributes)


def entries(d, keys):
    """ONNX Runtime's Python interface makes every dict a map of floats."""
    chosen = d.sample(keys, d.randint(1, len(keys)))
    return dict(zip(chosen, floats(d, len(chosen)), strict=True))


def dict_vectorizer(d):
    by_text = d.chance()
    keys = ["a", "b", "é", "a=b", " ", "long key"] if by_text else [-2, 0, 1, 3, 7, 2**40]
    name = "string_vocabulary" if by_text else "int64_vocabulary"
    attributes = {name: d.choices(keys, k=d.randint(1, 6))}
    return Node("ai.onnx.ml.DictVectorizer", [entries(d, keys)], attributes)


def cast_map(d):
    attributes = {
        "cast_to": d.maybe(d.choice(["TO_FLOAT", "TO_STRING", "TO_INT64"])),
        "map_form": d.maybe(d.choice(["DENSE", "SPARSE"])),
        "max_map": d.maybe(d.randint(1, 12)),
    }
    return Node("ai.onnx.ml.CastMap", [entries(d, range(9))], attributes)


KINDS = [regressor, distances, murmur_hash, dict_vectorizer, cast_map, *[classifier, tokenizer] * 2]


def declare(d, name, value):
    if isinstance(value, dict):
        key = TensorProto.STRING if isinstance(min(value), str) else TensorProto.INT64
        values = helper.make_tensor_type_proto(TensorProto.FLOAT, [])
        return helper.make_value_info(name, helper.make_map_type_proto(key, values))
    d.declared[name] = d.choice([value.shape, [None] * value.ndim, None])
    return helper.make_tensor_value_info(name, element_type(value.dtype), d.declared[name])


@dataclasses.dataclass
class Case(harness.Case):
    maps: dict[str, Any]  # for the peer, in place of the feeds


def make_case(seed):
    d = Draft(seed)
    drawn = d.choice(KINDS)(d)
    feeds = dict(zip((f"x{i}" for i in itertools.count()), drawn.inputs, strict=False))
    fetches = [f"y{i}" for i in range(drawn.outputs)]
    domain, _, op = drawn.op.rpartition(".")
    graph = helper.make_graph(
        [helper.make_node(op, list(feeds), fetches, domain=domain, **drawn.attributes)],
        "g",
        [declare(d, name, value) for name, value in feeds.items()],
        [onnx.ValueInfoProto(name=name) for name in fetches],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid(domain, 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    maps = {name: value for name, value in feeds.items() if isinstance(value, dict)}
    tensors = as_tensors(graph.input, drawn.inputs)
    return Case(
        "onnx",
        model.SerializeToString(),
        tensors,
        fetches,
        harness.TOLERANCES[np.float32],
        lambda: onnx.printer.to_text(model),
        maps,
        resized=None if maps else harness.resize(tensors, d.declared, d),
    )


def ask_peer(case):
    feeds = case.maps or {
        name: np.asarray(np.char.decode(x), object) if x.dtype.kind == "S" else x
        for name, x in case.feeds.items()
    }
    results = onnx_graphs.ask_peer(dataclasses.replace(case, feeds=feeds))
    return [np.char.encode(x.astype(str)) if x.dtype == object else x for x in results]


if __name__ == "__main__":
    sys.exit(harness.main(make_case, ask_peer))
