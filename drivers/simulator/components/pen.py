"""Draws a board's surface in millimetres: its colour, its height, and where it is bare metal."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from inspectd.frame import Pixels

Colour = tuple[float, float, float]
Rectangle = tuple[float, float, float, float]
"""The centre's x and y, the length along x, and the width."""

COUNTS_PER_MM = 40
"""Of height."""
SUBPIXEL_BITS = 4
CIRCLE = np.stack([f(np.linspace(0, 2 * np.pi, 32, endpoint=False)) for f in (np.cos, np.sin)], 1)
SQUARE = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])
FONT_PX = 22
"""The height of OpenCV's capitals at scale 1."""


@dataclass(frozen=True, slots=True, eq=False)
class Pen:
    colours: Pixels
    """H×W×3 bytes."""
    relief: Pixels
    """H×W×2 bytes: height, and metal."""
    to_pixels: Pixels
    """The 2×3 map from the pen's own millimetres."""

    @property
    def px_per_mm(self) -> float:
        return math.hypot(*self.to_pixels[0, :2])

    def at(self, x: float, y: float, degrees: float = 0) -> "Pen":
        """A pen on the same surface, with its origin at x, y and its axes turned."""
        cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
        return replace(self, to_pixels=self.to_pixels @ [[cos, -sin, x], [sin, cos, y], [0, 0, 1]])

    def pixels(self, points: Pixels) -> Pixels:
        placed: Pixels = points @ self.to_pixels[:, :2].T + self.to_pixels[:, 2]
        return placed

    def shape(self, points: Pixels, colour: Colour, height: float = 0, metal: bool = False) -> None:
        """A convex polygon."""
        fixed = self._fixed(points)
        relief = (min(height * COUNTS_PER_MM, 255), 255 * metal)
        cv2.fillConvexPoly(self.colours, fixed, colour, cv2.LINE_AA, SUBPIXEL_BITS)
        cv2.fillConvexPoly(self.relief, fixed, relief, cv2.LINE_8, SUBPIXEL_BITS)

    def box(self, place: Rectangle, colour: Colour, height: float = 0, metal: bool = False) -> None:
        self.shape(SQUARE * place[2:] + place[:2], colour, height, metal)

    def disc(
        self, x: float, y: float, across: float, colour: Colour, height: float = 0, metal: bool = False
    ) -> None:
        self.shape(CIRCLE * across / 2 + (x, y), colour, height, metal)

    def line(self, points: Pixels, colour: Colour, width: float, closed: bool = False) -> None:
        thickness = max(round(width * self.px_per_mm), 1)
        cv2.polylines(
            self.colours, [self._fixed(points)], closed, colour, thickness, cv2.LINE_AA, SUBPIXEL_BITS
        )

    def text(self, words: str, x: float, y: float, tall: float, colour: Colour) -> None:
        """Centred on x, y."""
        (length, _), _ = cv2.getTextSize(words, cv2.FONT_HERSHEY_SIMPLEX, 1, 2)
        ink = np.zeros((2 * FONT_PX, length + 4), np.uint8)
        cv2.putText(ink, words, (2, 3 * FONT_PX // 2), cv2.FONT_HERSHEY_SIMPLEX, 1, 255, 2, cv2.LINE_AA)
        step = tall / FONT_PX
        extent = np.array(ink.shape[::-1]) * step
        reach = self.pixels(SQUARE * extent + (x, y)).clip(0, self.colours.shape[1::-1]).astype(int)
        (left, top), (right, bottom) = reach.min(0), reach.max(0)
        if right > left and bottom > top:
            placing = self.to_pixels @ [[step, 0, x - extent[0] / 2], [0, step, y - extent[1] / 2], [0, 0, 1]]
            placing[:, 2] -= left, top
            cover = cv2.warpAffine(ink, placing, (right - left, bottom - top))[..., None] / np.float32(255)
            under = self.colours[top:bottom, left:right]
            under[:] = under + cover * (np.array(colour) - under)

    def _fixed(self, points: Pixels) -> Pixels:
        fixed: Pixels = ((self.pixels(points) - 0.5) * 2**SUBPIXEL_BITS).round().astype(np.int32)
        return fixed
