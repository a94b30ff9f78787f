"""Finds the flash in a stack of images, and the frames in which the plate cools."""

from dataclasses import dataclass

import numpy as np

from inspectd.events import Box
from inspectd.frame import Frame, Pixels

MIN_COOLING_FRAMES = 10
MIN_SIDE_PX = 16
MAX_SAMPLES = 2**31
"""Frames × pixels: 1,000 frames of 1280×1024 are well below it."""
SAMPLES_A_SIDE = 64
CLIPPED_SHARE = 0.004
"""A frame is passed over while more than this share of it is saturated."""


class NotInspectable(Exception):
    """The shot cannot be judged at all. The message is the result's `reason`."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Cooling:
    """A shot, and which of its frames mean what."""

    stack: Pixels
    """T×H×W, as it came."""
    cold: Pixels
    """The numbers of the frames before the flash, if any."""
    hot: Pixels
    """The numbers of the usable frames after it."""
    ages: Pixels
    """For each hot frame, the time since the flash."""
    timed: bool
    """Whether ages are in seconds, and not in frames."""
    levels: Pixels
    """The mean of every frame."""
    noise: float
    """The temporal noise of a pixel."""
    ceiling: float
    """The value that saturated pixels have, if there are any."""


def find_cooling(frame: Frame, roi: Box | None = None) -> Cooling:
    """Only the images say where the flash is: `frame.times` may be wrong, or start anywhere."""
    if frame.pixels.ndim != 3 or (frame.times is None and frame.pixels.shape[2] <= 4):
        raise NotInspectable("too_few_frames")
    x, y, width, height = roi or (0, 0, frame.pixels.shape[2], frame.pixels.shape[1])
    stack, count = frame.pixels[:, y : y + height, x : x + width], len(frame.pixels)
    if stack.shape[1:] != (height, width):
        raise NotInspectable("roi_outside_frame")
    if count < MIN_COOLING_FRAMES:
        raise NotInspectable("too_few_frames")
    if min(height, width) < MIN_SIDE_PX:
        raise NotInspectable("too_small")
    if stack.size > MAX_SAMPLES:
        raise NotInspectable("too_large")

    sparse = stack[:, :: height // SAMPLES_A_SIDE + 1, :: width // SAMPLES_A_SIDE + 1]
    sample, usable = _mended(sparse.reshape(count, -1).astype(np.float64))
    levels = sample.mean(1)
    # The first of several flashes is taken, and a saturated flash is a plateau.
    swing = np.ptp(levels[usable])
    high = usable & (levels >= levels[usable].max() - 0.3 * swing)
    run = high.argmax() + np.append(high | ~usable, False)[high.argmax() :].argmin()
    peak = int(np.where(usable, levels, -np.inf)[:run].argmax())
    hot = np.flatnonzero(usable & (np.arange(count) > peak))
    again = levels[hot] - np.minimum.accumulate(levels[hot]) > 0.3 * swing
    hot = hot[: np.append(again, True).argmax()]

    ceiling = float(np.quantile(sample[peak], 1 - CLIPPED_SHARE / 2, method="higher"))
    clipped = ((sample[hot] >= ceiling) & (sample[hot[-1:]] < ceiling)).mean(1) > CLIPPED_SHARE
    hot = hot[min(int(np.append(clipped, False).argmin()), len(hot) // 3) :]
    if len(hot) < 3:
        raise NotInspectable("no_cooling")
    if _interrupted(sample[peak:]):
        raise NotInspectable("interrupted")

    first, middle, last = levels[hot[: len(hot) // 3 * 3]].reshape(3, -1).mean(1)
    tail = sample[hot[len(hot) // 2 :]]
    noise = float(np.median(np.diff(tail, axis=0).std(1))) / 2**0.5
    # Cooling slows down, which a drifting camera does not.
    if first - last <= noise / 2 or first - middle < 1.1 * (middle - last):
        raise NotInspectable("no_cooling")
    if len(hot) < MIN_COOLING_FRAMES:
        raise NotInspectable("too_few_frames")

    before = np.flatnonzero(usable[:peak])
    base = levels[before].min(initial=np.inf)
    cold = before[levels[before] <= base + max(0.1 * (last - base), noise)] if base < middle else before[:0]
    times, timed = _clock(frame.times, count)
    return Cooling(
        stack=stack,
        cold=cold,
        hot=hot,
        ages=times[hot] - _flash_time(times, cold, peak),
        timed=timed,
        levels=levels,
        noise=noise,
        ceiling=ceiling,
    )


def _mended(sample: Pixels) -> tuple[Pixels, Pixels]:
    """T×N pixels with no NaN, and which frames are not blank."""
    finite = np.abs(sample) < 1e30
    shares = (finite & (sample != 0)).mean(1)
    # Frames of zeros at the start are cold frames from which the cold image was subtracted.
    usable = (shares > shares.max() / 10) | (finite.any(1) & (np.cumsum(shares) == 0))
    alive = finite[usable].mean(0) > 0.5 if shares.any() else np.zeros(sample.shape[1], bool)
    if not alive.any():
        raise NotInspectable("no_cooling")
    sample, finite = np.where(finite, sample, 0)[:, alive], finite[:, alive]
    means = sample.sum(1) / finite.sum(1).clip(1)
    return np.where(finite, sample, means[:, None]), usable


def _interrupted(sample: Pixels) -> bool:
    """Whether a live image froze or went blank for over a third of these frames, as in a shutter calibration.

    A recording without noise may also come to rest, but does so a few pixels at a time.
    """
    changed = (sample[1:] != sample[:-1]).mean(1)
    starts = np.flatnonzero(changed)
    lengths = np.diff(starts, append=len(changed))
    return bool(((lengths > len(sample) / 3) & (changed[starts] > 0.5)).any())


def _clock(times: Pixels | None, count: int) -> tuple[Pixels, bool]:
    if times is not None and len(times) == count and np.isfinite(times).all() and (np.diff(times) > 0).all():
        return np.asarray(times, np.float64), True
    return np.arange(count, dtype=np.float64), False


def _flash_time(times: Pixels, cold: Pixels, peak: int) -> float:
    """The middle of the pulse, or a frame before a recording that starts hot."""
    earliest = times[cold[-1]] if len(cold) else 2 * times[0] - times[1]
    if times[0] != 0 and earliest - 1e-9 <= 0 < times[peak]:  # The driver has marked it.
        return 0
    return float((earliest + times[peak]) / 2 if len(cold) else earliest)
