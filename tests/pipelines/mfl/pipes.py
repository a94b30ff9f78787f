"""Runs made of plain Gaussian shapes, which share nothing with the simulator that the models learnt from."""

from functools import cache

import numpy as np

from inspectd.daemon.offline import Batch
from inspectd.frame import Frame
from inspectd.pipelines.mfl import MflSettings


def pipe(samples=400, defects=(), welds=(), sensors=64, pitch=None, seed=0):
    """Noise of 1 count about 1000. A defect is its sample and sensor, then perhaps its length and width."""
    rng = np.random.default_rng(seed)
    y, x = np.ogrid[:sensors, :samples]
    run = rng.normal(1000, 30, (sensors, 1)) + rng.normal(0, 1, (sensors, samples))
    for along, across, *size in defects:
        length, width = size or (7, 4)
        off = (y - across + sensors / 2) % sensors - sensors / 2
        run += 30 * 0.5 ** ((2 * (x - along) / length) ** 2 + (2 * off / width) ** 2)
    for along in welds:
        run -= 40 * 0.5 ** (((x - along) / 2.5) ** 2)
    if pitch:
        off = (x - y * pitch / sensors + pitch / 2) % abs(pitch) - abs(pitch) / 2
        run -= 30 * 0.5 ** ((off / np.hypot(1, pitch / sensors) / 1.5) ** 2)
    return run.astype(np.float32)


@cache
def pipeline(**keys):
    return MflSettings(device="cpu", **keys).load()


def inspect(pixels, **keys):
    return pipeline(**keys).inspect(Frame(pixels=pixels, full_scale=255))


def places(inspection, label="defect"):
    """Each finding's sample, and for a defect its sensor among 64."""
    found = [f.measures for f in inspection.findings if f.label == label]
    return [(m["along_px"], m["clock_h"] / 12 * 64) if "clock_h" in m else m["along_px"] for m in found]


def near(found, expected, within=1.5):
    return len(found) == len(expected) and np.allclose(found, expected, rtol=0, atol=within)


def events(*paths, kind=None, sequence=False, **driver):
    batch = Batch({"type": "mfl", "device": "cpu"}, paths, driver=driver, sequence=sequence)
    return [event for event in batch.events() if kind is None or isinstance(event, kind)]
