"""Measures one site on the frame's own pixels. Its edge is where it reaches half its peak."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from inspectd.frame import Pixels
from inspectd.pipelines.inference.detector import Detection

GRID = 48
"""Every site is resampled to a patch of this side: each costs the same, and a small one gains sub-pixels."""
LEAST_SIDE, MOST_SAMPLES = 18, 4 * GRID
_YS, _XS = np.mgrid[:GRID, :GRID].astype(np.float32) - (GRID - 1) / 2
RADIUS = np.hypot(_XS, _YS)
PLANE = np.stack([np.ones_like(_XS), _XS, _YS]).reshape(3, -1)
SURROUND = np.flatnonzero(RADIUS > 0.45 * GRID)[::2]
OUTWARDS = np.argsort(RADIUS, None)
CIRCLE = np.array([(math.cos(a), math.sin(a)) for a in np.linspace(0, math.tau, 24, endpoint=False)])
CLEAR_SNR = 3.5
"""From here on a site is seen in every shot, and can be measured."""
GUESSED_AREA_ERROR = 0.3
"""Of the detector's own size, which stands in where the half-peak edge does not close."""


class Site(NamedTuple):
    """In pixels of the frame, with the centre of the first one at 0, 0."""

    score: float
    x: float
    y: float
    area: float
    area_error: float
    """One standard deviation, from shot to shot."""
    peak: float
    """Above the background, in counts: negative for a dark site."""
    background: float
    snr: float
    outline: Pixels
    closed: bool = False
    """Its half-peak edge was found all round. If not, its place and size are the detector's."""

    @property
    def polarity(self) -> str:
        return "bright" if self.peak > 0 else "dark"

    @property
    def diameter(self) -> float:
        return 2 * math.sqrt(self.area / math.pi)


def measure(image: Pixels, detection: Detection) -> Site:
    left, top, right, bottom = detection.corners
    guess = max(math.sqrt((right - left) * (bottom - top)), 2)
    x, y = (left + right - 1) / 2, (top + bottom - 1) / 2
    site = _measure(image, x, y, guess, detection.score)
    # A clear site says more of its size than the detector does, so the patch is fitted to it again.
    fitted, size = site, guess
    for _ in range(3):
        if fitted.snr < CLEAR_SNR or (fitted.closed and 0.75 < fitted.diameter / size < 1.25):
            break
        size = max(fitted.diameter, 2) if fitted.closed else 1.5 * size
        fitted = _measure(image, fitted.x, fitted.y, size, detection.score)
    if (
        fitted.closed
        and fitted.peak * site.peak > 0
        and (fitted.snr >= CLEAR_SNR or fitted.diameter > 0.55 * guess)
    ):
        return fitted
    area = math.pi * guess**2 / 4
    outline = CIRCLE * guess / 2 + (x, y)
    return site._replace(
        x=x, y=y, area=area, area_error=area * GUESSED_AREA_ERROR, outline=outline, closed=False
    )


def _measure(image: Pixels, x: float, y: float, size: float, score: float) -> Site:
    """The site of about that size. If its edge does not close, it has a peak and no area."""
    side = max(round(3 * size), LEAST_SIDE)
    left, top = round(x - (side - 1) / 2), round(y - (side - 1) / 2)
    patch, scale = _cut(image, left, top, side), side / GRID
    samples = cv2.resize(patch, (GRID, GRID), interpolation=cv2.INTER_NEAREST_EXACT)
    means = cv2.resize(patch, (GRID, GRID), interpolation=cv2.INTER_AREA if scale > 2 else cv2.INTER_LINEAR)
    background, clear = _background(means)
    level, signal, width = float(background[GRID // 2, GRID // 2]), means - background, size / scale
    core = OUTWARDS[: max(round(math.pi * width**2 / 4), 4)]
    mean = float(signal.take(core).sum()) / len(core)
    # The floor keeps the ratio finite on an image without noise.
    clutter = max(_rms((samples - background).take(clear)), 1e-4 * (abs(level) + abs(mean)), 1e-12)
    # A faint site needs smoothing, which would only blunt a strong one.
    blur = width * min(max(0.3 * clutter / max(abs(mean), 1e-12), 0.04), 0.16)
    signal = cv2.GaussianBlur(signal if mean > 0 else -signal, (0, 0), blur)
    # Not the maximum, which is one grain of clutter on top of the site.
    peak = max(float(np.sort(signal.take(core))[int(0.93 * len(core))]), 1e-12)
    site = Site(score, x, y, 0, 0, math.copysign(peak, mean), level, peak / clutter, CIRCLE)
    if (edge := _edge(signal > peak / 2, width)) is None:
        return site

    mask = cv2.drawContours(np.zeros((GRID, GRID), np.float32), [edge], 0, (1,), cv2.FILLED)
    area = cv2.countNonZero(mask) * scale**2
    weight, across, down = (PLANE @ (mask * np.minimum(np.maximum(signal, peak / 2), peak)).ravel()).tolist()
    x, y = left + (side - 1) / 2 + across / weight * scale, top + (side - 1) / 2 + down / weight * scale
    # Clutter moves a soft edge most, and the pixel grid and the focus any. The factors come from simulation.
    softness = max(1 - np.count_nonzero(mask * signal > 0.7 * peak) * scale**2 / area, 0.2)
    error = math.hypot(3.3 * softness * _rms(signal.take(clear)) / peak, 0.03, 0.25 / size)
    outline = (edge[:, 0] + 0.5) * scale + (left - 0.5, top - 0.5)
    return site._replace(x=x, y=y, area=area, area_error=area * error, outline=outline, closed=True)


def _cut(image: Pixels, left: int, top: int, side: int) -> Pixels:
    if side > MOST_SAMPLES:
        steps = (np.arange(MOST_SAMPLES) + 0.5) * side / MOST_SAMPLES
        rows, columns = (
            (start + steps).astype(int).clip(0, end - 1)
            for start, end in zip((top, left), image.shape, strict=True)
        )
        sampled: Pixels = image[np.ix_(rows, columns)]
        return sampled.astype(np.float32)
    part = image[max(top, 0) : top + side, max(left, 0) : left + side].astype(np.float32)
    above, before = max(-top, 0), max(-left, 0)
    below, after = side - above - part.shape[0], side - before - part.shape[1]
    return cv2.copyMakeBorder(part, above, below, before, after, cv2.BORDER_REPLICATE)


def _background(patch: Pixels) -> tuple[Pixels, Pixels]:
    """A plane through the surround, and the points that it rests on: not other sites, nor the dark beyond."""
    values = patch.take(SURROUND)
    middle = len(values) // 2
    distances = abs(values - np.partition(values, middle)[middle])
    clear = SURROUND[distances <= 4.5 * np.partition(distances, middle)[middle]]
    terms = PLANE[:, clear].astype(np.float64)
    _, slopes = cv2.solve(terms @ terms.T, terms @ patch.take(clear)[:, None])
    return (slopes.T.astype(np.float32) @ PLANE).reshape(GRID, GRID), clear


def _edge(high: Pixels, width: float) -> Pixels | None:
    """The contour that lies most round the middle, unless it runs off into the surround."""
    contours, _ = cv2.findContours(high.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    if not contours:
        return None
    edge = max(contours, key=lambda contour: cv2.pointPolygonTest(contour, (GRID / 2, GRID / 2), True))
    return edge if RADIUS[edge[:, 0, 1], edge[:, 0, 0]].max() < min(1.3 * width, 0.45 * GRID) else None


def _rms(values: Pixels) -> float:
    return cv2.norm(values) / math.sqrt(values.size)
