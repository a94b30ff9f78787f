"""Where each frame lies, and which way up and how long it is."""

import math
import statistics
from typing import NamedTuple

from msgspec import Struct

from inspectd.pipelines.rail.tracking.grain import shift

LESSONS = 15
LEAST_SHIFT = 0.1
"""In frame lengths. A shorter move tells the scale too roughly."""


class Move(NamedTuple):
    step_m: float
    slip_m: float
    """How much of the step the rail was not seen to make."""
    overlaps: bool


class Odometry(Struct):
    """A point `y` frame lengths below the frame's middle lies at `at_m + y * span_m`.

    Which way chainage rises in the picture depends on how the camera is mounted, so it is learnt from
    the way that the rail moves. Without chainage, the rail's own movement is added up instead.
    """

    at_m: float | None = None
    surveyed: bool = False
    """Whether `at_m` is a chainage."""
    span_m: float = 0.0
    lessons: list[float] = []
    grain: bytes | None = None

    def advance(self, chainage_m: float | None, grain: bytes | None, nominal_m: float | None) -> Move:
        """`nominal_m` is the span that the settings and the head's width suggest."""
        if nominal_m and not self.lessons:
            self.span_m = 0.8 * self.span_m + 0.2 * nominal_m if self.span_m else nominal_m
        moved = shift(self.grain, grain) if self.grain and grain else None
        before, self.grain = self.at_m, grain
        if chainage_m is None:
            # Frames that do not overlap are taken to follow on, as a line-scan camera's do.
            step_m = self.span_m * (1 if moved is None else moved)
            self.at_m = (before or 0) + step_m
            return Move(step_m, 0, moved is not None)
        self.at_m, step_m = chainage_m, 0 if before is None else chainage_m - before
        # A sensor's own pattern, or a video codec's, stands still however the rail moves.
        if moved is None or not self.span_m or (moved == 0 and abs(step_m / self.span_m) > LEAST_SHIFT):
            return Move(step_m, 0, abs(step_m) < abs(self.span_m))
        if abs(moved) >= LEAST_SHIFT and nominal_m and 0.2 < abs(step_m / moved / nominal_m) < 5:
            self.learn(step_m / moved)
        return Move(step_m, step_m - moved * self.span_m, True)

    def learn(self, span_m: float) -> None:
        self.lessons = [*self.lessons[1 - LESSONS :], span_m]
        sign = statistics.median_high(self.lessons)
        self.span_m = math.copysign(statistics.median(map(abs, self.lessons)), sign)

    def extent(self, at_m: float, top: float, bottom: float) -> tuple[float, float]:
        ends = at_m + top * self.span_m, at_m + bottom * self.span_m
        return min(ends), max(ends)
