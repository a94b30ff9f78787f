"""Follows a run from chunk to chunk: each defect once, the last girth weld, and what was not seen."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
from msgspec import Struct

from inspectd.events import Finding, FrameRef, Gap
from inspectd.frame import Frame
from inspectd.pipeline import Inspection
from inspectd.pipelines.inference.detector import Corners
from inspectd.pipelines.mfl.feature import same_place
from inspectd.pipelines.mfl.labels import GIRTH_WELD
from inspectd.tracker import Sighting, Tracker, Unseen

LONGEST_M = 100.0
"""A stretch that goes on is reported in pieces of this length."""
MEMORY_PX = 512
"""A defect that ends this far behind cannot be seen again."""


class Stretch(NamedTuple):
    from_m: float
    to_m: float
    coverage: float


class Trace(NamedTuple):
    """What a chunk's inspection tells the tracker. With no distances, it has only its blackouts."""

    blackouts_px: Sequence[float] = ()
    """Where in the run each stretch starts that could have hidden a girth weld."""
    from_m: float | None = None
    to_m: float | None = None
    thin: Sequence[Stretch] = ()
    """Where less than `min_coverage` was judged."""


class Run(Struct):
    end_px: int = 0
    end_m: float | None = None
    weld_px: float | None = None
    weld_m: float | None = None
    recent: list[Corners] = []
    """The defects near the end of what was seen, in pixels along the run and hours round it."""
    unseen: Unseen | None = None
    """It may go on in the next chunk."""
    cause: str | None = None
    """The reason of the gap since the last chunk."""


class RunTracker(Tracker):
    """A chunk sees a defect on its border whole, in its overlap, so the first to see it reports it."""

    def __init__(self, state: bytes | None) -> None:
        try:
            self._run = msgspec.msgpack.decode(state or b"", type=Run)
        except msgspec.DecodeError:  # There is none, or it is another pipeline's.
            self._run = Run()

    def see(self, ref: FrameRef, frame: Frame, inspection: Inspection) -> Sequence[Sighting | Unseen]:
        origin = frame.chunk.origin if frame.chunk else 0
        reports: list[Sighting | Unseen] = []
        if not origin or origin < self._run.end_px:
            reports += self.flush()
            self._run = Run()
        run = self._run
        trace = msgspec.msgpack.decode(inspection.trace, type=Trace) if inspection.trace else Trace()
        if origin > run.end_px:
            run.weld_px = run.weld_m = None  # A later weld may have been lost.
            if trace.from_m is not None and run.end_m is not None:
                reports += self._leave(Stretch(run.end_m, trace.from_m, 0), run.cause or "lost")
        earlier, blackouts = list(run.recent), list(trace.blackouts_px)
        for n, finding in enumerate(sorted(inspection.findings, key=lambda f: _number(f, "along_px"))):
            while blackouts and blackouts[0] < _number(finding, "along_px"):
                run.weld_px = run.weld_m = None
                del blackouts[0]
            if finding.label == GIRTH_WELD:
                run.weld_px = _number(finding, "along_px")
                run.weld_m = _number(finding, "chainage_m") if trace.to_m is not None else None
            elif finding.fails and not any(same_place(place(finding), other, 12) for other in earlier):
                run.recent.append(place(finding))
                name, view = f"{ref.acquisition}-{ref.id}-{n}", (frame, inspection)
                reports.append(Sighting(defect_id=name, ref=ref, finding=self._located(finding), view=view))
        for stretch in trace.thin:
            reports += self._leave(stretch, inspection.reason or "low_coverage")
        if not (trace.thin and trace.thin[-1].to_m == trace.to_m):
            reports += self.flush()
        if blackouts:
            run.weld_px = run.weld_m = None
        run.end_px, run.end_m, run.cause = origin + frame.pixels.shape[1], trace.to_m, None
        run.recent = [corners for corners in run.recent if corners[2] > run.end_px - MEMORY_PX]
        return reports

    def miss(self, gap: Gap) -> Sequence[Unseen]:
        self._run.cause = gap.reason
        return ()

    def flush(self) -> list[Unseen]:
        unseen, self._run.unseen = self._run.unseen, None
        return [unseen] if unseen else []

    def state(self) -> bytes:
        return msgspec.msgpack.encode(self._run)

    def _located(self, finding: Finding) -> Finding:
        run, measures = self._run, dict(finding.measures)
        if run.weld_px is not None:
            measures["from_girth_weld_px"] = round(_number(finding, "along_px") - run.weld_px, 1)
        if run.weld_m is not None and "chainage_m" in measures:
            measures["from_girth_weld_m"] = round(abs(_number(finding, "chainage_m") - run.weld_m), 3)
        return msgspec.structs.replace(finding, measures=measures)

    def _leave(self, stretch: Stretch, reason: str) -> list[Unseen]:
        """Add a stretch to the open one if it goes on from it, and return what is now complete."""
        (low, high), coverage, last = sorted(stretch[:2]), stretch.coverage, self._run.unseen
        touches = last and max(low - last.to_m, last.from_m - high) < 0.05 and last.reason == reason
        if last and touches and last.to_m - last.from_m < LONGEST_M:
            before, now = last.to_m - last.from_m, high - low
            coverage = (last.coverage * before + coverage * now) / (before + now or 1)
            low, high, self._run.unseen = min(low, last.from_m), max(high, last.to_m), None
        reports = self.flush()
        self._run.unseen = Unseen(from_m=low, to_m=high, coverage=coverage, reason=reason)
        return reports


def place(finding: Finding) -> Corners:
    """In pixels along the run, and hours round it."""
    along, length = _number(finding, "along_px"), _number(finding, "length_px") + 2
    clock, width = _number(finding, "clock_h"), _number(finding, "width_deg") / 30
    return along - length / 2, clock - width / 2, along + length / 2, clock + width / 2


def _number(finding: Finding, key: str) -> float:
    return float(finding.measures.get(key) or 0)
