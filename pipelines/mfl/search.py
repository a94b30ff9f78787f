"""The default method: one network finds metal loss and traces welds, at three scales."""

import math

import cv2
import numpy as np

from inspectd.frame import Pixels
from inspectd.pipelines.inference.detector import Corners, Detector, decode
from inspectd.pipelines.inference.runner import Runner
from inspectd.pipelines.mfl.feature import Feature
from inspectd.pipelines.mfl.labels import DEFECT
from inspectd.pipelines.mfl.leakage import Leakage, resized
from inspectd.pipelines.mfl.planes import END, WRAP, planes
from inspectd.pipelines.mfl.sizing import sized
from inspectd.pipelines.mfl.welds import girth_welds, spiral_welds, without_echoes

COARSE = 4
"""The samples averaged for the second look, which sees long defects and the broad welds of fittings."""
LARGE_SAMPLES = 36
"""A shorter defect is left to the first look, since averaging makes a faint swell look like one."""
COARSEST, PATCH_SAMPLES, PATCH_SNR = 16, 96, 20
"""The third look is for patches that are this long and this strong."""
MIN_COARSE_SAMPLES = 32
MAX_DEFECTS = 1000
DOUBTFUL = 0.3
"""A spot with this score is sized, since its strength may yet make it a defect."""
STRONG_SNR, STRONG_POWER = 100, 4
"""From this peak on, a spot's odds rise with this power of it."""
WELD_REACH = 64
"""Within so many samples of a girth weld, strength proves nothing."""
WRAP_SLACK = 3
"""A defect on 12 o'clock is seen at both edges, a little apart. Both are taken, and sizing drops one."""

Look = tuple[list[Feature], Pixels, Pixels]
"""The defects, and each cell's chances of lying on a girth and on a spiral weld."""


class Search:
    def __init__(self, runner: Runner, threshold: float | None) -> None:
        self._detector, self._info = Detector(runner), runner.info
        self._threshold = threshold or runner.info.thresholds[0]

    def __call__(self, leak: Leakage) -> list[Feature]:
        (sensors, samples), stride = leak.signal.shape, self._info.stride
        cells = math.ceil(samples / stride), math.ceil(sensors / stride)
        live = resized(leak.dead, cells) < 0.5
        defects: list[Feature] = []
        spots, girth, spiral = self._look(leak.signal, leak.dead, cells, min(self._threshold, DOUBTFUL))
        welds = girth_welds(girth, live, self._info.thresholds[1])
        if samples >= COARSE * MIN_COARSE_SAMPLES:
            large, girth, broad = self._look_afar(leak, (COARSE, 2 if sensors >= 128 else 1), cells)
            defects += [defect for defect in large if _is_long(defect.corners)]
            welds += girth_welds(girth, live, self._info.thresholds[1])
            spiral = np.maximum(spiral, broad)
        if samples >= COARSEST * MIN_COARSE_SAMPLES:
            patches, _, _ = self._look_afar(leak, (COARSEST, 2 if sensors >= 32 else 1), (1, 1))
            defects += [
                patch
                for patch in patches
                if abs(patch.peak or 0) >= PATCH_SNR and _is_patch(patch.corners, welds, stride)
            ]
        welds = without_echoes(welds)
        spots = [
            spot if _on_weld(spot.corners, welds, stride, WELD_REACH) else _weighed(spot) for spot in spots
        ]
        defects += [spot for spot in spots if spot.score >= self._threshold]
        for weld in welds:
            spiral[:, int(weld.corners[0]) : int(weld.corners[2])] = 0
        welds += spiral_welds(spiral * live, self._info.thresholds[2])
        return defects + [_scaled(weld, samples / cells[0], sensors / cells[1]) for weld in welds]

    def _look_afar(self, leak: Leakage, factors: tuple[int, int], cells: tuple[int, int]) -> Look:
        """With so many samples and sensors averaged. Its defects are scaled back."""
        sensors, samples = leak.signal.shape
        small = samples // factors[0], sensors // factors[1]
        signal, dead = leak.averaged(small)
        defects, girth, spiral = self._look(signal, dead, cells, self._threshold)
        along, across = samples / small[0], sensors / small[1]
        return [_scaled(defect, along, across) for defect in defects], girth, spiral

    def _look(self, signal: Pixels, dead: Pixels, cells: tuple[int, int], least: float) -> Look:
        (sensors, samples), stride = signal.shape, self._info.stride
        maps = self._detector.maps(stacked := planes(signal, dead))
        spots = []
        for _, score, box, _ in decode(maps, self._info, [least], stacked.shape[1:], MAX_DEFECTS):
            corners = box[0] - END, box[1] - WRAP, box[2] - END, box[3] - WRAP
            if -WRAP_SLACK <= (corners[1] + corners[3]) / 2 < sensors + WRAP_SLACK:
                spots.append(Feature(DEFECT, score, corners))
        logits = maps[1:3, WRAP // stride :, END // stride :]
        logits = logits[:, : math.ceil(sensors / stride), : math.ceil(samples / stride)]
        girth, spiral = (cv2.resize(chance, cells) for chance in (1 + np.tanh(logits / 2)) / 2)
        return sized(spots, signal, dead), girth, spiral


def _weighed(spot: Feature) -> Feature:
    """The network judges shape well, and strength poorly: its input is logarithmic."""
    if spot.score < DOUBTFUL:
        return spot
    weight = spot.score * max(abs(spot.peak or 0) / STRONG_SNR, 1) ** STRONG_POWER
    return spot._replace(score=weight / (weight + 1 - spot.score))


def _is_long(corners: Corners) -> bool:
    """The first look takes a long and narrow defect for a sensor's fault."""
    length, width = corners[2] - corners[0], corners[3] - corners[1]
    return length >= LARGE_SAMPLES or length >= 3 * width


def _is_patch(corners: Corners, welds: list[Feature], stride: int) -> bool:
    """From so far, the signal about a girth weld looks like a patch too."""
    return corners[2] - corners[0] >= PATCH_SAMPLES and not _on_weld(corners, welds, stride)


def _on_weld(corners: Corners, welds: list[Feature], stride: int, reach: int = 0) -> bool:
    left, right = corners[0] - reach, corners[2] + reach
    return any(stride * weld.corners[0] < right and left < stride * weld.corners[2] for weld in welds)


def _scaled(feature: Feature, along: float, across: float) -> Feature:
    left, top, right, bottom = feature.corners
    return feature._replace(corners=(left * along, top * across, right * along, bottom * across))
