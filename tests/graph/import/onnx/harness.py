"""Runs small ONNX models through Sluice and ONNX Runtime. $SLUICE names the binary."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
import unittest
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper
from onnx.reference import ReferenceEvaluator

Feeds = dict[str, Any]

SLUICE = Path(os.environ.get("SLUICE", "build/sluice")).resolve()

STEPS = np.array([-np.inf, -1, 0, 0.5, 1, np.inf], np.float32)


def parse(text: str, opset: int = 21, ir_version: int = 10) -> onnx.ModelProto:
    """A model from a graph, and any functions, in ONNX's text syntax."""
    imports = f'"" : {opset}, "local" : 1, "com.microsoft" : 1, "ai.onnx.ml" : 3'
    imports += ', "ai.onnx.preview" : 1'
    return onnx.parser.parse_model(f"<ir_version: {ir_version}, opset_import: [{imports}]>{text}")


def peer(model: onnx.ModelProto, feeds: Feeds) -> list[Any]:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return list(onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds))


def reference(model: onnx.ModelProto, feeds: Feeds) -> list[Any]:
    """For forms that ONNX Runtime lacks, or computes against the specification."""
    with np.errstate(all="ignore"):
        return list(ReferenceEvaluator(model).run(None, feeds))


def known(*outputs: Any) -> Callable[[onnx.ModelProto, Feeds], list[Any]]:
    """A judge for what neither ONNX Runtime nor the reference computes."""
    return lambda model, feeds: list(outputs)


def declare(name: str, value: Any) -> onnx.ValueInfoProto:
    dtype = helper.np_dtype_to_tensor_dtype(value.dtype)
    return helper.make_tensor_value_info(name, dtype, value.shape)


def one_node(op: str, x: Any, outputs: int = 1, ml: int = 3, **attributes: Any) -> onnx.ModelProto:
    """A model of one node with one input. `ml` is the opset of ai.onnx.ml."""
    domain, _, op_type = op.rpartition(".")
    names = [f"y{i}" for i in range(outputs)]
    node = helper.make_node(op_type, ["x"], names, domain=domain, **attributes)
    source = declare("x", x.astype(object) if x.dtype.kind == "U" else x)
    graph = helper.make_graph([node], "g", [source], [onnx.ValueInfoProto(name=n) for n in names])
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("ai.onnx.ml", ml)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


class OnnxTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.path = self.folder / "model.onnx"
        self.random = np.random.default_rng(0)

    def floats(self, *shape: int, low: float = -1, high: float = 1) -> Any:
        return np.asarray(self.random.uniform(low, high, shape), np.float32)

    def ints(self, *shape: int, dtype: Any = np.uint8) -> Any:
        """Small enough that no CPU's 8-bit products saturate in the peer."""
        low = -60 if np.issubdtype(dtype, np.signedinteger) else 0
        return np.asarray(self.random.integers(low, low + 120, shape), dtype)

    def edge_rows(self) -> Any:
        """Rows of three features, each one of STEPS or NaN."""
        return self.random.choice(np.append(STEPS, np.float32("nan")), (70, 3))

    def sluice(self, verb: str, feeds: Feeds, *flags: str) -> subprocess.CompletedProcess[str]:
        words = [str(SLUICE), verb, str(self.path), *flags]
        for index, (name, value) in enumerate(feeds.items()):
            np.save(self.folder / f"in{index}.npy", value)
            words += ["--input", f"{name}=in{index}.npy"]
        return subprocess.run(
            words, cwd=self.folder, capture_output=True, errors="replace", timeout=60, check=False
        )

    def run_model(self, feeds: Feeds, outputs: Sequence[str], *flags: str) -> list[Any]:
        fetches = [f"--output={name}=out{index}.npy" for index, name in enumerate(outputs)]
        result = self.sluice("run", feeds, *fetches, *flags)
        self.assertEqual(result.returncode, 0, result.stderr)
        return [np.load(self.folder / f"out{index}.npy") for index in range(len(outputs))]

    def inspect(self, model: onnx.ModelProto) -> Any:
        onnx.save(model, self.path)
        return json.loads(self.sluice("inspect", {}, "--json").stdout)

    def assert_gives(
        self, model: onnx.ModelProto, feeds: Feeds, wanted: Sequence[Any], tolerance: float = 1e-5
    ) -> None:
        onnx.save(model, self.path)
        names = [output.name for output in model.graph.output]
        for flags in ([], ["--no-optimize"]):
            for got, want in zip(self.run_model(feeds, names, *flags), wanted, strict=True):
                np.testing.assert_allclose(got, want, tolerance, tolerance, strict=True)

    def assert_matches(self, model: onnx.ModelProto, **feeds: Any) -> None:
        arrays = {name: np.asarray(value) for name, value in feeds.items()}
        self.assert_gives(model, arrays, peer(model, arrays))

    def assert_refused(self, model: onnx.ModelProto | None, feeds: Feeds, *words: str) -> None:
        """Without a model, runs the file that is already there."""
        if model is not None:
            self.path.write_bytes(model.SerializeToString())
        result = self.sluice("run", feeds)
        self.assertEqual(result.returncode, 1, result.stdout + result.stderr)
        for word in words:
            self.assertIn(word, result.stderr)

    def op(
        self,
        op: str,
        *inputs: Any,
        opset: int = 21,
        outputs: Sequence[int] = (0,),
        tolerance: float = 1e-5,
        needs_rank: bool = False,
        judge: Callable[[onnx.ModelProto, Feeds], list[Any]] = peer,
        **attributes: Any,
    ) -> None:
        """Compares one node with `judge`; an input of None is left out.

        It runs with the first input fed and the rest constant, as weights are, and again with
        all of them fed and no shape declared.
        """
        domain, _, op_type = op.rpartition(".")
        names = ["" if value is None else f"x{i}" for i, value in enumerate(inputs)]
        values = {f"x{i}": np.asarray(value) for i, value in enumerate(inputs) if value is not None}
        results = [f"y{i}" if i in outputs else "" for i in range(max(outputs) + 1)]
        model = parse("g () => () {}", opset)
        graph = model.graph
        graph.node.append(helper.make_node(op_type, names, results, domain=domain, **attributes))
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in results if name)
        first, *rest = values
        graph.input.append(declare(first, values[first]))
        graph.initializer.extend(onnx.numpy_helper.from_array(values[name], name) for name in rest)
        with self.subTest(op=op, opset=opset, **attributes):
            wanted = judge(model, {first: values[first]})
            self.assert_gives(model, {first: values[first]}, wanted, tolerance)
            del graph.initializer[:]
            graph.input.extend(declare(name, values[name]) for name in rest)
            for value in [] if needs_rank else graph.input:
                value.type.tensor_type.ClearField("shape")
            self.assert_gives(model, values, wanted, tolerance)

    def op_refused(
        self, words: str, op: str, *inputs: Any, opset: int = 21, **attributes: Any
    ) -> None:
        """One node, whose inputs are all fed, must be refused with `words`."""
        feeds = {f"x{i}": np.asarray(value) for i, value in enumerate(inputs) if value is not None}
        names = ["" if value is None else f"x{i}" for i, value in enumerate(inputs)]
        model = parse("g () => () {}", opset)
        domain, _, op_type = op.rpartition(".")
        node = helper.make_node(op_type, names, ["y"], domain=domain, **attributes)
        model.graph.node.append(node)
        model.graph.input.extend(declare(name, value) for name, value in feeds.items())
        model.graph.output.add(name="y")
        with self.subTest(op=op, words=words):
            self.assert_refused(model, feeds, op, words)

    def feature_op(self, op: str, x: Any, outputs: int = 1, **attributes: Any) -> None:
        """Compares a node of one input with the peer. Its tensors may hold strings."""
        x = np.asarray(x)
        model = one_node(op, x, outputs, **attributes)
        onnx.save(model, self.path)
        with self.subTest(op=op, transform=attributes.get("post_transform")):
            results = self.run_model({"x": x}, [each.name for each in model.graph.output])
            for got, want in zip(results, peer(model, {"x": x}), strict=True):
                if want.dtype == object:
                    self.assertEqual(np.char.decode(got, "utf-8").tolist(), want.tolist())
                else:
                    np.testing.assert_allclose(got, want, 1e-4, 1e-5, strict=True)
