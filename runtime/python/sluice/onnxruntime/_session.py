import functools
import io
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import sluice
from sluice.onnxruntime._model_file import ModelMetadata, describe
from sluice.onnxruntime._options import RunOptions, SessionOptions
from sluice.onnxruntime._providers import CPU, Providers, check_providers
from sluice.onnxruntime.capi import onnxruntime_pybind11_state as errors

# Where ONNX's name is not NumPy's.
_TYPE_NAMES = {"float32": "float", "float64": "double", "object": "string"}


@dataclass
class NodeArg:
    """An input or output. As in ONNX Runtime, a shape of unknown rank is empty."""

    name: str
    type: str
    shape: list[int | str | None]


class InferenceSession:
    """An ONNX model, given by its path or its contents, which any number of threads may run."""

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[Any, Any]] | None = None,
        **kwargs: Any,
    ) -> None:
        check_providers(providers)
        self._sess_options = sess_options or SessionOptions()
        self._sess_options._warn_of_unwritten_files()
        source = path_or_bytes if isinstance(path_or_bytes, bytes) else os.fspath(path_or_bytes)
        self._model_path = source if isinstance(source, str) else None
        self._model_bytes = source if isinstance(source, bytes) else None
        # These names are mangled, so that a subclass may have a `_model` of its own.
        self.__sizes = dict(self._sess_options._sizes)
        threads = max(self._sess_options.intra_op_num_threads, 0)
        try:
            self.__model = sluice.load(source, threads=threads, format="onnx")
            self.__required = {spec.name: None for spec in self.__model.inputs if not spec.optional}
            # An application expects to hear of an unsupported op now, not at the first run.
            self.__model._prepare()
        except sluice.Error as error:
            raise _load_error(error) from None
        with io.BytesIO(source) if isinstance(source, bytes) else open(source, "rb") as file:
            self.__metadata = describe(file, self.__model.metadata)
        self.__labels = {spec.name: spec.labels for spec in self.__model.outputs if spec.labels}

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """Returns the named outputs in that order or, given no names, all of them."""
        stop = None if run_options is None else run_options._stop
        try:
            if not input_feed.keys() >= self.__required.keys():
                missing = [name for name in self.__required if name not in input_feed]
                raise ValueError(f"the inputs {missing} are missing from {list(input_feed)}")
            if len(input_feed) > len(self.__required):  # None stands for an input's default
                input_feed = {
                    name: value
                    for name, value in input_feed.items()
                    if value is not None or name in self.__required
                }
            if containers := self.__model._containers:
                run = functools.partial(self.__model._run_tensors, stop=stop)
                results = containers.run(run, input_feed, output_names)
                names = list(output_names or results)
                outputs = [results[name] for name in names]
            else:
                native, convert, names = self.__model._call(input_feed, output_names, None)
                outputs = native.run(input_feed, convert, None, stop)
        except sluice.Error as error:
            raise _run_error(error) from None
        if not self.__labels:
            return outputs
        return [
            _as_maps(output, self.__labels[name]) if name in self.__labels else output
            for name, output in zip(names, outputs, strict=True)
        ]

    def get_inputs(self) -> list[NodeArg]:
        """The inputs that have no default."""
        return [self.__describe(spec) for spec in self.__model.inputs if not _has_default(spec)]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The inputs that have a default."""
        return [self.__describe(spec) for spec in self.__model.inputs if _has_default(spec)]

    def get_outputs(self) -> list[NodeArg]:
        return [self.__describe(spec) for spec in self.__model.outputs]

    def get_modelmeta(self) -> ModelMetadata:
        return self.__metadata

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def get_providers(self) -> list[str]:
        return [CPU]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {CPU: {}}

    def set_providers(
        self,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[Any, Any]] | None = None,
    ) -> None:
        """The CPU's must be among them."""
        check_providers(providers)

    def disable_fallback(self) -> None:
        """There is no other provider to fall back to."""

    def enable_fallback(self) -> None:
        """There is no other provider to fall back to."""

    def __describe(self, spec: sluice.TensorSpec) -> NodeArg:
        if spec.labels:
            return NodeArg(spec.name, spec.container, [])
        dtype = "undefined" if spec.dtype is None else spec.dtype.name
        shape = [self.__sizes.get(d, d) if isinstance(d, str) else d for d in spec.shape or ()]
        return NodeArg(
            spec.name, spec.container or f"tensor({_TYPE_NAMES.get(dtype, dtype)})", shape
        )


def _has_default(spec: sluice.TensorSpec) -> bool:
    return spec.optional and not spec.container.startswith("optional(")


def _as_maps(scores: NDArray[Any], labels: Sequence[int | str]) -> list[dict[int | str, float]]:
    return [dict(zip(labels, row, strict=True)) for row in np.atleast_2d(scores).tolist()]


def _load_error(error: sluice.Error) -> Exception:
    if isinstance(error, sluice.NotFoundError):
        return errors.NoSuchFile(str(error))
    if "not an ONNX" in str(error):
        return errors.InvalidProtobuf(str(error))
    return errors.Fail(str(error))


def _run_error(error: sluice.Error) -> Exception:
    if isinstance(error, sluice.UnsupportedError):
        return errors.NotImplemented(str(error))
    if isinstance(error, sluice.NotFoundError) or str(error).startswith("input "):
        return errors.InvalidArgument(str(error))
    return errors.Fail(str(error))
