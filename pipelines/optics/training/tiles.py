"""The paper's data recipe: tiles of obvious sites and of plain background, and nine variants of each."""

from collections.abc import Iterable, Iterator

import numpy as np

from inspectd.dataset import Sample, Truth
from inspectd.frame import Frame, Pixels
from inspectd.pipelines.optics.planes import grey
from inspectd.pipelines.optics.scoring import EVALUATOR
from inspectd.pipelines.optics.tiles import MIDDLE, SCALES, TILE, cut, standardised
from inspectd.pipelines.training.classifier import Examples

BACKGROUND_TILES = 40
"""At most, from one frame at each scale."""


def examples(samples: Iterable[Sample]) -> Examples:
    rng = np.random.default_rng(0)
    drawn = [pair for sample in samples for pair in labelled_tiles(sample.frame(), sample.truths, rng)]
    tiles = np.array([tile for tile, _ in drawn], np.uint8).reshape(-1, 1, TILE, TILE)
    return Examples(tiles, np.array([label for _, label in drawn], np.int64))


def labelled_tiles(
    frame: Frame, truths: Iterable[Truth], rng: np.random.Generator
) -> Iterator[tuple[Pixels, int]]:
    """Each site that fits, in the nine squares of a tile, and tiles of the grid that touch no site."""
    image = grey(frame)
    truths = [truth for truth in truths if truth.label not in EVALUATOR.harmless]
    taken = np.zeros(image.shape, bool)
    for x, y, width, height in (truth.box for truth in truths):
        taken[max(y, 0) : y + height, max(x, 0) : x + width] = True
    obvious = [truth.box for truth in truths if truth.label not in {"faint_site", *EVALUATOR.doubtful}]
    for side in SCALES:
        for row, column in rng.permutation(np.argwhere(~cut(taken, side).any((2, 3))))[:BACKGROUND_TILES]:
            yield standardised(cut(image, side)[row, column]), 0
        for x, y, width, height in (box for box in obvious if max(box[2:]) <= side):
            for down, across in np.ndindex(3, 3):
                top = round(y + height / 2 - side * (down + 0.5) / 3)
                left = round(x + width / 2 - side * (across + 0.5) / 3)
                if 0 <= top <= image.shape[0] - side and 0 <= left <= image.shape[1] - side:
                    yield standardised(image[top : top + side, left : left + side]), 1


def augment(tiles: Pixels, rng: np.random.Generator) -> Pixels:
    """A tenth each: as it is, three rotations, two flips, ±10% contrast and ±10% brightness."""
    part = np.array_split(tiles.astype(np.float32), 10)
    variants = [
        *(np.rot90(part[turns], turns, (2, 3)) for turns in range(4)),
        *(np.flip(part[4], 2), np.flip(part[5], 3)),
        *((part[6] - MIDDLE) * 1.1 + MIDDLE, (part[7] - MIDDLE) * 0.9 + MIDDLE),
        *(part[8] * 1.1, part[9] * 0.9),
    ]
    varied: Pixels = np.concatenate(variants).round().clip(0, 255).astype(np.uint8)
    return varied
