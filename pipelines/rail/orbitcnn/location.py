"""The paper's second part: locate the two edges of a recognised rail. Here the rail runs along the rows."""

from typing import NamedTuple

import cv2
import numpy as np

from inspectd.frame import Pixels
from inspectd.pipelines.rail.orbitcnn.recognition import Region

EDGE = 255
"""The paper's Imax."""
REDUCTION = 5
"""The paper's Is."""
DYNAMIC_FACTOR = 8
"""The paper's c."""
SWAY = 2
"""The rows by which a real edge strays to each side of its line."""
RIM = 0.15
"""How far inside its outermost row an edge may lie, as a share of the half window."""
WINDOW = 1.7
"""In widths of the template. A wider one takes in the rail's foot, whose edges are as straight."""


class Line(NamedTuple):
    row: float
    """Half way along."""
    slope: float


def denoise(pixels: Pixels) -> Pixels:
    return cv2.bilateralFilter(cv2.medianBlur(pixels, 5), 9, 30, 30)


def lift_shoulders(pixels: Pixels) -> Pixels:
    """The root of the brightness, scaled to the rail's. Else the head's dim edges are lost to its streaks."""
    peak = max(float(pixels.mean(1).max()), 1)
    return cv2.LUT(pixels, (255 * np.sqrt(np.arange(256) / peak)).clip(0, 255).astype(np.uint8))


def canny(pixels: Pixels) -> Pixels:
    return cv2.Canny(pixels, 20, 60)


def rows_by_sum(edges: Pixels) -> Pixels:
    """Formula 5: the rows whose sum is above n Imax / Is, so that over a fifth of each is edge."""
    return np.flatnonzero(edges.sum(1) > edges.shape[1] * EDGE / REDUCTION)


def rows_by_deviation(edges: Pixels, rows: Pixels) -> Pixels:
    """Formula 6: of `rows`, those whose standard deviation is within Imax / c of the least."""
    deviations = edges[rows].std(1)
    steady: Pixels = rows[deviations <= deviations.min(initial=EDGE) + EDGE / DYNAMIC_FACTOR]
    return steady


def fit_edge(edges: Pixels, sway: int, rim: float) -> Line | None:
    """The line through the first true edge, in a half of the window that starts on the bed."""
    pooled = cv2.dilate(edges, np.ones((2 * sway + 1, 1), np.uint8))
    rows = rows_by_sum(pooled)
    if not len(rows):
        return None
    # A streak on the running band is steadier than the head's own edge, so it may not compete with it.
    rows = rows_by_deviation(pooled, rows[rows <= rows[0] + rim * len(edges)])
    first = max(int(rows[0]) - sway, 0)
    ys, xs = np.nonzero(edges[first : rows[0] + 2 * sway + 1])
    slope, row = np.polyfit(xs - edges.shape[1] / 2, ys + first + 0.5, 1)
    return Line(float(row), float(slope))


def fit_edges(edges: Pixels, sway: int = SWAY, rim: float = RIM) -> tuple[Line, Line] | None:
    """The paper's L1 and L2, each sought from its own side of the window."""
    half = len(edges) // 2
    near, far = fit_edge(edges[:half], sway, rim), fit_edge(edges[: half - 1 : -1], sway, rim)
    return (near, Line(len(edges) - far.row, -far.slope)) if near and far else None


def locate(pixels: Pixels, region: Region) -> Region | None:
    """The region between the two fitted edges, which are taken as parallel."""
    window = np.ascontiguousarray(region.cut(pixels, WINDOW).T)
    if not (lines := fit_edges(canny(denoise(lift_shoulders(window))))):
        return None
    near, far = lines
    return region._replace(
        centre=region.centre + (near.row + far.row - len(window)) / 2,
        width=far.row - near.row,
        slope=region.slope + (near.slope + far.slope) / 2,
    )
