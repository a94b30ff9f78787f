"""Joins the sightings of a defect, and reports it once it has left the view or stopped changing."""

import math
from collections.abc import Callable, Sequence

import msgspec
from msgspec import Struct, field

from inspectd.events import FrameRef, Gap
from inspectd.frame import Frame
from inspectd.pipeline import Inspection
from inspectd.pipelines.rail.gauge import Gauge
from inspectd.pipelines.rail.tracking.odometry import Move, Odometry
from inspectd.pipelines.rail.tracking.stretches import MEMORY_M, Stretches
from inspectd.pipelines.rail.tracking.trail import Sight, Trail
from inspectd.tracker import Sighting, Tracker, Unseen

SETTLE_S = 0.75
UNTIMED_FPS = 25
NEAR_M = 0.02
"""Sightings this close along the rail are one defect. More is allowed for what the scale may be off."""
MEMORY = 64
"""A car that backs up meets the defects that it has just reported."""
UNSURVEYED_FRAMES = 25
LONGEST_OUTAGE_M = 10_000.0


class Run(Struct):
    """The state that is committed with each frame. Fields may be added, but not changed."""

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
        odometry = run.odometry
        boxes = {n: gauge.shares(f.box) for n, f in enumerate(inspection.findings) if f.fails and gauge}
        shifts = [
            shift
            for sight in (Sight(0, *box) for box in boxes.values())
            for trail in run.trails
            if trail.unseen == 0 and (shift := trail.last.shift_to(sight)) is not None
        ]
        nominal_m = gauge.length_m * self._sign if gauge else None
        still = any(abs(shift) < 0.005 for shift in shifts)
        move = odometry.advance(frame.chainage_m, inspection.trace, nominal_m, still)
        assert odometry.at_m is not None
        if odometry.surveyed and move.overlaps and not odometry.lessons:
            self._vote(shifts, move.step_m / odometry.span_m)

        now_s = _seconds(ref, frame)
        for trail in run.trails:
            trail.slip_m, trail.unseen = trail.slip_m + move.slip_m, trail.unseen + 1
        sights = {n: Sight(odometry.at_m, *box) for n, box in boxes.items()}
        known = self._recognise(sights, move)
        old = len(run.trails)
        for n, sight in sights.items():
            finding = inspection.findings[n]
            trail_of = known.get(n) or next((t for t in run.trails[old:] if t.best.overlaps(sight)), None)
            if trail_of is None:
                name = f"{ref.acquisition}-{ref.id}-{n}"
                run.trails.append(Trail(name, sight, ref, finding, (sight, sight), sight, now_s))
                self._views[name] = frame, inspection
            elif trail_of.add(sight, ref, finding, odometry, now_s):
                self._views[trail_of.defect_id] = frame, inspection

        reports += [self._report(trail) for trail in run.trails if self._is_due(trail, move, now_s)]
        self._forget(odometry.at_m)
        return [*reports, *self._survey(inspection, gauge)] if odometry.surveyed else reports

    def miss(self, gap: Gap) -> Sequence[Sighting | Unseen]:
        odometry = self._run.odometry
        self._run.stretches.cause = gap.reason
        if not odometry.surveyed:
            odometry.at_m = (odometry.at_m or 0) + gap.frame.count * abs(odometry.span_m)
        return ()

    def flush(self) -> list[Sighting | Unseen]:
        defects = [self._report(trail) for trail in self._run.trails if trail.reported_m is None]
        return [*defects, *self._run.stretches.flush(at_end=False)]

    def finish(self) -> list[Sighting | Unseen]:
        return [*self.flush(), *self._run.stretches.flush(at_end=True)]

    def state(self) -> bytes:
        return msgspec.msgpack.encode(self._run)

    def _begin_run(self, ref: FrameRef, chainage_m: float | None) -> list[Sighting | Unseen]:
        """A source that is opened anew goes on with the run if it is where it was, or further on."""
        run, odometry = self._run, self._run.odometry
        anew = (chainage_m is not None) != odometry.surveyed
        if not anew and run.acquisition != ref.acquisition and chainage_m is not None:
            jump_m = chainage_m - (odometry.at_m or 0)
            went_on = jump_m * odometry.heading_m > 0 and abs(jump_m) < LONGEST_OUTAGE_M
            anew = not went_on and abs(jump_m) > 3 * abs(odometry.span_m)
            run.stretches.cause = "station_down"
        reports = self.finish() if anew else []
        if anew:
            self._run = Run(odometry=Odometry(surveyed=chainage_m is not None))
        self._run.acquisition = ref.acquisition
        return reports

    def _vote(self, shifts: Sequence[float], expected: float) -> None:
        """On steel without grain, a defect that is seen again shows which way up the camera is."""
        near = [
            any(abs(shift - way) < 0.2 * abs(way) + 0.01 for shift in shifts) for way in (expected, -expected)
        ]
        if near[0] != near[1]:
            self._run.odometry.vote(agrees=near[0])

    def _recognise(self, sights: dict[int, Sight], move: Move) -> dict[int, Trail]:
        """In doubt they are two defects, since an event too many costs less than one too few."""
        odometry, trails = self._run.odometry, self._run.trails
        pairs = [
            (trail.distance_m(sight, odometry), n, index)
            for n, sight in sights.items()
            for index, trail in enumerate(trails)
        ]
        known: dict[int, Trail] = {}
        for distance_m, n, index in sorted(pairs):
            sight, trail = sights[n], trails[index]
            if any(trail is other for other in known.values()):
                near_m = 0.0  # A second box is a piece of it only if they overlap.
            elif move.overlaps or not (sight.whole or trail.last.whole):
                travel_m = min(abs(sight.at_m - trail.last.at_m), abs(odometry.span_m))
                near_m = NEAR_M + self._doubt * travel_m
            else:
                near_m = 0.0
            if distance_m < near_m:
                known.setdefault(n, trail)
        return known

    @property
    def _doubt(self) -> float:
        """The share by which a frame's length may be off."""
        return 0.03 if self._run.odometry.lessons else 0.1

    def _is_due(self, trail: Trail, move: Move, now_s: float) -> bool:
        if trail.reported_m is not None:
            return False
        odometry = self._run.odometry
        low, high = trail.last.extent(odometry, trail.slip_m)
        start, end = odometry.extent(odometry.at_m or 0, -0.5, 0.5)
        gone = trail.unseen > 0 and (high < start or low > end)
        seen_once = trail.last.whole and move.step_m != 0 and not move.overlaps
        return gone or seen_once or abs(now_s - trail.changed_s) > SETTLE_S

    def _report(self, trail: Trail) -> Sighting:
        odometry, measures = self._run.odometry, dict(trail.finding.measures)
        low, high = trail.extent(odometry)
        trail.reported_m = high - low
        if isinstance(length_mm := measures.get("length_mm"), float):
            measures["length_mm"] = round(
                length_mm * (high - low) / abs(trail.best.length * odometry.span_m), 1
            )
        if odometry.surveyed:
            measures = {"chainage_m": round((low + high) / 2, 3), **measures}
        placed = msgspec.structs.replace(trail.finding, measures=measures)
        trail.finding = msgspec.structs.replace(placed, measures={})  # It travels with every frame.
        view = self._views.pop(trail.defect_id, None)
        return Sighting(defect_id=trail.defect_id, ref=trail.ref, finding=placed, view=view)

    def _forget(self, at_m: float) -> None:
        """Without chainage, a place is known only while it is in view."""
        run, odometry = self._run, self._run.odometry
        reach_m, frames = (
            (MEMORY_M, math.inf) if odometry.surveyed else (abs(odometry.span_m), UNSURVEYED_FRAMES)
        )
        run.trails = [
            trail
            for age, trail in zip(range(len(run.trails), 0, -1), run.trails, strict=True)
            if trail.reported_m is None
            or trail.unseen == 0
            or (age <= MEMORY and trail.unseen < frames and abs(trail.last.at_m - at_m) < reach_m)
        ]

    def _survey(self, inspection: Inspection, gauge: Gauge | None) -> list[Unseen]:
        odometry, judged = self._run.odometry, []
        assert odometry.at_m is not None
        if gauge and inspection.coverage:
            spans = sorted(gauge.shares(box)[1::2] for box in inspection.unjudged)
            edges = [-0.5, *(edge for span in spans for edge in span), 0.5]
            parts = zip(edges[::2], edges[1::2], strict=True)
            judged = [odometry.extent(odometry.at_m, top, bottom) for top, bottom in parts if bottom > top]
        sliver_m = abs(odometry.span_m) * self._doubt
        view = odometry.extent(odometry.at_m, -0.5, 0.5)
        return self._run.stretches.see(view, judged, inspection.reason, sliver_m)


def _seconds(ref: FrameRef, frame: Frame) -> float:
    """Images without times go by their count, so that what is reported does not depend on who reads them."""
    if frame.media_s is not None:
        return frame.media_s
    return ref.id / UNTIMED_FPS if frame.source else frame.captured
