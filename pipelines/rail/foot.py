"""Tells the head from the foot beneath it, where the lamp lights both."""

import numpy as np

from inspectd.frame import Pixels

SHADOW = 0.7
"""The head's shadow has less than this share of the foot's light."""
FLAT = 0.06


def head_on_foot(band: Pixels, peak: float) -> tuple[int, int]:
    """The head's part of a band's profile: all of it, unless the band is the foot.

    A foot is twice as wide as the head, centred on it, and dim. Shoulders can be all of that too, and must
    not go uninspected, so it also takes the head's shadow on both sides, or a flat foot that ends in a step.
    """
    whole, fifth, reach = (0, len(band)), len(band) // 5, len(band) * 3 // 8
    if fifth < 3:
        return whole
    flanks = band[:reach], band[::-1][:reach]
    dimmer, foot = sorted(float(np.sort(flank[:fifth])[fifth // 2]) for flank in flanks)
    if foot > min(0.56 * peak, 1.3 * dimmer):
        return whole
    narrower, wider = sorted(widths := [_foot_width(flank, foot, peak) for flank in flanks])
    if narrower < max(0.7 * wider, len(band) / 6):
        return whole
    return widths[0], len(band) - widths[1]


def _foot_width(flank: Pixels, foot: float, peak: float) -> int:
    """From the foot's rim in to the head, or 0 if no head starts there."""
    skip = len(flank) // 3
    darkest = skip + int(flank[skip:].argmin())
    if flank[darkest] < SHADOW * foot:
        rise = np.flatnonzero(flank[darkest:] > foot)
        return darkest + int(rise[0]) if len(rise) else 0
    edge = int((flank > foot + 0.2 * (peak - foot)).argmax())
    is_flat = edge > 3 and np.abs(flank[1 : edge - 1] - foot).mean() < FLAT * foot
    return edge if is_flat and flank[edge : edge + 2].max() > foot + 0.45 * (peak - foot) else 0
