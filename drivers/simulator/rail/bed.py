"""What lies under the rail head: ballast, sleepers, clips and the rail's foot."""

import cv2
import numpy as np
from numpy.random import Generator

from inspectd.drivers.simulator.rail.steel import clouds
from inspectd.frame import Pixels

SLEEPERS = 3


def track_bed(rng: Generator, width: int, centre: int, head: int, pitch: int) -> Pixels:
    """A few sleepers of track, `pitch` rows apart, that repeat without a seam. Concrete is about 1."""
    length = SLEEPERS * pitch
    bed = _ballast(rng, length, width, stone=head * 0.3)
    tone, breadth = rng.uniform(130, 200), int(pitch * rng.uniform(0.3, 0.42))
    for top in range((pitch - breadth) // 2, length, pitch):
        bed[top + breadth : top + breadth + pitch // 30] //= 3
        mottle = 1 + 0.06 * clouds(rng, (breadth, width), head / 3, head / 2)
        bed[top : top + breadth] = (tone * rng.uniform(0.85, 1.1) * mottle).clip(0, 255)
        for side in (-1, 1):
            _clip(bed, centre + int(side * head * 1.25), top + breadth // 2, head * 0.42, breadth * 0.33)

    x = np.abs(np.arange(width) - centre) / head
    foot = x < 1.02  # A 60E1 rail's foot is 150 mm wide, and its head 72 mm.
    shade = np.interp(x[foot], (0.5, 0.65, 0.95, 1.02), (25, 70, 85, 50))
    bed[:, foot] = shade * (1 + 0.06 * clouds(rng, (length, len(shade)), head / 2, head / 12))
    lamp = np.exp(-(((np.arange(width, dtype=np.float32) - centre) / (0.55 * width)) ** 2))
    lit: Pixels = (
        cv2.GaussianBlur(bed, (3, 3), 0) * (1 + 0.07 * clouds(rng, (length, width), 2, 2)) * lamp / 180
    )
    return lit


def _ballast(rng: Generator, length: int, width: int, stone: float) -> Pixels:
    bed = np.full((length, width), 12, np.uint8)
    count = min(int(0.7 * length * width / stone**2), 5000)
    angles = np.linspace(0, 2 * np.pi, 6, endpoint=False) + rng.uniform(0, 0.9, (count, 6))
    radii = stone * rng.uniform(0.5, 1.2, (count, 1)) * rng.uniform(0.6, 1.1, (count, 6))
    centres = rng.uniform(0, (width, length), (count, 2))[:, None]
    outlines = centres + np.stack([radii * np.cos(angles), 0.7 * radii * np.sin(angles)], 2)
    # Stones that are drawn later lie higher, and get more light.
    tones = rng.uniform(50, 150, count) * np.linspace(0.35, 1, count)
    for outline, tone in zip(outlines.astype(np.int32), tones, strict=True):
        wraps = (outline[:, 1].min() < 0) * length or (outline[:, 1].max() >= length) * -length
        for shift in {0, int(wraps)}:
            cv2.fillPoly(bed, [outline], 14, offset=(2, shift + int(stone / 7)))
            cv2.fillPoly(bed, [outline], tone, offset=(0, shift))
            cv2.fillPoly(bed, [outline[:4]], tone * 0.75, offset=(0, shift))
    return bed


def _clip(bed: Pixels, x: int, y: int, across: float, along: float) -> None:
    cv2.rectangle(bed, (int(x - across), int(y - along)), (int(x + across), int(y + along)), 45, -1)
    wire = max(int(across / 5), 1)
    for tone, thickness in ((15, wire + 3), (105, wire)):
        for loop in (-1, 1):
            axes = int(across * 0.75), int(along * 0.38)
            cv2.ellipse(bed, (x, int(y + loop * along * 0.45)), axes, 0, 0, 360, tone, thickness, cv2.LINE_AA)
    cv2.circle(bed, (x, y), wire * 2, 135, -1, cv2.LINE_AA)
