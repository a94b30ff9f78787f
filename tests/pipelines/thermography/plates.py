"""Small simulated shots whose inserts are known."""

import dataclasses
import functools

import numpy as np

from inspectd.drivers.simulator.thermography import patterns, shoot
from inspectd.drivers.simulator.thermography.conduction import Insert, Plate
from inspectd.drivers.simulator.thermography.rig import Clutter, Rig
from inspectd.pipelines.evaluation import lies_on
from inspectd.pipelines.thermography.measures import window

BOXES = ((18, 20, 14, 14), (62, 44, 18, 16))
WIDE = (30, 22, 36, 32)


@functools.cache
def shot(boxes=BOXES, size=(80, 100), depth_mm=0.5, resistance_mm=0.6, capacity_mm=0, **rig):
    rng = np.random.default_rng(7)
    inserts = [
        Insert(mask=_mask(size, box), depth_mm=depth_mm, resistance_mm=resistance_mm, capacity_mm=capacity_mm)
        for box in boxes
    ]
    plate = Plate(absorbed=1 + 0.01 * patterns.weave(rng, size, 6), inserts=inserts)
    camera = Rig(gain=patterns.lamps(rng, size, 0.3), offset_k=0.05 * patterns.clouds(rng, size, 1), **rig)
    return shoot(plate, camera, rng)[0]


@functools.cache
def coupon(boxes=(WIDE,)):
    """No noise, a strong grain in the first frames, and loss at the edges in the last."""
    rng, size = np.random.default_rng(7), (90, 110)
    ramp = np.exp(-np.arange(size[1], dtype=np.float32) / 8)
    plate = Plate(
        absorbed=np.ones(size, np.float32),
        inserts=[Insert(mask=_mask(size, box), depth_mm=1, resistance_mm=0.2) for box in boxes],
        mm_per_px=0.2,
        leak_per_s=0.04 * (ramp + ramp[::-1]) * np.ones(size, np.float32),
    )
    grain = Clutter(pattern=0.03 * patterns.clouds(rng, size, 6), peak_s=0.1, width=0.8)
    rig = Rig(fps=10, hot_frames=150, rise_k=8, clutter=[grain], noise_k=0)
    return shoot(plate, rig, rng)[0]


def _mask(size, box):
    mask = np.zeros(size, np.uint8)
    mask[window(box)] = 1
    return mask


def showing(pixels, frame=None):
    """A frame of these pixels, timed as a file would be."""
    return dataclasses.replace(frame or shot(), pixels=pixels, times=np.arange(len(pixels)) / 30)


def finds_exactly(inspection, boxes=BOXES):
    found = [finding.box for finding in inspection.findings]
    return len(found) == len(boxes) and all(any(lies_on(f, box) for f in found) for box in boxes)
