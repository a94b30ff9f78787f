"""The first look: one small network searches each octave for anything that may be a part."""

from typing import NamedTuple

import cv2
import numpy as np

from inspectd.frame import Pixels
from inspectd.pipelines.components.boxes import sides, sizes, strongest
from inspectd.pipelines.components.pyramid import Pyramid
from inspectd.pipelines.inference.detector import Detector
from inspectd.pipelines.inference.runner import Runner

ALWAYS_PIXELS = 6_100_000
"""Levels up to this size are always searched, and a photo up to this size may be enlarged."""
FAST_PIXELS = 1_600_000
"""A fast search takes a larger photo at half its width."""
FAST_SCORE = 0.5
SPECK_PX = 12
"""A part smaller than this, as the side of a square, is found more surely on a finer level."""
ENLARGEMENT = 1.5
LARGEST_PX = 44
MAX_PROPOSALS = 6000
"""The strongest are kept, which bounds the time that a frame of clutter takes."""


class Proposals(NamedTuple):
    boxes: Pixels
    scores: Pixels


class Proposer:
    def __init__(self, runner: Runner, is_fast: bool = False, threshold: float | None = None) -> None:
        self._detector, self.is_fast = Detector(runner), is_fast
        self._threshold = threshold or (FAST_SCORE if is_fast else runner.info.thresholds[0])

    def propose(self, photo: Pyramid) -> Proposals:
        """From coarse to fine, and then for as long as the last level shows specks. Strongest first."""
        found: list[Proposals] = []
        pixels, has_specks = photo.width * photo.height, False
        always = max(pixels / 4, FAST_PIXELS) if self.is_fast else ALWAYS_PIXELS
        for octave, rgb in reversed(list(enumerate(photo.levels))):
            if found and rgb.shape[0] * rgb.shape[1] > always and not has_specks:
                break
            found.append(self.search(rgb, 2**octave))
            size = sizes(found[-1].boxes[found[-1].scores > 0.5]) / 2**octave
            has_specks = not self.is_fast and (size < SPECK_PX).sum() >= max(3, 0.1 * len(size))
        if has_specks and pixels <= always:
            larger = cv2.resize(
                photo.levels[0], None, fx=ENLARGEMENT, fy=ENLARGEMENT, interpolation=cv2.INTER_CUBIC
            )
            found.append(self.search(larger, 1 / ENLARGEMENT))
        boxes, scores = map(np.concatenate, zip(*found, strict=True))
        kept = strongest(boxes, scores, 0.6)[:MAX_PROPOSALS]
        return Proposals(boxes[kept], scores[kept])

    def search(self, rgb: Pixels, scale: float) -> Proposals:
        """One level, each of whose pixels is `scale` of the photo's."""
        maps = self._detector.maps(np.stack(cv2.split(rgb)))
        logits = maps[0]
        high = logits >= np.log(self._threshold / (1 - self._threshold))
        ys, xs = np.nonzero(high & (logits >= cv2.dilate(logits, np.ones((3, 3), np.uint8))))
        reach = np.exp(maps[1:, ys, xs].T.clip(max=6)) * (-1, -1, 1, 1)
        boxes = (np.stack([xs, ys, xs, ys], 1) + 0.5 + reach) * self._detector.info.stride
        boxes = boxes.clip(0, rgb.shape[1::-1] * 2)
        fits = (sides(boxes).min(1) > 1) & (sizes(boxes) < LARGEST_PX)
        return Proposals(boxes[fits] * scale, 1 / (1 + np.exp(-logits[ys, xs][fits])))
