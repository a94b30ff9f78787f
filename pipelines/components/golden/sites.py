"""The places that are judged: listed parts, and patches that have changed."""

from dataclasses import dataclass

import cv2
import numpy as np

from inspectd.events import Box
from inspectd.frame import Pixels
from inspectd.pipelines.components import boxes
from inspectd.pipelines.components.golden.layout import Layout
from inspectd.pipelines.components.golden.planes import CELL, square
from inspectd.pipelines.components.golden.reference import Part

FRINGE = 0.7
"""A difference extends as far as it has this share of its bar."""
OUTWARDS = np.array([-1, -1, 1, 1])
TALL_AREA, LEAST_LEAN = 8, 4
"""A part of this many times another's area may be tall enough to hide it, from this lean in pixels."""


@dataclass(frozen=True, slots=True)
class Site:
    box: Box
    """In the view."""
    name: str | None = None
    part: Part | None = None


def listed(layout: Layout, n: int) -> Site:
    x, y, width, height = layout.boxes[n].tolist()
    return Site((x, y, width, height), name := layout.names[n], layout.parts[name])


def patches(shares: Pixels) -> list[tuple[Box, float]]:
    """The box and strength of each change that reaches its bar, the largest first."""
    if shares.max() < 1:
        return []
    joined = cv2.morphologyEx((shares >= FRINGE).view(np.uint8), cv2.MORPH_CLOSE, square(5))
    _, regions, stats, _ = cv2.connectedComponentsWithStats(joined)
    found = []
    for n in sorted(np.unique(regions[shares >= 1]), key=lambda n: -stats[n, cv2.CC_STAT_AREA]):
        left, top, width, height = stats[n, :4].tolist()
        own = (shares * (regions == n))[top : top + height, left : left + width]
        x, y, width, height = cv2.boundingRect((own >= np.clip(own.max() / 2.5, FRINGE, 2)).view(np.uint8))
        found.append(((CELL * (left + x), CELL * (top + y), CELL * width, CELL * height), float(own.max())))
    return found


def host(layout: Layout, box: Box) -> Site:
    """The smallest listed part that a change is mostly on, or else the place itself."""
    parts = boxes.corners(layout.boxes) + CELL * OUTWARDS
    hosts = np.flatnonzero(boxes.shared(boxes.corners([box]), parts)[0] >= 0.7 * box[2] * box[3])
    return listed(layout, hosts[boxes.areas(parts[hosts]).argmin()]) if len(hosts) else Site(box)


def may_be_hidden(layout: Layout, box: Box, lean: float) -> bool:
    """Whether a far larger part beside it could lean over much of it."""
    own, parts = boxes.corners([box]), boxes.corners(layout.boxes)
    tall = parts[boxes.areas(parts) > TALL_AREA * boxes.areas(own)] + lean * OUTWARDS
    return bool(lean >= LEAST_LEAN and boxes.shared(own, tall).max(initial=0) > 0.3 * box[2] * box[3])


def spanning(first: Box, second: Box) -> Box:
    both = boxes.corners([first, second]).astype(int)
    (left, top), (right, bottom) = both[:, :2].min(0).tolist(), both[:, 2:].max(0).tolist()
    return left, top, right - left, bottom - top
