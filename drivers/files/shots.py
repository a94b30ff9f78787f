"""Gathers pictures into one shot."""

import numpy as np

from inspectd.drivers.files.picture import Damage, Picture
from inspectd.frame import Pixels

MAX_BYTES = 2**31  # 3,000 frames of 640×512 in 16 bits.


class Shot:
    """The frames of one stack or video, or of consecutive single images in one folder."""

    def __init__(self) -> None:
        self.count = 0
        self.full_scale = 0.0
        self.flaw: tuple[str, Damage] | None = None
        """The first file that spoils the shot, and how."""
        self._images: list[Pixels] = []
        self._times_s: list[float | None] = []

    def add(self, path: str, item: Picture | Damage) -> None:
        self.count += item.count if isinstance(item, Damage) else 1
        if self.flaw:
            return
        if isinstance(item, Picture):
            image = _luminance(item.pixels)
            first = self._images[0] if self._images else image
            if (image.shape, image.dtype) != (first.shape, first.dtype):
                detail = f"{_describe(image)} does not match the shot's {_describe(first)}"
                item = Damage(detail, item.place, reason="uneven_shot")
            elif self.count * image.nbytes > MAX_BYTES:
                item = Damage(f"a shot may take {MAX_BYTES // 2**30} GiB", item.place, reason="too_large")
            else:
                self._images.append(image)
                self._times_s.append(item.time_s)
                self.full_scale = max(self.full_scale, item.full_scale)
                return
        self.flaw = path, item
        self._images.clear()

    def pixels(self) -> Pixels:
        return np.stack(self._images)

    def times_s(self, fps: float) -> Pixels:
        return np.arange(self.count) / fps if None in self._times_s else np.array(self._times_s)


def _luminance(pixels: Pixels) -> Pixels:
    if pixels.ndim == 2:
        return pixels
    grey = pixels @ np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R BT.601
    return np.asarray(grey if pixels.dtype.kind == "f" else grey.round(), pixels.dtype)


def _describe(image: Pixels) -> str:
    return f"{image.shape[1]}×{image.shape[0]} {image.dtype}"
