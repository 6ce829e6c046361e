"""An ONNX graph under construction, which knows how far its values can be compared."""

from __future__ import annotations

import dataclasses
import functools
import math
import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from unfit import UnfitError, need

# Drawn floats are small multiples of 1/8, so a few sums and products of them are exact in any
# order. Each op spends some of that headroom.
FRESH = 3
MOVE, SUM, PRODUCT, INEXACT = 0, 1, 2, FRESH + 1

PREVIEW = "ai.onnx.preview"


@dataclasses.dataclass(frozen=True)
class Value:
    name: str
    dtype: np.dtype
    shape: tuple[int, ...] | None  # None if it depends on the data
    # While this is not negative, both runtimes get the same numbers, so a step such as Floor
    # or Less has one right answer. At FRESH even the zeros have the same signs.
    headroom: int = FRESH
    finite: bool = True

    @property
    def rank(self) -> int:
        need(self.shape is not None)
        return len(self.shape)

    @property
    def size(self) -> int:
        need(self.shape is not None)
        return math.prod(self.shape)

    @property
    def is_float(self) -> bool:
        return self.dtype.kind == "f"

    @property
    def exact(self) -> bool:
        return self.headroom >= 0


@functools.cache
def schema_of(op: str, opset: int) -> onnx.defs.OpSchema | None:
    try:
        schema = onnx.defs.get_schema(op, opset)
    except onnx.defs.SchemaError:
        return None
    return None if schema.deprecated else schema


def element_type(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def untyped(value: Value) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(value.name, element_type(value.dtype), None)


class Draft(random.Random):
    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.numbers = np.random.default_rng(seed)
        self.opset = self.choice([*range(9, 15), *range(16, 27), 28, 29, 29])
        self.with_specials = self.chance(0.15)
        self.with_empties = self.chance(0.1)
        self.nodes: list[onnx.NodeProto] = []
        self.values: list[Value] = []  # those that later steps may read again
        self.feeds: dict[str, Any] = {}
        self.declared: dict[str, list[int | None] | None] = {}
        self.constants: dict[str, Any] = {}
        self.dtypes: set[np.dtype] = set()
        self.count = 0

    # Drawing.

    def chance(self, probability: float = 0.5) -> bool:
        return self.random() < probability

    def maybe(self, value: Any) -> Any:
        """The value, or None to leave an attribute or input out."""
        return value if self.chance(0.65) else None

    def flag(self) -> int | None:
        return self.choice([None, 0, 1])

    def dim(self) -> int:
        if self.with_empties and self.chance(0.2):
            return 0
        return self.choice([1, 1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 8, 9, 17])

    def dims(self, rank: int) -> tuple[int, ...]:
        while np.prod(dims := tuple(self.dim() for _ in range(rank))) > 3000:
            pass
        return dims

    def ints(self, count: int, low: int, high: int) -> list[int]:
        return [self.randint(low, high) for _ in range(count)]

    def axis(self, rank: int) -> int:
        need(rank > 0)
        return self.randrange(-rank if self.opset >= 11 else 0, rank)

    def axes(self, rank: int) -> list[int]:
        need(rank > 0)
        chosen = self.sample(range(rank), self.randint(1, rank))
        return [axis - rank * (self.opset >= 11 and self.chance()) for axis in chosen]

    def permutation(self, rank: int) -> list[int]:
        return self.sample(range(rank), rank)

    def narrower(self, shape: Sequence[int]) -> tuple[int, ...]:
        """A shape that broadcasts to `shape`."""
        tail = shape[self.choice([0, self.randint(0, len(shape))]) :]
        return tuple(1 if self.chance(0.35) else dim for dim in tail)

    def compatible(self, shape: Sequence[int]) -> tuple[int, ...]:
        """A shape that broadcasts with `shape`, and sometimes widens it."""
        if self.chance(0.3):
            return tuple(shape)
        other = self.narrower(shape)
        if self.chance(0.75):
            return other
        own = shape[len(shape) - len(other) :]
        other = tuple(self.dim() if a == 1 else b for a, b in zip(own, other, strict=True))
        return (self.choice([1, 1, 2]),) * (len(other) == len(shape) and self.chance()) + other

    def array(self, shape: Sequence[int], dtype: Any, specials: bool = False) -> Any:
        kind = np.dtype(dtype).kind
        low, high = {"b": (0, 1), "u": (0, 9), "i": (-6, 6), "f": (-12, 12)}[kind]
        array = np.array(self.numbers.integers(low, high + 1, shape), dtype)
        if kind == "f":
            array /= 8
        for _ in range(2 * (specials and kind == "f" and array.size > 0)):
            array.flat[self.randrange(array.size)] = self.choice([np.nan, np.inf, -np.inf, -0.0])
        return array

    # Values.

    def new_name(self) -> str:
        self.count += 1
        return f"v{self.count}"

    def given(self, array: Any, fed: float = 0.3) -> Value:
        """A constant or, with probability `fed`, an input."""
        array = np.asarray(array)
        value = Value(self.new_name(), array.dtype, array.shape, finite=np.isfinite(array).all())
        (self.feeds if self.chance(fed) else self.constants)[value.name] = array
        return value

    def scalar(self, number: float, like: Value) -> Value:
        """A constant of one element, in a rank that sometimes widens `like`."""
        rank = 0 if self.chance(0.85) else self.randint(1, like.rank + 1)
        value = self.given(np.full((1,) * rank, number, like.dtype), fed=0)
        return value if number * 8 % 1 == 0 else dataclasses.replace(value, headroom=-1)

    def fresh(self, shape: Sequence[int], dtype: Any, fed: float = 0.3) -> Value:
        return self.given(self.array(shape, dtype), fed)

    def positive(self, shape: Sequence[int], dtype: Any) -> Value:
        return self.given(np.asarray(np.abs(self.array(shape, dtype)) + 1, dtype))

    def operand(self, shape: Sequence[int], dtype: Any) -> Value:
        """Anything of that type: an earlier result, or data that may hold NaN."""
        earlier = [v for v in self.values if v.shape == tuple(shape) and v.dtype == dtype]
        if earlier and self.chance(0.4):
            return self.choice(earlier)
        return self.given(self.array(shape, dtype, self.with_specials and self.chance()))

    def last(self, value: Value) -> Value:
        """The latest result, made unfit for any further step."""
        self.values[-1] = dataclasses.replace(value, shape=None)
        return self.values[-1]

    # Nodes.

    def attempt(self, steps: Sequence[Callable[..., Value]], x: Value, tries: int = 10) -> Value:
        """Applies one of the steps that fits x, leaving no trace of those that do not."""
        need(x.shape is not None)
        for _ in range(tries):
            parts = self.nodes, self.values, self.feeds, self.constants, self.dtypes
            saved = [part.copy() for part in parts]
            try:
                return self.choice(steps)(self, x)
            except UnfitError:
                self.nodes, self.values, self.feeds, self.constants, self.dtypes = saved
        raise UnfitError

    def op(self, op: str, *inputs: Value | None, **arguments: Any) -> Any:
        """Like add, but fails unless every attribute in the op's schema is mentioned."""
        schema = schema_of(op, self.opset)
        unmentioned = set(schema.attributes if schema else ()) - set(arguments)
        assert not unmentioned, f"{op} of opset {self.opset} also has {unmentioned}"
        return self.add(op, *inputs, **arguments)

    def add(
        self,
        op: str,
        *inputs: Value | None,
        cost: int = INEXACT,
        finite: bool = True,
        outputs: int = 1,
        **arguments: Any,
    ) -> Any:
        """Adds a node, and returns its output or a list of them.

        Each argument becomes an attribute or an input, as the opset has it. One that is None,
        or unknown to the opset, is left out. `finite` says whether finite inputs stay so.
        """
        schema = schema_of(op, self.opset)
        need(schema)
        inputs = list(inputs)
        for formal in schema.inputs[len(inputs) :]:
            value = arguments.pop(formal.name, None)
            inputs.append(value if isinstance(value, Value | None) else self.parameter(value))
        while inputs and inputs[-1] is None:
            inputs.pop()
        node = helper.make_node(
            op, [x.name if x else "" for x in inputs], [self.new_name() for _ in range(outputs)]
        )
        for name, value in arguments.items():
            if name in schema.attributes and value is not None:
                kind = schema.attributes[name].type
                node.attribute.append(helper.make_attribute(name, value, attr_type=int(kind)))
        present = [x for x in inputs if x]
        need(all(x.shape is not None for x in present))
        headroom = min((x.headroom for x in present), default=FRESH)
        finite = finite and all(x.finite for x in present)
        results = []
        for name, (dtype, shape) in zip(
            node.output, self.infer(schema, node, present), strict=True
        ):
            # ONNX Runtime rounds float16 at some ops, and Sluice at none.
            spent = INEXACT if dtype == np.float16 and cost != MOVE else cost
            if dtype.kind == "f":
                results.append(Value(name, dtype, shape, headroom - spent, finite))
            else:
                results.append(Value(name, dtype, shape))
            self.dtypes.add(dtype)
        self.nodes.append(node)
        self.values += results
        return results if outputs > 1 else results[0]

    def parameter(self, value: Any) -> Value:
        array = value if isinstance(value, np.ndarray | np.generic) else np.array(value, np.int64)
        return self.given(array, fed=0.1)

    def infer(self, schema: Any, node: onnx.NodeProto, inputs: list[Value]) -> list[Any]:
        types = {
            x.name: helper.make_tensor_type_proto(element_type(x.dtype), x.shape) for x in inputs
        }
        known = {name: self.constants.get(name, self.feeds.get(name)) for name in types}
        data = {
            name: numpy_helper.from_array(array)
            for name, array in known.items()
            if array is not None and array.size <= 16
        }
        opsets = [helper.make_opsetid("", self.opset)]
        try:
            found = onnx.shape_inference.infer_node_outputs(schema, node, types, data, None, opsets)
        except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError) as error:
            raise UnfitError from error
        results = []
        for name in node.output:
            need(name in found and found[name].tensor_type.elem_type)
            tensor = found[name].tensor_type
            shape = tuple(d.dim_value if d.HasField("dim_value") else -1 for d in tensor.shape.dim)
            static = tensor.HasField("shape") and min(shape, default=0) >= 0
            need(not static or np.prod(shape) < 1 << 21)
            dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
            results.append((dtype, shape if static else None))
        return results

    # The model.

    def declare(self, name: str) -> onnx.ValueInfoProto:
        array = self.feeds[name]
        style = self.random()
        shape = [None if style < 0.7 and self.chance(0.7) else dim for dim in array.shape]
        self.declared[name] = None if style < 0.12 else shape
        # Names that are equal by chance, as in real files.
        shape = [self.choice([None, "a", "b"]) if dim is None else dim for dim in shape]
        return helper.make_tensor_value_info(
            name, element_type(array.dtype), None if style < 0.12 else shape
        )

    def model(self, outputs: Sequence[Value]) -> onnx.ModelProto:
        graph = helper.make_graph(
            self.nodes,
            "g",
            [self.declare(name) for name in self.feeds],
            [untyped(value) for value in outputs],
            [numpy_helper.from_array(array, name) for name, array in self.constants.items()],
        )
        opsets = [helper.make_opsetid("", self.opset)]
        if any(node.domain == PREVIEW for node in self.nodes):
            opsets.append(helper.make_opsetid(PREVIEW, 1))
        return helper.make_model(graph, opset_imports=opsets, ir_version=11)
