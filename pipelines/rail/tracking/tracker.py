"""Joins the sightings of a defect, and reports it once it has left the view or stopped changing."""

from collections.abc import Callable, Sequence

import msgspec
from msgspec import Struct, field

from inspectd.events import Finding, FrameRef, Gap
from inspectd.frame import Frame
from inspectd.pipeline import Inspection
from inspectd.pipelines.rail.gauge import Gauge
from inspectd.pipelines.rail.tracking.grain import grain
from inspectd.pipelines.rail.tracking.odometry import LEAST_SHIFT, Move, Odometry
from inspectd.pipelines.rail.tracking.stretches import Stretches
from inspectd.pipelines.rail.tracking.trail import Sight, Trail
from inspectd.tracker import Sighting, Tracker, Unseen

SETTLE_S = 0.75
NEAR_M = 0.02
"""Sightings this close along the rail are one defect. More is allowed for what the scale may be off."""
MEMORY_M, MEMORY = 100.0, 64
"""A car that backs up meets the defects that it has just reported."""
UNSURVEYED_MEMORY_FRAMES = 25


class Run(Struct):
    version: int = 1
    acquisition: int | None = None
    odometry: Odometry = field(default_factory=Odometry)
    stretches: Stretches = field(default_factory=Stretches)
    trails: list[Trail] = []


class RailTracker(Tracker):
    """`downwards` is whether chainage rises down the upright rail, until the frames show otherwise."""

    def __init__(
        self, state: bytes | None, gauge: Callable[[Inspection], Gauge | None], downwards: bool
    ) -> None:
        self._run = msgspec.msgpack.decode(state, type=Run) if state else Run()
        self._gauge, self._sign = gauge, 1 if downwards else -1
        self._views: dict[str, tuple[Frame, Inspection]] = {}

    def see(self, ref: FrameRef, frame: Frame, inspection: Inspection) -> Sequence[Sighting | Unseen]:
        reports = self._begin_run(ref, frame.chainage_m)
        run, gauge = self._run, self._gauge(inspection)
        odometry, strip = run.odometry, inspection.images.get("strip")
        nominal_m = gauge.length_m * self._sign if gauge else None
        move = odometry.advance(frame.chainage_m, grain(strip()) if strip else None, nominal_m)
        assert odometry.at_m is not None
        view = odometry.extent(odometry.at_m, -0.5, 0.5)
        now_s = frame.captured if frame.media_s is None else frame.media_s
        for trail in run.trails:
            trail.slip_m, trail.unseen = trail.slip_m + move.slip_m, trail.unseen + 1
        if gauge:
            self._join(ref, frame, inspection, gauge, move, now_s)

        for trail in run.trails:
            low, high = trail.last.extent(odometry, trail.slip_m)
            gone = trail.unseen > 0 and (high < view[0] or low > view[1])
            is_final = trail.best.whole and not move.overlaps and move.step_m != 0
            if trail.report and (gone or is_final or abs(now_s - trail.changed_s) > SETTLE_S):
                reports.append(self._report(trail))
        self._forget(odometry.at_m)
        if odometry.surveyed:
            reports += self._survey(inspection, gauge)
        return reports

    def miss(self, gap: Gap) -> Sequence[Sighting | Unseen]:
        self._run.stretches.cause = gap.reason
        if not self._run.odometry.surveyed:
            self._run.odometry.at_m = (
                self._run.odometry.at_m or 0
            ) + gap.frame.count * self._run.odometry.span_m
        return ()

    def flush(self) -> list[Sighting | Unseen]:
        return [*(self._report(t) for t in self._run.trails if t.report), *self._run.stretches.flush()]

    def state(self) -> bytes:
        return msgspec.msgpack.encode(self._run)

    def _begin_run(self, ref: FrameRef, chainage_m: float | None) -> list[Sighting | Unseen]:
        """A source that is opened anew goes on with the run only if it is still near where it was."""
        run, odometry, reports = self._run, self._run.odometry, []
        reopened, surveyed = run.acquisition != ref.acquisition, chainage_m is not None
        if reopened and surveyed and odometry.surveyed and run.stretches.passed:
            # Ahead of where it was lies a stretch that it missed. Far back in what it has passed, a new run.
            low, high = run.stretches.passed
            assert chainage_m is not None and odometry.at_m is not None
            jump_m = abs(chainage_m - odometry.at_m)
            run.stretches.cause = "station_down"
            anew = jump_m > 3 * abs(odometry.span_m) and (
                low <= chainage_m <= high or jump_m > 100 * MEMORY_M
            )
        else:
            anew = surveyed != odometry.surveyed
        if anew:
            reports = self.flush()
            run = self._run = Run(odometry=Odometry(surveyed=surveyed))
        run.acquisition = ref.acquisition
        return reports

    def _join(
        self, ref: FrameRef, frame: Frame, inspection: Inspection, gauge: Gauge, move: Move, now_s: float
    ) -> None:
        odometry, known = self._run.odometry, list(self._run.trails)
        assert odometry.at_m is not None
        sights = [
            (n, finding, Sight(odometry.at_m, *gauge.shares(finding.box)))
            for n, finding in enumerate(inspection.findings)
            if finding.fails
        ]
        if not odometry.lessons and (odometry.surveyed or not move.overlaps):
            self._learn_from_defects([sight for *_, sight in sights], move.step_m)
        doubt = 0.03 if odometry.lessons else 0.1
        pairs = sorted(
            (trail.distance_m(sight, odometry), n, index)
            for n, _, sight in sights
            for index, trail in enumerate(known)
        )
        chosen: dict[int, int] = {}
        for distance_m, n, index in pairs:
            near_m = NEAR_M + doubt * min(abs(odometry.at_m - known[index].last.at_m), abs(odometry.span_m))
            # A second box on one defect is a piece of it only if they overlap. Otherwise it is a neighbour.
            if distance_m < (0 if index in chosen.values() else near_m):
                chosen.setdefault(n, index)
        for n, finding, sight in sights:
            if n in chosen:
                trail = known[chosen[n]]
                if not trail.add(sight, ref, finding, odometry, now_s):
                    continue
            else:
                trail = Trail(
                    f"{ref.acquisition}-{ref.id}-{n}", sight, (sight, sight), sight, now_s, (ref, finding)
                )
                self._run.trails.append(trail)
            self._views[trail.defect_id] = frame, inspection

    def _learn_from_defects(self, sights: Sequence[Sight], step_m: float) -> None:
        """Where the steel shows no grain or frames do not overlap, a defect seen twice tells the scale."""
        odometry = self._run.odometry
        for before in (trail.last for trail in self._run.trails if trail.unseen == 1):
            for sight in sights:
                moved = before.shift_to(sight)
                if moved is None or abs(moved) < LEAST_SHIFT or (sight.whole and not odometry.surveyed):
                    continue
                # A line-scan frame is often squeezed along the rail, so it shows more than it seems to.
                if 0.8 < abs(step_m / moved / odometry.span_m) < (1.25 if sight.whole else 5):
                    odometry.learn(step_m / moved)
                    return

    def _report(self, trail: Trail) -> Sighting:
        assert trail.report
        (ref, finding), trail.report = trail.report, None
        odometry = self._run.odometry
        low, high = trail.best.extent(odometry) if trail.best.whole else trail.extent(odometry)
        measures = dict(finding.measures)
        if isinstance(length_mm := measures.get("length_mm"), float):
            start, end = trail.best.extent(odometry)
            measures["length_mm"] = round(length_mm * (high - low) / (end - start), 1)
        if odometry.surveyed:
            measures = {"chainage_m": round((low + high) / 2, 3), **measures}
        placed: Finding = msgspec.structs.replace(finding, measures=measures)
        view = self._views.pop(trail.defect_id, None)
        return Sighting(defect_id=trail.defect_id, ref=ref, finding=placed, view=view)

    def _forget(self, at_m: float) -> None:
        run = self._run
        recent = run.trails[-MEMORY:]
        run.trails = [
            trail
            for trail in run.trails
            if trail.report
            or trail.unseen == 0
            or (
                trail in recent and abs(trail.last.at_m - at_m) < MEMORY_M
                if run.odometry.surveyed
                else trail.unseen < UNSURVEYED_MEMORY_FRAMES
                and abs(trail.last.at_m - at_m) < abs(run.odometry.span_m)
            )
        ]

    def _survey(self, inspection: Inspection, gauge: Gauge | None) -> list[Unseen]:
        odometry, judged = self._run.odometry, []
        assert odometry.at_m is not None
        if gauge and inspection.coverage:
            spans = sorted(gauge.shares(box)[1::2] for box in inspection.unjudged)
            edges = [-0.5, *(edge for span in spans for edge in span), 0.5]
            parts = zip(edges[::2], edges[1::2], strict=True)
            judged = [odometry.extent(odometry.at_m, top, bottom) for top, bottom in parts if bottom > top]
        sliver_m = abs(odometry.span_m) * (0.02 if odometry.lessons else 0.1)
        view = odometry.extent(odometry.at_m, -0.5, 0.5)
        return self._run.stretches.see(view, judged, inspection.reason, sliver_m)
