"""A kept frame's raw pixels, made fit to be seen as the live preview is."""

import functools
import struct
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np
import tifffile
from PIL import Image

from inspectd.daemon import overlay
from inspectd.daemon.console.shelf import Missing, read_sheet
from inspectd.daemon.storage.sheet import RAW
from inspectd.frame import Frame, Pixels
from inspectd.pipeline import Inspection

THUMBNAIL_PX = 256
LOSSLESS_PIXELS = 4_000_000  # past it, a PNG takes seconds to make and to send


def size(folder: Path) -> tuple[int, int] | None:
    """Width and height, or None if the pixels cannot be read."""
    try:
        frame = _frame(folder)
    except Missing:
        return None
    height, width = frame.pixels.shape[:2] if frame.times is None else frame.pixels.shape[1:]
    return width, height


def images(folder: Path) -> tuple[list[str], str | None]:
    """The files of the pipeline's own pictures, and the one that is shown in the frame's place."""
    if sheet := read_sheet(folder):
        names, signal = sheet.images, sheet.signal
    else:
        names, signal = sorted(path.name for path in folder.glob("*.png")), overlay.is_signal(_frame(folder))
    for name in names if signal else ():
        with suppress(OSError), Image.open(folder / name) as picture:
            if picture.size == size(folder):
                return names, name
    return names, None


def render(folder: Path, longest: int | None = None, raw: bool = False) -> tuple[bytes, str]:
    """The picture, and its media type."""
    shown = _display(folder, raw)
    if longest or shown.shape[0] * shown.shape[1] > LOSSLESS_PIXELS:
        return overlay.encode(overlay.shrunk(shown, longest or 2**14), ".jpg"), "image/jpeg"
    return overlay.encode(shown, ".png"), "image/png"


def thumbnail(folder: Path, x: int, y: int, width: int, height: int) -> tuple[bytes, str]:
    """A box and a little around it, with nothing drawn on it."""
    shown = _display(folder)
    side = max(2 * width, 2 * height, 32)
    left = max(min(x + (width - side) // 2, shown.shape[1] - side), 0)
    top = max(min(y + (height - side) // 2, shown.shape[0] - side), 0)
    crop = overlay.shrunk(shown[top : top + side, left : left + side], THUMBNAIL_PX)
    return overlay.encode(crop, ".jpg"), "image/jpeg"


@functools.lru_cache(maxsize=1)  # a frame's defects are asked for together
def _display(folder: Path, raw: bool = False) -> Pixels:
    if not raw and (drawn := images(folder)[1]):
        with suppress(OSError), Image.open(folder / drawn) as picture:
            return np.asarray(picture)
    return overlay.display(_frame(folder), Inspection(coverage=1))


def _frame(folder: Path) -> Frame:
    """Mapped, so that only what is used is read. A file that a power cut left short cannot be mapped."""
    try:
        with tifffile.TiffFile(folder / RAW) as tiff:
            page = tiff.pages.first
            about = msgspec.json.decode(page.description)
        kind = np.dtype(page.dtype).newbyteorder(tiff.byteorder)
        pixels = np.memmap(folder / RAW, kind, "r", page.dataoffsets[0], tuple(about["shape"]))
    except (OSError, ValueError, IndexError, struct.error):
        raise Missing(f"the pixels of `{folder.name}` cannot be read") from None
    return Frame(pixels=np.asarray(pixels), full_scale=about["full_scale"], times=about["times"])
