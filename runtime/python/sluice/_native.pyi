from collections.abc import Callable as Function
from collections.abc import Mapping
from typing import Any, TypeAlias

from numpy.typing import NDArray

# Name, dtype, each dimension's size and name, whether it is optional, container, labels.
_Spec: TypeAlias = tuple[str, str, list[tuple[int, str]] | None, bool, str, list[str]]
_Histogram: TypeAlias = tuple[tuple[float, ...], tuple[int, ...], float]
_Convert: TypeAlias = Function[[str, object], NDArray[Any]]

version: str

class Engine:
    def __init__(self, threads: int, /) -> None: ...

class StopSwitch:
    on: bool

class Stream:
    def run(
        self,
        feeds: dict[str, object],
        convert: _Convert,
        outputs: list[str],
        timeout: float | None,
        /,
    ) -> dict[str, NDArray[Any]]: ...
    def reset(self) -> None: ...
    def fork(self) -> Stream: ...

class Model:
    def __init__(
        self,
        engine: Engine,
        source: bytes,
        is_path: bool,
        format: int | None,
        tags: list[str],
        optimize: bool,
        /,
    ) -> None: ...
    def signatures(self) -> list[tuple[str, list[_Spec], list[_Spec]]]: ...
    def stream(self, state: list[str], signature: str, /) -> Stream: ...
    def metadata(self) -> dict[str, str]: ...
    def release_memory(self) -> None: ...

class Callable:
    def __init__(
        self, model: Model, inputs: list[str], outputs: list[str], signature: str, /
    ) -> None: ...
    def run(
        self,
        feeds: Mapping[str, object],
        convert: _Convert,
        timeout: float | None,
        stop: StopSwitch | None,
        /,
    ) -> list[NDArray[Any]]: ...

class Service:
    def __init__(
        self,
        workers: int,
        max_queue: int,
        memory_limit: int,
        max_batch_size: int,
        max_batch_delay_ns: int,
        /,
    ) -> None: ...
    def publish(self, model: Model, version: int, /) -> None: ...
    def run(
        self,
        feeds: dict[str, object],
        convert: _Convert,
        outputs: list[str],
        signature: str,
        timeout: float | None,
        /,
    ) -> dict[str, NDArray[Any]]: ...
    def stream(self, state: list[str], signature: str, /) -> Stream: ...
    def metrics(
        self,
    ) -> tuple[tuple[int, int, int, int, int, int], _Histogram, _Histogram, _Histogram]: ...
