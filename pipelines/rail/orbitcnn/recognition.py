"""The paper's first part: recognise that there is a rail, and which way it runs."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from inspectd.frame import Pixels
from inspectd.pipelines.rail.view import MAX_SLOPE

DEVIATIONS = 3
TEMPLATE_ROWS = 12
"""The template is matched on this many rows, each the mean of a stretch of the frame."""
MIN_WIDTH = 6
MIN_SEGMENT = 0.15
"""The shortest line that counts, as a share of the frame's length."""


class Region(NamedTuple):
    """Where the template matched: a rail that runs down the picture, with darker bed on each side."""

    match: float
    centre: float
    """Its column, half way down."""
    width: float
    slope: float
    """Columns for each row."""

    def cut(self, pixels: Pixels, widths: float = 3) -> Pixels:
        """So many `widths` round the centre, sheared upright."""
        across, length = round(widths * self.width), len(pixels)
        left = self.centre - across / 2 - self.slope * (length - 1) / 2
        matrix = np.array([[1, self.slope, left], [0, 1, 0]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(pixels, matrix, (across, length), flags=flags, borderMode=cv2.BORDER_REPLICATE)


def match_template(pixels: Pixels) -> Region:
    """Slide a dark, bright, dark window across the frame, in every width and at every slant."""
    length, across = pixels.shape
    # The root keeps a glaring running band from counting for more than the head that it lies on.
    rows = np.sqrt(cv2.resize(pixels, (across, TEMPLATE_ROWS), interpolation=cv2.INTER_AREA), dtype="f")
    pitch = length / TEMPLATE_ROWS
    slopes = np.linspace(-MAX_SLOPE, MAX_SLOPE, 21).tolist()
    whole = (Region(0, across / 2, across, slope * pitch).cut(rows, 1) for slope in slopes)
    # The median leaves out sleepers.
    profiles = np.median(np.stack(list(whole)), axis=1)
    best = Region(-1, 0, 0, 0)
    for width in np.geomspace(MIN_WIDTH, max(across / 2, MIN_WIDTH), 24).astype(int).tolist():
        flank = max(width // 3, 2)
        template = np.repeat([[-0.5 / flank, 1 / width, -0.5 / flank]], (flank, width, flank), 1)
        matches = cv2.filter2D(profiles, -1, template, borderType=cv2.BORDER_REPLICATE)
        _, match, _, (column, slant) = cv2.minMaxLoc(matches)
        best = max(best, Region(match, column + width % 2 / 2, width, slopes[slant]))
    return best


def segment(window: Pixels, sample: Pixels) -> Pixels:
    """Formula 1: what is brighter than the mean of `sample` by three standard deviations."""
    return cv2.threshold(window, sample.mean() + DEVIATIONS * sample.std(), 255, cv2.THRESH_BINARY)[1]


def bed(window: Pixels) -> Pixels:
    """The darker half of the window's outer thirds.

    The paper samples the whole region. But a rail that fills over a tenth of it is within three deviations.
    """
    third = window.shape[1] // 3
    rows = np.hstack([window[:, :third], window[:, -third:]])
    darker: Pixels = rows[np.argsort(rows.mean(1))[: len(rows) // 2]]
    return darker


def morphological_gradient(mask: Pixels) -> Pixels:
    """Formulas 2 to 4: the dilation less the erosion."""
    return cv2.morphologyEx(mask, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))


def hough_slope(outline: Pixels) -> float | None:
    """The slope of the long lines that run down the window. None unless its left and right half have one."""
    shortest = round(MIN_SEGMENT * len(outline))
    lines = []
    for half in np.array_split(outline, 2, axis=1):
        found = cv2.HoughLinesP(half, 1, math.pi / 360, shortest, minLineLength=shortest, maxLineGap=5)
        ends = np.empty((0, 4)) if found is None else found.reshape(-1, 4)
        steps = ends[:, 2:] - ends[:, :2]
        lines.append(steps[np.abs(steps[:, 0]) < MAX_SLOPE * np.abs(steps[:, 1])])
    if not all(map(len, lines)):
        return None
    across, along = np.concatenate(lines).T
    return float(np.median(np.repeat(across / along, np.abs(along).astype(int))))


def recognise(pixels: Pixels, region: Region) -> Region | None:
    """The region, turned as its lines are. None if it has no straight edges, and so is no rail."""
    window = region.cut(pixels)
    slope = hough_slope(morphological_gradient(segment(window, bed(window))))
    return None if slope is None else region._replace(slope=region.slope + slope)
