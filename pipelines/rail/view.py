"""A frame as a few dozen lines across it, in one direction, and what they say about a band in it.

The search for the head reads nothing else, so its cost hardly depends on the frame's size.
"""

import math

import cv2
import numpy as np

from inspectd.frame import Frame, Pixels
from inspectd.pipelines.rail.foot import between_shadows, on_flat_foot

BANDS, LINES_IN_BAND = 8, 6
LINES = BANDS * LINES_IN_BAND
SEARCH_WIDTH = 480
MAX_SLOPE = math.tan(math.radians(15))
MIN_STRAIGHTNESS = 0.62
"""A correlation. Nine in ten real frames reach 0.85."""


def grey(pixels: Pixels, full_scale: float) -> Pixels:
    """As 8-bit grey. Rounding down undoes both ways of widening 8 bits: a shift and a stretch."""
    if pixels.dtype != np.uint8 or full_scale != 255:
        steps = full_scale + 1 if pixels.dtype.kind in "iub" else full_scale * 256 / 255.5
        pixels = np.nan_to_num(pixels * np.float32(256 / steps), copy=False).clip(0, 255).astype(np.uint8)
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.ndim == 3 else pixels


def sorted_columns(pixels: Pixels) -> Pixels:
    """One rising row for each column. NumPy sorts 32-bit integers with SIMD, and bytes without."""
    rows = np.ascontiguousarray(pixels.T, np.int32)
    rows.sort()
    return rows


class View:
    """Lines across the frame, shifted so that whatever runs along it stands upright."""

    def __init__(self, frame: Frame, sideways: bool) -> None:
        pixels = frame.pixels.swapaxes(0, 1) if sideways else frame.pixels
        self.sideways = sideways
        self.length, self.across = pixels.shape[:2]
        pitch = self.length / LINES
        lines = grey(pixels[((np.arange(LINES) + 0.5) * pitch).astype(int)], frame.full_scale)
        while lines.shape[1] > SEARCH_WIDTH:
            lines = cv2.resize(lines, (lines.shape[1] // 2, LINES), interpolation=cv2.INTER_LINEAR)
        self.step = self.across / lines.shape[1]

        # Near bands give a rough slope that cannot be mistaken, and the two halves then give a fine one.
        reach = min(math.ceil(MAX_SLOPE * pitch * LINES_IN_BAND / self.step), lines.shape[1] // 8)
        shear = _shift(lines, BANDS, reach + 1) / LINES_IN_BAND
        shear += _shift(_sheared(lines, shear), 2, 5) / (LINES / 2)
        self.slope = shear * self.step / pitch
        self.lines = _sheared(lines, shear)

        # The median leaves out sleepers, stones and defects.
        middle = sorted_columns(self.lines)[:, LINES // 2 - 2 : LINES // 2 + 2]
        self.profile = (middle @ np.full(4, 0.25)).astype(np.float32)
        smooth = cv2.blur(self.profile[None], (lines.shape[1] // 40 | 1, 1))[0]
        self.centre = int(smooth.argmax())
        self.peak = float(smooth[self.centre])
        self.ground = float(np.sort(self.profile)[len(self.profile) // 4])
        self.prominence = self.peak - self.ground

    def edges(self) -> tuple[int, int]:
        """The running band, widened over the dim shoulders down to the level of the rail's foot."""
        start, end = self._run(self.profile > self.ground + 0.3 * self.prominence, bridge=0.5)
        if shadowed := between_shadows(self.profile, start, end, self.peak):
            return shadowed
        beside = (self.profile[: max(start, 1)][::-1], self.profile[min(end, len(self.profile) - 1) :])
        feet = (np.sort(side[: 2 * (end - start)]) for side in beside)
        # What is much brighter than the ground is a shoulder, however near the band it lies.
        outside = np.sort(np.concatenate(beside))
        brightest = 3 * float(outside[len(outside) // 2]) + 4
        left, right = (min(float(foot[len(foot) // 2]), brightest) for foot in feet)
        lit = [
            side > foot + min(0.11 * (self.peak - foot), foot + 3) + 4
            for side, foot in ((self.profile[: self.centre], left), (self.profile[self.centre :], right))
        ]
        start, end = self._run(np.concatenate(lit), bridge=0.1)
        first, last = on_flat_foot(self.profile[start:end], self.peak)
        return start + first, start + last

    def _run(self, lit: Pixels, bridge: float) -> tuple[int, int]:
        """The lit columns round the peak, across dark streaks up to `bridge` times their width."""
        lit[self.centre] = True
        bounds = np.flatnonzero(np.diff(lit, prepend=False, append=False)).reshape(-1, 2).tolist()
        start, end = next(run for run in bounds if run[1] > self.centre)
        for first, last in sorted(bounds, key=lambda run: max(run[0] - end, start - run[1])):
            if max(first - end, start - last) <= bridge * (end - start):
                start, end = min(start, first), max(end, last)
        return start, end

    def is_straight(self, start: int, end: int) -> bool:
        """Whether a third of the lines or more rise and fall where the profile does."""
        pad, lag = (end - start) // 3 + 2, (end - start) // 8 + 1
        around = slice(max(start - pad, 0), end + pad)
        lines, profile = self.lines[:, around].astype(np.float32), self.profile[around]
        lines, profile = lines[:, lag:] - lines[:, :-lag], profile[lag:] - profile[:-lag]
        match = lines @ profile / (np.sqrt((lines * lines).sum(1) * (profile @ profile)) + 1)
        return bool(np.sort(match)[LINES * 2 // 3] >= MIN_STRAIGHTNESS)

    def is_even(self, start: int, end: int) -> bool:
        """Whether the band is streaked, evenly lit and lies on a smooth foot. A sleeper is none of these."""
        width = end - start
        around = slice(max(start - width // 2, 0), end + width // 2)
        departures = np.abs(self.lines[:, around] - self.profile[around]).mean(1)
        streaks = float(self.profile[start + width // 8 : end - width // 8].std())
        return bool(
            2 * np.sort(departures)[LINES // 2] < 0.17 * self.prominence + min(streaks, 0.2 * self.prominence)
        )

    def unevenness(self, start: int, end: int) -> float:
        """How much the band's brightness changes along it, as a share of what it stands out by.

        A rail lies over the sleepers, so it breaks their evenness, and they do not break its own.
        """
        inset = (end - start) // 6
        light = self.lines[:, start + inset : end - inset].mean(1)
        return float(np.abs(light - light.mean()).mean() / (self.prominence + 1))

    def is_crossed(self) -> bool:
        """Whether something bright enough to be the rail lies across the band."""
        beside = self.profile < self.ground + 0.3 * self.prominence
        bright = (self.lines > int(self.ground + 0.55 * self.prominence)) & beside
        return bool(np.count_nonzero(bright) > 0.02 * self.lines.size)

    def has_ground_beside(self, start: int, end: int) -> bool:
        """Whether the band ends in a step on both sides, to what is too dark or uneven for a shoulder."""
        profile, reach = self.profile, (end - start) // 16 + 2
        if start < reach or end > len(profile) - reach:
            return False
        unevenness = np.abs(self.lines - profile).mean(0) / (profile + 1)
        for side, edge in (
            (slice(start), profile[start - reach : start + 2]),
            (slice(end, None), profile[end - 2 : end + reach]),
        ):
            step = edge.max() / (edge.min() + 1)
            is_dark = profile[side].mean() < 0.25 * self.peak
            is_rough = unevenness[side].mean() > max(0.12, 2.5 * unevenness[start:end].mean())
            if step < (1.5 if is_rough else 2.6 if is_dark else math.inf):
                return False
        return True

    def is_all_steel(self, max_unevenness: float) -> bool:
        """Whether the whole frame is streaked along its length, with no sleeper or stone in it."""
        unevenness = np.abs(self.lines - self.profile).mean() / (self.profile.mean() + 1)
        return unevenness < max_unevenness and self.is_straight(0, len(self.profile))

    def ground_share(self) -> float:
        """The share of the columns that are too dark or too uneven to be steel."""
        level = self.lines.mean(0)
        return float(((level < 0.08 * self.peak) | (self.lines.std(0) > 0.25 * level)).mean())

    def has_rival(self, start: int, end: int) -> bool:
        """Whether another band is nearly as bright, as with sleepers alone or with both rails in view."""
        others = np.delete(self.profile, slice(start, end))
        return bool(np.count_nonzero(others > self.ground + 0.7 * self.prominence) > (end - start) / 4)


def _shift(lines: Pixels, bands: int, reach: int) -> float:
    """How far the edges move across from each band of lines to the next, to a fraction of a pixel."""
    sums = np.sqrt(lines.reshape(bands, -1, lines.shape[1]).sum(1, dtype=np.uint16))
    slopes = np.zeros((bands, lines.shape[1] + 2 * reach - 3), np.float32)
    slopes[:, reach:-reach] = np.abs(sums[:, 3:] - sums[:, :-3])  # On a bright sleeper, edges are reversed.
    match = np.correlate(slopes[1:].ravel(), slopes[:-1].ravel()[reach:-reach])
    best = int(match[1:-1].argmax()) + 1
    before, peak, after = match[best - 1 : best + 2].tolist()
    if peak <= max(before, after):
        return best - reach if peak > 0 else 0
    return float(best - reach + (after - before) / (2 * (2 * peak - before - after)))


def _sheared(lines: Pixels, shear: float) -> Pixels:
    matrix = np.array([[1, shear, -shear * (LINES - 1) / 2], [0, 1, 0]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(lines, matrix, lines.shape[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE)
