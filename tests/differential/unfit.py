"""How a generator's step declines a value."""

from typing import Any


class UnfitError(Exception):
    """The step does not apply to this value or opset. Another is drawn."""


def need(condition: Any) -> None:
    if not condition:
        raise UnfitError
