"""Finds the sites that no network has learnt: very large or long ones, and bites out of the aperture's rim.

They are the ones that must not pass. The work is done on the aperture's cells.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from inspectd.frame import Pixels
from inspectd.pipelines.inference.detector import Detection
from inspectd.pipelines.optics.aperture import CELL, Aperture
from inspectd.pipelines.optics.search import LARGE
from inspectd.pipelines.optics.site import Site, measure

LEVELS = ((0.55, 4), (1.7, 4), (0.78, 12), (1.25, 12))
"""Shares of the usual light at which patches are outlined, each with the fewest cells of a patch."""
LEAST_STEP = 0.2
"""Across a sharp edge, as a share of the light. Modulation and fringes make no such step."""
LEAST_DEPTH = 0.17
"""A bite's area over the square of its length along the rim. A half disc has 0.39."""
MARGIN = 4
"""How many cells round a patch show its background."""
AREA_ERROR = 0.1
"""Of an area measured on cells."""
NEIGHBOURHOOD = np.ones((3, 3), np.uint8)


class Patch(NamedTuple):
    share: float
    window: tuple[slice, slice]
    cells: Pixels
    field: Pixels
    """The cells of the window that a sound optic would light."""


def with_patches(
    sites: Sequence[Site], image: Pixels, aperture: Aperture, counts: Callable[[Site], bool]
) -> list[Site]:
    """Adds each patch that `sites` leave unexplained and that `counts`, in place of its pieces among them."""
    if not (patches := list(_patches(aperture))):
        return list(sites)
    # A site's glow reaches a cell beyond its edge. One whose size is a guess explains nothing.
    explained: Pixels = cv2.dilate(
        _cells_of([site for site in sites if site.closed], aperture), NEIGHBOURHOOD
    )
    added = []
    for patch in patches:
        if np.count_nonzero(explained[patch.window] & patch.cells) > 0.6 * np.count_nonzero(patch.cells):
            continue
        if (site := _site(image, aperture, patch)) and counts(site):
            explained[patch.window] |= patch.cells
            added.append(site)
    taken = _cells_of(added, aperture)
    return added + [site for site in sites if not taken[aperture.near(site.x, site.y, 0)].any()]


def _cells_of(sites: Sequence[Site], aperture: Aperture) -> Pixels:
    cells = np.zeros(aperture.light.shape, np.uint8)
    for site in sites:
        cv2.fillPoly(cells, [(site.outline // CELL).astype(np.int32)], (1,))
    return cells


def _patches(aperture: Aperture) -> Iterator[Patch]:
    ranked = np.sort(aperture.light[aperture.inside])
    for share, fewest in LEVELS:
        # Off the median, so that a site over half of the aperture does not become the usual light.
        usual = ranked[int(ranked.size * (0.65 if share < 1 else 0.4))]
        mask, field = (aperture.light > share * usual).view(np.uint8), aperture.inside.view(np.uint8)
        if share < 1:
            # A sound beam is convex at every level, so a dark site is a hole in it, or a bite out of it.
            field, beams = np.zeros_like(mask), _contours(mask)
            for beam in beams:
                cv2.fillConvexPoly(field, cv2.convexHull(beam), (1,))
            holes = cv2.subtract(cv2.fillPoly(np.zeros_like(mask), beams, (1,)), mask)
            mask = holes | cv2.medianBlur(cv2.subtract(field, mask), 3)
        for contour in _contours(mask):
            x, y, width, height = cv2.boundingRect(contour)
            if width * height >= fewest:
                left, top = max(x - MARGIN, 0), max(y - MARGIN, 0)
                window = np.s_[top : y + height + MARGIN, left : x + width + MARGIN]
                cells = cv2.fillPoly(np.zeros_like(mask[window]), [contour], (1,), offset=(-left, -top))
                if cv2.countNonZero(cells) >= fewest:
                    yield Patch(share, window, cells, field[window])


def _site(image: Pixels, aperture: Aperture, patch: Patch) -> Site | None:
    x, y, width, height = (CELL * value for value in cv2.boundingRect(patch.cells))
    sharp = _sharp(image, aperture, patch)
    if not sharp and (min(width, height) <= LARGE or 0.6 < patch.share < 1.6):
        return None
    x, y = x + CELL * patch.window[1].start, y + CELL * patch.window[0].start
    site = measure(image, Detection("", 1, (x, y, x + width, y + height), True))
    if sharp:
        # A round one is measured as any other site is, so its area makes no jump as it grows.
        agrees = site.closed and site.polarity == sharp.polarity and 0.8 < site.area / sharp.area < 1.25
        return site if agrees else sharp
    # A soft one must halve or double the light, which modulation does not, and not be the beam's own top.
    strong = not -site.background / 2 < site.peak < site.background
    widest = aperture.diameter / 2.5 if site.peak > 0 else math.inf
    return site if site.closed and strong and LARGE < site.diameter <= widest else None


def _sharp(image: Pixels, aperture: Aperture, patch: Patch) -> Site | None:
    """The patch, of any shape, if the light makes one step at its edge and is level beyond."""
    # A long sliver along the rim comes from a ragged aperture, stray light, or a sensor's second tap.
    inner = cv2.erode(patch.field, NEIGHBOURHOOD, borderValue=(0,))
    open_edge = cv2.countNonZero(cv2.subtract(patch.cells, inner))
    if cv2.countNonZero(patch.cells) < LEAST_DEPTH * open_edge**2:
        return None
    sign, light, field = 1 if patch.share > 1 else -1, aperture.light[patch.window], patch.field > 0
    away, depth = (cv2.distanceTransform(mask, cv2.DIST_C, 3) for mask in (1 - patch.cells, patch.cells))
    rim = min(depth.max(), 2)
    core, _, near, _ = parts = [p & field for p in (depth >= rim, depth == rim, away == 2, away == MARGIN)]
    if not all(part.any() for part in parts):
        return None
    edge, background, beyond = (_quantile(light[part]) for part in parts[1:])
    peak, step = _quantile(light[core], 0.5 + 0.4 * sign) - background, sign * (edge - background)
    if step <= max(LEAST_STEP * abs(background), 0.6 * abs(peak), 5 * abs(beyond - background)):
        return None
    # A thin scratch moves the means of cells, but not the median of single pixels.
    rows, columns = (
        np.minimum(np.arange(span.start, span.start + count) * CELL + CELL // 2, side - 1)
        for span, count, side in zip(patch.window, light.shape, image.shape, strict=True)
    )
    pixels = image[np.ix_(rows, columns)]
    level = _quantile(pixels[near])
    if sign * (_quantile(pixels[core]) - level) < step / 2:
        return None

    signal = np.where(field & (away <= 1), (sign * (light - background)).clip(0, step), 0)
    high = cv2.resize(signal, None, fx=CELL, fy=CELL) > step / 2
    outline = max(_contours(high.view(np.uint8)), key=cv2.contourArea)[:, 0]
    outline += (CELL * patch.window[1].start, CELL * patch.window[0].start)
    area, x, y = (cv2.moments(outline)[name] for name in ("m00", "m10", "m01"))
    clutter = max(1.48 * _quantile(abs(pixels[near] - level)), 1e-4 * step)
    return Site(
        1, x / area, y / area, area, AREA_ERROR * area, peak, background, abs(peak) / clutter, outline
    )


def _contours(mask: Pixels) -> Sequence[Pixels]:
    return cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]


def _quantile(values: Pixels, share: float = 0.5) -> float:
    return float(np.sort(values)[int(share * len(values))])
