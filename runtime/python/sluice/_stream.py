from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from sluice import _native
from sluice._containers import Containers, Tensors
from sluice._inputs import Converter, check_names


class Stream:
    """A series of runs, in which some outputs of each become inputs of the next.

    `Model.stream` and `Service.stream` make one. It takes one step at a time, from any thread.
    """

    def __init__(
        self, native: _native.Stream, convert: Converter, containers: Containers | None
    ) -> None:
        self._native = native
        self._convert = convert
        self._containers = containers

    def run(
        self,
        feeds: Mapping[str, object],
        outputs: Sequence[str] | None = None,
        *,
        timeout: float | None = None,
    ) -> dict[str, Any]:
        """Takes a step. If it raises, the state is as it was.

        Args:
            feeds: As for `Model.run`. A state input that is among them replaces that state.
            outputs: By default, those that are not state.
            timeout: Seconds after which the step ends with `DeadlineExceededError`.
        """
        check_names(feeds, outputs)

        def run(tensors: Mapping[str, object], names: Sequence[str] | None) -> Tensors:
            return self._native.run(dict(tensors), self._convert, list(names or ()), timeout)

        containers = self._containers
        return containers.run(run, feeds, outputs) if containers else run(feeds, outputs)

    def reset(self) -> None:
        """Forgets the state, so that the next step is a first one."""
        self._native.reset()

    def fork(self) -> "Stream":
        """Another stream with the same state, which they share until they go different ways."""
        return Stream(self._native.fork(), self._convert, self._containers)

    def __copy__(self) -> "Stream":
        return self.fork()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a sluice.Stream cannot be pickled")
