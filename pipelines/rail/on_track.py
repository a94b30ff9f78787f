"""What every rail method gains from knowing where the head is: millimetres, and a place on the track."""

from dataclasses import replace

from msgspec import structs

from inspectd.frame import Frame
from inspectd.pipeline import Inspection, Pipeline
from inspectd.pipelines.rail.gauge import Gauge
from inspectd.pipelines.rail.tracking import RailTracker
from inspectd.tracker import Tracker


class OnTrack(Pipeline):
    def __init__(
        self, method: Pipeline, head_width_mm: float, frame_length_m: float | None, downwards: bool
    ) -> None:
        self.model, self.provider, self.fallback = method.model, method.provider, method.fallback
        self._method, self._downwards = method, downwards
        self._scale = head_width_mm, frame_length_m

    def inspect(self, frame: Frame) -> Inspection:
        inspection = self._method.inspect(frame)
        if not inspection.findings or (gauge := self._gauge(inspection)) is None:
            return inspection
        findings = [
            structs.replace(f, measures=gauge.measures(f.box) | f.measures) for f in inspection.findings
        ]
        return replace(inspection, findings=findings)

    def tracker(self, state: bytes | None) -> Tracker:
        return RailTracker(state, self._gauge, self._downwards)

    def _gauge(self, inspection: Inspection) -> Gauge | None:
        return Gauge(inspection.outline, *self._scale) if inspection.outline else None
