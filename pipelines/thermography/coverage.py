"""Tells the plate from what is behind it, and says how much of the plate could be judged."""

import cv2
import numpy as np

from inspectd.events import Box
from inspectd.frame import Pixels
from inspectd.pipeline import Inspection
from inspectd.pipelines.thermography.normalisation import Departures

LEAST_GAP_PX = 25
MAX_GAPS = 50


def coverage(shot: Departures, origin: tuple[int, int], fills_view: bool) -> Inspection:
    """An inspection with no findings yet. `origin` is where the region of interest starts."""
    outline = None if fills_view else _outline(shot)
    part: Pixels = np.ones(shot.judged.shape, np.uint8)
    if outline is not None:
        part = cv2.erode(cv2.fillPoly(0 * part, [outline], (1,)), np.ones((5, 5), np.uint8))
    missed = (part > 0) & ~shot.judged
    _, _, gaps, _ = cv2.connectedComponentsWithStats(missed.astype(np.uint8))
    largest = sorted(gaps[1:].tolist(), key=lambda gap: -gap[4])[:MAX_GAPS]
    unjudged: list[Box] = [
        (x + origin[0], y + origin[1], width, height)
        for x, y, width, height, area in largest
        if area >= LEAST_GAP_PX
    ]
    causes = {"dead_pixels": shot.dead, "saturated": shot.clipped, "not_heated": ~shot.heated}
    return Inspection(
        coverage=round(1 - int(missed.sum()) / max(int(part.sum()), 1), 4),
        reason=max(causes, key=lambda cause: np.count_nonzero(causes[cause] & missed))
        if missed.any()
        else None,
        unjudged=unjudged,
        outline=[] if outline is None else [(x, y) for x, y in (outline[:, 0] + origin).tolist()],
    )


def _outline(shot: Departures) -> Pixels | None:
    """Of a plate that has cold background on two opposite sides, and sharp edges.

    Anything else that stays cold might be a part of the plate that a lamp did not reach.
    """
    heated = shot.heated
    if (heated[0].any() or heated[-1].any()) and (heated[:, 0].any() or heated[:, -1].any()):
        return None
    hull = cv2.convexHull(cv2.findNonZero(heated.astype(np.uint8)))
    inside = cv2.fillPoly(np.zeros(heated.shape, np.uint8), [hull], (1,))
    within = cv2.erode(inside, np.ones((7, 7), np.uint8))
    beyond = cv2.dilate(inside, np.ones((7, 7), np.uint8))
    inner, outer = (
        shot.fall[cv2.morphologyEx(area, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 0]
        for area in (within, beyond)
    )
    if not len(inner) or (len(outer) and np.quantile(outer, 0.75) > 0.4 * np.median(inner)):
        return None
    return hull
