"""Finds the sites of one frame, by either method, and keeps those that are worth reporting."""

import math
from collections.abc import Sequence

import numpy as np

from inspectd.frame import Pixels
from inspectd.pipelines.inference.detector import Detection, Detector
from inspectd.pipelines.optics.aperture import CELL, Aperture
from inspectd.pipelines.optics.planes import BINNING, binned, planes
from inspectd.pipelines.optics.site import Site, measure

LARGE = 64
"""The diameter, in pixels, from which a site is also sought at an eighth of the frame's size."""
NARROWEST_BEAM = {"dark": 0, "both": 100, "bright": math.inf}
"""By polarity, the diameter from which a lone patch of light is a beam and not a site."""


def detect(detector: Detector, small: Pixels, scale: int, image: Pixels) -> list[Detection]:
    """In pixels of `image`. What is centred in the mirrored padding is an echo, and left out."""
    found = []
    for detection in detector.detect(planes(small)):
        left, top, right, bottom = (side * scale for side in detection.corners)
        if left + right < 2 * image.shape[1] and top + bottom < 2 * image.shape[0]:
            found.append(detection._replace(corners=(left, top, right, bottom)))
    return found


def large_sites(detector: Detector, cells: Pixels, image: Pixels) -> list[Site]:
    """At this scale the beam's modulation looks like sites too, but it does not halve or double the light."""
    detections = detect(detector, binned(cells), BINNING * CELL, image)
    sites = (measure(image, d) for d in detections if d.corners[2] - d.corners[0] > 0.75 * LARGE)
    return [s for s in sites if s.diameter > LARGE and not -s.background / 2 < s.peak < s.background]


def is_the_beam(site: Site, aperture: Aperture) -> bool:
    """Bright, much of the aperture, and with darkness round it."""
    alone = aperture.narrow or (bool(aperture.outline) and site.background < site.peak / 20)
    return alone and site.peak > 0 and site.diameter > max(LARGE, aperture.diameter / 5)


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
    """Largest first, and without those that are centred within a larger one."""
    points = np.array([complex(site.x, site.y) for site in sites])
    free, kept = np.ones(len(sites), bool), []
    for n in sorted(range(len(sites)), key=lambda n: -sites[n].area):
        if free[n]:
            kept.append(sites[n])
            free &= abs(points - points[n]) > 0.6 * sites[n].diameter
    return kept
