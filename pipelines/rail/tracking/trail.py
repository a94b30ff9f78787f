"""One defect's sightings over several frames."""

import math

from msgspec import Struct

from inspectd.events import Finding, FrameRef
from inspectd.pipelines.rail.tracking.odometry import Odometry

BORDER = 0.485
"""A box that reaches this far from the frame's middle is taken to be cut by its border."""
ACROSS = 0.06
"""How far apart two sightings may lie across the head, in shares of its width."""
SPREAD = 0.1
"""How far the sightings of one small defect may scatter, in frame lengths."""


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
    def length(self) -> float:
        return self.bottom - self.top

    @property
    def whole(self) -> bool:
        return self.top > -BORDER and self.bottom < BORDER

    @property
    def located(self) -> bool:
        """A classifier's box is all of the rail in view."""
        return min(self.length, self.right - self.left) < 2 * BORDER

    def extent(self, odometry: Odometry, slip_m: float = 0) -> tuple[float, float]:
        return odometry.extent(self.at_m + slip_m, self.top, self.bottom)

    def in_line_with(self, other: "Sight") -> bool:
        return max(self.left, other.left) - min(self.right, other.right) < ACROSS

    def overlaps(self, other: "Sight") -> bool:
        """For two boxes of one frame."""
        across = max(self.left, other.left) < min(self.right, other.right)
        return across and max(self.top, other.top) < min(self.bottom, other.bottom)

    def shift_to(self, later: "Sight") -> float | None:
        """How far the view has moved down, if `later` is this again. A cut one goes by its free end."""
        if not self.in_line_with(later):
            return None
        if self.whole and later.whole:
            alike = max(self.length, later.length) < 1.5 * min(self.length, later.length)
            return self.middle - later.middle if alike else None
        if min(self.top, later.top) > -BORDER:
            return self.top - later.top
        return self.bottom - later.bottom if max(self.bottom, later.bottom) < BORDER else None


class Trail(Struct, array_like=True):
    defect_id: str
    best: Sight
    ref: FrameRef
    finding: Finding
    ends: tuple[Sight, Sight]
    """The sightings that reach furthest each way."""
    last: Sight
    changed_s: float
    reported_m: float | None = None
    """Its length as it was reported, or None while a report is due."""
    slip_m: float = 0.0
    unseen: int = 0
    """Frames since the last sighting."""

    def reach(self, odometry: Odometry) -> tuple[float, float]:
        ends = [end for sight in self.ends for end in sight.extent(odometry)]
        return min(ends), max(ends)

    def extent(self, odometry: Odometry) -> tuple[float, float]:
        """That of the best sighting, unless it shows only a piece."""
        low, high = self.reach(odometry)
        is_all = self.best.whole and high - low < (self.best.length + SPREAD) * abs(odometry.span_m)
        is_all |= all(end.whole for end in self.ends)
        return self.best.extent(odometry) if is_all or not self.best.located else (low, high)

    def distance_m(self, sight: Sight, odometry: Odometry) -> float:
        """Along the rail, from this defect to a new sighting. Negative where they overlap."""
        if not sight.located:
            return -1 if abs(sight.at_m - self.best.at_m) < abs(odometry.span_m) / 2 else math.inf
        if not (sight.in_line_with(self.last) or sight.in_line_with(self.best)):
            return math.inf
        low, high = sight.extent(odometry)
        known = self.last.extent(odometry, self.slip_m), self.reach(odometry)
        return min(max(start - high, low - end) for start, end in known)

    def add(self, sight: Sight, ref: FrameRef, finding: Finding, odometry: Odometry, now_s: float) -> bool:
        """True if it becomes the sighting to report."""
        (low, high), (start, end) = self.reach(odometry), sight.extent(odometry)
        self.ends = sight if start < low else self.ends[0], sight if end > high else self.ends[1]
        if not sight.whole and max(low - start, end - high) > 0.02 * abs(odometry.span_m):
            self.changed_s = now_s
        self.last, self.slip_m, self.unseen = sight, 0.0, 0
        if self.reported_m is None:
            is_best = self._is_better(sight, finding)
        else:  # It was reported while the car stood, with more of it beyond the border.
            low, high = self.reach(odometry)
            longer = high - low > self.reported_m + SPREAD * abs(odometry.span_m)
            is_best = longer and sight.located and not self.best.whole
        if is_best:
            self.best, self.ref, self.finding, self.reported_m = sight, ref, finding, None
        return is_best

    def _is_better(self, sight: Sight, finding: Finding) -> bool:
        """A whole defect near the middle is both the best picture and the surest place."""
        best = self.best
        if sight.whole and best.whole:
            return finding.score - abs(sight.middle) > self.finding.score - abs(best.middle)
        return sight.length * (1 + sight.whole) > best.length * (1 + best.whole)
