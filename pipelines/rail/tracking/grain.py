"""How far the rail has moved between two frames, by the grain of its steel."""

import math
from functools import lru_cache

import cv2
import numpy as np

from inspectd.frame import Pixels

ROWS, COLUMNS = 256, 24
LEAST_OVERLAP = 0.12
# In standard deviations of the agreement between unrelated rails.
SURE = 7.0

_LAGS = 2 * np.fft.fftfreq(2 * ROWS)
_OVERLAPS = 1 - np.abs(_LAGS)
_WEIGHTS = np.where(_OVERLAPS < LEAST_OVERLAP, 0, _OVERLAPS.clip(LEAST_OVERLAP) ** -0.5)
_PEAK = np.arange(-3, 4)


def grain(strip: Pixels) -> bytes:
    """Whether each cell is brighter than the next. With one bit a cell, no large mark outvotes the rest."""
    small = cv2.resize(strip, (2 * COLUMNS, 2 * ROWS + 2), interpolation=cv2.INTER_LINEAR).astype(np.float32)
    cells = cv2.resize(small, (COLUMNS, ROWS + 1), interpolation=cv2.INTER_AREA)
    return np.packbits((cells[1:] > cells[:-1]).T).tobytes()


def shift(before: bytes, after: bytes) -> float | None:
    """How far the view has gone down the rail, in frame lengths. None if the two do not clearly overlap."""
    products = cv2.mulSpectrums(_spectra(before), _spectra(after), cv2.DFT_ROWS, conjB=True)
    scores = cv2.idft(products.sum(0, keepdims=True), flags=cv2.DFT_REAL_OUTPUT)[0] * _WEIGHTS
    best = int(scores.argmax())
    # Corrugation repeats, and then other lags agree nearly as well.
    highest, count = scores[best], len(scores) - len(_PEAK)
    scores.put(best + _PEAK, 0, mode="wrap")
    deviation = math.sqrt(max(scores @ scores / count - (scores.sum() / count) ** 2, 0))
    return float(_LAGS[best]) if highest > max(SURE * deviation, 1.5 * scores.max()) else None


@lru_cache(maxsize=4)  # Each frame is matched with the one before it, and then with the one after.
def _spectra(packed: bytes) -> Pixels:
    bits = np.unpackbits(np.frombuffer(packed, np.uint8)).reshape(COLUMNS, ROWS).astype(np.float32)
    padded = np.zeros((COLUMNS, 2 * ROWS), np.float32)
    padded[:, :ROWS] = bits - bits.sum(1, keepdims=True) / ROWS
    return cv2.dft(padded, flags=cv2.DFT_ROWS)
