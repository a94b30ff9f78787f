"""A track car's camera, looking down on one rail."""

import itertools
from collections.abc import Iterator
from typing import Annotated, ClassVar, Literal

import cv2
import numpy as np
from msgspec import Meta

from inspectd.drivers.simulator.rail.bed import track_bed
from inspectd.drivers.simulator.rail.marks import ANY_DEFECT, ANY_DIRT
from inspectd.drivers.simulator.rail.steel import Steel
from inspectd.drivers.simulator.rail.surface import choose_marks, marked_head
from inspectd.drivers.simulator.rail.track import Track
from inspectd.drivers.simulator.scene import Labelled, Scene
from inspectd.frame import Frame

OVERLAP = 0.2
WIDEST_HEAD_PX = 400


class RailScene(Scene, frozen=True, kw_only=True):
    """A run in overlapping frames, with the rail running down them. `simulate` varies all but the size."""

    fps: ClassVar[float] = 10

    width: Annotated[int, Meta(ge=320, le=4096)] = 960
    """The frame's width in pixels. The head takes about a sixth of it."""
    height: Annotated[int, Meta(ge=320, le=4096)] = 720
    """The frame's height in pixels."""
    background: Literal["ballast", "dark"] = "ballast"
    """Whether the lamp also lights the sleepers and ballast."""
    defects_per_m: Annotated[float, Meta(ge=0, le=1)] = 0.12
    """The share of a run's metres that have a defect."""

    def frames(self, seed: int) -> Iterator[Labelled]:
        head = min(min(self.width, self.height * 4 // 3) // 6, WIDEST_HEAD_PX)
        track = Track(seed, self.width, head, 105 if self.background == "ballast" else 5, self.defects_per_m)
        step_m = (1 - OVERLAP) * self.height / track.rows_per_m
        return (track.view(number * step_m, self.height) for number in itertools.count())

    def examples(self, seed: int) -> Iterator[Labelled]:
        rng = np.random.default_rng(seed)
        while True:
            head = int(min(self.width, self.height * 4 // 3) * rng.uniform(0.06, 0.2))
            view = rng.choice(("head", "dark", "ballast"), p=(0.5, 0.25, 0.25))
            left = 0 if view == "head" else int((self.width - head) * rng.uniform(0.3, 0.7))
            steel = Steel.any(rng, head)
            defects = rng.choice(4, p=(0.3, 0.3, 0.25, 0.15))
            wanted = choose_marks(rng, defects, rng.poisson(1), rng.random() < 0.2, ANY_DEFECT, ANY_DIRT)
            light = rng.uniform(60, 290)
            pixels, truths = marked_head(rng, steel, self.height, wanted, light, left)
            if view != "head":
                bed = track_bed(
                    rng, self.width, left + head // 2, head, int(self.height * rng.uniform(0.34, 0.7))
                )
                ambient = light * (rng.uniform(0.15, 0.45) if view == "ballast" else 0.03)
                surface, pixels = pixels, cv2.convertScaleAbs(bed[-self.height :], alpha=ambient)
                pixels[:, left : left + head] = surface
            yield Frame(pixels=pixels, full_scale=255), truths
