"""What every format is read into, and the rules that make one scene the same in all of them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from inspectd.frame import Chunk, Pixels

MAX_PIXELS = 200_000_000  # The largest area sensors have 151 million.

_KEPT_TYPES = {np.dtype(name) for name in ("uint8", "uint16", "int16")}


class Refused(Exception):
    """A file that cannot be inspected. The message says why, and `reason` labels its gap."""

    def __init__(self, message: str, reason: str = "unreadable") -> None:
        super().__init__(message)
        self.reason = reason


class Place(NamedTuple):
    """How far a file has been read."""

    frames: int = 0
    key_packet: int = 0
    """In a video, the packet from which decoding can start again."""
    key_frame: int = 0
    """How many frames precede that packet's."""
    key_at: tuple[int, int] | None = None
    """That packet's time stamp and byte position, where it may be sought."""
    samples: int = 0
    """In a run, the samples that its frames have covered."""


@dataclass(frozen=True, slots=True)
class Picture:
    pixels: Pixels
    full_scale: float
    place: Place
    time_s: float | None = None
    guessed_from: float | None = None
    """The highest value known, where nothing else told the full scale."""
    chunk: Chunk | None = None


@dataclass(frozen=True, slots=True)
class Damage:
    """Frames of a file that cannot be read."""

    detail: str
    place: Place
    count: int = 1
    reason: str = "unreadable"


def check_size(height: int, width: int) -> None:
    if height * width > MAX_PIXELS:
        raise Refused(f"{width}×{height} is past the limit of {MAX_PIXELS // 10**6} megapixels", "too_large")
    if not height * width:
        raise Refused("the image has no pixels")


def tidy(pixels: Pixels) -> Pixels:
    """Contiguous H×W or H×W×3 in native byte order, with no alpha, and grey wherever it is grey."""
    if pixels.dtype.kind == "b":
        pixels = pixels * np.uint8(255)
    native = pixels.dtype.newbyteorder("=")
    # OpenCV, and so every pipeline, lacks the other integer types. A float holds their values exactly.
    pixels = np.ascontiguousarray(pixels, native if native in _KEPT_TYPES else np.promote_types(native, "f4"))
    return pixels if pixels.ndim == 2 else _grey_or_rgb(pixels)


def _grey_or_rgb(pixels: Pixels) -> Pixels:
    import cv2

    if pixels.shape[2] == 3 and np.ptp(pixels[::64, ::64], axis=2).any():  # Most colour shows at a glance.
        return pixels
    first, *others = cv2.split(pixels)[:3]
    if len(others) < 2 or all(np.array_equal(first, other) for other in others):
        return first
    return pixels if pixels.shape[2] == 3 else cv2.merge([first, *others])


def upright(pixels: Pixels, orientation: int) -> Pixels:
    """The image as viewers show it, given its EXIF or TIFF orientation from 1 to 8."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    return pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]
