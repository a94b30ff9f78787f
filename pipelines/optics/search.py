"""Finds the sites of one frame, by either method, and keeps those that are worth reporting."""

import math
from collections.abc import Sequence

import numpy as np

from inspectd.frame import Pixels
from inspectd.pipelines.inference.detector import Detection, Detector
from inspectd.pipelines.optics.aperture import CELL, Aperture
from inspectd.pipelines.optics.planes import BINNING, MULTIPLE, planes
from inspectd.pipelines.optics.site import Site

LARGE = 64
"""The diameter, in pixels, above which a site is not left to the network alone."""
MOST_CREDIT = 3
NARROWEST_BEAM = {"dark": 0, "both": 100, "bright": math.inf}
"""By polarity, the diameter from which a lone patch of light is a beam and not a site."""


def detect(
    detector: Detector, half: Pixels, image: Pixels, within: Sequence[tuple[float, float]]
) -> list[Detection]:
    """In pixels of `image`, and only round the outline `within` if there is one."""
    start, end = np.zeros(2, int), np.array(half.shape[::-1])
    if within:
        points = np.array(within) / BINNING
        size = np.minimum(np.ceil((np.ptp(points, axis=0) + 4) / MULTIPLE).astype(int) * MULTIPLE, end)
        start = ((points.min(0) + points.max(0) - size) // 2).astype(int).clip(0, end - size)
        end = start + size
    (x, y), found = start.tolist(), []
    for detection in detector.detect(planes(half)[:, y : end[1], x : end[0]]):
        left, top, right, bottom = (
            BINNING * (a + b) for a, b in zip(detection.corners, (x, y, x, y), strict=True)
        )
        # What is centred in the mirrored padding is an echo.
        if left + right < 2 * image.shape[1] and top + bottom < 2 * image.shape[0]:
            found.append(detection._replace(corners=(left, top, right, bottom)))
    return found


def with_odds(score: float, factor: float) -> float:
    return score * factor / (score * factor + 1 - score)


def credited(site: Site) -> Site:
    """The network may take a ringed site for dust. One that measures well above the clutter gains odds."""
    credit = min(max((site.snr / 3) ** 2, 1), MOST_CREDIT) if site.closed else 1
    return site._replace(score=round(with_odds(site.score, credit), 4))


def is_the_beam(site: Site, aperture: Aperture) -> bool:
    """Bright, much of the aperture, and with darkness round it."""
    alone = aperture.narrow or (bool(aperture.outline) and site.background < site.peak / 20)
    return alone and site.peak > 0 and site.diameter > max(LARGE, aperture.diameter / 5)


def is_a_ghost(site: Site) -> bool:
    """Stray light: far wider than sites are, and too weak for one that has grown so far."""
    return site.diameter > 1.5 * LARGE and site.snr < 6 and abs(site.peak) < site.background / 2


def is_judgeable(site: Site, aperture: Aperture) -> bool:
    """Not outside the aperture, and not a gap in a saturated area."""
    if site.peak < 0:
        saturated = aperture.saturated[aperture.near(site.x, site.y, site.diameter + CELL)]
        if np.count_nonzero(saturated) > 0.15 * saturated.size:
            return False
    elif aperture.narrow:
        return (
            True  # What looks like a narrow beam may be a large site on a black field, with more beside it.
        )
    return bool(aperture.inside[aperture.near(site.x, site.y, CELL)].any())


def distinct(sites: Sequence[Site]) -> list[Site]:
    """Largest first, without those centred within a larger one. A guessed size hides only its middle."""
    points = np.array([complex(site.x, site.y) for site in sites])
    free, kept = np.ones(len(sites), bool), []
    for n in sorted(range(len(sites)), key=lambda n: -sites[n].area):
        if free[n]:
            kept.append(sites[n])
            free &= abs(points - points[n]) > 0.6 * min(
                sites[n].diameter, math.inf if sites[n].closed else LARGE
            )
    return kept
