"""Turns ONNX's sequences, maps and optionals into the tensors that stand for them, and back."""

import dataclasses
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sluice._errors import InvalidArgumentError
from sluice._inputs import Converter, check_names
from sluice._signatures import Signature, TensorSpec

Tensors = dict[str, NDArray[Any]]
Run = Callable[[Mapping[str, object], Sequence[str] | None], Tensors]

_NO_DIM = -1  # fills a row of shapes beyond the rank of its tensor
_SUFFIXES = {"seq(tensor(": (".values", ".shapes"), "map(": (".keys", ".values")}


@dataclasses.dataclass(frozen=True)
class _Port:
    """An input or output, and the names of its tensors."""

    spec: TensorSpec
    parts: list[str]

    def split(self, value: Any, convert: Converter) -> list[object]:
        name, container = self.spec.name, self.spec.container
        if container.startswith("map("):
            if not isinstance(value, Mapping):
                raise _wrong_type(self.spec, value, "a dict")
            values = list(value.values())
            if self.spec.dtype is not None and self.spec.dtype.kind == "f":
                values = [_as_real(each) for each in values]
            return [list(value), values]
        if "seq(tensor(" not in container:
            return [value]
        if not isinstance(value, list | tuple):
            raise _wrong_type(self.spec, value, "a list")
        elements = [convert(name, each) for each in value]
        shapes = np.full(
            (len(value), max((e.ndim for e in elements), default=0)), _NO_DIM, np.int64
        )
        for index, element in enumerate(elements):
            if self.spec.dtype is not None and element.dtype != self.spec.dtype:
                raise InvalidArgumentError(
                    f"input {name!r} is {container}, but element {index} is {element.dtype}"
                )
            shapes[index, : element.ndim] = element.shape
        return [np.concatenate(elements, axis=None) if elements else [], shapes]

    def join(self, tensors: Tensors) -> Any:
        parts = [tensors[name] for name in self.parts]
        if self.spec.container.startswith("optional(") and not parts.pop():
            return None
        if len(parts) == 1:
            return parts[0]
        if self.spec.container.startswith("map("):
            return dict(zip(parts[0].tolist(), parts[1].tolist(), strict=True))
        elements, start = [], 0
        for row in parts[1].tolist():
            shape = [dim for dim in row if dim != _NO_DIM]
            elements.append(parts[0][start : start + math.prod(shape)].reshape(shape))
            start += elements[-1].size
        return elements


def _as_real(value: object) -> object:
    """A count among real features is rounded as they are."""
    return float(value) if isinstance(value, int) and abs(value) <= sys.float_info.max else value


def _wrong_type(spec: TensorSpec, value: object, wanted: str) -> InvalidArgumentError:
    return InvalidArgumentError(
        f"input {spec.name!r} is {spec.container}, so it takes {wanted}, "
        f"not a {type(value).__name__}"
    )


def _ports(specs: Sequence[TensorSpec], *, are_outputs: bool) -> Iterator[_Port]:
    """The engine lists the parts of a container one after another."""
    rest = iter(specs)
    for first in rest:
        content = first.container.removeprefix("optional(")
        parts, whole = [first], first
        for kind, suffixes in _SUFFIXES.items():
            if content.startswith(kind):
                parts.append(next(rest))
                values = parts[suffixes.index(".values")]
                name = values.name.removesuffix(".values")
                whole = dataclasses.replace(values, name=name, shape=None)
        if are_outputs and content != first.container:
            parts.append(next(rest))
        yield _Port(whole, [part.name for part in parts])


def need_containers(tensors: Signature) -> bool:
    """ZipMap's scores do not count, since they stay a matrix."""
    return any(
        spec.container and not spec.container.startswith("seq(map(")
        for spec in (*tensors.inputs, *tensors.outputs)
    )


class Containers:
    """A signature as Python sees it, given that of the engine."""

    def __init__(self, tensors: Signature) -> None:
        self._inputs = {p.spec.name: p for p in _ports(tensors.inputs, are_outputs=False)}
        self._outputs = {p.spec.name: p for p in _ports(tensors.outputs, are_outputs=True)}
        self.signature = Signature(tensors.name, _specs(self._inputs), _specs(self._outputs))
        self._convert = Converter(self.signature.inputs)

    def run(
        self, run: Run, feeds: Mapping[str, object], outputs: Sequence[str] | None
    ) -> dict[str, Any]:
        """Calls `run`, which takes and gives tensors. Other names than ours pass through."""
        check_names(feeds, outputs)
        if outputs:
            results = run(self._split(feeds), list(dict.fromkeys(self._parts(outputs))))
        else:
            results = run(self._split(feeds), None)
            outputs = list(self._among(results))
        return {
            name: self._outputs[name].join(results) if name in self._outputs else results[name]
            for name in outputs
        }

    def paired(self, state: Mapping[str, str]) -> Iterator[str]:
        """For a stream: each input tensor, followed by the output tensor that becomes it."""
        for fed, fetched in state.items():
            inputs = self._inputs[fed].parts if fed in self._inputs else [fed]
            outputs = list(self._parts([fetched]))
            if len(inputs) != len(outputs):
                raise InvalidArgumentError(f"output {fetched!r} cannot be the state {fed!r}")
            for pair in zip(inputs, outputs, strict=True):
                yield from pair

    def _split(self, feeds: Mapping[str, object]) -> dict[str, object]:
        tensors: dict[str, object] = {}
        for name, value in feeds.items():
            port = self._inputs.get(name)
            if port is None or not port.spec.container:
                tensors[name] = value
            elif value is not None or not port.spec.optional:
                tensors.update(zip(port.parts, port.split(value, self._convert), strict=True))
        return tensors

    def _parts(self, outputs: Iterable[str]) -> Iterator[str]:
        for name in outputs:
            yield from self._outputs[name].parts if name in self._outputs else [name]

    def _among(self, results: Tensors) -> Iterator[str]:
        """A stream keeps the outputs that are its state."""
        for name, port in self._outputs.items():
            if all(part in results for part in port.parts):
                yield name


def _specs(ports: Mapping[str, _Port]) -> tuple[TensorSpec, ...]:
    return tuple(port.spec for port in ports.values())
