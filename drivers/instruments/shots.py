"""Cuts shots from a run of infrared frames, by the flash that is seen in them."""

from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from inspectd.frame import Frame, Pixels

JUMP = 5
"""A flash lifts the mean level by this many times the most that recent frames differed."""
COOLING = 0.1
"""And then at least this share of the rise fades, unlike a warm part that was put in view."""
EARLY = 0.25
"""Shallow defects show in this first share of the cooling, so no frame of it may be lost."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Recipe:
    cold_frames: int
    cooling_frames: int
    max_lost_frames: int
    kelvin_per_count: float | None


class _Exposure(NamedTuple):
    number: int
    time: float
    level: float
    pixels: Pixels
    frame: Frame


class ShotCutter:
    """A shot is the cold frames before a flash, and the cooling frames from the first warm one on."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._cold: deque[_Exposure] = deque(maxlen=recipe.cold_frames)
        self._warm: list[_Exposure] = []
        self._number = 0
        self._last: _Exposure | None = None
        self._before: _Exposure | None = None
        self._thumbnail: Pixels | None = None
        self._changes: deque[float] = deque(maxlen=4)

    @property
    def ready(self) -> bool:
        """Whether it holds all the cold frames of a shot."""
        return len(self._cold) == self._recipe.cold_frames

    @property
    def flashed(self) -> bool:
        return bool(self._warm)

    def see(self, frame: Frame, time: float) -> Frame | None:
        """The shot that this frame ends, if any."""
        pixels = frame.pixels if frame.pixels.ndim == 2 else cv2.cvtColor(frame.pixels, cv2.COLOR_RGB2GRAY)
        level, jumped = self._measure(pixels)
        exposure = _Exposure(self._number, time, level, pixels, frame)
        self._number += 1
        shot = self._interrupt() if jumped and self._warm else None
        if jumped:
            self._before = self._last
        (self._warm if jumped or self._warm else self._cold).append(exposure)
        self._last = exposure
        return shot or self._complete()

    def lose(self, count: int) -> Frame | None:
        self._number += count
        return self._complete()

    def end(self) -> Frame | None:
        """What there is when no more frames are to be waited for: a faulty shot, or nothing at all."""
        if self._warm:
            return self._cut(self._number, "cut_short")
        return self._cut(self._number, "no_flash") if self._cold else None

    def _measure(self, pixels: Pixels) -> tuple[float, bool]:
        size = max(pixels.shape[1] // 4, 1), max(pixels.shape[0] // 4, 1)
        thumbnail = cv2.resize(pixels.astype(np.float32), size, interpolation=cv2.INTER_AREA)
        thumbnail[~np.isfinite(thumbnail)] = 0  # Exports mark dead pixels so.
        level, jumped = cv2.mean(thumbnail)[0], False
        if self._last and self._thumbnail is not None:
            noise = max(self._changes) if self._changes else _grain(thumbnail - self._thumbnail)
            jumped = level - self._last.level > max(_least_jump(pixels, level), JUMP * noise)
            self._changes.append(cv2.norm(thumbnail, self._thumbnail, cv2.NORM_L1) / thumbnail.size)
        self._thumbnail = thumbnail
        return level, jumped

    def _interrupt(self) -> Frame | None:
        """A second jump. The first was a flash only if it has faded; else its frames were idle ones."""
        kept = max(len(self._warm) - self._recipe.cold_frames, 1) if self._cooled() else 0
        self._warm, idle = self._warm[:kept], self._warm[kept:]
        shot = self._cut(self._warm[-1].number + 1, "cut_short") if kept else None
        self._cold.extend(idle)
        return shot

    def _complete(self) -> Frame | None:
        recipe = self._recipe
        if not self._warm or self._number < (end := self._warm[0].number + recipe.cooling_frames):
            return None
        assert self._before
        # Frames lost just before the first warm one may have held the flash, so they count too.
        lost = set(range(self._before.number + 1, end)) - {exposure.number for exposure in self._warm}
        early = self._warm[0].number + EARLY * recipe.cooling_frames
        if len(lost) > recipe.max_lost_frames or any(number < early for number in lost):
            return self._cut(end, "lost_frames")
        return self._cut(end, None if self._cooled() else "no_cooling")

    def _cooled(self) -> bool:
        assert self._before
        peak = max(exposure.level for exposure in self._warm)
        return peak - self._warm[-1].level > COOLING * (peak - self._before.level)

    def _cut(self, end: int, fault: str | None) -> Frame:
        exposures = [*self._cold, *self._warm]
        flash, last = (self._warm or exposures)[0], exposures[-1].frame
        self._cold.clear()
        self._warm = []
        pixels = np.stack([exposure.pixels for exposure in exposures])
        full_scale = max(exposure.frame.full_scale for exposure in exposures)
        if scale := self._recipe.kelvin_per_count:
            pixels = np.multiply(pixels, scale, dtype=np.float32)
            full_scale = float(np.multiply(full_scale, scale, dtype=np.float32))
        return Frame(
            pixels=pixels,
            full_scale=full_scale,
            captured=last.captured,
            times=np.array([exposure.time - flash.time for exposure in exposures]),
            media_s=flash.frame.media_s,
            count=end - exposures[0].number,
            source=flash.frame.source,
            fault=fault,
            cursor=last.cursor,
        )


def _grain(change: Pixels) -> float:
    """The noise, for want of earlier frames: it differs between neighbours, and a flash hardly does."""
    return float(np.median(np.abs(change - np.roll(change, 1))))


def _least_jump(pixels: Pixels, level: float) -> float:
    """Frames without noise still step: by rounding, and in compressed video by a few grey levels."""
    if pixels.dtype.kind == "f":
        return 3e-4 * abs(level)
    return 6 if pixels.dtype == np.uint8 else 2
