"""A kept frame's raw pixels, made fit to be seen as the live preview is."""

import functools
from pathlib import Path

import cv2
import msgspec
import numpy as np
import tifffile

from inspectd.daemon import overlay
from inspectd.daemon.console.shelf import Missing, read_sheet
from inspectd.daemon.storage.sheet import RAW
from inspectd.events import Box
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


def images(folder: Path) -> list[str]:
    sheet = read_sheet(folder)
    return sheet.images if sheet else sorted(path.name for path in folder.glob("*.png"))


def render(folder: Path, longest: int | None) -> tuple[bytes, str]:
    """The picture, and its media type."""
    shown = _display(folder)
    if longest or shown.shape[0] * shown.shape[1] > LOSSLESS_PIXELS:
        return overlay.encode(overlay.shrunk(shown, longest or 2**14), ".jpg"), "image/jpeg"
    return overlay.encode(shown, ".png"), "image/png"


def thumbnail(folder: Path, box: Box) -> tuple[bytes, str]:
    """A box and a little around it, with nothing drawn on it."""
    shown = _display(folder)
    x, y, width, height = box
    side = max(2 * width, 2 * height, 32)
    left = max(min(x + (width - side) // 2, shown.shape[1] - side), 0)
    top = max(min(y + (height - side) // 2, shown.shape[0] - side), 0)
    crop = overlay.shrunk(shown[top : top + side, left : left + side], THUMBNAIL_PX)
    return overlay.encode(crop, ".jpg"), "image/jpeg"


@functools.lru_cache(maxsize=1)  # a frame's defects are asked for together
def _display(folder: Path) -> Pixels:
    drawn = {name: functools.partial(_read_image, folder / name) for name in images(folder)}
    return overlay.display(_read_frame(folder), Inspection(coverage=1, images=drawn))


def _read_frame(folder: Path) -> Frame:
    try:
        with tifffile.TiffFile(folder / RAW) as tiff:
            about = msgspec.json.decode(tiff.pages.first.description)
        pixels = tifffile.memmap(folder / RAW, mode="r")  # of a shot, one image at most is needed
    except (OSError, ValueError, IndexError):
        raise Missing(f"the pixels of `{folder.name}` cannot be read") from None
    times = None if about["times"] is None else np.array(about["times"])
    return Frame(pixels=np.asarray(pixels), full_scale=about["full_scale"], times=times)


def _read_image(path: Path) -> Pixels:
    if (picture := cv2.imread(str(path), cv2.IMREAD_UNCHANGED)) is None:
        raise Missing(f"the picture `{path.name}` cannot be read")
    return cv2.cvtColor(picture, cv2.COLOR_BGR2RGB) if picture.ndim == 3 else picture
