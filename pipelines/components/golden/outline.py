"""Finds the board in the photo that teaches it."""

import cv2
import numpy as np

from inspectd.frame import Pixels
from inspectd.pipelines.components.golden.planes import grey, resized, square

SIDE = 640
LEAST_DETAIL = 10
"""Grey levels. Noise and the soft shadow of a board stay below it."""
LEAST_AREA = 400
MOST_GROWTH = 1.35
"""Bare board enlarges the rectangle round what is busy by less. More is a belt of the same colour."""


def find_outline(rgb: Pixels) -> Pixels | None:
    """N×2 corners of the hull of what is busy with detail, and of the bare board that adjoins it."""
    scale = min(1, SIDE / max(rgb.shape[:2]))
    small = cv2.GaussianBlur(resized(rgb, scale), (0, 0), 0.8)
    busy = _busy(grey(small))
    if np.count_nonzero(busy) < LEAST_AREA:
        return None
    hull = cv2.convexHull(cv2.findNonZero(busy))
    within = cv2.fillPoly(np.zeros_like(busy), [hull], (1,))
    plain = within > busy
    colour = np.median(small[plain if plain.any() else within > 0], axis=0)
    bare = (np.abs(small - colour).max(2) < 8 + colour.max() / 6).view(np.uint8)
    _, regions = cv2.connectedComponents(cv2.max(cv2.morphologyEx(bare, cv2.MORPH_OPEN, square(5)), within))
    grown = cv2.convexHull(cv2.findNonZero((regions == regions[within > 0][0]).view(np.uint8)))
    if np.prod(cv2.minAreaRect(grown)[1]) < MOST_GROWTH * np.prod(cv2.minAreaRect(hull)[1]):
        hull = grown
    corners = cv2.approxPolyDP(hull, 1.5, True).reshape(-1, 2)
    return ((corners + 0.5) / scale).astype(np.int32) if len(corners) > 2 else None


def _busy(plane: Pixels) -> Pixels:
    # Hats answer to pads, leads and print, and not to a step such as the conveyor's edge.
    closed, opened = (cv2.morphologyEx(plane, kind, square(7)) for kind in (cv2.MORPH_CLOSE, cv2.MORPH_OPEN))
    detail = closed - opened
    busy: Pixels = (detail > max(LEAST_DETAIL, np.percentile(detail, 99.5) / 5)).view(np.uint8)
    busy = cv2.morphologyEx(busy, cv2.MORPH_OPEN, square(3))
    joined = cv2.morphologyEx(cv2.dilate(busy, square(7)), cv2.MORPH_CLOSE, square(25))
    _, regions, stats, _ = cv2.connectedComponentsWithStats(joined)
    areas = stats[1:, cv2.CC_STAT_AREA]
    return busy * np.isin(regions, 1 + np.flatnonzero(areas >= areas.max(initial=0) / 10))
