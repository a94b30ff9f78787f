"""Finds the lit part of a frame, and the parts of it that are saturated."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from inspectd.frame import Pixels
from inspectd.pipelines.optics.planes import shrunk

CELL = 8
"""The side of a cell of the maps, in pixels of the frame."""
SATURATED_SHARE = 0.3
"""A cell is blind from this share of clipped pixels. Bright speckle clips a few, and hides nothing."""
CEILINGS = (255, 1023, 4095, 16383)
"""Where a sensor clips whose frames are stored in more bits than it has."""


class Aperture(NamedTuple):
    lit: bool
    light: Pixels
    """For each cell, the level above the surround's, without the small sites."""
    inside: Pixels
    """For each cell, whether it is in the aperture. With no dark surround, all are."""
    saturated: Pixels
    outline: list[tuple[float, float]]

    @property
    def diameter(self) -> float:
        return 2 * CELL * math.sqrt(np.count_nonzero(self.inside) / math.pi)

    @property
    def narrow(self) -> bool:
        return bool(np.count_nonzero(self.inside) < 0.15 * self.inside.size)

    def near(self, x: float, y: float, reach: float) -> tuple[slice, slice]:
        """The cells within `reach` pixels of a point."""
        rows, columns = (slice(max(int((v - reach) / CELL), 0), int((v + reach) / CELL) + 1) for v in (y, x))
        return rows, columns


def find_aperture(
    image: Pixels, cells: Pixels, full_scale: float, min_level: float, narrowest: float
) -> Aperture:
    """`cells` are the means of `image` over blocks of `CELL` pixels, and may reach beyond it.

    A lone patch of light is the beam if it is `narrowest` pixels wide, and otherwise a site on a black field.
    """
    rows, columns = (math.ceil(side / CELL) for side in image.shape)
    level = cv2.medianBlur(cells, 5)[:rows, :columns]
    ranked = np.sort(level, None)
    low, high, peak = (float(ranked[int(share * (ranked.size - 1))]) for share in (0, 0.8, 1))
    lines = image[CELL // 2 :: 2 * CELL]
    noise = cv2.mean(cv2.absdiff(lines[:, 1:], lines[:, :-1]))[0]
    dark = min_level * full_scale
    lit = peak - low > max(0.15 * peak, noise) or (high >= dark and (noise > 0 or peak > low))

    inside, outline = np.ones(level.shape, np.uint8), []
    # Large bright sites must not set the beam's level, unless the beam is too narrow to set it otherwise.
    wide = max(low, 0) < 0.35 * high and high - low > 2 * noise
    if lit and low < min(dark, peak) and (wide or (high < dark and low < 0.2 * peak)):
        hull = _hull(level > low + 0.1 * ((high if wide else peak) - low))
        if wide or CELL * math.sqrt(4 * cv2.contourArea(hull) / math.pi) >= narrowest:
            cv2.fillConvexPoly(inside := np.zeros_like(inside), hull, (1,))
            outline = [(x, y) for x, y in ((hull.reshape(-1, 2) + 0.5) * CELL).tolist()]
    saturated = _saturated(image, full_scale)[:rows, :columns] & (inside > 0)
    light = cv2.medianBlur(cells, 3)[:rows, :columns] - (low if outline else 0)
    return Aperture(lit, light, inside > 0, saturated, outline)


def _hull(bright: Pixels) -> Pixels:
    """Every beam of an array counts, and a small ghost does not. The hull takes in notches at the rim."""
    contours, _ = cv2.findContours(bright.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    largest = max(map(cv2.contourArea, contours))
    return cv2.convexHull(np.vstack([c for c in contours if cv2.contourArea(c) >= largest / 10]))


def _saturated(image: Pixels, full_scale: float) -> Pixels:
    top = float(image.max())
    ceiling = min(top if top in CEILINGS else math.inf, 0.99 * full_scale)
    if top < ceiling:
        return np.zeros([math.ceil(side / CELL) for side in image.shape], bool)
    clipped: Pixels = (image >= ceiling).view(np.uint8) * np.uint8(255)
    clipped = cv2.copyMakeBorder(
        clipped, 0, -len(image) % CELL, 0, -image.shape[1] % CELL, cv2.BORDER_REFLECT
    )
    return shrunk(clipped, CELL) > 255 * SATURATED_SHARE
