"""Brings a frame to the size, channels, scale and type that a model takes, and places come back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import cv2
import numpy as np

from inspectd.events import Box
from inspectd.frame import Pixels
from inspectd.pipelines.inference.detector import bounding_box
from inspectd.pipelines.inference.runner import ModelError

if TYPE_CHECKING:
    from inspectd.pipelines.user_model import OnnxSettings

TYPES = {"float": "float32", "double": "float64"} | {
    name: name for name in ("float16", "uint8", "int8", "uint16", "int16", "int32", "int64")
}
RESIZABLE = (np.uint8, np.uint16, np.float32)
PADDING = 114 / 255
"""The share of the full scale with which YOLO's training letterboxes."""


def spelled(shape: Sequence[object]) -> str:
    return "×".join("?" if side is None else str(side) for side in shape) or "scalar"


class Placement(NamedTuple):
    """Where a frame lies in the model's input. Sizes are a width and a height."""

    frame: tuple[int, int]
    canvas: tuple[int, int]
    origin: tuple[int, int]
    size: tuple[int, int]

    def box(self, corners: Pixels) -> Box:
        """The pixels of the frame under this left, top, right and bottom of the input."""
        points = (corners.reshape(2, 2) - self.origin) * self.frame / self.size
        return bounding_box(points, self.frame[1], self.frame[0])


class Feed:
    """`declared` is ONNX Runtime's account of the input, and `trained_size` any that the file names."""

    def __init__(
        self, declared: Any, settings: OnnxSettings, letterbox: bool, trained_size: tuple[int, int] | None
    ) -> None:
        kind = declared.type.removeprefix("tensor(").removesuffix(")")
        if kind not in TYPES:
            raise ModelError(f"expected an input of one of the types {', '.join(TYPES)}")
        self._dtype = np.dtype(TYPES[kind])
        sides = [side if isinstance(side, int) and side > 0 else None for side in declared.shape]
        self._rank, self._channels_last = len(sides), _has_channels_last(sides, settings.layout)
        *_, batch, first, second, third = 1, 1, *sides
        channels, height, width = (third, first, second) if self._channels_last else (first, second, third)
        if batch not in (1, None):
            raise ModelError("expected an input that takes one image; export it with a batch of 1")
        self._channels = channels or (3 if self._rank == 4 else 1)
        wanted = settings.size or trained_size or (None, None)
        self.size = width or wanted[0], height or wanted[1]
        if settings.size and self.size != settings.size:
            raise ModelError(f"its input is not of the `size` {list(settings.size)}, a width and a height")

        is_float, is_byte = self._dtype.kind == "f", self._dtype.itemsize == 1
        white = settings.white or (1 if is_float else 255 if is_byte else "counts")
        self._white = None if isinstance(white, str) else white
        # A quantised input of signed bytes has its zero point at -128.
        mean = settings.mean or (128 if self._dtype == np.int8 else 0)
        self._mean, self._std = (self._for_each_channel(value) for value in (mean, settings.std))
        self._is_plain = not self._mean.any() and bool((self._std == 1).all())
        self._order = slice(None, None, -1 if settings.colour == "bgr" else 1)
        self._letterbox = letterbox

    def place(self, pixels: Pixels) -> Placement:
        height, width = pixels.shape[:2]
        across, down = canvas = self.size[0] or width, self.size[1] or height
        if not self._letterbox:
            return Placement((width, height), canvas, (0, 0), canvas)
        scale = min(across / width, down / height)
        size = max(round(width * scale), 1), max(round(height * scale), 1)
        return Placement((width, height), canvas, ((across - size[0]) // 2, (down - size[1]) // 2), size)

    def batch(self, pixels: Pixels, full_scale: float) -> Pixels:
        """The model's input. Where that is just what the frame holds, it is a view of the frame."""
        height, width = pixels.shape[:2]
        if pixels.ndim == 3 and self._channels == 1:
            pixels = cv2.cvtColor(_resizable(pixels), cv2.COLOR_RGB2GRAY)
        if (self.size[0] or width) != width or (self.size[1] or height) != height:
            pixels = self._resized(_resizable(pixels), full_scale)
            height, width = pixels.shape[:2]
        gain = self._white / full_scale if self._white else 1
        if self._channels == 1 and gain == 1 and self._is_plain and pixels.dtype == self._dtype:
            shape = (1, height, width, 1) if self._channels_last else (1, 1, height, width)
            return pixels.reshape(shape[-self._rank :])

        planes = pixels[None] if pixels.ndim == 2 else pixels.transpose(2, 0, 1)[self._order]
        if gain != 1 or not self._is_plain or pixels.dtype != self._dtype:
            planes = self._scaled(planes, gain)
        planes = np.broadcast_to(planes, (self._channels, height, width))
        image = planes.transpose(1, 2, 0) if self._channels_last else planes
        return image[0] if self._rank == 2 else image[None] if self._rank == 4 else image

    def _resized(self, pixels: Pixels, full_scale: float) -> Pixels:
        reached, canvas, (left, top), size = self.place(pixels)
        # Shrinking by over a half at once would pass over pixels, and over a small defect on them.
        while reached != size:
            reached = max(size[0], (reached[0] + 1) // 2), max(size[1], (reached[1] + 1) // 2)
            pixels = cv2.resize(pixels, reached)
        if size == canvas:
            return pixels
        border = top, canvas[1] - size[1] - top, left, canvas[0] - size[0] - left
        return cv2.copyMakeBorder(pixels, *border, cv2.BORDER_CONSTANT, value=(PADDING * full_scale,) * 3)

    def _scaled(self, planes: Pixels, gain: float) -> Pixels:
        values = np.multiply(planes, (gain / self._std).astype(np.float32), dtype=np.float32, order="C")
        if self._mean.any():
            values -= self._mean / self._std
        if self._dtype.kind != "f":
            limits = np.iinfo(self._dtype)
            np.rint(values, out=values).clip(limits.min, limits.max, out=values)
        scaled: Pixels = values.astype(self._dtype, copy=False)
        return scaled

    def _for_each_channel(self, values: float | Sequence[float]) -> Pixels:
        column = np.array(values, np.float32).reshape(-1, 1, 1)
        if len(column) not in (1, self._channels):
            raise ModelError(f"`mean` and `std` have {len(column)} values, for {self._channels} channel(s)")
        return np.broadcast_to(column, (self._channels, 1, 1))


def _has_channels_last(sides: Sequence[int | None], layout: str | None) -> bool:
    if len(sides) == 2:
        return False
    if len(sides) in (3, 4):
        ends = {"nchw": sides[-3], "nhwc": sides[-1]}
        if layout:
            fitting = [layout] if ends[layout] in (1, 3, None) else []
        else:
            fitting = [name for name, side in ends.items() if side in (1, 3)]
            fitting = fitting or [name for name, side in ends.items() if side is None]
        if len(fitting) == 1:
            return fitting == ["nhwc"]
        if fitting:
            raise ModelError('its input may have the channels first or last; set layout = "nchw" or "nhwc"')
    raise ModelError(
        f"expected an input of {layout.upper() if layout else 'NCHW or NHWC'}, with 1 or 3 channels"
    )


def _resizable(pixels: Pixels) -> Pixels:
    return pixels if pixels.dtype in RESIZABLE else pixels.astype(np.float32)
