"""Finds the rail head: the one bright, straight band that runs through the whole frame.

The search reads only a few dozen lines across the frame in each direction, so its cost hardly
depends on the frame's size.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from inspectd.frame import Frame, Pixels

BANDS, LINES_IN_BAND = 8, 6
LINES = BANDS * LINES_IN_BAND
SEARCH_WIDTH = 480
MAX_SLOPE = math.tan(math.radians(15))
MIN_WIDTH_PX = 16
"""A narrower head shows no defect that could be told from noise."""
MIN_LIGHT = 12
"""In 8-bit levels. Below it, one level is a tenth of the signal."""
MIN_STRAIGHTNESS = 0.6
MAX_UNEVENNESS = 0.3
MIN_ASPECT = 1.55
"""The least length of rail in a frame, in widths of its head."""
STRIP_ASPECT = 3
"""A frame this much longer than wide may be only the head."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Head:
    """Where the head lies. Across and along are x and y, or y and x if it lies `sideways`."""

    sideways: bool
    left: float
    """Its first edge, half way along."""
    width: float
    length: int
    slope: float = 0
    """Pixels across for each pixel along."""
    whole: bool = False
    """Whether the frame shows nothing else."""
    cut_off: bool = False
    """Whether some of it may lie outside the frame."""

    def to_frame(self) -> Pixels:
        """The 2×3 map from shares of the head's width and length to x and y of the frame."""
        drift = self.slope * self.length
        rows = np.array([[self.width, drift, self.left - drift / 2], [0, self.length, 0]])
        return rows[::-1] if self.sideways else rows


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


def find_head(frame: Frame, head_only: bool = False) -> Head | str:
    """The head, or the reason why there is none."""
    height, width = frame.pixels.shape[:2]
    if frame.pixels.shape[2:] not in ((), (3,)):
        return "not_an_image"
    if min(height, width) < MIN_WIDTH_PX:
        return "too_small"
    is_strip = head_only or max(height, width) >= STRIP_ASPECT * min(height, width)
    views = [_View(frame, sideways) for sideways in ([width > height] if is_strip else [False, True])]
    view = max(views, key=lambda view: view.prominence)
    if view.peak < MIN_LIGHT and max(view.lines.mean() for view in views) < MIN_LIGHT:
        return "too_dark"
    if np.count_nonzero(view.lines >= 250) > 0.9 * view.lines.size:
        return "saturated"

    start, end = view.edges()
    span = len(view.profile)
    if head_only or end - start > 0.6 * span or (is_strip and not view.has_ground(start, end)):
        if head_only or view.is_all_steel():
            return Head(sideways=view.sideways, left=0, width=view.across, length=view.length, whole=True)
        return "no_rail"

    head_width = (end - start) * view.step
    is_rail_sized = MIN_WIDTH_PX <= head_width <= view.length / MIN_ASPECT
    if not is_rail_sized or view.straightness(start, end) < MIN_STRAIGHTNESS:
        return "no_rail"
    if view.has_rival(start, end):
        return "no_single_rail"
    drift = abs(view.slope) * view.length / view.step / 2
    return Head(
        sideways=view.sideways,
        left=start * view.step,
        width=head_width,
        length=view.length,
        slope=view.slope,
        cut_off=start - drift < 1 or end + drift > span - 1,
    )


class _View:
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
        beside = (self.profile[: max(start, 1)][::-1], self.profile[min(end, len(self.profile) - 1) :])
        feet = (np.sort(side[: 2 * (end - start)]) for side in beside)
        # What is much brighter than the ground is a shoulder, however near the band it lies.
        left, right = (min(float(foot[len(foot) // 2]), 2 * self.ground + 6) for foot in feet)
        lit = [
            side > foot + min(0.11 * (self.peak - foot), foot + 3) + 4
            for side, foot in ((self.profile[: self.centre], left), (self.profile[self.centre :], right))
        ]
        return self._run(np.concatenate(lit), bridge=0.1)

    def _run(self, lit: Pixels, bridge: float) -> tuple[int, int]:
        """The lit columns round the peak, across dark streaks up to `bridge` times their width."""
        lit[self.centre] = True
        bounds = np.flatnonzero(np.diff(lit, prepend=False, append=False)).reshape(-1, 2).tolist()
        start, end = next(run for run in bounds if run[1] > self.centre)
        for first, last in sorted(bounds, key=lambda run: max(run[0] - end, start - run[1])):
            if max(first - end, start - last) <= bridge * (end - start):
                start, end = min(start, first), max(end, last)
        return start, end

    def straightness(self, start: int, end: int) -> float:
        """How well the slopes of a good line match those of the profile, from -1 to 1."""
        pad, lag = (end - start) // 4 + 2, (end - start) // 12 + 1
        around = slice(max(start - pad, 0), end + pad)
        lines, profile = self.lines[:, around].astype(np.float32), self.profile[around]
        lines, profile = lines[:, lag:] - lines[:, :-lag], profile[lag:] - profile[:-lag]
        match = lines @ profile / (np.sqrt((lines * lines).sum(1) * (profile @ profile)) + 1)
        return float(np.sort(match)[LINES * 2 // 3])

    def is_all_steel(self) -> bool:
        """Whether the whole frame is streaked along its length, with no sleeper or stone in it."""
        unevenness = np.abs(self.lines - self.profile).mean() / (self.profile.mean() + 1)
        is_straight = self.straightness(0, len(self.profile)) >= MIN_STRAIGHTNESS
        return is_straight and unevenness < MAX_UNEVENNESS and self.length >= MIN_ASPECT * self.across

    def has_ground(self, start: int, end: int) -> bool:
        """Whether much lies beside the band that is too dark or too uneven to be steel."""
        beside = np.delete(self.lines, slice(start, end), axis=1).astype(np.float32)
        if beside.shape[1] < 2 * (end - start):
            return False
        is_ground = (beside.mean(0) < 0.08 * self.peak) | (beside.std(0) > 0.25 * beside.mean(0))
        return bool(is_ground.mean() > 0.7)

    def has_rival(self, start: int, end: int) -> bool:
        """Whether another band is nearly as bright, as with sleepers alone or with both rails in view."""
        others = np.delete(self.profile, slice(start, end))
        return bool(np.count_nonzero(others > self.ground + 0.7 * self.prominence) > (end - start) / 4)


def _shift(lines: Pixels, bands: int, reach: int) -> float:
    """How far the edges move across from each band of lines to the next, to a fraction of a pixel."""
    sums = np.sqrt(lines.reshape(bands, -1, lines.shape[1]).sum(1, dtype=np.uint16))
    slopes = np.zeros((bands, lines.shape[1] + 2 * reach - 3), np.float32)
    slopes[:, reach:-reach] = sums[:, 3:] - sums[:, :-3]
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
