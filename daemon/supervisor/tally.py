"""One station's running totals, for `inspectd status`, and its gaps for the log."""

import math
import time
from collections import deque

import structlog

from inspectd.control import StationStatus
from inspectd.events import Defect, Event, Gap, Result

LOG_GAPS_EVERY_S = 10.0
RATE_OVER_BEATS = 5

log = structlog.get_logger()


class Tally:
    def __init__(self, status: StationStatus) -> None:
        self._status = status
        self._gap_logged: dict[str, float] = {}
        self._totals: deque[tuple[float, int]] = deque(maxlen=RATE_OVER_BEATS + 1)

    def count(self, event: Event) -> None:
        status = self._status
        match event:
            case Result():
                status.inspected[event.verdict] = status.inspected.get(event.verdict, 0) + event.frame.count
                status.verdict, status.latency_ms = event.verdict, event.latency_ms
            case Defect():
                status.defects += 1
            case Gap():
                status.missed += event.count or 0
                if time.monotonic() - self._gap_logged.get(event.reason, -math.inf) > LOG_GAPS_EVERY_S:
                    self._gap_logged[event.reason] = time.monotonic()
                    log.warning(
                        "frames missed",
                        station=event.station,
                        reason=event.reason,
                        count=event.count,
                        detail=event.detail,
                        source=event.source,
                    )

    def measure_rate(self) -> None:
        if self._status.state != "running":
            self._totals.clear()
        self._totals.append((time.monotonic(), sum(self._status.inspected.values())))
        (start, before), (end, after) = self._totals[0], self._totals[-1]
        self._status.frames_per_s = round((after - before) / (end - start), 1) if end > start else 0
