"""Turns numbered frames into events. The daemon and `inspectd inspect` both run this."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace

import msgspec
import structlog

from inspectd.daemon.clock import now
from inspectd.daemon.config import StationConfig
from inspectd.daemon.logs import describe, redact
from inspectd.daemon.station.queue import Numbered, lose
from inspectd.events import Defect, Finding, FrameRef, Gap, Result, Uninspected
from inspectd.frame import Frame, Lost
from inspectd.pipeline import Inspection, Pipeline
from inspectd.tracker import Sighting, Unseen

log = structlog.get_logger()
_encode = msgspec.json.Encoder(enc_hook=lambda scalar: scalar.item()).encode
_decode = msgspec.json.Decoder(list[Finding]).decode


class Inspector:
    def __init__(
        self, config: StationConfig, pipeline: Pipeline, acquisition: int, tracker_state: bytes | None
    ) -> None:
        self.tracker = pipeline.tracker(tracker_state)
        self._config = config
        self._pipeline = pipeline
        self._acquisition = acquisition
        self._logged: set[type] = set()

    def judge(self, item: Frame | Lost) -> Inspection | Lost:
        """Run the pipeline. Whatever goes wrong in it costs this frame alone."""
        if isinstance(item, Lost):
            return item
        if item.fault:
            return Inspection(coverage=0, reason=item.fault)
        try:
            return _checked(self._pipeline.inspect(item))
        except Exception as error:
            if type(error) not in self._logged:
                self._logged.add(type(error))
                log.exception("the pipeline raised", source=item.source)
            return lose(item, "pipeline_error", describe(error))

    def account(
        self, entry: Numbered, outcome: Inspection | Lost
    ) -> tuple[Result | Gap, Sequence[Sighting | Unseen]]:
        """The entry's event, and what the tracker completes with it. Entries must come in order."""
        first, item = entry
        count, source = int(item.count), item.source
        if source and "://" in source:
            source = redact(source)
        if isinstance(outcome, Lost):
            gap = Gap(
                station=self._config.name,
                time=now(),
                model=self._pipeline.model,
                acquisition=self._acquisition,
                first_id=first,
                count=count,
                reason=outcome.reason,
                detail=outcome.detail and redact(outcome.detail),
                source=source,
                tag=item.tag,
            )
            return gap, self.tracker.miss(gap)
        assert isinstance(item, Frame)
        origin = int(item.chunk.origin) if item.chunk else msgspec.UNSET
        ref = FrameRef(
            acquisition=self._acquisition,
            id=first,
            count=count,
            source=source,
            tag=item.tag,
            origin_px=origin,
        )
        sightings = self.tracker.see(ref, item, outcome)
        verdict = outcome.verdict(self._config.pipeline.min_coverage)
        result = Result(
            station=self._config.name,
            time=now(),
            pipeline=self._config.pipeline_type,
            frame=ref,
            verdict=verdict,
            reason=(outcome.reason or "low_coverage") if verdict == "not_inspectable" else None,
            coverage=math.floor(outcome.coverage * 1e4 + 1e-6) / 1e4,
            findings=list(outcome.findings),
            model=self._pipeline.model,
            latency_ms=round((time.monotonic() - item.captured) * 1000, 3),
            chainage_m=None if item.chainage_m is None else float(item.chainage_m),
        )
        return result, sightings

    def event(self, tracked: Sighting | Unseen) -> Defect | Uninspected:
        if isinstance(tracked, Sighting):
            return self.defect(tracked)
        return Uninspected(
            station=self._config.name,
            time=now(),
            model=self._pipeline.model,
            pipeline=self._config.pipeline_type,
            from_m=round(float(tracked.from_m), 3),
            to_m=round(float(tracked.to_m), 3),
            coverage=round(float(tracked.coverage), 3),
            reason=tracked.reason,
        )

    def defect(self, sighting: Sighting) -> Defect:
        return Defect(
            station=self._config.name,
            time=now(),
            model=self._pipeline.model,
            pipeline=self._config.pipeline_type,
            frame=sighting.ref,
            finding=_plain([sighting.finding])[0],
            defect_id=sighting.defect_id,
            evidence={},
        )


def _checked(inspection: Inspection) -> Inspection:
    if not 0 <= inspection.coverage <= 1:
        raise ValueError(f"coverage is {inspection.coverage}, and must be from 0 to 1")
    return replace(inspection, findings=_plain(inspection.findings)) if inspection.findings else inspection


def _plain(findings: Sequence[Finding]) -> list[Finding]:
    """Findings as subscribers will read them: NumPy's scalars become numbers, and a wrong type raises."""
    return _decode(_encode(findings))
