"""Labelled photos in memory, and the chances by which their parts are drawn."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from inspectd.dataset import DatasetError, Sample
from inspectd.frame import Pixels
from inspectd.pipelines.components.boxes import around, centres, corners, sides, sizes
from inspectd.pipelines.components.colour import colours
from inspectd.pipelines.components.labels import UNNAMED
from inspectd.pipelines.components.pyramid import Pyramid

NO_PART, DOUBTFUL = -1, -2
SMALLEST_PX = 8
MAX_PIXELS = 2_000_000_000
"""Of all photos together. With its pyramid, a pixel takes 4 bytes."""


class Board(NamedTuple):
    photo: Pyramid
    boxes: Pixels
    labels: Pixels
    """For each box, the index of its label, or NO_PART or DOUBTFUL."""
    weight: float
    """Its data set's share of the training, divided among that set's photos."""


def load(
    datasets: Sequence[Sequence[Sample]], weights: Sequence[float], labels: Sequence[str]
) -> list[Board]:
    """A box whose label is not among the `labels` holds no part."""
    indices = dict.fromkeys(UNNAMED, DOUBTFUL) | {label: n for n, label in enumerate(labels)}
    boards, pixels = [], 0
    for samples, weight in zip(datasets, weights, strict=True):
        for sample in samples:
            photo = Pyramid(colours(sample.frame()))
            if (pixels := pixels + photo.width * photo.height) > MAX_PIXELS:
                raise DatasetError(f"training holds up to {MAX_PIXELS:,} pixels; use fewer or smaller photos")
            boxes = corners(truth.box for truth in sample.truths).clip(0, (photo.width, photo.height) * 2)
            if not sides(boxes).all():
                raise DatasetError(
                    f"{sample.path}: a box lies outside its {photo.width}×{photo.height} pixels"
                )
            own = np.array([indices.get(truth.label, NO_PART) for truth in sample.truths], np.intp)
            boards.append(Board(photo, boxes, own, weight / len(samples)))
    return boards


class Lottery:
    """Draws boxes. Rare labels and sparse boards come up more often than their share, by its square root."""

    def __init__(self, boards: Sequence[Board]) -> None:
        labels = [board.labels for board in boards]
        every = np.concatenate(labels)
        _, kinds, counts = np.unique(every, return_inverse=True, return_counts=True)
        self._boards = boards
        self._owners = np.repeat(np.arange(len(boards)), [len(own) for own in labels])
        self._indices = np.concatenate([np.arange(len(own)) for own in labels])
        chances = 1 / np.sqrt(counts[kinds] + 30)
        totals = np.bincount(self._owners, chances, len(boards))
        chances *= (np.array([board.weight for board in boards]) / np.sqrt(totals + 1e-9))[self._owners]
        self._chances = chances / chances.sum()

    def draw(self, rng: np.random.Generator, count: int) -> list[tuple[Board, int]]:
        drawn = rng.choice(len(self._chances), count, p=self._chances)
        return [(self._boards[self._owners[n]], self._indices[n]) for n in drawn]


def turn(rng: np.random.Generator) -> Pixels:
    """A 2×2 turn or reflection. Most boards lie square to the camera, so most are nearly right angles."""
    angle = (
        rng.uniform(0, 2 * np.pi)
        if rng.random() < 0.12
        else rng.integers(4) * np.pi / 2 + rng.normal(0, 0.015)
    )
    cos, sin = np.cos(angle), np.sin(angle)
    hand = rng.choice((-1, 1))
    return np.array([[cos, -sin * hand], [sin, cos * hand]])


def mapped(boxes: Pixels, linear: Pixels, origin: Pixels) -> Pixels:
    """The upright boxes of the same parts in a view, whose point p is the photo's `linear` @ p + `origin`."""
    back = np.linalg.inv(linear)
    reach = sides(boxes)[:, None] * abs(back)
    # A part does not fill the corners of its box, so a turned one needs less than the turned box does.
    return around((centres(boxes) - origin) @ back.T, (reach**1.2).sum(2) ** (1 / 1.2))


def coarsening(box: Pixels, rng: np.random.Generator) -> int:
    """By how many octaves to shrink the photo, so that each part is also seen as a poorer camera would."""
    coarsest = int(np.log2(sizes(box).item() / SMALLEST_PX))
    return max(coarsest - int(rng.choice(4, p=(0.2, 0.25, 0.25, 0.3))), 0)
