import math
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sluice import _native
from sluice._containers import Tensors
from sluice._errors import InvalidArgumentError
from sluice._inputs import check_names
from sluice._model import Model
from sluice._stream import Stream


@dataclass(frozen=True)
class Histogram:
    """`counts[i]` values were at most `bounds[i]` and above the bound before it.

    The last count, which has no bound, holds the rest.
    """

    bounds: tuple[float, ...]
    counts: tuple[int, ...]
    sum: float


@dataclass(frozen=True)
class Metrics:
    """A service's requests, over all versions of its model.

    Attributes:
        rejected: By a full queue.
        failed: In any other way than those before it.
        queued: At this moment.
        latency_seconds: Of successes, waiting included.
    """

    succeeded: int
    rejected: int
    expired: int
    cancelled: int
    failed: int
    queued: int
    latency_seconds: Histogram
    queue_seconds: Histogram
    requests_per_run: Histogram


class Service:
    """A model's current version behind a bounded queue, for any number of threads.

    Args:
        model: Is published as `version`.
        workers: Threads that take requests; by default the number of processors.
        max_queue: Requests that may wait. One more raises `ResourceExhaustedError`.
        max_batch_size: Requests that one worker may run in lockstep, sharing each pass over the
            weights. Each gets the very results that it would get alone.
        max_batch_delay: How many seconds into such a pass they still wait for a newcomer.
        memory_limit: Bytes of intermediate tensors that each run may hold.
    """

    def __init__(
        self,
        model: Model,
        *,
        version: int = 1,
        workers: int | None = None,
        max_queue: int = 1024,
        max_batch_size: int = 32,
        max_batch_delay: float = 0.002,
        memory_limit: int | None = None,
    ) -> None:
        for name, value, least in [
            ("workers", workers or 0, 0),
            ("max_queue", max_queue, 1),
            ("max_batch_size", max_batch_size, 1),
            ("max_batch_delay", max_batch_delay, 0),
            ("memory_limit", memory_limit or 0, 0),
        ]:
            if not least <= value < math.inf:
                raise InvalidArgumentError(f"{name} must be finite and at least {least}: {value}")
        # To the library, 0 is the default and a negative delay is none.
        self._native = _native.Service(
            workers or 0,
            max_queue,
            memory_limit or 0,
            max_batch_size,
            round(max_batch_delay * 1e9) or -1,
        )
        self._publishing = threading.Lock()
        self.publish(model, version)

    @property
    def model(self) -> Model:
        """The one that was published last."""
        return self._model

    @property
    def version(self) -> int:
        """The number of `model`."""
        return self._version

    def publish(self, model: Model, version: int | None = None) -> None:
        """Compiles and warms `model` while the current one serves, then gives it later requests.

        After an error nothing has changed. `version` is by default the next number.
        """
        if not isinstance(model, Model):
            raise TypeError(f"expected a model from sluice.load, not a {type(model).__name__}")
        with self._publishing:
            number = self._version + 1 if version is None else version
            self._native.publish(model._native, number)
            self._model: Model = model
            self._version: int = number

    def run(
        self,
        feeds: Mapping[str, object],
        outputs: Sequence[str] | None = None,
        *,
        signature: str | None = None,
        timeout: float | None = None,
    ) -> dict[str, Any]:
        """Like `Model.run`. The time in the queue counts towards `timeout`."""
        check_names(feeds, outputs)
        model = self._model
        convert = model._converters[model._signature(signature).name]

        def run(tensors: Mapping[str, object], names: Sequence[str] | None) -> Tensors:
            fetches = list(names or ())
            return self._native.run(dict(tensors), convert, fetches, signature or "", timeout)

        containers = model._containers
        return containers.run(run, feeds, outputs) if containers else run(feeds, outputs)

    def stream(
        self, state: Mapping[str, str] | None = None, *, signature: str | None = None
    ) -> Stream:
        """Like `Model.stream`. Its steps are requests, and it stays with the current version."""
        return self._model._stream(self._native, state, signature)

    def metrics(self) -> Metrics:
        """A snapshot. A request is counted before it is answered."""
        counts, latency, queue, batches = self._native.metrics()
        return Metrics(*counts, Histogram(*latency), Histogram(*queue), Histogram(*batches))
