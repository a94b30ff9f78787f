"""Shots as the detector sees them, prepared once, and the crops of them that it learns from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from inspectd.dataset import Sample, Truth
from inspectd.frame import Pixels
from inspectd.pipelines.inference.metadata import ModelInfo
from inspectd.pipelines.thermography.cooling import NotInspectable, find_cooling
from inspectd.pipelines.thermography.labels import DOUBTFUL, FAINT
from inspectd.pipelines.thermography.measures import window
from inspectd.pipelines.thermography.normalisation import departures
from inspectd.pipelines.thermography.planes import SMALLEST_COARSE, Level, pyramid
from inspectd.pipelines.training.detector import Mark, targets

CROP = 80
COARSE_SHARE = 0.15


@dataclass(frozen=True, eq=False)
class Example:
    levels: Sequence[Level]
    truths: Sequence[Truth]


def prepare(sample: Sample) -> Example | None:
    """None for a shot that a station would not judge. A defect where it would not look counts neither way."""
    try:
        shot = departures(find_cooling(sample.frame(shots=True)))
    except NotInspectable:
        return None
    seen = [2 * np.count_nonzero(shot.judged[window(t.box)]) > t.box[2] * t.box[3] for t in sample.truths]
    truths = [
        truth if shows else Truth(FAINT, truth.box) for truth, shows in zip(sample.truths, seen, strict=True)
    ]
    return Example(pyramid(shot)[0], truths)


class Batches:
    """Random crops, turned and mirrored."""

    def __init__(self, examples: Sequence[Example], size: int, info: ModelInfo) -> None:
        self._examples, self._size, self._info = examples, size, info

    def __call__(self, rng: np.random.Generator) -> list[Pixels]:
        crops = np.full((self._size, self._info.channels, CROP, CROP), round(self._info.mean), np.uint8)
        marks = [self._fill(crop, rng) for crop in crops]
        return [crops, *targets(marks, (CROP, CROP), self._info)]

    def _fill(self, crop: Pixels, rng: np.random.Generator) -> list[Mark]:
        example = self._examples[int(rng.integers(len(self._examples)))]
        depth = (
            int(rng.integers(1, len(example.levels)))
            if example.levels[1:] and rng.random() < COARSE_SHARE
            else 0
        )
        planes, scale = example.levels[depth]
        boxes = (
            np.array([truth.box for truth in example.truths], np.float64).reshape(-1, 2, 2).cumsum(1) / scale
        )
        if rng.integers(2):
            planes, boxes = planes.transpose(0, 2, 1), boxes[..., ::-1]
        for axis in (0, 1):
            side = planes.shape[2 - axis]
            if rng.integers(2):
                planes, boxes[..., axis] = np.flip(planes, 2 - axis), side - boxes[:, ::-1, axis]
            # A crop often reaches past the far edge, since a station pads its images there.
            start = int(np.clip(rng.integers(-8, max(side - CROP, 0) + 24), 0, max(side - CROP + 16, 0))) * (
                side > CROP
            )
            planes = planes[:, start : start + CROP] if axis else planes[:, :, start : start + CROP]
            boxes[..., axis] -= start
        crop[:, : planes.shape[1], : planes.shape[2]] = planes

        marks: list[Mark] = []
        for truth, whole, cut in zip(example.truths, boxes, boxes.clip(0, CROP), strict=True):
            sides, left = whole[1] - whole[0], cut[1] - cut[0]
            if left.min() > 0:
                clear = truth.label not in DOUBTFUL and left.prod() > 0.6 * sides.prod()
                clear &= not depth or sides.max() >= 0.7 * SMALLEST_COARSE
                marks.append((0 if clear else None, tuple(cut.ravel().tolist())))
        return marks
