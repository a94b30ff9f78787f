"""The detector's input: a shot's departures in units of the plate's own texture and noise, at each scale."""

from typing import NamedTuple

import cv2
import numpy as np

from inspectd.frame import Pixels
from inspectd.pipelines.thermography.normalisation import WINDOWS, Departures

CHANNELS = WINDOWS + 3
"""The cold frames, the windows, the gain, and where the plate is."""
ZOOM = 3
SMALLEST_SIDE = 20
SMALLEST_COARSE = 10
"""In its own pixels, the least length that a coarse level answers for."""
BAND_GAIN = 0.23
"""The deviation of white noise after the band pass."""


class Level(NamedTuple):
    """One scale of the pyramid."""

    planes: Pixels
    """CHANNELS×h×w bytes."""
    scale: tuple[float, float]
    """Pixels of the shot to one of these, along x and y."""


def pyramid(shot: Departures) -> tuple[list[Level], Pixels]:
    """Full size, then a third of it, and so on: a defect of any size is a moderate one on some level.

    With the levels come the full-size residuals, in which sound material has a deviation of about 1.
    """
    height, width = shot.judged.shape
    layers, share = np.dstack([shot.residuals, shot.gain]), shot.judged.astype(np.float32)
    levels, residuals = [], []
    while np.count_nonzero(judged := share > 0.7) >= 50:
        filled = layers * (judged / share.clip(0.7))[..., None]
        residuals.append(_whitened(flattened(filled[..., :-1], judged), judged, shot.floor))
        signal = np.dstack([residuals[-1], _relief(filled[..., -1], judged)])
        # Linear around the noise and logarithmic above it, so that no contrast is too strong for a byte.
        planes = np.dstack([np.arcsinh(signal / 2) * 24, judged * np.float32(32)]) + 128.5
        planes = np.ascontiguousarray(planes.clip(0, 255).astype(np.uint8).transpose(2, 0, 1))
        levels.append(Level(planes, (width / judged.shape[1], height / judged.shape[0])))
        size = (judged.shape[1] // ZOOM, judged.shape[0] // ZOOM)
        if min(size) < SMALLEST_SIDE:
            break
        layers, share = (_shrunk(image, size) for image in (layers, share))
    return levels, residuals[0]


def anomaly(residuals: Pixels, judged: Pixels) -> Pixels:
    """The enhanced image: the size of the two commonest departures, in deviations of sound material."""
    smooth = blurred(residuals, judged, 1.5)
    values = smooth.reshape(judged.size, -1)[_picks(judged)]
    # Capped, so that one shallow defect does not claim both.
    values *= np.minimum(1, 1.5 / np.linalg.norm(values, axis=1, keepdims=True).clip(1e-6))
    size = np.linalg.norm(smooth @ np.linalg.eigh(values.T @ values)[1][:, -2:], axis=2)
    low, middle = np.quantile(size.ravel()[_picks(judged)], (0.16, 0.5))
    # The floor is a little under what white noise gives.
    image: Pixels = ((size - middle) / max(middle - low, 0.08)).astype(np.float32)
    return image


def blurred(image: Pixels, judged: Pixels, sigma: float) -> Pixels:
    """A Gaussian blur that takes nothing from beyond the plate."""
    weight = judged.astype(np.float32).reshape(judged.shape + (1,) * (image.ndim - 2))
    total = cv2.GaussianBlur(image * weight, (0, 0), sigma)
    mean: Pixels = total * (weight / cv2.GaussianBlur(weight, (0, 0), sigma).reshape(weight.shape).clip(1e-3))
    return mean


def _shrunk(image: Pixels, size: tuple[int, int]) -> Pixels:
    # OpenCV averages areas of at most four channels at once.
    if image.ndim == 3:
        return np.dstack([_shrunk(image[..., n], size) for n in range(image.shape[2])])
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def _picks(judged: Pixels) -> Pixels:
    places = np.flatnonzero(judged)
    return places[:: (len(places) // 3000) | 1]


def flattened(layers: Pixels, judged: Pixels) -> Pixels:
    """Less the quadratic surface that fits most of the plate."""
    y, x = (np.indices(judged.shape, np.float32) / np.float32(max(judged.shape)) - 0.5).reshape(2, -1)
    terms = np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], 1)
    picks = _picks(judged)
    known, values = terms[picks], layers.reshape(len(terms), -1)[picks]
    errors = values - np.median(values, axis=0)
    for _ in range(3):
        energy = (errors**2).sum(1)
        sound = energy <= np.quantile(energy, 0.65)
        fit = np.linalg.lstsq(known[sound], values[sound], rcond=1e-4)[0]
        errors = values - known @ fit
    flat: Pixels = (layers - (terms @ fit).reshape(layers.shape)) * judged[..., None]
    return flat


def _whitened(layers: Pixels, judged: Pixels, floor: Pixels) -> Pixels:
    """Weave and noise each have their own course in time. What is common on this plate counts for less."""
    band = blurred(layers, judged, 1) - blurred(layers, judged, 3)
    values = band.reshape(judged.size, -1)[_picks(judged)].astype(np.float64) / BAND_GAIN
    sound, matrix = values, np.eye(len(floor))
    for _ in range(4):
        energy = ((values @ matrix) ** 2).sum(1)
        sound = values[energy <= 2.5 * np.quantile(energy, 0.4)]
        variances, axes = np.linalg.eigh(sound.T @ sound / len(sound) + np.diag(floor**2))
        matrix = axes / np.sqrt(variances) @ axes.T
    whitened: Pixels = layers @ matrix.astype(np.float32)
    # A pixel that blinks stands alone, which nothing beneath the surface does.
    around = np.dstack([cv2.medianBlur(whitened[..., n].copy(), 3) for n in range(len(floor))])
    return np.where(np.abs(whitened - around) > 5 + np.abs(around), around, whitened)


def _relief(gain: Pixels, judged: Pixels) -> Pixels:
    """The gain without the lamps' pattern. Stains stand out in it, and not in the residuals."""
    relief = (gain / blurred(gain, judged, 10).clip(1e-3) - 1) * judged
    scaled: Pixels = relief / np.hypot(1.48 * np.median(np.abs(relief.ravel()[_picks(judged)])), 0.004)
    return scaled.astype(np.float32)
