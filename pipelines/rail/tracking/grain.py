"""How far the rail has moved between two frames, by the grain of its steel."""

import cv2
import numpy as np

from inspectd.frame import Pixels

ROWS, COLUMNS = 256, 24
LEAST_OVERLAP = 0.12
# In standard deviations of the agreement between unrelated rails.
SURE = 7.0


def grain(strip: Pixels) -> bytes:
    """Whether each cell is brighter than the next. With one bit a cell, no large mark outvotes the rest."""
    small = cv2.resize(strip, (2 * COLUMNS, 2 * ROWS + 2), interpolation=cv2.INTER_LINEAR).astype(np.float32)
    slope = np.diff(cv2.resize(small, (COLUMNS, ROWS + 1), interpolation=cv2.INTER_AREA), axis=0)
    return np.packbits(slope.T > 0).tobytes()


def shift(before: bytes, after: bytes) -> float | None:
    """How far the view has gone down the rail, in frame lengths. None if the two do not clearly overlap."""
    bits = np.unpackbits(np.frombuffer(before + after, np.uint8)).reshape(2, COLUMNS, ROWS).astype(np.float32)
    bits -= bits.mean(2, keepdims=True)
    first, second = np.fft.rfft(bits, 2 * ROWS)
    lags = np.fft.fftfreq(2 * ROWS)
    overlaps = 1 - 2 * np.abs(lags)
    scores = np.fft.irfft((first * second.conj()).sum(0)) / np.sqrt(overlaps.clip(LEAST_OVERLAP))
    scores[overlaps < LEAST_OVERLAP] = 0
    best = int(scores.argmax())
    # Corrugation repeats, and then other lags agree nearly as well.
    others = np.delete(scores, np.arange(best - 3, best + 4) % len(scores))
    if scores[best] <= max(SURE * others.std(), 1.5 * others.max()):
        return None
    return float(2 * lags[best])
