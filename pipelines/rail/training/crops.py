"""The short pieces of varied strips that the detector learns from, chosen where it has most to learn."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np

from inspectd.frame import Pixels
from inspectd.pipelines.inference.detector import padded
from inspectd.pipelines.inference.metadata import ModelInfo
from inspectd.pipelines.rail.strip import planes, with_roughness
from inspectd.pipelines.rail.training.examples import Batches, Example, paste, relight, visible, warp
from inspectd.pipelines.training.detector import Mark, targets

CROP = 112
CROPS_OF_A_STRIP = 2
"""Varying a strip takes as long as learning from a crop of it."""
PASTED = np.array([0.55, 0.12, 0.33])
"""The shares of defects, joints and dirt. Labelled sets have far less dirt than track has."""
DECOYS = 0.3
ON_HARMLESS = 2
"""How many times a false alarm counts when it lies on dirt or a joint, or in a frame that should pass.

Where a frame has defects, small ones are often left unboxed.
"""


class Crops(Batches):
    REPEATS = 0.6

    def __init__(
        self, sets: Sequence[Sequence[Example]], weights: Sequence[float], size: int, info: ModelInfo
    ) -> None:
        super().__init__(sets, weights, size, info)
        self._donors: list[tuple[Example, Mark]] = []
        labels, chances = [], []
        for example, share in zip(self._examples, self._shares, strict=True):
            for label, corners in example.marks:
                if label is not None:
                    self._donors.append((example, (label, corners)))
                    labels.append(label)
                    chances.append(share / len(example.marks) ** 0.5)
        shares = chances * PASTED[labels] / np.bincount(labels, chances)[labels]
        self._donor_bounds = np.cumsum(shares)[:-1] / shares.sum()

    def __call__(self, rng: np.random.Generator) -> list[Pixels]:
        drawn = [self._draw(rng) for _ in range(math.ceil(self._size / CROPS_OF_A_STRIP))]
        inputs, marks = zip(*(crop for example in drawn for crop in self._crops(example, rng)), strict=True)
        quiet, *others = targets(marks, inputs[0].shape[1:], self._info)
        is_sound = np.repeat([all(label for label, _ in e.marks) for e in drawn], CROPS_OF_A_STRIP)
        quiet[:, 0][is_sound[:, None, None] | (quiet[:, 1:].min(1) == 0)] *= ON_HARMLESS
        return [np.stack(inputs), quiet, *others]

    def _crops(self, example: Example, rng: np.random.Generator) -> Iterator[tuple[Pixels, list[Mark]]]:
        pixels, marks = example.strip.pixels, list(example.marks)
        for _ in range(rng.integers(3) if self._donors else 0):
            donor, mark = self._donors[int(np.searchsorted(self._donor_bounds, rng.random()))]
            if mark[0] == 0 and rng.random() < DECOYS:
                pixels = _decoy(pixels, marks, donor, mark, rng)
            else:
                pixels, marks = paste(pixels, marks, replace(donor, marks=[mark]), rng)
        pixels, marks, _ = warp(pixels, marks, _focus(marks, len(pixels), rng), rng)
        seen = with_roughness(planes(relight(_surround(pixels, rng), rng)))
        shown = [mark for mark in marks if mark[1][3] > 0 and mark[1][1] < len(pixels)]
        for n in rng.permutation(max(len(shown), CROPS_OF_A_STRIP))[:CROPS_OF_A_STRIP]:
            is_on_mark = n < len(shown) and rng.random() < 0.85
            focus = _focus([shown[n]], len(pixels), rng) if is_on_mark else _darkest(seen, shown, rng)
            start = int(np.clip(focus - rng.uniform(0.15, 0.85) * CROP, 0, max(len(pixels) - CROP, 0)))
            crop = seen[:, start : start + CROP]
            yield padded(crop, self._info)[:, :CROP], visible(marks, start, crop.shape[1], crop.shape[2])


def _decoy(pixels: Pixels, marks: list[Mark], donor: Example, mark: Mark, rng: np.random.Generator) -> Pixels:
    """Paste sound steel from along the mark's own rail, or else its specks would pass for the defect."""
    label, (left, top, right, bottom) = mark
    start = rng.uniform(0, max(len(donor.strip.pixels) - (bottom - top), 0))
    end = start + bottom - top
    if any(other[1] < end and start < other[3] for _, other in donor.marks):
        return pixels
    return paste(pixels, marks, replace(donor, marks=[(label, (left, start, right, end))]), rng)[0]


def _focus(marks: Sequence[Mark], length: int, rng: np.random.Generator) -> float:
    """A row of one of the marks, or any row if there is none."""
    _, top, _, bottom = marks[int(rng.integers(len(marks)))][1] if marks else (0, 0, 0, length)
    return float(rng.triangular(top, (top + bottom) / 2, bottom + 1))


def _darkest(seen: Pixels, marks: Sequence[Mark], rng: np.random.Generator) -> float:
    """A row with no mark, and most likely one that looks as if it had: a hard negative."""
    dark = cv2.blur(seen[1], (5, 5)).min(1).astype(np.float32)
    for _, (_, top, _, bottom) in marks:
        dark[max(int(top), 0) : int(bottom) + 1] = 255
    return float((rng.gumbel(0, 6, len(dark)) - dark).argmax())


def _surround(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    """Now and then, haze on the window, or sleepers and ballast right beside the head."""
    if rng.random() < 0.2:
        pixels = cv2.convertScaleAbs(pixels, alpha=0.7, beta=rng.uniform(0, 0.5) * float(pixels.mean()))
    if rng.random() < 0.08:
        length, level = len(pixels), float(pixels.mean())
        is_sleeper = (np.arange(length) / rng.uniform(60, 400) + rng.random()) % 1 < 0.35
        ground = np.where(is_sleeper, rng.uniform(0.5, 1.4), rng.uniform(0.1, 0.6))[:, None]
        for side in (pixels[:, : rng.integers(3, 8)], pixels[:, -rng.integers(3, 8) :]):
            side[:] = (level * (ground + rng.normal(0, rng.uniform(0, 0.15), side.shape))).clip(0, 255)
    return pixels
