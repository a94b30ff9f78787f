"""Measures how two aligned pictures differ, against what is usual elsewhere on the same board.

Noise, glints and parallax raise the usual difference, and the bar with it. A fault stands out alone.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from inspectd.frame import Pixels
from inspectd.pipelines.components.golden import usual
from inspectd.pipelines.components.golden.planes import CELL, box_means, grey, halved, square

OPPONENTS = np.array([(1, -1, 0), (0.5, 0.5, -1), (1 / 3, 1 / 3, 1 / 3)], np.float32)
LOGARITHM = np.log(np.arange(256, dtype=np.float32) + 30)
TRUST = np.interp(np.arange(256), (130, 220), (255, 110)).astype(np.uint8)
"""By grey level. Where both pictures are bright, clipping and sheen make much of their difference."""
DARK_TRUST = np.interp(np.arange(256), (8, 32), (80, 255)).astype(np.uint8)
FAINT_SLOPE = 0.035
"""Of log brightness. Steeper edges all count alike, since light changes their strength."""
FAINT_PATTERN = 0.1
CALM, ROUGH = 0.012, 0.04
"""The usual loss of pattern between two frames of one scene, and from where glints come and go."""
UNRECOGNISED = 0.75
"""A part that has lost this much of its pattern is never called present, however high the bar."""


@dataclass(frozen=True, slots=True)
class Bar:
    """A fault starts at `least` plus `times` the usual difference, and at `calm` of that on a calm board."""

    least: float
    times: float
    calm: float

    def share(self, values: Pixels, level: Pixels | float, roughness: float) -> Pixels:
        eased = float(np.interp(roughness, (CALM, ROUGH), (self.calm, 1)))
        return np.asarray(values / (eased * self.least + eased * self.times * level))


# Set just above the good boards of the train splits of pcb-wacv and pcb-modules.
SPOT = Bar(14, 7, 0.62)  # grey levels, over 4×4 pixels
TONE = Bar(10, 7, 0.9)  # the same over 20×20
TINT = Bar(0.1, 4.5, 0.9)
PATTERN = Bar(0.32, 24, 0.55)
COME_OR_GONE = 0.68
BROAD = Bar(0.17, 4.7, 1)  # over 44×44 pixels. A tenth of the good boards in changed light reach it.
PART_TONE = Bar(6, 2.1, 1)
PART_TINT = Bar(0.035, 1.8, 1.15)
PART_PATTERN = Bar(0.1, 2.8, 0.6)


@dataclass(frozen=True, slots=True, kw_only=True)
class Difference:
    """Each figure is a share of its bar, so 1 or more is a fault."""

    cells: Pixels
    """A plane for each measure."""
    parts: Pixels
    """A row for each measure, of which the last is the pattern."""
    loss: Pixels
    """Of each part's pattern. From 1, it cannot be told from its absence."""
    broad: Pixels
    """The loss of pattern and colour over a small part's area, anywhere. It only casts doubt."""
    roughness: float
    """The loss of pattern at an ordinary detail of this board: 0 for a copy, and 1 for little likeness."""


def difference(taught: Pixels, seen: Pixels, valid: Pixels, boxes: Pixels) -> Difference:
    """Of two views in one light, over the `valid` cells, and for each of N×4 `boxes`."""
    samples = usual.sample(valid)
    halves = halved(taught), halved(seen)
    before, after = (halved(cv2.blur(grey(view), (3, 3))) for view in (taught, seen))
    # Only an edge that both pictures have can excuse a difference.
    edges = cv2.min(*(cv2.morphologyEx(plane, cv2.MORPH_GRADIENT, square(3)) for plane in (before, after)))
    contrast = _pooled(halved(edges).astype(np.float32), 3)

    red, green, blue = cv2.split(halved(cv2.absdiff(taught, seen)))
    trust = cv2.LUT(cv2.min(before, after), TRUST)
    gap = cv2.multiply(cv2.max(cv2.max(red, green), blue), trust, scale=1 / 255)
    spots = cv2.dilate(_pooled(gap, 2), square(2), anchor=(0, 0))[::2, ::2].astype(np.float32)
    tones = _pooled(halved(gap).astype(np.float32), 5)
    clearness = halved(cv2.min(trust, cv2.LUT(cv2.max(before, after), DARK_TRUST))).astype(np.float32) / 255
    (red_a, yellow_a), (red_b, yellow_b) = (_hues(halved(half)) for half in halves)
    tint = cv2.magnitude(red_a - red_b, yellow_a - yellow_b) * clearness
    tints = _pooled(tint, 3)
    usual_spot, usual_tint = (usual.by_contrast(values, contrast, samples) for values in (spots, tints))
    usual_tone = usual.by_contrast(tones, _pooled(contrast, 3), samples)

    (ax, ay), (bx, by) = (_slopes(plane, noise=float(usual_tone.min())) for plane in (before, after))
    products = ax * ax + ay * ay, bx * bx + by * by, ax * bx + ay * by
    own, other, shared = (_pooled(halved(product), 5) for product in products)
    lost, detail = _lost(own, other, shared), own.ravel()[samples]
    rough = usual.level(lost.ravel()[samples[detail >= np.percentile(detail, 60)]])

    part_gap, part_tint = box_means(gap, boxes, CELL // 2), box_means(tint, boxes, CELL)
    usual_part_gap, usual_part_tint = (box_means(level, boxes, CELL) for level in (usual_tone, usual_tint))
    part_lost = _lost(*(box_means(product, boxes, CELL // 2) for product in products))
    part_change = (
        part_lost
        * box_means(clearness, boxes, CELL)
        * np.sqrt(_support(part_tint, usual_part_tint, part_gap, usual_part_gap))
    )
    cells = [
        SPOT.share(spots, usual_spot, rough),
        TONE.share(tones, usual_tone, rough),
        TINT.share(tints, usual_tint, rough),
        PATTERN.share(lost * _pooled(clearness, 5), rough, rough),
        _come_or_gone(before, after) * _support(tints, usual_tint, tones, usual_tone) / COME_OR_GONE,
    ]
    parts = [
        PART_TONE.share(part_gap, usual.among_parts(part_gap, usual_part_gap), rough),
        PART_TINT.share(part_tint, usual.among_parts(part_tint, usual_part_tint), rough),
        PART_PATTERN.share(part_change, usual.among_parts(part_change, np.full(len(boxes), rough)), rough),
    ]
    planes, rows = np.stack(cells) * valid, np.stack(parts)
    broad = np.zeros_like(lost)
    if rough > ROUGH:  # Then the bar for a cell's pattern is out of reach, and an unlisted part has no other.
        support = _support(
            _pooled(tint, 11), _pooled(usual_tint, 11), _pooled(tones, 7), _pooled(usual_tone, 7)
        )
        broad = (
            _lost(*(_pooled(plane, 7) for plane in (own, other, shared))) * _pooled(clearness, 11) * support
        )
    return Difference(
        cells=planes / usual.crowding(usual.peaks(planes.max(0))),
        parts=rows / usual.crowding(rows.max(0)),
        loss=part_lost / UNRECOGNISED,
        broad=BROAD.share(broad, rough, rough) * valid,
        roughness=rough,
    )


def _pooled(cells: Pixels, side: int) -> Pixels:
    return cv2.blur(cells, (side, side))


def _hues(rgb: Pixels) -> tuple[Pixels, Pixels]:
    """Colour over brightness, which a shadow leaves as it is."""
    red_green, yellow_blue, brightness = cv2.split(cv2.transform(rgb.astype(np.float32), OPPONENTS))
    return red_green / (brightness + 40), yellow_blue / (brightness + 40)


def _slopes(plane: Pixels, noise: float) -> tuple[Pixels, Pixels]:
    logarithm = cv2.LUT(plane, np.log(np.arange(256, dtype=np.float32) + 30 + 10 * min(noise, 8)))
    across, down = (cv2.Sobel(logarithm, -1, dx, 1 - dx, scale=1 / 8) for dx in (1, 0))
    strength = cv2.magnitude(across, down) + FAINT_SLOPE
    return across / strength, down / strength


def _come_or_gone(before: Pixels, after: Pixels) -> Pixels:
    """Edges where the other picture is plain. No parallax or shadow makes those."""
    first, second = (
        _pooled(halved(cv2.morphologyEx(cv2.LUT(plane, LOGARITHM), cv2.MORPH_GRADIENT, square(3))), 3)
        for plane in (before, after)
    )
    return np.asarray(np.maximum(first - 2.5 * second, second - 2.5 * first).clip(0))


def _support(tint: Pixels, usual_tint: Pixels, tone: Pixels, usual_tone: Pixels) -> Pixels:
    """How unusual the colour is too. A glint changes the pattern, and leaves the colour."""
    return np.asarray(np.maximum(tint / (usual_tint + 0.01), 0.5 * tone / (usual_tone + 1)).clip(0, 3))


def _lost(own: Pixels, other: Pixels, shared: Pixels) -> Pixels:
    """Minus the logarithm of how much of the taught edges is still there."""
    own, other = own + FAINT_PATTERN, other + FAINT_PATTERN
    kept = (shared + FAINT_PATTERN) / np.sqrt(own * np.maximum(own, other - FAINT_PATTERN))
    return np.asarray(-np.log(kept.clip(0.05, 1)))
