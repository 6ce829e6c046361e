import contextlib
import functools
import os
import re
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, Literal, NamedTuple, NoReturn

from sluice import _native
from sluice._containers import Containers, Tensors, need_containers
from sluice._errors import Error, InvalidArgumentError, NotFoundError
from sluice._inputs import Converter, check_names
from sluice._signatures import Signature, TensorSpec
from sluice._stream import Stream

Format = Literal["graph_def", "graph_def_text", "onnx"]

_FORMATS: dict[Format, int] = {"graph_def": 0, "graph_def_text": 1, "onnx": 2}  # sluice_format
_MOST_CALLS = 64


class Call(NamedTuple):
    """A model compiled for one set of inputs and one list of outputs."""

    native: _native.Callable
    convert: Converter
    outputs: list[str]


class Model:
    """A model with one copy of its weights, which any number of threads may run at once.

    `sluice.load` makes one.
    """

    def __init__(self, native: _native.Model) -> None:
        self._native = native
        self._signatures = {
            name: Signature(
                name,
                tuple(TensorSpec._from_native(*spec) for spec in inputs),
                tuple(TensorSpec._from_native(*spec) for spec in outputs),
            )
            for name, inputs, outputs in native.signatures()
        }
        self._default = next(iter(self._signatures.values()))
        self._converters = {name: Converter(each.inputs) for name, each in self._signatures.items()}
        # Only ONNX has containers, and it has one signature.
        self._containers = Containers(self._default) if need_containers(self._default) else None
        self._declared = {"": self._containers.signature} if self._containers else self._signatures
        self._calls: dict[object, Call] = {}
        # So that the first request does not wait for the weights to be packed. A failure is
        # for the call that meets it, since other outputs may be fine.
        with contextlib.suppress(Error):
            self._prepare()

    @property
    def inputs(self) -> tuple[TensorSpec, ...]:
        """The inputs of the default signature."""
        return self._declared[self._default.name].inputs

    @property
    def outputs(self) -> tuple[TensorSpec, ...]:
        """The outputs of the default signature."""
        return self._declared[self._default.name].outputs

    @property
    def signatures(self) -> Mapping[str, Signature]:
        """By name, the default first. Unless this is a SavedModel, there is one, named ""."""
        return MappingProxyType(self._declared)

    @property
    def metadata(self) -> dict[str, str]:
        """What an ONNX file says about itself."""
        return self._native.metadata()

    def run(
        self,
        feeds: Mapping[str, object],
        outputs: Sequence[str] | None = None,
        *,
        signature: str | None = None,
        timeout: float | None = None,
    ) -> dict[str, Any]:
        """Runs the model without the GIL, and returns new arrays by name.

        Either way, an ONNX sequence is a list, a map is a dict, and an empty optional is None.

        Args:
            feeds: The inputs by name. An array or DLPack tensor must have the declared dtype,
                and is not copied if it is contiguous. Lists and scalars are given that dtype.
            outputs: What to compute; by default the signature's outputs.
            signature: One of `signatures`; by default the first.
            timeout: Seconds after which the run ends with `DeadlineExceededError`.
        """
        if self._containers:
            run = functools.partial(self._run_tensors, signature=signature, timeout=timeout)
            return self._containers.run(run, feeds, outputs)
        native, convert, names = self._call(feeds, outputs, signature)
        # Passing `strict` would add a tenth to the time of a small call.
        return dict(zip(names, native.run(feeds, convert, timeout, None)))  # noqa: B905

    def stream(
        self, state: Mapping[str, str] | None = None, *, signature: str | None = None
    ) -> Stream:
        """Starts a series of runs that keeps its state.

        Args:
            state: For an input, the output that becomes it in the next step. Caches named
                `past_key_values.X` or `past_X` are paired with `present.X` or `present_X` anyway.
            signature: One of `signatures`; by default the first.
        """
        return self._stream(self._native, state, signature)

    def release_memory(self) -> None:
        """Gives back the working memory that is kept between runs."""
        self._native.release_memory()

    def __repr__(self) -> str:
        inputs, outputs = ([spec.name for spec in specs] for specs in (self.inputs, self.outputs))
        return f"<sluice.Model from {inputs} to {outputs}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a sluice.Model cannot be pickled; load it in each process, or fork")

    def _prepare(self) -> None:
        required = {spec.name: None for spec in self._default.inputs if not spec.optional}
        self._call(required, None, None)

    def _run_tensors(
        self,
        feeds: Mapping[str, object],
        outputs: Sequence[str] | None,
        signature: str | None = None,
        timeout: float | None = None,
        stop: _native.StopSwitch | None = None,
    ) -> Tensors:
        native, convert, names = self._call(feeds, outputs, signature)
        return dict(zip(names, native.run(feeds, convert, timeout, stop), strict=True))

    def _call(
        self, feeds: Mapping[str, object], outputs: Sequence[str] | None, signature: str | None
    ) -> Call:
        try:
            key = (signature, outputs if outputs is None else (type(outputs), *outputs), *feeds)
            return self._calls[key]
        except (KeyError, TypeError):
            pass
        check_names(feeds, outputs)
        chosen = self._signature(signature)
        names = list(outputs or (spec.name for spec in chosen.outputs))
        # Sorted, so that the order of a dict is no reason to compile again.
        native = _native.Callable(self._native, sorted(feeds), names, chosen.name)
        if len(self._calls) >= _MOST_CALLS:
            self._calls.clear()
        call = self._calls[key] = Call(native, self._converters[chosen.name], names)
        return call

    def _stream(
        self,
        source: _native.Model | _native.Service,
        state: Mapping[str, str] | None,
        signature: str | None,
    ) -> Stream:
        names = [name for pair in (state or {}).items() for name in pair]
        check_names({}, names)
        if self._containers and state:
            names = list(self._containers.paired(state))
        chosen = self._signature(signature).name
        return Stream(source.stream(names, chosen), self._converters[chosen], self._containers)

    def _signature(self, name: str | None) -> Signature:
        if not name:
            return self._default
        if name not in self._signatures:
            known = [other for other in self._signatures if other]
            raise NotFoundError(f"no signature named {name!r}; the model has {known or 'none'}")
        return self._signatures[name]


def load(
    source: str | os.PathLike[str] | bytes | bytearray | memoryview,
    *,
    threads: int | None = None,
    format: Format | None = None,
    tags: Sequence[str] = (),
    optimize: bool = True,
) -> Model:
    """Loads a model.

    Args:
        source: The path of an .onnx file, a .pb or .pbtxt GraphDef or a SavedModel folder,
            or the contents of such a file.
        threads: That work on a run, the calling one included. By default as many as the affinity
            mask and a container's CPU quota allow. Models with the same number share threads.
        format: By default a path's extension tells, or the first bytes of contents.
        tags: Select a SavedModel's graph. By default its only one, or else "serve".
        optimize: Whether to fold constants and fuse ops.
    """
    if threads is not None and threads < 0:
        raise InvalidArgumentError(f"threads must not be negative, but is {threads}")
    if format is not None and format not in _FORMATS:
        raise InvalidArgumentError(f"format must be one of {list(_FORMATS)}, not {format!r}")
    if isinstance(source, bytes | bytearray | memoryview):
        source, is_path = bytes(source), False
        format = format or _format_of(source)
    else:
        source, is_path = os.fsencode(source), True
    code = None if format is None else _FORMATS[format]
    tags = [tags] if isinstance(tags, str) else list(tags)
    return Model(_native.Model(_engine(threads or 0), source, is_path, code, tags, bool(optimize)))


@functools.cache
def _engine(threads: int) -> _native.Engine:
    return _native.Engine(threads)


def _format_of(contents: bytes) -> Format:
    if contents.startswith(b"\x08"):  # the tag of ir_version; a GraphDef begins with no number
        return "onnx"
    return "graph_def" if re.search(rb"[\0-\x08\x0e-\x1f]", contents[:4096]) else "graph_def_text"
