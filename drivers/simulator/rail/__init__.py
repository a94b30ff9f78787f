"""A track car's camera, looking down on one rail."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, ClassVar, Literal

import cv2
import numpy as np
from msgspec import Meta
from numpy.random import Generator

from inspectd.dataset import Truth
from inspectd.drivers.simulator.rail import marks
from inspectd.drivers.simulator.rail.bed import track_bed
from inspectd.drivers.simulator.rail.steel import Steel
from inspectd.drivers.simulator.scene import Labelled, Scene
from inspectd.frame import Frame, Pixels

Mark = tuple[str, Callable[[Generator, int], Pixels]]

METRES_A_FRAME = 1.0
SLEEPER_PITCH_M = 0.6
RAIL_LENGTH_M = 25
FIRST_DEFECT = 6
"""The frame that always has a defect, so that a demonstration soon shows one."""


class RailScene(Scene, frozen=True, kw_only=True):
    """One metre of track a frame, with the rail running down it. `simulate` varies all but the size."""

    fps: ClassVar[float] = 10

    width: Annotated[int, Meta(ge=320, le=4096)] = 960
    """The frame's width in pixels. The head takes about a sixth of it."""
    height: Annotated[int, Meta(ge=320, le=4096)] = 720
    """The frame's height in pixels."""
    background: Literal["ballast", "dark"] = "ballast"
    """Whether the lamp also lights the sleepers and ballast."""
    defect_rate: Annotated[float, Meta(ge=0, le=1)] = 0.04
    """The share of a run's frames that have a defect."""

    def frames(self, seed: int) -> Iterator[Labelled]:
        rng = np.random.default_rng(seed)
        head = min(self.width, self.height * 4 // 3) // 6
        steel, left = Steel.typical(rng, head), (self.width - head) // 2
        pitch = round(self.height * SLEEPER_PITCH_M / METRES_A_FRAME)
        light = 105 if self.background == "ballast" else 5
        bed = cv2.convertScaleAbs(track_bed(rng, self.width, self.width // 2, head, pitch), alpha=light)
        for number in itertools.count():
            is_defective = rng.random() < self.defect_rate or (
                number == FIRST_DEFECT and self.defect_rate > 0
            )
            wanted = _marks(
                rng, is_defective, rng.random() < 0.1, number % RAIL_LENGTH_M == RAIL_LENGTH_M // 2
            )
            surface, truths = _head(rng, steel, self.height, wanted, 190, left)
            pixels = bed.take(np.arange(self.height) + number * self.height, axis=0, mode="wrap")
            pixels[:, left : left + head] = surface
            yield Frame(pixels=pixels, full_scale=255, chainage_m=number * METRES_A_FRAME), truths

    def examples(self, seed: int) -> Iterator[Labelled]:
        rng = np.random.default_rng(seed)
        while True:
            head = int(min(self.width, self.height * 4 // 3) * rng.uniform(0.06, 0.2))
            view = rng.choice(("head", "dark", "ballast"), p=(0.5, 0.25, 0.25))
            left = 0 if view == "head" else int((self.width - head) * rng.uniform(0.3, 0.7))
            wanted = _marks(rng, rng.choice(4, p=(0.3, 0.3, 0.25, 0.15)), rng.poisson(1), rng.random() < 0.2)
            light = rng.uniform(60, 290)
            pixels, truths = _head(rng, Steel.any(rng, head), self.height, wanted, light, left)
            if view != "head":
                bed = track_bed(
                    rng, self.width, left + head // 2, head, int(self.height * rng.uniform(0.34, 0.7))
                )
                ambient = light * (rng.uniform(0.15, 0.45) if view == "ballast" else 0.03)
                surface, pixels = pixels, cv2.convertScaleAbs(bed[-self.height :], alpha=ambient)
                pixels[:, left : left + head] = surface
            yield Frame(pixels=pixels, full_scale=255), truths


def _marks(rng: Generator, defects: int, stains: int, joints: int) -> list[Mark]:
    kinds = (
        ("joint", (marks.joint,), joints),
        ("defect", marks.DEFECTS, defects),
        ("dirt", marks.DIRT, stains),
    )
    return [(label, draws[rng.integers(len(draws))]) for label, draws, count in kinds for _ in range(count)]


def _head(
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
        centre = rng.choice(width, p=steel.profile / steel.profile.sum())
        x, y = int(np.clip(centre - across // 2, 0, width - across)), int(rng.integers(length - along))
        if not any(top < y + along and y < top + rows for _, top, _, rows in (t.box for t in truths)):
            surface[y : y + along, x : x + across] *= patch
            truths.append(Truth(label, (left + x, y, across, along)))
    surface += 1.5 * rng.standard_normal(surface.shape, np.float32)
    return cv2.convertScaleAbs(cv2.GaussianBlur(surface.clip(0), (3, 3), 0.6)), truths
