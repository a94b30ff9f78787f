"""A segmentation's or an anomaly model's output: a map, whose regions above the threshold are findings."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from inspectd.events import Finding
from inspectd.frame import Pixels
from inspectd.pipeline import Inspection
from inspectd.pipelines.user_model import reading
from inspectd.pipelines.user_model.feeding import Placement
from inspectd.pipelines.user_model.reading import HIGHEST, LOWEST, MAX_FINDINGS, Reader


class Segmentation(Reader):
    """A map of scores for each label, or one map of the labels' numbers."""

    def takes(self, output: Pixels, outputs: Sequence[Pixels]) -> bool:
        channels = len(self.labels) if output.dtype.kind == "f" else 1
        if not 2 <= output.ndim <= 4 or (output.ndim == 4 and len(output) > 1):
            return False
        *_, first, middle, last = 1, *output.shape
        self._channels_last = first != channels
        height, width, found = (first, middle, last) if self._channels_last else (middle, last, first)
        if found != channels or min(height, width) < 2:
            return False
        totals = self._maps(output).sum(0) if output.dtype.kind == "f" else np.ones(1)
        self._exclusive = self.are_exclusive(totals)
        return True

    def expected(self) -> str:
        return f"1×{len(self.labels)}×H×W or 1×H×W×{len(self.labels)} floats, or 1×H×W class numbers"

    def read(self, output: Pixels, pixels: Pixels, threshold: float) -> Inspection:
        maps = self._maps(output)
        if not np.isfinite(maps).all():
            return reading.NOT_FINITE
        if (scores := self._scores(maps)) is None:
            return reading.NOT_PROBABILITIES
        placement = self.feed.place(pixels)
        cell = np.divide(placement.canvas, maps.shape[:0:-1])
        left, top = (np.divide(placement.origin, cell) + 1e-6).astype(int)
        right, bottom = map(math.ceil, np.add(placement.origin, placement.size) / cell - 1e-6)
        scores = scores[:, top:bottom, left:right]
        heat = scores.sum(0) if self._exclusive else scores.max(0)
        if heat.max() < threshold:
            return reading.NOTHING
        findings = self._regions(scores, heat, threshold, placement, cell, (left, top))
        return Inspection(coverage=1, findings=findings, images={"map": lambda: _picture(heat, threshold)})

    def _maps(self, output: Pixels) -> Pixels:
        maps = output.reshape((1, *output.shape)[-3:])
        return maps.transpose(2, 0, 1) if self._channels_last else maps

    def _scores(self, maps: Pixels) -> Pixels | None:
        """A map for each label that fails. None if the output is out of range."""
        if maps.dtype.kind != "f":
            is_mask = len(self.labels) == 1
            if not is_mask and (maps.min() < 0 or maps.max() >= len(self.labels)):
                return None
            numbered: Pixels = maps != 0 if is_mask else maps == np.array(self.failing)[:, None, None]
            return numbered.astype(np.float32)
        if self.settings.activation == "none" and (maps.min() < LOWEST or maps.max() > HIGHEST):
            return None
        return self._activated(maps)

    def _activated(self, maps: Pixels) -> Pixels:
        maps = np.ascontiguousarray(maps, np.float32)
        if self.settings.activation == "softmax":
            odds = np.exp(maps - maps.max(0))
            scores: Pixels = odds[self.failing] / odds.sum(0)
            return scores
        scores = maps[self.failing]
        return (1 + np.tanh(scores / 2)) / 2 if self.settings.activation == "sigmoid" else scores

    def _regions(
        self,
        scores: Pixels,
        heat: Pixels,
        threshold: float,
        placement: Placement,
        cell: Pixels,
        origin: tuple[int, int],
    ) -> list[Finding]:
        """Each is scored and named by its peak. `cell` is the size of a map's pixel in the input."""
        high = heat >= threshold
        count, regions, stats, _ = cv2.connectedComponentsWithStats(high.view(np.uint8))
        peaks = np.full((len(scores) + 1, count), -np.inf, np.float32)
        owners: Pixels = regions[high]
        for row, values in zip(peaks, (heat, *scores), strict=True):
            np.maximum.at(row, owners, values[high])
        areas = stats[:, cv2.CC_STAT_AREA] * (cell * placement.frame / placement.size).prod()
        (large,) = np.nonzero(areas[1:] >= self.settings.min_area_px)
        findings = []
        for n in 1 + large[np.argsort(-peaks[0, 1 + large], kind="stable")[:MAX_FINDINGS]]:
            corners = (stats[n, :4].reshape(2, 2).cumsum(0) + origin) * cell
            finding = Finding(
                label=self.labels[self.failing[peaks[1:, n].argmax()]],
                score=float(f"{peaks[0, n]:.4g}"),  # An anomaly map may run in millionths.
                box=placement.box(corners),
                measures={"area_px": max(round(float(areas[n])), 1)},
            )
            findings.append(finding)
        return findings


class Anomaly(Segmentation):
    """One map, on any scale on which higher is stranger."""

    threshold = None

    def takes(self, output: Pixels, outputs: Sequence[Pixels]) -> bool:
        return output.dtype.kind == "f" and super().takes(output, outputs)

    def expected(self) -> str:
        return f"1×{len(self.labels)}×H×W floats"

    def _scores(self, maps: Pixels) -> Pixels:
        return self._activated(maps)


def _picture(heat: Pixels, threshold: float) -> Pixels:
    """The threshold is half way up the colours."""
    levels = (heat * (128 / threshold)).clip(0, 255).astype(np.uint8)
    return cv2.cvtColor(cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO), cv2.COLOR_BGR2RGB)
