"""A GraphDef under construction, which runs each node as it is added.

Every float result also has two *twins*, off by a rounding error to either side. A node that
carries its twins far apart, such as the Floor of what is almost an integer, has no one right
answer and is not added.
"""

from __future__ import annotations

import contextlib
import dataclasses
import os
import random
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"

import harness
import numpy as np
import tensorflow as tf
from tensorflow.python.eager import context, execute
from tensorflow.python.framework import op_def_library, op_def_registry
from unfit import UnfitError, need

v1 = tf.compat.v1
# Making a function of each op would take most of the time.
context.run_eager_op_as_function_enabled = lambda: False

NO_OPTIMISERS = v1.ConfigProto(
    intra_op_parallelism_threads=1,
    inter_op_parallelism_threads=-1,
    graph_options={
        "rewrite_options": {"disable_meta_optimizer": True},
        "optimizer_options": {"opt_level": -1},
    },
)
ROUNDING = {np.float16: 1e-3, np.float32: 5e-7, np.float64: 5e-7}
# Their results are among their operands, or are whole numbers.
EXACT = set(
    """Abs BatchToSpaceND BroadcastTo Ceil ClipByValue ConcatV2 ExpandDims Floor GatherV2 Identity
    Max MaxPool Maximum Min Minimum MirrorPad Neg Pack Pad PadV2 Relu Relu6 Reshape ReverseV2 Round
    Select SelectV2 Sign Slice SpaceToBatchND Split Squeeze StridedSlice Tile Transpose""".split()
)
# Their errors are those of their largest terms, whatever the result.
CANCELLING = re.compile("MatrixDet|Digamma|Lgamma|FusedBatchNorm|Audio|I?R?FFT|Resize[ABC]|Scale")
WORDS = [b"", b"a", b"ab", b"Ab c", b" a,b,,c ", b"12", b"a\tb\n", b'"\\', b"\xff", b"a\xe2\x82"]
WORDS += [word.encode() for word in ("é", "Straße", "日本 語", "ΟΔΟΣ", "😀!")]


@dataclasses.dataclass(eq=False)
class Value:
    name: str
    dtype: Any  # TensorFlow's
    tensors: tuple[Any, ...] = ()  # itself and perhaps its twins; none if it has not run

    @property
    def array(self) -> Any:
        return np.asarray(self.tensors[0].numpy(), self.dtype.as_numpy_dtype)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.tensors[0]._shape_tuple()

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))

    @property
    def finite(self) -> Any:
        array = self.array
        return array[np.isfinite(array)]

    @property
    def is_float(self) -> bool:
        return self.dtype.is_floating or self.dtype.is_complex


def tolerance_of(dtype: Any) -> float:
    # Attributes are float32, whatever the tensors are.
    return harness.TOLERANCES[np.float16 if dtype == tf.float16 else np.float32]


def output_types(schema: Any, attrs: dict[str, Any]) -> list[tuple[str, Any]]:
    """Each output's name in a function, and its dtype."""
    outputs = []
    for arg in schema.output_arg:
        dtypes = attrs[arg.type_list_attr] if arg.type_list_attr else None
        if dtypes is None:
            dtypes = [attrs.get(arg.type_attr, arg.type)] * attrs.get(arg.number_attr, 1)
        outputs += [(f"{arg.name}:{i}", tf.as_dtype(dtype)) for i, dtype in enumerate(dtypes)]
    return outputs


class Draft(random.Random):
    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.numbers = np.random.default_rng(seed)
        self.with_specials = self.chance(0.2)
        self.with_empties = self.chance(0.12)
        self.nodes: list[Any] = []
        self.functions: list[Any] = []
        self.values: list[Value] = []  # the results that may be fetched or read again
        self.feeds: dict[str, Any] = {}
        self.declared: dict[str, list[int | None] | None] = {}
        # For Sluice, these take the place of the nodes with their names; see channels_first().
        self.substitutes: dict[str, Any] = {}
        self.controls: list[str] = []  # for every node added
        self.in_function = False
        self.tolerance = tolerance_of(tf.float32)
        self.count = 0

    # Drawing.

    def chance(self, probability: float = 0.5) -> bool:
        return self.random() < probability

    def one(self, words: str) -> str:
        return self.choice(words.split())

    def dim(self) -> int:
        if self.with_empties and self.chance(0.2):
            return 0
        return self.choice([1, 1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 8, 9, 17])

    def dims(self, rank: int) -> tuple[int, ...]:
        while np.prod(dims := tuple(self.dim() for _ in range(rank))) > 2000:
            pass
        return dims

    def ints(self, count: int, low: int, high: int) -> list[int]:
        need(low <= high or count == 0)
        return [self.randint(low, high) for _ in range(count)]

    def indices(self, shape: Sequence[int], end: int, low: int = 0) -> Any:
        """Integers in [low, end)."""
        need(end > low or 0 in shape)
        return Indices(self.numbers.integers(low, max(end, low + 1), shape))

    def axis(self, rank: int) -> int:
        need(rank > 0)
        return self.randrange(-rank, rank)

    def axes(self, rank: int) -> list[int]:
        chosen = self.sample(range(rank), self.randint(0, rank))
        return [axis - rank * self.chance() for axis in chosen]

    def permutation(self, rank: int) -> list[int]:
        return self.sample(range(rank), rank)

    def narrower(self, shape: Sequence[int]) -> tuple[int, ...]:
        """A shape that broadcasts to `shape`."""
        tail = shape[self.choice([0, self.randint(0, len(shape))]) :]
        return tuple(1 if self.chance(0.35) else dim for dim in tail)

    def compatible(self, shape: Sequence[int]) -> tuple[int, ...]:
        """A shape that broadcasts with `shape`, and sometimes widens it."""
        other = tuple(shape) if self.chance(0.3) else self.narrower(shape)
        if self.chance(0.75):
            return other
        own = shape[len(shape) - len(other) :]
        other = tuple(self.randint(1, 3) if a == 1 else b for a, b in zip(own, other, strict=True))
        return (self.randint(1, 2),) * (len(other) == len(shape) and self.chance()) + other

    def array(self, shape: Sequence[int], dtype: Any, specials: bool = False) -> Any:
        dtype = np.dtype(tf.as_dtype(dtype).as_numpy_dtype)
        if dtype.kind == "O":
            return np.array(self.choices(WORDS, k=int(np.prod(shape))), object).reshape(shape)
        if dtype.kind == "c":
            return np.asarray(
                self.array(shape, "float64") + 1j * self.array(shape, "float64"), dtype
            )
        low, high = {"b": (0, 1), "u": (0, 9), "i": (-6, 6), "f": (-20, 20)}[dtype.kind]
        array = np.array(self.numbers.integers(low, high + 1, shape), dtype)
        if dtype.kind == "f":
            array /= 8
        if specials and array.size > 0 and dtype.kind != "b":
            odd = [np.nan, np.inf, -np.inf, -0.0, 0, 30, -30]
            if dtype.kind != "f":
                odd = [np.iinfo(dtype).min, np.iinfo(dtype).max, 0, 64]
            for _ in range(2):
                array.flat[self.randrange(array.size)] = self.choice(odd)
        return array

    # Values.

    def given(self, array: Any, fed: float = 0.3, dtype: Any = None) -> Value:
        """A constant or, with probability `fed`, an input."""
        array = np.asarray(array)
        tensor = tf.constant(array, dtype)
        if self.chance(fed) and not self.in_function and dtype is None:
            style = self.random()
            shape = [None if style < 0.7 and self.chance(0.7) else dim for dim in array.shape]
            attrs = {"dtype": tensor.dtype, "shape": None if style < 0.2 else shape}
            node = self.node_def("Placeholder", [], attrs)
            del node.input[:]
            self.feeds[node.name] = array
            self.declared[node.name] = attrs["shape"]
        else:
            attrs = {"dtype": tensor.dtype, "value": tf.make_tensor_proto(array, dtype)}
            node = self.node_def("Const", [], attrs)
        self.nodes.append(node)
        self.tolerance = max(self.tolerance, tolerance_of(tensor.dtype))
        return Value(node.name + ":output:0" * self.in_function, tensor.dtype, (tensor,))

    def scalar(self, number: float, like: Value) -> Value:
        """A constant of one element, in a rank that sometimes widens `like`."""
        rank = 0 if self.chance(0.9) else self.randint(1, like.rank + 1)
        return self.given(np.full((1,) * rank, number).astype(like.dtype.as_numpy_dtype), fed=0)

    def fresh(self, shape: Sequence[int], dtype: Any, fed: float = 0.3) -> Value:
        return self.given(self.array(shape, dtype), fed)

    def positive(self, shape: Sequence[int], dtype: Any) -> Value:
        array = np.abs(self.array(shape, dtype)) + 1
        return self.given(np.asarray(array, dtype.as_numpy_dtype))

    def operand(self, shape: Sequence[int], dtype: Any) -> Value:
        """Anything of that type: an earlier result, or data that may hold NaN."""
        earlier = [v for v in self.values if v.dtype == dtype and v.shape == tuple(shape)]
        if earlier and self.chance(0.4):
            return self.choice(earlier)
        return self.given(self.array(shape, dtype, self.with_specials and self.chance()))

    # Nodes.

    def attempt(
        self, steps: Sequence[Callable[..., Any]], *x: Value, tries: int = 10
    ) -> list[Value]:
        """Applies one of the steps that fits, leaving no trace of those that do not."""
        for _ in range(tries):
            saved = {
                k: v.copy() if isinstance(v, list | dict) else v for k, v in vars(self).items()
            }
            try:
                return tf.nest.flatten(self.choice(steps)(self, *x))
            except UnfitError:
                vars(self).update(saved)
        raise UnfitError

    def op(self, op: str, /, *inputs: Any, **attrs: Any) -> Any:
        """Adds and runs a node, and returns its output or a list of them.

        An input is a Value, a tuple of them for a list, or plain numbers. Of the attributes that
        are not mentioned, flags and choices are drawn; any other is an error.
        """
        flat, attrs, outputs = self.complete(op, inputs, attrs)
        need(all(x.tensors for x in flat))
        # Whether a sum of the largest floats overflows depends on its order.
        need(
            not any(
                x.is_float and (np.abs(x.finite) > x.dtype.real_dtype.max / 8).any() for x in flat
            )
        )
        for value, tensors in zip(outputs, self.run(op, flat, attrs, len(outputs)), strict=True):
            value.tensors = tensors
        self.values += [value for value in outputs if value.dtype != tf.variant]
        return outputs[0] if len(outputs) == 1 else outputs

    def effect(self, op: str, /, *inputs: Any, **attrs: Any) -> Any:
        """Like op(), but the node is not run, and all later ones wait for it."""
        outputs = self.unrun(op, *inputs, **attrs)
        self.controls = [self.nodes[-1].name]
        return outputs

    def unrun(self, op: str, /, *inputs: Any, **attrs: Any) -> Any:
        outputs = self.complete(op, inputs, attrs)[2]
        return outputs[0] if len(outputs) == 1 else outputs

    def complete(self, op: str, inputs: Sequence[Any], attrs: dict[str, Any]) -> Any:
        schema = op_def_registry.get(op)
        formals = {attr.name: attr for attr in schema.attr}
        attrs = {name: value for name, value in attrs.items() if name in formals}
        flat = []
        for arg, given in zip(schema.input_arg, inputs, strict=True):
            if arg.number_attr or arg.type_list_attr:
                values = [self.as_value(x, arg, formals, attrs) for x in given]
                attrs[arg.number_attr or arg.type_list_attr] = (
                    len(values) if arg.number_attr else [x.dtype for x in values]
                )
                flat += values
            else:
                flat.append(self.as_value(given, arg, formals, attrs))
        for name, formal in formals.items():
            if name not in attrs:
                attrs[name] = self.draw_attr(op, formal)
        node = self.node_def(op, flat, attrs)
        self.nodes.append(node)
        outputs = [
            Value(f"{node.name}:{port if self.in_function else i}", dtype)
            for i, (port, dtype) in enumerate(output_types(schema, attrs))
        ]
        self.tolerance = max([self.tolerance, *(tolerance_of(x.dtype) for x in outputs)])
        return flat, attrs, outputs

    def as_value(self, given: Any, arg: Any, formals: Any, attrs: dict[str, Any]) -> Value:
        formal = formals.get(arg.type_attr)
        allowed = list(formal.allowed_values.list.type) if formal else []
        if not isinstance(given, Value | np.ndarray | np.generic):
            integers = [t for t in (tf.int32, tf.int64) if t in allowed] or [tf.int32]
            dtype = tf.as_dtype(arg.type or attrs.get(arg.type_attr) or self.choice(integers))
            numbers = given.array if isinstance(given, Indices) else given
            given = self.given(np.array(numbers, dtype.as_numpy_dtype), fed=0.12)
        elif not isinstance(given, Value):
            given = self.given(given)
        if formal:
            need(attrs.setdefault(formal.name, given.dtype) == given.dtype)
            need(not allowed or given.dtype.as_datatype_enum in allowed)
        return given

    def draw_attr(self, op: str, formal: Any) -> Any:
        allowed = formal.allowed_values.list
        if formal.type == "bool":
            return self.chance()
        if allowed.s:
            return self.choice([s for s in allowed.s if s != b"NCHW_VECT_C"])
        assert allowed.type, f"{op} also has the attribute {formal.name}"
        dtypes = [tf.as_dtype(t) for t in allowed.type]
        return self.choice([t for t in dtypes if np.dtype(t.as_numpy_dtype).kind in "biufcO"])

    def node_def(self, op: str, inputs: Sequence[Value], attrs: dict[str, Any]) -> Any:
        self.count += 1
        names = [x.name for x in inputs] + [f"^{name}" for name in self.controls]
        node = v1.NodeDef(name=f"n{self.count}", op=op, input=names)
        keep_defaults = self.chance()
        for formal in op_def_registry.get(op).attr:
            value = op_def_library.value_to_attr_value(attrs[formal.name], formal.type, formal.name)
            if keep_defaults or value != formal.default_value:
                node.attr[formal.name].CopyFrom(value)
        return node

    def run(self, op: str, inputs: Sequence[Value], attrs: dict[str, Any], count: int) -> Any:
        """For each output, its tensor and its twins."""
        listed = tuple(item for pair in attrs.items() for item in pair)
        runs = []
        for twin in range(max((len(x.tensors) for x in inputs), default=1)):
            tensors = [x.tensors[twin % len(x.tensors)] for x in inputs]
            try:
                runs.append(execute.execute(op.encode(), count, tensors, listed, context.context()))
            except tf.errors.OpError as error:
                raise UnfitError from error
        return [self.with_twins(op, inputs, tensors) for tensors in zip(*runs, strict=True)]

    def with_twins(self, op: str, inputs: Sequence[Value], tensors: tuple[Any, ...]) -> Any:
        dtype = tensors[0].dtype
        if dtype == tf.variant:
            return tensors
        arrays = [np.asarray(tensor.numpy()) for tensor in tensors]
        need(arrays[0].size <= 1 << 21)
        for twin in arrays[1:]:
            need(twin.shape == arrays[0].shape)
            if dtype == tf.string:
                need(np.array_equal(twin, arrays[0]))
            else:
                need(not harness.difference(twin, arrays[0], self.tolerance / 3))
        if not (dtype.is_floating or dtype.is_complex):
            return tensors[:1]
        # What becomes of the two parts of an infinity differs within one of TensorFlow's loops.
        need(not dtype.is_complex or np.isfinite(arrays[0]).all())
        if dtype == tf.float16 and op != "Cast" and np.isinf(arrays[0]).any():
            # What overflows in TensorFlow need not in Sluice, which computes in float32.
            need(any(x.is_float and np.isinf(x.array).any() for x in inputs))
        rounding = 0 if op in EXACT else ROUNDING[dtype.real_dtype.as_numpy_dtype]
        error = rounding * self.numbers.choice([-1, 1], arrays[0].shape)
        twins = []
        for side in (1, -1):
            twin = arrays[side % len(arrays)]
            # The sign of a zero is a matter of rounding too.
            twin = np.where(twin == 0, side * 0.0, twin * (1 + side * error))
            twin = twin + side * error if CANCELLING.match(op) else twin
            twins.append(tf.constant(twin.astype(dtype.as_numpy_dtype)))
        return tensors[0], *twins

    def channels_first(self, op: str, image: int, *inputs: Any, **attrs: Any) -> Value:
        """An NCHW op, which TensorFlow runs only on a GPU. It is given Transposes instead."""
        need(not self.in_function)
        rank = inputs[image].rank
        to_last, to_first = [0, *range(2, rank), 1], [0, rank - 1, *range(1, rank - 1)]
        moved = list(inputs)
        moved[image] = self.op("Transpose", inputs[image], to_last)
        y = self.op(op, *moved, **attrs)
        node = v1.NodeDef()
        node.CopyFrom(self.nodes[-1])
        node.input[image] = inputs[image].name
        if image > 0:
            node.input[0] = self.given(np.int32(inputs[0])[to_first], fed=0).name
        node.attr["data_format"].s = b"NCHW" if rank == 4 else b"NCDHW"
        for name in {"strides", "dilations", "ksize", "explicit_paddings"} & set(node.attr):
            numbers = node.attr[name].list.i
            numbers[:] = np.reshape(numbers, (rank, -1))[to_first].ravel().tolist()
        y = self.op("Transpose", y, to_first)
        node.name = self.nodes[-1].name
        self.substitutes[node.name] = node
        return y

    # Functions.

    @contextlib.contextmanager
    def function(self, *arguments: Value) -> Iterator[tuple[Any, list[Value], list[Value]]]:
        """Gives a FunctionDef, its arguments, and a list to put its results in."""
        outer = self.nodes, self.values, self.controls, self.in_function
        self.count += 1
        function = v1.GraphDef().library.function.add()
        function.signature.name = f"function{self.count}"
        inner = [Value(f"in{i}", x.dtype, x.tensors) for i, x in enumerate(arguments)]
        self.nodes, self.values, self.controls, self.in_function = [], inner.copy(), [], True
        results: list[Value] = []
        yield function, inner, results
        for x in inner:
            function.signature.input_arg.add(name=x.name, type=x.dtype.as_datatype_enum)
        for i, y in enumerate(results):
            function.signature.output_arg.add(name=f"out{i}", type=y.dtype.as_datatype_enum)
            function.ret[f"out{i}"] = y.name
        function.node_def.extend(self.nodes)
        self.functions.append(function)
        self.nodes, self.values, self.controls, self.in_function = outer

    def graph_def(self, substitute: bool) -> Any:
        nodes = [self.substitutes.get(n.name, n) if substitute else n for n in self.nodes]
        graph = v1.GraphDef(node=nodes, versions={"producer": tf.version.GRAPH_DEF_VERSION})
        graph.library.function.extend(self.functions)
        return graph


@dataclasses.dataclass
class Indices:
    """Integers whose dtype the op that reads them may choose."""

    array: Any
