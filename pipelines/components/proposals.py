"""The first look: one small network searches each octave for anything that may be a part."""

from typing import NamedTuple

import cv2
import numpy as np

from inspectd.frame import Pixels
from inspectd.pipelines.components.boxes import sizes, strongest
from inspectd.pipelines.components.pyramid import Pyramid
from inspectd.pipelines.inference.detector import Detector
from inspectd.pipelines.inference.runner import Runner

ALWAYS_PIXELS = 1_600_000
"""Levels up to this size are always searched: for a 5 MP frame, all but the frame itself."""
SPECK_PX = 8
"""A part smaller than this, as the side of a square, is seen better one octave finer."""
LARGEST_PX = 44
MAX_PROPOSALS = 6000
"""The strongest are kept, which bounds the time that a frame of clutter takes."""


class Proposals(NamedTuple):
    boxes: Pixels
    scores: Pixels


class Proposer:
    def __init__(self, runner: Runner, is_exhaustive: bool = False, threshold: float | None = None) -> None:
        self._detector, self._is_exhaustive = Detector(runner), is_exhaustive
        self._threshold = threshold or runner.info.thresholds[0]

    def propose(self, photo: Pyramid) -> Proposals:
        """From coarse to fine, for as long as the last level shows specks. Strongest first."""
        found: list[Proposals] = []
        for octave, rgb in reversed(list(enumerate(photo.levels))):
            is_dear = rgb.shape[0] * rgb.shape[1] > ALWAYS_PIXELS and not self._is_exhaustive
            if is_dear and found and not has_specks(found[-1], 2 ** (octave + 1)):
                break
            found.append(self.search(rgb, 2**octave))
        return merged(found)

    def search(self, rgb: Pixels, scale: float) -> Proposals:
        """One level, each of whose pixels is `scale` of the photo's."""
        maps = self._detector.maps(np.stack(cv2.split(rgb)))
        logits = maps[0]
        high = logits >= np.log(self._threshold / (1 - self._threshold))
        ys, xs = np.nonzero(high & (logits >= cv2.dilate(logits, np.ones((3, 3), np.uint8))))
        reach = np.exp(maps[1:, ys, xs].T.clip(max=6)) * (-1, -1, 1, 1)
        boxes = (np.stack([xs, ys, xs, ys], 1) + 0.5 + reach) * self._detector.info.stride
        boxes = boxes.clip(0, rgb.shape[1::-1] * 2)
        fits = (sizes(boxes) > 2) & (sizes(boxes) < LARGEST_PX)
        return Proposals(boxes[fits] * scale, 1 / (1 + np.exp(-logits[ys, xs][fits])))


def has_specks(level: Proposals, scale: float) -> bool:
    size = sizes(level.boxes[level.scores > 0.3]) / scale
    return np.count_nonzero(size < SPECK_PX) >= max(3, 0.1 * len(size))


def merged(levels: list[Proposals]) -> Proposals:
    boxes, scores = map(np.concatenate, zip(*levels, strict=True))
    kept = strongest(boxes, scores, 0.5)[:MAX_PROPOSALS]
    return Proposals(boxes[kept], scores[kept])
