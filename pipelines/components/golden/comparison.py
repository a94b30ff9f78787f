"""Lays a frame over one taught photo, in the same light and focus, and measures what differs."""

from dataclasses import dataclass

import cv2
import numpy as np

from inspectd.frame import Pixels
from inspectd.pipelines.components.golden.alignment import Pose
from inspectd.pipelines.components.golden.difference import Difference, difference
from inspectd.pipelines.components.golden.layout import Layout
from inspectd.pipelines.components.golden.light import in_one_focus, in_one_light
from inspectd.pipelines.components.golden.planes import CELL, drained, square

LEAST_CELLS = 64
BURNT, NOT_BRIGHT = 250, 150
LEAST_CONTRAST = 0.23
"""As a share of the taught photo's. Less cannot be brightened to match."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Comparison:
    """Two views, and masks of their cells."""

    pose: Pose
    taught: Pixels
    seen: Pixels
    is_grey: bool
    blur_px: float
    """How much softer the frame was, as a Gaussian sigma in pixels of the reference."""
    shown: Pixels
    burnt: Pixels
    dim: Pixels
    difference: Difference


def compare(layout: Layout, taught: Pixels, seen: Pixels, shown: Pixels, pose: Pose) -> Comparison | None:
    """None if the cells that both views have `shown` are too few."""
    valid = layout.valid(shown, pose.lean)
    if np.count_nonzero(valid) < LEAST_CELLS:
        return None
    if is_grey := _is_grey(taught) or _is_grey(seen):
        taught, seen = drained(taught), drained(seen)
    raw = taught, seen
    mask = cv2.resize(valid * np.uint8(255), layout.size, interpolation=cv2.INTER_NEAREST)
    taught, seen, blur = in_one_focus(taught, seen, mask)
    taught, seen, contrast = in_one_light(taught, seen, mask)
    return Comparison(
        pose=pose,
        taught=taught,
        seen=seen,
        is_grey=is_grey,
        blur_px=blur / layout.scale,
        shown=shown,
        burnt=_burnt(raw[0], taught, raw[1]) & valid,
        dim=(cv2.resize(contrast, valid.shape[::-1]) < LEAST_CONTRAST) & valid,
        difference=difference(taught, cv2.copyTo(seen, mask, taught.copy()), valid, layout.boxes),
    )


def _is_grey(rgb: Pixels) -> bool:
    sample = rgb[::16, ::16]
    return bool((sample[..., 0] == sample[..., 2]).all())


def _burnt(taught: Pixels, relit: Pixels, seen: Pixels) -> Pixels:
    """Cells that have clipped, in a patch wider than a glint, where the taught board was not bright."""
    before, expected, after = (
        np.maximum.reduce(cv2.split(cv2.resize(view, None, fx=1 / CELL, fy=1 / CELL)))
        for view in (taught, relit, seen)
    )
    clipped: Pixels = cv2.morphologyEx((after >= BURNT).view(np.uint8), cv2.MORPH_OPEN, square(5))
    # A white board clips wherever it is bare, and so where a part has gone. That is a fault, and not glare.
    if np.mean(expected >= BURNT) > 0.3:
        clipped &= expected >= BURNT
    return cv2.morphologyEx(clipped * (before < NOT_BRIGHT), cv2.MORPH_OPEN, square(3)) > 0
