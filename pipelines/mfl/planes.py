"""The detector's input. Training and serving both make it here."""

import cv2
import numpy as np

from inspectd.frame import Pixels

CHANNELS = 4
WRAP = 16
"""The rows that are repeated above and below, so that 12 o'clock is a place like any other."""
END = 8
"""The columns that are added at either end, as readings that are missing."""
NEUTRAL, MISSING = 128, 224
BLANK = np.array([NEUTRAL, NEUTRAL, NEUTRAL, MISSING], np.uint8)[:, None, None]
DETAIL_SAMPLES = 17
TEXTURE_SAMPLES = 128


def planes(signal: Pixels, dead: Pixels) -> Pixels:
    """The signal, its detail, its spots over the wall's texture, and that or MISSING."""
    signal, dead = (np.pad(plane, ((WRAP, WRAP), (0, 0)), "wrap") for plane in (signal, dead))
    stacked = np.empty((CHANNELS, len(signal), signal.shape[1] + 2 * END), np.uint8)
    stacked[:] = BLANK
    inner = stacked[..., END:-END]
    inner[0] = compressed(signal)
    inner[1] = compressed(signal - cv2.blur(signal, (DETAIL_SAMPLES, 1)))
    spots = cv2.GaussianBlur(signal, (5, 5), 0.9) - cv2.GaussianBlur(signal, (15, 15), 3)
    texture = _texture(spots[WRAP:-WRAP], dead[WRAP:-WRAP])
    inner[2] = _as_bytes(spots / texture, 2.5)
    inner[3] = _as_bytes(np.log(texture.clip(max=8)), 24)
    inner[3][dead] = MISSING
    return stacked


def compressed(signal: Pixels) -> Pixels:
    """Bytes about 128: linear within the noise, and logarithmic up to 400 times it."""
    return _as_bytes(np.copysign(cv2.log(abs(signal) / 3 + 1), signal), 26)


def _texture(spots: Pixels, dead: Pixels) -> Pixels:
    """For each sample, the median size of the spots in the stretch of pipe about it."""
    stretches = max(1, round(spots.shape[1] / TEXTURE_SAMPLES))
    sizes, gone = (np.array_split(plane[::2, ::2], stretches, 1) for plane in (spots, dead))
    medians = [1 if out.all() else np.median(abs(size[~out])) for size, out in zip(sizes, gone, strict=True)]
    return cv2.resize(np.array([medians], np.float32).clip(0.1), (spots.shape[1], 1))


def _as_bytes(plane: Pixels, gain: float) -> Pixels:
    return cv2.addWeighted(plane, gain, plane, 0, NEUTRAL, dtype=cv2.CV_8U)
