"""The detector's input: a shot's departures in units of the plate's own texture and noise, at each scale."""

from typing import NamedTuple

import cv2
import numpy as np

from inspectd.frame import Pixels
from inspectd.pipelines.thermography.contrast import CONTRASTS, contrasts
from inspectd.pipelines.thermography.normalisation import DELAYS, WINDOWS, Departures
from inspectd.pipelines.thermography.texture import (
    background,
    blurred,
    despeckled,
    deviation,
    flattened,
    picks,
    polished,
    shrunk,
    whitening,
)

CHANNELS = 1 + WINDOWS + len(DELAYS) + CONTRASTS + 3
"""The residuals, the matched filters, the contrasts, the first window, the gain, and where the plate is."""
ZOOM = 3
SMALLEST_SIDE = 20
SMALLEST_COARSE = 10
"""In its own pixels, the least length that a coarse level answers for."""
BLUR_GAIN, BAND_GAIN = 0.235, 0.23
"""The deviation of white noise after the matched filters' blur, and after the residuals' band pass."""


class Level(NamedTuple):
    """One scale of the pyramid."""

    planes: Pixels
    """CHANNELS×h×w bytes."""
    scale: tuple[float, float]
    """Pixels of the shot to one of these, along x and y."""


def pyramid(shot: Departures) -> tuple[list[Level], Pixels]:
    """Full size, then a third of it, and so on: a defect of any size is a moderate one on some level.

    With the levels come the `contrasts` at full size.
    """
    height, width = shot.judged.shape
    layers, share = shot.layers, shot.judged.astype(np.float32)
    levels: list[Level] = []
    while np.count_nonzero(judged := share > 0.7) >= 50:
        filled = layers * (judged / share.clip(0.7))[..., None] if levels else layers
        residuals = _whitened(flattened(filled[..., :-2], judged), judged, shot.floor)
        windows = filled @ shot.mix
        even = polished(windows, judged) * judged[..., None]
        contrast = contrasts(even, judged, shot.floor)
        if not levels:
            finest = contrast
        signals = [
            *np.moveaxis(residuals, 2, 0),
            *np.moveaxis(_matched(windows, judged, shot), 2, 0),
            *np.moveaxis(contrast, 2, 0),
            even[..., 1] / np.float32(np.hypot(deviation(picks(even[..., 1], judged)), shot.floor[1])),
            _relief(filled[..., -2], judged),
        ]
        planes = np.stack([*map(_bytes, signals), judged * np.uint8(32) + np.uint8(128)])
        levels.append(Level(planes, (width / judged.shape[1], height / judged.shape[0])))
        size = (judged.shape[1] // ZOOM, judged.shape[0] // ZOOM)
        if min(size) < SMALLEST_SIDE:
            break
        layers, share = (shrunk(image, size) for image in (layers, share))
    return levels, finest


def _bytes(signal: Pixels) -> Pixels:
    """Linear around the noise and logarithmic above it, so that no contrast is too strong for a byte."""
    half = signal * np.float32(0.5)
    size = half * half  # It becomes the arcsinh, several times faster than NumPy's.
    size += 1
    np.sqrt(size, out=size)
    size += np.abs(half)
    np.copysign(np.log(size, out=size), half, out=size)
    return cv2.addWeighted(size, 24, size, 0, 128, dtype=cv2.CV_8U)


def _whitened(layers: Pixels, judged: Pixels, floor: Pixels) -> Pixels:
    """Weave and noise each have their own course in time. What is common on this plate counts for less."""
    band = picks(blurred(layers, judged, 1), judged) - picks(blurred(layers, judged, 3), judged)
    return despeckled(layers @ whitening(band / BAND_GAIN, floor).astype(np.float32))


def _matched(windows: Pixels, judged: Pixels, shot: Departures) -> Pixels:
    """For each depth, the mix of windows that shows a warm defect best against this plate's texture.

    Gain and offset are not removed first: where they are even, they tell of a defect too.
    """
    windows = flattened(windows, judged)
    windows -= background(windows, judged)
    matrix = whitening(picks(blurred(windows, judged, 1.2), judged) / BLUR_GAIN, shot.floor / 2)
    seen = matrix @ shot.signatures
    return despeckled(windows @ (matrix @ seen / np.linalg.norm(seen, axis=0).clip(1e-30)).astype(np.float32))


def _relief(gain: Pixels, judged: Pixels) -> Pixels:
    """The gain without the lamps' pattern. Stains stand out in it, and not in the residuals."""
    relief = (gain / blurred(gain, judged, 10).clip(1e-3) - 1) * judged
    scaled: Pixels = relief / np.hypot(deviation(picks(relief, judged)), 0.004)
    return scaled.astype(np.float32)
