"""Tells from its look whether a change is only light, or the belt."""

import cv2
import numpy as np

from inspectd.events import Box
from inspectd.pipelines.components.golden.comparison import Comparison
from inspectd.pipelines.components.golden.layout import Layout
from inspectd.pipelines.components.golden.planes import CELL, window

SAME_COLOUR = 22
LEAST_GAIN = 0.4
"""Light that leaves less of the contrast than this hides the board."""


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
