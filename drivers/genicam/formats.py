"""Turns a buffer's bytes into pixels, by the bit layouts of PFNC 2.4 and GigE Vision."""

import re
from dataclasses import dataclass

import cv2
import numpy as np

from inspectd.errors import SettingsError
from inspectd.frame import Pixels

Gains = tuple[float, float, float]

# OpenCV's two-letter names start one pixel further in than GenICam's; its four-letter names agree.
_MOSAICS = {
    "BayerRG": ("RGGB", cv2.COLOR_BayerRGGB2RGB),
    "BayerGR": ("GRBG", cv2.COLOR_BayerGRBG2RGB),
    "BayerGB": ("GBRG", cv2.COLOR_BayerGBRG2RGB),
    "BayerBG": ("BGGR", cv2.COLOR_BayerBGGR2RGB),
}
_TO_RGB = {"BGR": cv2.COLOR_BGR2RGB, "RGBa": cv2.COLOR_RGBA2RGB, "BGRa": cv2.COLOR_BGRA2RGB}
_NAMES = re.compile(r"(Mono|Bayer(?:RG|GR|GB|BG))(8|16|1[024]p?|1[02]Packed)|(RGBa?|BGRa?)8(?:Packed)?")


@dataclass(frozen=True, slots=True)
class Layout:
    """Where an image lies in its buffer. `offset` and each row's `padding` are in bytes."""

    width: int
    height: int
    padding: int = 0
    offset: int = 0


class PixelFormat:
    """`gains` multiply red, green and blue."""

    def __init__(self, name: str, gains: Gains | None = None) -> None:
        if not (match := _NAMES.fullmatch(name)):
            raise SettingsError(
                f"the pixel format {name} is not supported; set the node PixelFormat to Mono or Bayer "
                "of 8 to 16 bits, packed or not, or to RGB8 or BGR8"
            )
        self.name = name
        self.colours = match[1] or match[3]
        depth = match[2] or "8"
        self._depth, self._packing = int(depth[:2]), depth[2:]
        self._channels = len(match[3] or "Y")
        whole_bytes = 8 if self._depth == 8 else 16
        self._bits = {"p": self._depth, "Packed": 12, "": whole_bytes * self._channels}[self._packing]
        self.full_scale = (1 << self._depth) - 1
        if gains and self.colours == "Mono":
            raise SettingsError(f"white_balance: the pixel format {name} has no colours to balance")
        self._gains = gains
        self._gain_plane: Pixels = np.empty(0)

    def size(self, layout: Layout) -> int:
        """How many bytes of a buffer the image reaches into."""
        rows, _, pitch = self._rows(layout)
        return layout.offset + rows * pitch - layout.padding

    def decode(self, raw: Pixels, layout: Layout) -> Pixels:
        """Grey or RGB pixels. Where `raw` already holds just those, they are a view of it."""
        gains = self._gains
        samples = self._unpack(raw, layout) if self._packing else self._view(raw, layout)
        if self.colours in _MOSAICS:
            cell, code = _MOSAICS[self.colours]
            return cv2.cvtColor(self._balance(samples, cell, gains) if gains else samples, code)
        if self.colours in _TO_RGB:
            samples = cv2.cvtColor(samples, _TO_RGB[self.colours])
        elif not samples.flags.c_contiguous or not samples.flags.aligned:
            samples = samples.copy()
        return cv2.transform(samples, np.diag(gains)) if gains else samples

    def _rows(self, layout: Layout) -> tuple[int, int, int]:
        """Rows, pixels a row, bytes a row. Unpadded rows may end inside a byte, so they count as one."""
        rows, width = (layout.height, layout.width) if layout.padding else (1, layout.height * layout.width)
        return rows, width, -(-width * self._bits // 8) + layout.padding

    def _view(self, raw: Pixels, layout: Layout) -> Pixels:
        step = self._bits // 8
        shape: tuple[int, ...] = (layout.height, layout.width)
        strides: tuple[int, ...] = (layout.width * step + layout.padding, step)
        if self._channels > 1:
            shape, strides = (*shape, self._channels), (*strides, 1)
        return np.ndarray(shape, "u1" if self._depth == 8 else "<u2", raw, layout.offset, strides)

    def _unpack(self, raw: Pixels, layout: Layout) -> Pixels:
        """Pixels come in groups that fill whole bytes. Each pass takes the same pixel of every group."""
        rows, width, pitch = self._rows(layout)
        group = 2 if self._bits == 12 else 4
        pixels = np.empty((rows, width), np.uint16)

        def words(place: int, byte: int, kind: str) -> Pixels:
            shape = pixels[:, place::group].shape
            return np.ndarray(shape, kind, raw, layout.offset + byte, (pitch, group * self._bits // 8))

        for place in range(min(group, width)):
            if self._packing == "Packed":
                # Bytes 0 and 2 hold the high bits of two pixels, and a half of byte 1 the low bits of each.
                low = self._depth - 8
                high = words(place, 2 * place, "u1").astype(np.uint16)
                values = high << low | words(place, 1, "u1") >> 4 * place & (1 << low) - 1
            else:
                byte, shift = divmod(place * self._bits, 8)
                if shift + self._bits <= 16:
                    values = words(place, byte, "<u2") >> shift & self.full_scale
                else:  # It spans three bytes. Start a byte early, so as not to read past the buffer.
                    values = words(place, byte - 1, "<u4") >> shift + 8 & self.full_scale
            pixels[:, place::group] = values
        return pixels.reshape(layout.height, layout.width)

    def _balance(self, mosaic: Pixels, cell: str, gains: Gains) -> Pixels:
        """Done on the mosaic, with a third of the samples. OpenCV is fastest with a gain for each."""
        if self._gain_plane.shape != mosaic.shape:
            tile = np.array([gains["RGB".index(colour)] for colour in cell], np.float32).reshape(2, 2)
            self._gain_plane = tile[np.ix_(*(np.arange(n) % 2 for n in mosaic.shape))]
        balanced = cv2.multiply(mosaic, self._gain_plane, dtype=cv2.CV_8U if self._depth == 8 else cv2.CV_16U)
        return balanced if self._depth in (8, 16) else np.minimum(balanced, self.full_scale, out=balanced)
