"""Answers packages that ask `importlib.metadata` whether ONNX Runtime is installed."""

import os
from importlib.metadata import Distribution, DistributionFinder
from pathlib import Path


class _StandIn(Distribution):
    def __init__(self, version: str) -> None:
        self._metadata = f"Metadata-Version: 2.1\nName: onnxruntime\nVersion: {version}\n"

    def read_text(self, filename: str) -> str | None:
        return self._metadata if filename == "METADATA" else None

    def locate_file(self, path: str | os.PathLike[str]) -> Path:
        return Path(__file__).parents[1] / path


class Finder(DistributionFinder):
    def __init__(self, version: str) -> None:
        self._version = version

    def find_spec(self, *args: object, **kwargs: object) -> None:
        """The modules are in `sys.modules` already."""

    def find_distributions(
        self, context: DistributionFinder.Context | None = None
    ) -> list[Distribution]:
        return [_StandIn(self._version)] if context and context.name == "onnxruntime" else []
