"""Sizes a patch of metal loss by its signal: the extent at half the peak, which is no depth of the wall."""

import math
from collections import defaultdict
from collections.abc import Iterable

import cv2
import numpy as np

from inspectd.frame import Pixels
from inspectd.pipelines.inference.detector import Corners
from inspectd.pipelines.mfl.feature import Feature, same_place
from inspectd.pipelines.mfl.labels import DEFECT


def sized(features: Iterable[Feature], signal: Pixels) -> list[Feature]:
    """Each defect with its own extent and peak. Of two that turn out to be one, the weaker is dropped."""
    kept: list[Feature] = []
    near: defaultdict[int, list[Corners]] = defaultdict(list)
    for feature in sorted(features, key=lambda feature: -feature.score):
        if feature.label == DEFECT:
            corners, peak = _extent(signal, feature.corners)
            stretches = [near[n] for n in range(int(corners[0]) // 32, int(corners[2]) // 32 + 1)]
            if any(same_place(corners, other, len(signal)) for others in stretches for other in others):
                continue
            for others in stretches:
                others.append(corners)
            feature = feature._replace(corners=corners, peak=peak)
        kept.append(feature)
    return kept


def _extent(signal: Pixels, corners: Corners) -> tuple[Corners, float]:
    """The extent of what lies at `corners`, and its peak over the wall beside it, with its sign."""
    sensors, samples = signal.shape
    left, top = min(max(math.floor(corners[0]), 0), samples - 1), math.floor(corners[1])
    right, bottom = max(min(math.ceil(corners[2]), samples), left + 1), max(math.ceil(corners[3]), top + 1)
    bottom = min(bottom, top + sensors)
    along, across = right - left + 2, min((bottom - top) // 2 + 2, (sensors - bottom + top) // 2)
    x, y = max(left - along, 0), top - across
    patch = signal[np.arange(y, bottom + across) % sensors, x : right + along]
    inside = np.zeros(patch.shape, bool)
    inside[top - y : bottom - y, left - x : right - x] = True
    patch = patch - (np.median(patch[~inside]) if not inside.all() else 0)
    strength = abs(cv2.GaussianBlur(patch, (3, 3), 0.5))
    peak = np.unravel_index((strength * inside).argmax(), patch.shape)
    strong = strength >= strength[peak] / 2
    # The radial field has a dip as strong as its peak. The axial one has weaker lobes, which do not count.
    _, parts = cv2.connectedComponents((strong & (patch * patch[peak] > 0)).view(np.uint8))
    lobes = parts == parts[peak]
    dip = strong & inside & (patch * patch[peak] < 0)
    if strength[dip].max(initial=0) > 0.75 * strength[peak]:
        lobes |= dip
    dx, dy, length, width = cv2.boundingRect(lobes.view(np.uint8))
    return (x + dx, y + dy, x + dx + length, y + dy + width), float(patch[peak])
