"""Where each frame lies, and which way up and how long it is."""

import math
import statistics
from typing import NamedTuple

from msgspec import Struct

from inspectd.pipelines.rail.tracking.grain import shift

LESSONS = 15
LEAST_SHIFT = 0.1
"""In frame lengths. A shorter move tells the scale too roughly."""
SURELY_OVERLAPS = 0.85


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
    heading_m: float = 0.0
    """The last step that was not zero."""
    lessons: list[float] = []
    """Spans that the grain has shown."""
    votes: int = 0
    """On steel without grain: how many more defects were seen to move as the settings say, than against."""
    grain: bytes | None = None
    anchor: tuple[float, bytes] | None = None
    """The chainage and grain from which the next lesson is measured, however slowly the car moves."""

    def advance(
        self, chainage_m: float | None, grain: bytes | None, nominal_m: float | None, still: bool
    ) -> Move:
        """`nominal_m` is the span by the settings and the head's width. `still`: a defect has not moved."""
        if nominal_m and not self.lessons:
            length_m = 0.8 * abs(self.span_m) + 0.2 * abs(nominal_m) if self.span_m else abs(nominal_m)
            self.span_m = math.copysign(length_m, -nominal_m if self.votes < 0 else nominal_m)
        moved = shift(self.grain, grain) if self.grain and grain else None
        before, previous, self.grain = self.at_m, self.grain, grain
        if chainage_m is None:
            moved = 0 if moved is None and still else moved
            # Frames that do not overlap are taken to follow on, as a line-scan camera's do.
            step_m = abs(self.span_m) if moved is None else self.span_m * moved
            self.at_m = (before or 0) + step_m
            return Move(step_m, 0, moved is not None)
        self.at_m, step_m = chainage_m, 0 if before is None else chainage_m - before
        self.heading_m = step_m or self.heading_m
        if grain and nominal_m:
            self._learn(chainage_m, grain, nominal_m, previous, moved)
        # A sensor's own pattern, or a video codec's, stands still however the rail moves.
        if moved is None or (moved == 0 and abs(step_m) > LEAST_SHIFT * abs(self.span_m)):
            return Move(step_m, 0, abs(step_m) < SURELY_OVERLAPS * abs(self.span_m))
        return Move(step_m, step_m - moved * self.span_m, True)

    def vote(self, agrees: bool) -> None:
        was_against = self.votes < 0
        self.votes = max(-LESSONS, min(self.votes + (1 if agrees != was_against else -1), LESSONS))
        self.span_m *= 1 if was_against == (self.votes < 0) else -1

    def extent(self, at_m: float, top: float, bottom: float) -> tuple[float, float]:
        ends = at_m + top * self.span_m, at_m + bottom * self.span_m
        return min(ends), max(ends)

    def _learn(
        self, chainage_m: float, grain: bytes, nominal_m: float, previous: bytes | None, moved: float | None
    ) -> None:
        """`moved` is the shift since the `previous` grain, which at speed is also the anchor's."""
        if self.anchor:
            step_m = chainage_m - self.anchor[0]
            if abs(step_m) < 1.5 * LEAST_SHIFT * abs(self.span_m):
                return
            moved = (moved if self.anchor[1] == previous else shift(self.anchor[1], grain)) or 0
            if abs(moved) >= LEAST_SHIFT / 3 and 0.2 < abs(step_m / moved / nominal_m) < 5:
                self.lessons = [*self.lessons[1 - LESSONS :], step_m / moved]
                length_m = statistics.median(map(abs, self.lessons))
                self.span_m = math.copysign(length_m, statistics.median_high(self.lessons))
        self.anchor = chainage_m, grain
