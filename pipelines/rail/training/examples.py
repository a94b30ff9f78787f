"""Labelled strips, and the endless variations of them that the detector learns from."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from inspectd.dataset import Sample
from inspectd.frame import Pixels
from inspectd.pipelines.inference.metadata import ModelInfo
from inspectd.pipelines.rail.head import find_head
from inspectd.pipelines.rail.labels import label_index
from inspectd.pipelines.rail.strip import Strip, column_levels, rectify
from inspectd.pipelines.training.detector import Mark

CONTEXT = 400
"""The rows that are varied. The columns' brightness is taken over these, as it is over a frame on line."""


@dataclass(frozen=True, slots=True)
class Example:
    sample: Sample
    strip: Strip
    marks: Sequence[Mark]


def prepare(sample: Sample, width: int, head_only: bool) -> Example | None:
    """None if the frame shows no rail."""
    frame = sample.frame()
    head = find_head(frame, head_only)
    if isinstance(head, str):
        return None
    strip = rectify(frame, head, width)
    return Example(sample, strip, [(label_index(t.label), strip.corners(t.box)) for t in sample.truths])


class Batches:
    """Draws from each data set by its weight. A large group counts for less, since it repeats itself."""

    REPEATS = 0.5
    """At 0 each frame counts the same, and at 1 each group."""

    def __init__(
        self, sets: Sequence[Sequence[Example]], weights: Sequence[float], size: int, info: ModelInfo
    ) -> None:
        self._examples = [example for examples in sets for example in examples]
        self._size, self._info = size, info
        groups = Counter(example.sample.group for example in self._examples)
        chances = [np.array([groups[e.sample.group] ** -self.REPEATS for e in examples]) for examples in sets]
        shares = np.concatenate([c * weight / c.sum() for c, weight in zip(chances, weights, strict=True)])
        self._shares = shares / shares.sum()
        self._bounds = np.cumsum(self._shares)[:-1]

    def _draw(self, rng: np.random.Generator) -> Example:
        return self._examples[int(np.searchsorted(self._bounds, rng.random()))]


def paste(
    pixels: Pixels, marks: list[Mark], donor: Example, rng: np.random.Generator
) -> tuple[Pixels, list[Mark]]:
    """Lay one of the donor's marks on other rail, as the share of the light that it takes away or adds.

    Stains and joints are pasted too, so that a seam tells the network nothing.
    """
    if not donor.marks:
        return pixels, marks
    label, corners = donor.marks[rng.choice(len(donor.marks))]
    source = donor.strip.pixels
    left, top, right, bottom = np.clip(corners, 0, source.shape[::-1] * 2).astype(int).tolist()
    height, width = bottom - top, right - left
    if label is None or min(height, width) < 4 or height >= len(pixels):
        return pixels, marks
    x = int(np.clip(left + rng.integers(-15, 16), 0, pixels.shape[1] - width))
    y = int(rng.integers(len(pixels) - height))
    columns, host = column_levels(source).astype(np.float32), column_levels(pixels)
    is_taken = any(other[1] < y + height and y < other[3] for _, other in marks)
    if is_taken or host[x : x + width].mean() < 0.35 * host.max():
        return pixels, marks
    pedestal = 0.05 * columns.max() + 1
    ratio = (source[top:bottom, left:right] + pedestal) / (columns[left:right] + pedestal)
    feather = np.outer(*(np.minimum(np.hanning(side + 2)[1:-1] * 4, 1) for side in (height, width)))
    pixels = pixels.copy()
    patch = pixels[y : y + height, x : x + width]
    patch[:] = (patch * (1 - feather) + host[x : x + width] * ratio * feather).clip(0, 255)
    return pixels, [*marks, (label, (x, y, x + width, y + height))]


def warp(
    pixels: Pixels, marks: Sequence[Mark], focus: float, rng: np.random.Generator
) -> tuple[Pixels, list[Mark], float]:
    """The rows round `focus`, flipped, scaled and shifted as another camera or another edge fit would."""
    length, width = pixels.shape
    across = rng.uniform(0.85, 1.2) * rng.choice((-1, 1))
    along = np.exp(rng.uniform(-0.35, 0.35)) * rng.choice((-1, 1))
    rows = max(min(CONTEXT, int(length * abs(along))), 1)
    half = rows / abs(along) / 2
    dx = width / 2 * (1 - across) + rng.uniform(-0.06, 0.06) * width
    dy = rows / 2 - along * min(max(focus, half), length - half)
    matrix = np.array([[across, 0, dx + across / 2 - 0.5], [0, along, dy + along / 2 - 0.5]])
    moved: list[Mark] = []
    for label, (left, top, right, bottom) in marks:
        left, right = sorted((left * across + dx, right * across + dx))
        top, bottom = sorted((top * along + dy, bottom * along + dy))
        moved.append((label, (left, top, right, bottom)))
    pixels = cv2.warpAffine(
        pixels, matrix, (width, rows), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )
    return pixels, moved, focus * along + dy


def relight(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    """Another gamma, exposure, focus, noise, and other streaks along the rail."""
    light: Pixels = pixels / np.float32(max(column_levels(pixels).max(), 1))
    light **= np.float32(rng.uniform(0.7, 1.35))
    streaks = rng.normal(0, rng.uniform(0, 0.3), (1, rng.integers(2, 14))).astype(np.float32)
    light *= np.exp(cv2.resize(streaks, (pixels.shape[1], 1)) + np.float32(rng.uniform(3.6, 5.5)))
    if rng.random() < 0.25:
        light = cv2.GaussianBlur(light, (0, 0), rng.uniform(0.4, 0.9))
    if rng.random() < 0.3:
        light += rng.standard_normal(light.shape, np.float32) * np.float32(
            rng.uniform(0, 0.05) * light.mean()
        )
    return cv2.convertScaleAbs(np.maximum(light, 0))


def visible(marks: Sequence[Mark], start: int, height: int, width: int) -> list[Mark]:
    """The marks within a crop. A sliver of one teaches nothing, since its box may be loose."""
    kept: list[Mark] = []
    for label, (left, top, right, bottom) in marks:
        inside = max(left, 0), max(top - start, 0), min(right, width), min(bottom - start, height)
        across, along = inside[2] - inside[0], inside[3] - inside[1]
        if across > 0 and along > 0:
            is_enough = across > 0.5 * (right - left) and along > min(0.55 * (bottom - top), 50)
            kept.append((label if is_enough else None, inside))
    return kept
