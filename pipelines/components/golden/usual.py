"""How much a good board differs from the taught one, estimated from the frame itself."""

import cv2
import numpy as np

from inspectd.frame import Pixels
from inspectd.pipelines.components.golden.planes import square

SAMPLES, DISTRICTS = 6000, 12
MANY_PARTS = 20
CROWD, CROWD_HEADROOM, CROWD_MOST = 7, 1.8, 2
"""The bars keep this headroom over the seventh strongest of the weak differences, and at most double."""


def sample(valid: Pixels) -> Pixels:
    """The flat indices of some valid cells, in an order that keeps neighbours together."""
    samples = np.flatnonzero(valid)
    samples = samples[:: len(samples) // SAMPLES + 1]
    return samples[np.argsort(samples % valid.shape[1] * 4 // valid.shape[1], kind="stable")]


def level(values: Pixels) -> float:
    """A high quantile in a middling district. Where some districts agree far better, the rest are faults."""
    districts = np.sort(np.resize(values, (DISTRICTS, len(values) // DISTRICTS + 1)))
    highs = np.sort(districts[:, int(0.85 * districts.shape[1])])
    return float(min(highs[DISTRICTS // 2 - 1], 3 * highs[1]))


def by_contrast(values: Pixels, contrast: Pixels, samples: Pixels) -> Pixels:
    """Good boards differ more at edges than on plain ground."""
    values, levels = values.ravel()[samples], contrast.ravel()[samples]
    low, high = np.quantile(levels, (0.5, 0.75))
    plain, edges = levels <= low, levels >= high
    base, start = level(values[plain]), float(levels[plain].mean())
    slope = max(level(values[edges]) - base, 0) / (float(levels[edges].mean()) - start + 1)
    return np.asarray(base + slope * np.maximum(contrast - start, 0))


def among_parts(values: Pixels, usual: Pixels) -> Pixels:
    """Parts vary from board to board more than the print around them does."""
    if len(values) < MANY_PARTS:
        return usual
    return np.asarray(usual * max(1, np.quantile(values / (usual + 1e-3), 0.75)))


def peaks(shares: Pixels) -> Pixels:
    """The highest share in each patch that comes near its bar."""
    near = shares >= 0.8 / CROWD_HEADROOM
    count, patches = cv2.connectedComponents(cv2.dilate(near.view(np.uint8), square(3)))
    highest = np.zeros(count, np.float32)
    np.maximum.at(highest, patches[near].astype(int), shares[near])
    return highest


def crowding(shares: Pixels) -> float:
    """By how much to raise the bars. Many weak differences are how this board's parts were placed."""
    weak = np.sort(shares[shares < CROWD_MOST * 1.25])
    return float(np.clip(CROWD_HEADROOM * weak[-CROWD], 1, CROWD_MOST)) if len(weak) >= CROWD else 1.0
