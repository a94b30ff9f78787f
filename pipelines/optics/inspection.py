"""Judges one frame."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import cv2
import numpy as np

from inspectd.events import Box, Finding
from inspectd.frame import Frame, Pixels
from inspectd.pipeline import Inspection
from inspectd.pipelines.inference.classifier import Classifier
from inspectd.pipelines.inference.detector import Detector, bounding_box
from inspectd.pipelines.inference.model import ModelPipeline
from inspectd.pipelines.inference.runner import Runner
from inspectd.pipelines.optics import search
from inspectd.pipelines.optics.aperture import CELL, Aperture, find_aperture
from inspectd.pipelines.optics.history import History
from inspectd.pipelines.optics.patches import with_patches
from inspectd.pipelines.optics.planes import BINNING, binned, grey, shrunk
from inspectd.pipelines.optics.site import CLEAR_SNR, Site, measure
from inspectd.pipelines.optics.tiles import find_in_tiles
from inspectd.tracker import Tracker

if TYPE_CHECKING:
    from inspectd.pipelines.optics import OpticsSettings

MIN_SIDE, MAX_PIXELS = 35, 100_000_000
MAX_SITES = 5000


class Optics(ModelPipeline):
    def __init__(self, settings: OpticsSettings, runner: Runner) -> None:
        super().__init__(runner)
        self._settings = settings
        self._threshold = settings.threshold or runner.info.thresholds[-1]
        lowest = search.with_odds(self._threshold, 1 / search.MOST_CREDIT)
        self._network = (
            Classifier(runner) if settings.method == "tile-cnn" else Detector(runner, lowest, 4 * MAX_SITES)
        )

    def tracker(self, state: bytes | None) -> Tracker:
        return History(state, self._settings.max_diameter_px)

    def inspect(self, frame: Frame) -> Inspection:
        settings, (height, width) = self._settings, frame.pixels.shape[:2]

        def refuse(reason: str) -> Inspection:
            return Inspection(coverage=0, reason=reason, unjudged=[(0, 0, width, height)])

        if min(height, width) < MIN_SIDE or height * width > MAX_PIXELS:
            return refuse("too_small" if min(height, width) < MIN_SIDE else "too_large")
        if frame.pixels.dtype.kind == "f" and not np.isfinite(frame.pixels).all():
            return refuse("not_finite")
        image = grey(frame)
        half = binned(image)
        cells = shrunk(half, CELL // BINNING)
        narrowest = search.NARROWEST_BEAM[settings.polarity]
        aperture = find_aperture(image, cells, frame.full_scale, settings.min_level, narrowest)
        if np.count_nonzero(aperture.saturated) > np.count_nonzero(aperture.inside) / 2:
            return refuse("saturated")

        sites, doubt = self._search(image, half, aperture)
        # A dark field can be black but for its sites, and then they show that the light is on.
        if not (aperture.lit or any(site.peak > 0 and site.snr >= CLEAR_SNR for site in sites)):
            return refuse("no_beam")

        blind = aperture.saturated.copy()
        for site in sites:
            if site.peak > 0:  # Its own light saturates these cells.
                blind[aperture.near(site.x, site.y, 0.6 * site.diameter)] = False
        coverage = 1 - np.count_nonzero(blind) / np.count_nonzero(aperture.inside)
        return Inspection(
            coverage=0 if doubt else round(float(coverage), 4),
            reason=doubt or ("saturated" if blind.any() else None),
            findings=[self._finding(site, height, width) for site in sites],
            unjudged=_boxes(blind, height, width),
            outline=aperture.outline,
            images={"mask": lambda: _mask(sites, height, width)},
        )

    def _search(self, image: Pixels, half: Pixels, aperture: Aperture) -> tuple[list[Site], str | None]:
        """The sites to report, and why the frame cannot pass on them, if so."""
        settings, network = self._settings, self._network
        if isinstance(network, Classifier):
            found = find_in_tiles(image, network, self._threshold)
        else:
            found = search.detect(network, half, image, () if aperture.narrow else aperture.outline)
        sites = [
            site
            for site in (search.credited(measure(image, each)) for each in found[:MAX_SITES])
            if site.score >= self._threshold
            and self._counts(site, aperture)
            and not search.is_a_ghost(site)
            # A tile that holds a corner of the aperture looks damaged, but has no closed edge.
            and (site.closed or isinstance(network, Detector))
        ]
        sites = with_patches(sites, image, aperture, lambda site: self._counts(site, aperture))
        doubt = "too_many_sites" if len(found) > MAX_SITES else None
        # A lone spot may be a narrow beam, or a large site on a black field. Only `polarity` can tell.
        if settings.polarity == "both" and aperture.narrow and aperture.diameter < 3 * search.LARGE:
            doubt = "polarity_unknown"
        return search.distinct(sites), doubt

    def _counts(self, site: Site, aperture: Aperture) -> bool:
        polarity = self._settings.polarity
        return (
            site.diameter >= self._settings.min_diameter_px
            and polarity in ("both", site.polarity)
            and search.is_judgeable(site, aperture)
            and not (polarity == "both" and search.is_the_beam(site, aperture))
        )

    def _finding(self, site: Site, height: int, width: int) -> Finding:
        size, limit = self._settings.pixel_size_mm, self._settings.max_diameter_px
        lengths = {"x": site.x, "y": site.y, "diameter": site.diameter}
        measures: dict[str, int | float | str | None] = {
            **{f"{name}_px": round(length, 2) for name, length in lengths.items()},
            "area_px": round(site.area, 1),
            "area_error_px": round(site.area_error, 1),
            "snr": round(site.snr, 2),
            "polarity": site.polarity,
        }
        if size:
            measures |= {f"{name}_mm": round(length * size, 6) for name, length in lengths.items()}
            measures["area_mm2"] = round(site.area * size**2, 10)
        box = bounding_box(np.vstack([site.outline, site.outline + 1]), height, width)
        fails = limit is None or site.diameter > limit
        return Finding(label="damage_site", score=site.score, box=box, measures=measures, fails=fails)


def _boxes(cells: Pixels, height: int, width: int) -> list[Box]:
    if not cells.any():
        return []
    regions = cv2.connectedComponentsWithStats(cells.view(np.uint8))[2][1:]
    largest = regions[np.argsort(-regions[:, cv2.CC_STAT_AREA])[:50], :4] * CELL
    return [(x, y, min(w, width - x), min(h, height - y)) for x, y, w, h in largest.tolist()]


def _mask(sites: Sequence[Site], height: int, width: int) -> Pixels:
    mask = np.zeros((height, width), np.uint8)
    for site in sites:
        cv2.fillPoly(mask, [np.rint(site.outline).astype(np.int32)], (255,))
    return mask
