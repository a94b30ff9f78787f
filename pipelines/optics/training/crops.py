"""The detector's batches: crops of frames whose planes were computed once, turned and mirrored at random."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from inspectd.dataset import Sample
from inspectd.frame import Pixels
from inspectd.pipelines.inference.detector import padded
from inspectd.pipelines.inference.metadata import ModelInfo
from inspectd.pipelines.optics.planes import BINNING, binned, grey, planes
from inspectd.pipelines.optics.scoring import EVALUATOR
from inspectd.pipelines.training.detector import Mark, targets

SIDE = 96
NEAR_A_SITE = 0.2
"""The share of crops that are placed on a site, of which a large frame may have very few."""


class Example(NamedTuple):
    planes: Pixels
    corners: Pixels
    """N×4, in pixels of the planes."""
    certain: Pixels


def prepare(sample: Sample, info: ModelInfo) -> Example:
    truths = [truth for truth in sample.truths if truth.label not in EVALUATOR.harmless]
    corners = np.array([truth.box for truth in truths], np.float32).reshape(-1, 4) / BINNING
    corners[:, 2:] += corners[:, :2]
    certain = np.array([truth.label not in EVALUATOR.doubtful for truth in truths], bool)
    return Example(padded(planes(binned(grey(sample.frame()))), info), corners, certain)


def batch(
    sets: Sequence[Sequence[Example]], size: int, info: ModelInfo, rng: np.random.Generator
) -> list[Pixels]:
    """Each data set is drawn from equally often, so a few real frames count beside many simulated."""
    drawn = [sets[n][int(rng.integers(len(sets[n])))] for n in rng.integers(len(sets), size=size).tolist()]
    images, marks = zip(*(_crop(example, rng) for example in drawn), strict=True)
    return [np.stack(images), *targets(marks, (SIDE, SIDE), info)]


def _crop(example: Example, rng: np.random.Generator) -> tuple[Pixels, list[Mark]]:
    room = np.array(example.planes.shape[:0:-1]) - SIDE
    # Reaching past the border gives the rim of the frame, where the aperture ends, its fair share.
    origin = rng.integers(-SIDE // 4, room + SIDE // 4)
    if len(example.corners) and rng.random() < NEAR_A_SITE:
        origin = rng.choice(example.corners)[:2].astype(int) - rng.integers(0, SIDE * 3 // 4, 2)
    x, y = origin.clip(0, room)
    image, corners = example.planes[:, y : y + SIDE, x : x + SIDE], example.corners - (x, y, x, y)
    for _ in range(rng.integers(4)):
        image, corners = (
            np.rot90(image, axes=(1, 2)),
            corners[:, [1, 2, 3, 0]] * (1, -1, 1, -1) + (0, SIDE) * 2,
        )
    if rng.random() < 0.5:
        image, corners = image.swapaxes(1, 2), corners[:, [1, 0, 3, 2]]
    touches = (corners[:, :2] < SIDE).all(1) & (corners[:, 2:] > 0).all(1)
    centred = (abs(corners[:, :2] + corners[:, 2:] - SIDE) < SIDE - 2).all(1) & example.certain
    return image, [(0 if centred[n] else None, tuple(corners[n].tolist())) for n in np.flatnonzero(touches)]
