"""The stretches of track that no frame has judged. Where frames overlap, a lost one may leave none."""

from collections.abc import Iterable

from msgspec import Struct

from inspectd.tracker import Unseen

Extent = tuple[float, float]

MEMORY_M = 100.0
"""A car that backs up this far is on track that it has just inspected. Beyond, it is on a new pass."""
LONGEST_M = 100.0
"""A stretch that goes on is reported in pieces of this length."""
BETWEEN = "between_frames"
NEAR_FRAMES = 2.5
"""Holes this many frame lengths apart, or steps of the car, are one stretch."""


class Hole(Struct, array_like=True):
    from_m: float
    to_m: float
    reason: str


class Stretches(Struct):
    passed: Extent | None = None
    holes: list[Hole] = []
    """Those in view, which the next frame may yet judge."""
    behind: Hole | None = None
    behind_missed_m: float = 0.0
    near_m: float = 0.0
    sliver_m: float = 0.0
    cause: str | None = None
    """What has gone wrong since the last frame that was judged."""

    def see(
        self, view: Extent, judged: Iterable[Extent], reason: str | None, sliver_m: float
    ) -> list[Unseen]:
        """Holes up to `sliver_m` long are within what is known of a frame's length, and are not reported."""
        low, high = self.passed or (view[0], view[0])
        self.near_m = NEAR_FRAMES * max(view[1] - view[0], view[1] - high, low - view[0])
        cause = self.cause or reason or BETWEEN
        self.holes += [Hole(view[0], low, cause), Hole(high, view[1], cause)]
        self.passed = max(min(low, view[0]), view[0] - MEMORY_M), min(max(high, view[1]), view[1] + MEMORY_M)
        self.cause, self.sliver_m = reason, sliver_m
        for start, end in judged:
            self.holes = [
                part
                for hole in self.holes
                for part in (
                    Hole(hole.from_m, min(hole.to_m, start), hole.reason),
                    Hole(max(hole.from_m, end), hole.to_m, hole.reason),
                )
                if part.to_m > part.from_m
            ]
        holes = _joined(self.holes)
        self.holes = [h for h in holes if _distance(h, view) <= 0 and h.to_m - h.from_m < LONGEST_M]
        done = [hole for hole in holes if hole not in self.holes]
        reports = [report for hole in done for report in self._leave(hole)]
        if self.behind and (
            _distance(self.behind, view) > self.near_m or self.behind.to_m - self.behind.from_m >= LONGEST_M
        ):
            reports += self._report()
        return reports

    def flush(self, *, at_end: bool) -> list[Unseen]:
        """Holes between frames come with every frame, so a pause between two does not report them."""
        due = [hole for hole in self.holes if at_end or hole.reason != BETWEEN]
        self.holes = [hole for hole in self.holes if hole not in due]
        reports = [report for hole in due for report in self._leave(hole)]
        return (
            reports + self._report() if at_end or (self.behind and self.behind.reason != BETWEEN) else reports
        )

    def _leave(self, hole: Hole) -> list[Unseen]:
        if hole.to_m - hole.from_m <= self.sliver_m:
            return []
        last = self.behind
        joins = (
            last and last.reason == hole.reason and _distance(last, (hole.from_m, hole.to_m)) <= self.near_m
        )
        reports = [] if joins else self._report()
        last = self.behind or hole
        self.behind = Hole(min(last.from_m, hole.from_m), max(last.to_m, hole.to_m), hole.reason)
        self.behind_missed_m += hole.to_m - hole.from_m
        return reports

    def _report(self) -> list[Unseen]:
        last, missed_m = self.behind, self.behind_missed_m
        self.behind, self.behind_missed_m = None, 0.0
        if last is None:
            return []
        coverage = max(1 - missed_m / (last.to_m - last.from_m), 0.0)
        return [Unseen(from_m=last.from_m, to_m=last.to_m, coverage=coverage, reason=last.reason)]


def _joined(holes: list[Hole]) -> list[Hole]:
    joined: list[Hole] = []
    for hole in sorted((hole for hole in holes if hole.to_m > hole.from_m), key=lambda hole: hole.from_m):
        if joined and hole.from_m <= joined[-1].to_m:
            joined[-1].to_m = max(joined[-1].to_m, hole.to_m)
        else:
            joined.append(hole)
    return joined


def _distance(hole: Hole, extent: Extent) -> float:
    return max(extent[0] - hole.to_m, hole.from_m - extent[1])
