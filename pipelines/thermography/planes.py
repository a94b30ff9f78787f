"""The detector's input: a shot's departures in units of the plate's own texture and noise, at each scale."""

from typing import NamedTuple

import cv2
import numpy as np

from inspectd.frame import Pixels
from inspectd.pipelines.thermography.normalisation import DELAYS, WINDOWS, Departures
from inspectd.pipelines.thermography.texture import background, blurred, flattened, picks, shrunk, whitening

CHANNELS = 1 + WINDOWS + len(DELAYS) + 2
"""The residuals, a matched filter for each depth, the gain, and where the plate is."""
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

    With the levels comes the enhanced image, in deviations of sound material.
    """
    height, width = shot.judged.shape
    layers, share = np.dstack([shot.residuals, shot.gain, shot.offset]), shot.judged.astype(np.float32)
    levels: list[Level] = []
    while np.count_nonzero(judged := share > 0.7) >= 50:
        filled = layers * (judged / share.clip(0.7))[..., None] if levels else layers
        residuals = _whitened(flattened(filled[..., :-2], judged), judged, shot.floor)
        matched = _matched(filled, judged, shot)
        if not levels:
            enhanced = _enhanced(residuals, matched, judged)
        signals = [
            *np.moveaxis(residuals, 2, 0),
            *np.moveaxis(matched, 2, 0),
            _relief(filled[..., -2], judged),
        ]
        planes = np.stack([*map(_bytes, signals), judged * np.uint8(32) + np.uint8(128)])
        levels.append(Level(planes, (width / judged.shape[1], height / judged.shape[0])))
        size = (judged.shape[1] // ZOOM, judged.shape[0] // ZOOM)
        if min(size) < SMALLEST_SIDE:
            break
        layers, share = (shrunk(image, size) for image in (layers, share))
    return levels, enhanced


def _bytes(signal: Pixels) -> Pixels:
    """Linear around the noise and logarithmic above it, so that no contrast is too strong for a byte."""
    half = signal * np.float32(0.5)
    size = np.log(np.abs(half) + np.sqrt(half * half + 1))  # arcsinh, several times faster
    plane: Pixels = (np.copysign(size, half) * 24 + 128.5).clip(0, 255).astype(np.uint8)
    return plane


def _whitened(layers: Pixels, judged: Pixels, floor: Pixels) -> Pixels:
    """Weave and noise each have their own course in time. What is common on this plate counts for less."""
    band = picks(blurred(layers, judged, 1), judged) - picks(blurred(layers, judged, 3), judged)
    return _despeckled(layers @ whitening(band / BAND_GAIN, floor).astype(np.float32))


def _matched(layers: Pixels, judged: Pixels, shot: Departures) -> Pixels:
    """For each depth, the mix of windows that shows a warm defect best against this plate's texture.

    Gain and offset are not removed first: where they are even, they tell of a defect too.
    """
    mix = np.vstack([np.eye(len(shot.model)), shot.model.T]).astype(np.float32)
    windows = flattened(layers @ mix, judged)
    windows -= background(windows, judged)
    matrix = whitening(picks(blurred(windows, judged, 1.2), judged) / BLUR_GAIN, shot.floor / 2)
    seen = matrix @ shot.signatures
    return _despeckled(
        windows @ (matrix @ seen / np.linalg.norm(seen, axis=0).clip(1e-30)).astype(np.float32)
    )


def _despeckled(layers: Pixels) -> Pixels:
    """A pixel that blinks stands alone, which nothing beneath the surface does."""
    images = np.ascontiguousarray(np.moveaxis(layers, 2, 0))
    for image in images:
        around = cv2.medianBlur(image, 3)
        np.copyto(image, around, where=np.abs(image - around) > 5 + np.abs(around))
    return np.moveaxis(images, 0, 2)


def _relief(gain: Pixels, judged: Pixels) -> Pixels:
    """The gain without the lamps' pattern. Stains stand out in it, and not in the residuals."""
    relief = (gain / blurred(gain, judged, 10).clip(1e-3) - 1) * judged
    scaled: Pixels = relief / np.hypot(1.48 * np.median(np.abs(picks(relief, judged))), 0.004)
    return scaled.astype(np.float32)


def _enhanced(residuals: Pixels, matched: Pixels, judged: Pixels) -> Pixels:
    """Bright where a matched filter answers, or where the commonest residual is large in either sign."""
    values = picks(residuals, judged)
    # Capped, so that one shallow defect does not decide which is commonest.
    values = values * np.minimum(1, 6 / np.linalg.norm(values, axis=1, keepdims=True).clip(1e-6))
    size = np.abs(blurred(residuals @ np.linalg.eigh(values.T @ values)[1][:, -1], judged, 1.5))
    for image in np.moveaxis(matched, 2, 0):
        size = np.maximum(size, blurred(image, judged, 1.5))
    low, middle = np.quantile(picks(size, judged), (0.16, 0.5))
    # The floor is a little under what white noise gives.
    enhanced: Pixels = ((size - middle) / max(middle - low, 0.1)).astype(np.float32)
    return enhanced
