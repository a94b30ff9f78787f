"""Runs the detector on every level of the pyramid, and keeps one detection for each defect."""

from collections.abc import Iterable, Sequence

import numpy as np

from inspectd.events import Box
from inspectd.pipelines.inference.detector import Detection, Detector, bounding_box, distinct
from inspectd.pipelines.thermography.planes import SMALLEST_COARSE, ZOOM, Level

LARGE = 48
"""In its own pixels, the length above which a level may see only parts of a defect."""


def locate(detector: Detector, levels: Iterable[Level]) -> list[Detection]:
    """Strongest first, in pixels of the finest level."""
    ranked = []
    for depth, level in enumerate(levels):
        for detection in detector.detect(level.planes):
            left, top, right, bottom = detection.corners
            length = max(right - left, bottom - top)
            if depth and length < SMALLEST_COARSE:
                continue
            corners = np.multiply(detection.corners, level.scale * 2)
            whole = depth if length * ZOOM > LARGE and detection.score > 0.5 else 0
            ranked.append((whole, detection._replace(corners=tuple(corners.tolist()))))
    ordered = [detection for _, detection in sorted(ranked, key=lambda pair: (-pair[0], -pair[1].score))]
    kept = distinct(np.array([detection.corners for detection in ordered]).reshape(-1, 4))
    return sorted((ordered[n] for n in kept), key=lambda detection: -detection.score)


def boxes_of(detections: Iterable[Detection], size: Sequence[int]) -> list[Box]:
    return [bounding_box(np.reshape(detection.corners, (2, 2)), *size) for detection in detections]
