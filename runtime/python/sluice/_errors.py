class Error(Exception):
    """A failure to load or run a model. The model stays usable."""


class InvalidArgumentError(Error, ValueError):
    """A model is malformed, or cannot take these inputs."""


class NotFoundError(Error, LookupError):
    """There is no such file, input, output or signature."""


class UnsupportedError(Error, NotImplementedError):
    """A model needs something that Sluice lacks."""


class DeadlineExceededError(Error, TimeoutError):
    """A run outlasted its timeout."""


class CancelledError(Error):
    """Ctrl-C stopped a run on a thread that does not get the KeyboardInterrupt."""


class ResourceExhaustedError(Error):
    """A service's queue is full, or a run needs too much memory."""


# By sluice_code.
_CLASSES: dict[int, type[Error]] = {
    1: CancelledError,
    3: InvalidArgumentError,
    4: DeadlineExceededError,
    5: NotFoundError,
    8: ResourceExhaustedError,
    11: InvalidArgumentError,
    12: UnsupportedError,
}


def from_status(code: int, message: bytes) -> Error:
    return _CLASSES.get(code, Error)(message.decode(errors="backslashreplace"))
