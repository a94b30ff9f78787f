"""From a frame to the leakage signal: one row a sensor, with no offsets, in units of the sensors' noise."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from inspectd.frame import Chunk, Frame, Pixels
from inspectd.pipelines.mfl import colours
from inspectd.pipelines.mfl.dead import dead_readings, noise

MIN_SENSORS, MIN_SAMPLES = 8, 16
MAX_SENSORS = 640
"""More rows than this are averaged. A tool has a sensor every few millimetres."""
BASELINE_SAMPLES = 128
"""A sensor's offset is its median over about so many samples, which follows its drift."""


class Unreadable(Exception):
    """The frame is not a record of flux leakage. The message is the result's reason."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Leakage:
    signal: Pixels
    """Sensors × samples, with the chunk's overlap. Dead readings are filled from their neighbours."""
    dead: Pixels
    blind: Pixels
    """Where no defect could show: what is dead, and what is clipped."""
    drift: Pixels
    """What was taken off each sensor, in the same unit."""
    unit: float
    """The counts, or the colour map's levels, that make 1 of `signal`."""
    scale: tuple[float, float]
    """The frame's pixels to a sample, and to a sensor."""
    lead: int
    """The pixels of overlap that precede the frame's own."""

    def averaged(self, size: tuple[int, int]) -> tuple[Pixels, Pixels]:
        """The signal and what is dead, in so many samples and sensors. Less of it then counts as drift."""
        values, dead = resized(self.signal + self.drift, size), resized(self.dead, size) > 0.5
        return values - _baseline(values, np.zeros_like(dead)), dead

    def column(self, x: float) -> float:
        """Where the frame's `x` lies in `signal`."""
        return (x + self.lead) / self.scale[0]

    def x(self, column: float) -> float:
        return column * self.scale[0] - self.lead


def leakage(frame: Frame) -> Leakage:
    pixels, chunk = frame.pixels, frame.chunk or Chunk()
    if len(pixels) < MIN_SENSORS:
        raise Unreadable("too_few_sensors")
    rows = _originals(pixels)
    whole = np.concatenate(
        [part[rows] for part in (chunk.before, pixels, chunk.after) if part is not None], 1
    )
    values = _values(whole[:, _originals(whole.swapaxes(0, 1))], frame.full_scale)
    if values.shape[1] < MIN_SAMPLES:
        raise Unreadable("too_short")
    if _is_transposed(values):
        raise Unreadable("transposed")
    if len(values) > MAX_SENSORS:
        size = values.shape[1], len(values) // math.ceil(len(values) / MAX_SENSORS)
        values = resized(values, size)
    dead, clipped = dead_readings(values)
    if dead.all():
        raise Unreadable("dead_sensors")
    drift = _baseline(values, dead)
    signal = (values - drift) * ~dead
    unit = max(noise(values, ~dead), _least_unit(signal[~dead])) or 1.0
    # The quotients must fit a float32.
    unit = max(unit, 1e-18 * cv2.norm(values, cv2.NORM_INF, (~dead).view(np.uint8)), 1e-30)
    signal /= unit
    drift /= unit
    if dead.any():
        np.copyto(signal, _nearby(signal) / _nearby((~dead).astype(np.float32)).clip(0.3), where=dead)
    scale = whole.shape[1] / values.shape[1], len(pixels) / len(values)
    lead = 0 if chunk.before is None else chunk.before.shape[1]
    return Leakage(
        signal=signal, dead=dead, blind=dead | clipped, drift=drift, unit=unit, scale=scale, lead=lead
    )


def _is_transposed(values: Pixels) -> bool:
    """The sensors' offsets then make every row jump alike from column to column, which hides all else."""
    if len(values) <= values.shape[1]:
        return False
    bends = np.diff(np.nan_to_num(values[:: len(values) // 64 + 1]), 2)
    shared = np.median(bends, 0)
    return bool(np.median(abs(shared)) > 4 * np.median(abs(bends - shared)) > 0)


def _least_unit(readings: Pixels) -> float:
    """Data that was smoothed has no noise of its own left, so its grain and its swell bound the unit."""
    every = max(1, len(readings) // 20_000)
    bends = readings[:-6:every] - 2 * readings[3:-3:every] + readings[6::every]
    return float(max(np.median(abs(bends)) / 14, np.median(abs(readings[::every])) / 30)) if bends.size else 0


def _originals(pixels: Pixels) -> Pixels | slice:
    """One row for each sensor, where a picture was enlarged by repeating them. Dead ones repeat too."""
    if len(pixels) < 2 * MIN_SENSORS:
        return slice(None)
    probe = pixels[:, :: max(1, pixels.shape[1] // 256)]
    starts = np.flatnonzero(np.r_[True, (probe[1:] != probe[:-1]).reshape(len(probe) - 1, -1).any(1)])
    repeats = np.diff(starts, append=len(pixels))
    if (
        len(starts) < MIN_SENSORS
        or (usual := np.median(repeats)) < 2
        or np.mean(abs(repeats - usual) <= 1) < 0.8
    ):
        return slice(None)
    count = round(len(pixels) / repeats[abs(repeats - usual) <= 1].mean())
    return np.asarray((np.arange(count) + 0.5) * len(pixels) / count, np.intp)


def _values(pixels: Pixels, full_scale: float) -> Pixels:
    if pixels.ndim == 2:
        with np.errstate(over="ignore"):  # Loggers mark a lost reading with the largest number they have.
            values = pixels.astype(np.float32)
        values[abs(values) > 1e15] = np.nan
        return values
    if pixels.dtype != np.uint8:
        pixels = cv2.convertScaleAbs(pixels, alpha=255 / full_scale)
    if (levels := colours.levels(np.ascontiguousarray(pixels))) is None:
        raise Unreadable("unknown_colours")
    return levels


def _baseline(values: Pixels, dead: Pixels) -> Pixels:
    sensors, samples = values.shape
    blocks = max(1, round(samples / BASELINE_SAMPLES))
    taken = np.linspace(0, samples - 1, blocks * min(64, samples // blocks)).astype(np.intp)
    ranked = np.sort(np.where(dead[:, taken], np.inf, values[:, taken]).reshape(sensors, blocks, -1))
    live = np.isfinite(ranked).sum(2, keepdims=True)
    low, high = (
        np.take_along_axis(ranked, middle.clip(0), 2)[..., 0] for middle in ((live - 1) // 2, live // 2)
    )
    medians: Pixels = (low + high) / 2
    known = live[..., 0] > 0
    for row in np.flatnonzero(~known.all(1)):
        places = np.flatnonzero(known[row])
        medians[row] = np.interp(np.arange(blocks), places, medians[row, places]) if places.size else 0
    return cv2.resize(medians, (samples, sensors), interpolation=cv2.INTER_LINEAR)


def resized(plane: Pixels, size: tuple[int, int]) -> Pixels:
    return cv2.resize(plane.astype(np.float32, copy=False), size, interpolation=cv2.INTER_AREA)


def _nearby(plane: Pixels) -> Pixels:
    return cv2.GaussianBlur(np.pad(plane, ((2, 2), (0, 0)), "wrap"), (3, 5), 0.6, sigmaY=0.9)[2:-2]
