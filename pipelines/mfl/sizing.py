"""Sizes a patch of metal loss by its signal: the extent at half the peak, which is no depth of the wall."""

import math
from collections import defaultdict
from collections.abc import Iterable

import cv2
import numpy as np

from inspectd.frame import Pixels
from inspectd.pipelines.inference.detector import Corners
from inspectd.pipelines.mfl.feature import Feature, same_place
from inspectd.pipelines.mfl.labels import DEFECT, GIRTH_WELD

UNEVEN = 0.25
"""A weld's weakest quarter reads at least this share of its strongest tenth. A groove's does not."""
GROOVE_SNR = 12


def sized(features: Iterable[Feature], signal: Pixels, dead: Pixels) -> list[Feature]:
    """Each defect with its own extent and peak. Of two that turn out to be one, the weaker is dropped."""
    kept: list[Feature] = []
    near: defaultdict[int, list[Corners]] = defaultdict(list)
    for feature in sorted(features, key=lambda feature: -feature.score):
        if feature.label == GIRTH_WELD:
            label = DEFECT if _is_groove(signal, dead, feature.corners) else GIRTH_WELD
            feature = Feature(label, feature.score, _centred(signal, feature.corners))
        if feature.label == DEFECT:
            if feature.peak is None:
                feature = Feature(DEFECT, feature.score, *_extent(signal, feature.corners))
            corners = feature.corners
            stretches = [near[n] for n in range(int(corners[0]) // 32, int(corners[2]) // 32 + 1)]
            if any(same_place(corners, other, len(signal)) for others in stretches for other in others):
                continue
            for others in stretches:
                others.append(corners)
        kept.append(feature)
    return kept


def _is_groove(signal: Pixels, dead: Pixels, corners: Corners) -> bool:
    """Metal loss that goes half way round looks like a weld from near by, and must not pass as one."""
    span = slice(max(round(corners[0]) - 8, 0), round(corners[2]) + 8)
    heights = np.ptp(cv2.blur(signal[:, span], (3, 3)), axis=1)[~dead[:, span].any(1)]
    if not heights.size:
        return False
    weak, strong = np.quantile(heights, (0.25, 0.9))
    return bool(strong > GROOVE_SNR and weak < GROOVE_SNR / 2 and weak < UNEVEN * strong)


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
    if not (patch[peak] and strength[peak]):  # Among dead readings, which have no signal.
        return corners, 0.0
    strong = strength >= strength[peak] / 2
    # The radial field has a dip as strong as its peak. The axial one has weaker lobes, which do not count.
    _, parts = cv2.connectedComponents((strong & (np.sign(patch) == np.sign(patch[peak]))).view(np.uint8))
    lobes = parts == parts[peak]
    dip = strong & inside & (np.sign(patch) != np.sign(patch[peak]))
    if strength[dip].max(initial=0) > 0.75 * strength[peak]:
        lobes |= dip
    _, _, length, width = cv2.boundingRect(lobes.view(np.uint8))
    row, column = np.average(np.argwhere(lobes), 0, strength[lobes] - 0.45 * strength[peak]).tolist()
    start, edge = x + column + (1 - length) / 2, y + row + (1 - width) / 2
    return (start, edge, start + length, edge + width), float(patch[peak])


def _centred(signal: Pixels, corners: Corners) -> Corners:
    """A girth weld's box, moved to where the sensors together read it strongest. Distances start there."""
    left, top, right, bottom = corners
    start = max(round(left) - 2, 0)
    profile = signal[:, start : round(right) + 2].mean(0)
    profile = abs(profile - (profile[0] + profile[-1]) / 2)
    weights = (profile - profile.max() / 2).clip(0) + 1e-9
    shift = start + float(np.average(np.arange(len(profile)), weights=weights)) + 0.5 - (left + right) / 2
    return left + shift, top, right + shift, bottom
