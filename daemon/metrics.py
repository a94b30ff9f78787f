"""Prometheus metrics. Frames are counted from committed events, so the two always agree."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import get_args

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
)

from inspectd.daemon.messages import Loaded, Pulse
from inspectd.events import Defect, Event, Gap, Result, State, Verdict

SECONDS = (0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30)


class Metrics:
    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self._by_station: list[Counter | Gauge | Histogram] = []
        self._readings: dict[str, Gauge] = {}
        self._series = cache(
            lambda metric, *labels: metric.labels(*labels)
        )  # `labels` is slow for each frame

        self._inspected = self._counter("frames_inspected", "Frames that have a result.", "verdict")
        self._missed = self._counter("frames_missed", "Frames in gaps of known size.", "reason")
        self._gaps = self._counter("gaps", "Gap events, also those of unknown size.")
        self._defects = self._counter("defects", "Defect events.", "label")
        self._shed = self._counter("evidence_shed", "Defects reported without evidence.", "reason")
        self._restarts = self._counter("station_restarts", "Processes that ended unasked.", "reason")
        self._latency = self._histogram("latency_seconds", "From a frame's arrival to its result.")
        self._stages = self._histogram("stage_seconds", "Time that a frame spends in each stage.", "stage")
        self._queue = self._gauge("queue_bytes", "Frames that wait for the pipeline.")
        self._camera_up = self._gauge("camera_up", "1 while the source is open and responding.")
        self._state = self._gauge("station_state", "1 for the station's present state.", "state")
        self._model = self._gauge("model_info", "The model and what runs it.", "provider", "model")
        self._fallback = self._gauge("cuda_fallback", "1 if the CPU runs the model on a host with a GPU.")

        def gauge(name: str, text: str) -> Gauge:
            return Gauge(f"inspectd_{name}", text, registry=self.registry)

        self.journal_up = gauge("journal_up", "1 while events can be committed.")
        self.config_ok = gauge("config_ok", "0 if the last reload was refused.")
        self._journal_bytes = gauge("journal_bytes", "The size of the journal's contents.")
        self._evidence_bytes = gauge("evidence_bytes", "The size of all evidence.")
        self._free_bytes = gauge("disk_free_bytes", "Free space under the state folder.")
        self._disk_full = gauge("disk_full", "1 while the disk is too full for new evidence.")
        self._pruned = Counter(
            "inspectd_pruned", "Events and evidence folders deleted.", ["kind"], registry=self.registry
        )
        self.journal_up.set(1)
        self.config_ok.set(1)

    def add_station(self, station: str) -> None:
        """Prometheus sees no increase in a series that first appears at 1, so these start at 0."""
        for verdict in get_args(Verdict):
            self._inspected.labels(station, verdict)
        for reason in ("queue_full", "skipped", "incomplete"):
            self._missed.labels(station, reason)
        for reason in ("station_stalled", "source_hung", "station_crashed"):
            self._restarts.labels(station, reason)
        for reason in ("disk_full", "backlog", "write_error", "restart"):
            self._shed.labels(station, reason)
        for metric in (self._gaps, self._latency, self._queue, self._camera_up):
            metric.labels(station)

    def remove_station(self, station: str) -> None:
        self._series.cache_clear()
        for metric in self._by_station:
            metric.remove_by_labels({"station": station})

    def count(self, event: Event) -> None:
        station = event.station
        match event:
            case Result():
                self._series(self._inspected, station, event.verdict).inc(event.frame.count)
                self._series(self._latency, station).observe(event.latency_ms / 1000)
            case Defect():
                self._defects.labels(station, event.finding.label).inc()
            case Gap():
                self._gaps.labels(station).inc()
                self._missed.labels(station, event.reason).inc(event.count or 0)

    def state(self, station: str, now: State) -> None:
        self._camera_up.labels(station).set(now in ("running", "paused"))
        for state in get_args(State):
            self._state.labels(station, state).set(state == now)

    def timed(self, station: str, stage_s: Mapping[str, Sequence[float]]) -> None:
        for stage, times in stage_s.items():
            observe = self._series(self._stages, station, stage).observe
            for seconds in times:
                observe(seconds)

    def loaded(self, station: str, loaded: Loaded) -> None:
        self._model.remove_by_labels({"station": station})
        self._model.labels(station, loaded.provider, loaded.model).set(1)
        self._fallback.labels(station).set(loaded.fallback is not None)

    def pulse(self, station: str, pulse: Pulse) -> None:
        self._queue.labels(station).set(pulse.queue_bytes)
        for name, value in pulse.readings.items():
            with suppress(ValueError):  # the name of one of the daemon's own metrics
                if name not in self._readings:
                    self._readings[name] = self._gauge(name, "A reading of the instrument.")
                self._readings[name].labels(station).set(value)

    def ended(self, station: str, fault: str | None) -> None:
        self._queue.labels(station).set(0)
        for reading in self._readings.values():
            reading.remove_by_labels({"station": station})
        if fault:
            self._restarts.labels(station, fault).inc()

    def shed(self, station: str, reason: str, count: int) -> None:
        self._shed.labels(station, reason).inc(count)

    def pruned(self, kind: str, count: int) -> None:
        self._pruned.labels(kind).inc(count)

    def storage(self, journal: int, evidence: int, free: int, full: bool) -> None:
        self._journal_bytes.set(journal)
        self._evidence_bytes.set(evidence)
        self._free_bytes.set(free)
        self._disk_full.set(full)

    def _counter(self, name: str, text: str, *labels: str) -> Counter:
        self._by_station.append(
            made := Counter(f"inspectd_{name}", text, ("station", *labels), registry=self.registry)
        )
        return made

    def _gauge(self, name: str, text: str, *labels: str) -> Gauge:
        self._by_station.append(
            made := Gauge(f"inspectd_{name}", text, ("station", *labels), registry=self.registry)
        )
        return made

    def _histogram(self, name: str, text: str, *labels: str) -> Histogram:
        made = Histogram(
            f"inspectd_{name}", text, ("station", *labels), registry=self.registry, buckets=SECONDS
        )
        self._by_station.append(made)
        return made
