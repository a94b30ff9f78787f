"""Tells from its look what a changed place now holds: bare board, a part, or only the belt."""

import cv2
import numpy as np

from inspectd.events import Box
from inspectd.frame import Pixels
from inspectd.pipelines.components.golden.comparison import Comparison
from inspectd.pipelines.components.golden.layout import Layout
from inspectd.pipelines.components.golden.planes import CELL, grey, middle, square, window

SAME_COLOUR = 22
LEAST_GAIN = 0.4
"""Light that leaves less of the contrast than this hides the board."""


def replacement(found: Comparison, box: Box, *, is_listed: bool, is_detected: bool) -> str:
    """The label of a change that no movement explains. Bare pads keep many edges, so several signs vote."""
    around = found.taught[window(box, margin=max(min(box[2:]) // 2, 24))]
    step = max(min(around.shape[:2]) // 40, 1)
    ground = np.median(around[::step, ::step].reshape(-1, 3), axis=0)
    (bare, edges), (now_bare, now_edges) = (_signs(view, box, ground) for view in (found.taught, found.seen))
    emptier = np.clip(4 * (now_bare - bare), -2, 2) + np.clip(
        2 * np.log((edges + 2) / (now_edges + 2)), -1, 2
    )
    if is_listed:
        return "missing_part" if emptier > (1.2 if is_detected else 0.1) else "wrong_part"
    if emptier < (0.3 if is_detected else -0.4):
        return "extra_part"
    return "missing_part" if emptier > (1.2 if is_detected else 0.3) else "wrong_part"


def _signs(view: Pixels, box: Box, ground: Pixels) -> tuple[float, float]:
    """The share of a box's middle that has the board's colour, lighter or darker, and the box's edges."""
    pixels = view[window(middle(box))].reshape(-1, 3)
    lightness = (pixels @ ground / (ground @ ground + 1)).clip(0.7, 1.4)
    is_bare = np.abs(pixels - lightness[:, None] * ground).max(1) < 8 + ground.max() / 10
    return is_bare.mean(), cv2.morphologyEx(grey(view[window(box)]), cv2.MORPH_GRADIENT, square(3)).mean()


def left_by_light(found: Comparison, box: Box) -> float:
    """The share of a change that no smooth sheen or shadow over it and its surroundings explains."""
    x, y, width, height = box
    rows, columns = window(box, margin=max(width, height) // 4 + 12)
    step = max(round(((rows.stop - rows.start) * (columns.stop - columns.start) / 1500) ** 0.5), 1)
    before, after = (view[rows, columns][::step, ::step].astype(float) for view in (found.taught, found.seen))
    down, across = np.indices(before.shape[:2]) * step + np.reshape(
        [rows.start - y, columns.start - x], (2, 1, 1)
    )
    u, v = across / width - 0.5, down / height - 0.5
    smooth = np.stack([u**0, u, v, u * u, u * v, v * v], -1)[:, :, None].repeat(3, 2)
    terms = np.concatenate([smooth, smooth * before[..., None]], -1)
    fit = np.linalg.lstsq(terms.reshape(-1, 12), after.ravel())[0]
    within = (abs(u) <= 0.5) & (abs(v) <= 0.5)
    if not within.any() or (smooth[within] @ fit[6:]).min() < LEAST_GAIN:
        return 1
    return float(
        np.linalg.norm((after - terms @ fit)[within]) / (np.linalg.norm((after - before)[within]) + 1)
    )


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
        belt = np.median(view[::CELL, ::CELL][outside], axis=0)
        pixels = view[window(box)][changed]
        is_like &= ((pixels > shadow * belt - SAME_COLOUR) & (pixels < belt + SAME_COLOUR)).all(1)
    return bool(is_like.mean() > 0.7)
