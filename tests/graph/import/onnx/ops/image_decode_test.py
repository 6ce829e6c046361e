"""ImageDecoder, which ONNX Runtime lacks, against Pillow, on which ONNX's reference rests."""

import io
import struct
import sys
from pathlib import Path

import numpy as np
from harness import OnnxTest, one_node
from PIL import Image

# Appended, since that folder has a `harness` too.
sys.path.append(str(Path(__file__).resolve().parents[4] / "differential"))

from image_files import animation, claiming, encode, patched, picture, raw_png

KINDS = ["JPEG", "PNG", "GIF", "BMP", "WEBP", "PPM"]


def decoder(file, **attributes):
    x = np.frombuffer(file, np.uint8)
    return one_node("ImageDecoder", x, **attributes), {"x": x}


class ImageDecoderTest(OnnxTest):
    def assert_decodes(self, file, pixel_format="RGB"):
        rgb = Image.open(io.BytesIO(file)).convert("RGB")
        want = {
            "RGB": np.array(rgb),
            "BGR": np.array(rgb)[..., ::-1],
            "Grayscale": np.array(rgb.convert("L"))[..., None],
        }[pixel_format]
        self.assert_gives(*decoder(file, pixel_format=pixel_format), [want], tolerance=0)

    def test_each_format_in_each_pixel_format(self):
        for kind in KINDS:
            for pixel_format in "RGB", "BGR", "Grayscale":
                with self.subTest(kind=kind, pixel_format=pixel_format):
                    self.assert_decodes(encode(picture(), kind), pixel_format)

    def test_each_kind_of_pixel(self):
        modes = {"JPEG": "L", "PNG": "1 L LA P RGBA", "BMP": "1 L P RGBA", "PPM": "1 L"}
        for kind, listed in (modes | {"WEBP": "RGBA"}).items():
            for mode in listed.split():
                with self.subTest(kind=kind, mode=mode):
                    self.assert_decodes(encode(picture(mode), kind))
        self.assert_decodes(raw_png(2, 16, interlaced=True))
        self.assert_decodes(patched(encode(picture(), "BMP"), 28, "<H", 16))

    def test_a_bmp_with_masks(self):
        file = encode(picture("RGBA"), "BMP")
        header = patched(patched(file[:54], 30, "<I", 3), 10, "<I", 66)
        self.assert_decodes(header + struct.pack("<3I", 0xFF000000, 0xFF0000, 0xFF00) + file[54:])

    def test_netpbm_in_text(self):
        self.assert_decodes(b"P1 3 2 # a remark\n101\n0 0 1")
        self.assert_decodes(b"P2 2 2 7 0 3 5 7")
        self.assert_decodes(b"P3\n1 2\n255\n1 2 3\n250 251 252\n")

    def test_an_animation_gives_its_first_frame(self):
        for kind in "GIF", "WEBP", "PNG":
            self.assert_decodes(animation(kind))

    def test_a_damaged_image_is_an_error(self):
        for kind in KINDS:
            file = encode(picture(), kind)
            with self.subTest(kind=kind):
                self.assert_refused(*decoder(file[:-40]), "image is damaged")
        jpeg = encode(picture(), "JPEG")
        self.assert_refused(*decoder(jpeg[:-140] + jpeg[-2:]), "JPEG image is damaged")
        self.assert_refused(*decoder(b"no image"), "of no known format")

    def test_too_many_pixels_are_refused_by_the_header(self):
        for kind in KINDS:
            with self.subTest(kind=kind):
                limit = "11586 by 11586 pixels, and the limit is 134217728"
                self.assert_refused(*decoder(claiming(kind, 11586)), limit)

    def test_too_many_scans_are_refused(self):
        file = encode(picture(), "JPEG", progressive=True)
        start = file.index(b"\xff\xda")
        first_scan = file[start : file.index(b"\xff\xc4", start)]
        self.assert_refused(*decoder(file[:start] + first_scan * 500 + file[start:]), "500 scans")

    def test_other_formats_are_refused_by_name(self):
        for kind, name in ("TIFF", "TIFF"), ("JPEG2000", "JPEG 2000"):
            self.assert_refused(*decoder(encode(picture(), kind)), f"does not decode {name}")
