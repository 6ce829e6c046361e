"""Small image files in many forms, for the tests of both importers."""

from __future__ import annotations

import io
import struct
import zlib
from typing import Any

import numpy as np
from PIL import Image


def picture(mode: str = "RGB", width: int = 37, height: int = 21, seed: int = 0) -> Any:
    """Slopes under noise, so that a wrong filter or a shifted pixel shows."""
    noise = np.random.default_rng(seed).integers(0, 60, (height, width, 4))
    y, x = np.mgrid[:height, :width]
    slopes = np.stack([7 * x, 11 * y, 5 * (x + y), 255 - 6 * x], -1)
    image = Image.fromarray(((slopes + noise) % 256).astype(np.uint8))
    return (image if mode.endswith("A") else image.convert("RGB")).convert(mode)


def encode(image: Any, kind: str, **options: Any) -> bytes:
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def animation(kind: str, mode: str = "RGB", **options: Any) -> bytes:
    """Later frames change only a part, which encoders then store alone."""
    frames = [picture(mode) for _ in range(3)]
    frames[1].paste(picture(mode, 9, 5, seed=1), (20, 3))
    frames[2].paste(picture(mode, 4, 8, seed=2), (1, 12))
    return encode(frames[0], kind, save_all=True, append_images=frames[1:], **options)


def png_chunk(name: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def raw_png(color_type: int, bits: int, interlaced: bool = False, **chunks: bytes) -> bytes:
    """Random samples, 11 by 9, in forms that Pillow does not write."""
    channels = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}[color_type]
    samples = np.random.default_rng(bits).integers(0, 1 << bits, (9, 11, channels))
    samples[2, 3] = 1  # for a tRNS chunk to name
    adam7 = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)]
    rows = b""
    for top, left, down, across in [*adam7, (1, 0, 2, 1)] if interlaced else [(0, 0, 1, 1)]:
        for row in samples[top::down, left::across]:
            digits = row.reshape(-1, 1) >> np.arange(bits)[::-1] & 1
            rows += b"\0" + np.packbits(digits).tobytes()
    header = struct.pack(">IIBBBBB", 11, 9, bits, color_type, 0, 0, interlaced)
    parts = {"IHDR": header, **chunks, "IDAT": zlib.compress(rows), "IEND": b""}
    return b"\x89PNG\r\n\x1a\n" + b"".join(png_chunk(k.encode(), v) for k, v in parts.items())


def patched(file: bytes, at: int, layout: str, *numbers: int) -> bytes:
    changed = bytearray(file)
    struct.pack_into(layout, changed, at, *numbers)
    return bytes(changed)


def claiming(kind: str, side: int) -> bytes:
    """A small file whose header says that it is a square of that side."""
    file = encode(picture(), kind)
    if kind == "JPEG":
        return patched(file, file.index(b"\xff\xc0") + 5, ">HH", side, side)
    if kind == "PNG":
        return file[:8] + png_chunk(b"IHDR", patched(file[16:29], 0, ">II", side, side)) + file[33:]
    if kind == "GIF":
        return patched(file, file.index(b",\0\0\0\0%\0") + 5, "<HH", side, side)
    if kind == "WEBP":
        return patched(file, 26, "<HH", side, side)
    if kind == "BMP":
        return patched(file, 18, "<ii", side, side)
    return file.replace(b"37 21", b"%d %d" % (side, side), 1)
