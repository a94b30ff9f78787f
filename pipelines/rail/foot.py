"""Tells the head from the foot beneath it, where the lamp lights both.

A foot is twice as wide as the head, centred on it, and dim. Shoulders can be all of that too, and must not go
uninspected. So it also takes the head's shadow on both sides, or a flat foot that ends in a step.
"""

import cv2
import numpy as np

from inspectd.frame import Pixels

BRIGHTEST_FOOT = 0.56
"""As a share of the running band's light."""
SHADOW = 0.7
"""The head's shadow has less than this share of the foot's light."""


def between_shadows(profile: Pixels, start: int, end: int, peak: float) -> tuple[int, int] | None:
    """The head round a running band, if it casts a shadow on a foot on each side."""
    span, sides = end - start, []
    if span < 4:
        return None
    for outwards in (profile[: start + span // 4][::-1], profile[end - span // 4 :]):
        if (shadow := _shadow(outwards[: 2 * span], max(span // 3, 3), peak)) is None:
            return None
        sides.append((outwards, shadow))
    first, last = start + span // 4 - sides[0][1], end - span // 4 + sides[1][1]
    width = last - first
    feet = [outwards[shadow + width // 6 : shadow + width * 2 // 5] for outwards, shadow in sides]
    if min(map(len, feet)) < 2:
        return None
    both = np.concatenate(feet)
    is_foot = both.max() < BRIGHTEST_FOOT * peak and np.abs(both - both.mean()).mean() < 0.12 * both.mean()
    return (first, last) if is_foot else None


def _shadow(outwards: Pixels, reach: int, peak: float) -> int | None:
    """The first column that is dark, and much darker than one soon after it."""
    ahead = cv2.dilate(outwards[None], np.ones((1, reach), np.uint8), anchor=(0, 0))[0]
    is_shadow = outwards < np.minimum(SHADOW * ahead - 2, 0.3 * peak)
    return first if is_shadow[first := int(is_shadow.argmax())] else None


def on_flat_foot(band: Pixels, peak: float) -> tuple[int, int]:
    """The head's part of a band's profile: all of it, unless the band is an evenly lit foot."""
    whole, fifth, reach = (0, len(band)), len(band) // 5, len(band) * 3 // 8
    if fifth < 3:
        return whole
    flanks = band[:reach], band[::-1][:reach]
    dimmer, foot = sorted(float(np.sort(flank[:fifth])[fifth // 2]) for flank in flanks)
    if foot > min(BRIGHTEST_FOOT * peak, 1.3 * dimmer):
        return whole
    left, right = (_flat_width(flank, foot, peak) for flank in flanks)
    is_centred = min(left, right) >= max(0.7 * max(left, right), len(band) / 6)
    return (left, len(band) - right) if is_centred else whole


def _flat_width(flank: Pixels, foot: float, peak: float) -> int:
    """From the foot's rim in to the step, or 0 if there is none."""
    edge = int((flank > foot + 0.2 * (peak - foot)).argmax())
    is_flat = edge > 3 and np.abs(flank[1 : edge - 1] - foot).mean() < 0.06 * foot
    return edge if is_flat and flank[edge : edge + 2].max() > foot + 0.45 * (peak - foot) else 0
