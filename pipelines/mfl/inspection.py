"""What both methods share: from a chunk to its signal, and from features to places that a crew can dig at."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import cv2
import msgspec
import numpy as np

from inspectd.events import Box, Finding
from inspectd.frame import Chunk, Frame, Pixels
from inspectd.pipeline import Inspection
from inspectd.pipelines.inference.detector import Corners
from inspectd.pipelines.inference.model import ModelPipeline
from inspectd.pipelines.inference.runner import Runner
from inspectd.pipelines.mfl.feature import Feature, spans
from inspectd.pipelines.mfl.labels import DEFECT
from inspectd.pipelines.mfl.leakage import Leakage, Unreadable, leakage
from inspectd.pipelines.mfl.planes import compressed
from inspectd.pipelines.mfl.settings import ToolSettings
from inspectd.pipelines.mfl.sizing import sized
from inspectd.pipelines.mfl.tracker import RunTracker, Stretch, Trace
from inspectd.pipelines.mfl.welds import LEAST_HEARD
from inspectd.tracker import Tracker

STRETCH_SAMPLES = 32
"""Coverage is told along the pipe in steps of so many samples."""
WELD_SAMPLES = 6
"""A shorter loss of readings cannot hide a girth weld."""
BLOTCH_LEVELS = 5
"""JPEG wipes out the noise of a pseudo-colour image, and leaves blotches of fewer levels than this."""
MAX_UNJUDGED = 64
LEADING = ("chainage_m", "clock_h", "length_mm", "peak_counts")
"""The measures that come first, and so show where there is room for only a few."""

Measures = dict[str, int | float | str | None]


class Mfl(ModelPipeline):
    def __init__(
        self, runner: Runner, method: Callable[[Leakage], list[Feature]], settings: ToolSettings
    ) -> None:
        super().__init__(runner)
        self._method, self._settings = method, settings

    def tracker(self, state: bytes | None) -> Tracker:
        return RunTracker(state)

    def inspect(self, frame: Frame) -> Inspection:
        chunk = frame.chunk or Chunk()
        chunk = replace(chunk, mm_per_sample=chunk.mm_per_sample or self._settings.mm_per_sample)
        rows, columns = frame.pixels.shape[:2]
        try:
            leak = leakage(frame)
        except Unreadable as error:
            trace = _trace(chunk, columns, [0], [(0, columns, 0.0)])
            return Inspection(coverage=0, reason=str(error), unjudged=[(0, 0, columns, rows)], trace=trace)
        own = slice(int(leak.column(0)), max(round(leak.column(columns)), int(leak.column(0)) + 1))
        dead = leak.blind[:, own]
        findings = [
            finding
            for feature in sized(self._method(leak), leak.signal, leak.dead)
            if not (frame.pixels.ndim == 3 and _is_blotch(feature, leak))
            and (finding := self._finding(feature, leak, chunk, rows, columns))
        ]
        return Inspection(
            coverage=1 - np.count_nonzero(dead) / dead.size,
            findings=sorted(findings, key=lambda finding: finding.box[0]),
            reason=_reason(dead, leak.dead[:, own]),
            unjudged=_unjudged(dead, leak.scale),
            images={"leakage": lambda: _picture(leak.signal[:, own], dead, (columns, rows))},
            trace=_trace(chunk, columns, _blackouts(dead, leak.scale[0]), self._thin(dead, columns)),
        )

    def _finding(
        self, feature: Feature, leak: Leakage, chunk: Chunk, rows: int, columns: int
    ) -> Finding | None:
        """None for one wholly in the overlap. The box is cut to the frame, and the measures are not."""
        corners, peak = feature.corners, feature.peak
        left, right = leak.x(corners[0]), leak.x(corners[2])
        wrong_sign = {"low": 1, "high": -1, "either": 0}[self._settings.metal_loss_reads]
        if right <= 0 or left >= columns or (peak or 0) * wrong_sign > 0:
            return None
        top, bottom = feature.rows_between(leak.column(0), leak.column(columns))
        top, bottom = _turned(top * leak.scale[1], bottom * leak.scale[1], rows)
        x, y = min(max(round(left), 0), columns - 1), min(max(round(top), 0), rows - 1)
        box = x, y, max(min(round(right), columns) - x, 1), max(min(round(bottom), rows) - y, 1)
        measures = _along(chunk, left, right)
        if peak is not None:
            measures |= self._round(corners, len(leak.signal))
            measures |= {"peak_counts": float(f"{peak * leak.unit:.4g}"), "peak_snr": round(abs(peak), 1)}
            measures = {key: measures[key] for key in LEADING if key in measures} | measures
        score, fails = round(feature.score, 4), feature.label == DEFECT
        return Finding(label=feature.label, score=score, box=box, measures=measures, fails=fails)

    def _round(self, corners: Corners, sensors: int) -> Measures:
        settings, share = self._settings, (corners[3] - corners[1]) / sensors
        turn = (corners[1] + corners[3] - 1) / 2 / sensors * (1 if settings.clockwise else -1)
        clock_h = round(100 * (settings.first_sensor_clock_h + 12 * turn)) % 1200 / 100
        measures: Measures = {"clock_h": clock_h, "width_deg": round(360 * share, 1)}
        if settings.diameter_mm:
            measures["width_mm"] = round(np.pi * settings.diameter_mm * share, 1)
        return measures

    def _thin(self, dead: Pixels, columns: int) -> list[tuple[float, float, float]]:
        """From and to which column too few sensors were alive, and their share."""
        samples = dead.shape[1]
        starts = np.arange(0, max(samples - STRETCH_SAMPLES // 2, 1), STRETCH_SAMPLES)
        edges, alive = np.r_[starts, samples], 1 - dead.mean(0)
        shares = np.add.reduceat(alive, starts) / np.diff(edges)
        return [
            (
                edges[a] * columns / samples,
                edges[b] * columns / samples,
                float(alive[edges[a] : edges[b]].mean()),
            )
            for a, b in spans(shares < self._settings.min_coverage)
        ]


def _is_blotch(feature: Feature, leak: Leakage) -> bool:
    return feature.peak is not None and abs(feature.peak) * leak.unit < BLOTCH_LEVELS


def _reason(blind: Pixels, dead: Pixels) -> str | None:
    if not blind.any():
        return None
    return "dead_sensors" if 2 * np.count_nonzero(dead) >= np.count_nonzero(blind) else "saturated"


def _turned(top: float, bottom: float, rows: int) -> tuple[float, float]:
    """Moved by whole turns, so that the middle lies in the frame."""
    turns = (top + bottom) / 2 // rows * rows
    return top - turns, bottom - turns


def _along(chunk: Chunk, left: float, right: float) -> Measures:
    middle = (left + right - 1) / 2
    measures: Measures = {"along_px": round(chunk.origin + middle, 1), "length_px": round(right - left, 1)}
    start_m, middle_m, end_m = (chunk.chainage_m(x) for x in (left - 0.5, middle, right - 0.5))
    if start_m is None or middle_m is None or end_m is None:
        return measures
    return {"chainage_m": round(middle_m, 3), "length_mm": round(1000 * abs(end_m - start_m), 1)} | measures


def _blackouts(blind: Pixels, scale: float) -> list[float]:
    """The first column of each stretch in which too few sensors were alive to show a girth weld."""
    return [a * scale for a, b in spans(blind.mean(0) > 1 - LEAST_HEARD) if b - a >= WELD_SAMPLES]


def _trace(
    chunk: Chunk, columns: int, blackouts: Sequence[float], thin: Sequence[tuple[float, float, float]]
) -> bytes:
    blackouts = [chunk.origin + x for x in blackouts]
    if chunk.chainage_m(0) is None:
        return msgspec.msgpack.encode(Trace(blackouts))

    def metres(x: float) -> float:
        return float(chunk.chainage_m(x) or 0)

    stretches = [Stretch(metres(a), metres(b), coverage) for a, b, coverage in thin]
    return msgspec.msgpack.encode(Trace(blackouts, metres(0), metres(columns), stretches))


def _unjudged(dead: Pixels, scale: tuple[float, float]) -> list[Box]:
    if not dead.any():
        return []
    stats = cv2.connectedComponentsWithStats(np.ascontiguousarray(dead).view(np.uint8), connectivity=4)[2][1:]
    largest = stats[np.argsort(-stats[:, cv2.CC_STAT_AREA])[:MAX_UNJUDGED], :4]
    return [
        (x, y, width, height)
        for x, y, width, height in (largest * (*scale, *scale)).round().astype(int).tolist()
    ]


def _picture(signal: Pixels, dead: Pixels, size: tuple[int, int]) -> Pixels:
    """The signal as the method saw it, at the frame's size. What is dead is black."""
    return cv2.resize(compressed(signal) * ~dead, size, interpolation=cv2.INTER_NEAREST)
