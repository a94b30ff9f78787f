"""Runs the dense detector on an image of any size, and turns its maps into detections.

For each cell the maps hold a logit for each label, then the logarithms of the distances from the
cell's centre to the left, top, right and bottom of the object, in cells.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from inspectd.events import Box, Finding
from inspectd.frame import Pixels
from inspectd.pipelines.inference.metadata import ModelInfo
from inspectd.pipelines.inference.runner import CUDA, Runner

Corners = tuple[float, float, float, float]
"""Left, top, right and bottom, with the image's corner at 0, 0."""

MAX_PEAKS = 2000
"""For each label. The strongest are kept, which bounds the time that a frame of clutter takes."""
SAME_OBJECT = 0.4
"""Two boxes are one object when this share of the smaller lies in the larger."""


class Detection(NamedTuple):
    """An object, in pixels of the image that the detector saw."""

    label: str
    score: float
    corners: Corners
    fails: bool

    def finding(self, box: Box, **measures: int | float | str | None) -> Finding:
        """As a finding at `box` of the original frame."""
        return Finding(label=self.label, score=self.score, box=box, measures=measures, fails=self.fails)


class Detector:
    """`threshold` replaces the model's own for the labels that fail a frame."""

    def __init__(self, runner: Runner, threshold: float | None = None, max_peaks: int = MAX_PEAKS) -> None:
        self._runner, self._max_peaks = runner, max_peaks
        self.info = info = runner.info
        self._thresholds = [
            own if threshold is None or label in info.harmless else threshold
            for label, own in zip(info.labels, info.thresholds, strict=True)
        ]

    def detect(self, planes: Pixels) -> list[Detection]:
        """The objects in C×H×W integers, strongest first."""
        return decode(self.maps(planes), self.info, self._thresholds, planes.shape[1:], self._max_peaks)

    def maps(self, planes: Pixels) -> Pixels:
        """The same on every device, although CUDA is only ever given the shapes that were warmed."""
        info, bucketed = self.info, self._runner.provider == CUDA
        planes = padded(planes, info)
        _, height, width = planes.shape
        maps = np.empty((len(info.labels) + 4, height // info.stride, width // info.stride), np.float32)
        rows = tiles(height, info.heights, info, bucketed)
        columns = tiles(width, info.widths, info, bucketed)
        for (ys, top), (xs, left) in itertools.product(rows, columns):
            tile = self._runner.run(planes[None, :, ys, xs])[0][0]
            y, x = ys.start // info.stride, xs.start // info.stride
            maps[:, y + top : y + tile.shape[1], x + left : x + tile.shape[2]] = tile[:, top:, left:]
        return maps


def padded(planes: Pixels, info: ModelInfo) -> Pixels:
    """Extended below and to the right, to a size that the network takes."""
    channels, height, width = planes.shape
    rows, columns = (
        max(sides[0], math.ceil(side / info.multiple) * info.multiple)
        for side, sides in ((height, info.heights), (width, info.widths))
    )
    if (rows, columns) == (height, width):
        return planes
    larger = np.full((channels, rows, columns), round(info.mean), planes.dtype)
    larger[:, :height, :width] = planes
    return larger


def tiles(length: int, sides: Sequence[int], info: ModelInfo, bucketed: bool) -> Iterator[tuple[slice, int]]:
    """Spans that cover `length`, each with how many of its first cells the span before it sees better."""
    side = max(side for side in sides if side <= length) if bucketed else min(length, sides[-1])
    if not bucketed and side < length:
        # As many spans, but no longer than they need be, or the last would repeat most of the one before.
        inner = length - 2 * info.margin
        even = inner / math.ceil(inner / (side - 2 * info.margin)) + 2 * info.margin
        side = max(math.ceil(even / info.multiple) * info.multiple, sides[0])
    yield slice(0, side), 0
    start = 0
    while start + side < length:
        start = min(start + side - 2 * info.margin, length - side)
        yield slice(start, start + side), info.margin // info.stride


def decode(
    maps: Pixels,
    info: ModelInfo,
    thresholds: Sequence[float],
    size: Sequence[int],
    max_peaks: int = MAX_PEAKS,
) -> list[Detection]:
    """One detection for each peak of a label's map that is not part of a stronger one."""
    height, width = size
    maps = maps[:, : math.ceil(height / info.stride), : math.ceil(width / info.stride)]
    found = []
    for logits, label, threshold in zip(maps, info.labels, thresholds, strict=False):
        high = logits >= math.log(threshold / (1 - threshold))
        if not high.any():
            continue
        ys, xs = np.nonzero(high & (logits >= cv2.dilate(logits, np.ones((3, 3), np.uint8))))
        order = np.argsort(-logits[ys, xs], kind="stable")[:max_peaks]
        ys, xs = ys[order], xs[order]
        reach = np.exp(maps[-4:, ys, xs].T.clip(max=10)) * (-1, -1, 1, 1)
        boxes = ((np.stack([xs, ys, xs, ys], 1) + 0.5 + reach) * info.stride).clip(0, (width, height) * 2)
        for n in distinct(boxes):
            score = round(1 / (1 + math.exp(-logits[ys[n], xs[n]])), 4)
            found.append(Detection(label, score, tuple(boxes[n].tolist()), label not in info.harmless))
    return sorted(found, key=lambda detection: -detection.score)


def bounding_box(points: Pixels, height: int, width: int) -> Box:
    """The whole pixels of a frame that hold N×2 points x, y: always at least one."""
    (left, top), (right, bottom) = points.min(0).tolist(), points.max(0).tolist()
    x, y = min(max(round(left), 0), width - 1), min(max(round(top), 0), height - 1)
    return x, y, max(min(round(right), width) - x, 1), max(min(round(bottom), height) - y, 1)


def distinct(boxes: Pixels) -> Iterator[int]:
    """The indices of those N×4 corners, strongest first, that are not part of an earlier one."""
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(1)
    free = np.ones(len(boxes), bool)
    for n, box in enumerate(boxes):
        if free[n]:
            yield n
            shared = (np.minimum(boxes[:, 2:], box[2:]) - np.maximum(boxes[:, :2], box[:2])).clip(0).prod(1)
            free &= shared < SAME_OBJECT * np.minimum(areas, areas[n])
