"""One endless rail, which a car's camera can look at anywhere and as often as it likes."""

import functools
import math
from typing import NamedTuple

import cv2
import numpy as np

from inspectd.dataset import Truth
from inspectd.drivers.simulator.rail.bed import track_bed
from inspectd.drivers.simulator.rail.steel import Steel
from inspectd.drivers.simulator.rail.surface import choose_marks, marked_head
from inspectd.drivers.simulator.scene import Labelled
from inspectd.frame import Frame, Pixels

HEAD_WIDTH_M = 0.072
SLEEPER_PITCH_M = 0.6
RAIL_LENGTH_M = 25
FIRST_DEFECT_M = 1
"""This metre always has a defect, so that a demonstration soon shows one."""


class Metre(NamedTuple):
    pixels: Pixels
    marks: list[Truth]


class Track:
    """Chainage rises down the picture, and pixels are square."""

    def __init__(self, seed: int, width: int, head: int, light: float, defects_per_m: float) -> None:
        self.rows_per_m = round(head / HEAD_WIDTH_M)
        rng = np.random.default_rng(seed)
        self._seed, self._defects_per_m = seed, defects_per_m
        self._steel, self._left = Steel.typical(rng, head), (width - head) // 2
        bed = track_bed(rng, width, width // 2, head, round(SLEEPER_PITCH_M * self.rows_per_m))
        self._bed = cv2.convertScaleAbs(bed, alpha=light)
        self.metre = functools.lru_cache(8)(self._metre)

    def view(self, chainage_m: float, height: int) -> Labelled:
        """The frame whose middle is at `chainage_m`, with the marks that it shows in whole or in part."""
        top = round(chainage_m * self.rows_per_m) - height // 2
        pixels = self._bed.take(np.arange(top, top + height), axis=0, mode="wrap")
        truths = []
        for number in range(top // self.rows_per_m, math.ceil((top + height) / self.rows_per_m)):
            head, marks = self.metre(number)
            start = number * self.rows_per_m - top
            rows = head[max(-start, 0) : height - start]
            pixels[max(start, 0) :][: len(rows), self._left : self._left + head.shape[1]] = rows
            for label, (x, y, across, along) in ((mark.label, mark.box) for mark in marks):
                first, last = max(start + y, 0), min(start + y + along, height)
                if last > first:
                    truths.append(Truth(label, (x, first, across, last - first)))
        return Frame(pixels=pixels, full_scale=255, chainage_m=chainage_m), truths

    def _metre(self, number: int) -> Metre:
        rng = np.random.default_rng([self._seed, number % 2**32])
        is_defective = rng.random() < self._defects_per_m or (
            number == FIRST_DEFECT_M and self._defects_per_m > 0
        )
        wanted = choose_marks(
            rng, is_defective, rng.random() < 0.1, number % RAIL_LENGTH_M == RAIL_LENGTH_M // 2
        )
        return Metre(*marked_head(rng, self._steel, self.rows_per_m, wanted, 190, self._left))
