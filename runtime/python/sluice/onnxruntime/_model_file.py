"""What ONNX Runtime shows of an ONNX file and the engine has no use for.

The engine has parsed the file already. This only seeks through its outer fields, whose numbers
are those of onnx.proto.
"""

import io
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO


@dataclass
class ModelMetadata:
    """What the model says about itself."""

    custom_metadata_map: dict[str, str]
    description: str
    domain: str
    graph_description: str
    graph_name: str
    producer_name: str
    version: int


def describe(file: BinaryIO, custom: dict[str, str]) -> ModelMetadata:
    model = _Message(file, range(file.seek(0, io.SEEK_END)))
    graph = model.messages(7)[0]
    return ModelMetadata(
        custom,
        description=model.text(6),
        domain=model.text(4),
        graph_description=graph.text(10),
        graph_name=graph.text(2),
        producer_name=model.text(2),
        version=(model.integers(5) or [2**63 - 1])[-1],
    )


class _Message:
    """A protocol buffer's fields by number: integers, or where their bytes lie in the file."""

    def __init__(self, file: BinaryIO, extent: range) -> None:
        self._file = file
        self._fields: defaultdict[int, list[int | range]] = defaultdict(list)
        varints = _varints(file, extent)
        for tag in varints:
            if (wire_type := tag & 7) == 0:
                self._fields[tag >> 3].append(next(varints))
            elif wire_type in (1, 2, 5):
                size = next(varints) if wire_type == 2 else 8 if wire_type == 1 else 4
                end = file.seek(size, io.SEEK_CUR)
                self._fields[tag >> 3].append(range(end - size, end))

    def messages(self, number: int) -> list["_Message"]:
        return [_Message(self._file, extent) for extent in self._extents(number)]

    def texts(self, number: int) -> list[str]:
        texts = []
        for extent in self._extents(number):
            self._file.seek(extent.start)
            texts.append(self._file.read(len(extent)).decode(errors="surrogateescape"))
        return texts

    def text(self, number: int) -> str:
        return (self.texts(number) or [""])[-1]

    def integers(self, number: int) -> list[int]:
        unsigned: list[int] = []
        for field in self._fields[number]:
            unsigned += [field] if isinstance(field, int) else _varints(self._file, field)
        return [value - (value >> 63 << 64) for value in unsigned]

    def _extents(self, number: int) -> list[range]:
        return [field for field in self._fields[number] if isinstance(field, range)]


def _varints(file: BinaryIO, extent: range) -> Iterator[int]:
    file.seek(extent.start)
    while file.tell() < extent.stop:
        value = shift = 0
        while (byte := file.read(1)[0]) & 0x80:
            value |= (byte & 0x7F) << shift
            shift += 7
        yield value | byte << shift
