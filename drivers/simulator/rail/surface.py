"""A length of rail head with marks on it, and their ground truth."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
from numpy.random import Generator

from inspectd.dataset import Truth
from inspectd.drivers.simulator.rail import marks
from inspectd.drivers.simulator.rail.steel import Steel
from inspectd.frame import Pixels

Draw = Callable[[Generator, int], Pixels]
Mark = tuple[str, Draw]


def choose_marks(
    rng: Generator,
    defects: int,
    stains: int,
    joints: int,
    damage: Sequence[Draw] = marks.DEFECTS,
    dirt: Sequence[Draw] = marks.DIRT,
) -> list[Mark]:
    kinds = (("joint", (marks.joint,), joints), ("defect", damage, defects), ("dirt", dirt, stains))
    return [
        (label, draws[int(rng.integers(len(draws)))]) for label, draws, count in kinds for _ in range(count)
    ]


def marked_head(
    rng: Generator, steel: Steel, length: int, wanted: Sequence[Mark], light: float, left: int
) -> tuple[Pixels, list[Truth]]:
    """The head in 8 bits, and its marks as boxes of a frame in which it starts at the column `left`."""
    surface = np.minimum(steel.surface(rng, length) * light, 280)
    width = surface.shape[1]
    truths: list[Truth] = []
    for label, draw in wanted:
        patch = draw(rng, width)[: length - 1]
        along, across = patch.shape
        # Wheels do their damage where they run, which is where the head shines.
        centre = rng.choice(width, p=steel.exposed / steel.exposed.sum())
        x, y = int(np.clip(centre - across // 2, 0, width - across)), int(rng.integers(length - along))
        if not any(top < y + along and y < top + rows for _, top, _, rows in (t.box for t in truths)):
            surface[y : y + along, x : x + across] *= patch
            truths.append(Truth(label, (left + x, y, across, along)))
    surface += 1.5 * rng.standard_normal(surface.shape, np.float32)
    return cv2.convertScaleAbs(cv2.GaussianBlur(surface.clip(0), (3, 3), 0.6)), truths
