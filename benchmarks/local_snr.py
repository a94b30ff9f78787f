"""The local signal-to-noise filter that large laser facilities use, as the baseline for `optics`."""

import itertools
import math
from typing import NamedTuple

import cv2
import numpy as np

from inspectd.events import Finding


class Tuning(NamedTuple):
    finest: float
    """The smallest blur, in pixels. Each further band is √2 times as coarse."""
    bands: int
    surround: float
    """The blur of the background, as a multiple of a band's own."""
    window: int
    """The width over which a band's noise is measured, in multiples of its blur, plus 48 pixels."""
    inset: int
    """The pixels that are left out inside the aperture's edge."""
    cut: float = 0.6
    """The share of the beam's level at which the aperture ends. A Gaussian beam needs a low one."""


TUNINGS = [
    Tuning(finest, bands, surround, 24, inset)
    for (finest, bands), surround, inset in itertools.product(
        [(2, 6), (2.8, 5), (2.8, 3)], (2, 3.5), (10, 20)
    )
]


def candidates(pixels, tuning, polarity="both"):
    """Peaks of band-passed light over its local deviation. Their score is that ratio."""
    image = cv2.medianBlur(pixels, 3).astype(np.float32)
    level = cv2.blur(image, (5, 5))
    low, high = np.percentile(level[::4, ::4], (1, 99.9))
    top = np.median(level[level > low + 0.3 * (high - low)])
    lit = (level > low + tuning.cut * (top - low)) | (low > 0.3 * top)
    contours, _ = cv2.findContours(lit.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    weight = np.zeros(image.shape, np.float32)
    cv2.fillConvexPoly(weight, cv2.convexHull(max(contours, key=cv2.contourArea)), 1)
    weight = cv2.erode(
        weight, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * tuning.inset + 1,) * 2), borderValue=0
    )

    def blurred(values, sigma):
        """Averaged over the aperture alone, so that its edge raises no signal."""
        step = max(int(sigma / 2), 1)
        pair = cv2.resize(
            cv2.merge([values * weight, weight]), None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA
        )
        total, share = cv2.split(cv2.GaussianBlur(pair, (0, 0), sigma / step))
        return cv2.resize(total / np.maximum(share, 1e-4), image.shape[::-1])

    peaks = []
    for sigma in tuning.finest * math.sqrt(2) ** np.arange(tuning.bands):
        signal = blurred(image, sigma) - blurred(image, sigma * tuning.surround)
        reach = (48 + tuning.window * sigma) / 3.5
        noise = np.sqrt(blurred(signal**2, reach))
        # A second pass, in which the sites that the first one saw do not count as noise.
        noise = np.sqrt(blurred(np.minimum(signal**2, 6 * noise**2), reach))
        ratio = (
            {"bright": signal, "dark": -signal, "both": abs(signal)}[polarity]
            / np.maximum(noise, 1e-6)
            * weight
        )
        ys, xs = np.nonzero((ratio > 3.5) & (ratio >= cv2.dilate(ratio, np.ones((5, 5), np.uint8))))
        peaks += zip(ratio[ys, xs].tolist(), xs.tolist(), ys.tolist(), itertools.repeat(sigma))

    kept = []
    for ratio, x, y, sigma in sorted(peaks, reverse=True)[:300]:
        # Beside a strong site lie its own other peaks, and a halo of the opposite sign.
        if all(math.hypot(x - u, y - v) > 20 + 5 * max(sigma, other) for _, u, v, other in kept):
            kept.append((ratio, x, y, sigma))
    return [
        Finding(
            label="damage_site", score=ratio, box=(x - (r := round(1.5 * sigma)), y - r, 2 * r + 1, 2 * r + 1)
        )
        for ratio, x, y, sigma in kept
    ]
