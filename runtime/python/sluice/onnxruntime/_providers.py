import warnings
from collections.abc import Mapping, Sequence
from typing import Any

CPU = "CPUExecutionProvider"

Providers = Sequence[str | tuple[str, Mapping[Any, Any]]]


def check_providers(providers: Providers | None) -> None:
    """Lets the CPU stand in for other providers only if the application lists it too."""
    if isinstance(providers, str):
        providers = [providers]
    names = [each if isinstance(each, str) else each[0] for each in providers or [CPU]]
    if CPU not in names:
        raise ValueError(f"Sluice has only {CPU}, which is not among the providers {names}")
    for name in names[: names.index(CPU)]:
        warnings.warn(f"Sluice has no {name}, and uses {CPU}", stacklevel=3)
