"""Reads welds from the detector's maps: a girth weld goes all the way round, and a spiral one is a line.

All places and lengths are in the maps' cells.
"""

import cv2
import numpy as np

from inspectd.frame import Pixels
from inspectd.pipelines.mfl.feature import Feature, spans
from inspectd.pipelines.mfl.labels import GIRTH_WELD, SPIRAL_WELD

WANDER_CELLS = 3
"""How far to either side a girth weld may stray."""
LEAST_HEARD = 0.25
"""The share of the sensors that it takes to show one."""
ECHO_CELLS, CERTAIN = 75, 0.9
OFF_LINE_CELLS = 4
MIN_SPIRAL_CELLS = 14
MAX_PIECES = 200


def girth_welds(chance: Pixels, live: Pixels, threshold: float) -> list[Feature]:
    """`chance` is each cell's of lying on one. The score is its mean over the live sensors."""
    heard = live.sum(0).clip(LEAST_HEARD * len(live))
    near = cv2.dilate(chance, np.ones((1, 2 * WANDER_CELLS + 1), np.uint8))
    around, profile = (near * live).sum(0) / heard, (chance * live).sum(0) / heard
    welds = []
    for start, end in spans(around > threshold / 2):
        if (score := float(around[start:end].max())) >= threshold:
            columns = start + np.flatnonzero(profile[start:end] >= profile[start:end].max() / 2)
            welds.append(Feature(GIRTH_WELD, score, (int(columns[0]), 0, int(columns[-1]) + 1, len(live))))
    return welds


def without_echoes(welds: list[Feature]) -> list[Feature]:
    """A girth weld is seen at both scales, and the tool's magnets feel it a little before and after.

    Of those that are certain the first is kept, since the closest look sizes it best.
    """
    kept: list[Feature] = []
    for weld in sorted(welds, key=lambda weld: -min(weld.score, CERTAIN)):
        reach = WANDER_CELLS if weld.score >= CERTAIN else ECHO_CELLS
        if all(max(weld.corners[0] - k.corners[2], k.corners[0] - weld.corners[2]) > reach for k in kept):
            kept.append(weld)
    return kept


def spiral_welds(chance: Pixels, threshold: float) -> list[Feature]:
    """One for each pass from 12 o'clock round to it. Pieces in line are one, as across dead sensors."""
    count, labels, stats, _ = cv2.connectedComponentsWithStats((chance > threshold).view(np.uint8))
    passes: list[Pixels] = []
    for n in 1 + np.argsort(-stats[1:count, cv2.CC_STAT_AREA])[:MAX_PIECES]:
        x, y, width, height, _ = stats[n]
        piece = (np.argwhere(labels[y : y + height, x : x + width] == n)[:, ::-1] + (x, y)).astype(np.float32)
        host = next((k for k, points in enumerate(passes) if _in_line(points, piece)), None)
        if host is not None:
            passes[host] = np.concatenate([passes[host], piece])
        elif np.hypot(width, height) >= MIN_SPIRAL_CELLS / 2:
            passes.append(piece)
    welds = []
    for points in passes:
        (left, top), (right, bottom) = points.min(0).tolist(), (points.max(0) + 1).tolist()
        is_long = np.hypot(right - left, bottom - top) >= MIN_SPIRAL_CELLS and bottom - top >= len(chance) / 8
        if is_long and len(np.unique(points[:, 0])) >= (right - left) / 2:
            score = float(chance[points[:, 1].astype(int), points[:, 0].astype(int)].mean())
            dx, dy, x, y = cv2.fitLine(points, cv2.DIST_L2, 0, 0.01, 0.01).ravel().tolist()
            ends = sorted(x + 0.5 + (row - 0.5 - y) * dx / (dy or 1e-9) for row in (top, bottom))
            left, right = max(left, ends[0] - 0.5), min(right, ends[1] + 0.5)
            welds.append(Feature(SPIRAL_WELD, score, (left, top, right, bottom), slope=dx * dy))
    return welds


def _in_line(points: Pixels, piece: Pixels) -> bool:
    dx, dy, x, y = cv2.fitLine(points, cv2.DIST_L2, 0, 0.01, 0.01).ravel()
    return bool(np.abs((piece - (x, y)) @ (dy, -dx)).mean() < OFF_LINE_CELLS)
