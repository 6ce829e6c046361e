"""Ops that read image files. Every sample must be TensorFlow's."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf
from image_files import animation, claiming, encode, patched, picture, raw_png
from table import Table

JPEG, PNG, GIF, BMP, WEBP = (encode(picture(), kind) for kind in "JPEG PNG GIF BMP WEBP".split())


def jpeg(t: Table) -> None:
    forms = [{"subsampling": i} for i in range(3)]
    forms += [{"progressive": True}, {"restart_marker_blocks": 2}, {"keep_rgb": True}]
    for file in [encode(picture(), "JPEG", **form) for form in forms]:
        t.op("DecodeJpeg", file)
        t.op("DecodeJpeg", file, channels=1, dct_method="INTEGER_ACCURATE")
        t.op("DecodeJpeg", file, channels=3, fancy_upscaling=False, dct_method="INTEGER_FAST")
        for window in [0, 0, 21, 37], [3, 17, 9, 11], [16, 16, 5, 16], [20, 36, 1, 1]:
            t.op("DecodeAndCropJpeg", file, window)
    for mode in "L", "CMYK":
        file = encode(picture(mode), "JPEG")
        t.op("ExtractJpegShape", file)
        for channels in 0, 3:
            t.op("DecodeJpeg", file, channels=channels)
    for ratio in 2, 4, 8:
        t.op("DecodeJpeg", JPEG, ratio=ratio)
    t.op("DecodeAndCropJpeg", JPEG, [1, 9, 4, 5], ratio=2, channels=1)
    t.op("DecodeJpeg", encode(picture("RGB", 1, 1), "JPEG"))
    t.op("DecodeJpeg", JPEG + b"what follows the end")
    t.op("DecodeJpeg", JPEG.replace(b"\xff\xc0", b"stray\xff\xc0"))
    t.op("ExtractJpegShape", JPEG, output_type=tf.int64)
    t.op("ExtractJpegShape", PNG, fails=True)
    t.op("DecodeJpeg", JPEG, ratio=3, fails=True)
    t.op("DecodeJpeg", JPEG, channels=4, fails=True)
    t.op("DecodeJpeg", [JPEG], fails=True)
    for window in [0, 0, 22, 37], [0, 30, 2, 8], [-1, 0, 2, 2], [0, 0, 0, 2], [0, 0, 2]:
        t.op("DecodeAndCropJpeg", JPEG, window, fails=True)


def cut_jpeg(t: Table) -> None:
    file = encode(picture("RGB", 40, 90), "JPEG")
    cut = file[: len(file) * 3 // 4]
    t.op("DecodeJpeg", cut, fails=True)
    # Each makes up other pixels for the rest.
    t.case("intact", lambda x: tf.io.decode_jpeg(x, try_recover_truncated=True)[:48], cut)
    t.case("whole", lambda x: tf.shape(tf.io.decode_jpeg(x, try_recover_truncated=True)), cut)
    t.op("DecodeJpeg", cut, acceptable_fraction=0.3)
    t.op("DecodeJpeg", cut, acceptable_fraction=0.9, fails=True)
    t.op("DecodeJpeg", file[:-2], fails=True)


def png(t: Table) -> None:
    palette = bytes(np.random.default_rng(0).integers(0, 256, 768, np.uint8))
    files = [raw_png(0, bits) for bits in (1, 2, 4, 8, 16)]
    files += [raw_png(kind, bits, interlaced=kind == 2) for kind in (2, 4, 6) for bits in (8, 16)]
    files += [raw_png(3, bits, PLTE=palette[: 3 << bits]) for bits in (2, 8)]
    files += [raw_png(3, 4, True, PLTE=palette[:48], tRNS=b"\x00\x80\x10")]
    files += [raw_png(0, 8, tRNS=b"\0\1"), raw_png(2, 8, tRNS=b"\0\1" * 3)]
    files += [raw_png(2, 8, gAMA=(45455).to_bytes(4), tEXt=b"Title\0noise")]
    for file in files:
        for channels in 0, 1, 3, 4:
            for dtype in tf.uint8, tf.uint16:
                t.op("DecodePng", file, channels=channels, dtype=dtype)
    t.op("DecodePng", PNG, channels=2, fails=True)
    t.op("DecodePng", patched(PNG, len(PNG) // 2, "I", 0), fails=True)


def gif(t: Table) -> None:
    t.op("DecodeGif", encode(picture(), "GIF", interlace=False))
    t.op("DecodeGif", encode(picture("P"), "GIF", transparency=0))
    for options in {}, {"optimize": False}, {"disposal": 2}:
        file = animation("GIF", **options)
        t.op("DecodeGif", file)
    t.op("DecodeImage", file, expand_animations=False)
    t.op("DecodeImage", file, channels=1, fails=True)
    t.op("DecodePng", file, fails=True)


def bmp(t: Table) -> None:
    for mode in "L", "P", "RGB", "RGBA":
        for channels in 0, 3, 4:
            t.op("DecodeBmp", encode(picture(mode), "BMP"), channels=channels)
    t.op("DecodeBmp", patched(BMP, 22, "<i", -21))
    t.op("DecodeBmp", patched(BMP, 18, "<i", -37), fails=True)
    t.op("DecodeBmp", BMP, channels=1, fails=True)


def webp(t: Table) -> None:
    for file in WEBP, encode(picture("RGBA"), "WEBP", lossless=True), animation("WEBP", "RGBA"):
        t.op("DecodeWebP", file)
        t.op("DecodeImage", file, expand_animations=False)
    t.op("DecodeWebP", WEBP, channels=3)


def any_format(t: Table) -> None:
    for file in JPEG, PNG, GIF, BMP, WEBP:
        for dtype in [tf.uint8] + [tf.uint16, tf.float32] * (file is not WEBP):
            t.op("DecodeImage", file, dtype=dtype, tolerance=0)
        t.op("DecodeImage", file, channels=3, expand_animations=False)
        t.op("DecodeGif", file, fails=file is BMP)
        for op in "DecodeJpeg", "DecodePng", "DecodeBmp":
            if file is WEBP:  # TensorFlow gives four axes where the op promises three
                t.op(op, file, reference=lambda x: tf.io.decode_webp(x)[0])
            else:
                t.op(op, file, fails=(file is BMP) != (op == "DecodeBmp"))
        for length in 4, 30, len(file) // 2:
            t.op("DecodeImage", file[:length], fails=True)
    for file in b"", b"no image":
        t.op("DecodeImage", file, fails=True)
    for kind in "JPEG", "PNG", "BMP":
        t.op("DecodeImage", claiming(kind, 60000), fails=True)


def batches(t: Table) -> None:
    def serve(decode: Any, files: Any) -> Any:
        def one(file: Any) -> Any:
            return tf.image.resize(tf.image.convert_image_dtype(decode(file), tf.float32), [8, 8])

        return tf.map_fn(one, files, fn_output_signature=tf.float32)

    def by_first_bytes(file: Any) -> Any:
        jpeg, png = (partial(f, file, 3) for f in (tf.io.decode_jpeg, tf.io.decode_png))
        return tf.cond(tf.io.is_jpeg(file), jpeg, png)

    files = [JPEG, encode(picture("LA", 5, 50), "PNG"), GIF]
    still = partial(tf.io.decode_image, channels=3, expand_animations=False)
    for decode in still, by_first_bytes, lambda x: tf.ensure_shape(still(x), [None, None, 3]):
        t.case("batch", partial(serve, decode), files)
    t.case("batch", partial(serve, still), [JPEG, PNG[:99]], fails=True)
    ranks = partial(
        tf.map_fn, lambda x: tf.rank(tf.io.decode_image(x)), fn_output_signature="int32"
    )
    t.case("ranks", ranks, files)


GROUPS = [jpeg, cut_jpeg, png, gif, bmp, webp, any_format, batches]
