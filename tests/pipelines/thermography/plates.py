"""Small simulated shots whose inserts are known."""

import dataclasses
import functools

import numpy as np

from inspectd.drivers.simulator.thermography import patterns, shoot
from inspectd.drivers.simulator.thermography.conduction import Insert, Plate
from inspectd.drivers.simulator.thermography.rig import Rig
from inspectd.pipelines.evaluation import lies_on

BOXES = ((18, 20, 14, 14), (62, 44, 18, 16))


@functools.cache
def shot(boxes=BOXES, size=(80, 100), depth_mm=0.5, resistance_mm=0.6, capacity_mm=0, **rig):
    rng = np.random.default_rng(7)
    inserts = []
    for x, y, width, height in boxes:
        mask = np.zeros(size, np.uint8)
        mask[y : y + height, x : x + width] = 1
        inserts.append(
            Insert(mask=mask, depth_mm=depth_mm, resistance_mm=resistance_mm, capacity_mm=capacity_mm)
        )
    plate = Plate(absorbed=1 + 0.01 * patterns.weave(rng, size, 6), inserts=inserts)
    camera = Rig(gain=patterns.lamps(rng, size, 0.3), offset_k=0.05 * patterns.clouds(rng, size, 1), **rig)
    return shoot(plate, camera, rng)[0]


def showing(pixels, frame=None):
    """A frame of these pixels, timed as a file would be."""
    return dataclasses.replace(frame or shot(), pixels=pixels, times=np.arange(len(pixels)) / 30)


def finds_exactly(inspection, boxes=BOXES):
    found = [finding.box for finding in inspection.findings]
    return len(found) == len(boxes) and all(any(lies_on(f, box) for f in found) for box in boxes)
