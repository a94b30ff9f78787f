"""Girth and spiral welds. Each is its field, with a peak of about 1, and its boxes."""

import math

import numpy as np

from inspectd.dataset import Truth
from inspectd.drivers.simulator.mfl.fields import Probe, ripple, spread
from inspectd.frame import Pixels

Weld = tuple[Pixels, list[Truth]]


def girth_weld(
    rng: np.random.Generator,
    shape: tuple[int, int],
    probe: Probe,
    x: float,
    half_width: float,
    steps: bool = True,
) -> Weld:
    """A tool that sits askew meets the weld sooner on one side, so the line is a sine round the pipe."""
    sensors, samples = shape
    turn = 2 * np.pi * (np.arange(sensors)[:, None] / sensors + rng.random())
    wander = ripple(rng, (sensors, 2), spread(rng, 0.5, 4), 9)[:, :1] * rng.uniform(0, 0.5) * half_width**0.5
    middle = x + np.sin(turn) * rng.uniform(0, 1) ** 2 * (2 + half_width) + wander
    off = np.arange(samples) - middle
    field = _uneven(rng, probe, off, half_width)
    # The next pipe may have another wall, and a fitting a very different one.
    if steps and (joint := rng.random()) < 0.35:
        step = np.tanh(off / half_width) * (1 + rng.uniform(0, 1.5) * np.exp(-abs(off) / half_width / 4))
        field = field * (joint > 0.12) + step * rng.choice((-1, 1)) * rng.uniform(0.3 * (joint <= 0.12), 0.6)
    left, right = max(round(middle.min() - half_width), 0), min(round(middle.max() + half_width) + 1, samples)
    return field, [Truth("girth_weld", (left, 0, right - left, sensors))]


def spiral_weld(
    rng: np.random.Generator,
    shape: tuple[int, int],
    probe: Probe,
    start: float,
    pitch: float,
    half_width: float,
) -> Weld:
    """It passes 12 o'clock at sample `start` and every `pitch` samples. The sign of that is its hand."""
    sensors, samples = shape
    slope, period = pitch / sensors, abs(pitch)
    arm = rng.choice((1, 1, 2, 4, 6))  # Its sensors see the weld at nearly the same sample.
    rows = np.arange(sensors)[:, None]
    rows = rows - rng.uniform(0, 0.8) * (rows % arm - (arm - 1) / 2)
    off = (np.arange(samples) - start - slope * rows + period / 2) % period - period / 2
    field = _uneven(rng, probe, off / math.hypot(1, slope), half_width)
    passes = []
    for begin in np.arange(start % period - period, samples, period).tolist():
        left, right = max(round(begin), 0), min(round(begin + period), samples)
        top, bottom = sorted(
            round(((x - begin) / period - (pitch < 0)) * sensors * np.sign(pitch)) for x in (left, right)
        )
        top, bottom = max(top, 0), min(bottom, sensors)
        if right > left and bottom > top:
            passes.append(Truth("spiral_weld", (left, top, right - left, bottom - top)))
    return field, passes


def _uneven(rng: np.random.Generator, probe: Probe, off: Pixels, half_width: float) -> Pixels:
    """A cap of varying height, beside which the wall carries less flux."""
    height = np.exp(rng.uniform(0.02, 0.25) * ripple(rng, off.shape, spread(rng, 1, 6), spread(rng, 4, 20)))
    halo = np.exp(-(((off / half_width - rng.normal(0, 2)) / spread(rng, 2, 8)) ** 2).clip(max=60) / 2)
    field = probe.bead(off, half_width) + halo * rng.uniform(0, 0.4) * (rng.random() < 0.5)
    return np.asarray(field * height, np.float32)
