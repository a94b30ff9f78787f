"""Says which of the board could not be judged, and why."""

from collections.abc import Mapping

import cv2
import numpy as np

from inspectd.frame import Pixels
from inspectd.pipelines.components import boxes
from inspectd.pipelines.components.golden.comparison import Comparison
from inspectd.pipelines.components.golden.layout import Layout
from inspectd.pipelines.components.golden.planes import CELL, box_means, square

DOUBT = "unlike_reference"
LARGE_SHARE, COVERED_PARTS = 0.02, 5
"""One change over this share of the board and this many parts is something that lies on it."""
HALO = 1.5
RIM_SHARE = 0.05
"""Of the board's size. The outline is loose, so only parts must be in sight within this distance of it."""


def blind_cells(layout: Layout, found: Comparison) -> dict[str, Pixels]:
    """A mask for each reason."""
    changed = (found.difference.cells.max(0) >= 1) | found.burnt
    joined = cv2.morphologyEx(changed.view(np.uint8), cv2.MORPH_CLOSE, square(5))
    blind = {"glare": np.zeros_like(changed), "covered": np.zeros_like(changed)}
    for contour in cv2.findContours(joined, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        if cv2.contourArea(contour) > 4:
            patch: Pixels = cv2.fillPoly(np.zeros_like(joined), [contour], (1,))
            if reason := _obstacle(layout, patch, found.burnt.view(np.uint8) & patch):
                fringe = 2 * round(2 + cv2.contourArea(contour) ** 0.5 / 6) + 1
                blind[reason] |= cv2.dilate(patch, square(fringe)) > 0
    return {"out_of_frame": ~found.shown, **blind, "too_dark": found.dim}


def _obstacle(layout: Layout, patch: Pixels, burnt: Pixels) -> str | None:
    """What hides the board in a changed patch, unless the change is to the board itself."""
    area = np.count_nonzero(patch)
    is_large = area > LARGE_SHARE * np.count_nonzero(layout.inside)
    is_glare = burnt.any() and (is_large or area > HALO * np.count_nonzero(cv2.dilate(burnt, square(7))))
    if not (is_large or is_glare):
        return None
    x, y, width, height = cv2.boundingRect(patch)
    place = CELL * boxes.corners([(x, y, width, height)])
    if boxes.overlaps(place, boxes.corners(layout.boxes)).max(initial=0) > 0.3:
        return None
    if is_glare:
        return "glare"
    return (
        "covered" if np.count_nonzero(box_means(patch, layout.boxes, CELL) > 0.9) >= COVERED_PARTS else None
    )


def coverage(layout: Layout, blind: Mapping[str, Pixels]) -> tuple[float, str | None, Pixels]:
    """The share of the parts or of the area that was judged, whichever is less; why; and the other cells."""
    unjudged = np.logical_or.reduce(list(blind.values())) & layout.compared
    if not unjudged.any():
        return 1.0, None, unjudged
    area = np.count_nonzero(layout.inside)
    rim = square(2 * round(RIM_SHARE * area**0.5) + 1)
    core = cv2.erode(layout.inside.view(np.uint8), rim, borderValue=(0,)) > 0
    # Only the frame's edge may take the rim. A change there may be a part that is not listed.
    counted = unjudged & (core | ~blind["out_of_frame"])
    hidden = box_means(unjudged.view(np.uint8), layout.boxes, CELL) > 0.5
    lost = max(np.count_nonzero(counted) / area, np.count_nonzero(hidden) / max(len(hidden), 1))
    reason = max(blind, key=lambda reason: np.count_nonzero(blind[reason] & counted))
    return float(np.floor(1e4 * (1 - lost)) / 1e4), reason if lost else None, unjudged
