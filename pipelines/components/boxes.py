"""Arithmetic on many upright boxes at once. Each is a row of left, top, right and bottom."""

from collections.abc import Iterable

import cv2
import numpy as np

from inspectd.events import Box
from inspectd.frame import Pixels


def corners(boxes: Iterable[Box]) -> Pixels:
    rows = np.array(list(boxes), np.float32).reshape(-1, 4)
    rows[:, 2:] += rows[:, :2]
    return rows


def around(middles: Pixels, lengths: Pixels) -> Pixels:
    return np.concatenate([middles - lengths / 2, middles + lengths / 2], -1)


def centres(boxes: Pixels) -> Pixels:
    return boxes[..., :2] + sides(boxes) * 0.5


def sides(boxes: Pixels) -> Pixels:
    return boxes[..., 2:] - boxes[..., :2]


def areas(boxes: Pixels) -> Pixels:
    lengths = sides(boxes)
    return lengths[..., 0] * lengths[..., 1]


def sizes(boxes: Pixels) -> Pixels:
    """The side of the square of the same area."""
    return np.sqrt(areas(boxes))


def shared(first: Pixels, second: Pixels) -> Pixels:
    """The area that each of the `first` (a row) has in common with each of the `second` (a column)."""
    across, down = (
        np.minimum(first[:, None, n + 2], second[:, n + 2]) - np.maximum(first[:, None, n], second[:, n])
        for n in range(2)
    )
    common: Pixels = across.clip(0) * down.clip(0)
    return common


def overlaps(first: Pixels, second: Pixels) -> Pixels:
    """Intersection over union, laid out as `shared` is."""
    common = shared(first, second)
    ratios: Pixels = common / (areas(first)[:, None] + areas(second) - common + 1e-9)
    return ratios


def strongest(boxes: Pixels, scores: Pixels, overlap: float) -> Pixels:
    """The indices, strongest first, of the boxes that no stronger one overlaps by more than `overlap`."""
    rectangles = np.hstack([boxes[:, :2], sides(boxes)])
    return np.array(cv2.dnn.NMSBoxes(rectangles.tolist(), scores.tolist(), 0, overlap), np.intp)
