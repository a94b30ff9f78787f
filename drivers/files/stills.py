"""JPEG, PNG, BMP, PGM and their kin. Pillow reads the header, so that a size is known before decoding."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import simplejpeg
from PIL import ExifTags, Image, UnidentifiedImageError

from inspectd.drivers.files.picture import Refused, check_size, upright
from inspectd.drivers.files.stack import ReadSettings, Stack
from inspectd.frame import Pixels

Image.MAX_IMAGE_PIXELS = None  # `check_size` takes its place: Pillow would warn about a 100-megapixel camera.

_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "GIF", "JPEG2000", "WEBP", "AVIF")
# What sound cameras and phones write, and the strict decoder objects to.
_JPEG_QUIRK = re.compile(r": \d extraneous bytes|Invalid SOS|JFIF revision|subsampling")


@contextmanager
def open_stack(path: Path, settings: ReadSettings) -> Iterator[Stack]:
    with path.open("rb") as file:
        try:
            image = Image.open(file, formats=_FORMATS)
        except UnidentifiedImageError:
            raise Refused("not an image, or its header is corrupt") from None
        check_size(image.height, image.width)
        area = image.height * image.width

        def still(_: int) -> tuple[Pixels, int | None]:
            file.seek(0)
            return _decode(image, file.read())

        def animated(index: int) -> tuple[Pixels, None]:
            image.seek(index)
            return np.asarray(image if image.mode == "I;16" else image.convert("RGBA")), None

        # A JPEG's further images are previews.
        length = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
        yield Stack(length, area, animated if length > 1 else still)


def _decode(image: Image.Image, data: bytes) -> tuple[Pixels, int | None]:
    if image.format in ("JPEG", "MPO"):
        try:
            # The others fill in a damaged JPEG's missing part, and say so only on stderr.
            pixels = simplejpeg.decode_jpeg(data, "GRAY" if image.mode == "L" else "RGB", strict=True)
            return upright(pixels, image.getexif().get(ExifTags.Base.Orientation, 1)), None
        except ValueError as error:
            if not _JPEG_QUIRK.search(str(error)):
                raise
    # Pillow would cut colour to 8 bits. These flags drop alpha and apply the EXIF orientation.
    decoded = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    if decoded is None:
        raise Refused(f"the {image.format} data is corrupt or cut off")
    if decoded.ndim == 3:
        cv2.cvtColor(decoded, cv2.COLOR_BGR2RGB, dst=decoded)
    return decoded, _maxval(data) if image.format == "PPM" else None


def _maxval(data: bytes) -> int | None:
    magic, *numbers = re.sub(rb"#[^\r\n]*", b"", data[:4096]).split(maxsplit=4)
    binary = magic in (b"P5", b"P6")
    maxval = int(numbers[2]) if binary or magic in (b"P2", b"P3") else 0
    # Writers put 65535 for any data in 16 bits, and OpenCV stretches 8-bit text files to 255.
    return maxval if maxval < 65535 and (binary or maxval > 255) else None
