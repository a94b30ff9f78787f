"""Tells from its look what a changed place now holds: bare board, a part, or only the belt."""

import cv2
import numpy as np

from inspectd.events import Box
from inspectd.frame import Pixels
from inspectd.pipelines.components.golden.comparison import Comparison
from inspectd.pipelines.components.golden.layout import Layout
from inspectd.pipelines.components.golden.planes import CELL, grey, middle, square, window

FADED, GONE = 0.75, 0.4
"""Shares of what there was. Once it is gone, the detector can only have seen the empty pads."""
SAME_COLOUR = 22


def replacement(found: Comparison, box: Box, *, is_listed: bool, is_detected: bool) -> str:
    """The label of a change that no movement explains."""
    before, after = (_presence(view, box) for view in (found.taught, found.seen))
    colour, edges = (after + 2) / (before + 2)
    if not is_listed and colour * edges > 1 / FADED:
        return "extra_part"
    if min(colour, edges) < (GONE if is_detected else FADED):
        return "missing_part"
    return "wrong_part"


def _presence(view: Pixels, box: Box) -> Pixels:
    """How much there is in a box: its middle's distance from the colour around it, and its edges."""
    around = view[window(box, margin=max(min(box[2:]) // 2, 8))]
    step = max(min(around.shape[:2]) // 40, 1)
    ground = np.median(around[::step, ::step].reshape(-1, 3), axis=0)
    edges = cv2.morphologyEx(grey(view[window(box)]), cv2.MORPH_GRADIENT, square(3))
    return np.array([np.abs(view[window(middle(box))][::step, ::step] - ground).max(2).mean(), edges.mean()])


def is_belt(layout: Layout, found: Comparison, box: Box) -> bool:
    """Whether a change is the belt, seen through a hole or in a bay of the outline."""
    outside = found.shown & ~layout.inside
    if not outside.any():
        return False
    gap = cv2.absdiff(found.taught[window(box)], found.seen[window(box)]).max(2)
    changed = gap >= gap.max() / 2
    # Beside the board, the belt may lie in its shadow.
    shadow = 0.5 if outside[window(box, CELL, 8)].any() else 1
    is_like = np.ones(np.count_nonzero(changed), bool)
    for view in (found.taught, found.seen):
        darkest, lightest = np.percentile(view[::CELL, ::CELL][outside], (30, 70), axis=0)
        pixels = view[window(box)][changed]
        is_like &= ((pixels > shadow * darkest - SAME_COLOUR) & (pixels < lightest + SAME_COLOUR)).all(1)
    return bool(is_like.mean() > 0.7)
