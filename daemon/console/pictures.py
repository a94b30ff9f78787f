"""A kept frame's raw pixels, made fit to be seen as the live preview is."""

import functools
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
    """Width and height, or None if the file cannot be read."""
    try:
        with tifffile.TiffFile(folder / RAW) as tiff:
            return tiff.pages.first.imagewidth, tiff.pages.first.imagelength
    except (OSError, ValueError, IndexError):
        return None


def images(folder: Path) -> tuple[list[str], str | None]:
    """The files of the pipeline's own pictures, and the one that is shown in the frame's place."""
    sheet = read_sheet(folder)
    names = sheet.images if sheet else sorted(path.name for path in folder.glob("*.png"))
    for name in names if sheet and sheet.signal else ():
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
    try:
        if not raw and (drawn := images(folder)[1]):
            with Image.open(folder / drawn) as picture:
                return np.asarray(picture)
        with tifffile.TiffFile(folder / RAW) as tiff:
            about = msgspec.json.decode(tiff.pages.first.description)
        pixels = tifffile.memmap(folder / RAW, mode="r")  # of a shot, only one image is read
    except (OSError, ValueError, IndexError):
        raise Missing(f"the pixels of `{folder.name}` cannot be read") from None
    frame = Frame(pixels=np.asarray(pixels), full_scale=about["full_scale"], times=about["times"])
    return overlay.display(frame, Inspection(coverage=1))
