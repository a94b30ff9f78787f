"""Finds the readings that say nothing about the wall: missing, stuck, dropped, flickering or spiking."""

import cv2
import numpy as np

from inspectd.frame import Pixels

STUCK_SAMPLES = 64
"""A sensor that repeats one value for so long is dead, unless the others are nearly as quiet."""
FLICKER_SAMPLES, FLICKER_SHARE = 33, 0.15
"""A sensor that loses this share of so many readings is not trusted in between either."""
JUMP = 14
"""What a spike or a dropout must exceed, in deviations of the noise."""


def noise(values: Pixels, live: Pixels) -> float:
    """The deviation of the quietest sensors' own noise, from fourth differences.

    Corrosion must not count as noise, or a pit would seem the shallower for its neighbours.
    """
    every = max(1, values.size // 200_000)
    values, live = values[::every], live[::every]
    usable = live[:, 4:] & live[:, 3:-1] & live[:, 2:-2] & live[:, 1:-3] & live[:, :-4]
    bends = abs(np.diff(values, 4)) * usable
    step = float(bends.min(where=bends > 0, initial=np.inf))
    for _ in range(2):  # The second pass leaves out the welds, steps and spikes that the first has shown.
        counts = usable.sum(1)
        means = (bends.sum(1) / counts.clip(1))[counts > 8]
        if not means.any():
            return 0.0
        typical = float(np.quantile(means[means > 0], 0.1))
        usable &= bends < 6 * typical
        bends *= usable
        if not bends.any():
            break
    # 6.68 is the mean absolute fourth difference of white noise. Rounding to a step is noise too.
    return max(typical / 6.68, step / 12**0.5)


def dead_readings(values: Pixels) -> tuple[Pixels, Pixels]:
    """Those that are false, and those that are clipped for long. NaN and infinity are set to 0."""
    dead = ~np.isfinite(values)
    values[dead] = 0
    stuck = _stuck(values) & ~dead
    if not (deviation := noise(values, ~(dead | stuck))):
        return np.ones_like(dead), stuck
    clipped = _clipped(values, stuck, deviation)
    dead |= stuck & ~clipped
    lost = dead | _dropouts(values, dead, deviation)
    lost |= _erratic(values, deviation)
    # Only where losses come and go, so that a long dead stretch costs no more than itself.
    changes = np.diff(lost, axis=1, prepend=lost[:, :1])
    if (rows := np.flatnonzero(changes.sum(1) > 2)).size:
        lost[rows] |= cv2.blur(changes[rows].astype(np.float32), (FLICKER_SAMPLES, 1)) > FLICKER_SHARE
        lost[rows] |= _closed(lost[rows], FLICKER_SAMPLES) & (lost[rows].mean(1, keepdims=True) > 0.3)
    return lost, clipped


def _closed(mask: Pixels, length: int) -> Pixels:
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_CLOSE, np.ones((1, length), np.uint8)).view(bool)


def _stuck(values: Pixels) -> Pixels:
    changed = np.diff(values, axis=1, prepend=values[:, :1]) != 0
    lively = changed.mean(1)
    usual = float(np.median(lively[lively > 0])) if lively.any() else 1.0
    length = max(STUCK_SAMPLES, round(30 / usual)) | 1
    stuck = ~_closed(np.pad(changed, ((0, 0), (1, 1)), constant_values=True), length)[:, 1:-1]
    stuck[:, :-1] |= stuck[:, 1:]  # The first of the equal readings.
    stuck[lively == 0] = True
    return stuck


def _clipped(values: Pixels, stuck: Pixels, deviation: float) -> Pixels:
    """A signal slides into the end of the scale, where a failing sensor leaps. It is blind, but not false."""
    clipped = np.zeros_like(stuck)
    if not stuck.any():
        return clipped
    # Each stretch's start and end follow one another, and its flanks are the 5 readings up to either.
    rows, edges = (
        places.reshape(-1, 2) for places in np.nonzero(np.diff(stuck, prepend=False, append=False))
    )
    flanks = (edges[..., None] + np.arange(5) - [[4], [1]]).clip(0, values.shape[1] - 1)
    steps = abs(np.diff(values[rows[..., None], flanks])).reshape(len(rows), -1)
    slides = (steps.max(1) <= np.maximum(JUMP * deviation, 0.3 * steps.sum(1))) & steps.any(1)
    slides &= np.isin(values[rows[:, 0], edges[:, 0]], (values.min(), values.max()))
    for row, (start, end) in zip(rows[slides, 0].tolist(), edges[slides].tolist(), strict=True):
        clipped[row, start:end] = True
    return clipped


def _dropouts(values: Pixels, dead: Pixels, deviation: float) -> Pixels:
    """Readings at 0 or at a rail, far from all others of their sensor. A clipped peak has flanks."""
    dropped = np.zeros_like(dead)
    for rail in {0.0, float(values.min()), float(values.max())}:
        at_rail = values == rail
        rows = np.flatnonzero(at_rail.any(1))
        others = ~(at_rail[rows] | dead[rows])
        away = abs(values[rows] - rail)
        nearest = away.min(1, where=others, initial=np.inf)
        usual = away.sum(1, where=others) / others.sum(1).clip(1)
        rows = rows[(nearest > JUMP * deviation) & (nearest > 0.6 * usual)]
        dropped[rows] |= at_rail[rows]
    return dropped


def _erratic(values: Pixels, deviation: float) -> Pixels:
    """Readings that leap out of calm neighbours, or keep leaping. No field is so sharp at a lift-off."""
    steps = np.diff(np.pad(values, ((0, 0), (2, 2)), "reflect"))
    steep = abs(steps) > JUMP * deviation
    rows, columns = np.nonzero(steep[:, 1:-2] & steep[:, 2:-1])
    before, rise, fall, after = (steps[rows, columns + n] for n in range(4))
    leap = np.minimum(abs(rise), abs(fall))
    spiky = (rise * fall < 0) & (leap > 5 * np.minimum(abs(before), abs(after))) & (leap > abs(rise + fall))
    spikes = np.zeros(values.shape, bool)
    spikes[rows[spiky], columns[spiky]] = True
    spikes |= _double_spikes(steps, steep)
    spikes[:, spikes.sum(0) > len(values) / 4] = False  # a thin weld
    replayed = (rise == -fall) & (fall == -after)  # A stale buffer gives the same two readings in turn.
    for n in range(-1, 3):
        spikes[rows[replayed], (columns[replayed] + n).clip(0, values.shape[1] - 1)] = True
    zigzag = (rise * fall < 0) & (leap > JUMP * np.median(abs(steps[:, :: max(1, steps.shape[1] // 64)])))
    for row in np.flatnonzero(np.bincount(rows[zigzag]) > FLICKER_SAMPLES // 4):
        turns = np.bincount(columns[zigzag & (rows == row)], minlength=values.shape[1]).astype(np.float32)
        spikes[row] |= cv2.blur(turns[None], (FLICKER_SAMPLES, 1))[0] > 2 * FLICKER_SHARE
    return spikes


def _double_spikes(steps: Pixels, steep: Pixels) -> Pixels:
    """Two false readings in a row, with no flank on either side."""
    rows, columns = np.nonzero(steep[:, 1:-3] & steep[:, 3:-1])
    before, rise, _, fall, after = (steps[rows, columns + n] for n in range(5))
    sheer = (rise * fall < 0) & (np.minimum(abs(rise), abs(fall)) > 12 * np.maximum(abs(before), abs(after)))
    spikes = np.zeros((len(steps), steps.shape[1] - 3), bool)
    spikes[rows[sheer], columns[sheer]] = spikes[rows[sheer], columns[sheer] + 1] = True
    return spikes
