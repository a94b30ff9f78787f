"""One defect's sightings over several frames."""

import math

from msgspec import Struct

from inspectd.events import Finding, FrameRef
from inspectd.pipelines.rail.tracking.odometry import Odometry

BORDER = 0.485
"""A box that reaches this far from the frame's middle is taken to be cut by its border."""
ACROSS = 0.06
"""How far apart two sightings may lie across the head, in shares of its width."""


class Sight(Struct, frozen=True, array_like=True):
    """A box in shares of the upright head, in the frame whose middle is at `at_m`."""

    at_m: float
    left: float
    top: float
    right: float
    bottom: float

    @property
    def middle(self) -> float:
        return (self.top + self.bottom) / 2

    @property
    def whole(self) -> bool:
        return self.top > -BORDER and self.bottom < BORDER

    def extent(self, odometry: Odometry, slip_m: float = 0) -> tuple[float, float]:
        return odometry.extent(self.at_m + slip_m, self.top, self.bottom)

    def in_line_with(self, other: "Sight") -> bool:
        return max(self.left, other.left) - min(self.right, other.right) < ACROSS

    def shift_to(self, later: "Sight") -> float | None:
        """How far the view has moved, if `later` looks like this again or like its other half."""
        if not self.in_line_with(later):
            return None
        if self.whole and later.whole:
            sizes = [(s.right - s.left, s.bottom - s.top) for s in (self, later)]
            alike = all(max(pair) < 1.5 * min(pair) for pair in zip(*sizes, strict=True))
            return self.middle - later.middle if alike else None
        if self.bottom > BORDER and later.top < -BORDER:
            return 1
        return -1 if self.top < -BORDER and later.bottom > BORDER else None

    def merit(self, finding: Finding) -> float:
        """A whole defect near the middle is both the best picture and the surest place."""
        return 1 + finding.score - abs(self.middle) if self.whole else self.bottom - self.top - 1


class Trail(Struct, array_like=True):
    defect_id: str
    best: Sight
    ends: tuple[Sight, Sight]
    """The sightings that reach furthest each way."""
    last: Sight
    changed_s: float
    report: tuple[FrameRef, Finding] | None
    """The best sighting, until it has been reported."""
    slip_m: float = 0.0
    unseen: int = 0
    """Frames since the last sighting."""

    def extent(self, odometry: Odometry) -> tuple[float, float]:
        ends = [end for sight in self.ends for end in sight.extent(odometry)]
        return min(ends), max(ends)

    def distance_m(self, sight: Sight, odometry: Odometry) -> float:
        """Along the rail, from this defect to a new sighting. Negative where they overlap."""
        if not (sight.in_line_with(self.last) or sight.in_line_with(self.best)):
            return math.inf
        low, high = sight.extent(odometry)
        known = self.last.extent(odometry, self.slip_m), self.extent(odometry)
        return min(max(start - high, low - end) for start, end in known)

    def add(self, sight: Sight, ref: FrameRef, finding: Finding, odometry: Odometry, now_s: float) -> bool:
        """True if it is the best sighting so far, and is still to be reported."""
        low, high = self.extent(odometry)
        start, end = sight.extent(odometry)
        self.ends = sight if start < low else self.ends[0], sight if end > high else self.ends[1]
        if not self.best.whole and max(low - start, end - high) > 0.02 * abs(odometry.span_m):
            self.changed_s = now_s
        self.last, self.slip_m, self.unseen = sight, 0.0, 0
        if self.report is None or sight.merit(finding) <= self.best.merit(self.report[1]):
            return False
        self.best, self.report = sight, (ref, finding)
        return True
