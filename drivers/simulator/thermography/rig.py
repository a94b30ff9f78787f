"""The lamps and the infrared camera, which turn a plate into a shot."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from inspectd.drivers.simulator.thermography.conduction import Plate, surface_rise
from inspectd.frame import Frame, Pixels

STEPS = 26
AMBIENT_K = 295
KELVIN_PER_COUNT = 0.01
FULL_SCALE = 65535


@dataclass(frozen=True, kw_only=True, eq=False)
class Clutter:
    """A pattern that is no defect, as a share of the rise. It comes and goes on a logarithmic clock."""

    pattern: Pixels
    peak_s: float
    width: float
    """The deviation of its bell in the natural logarithm of time."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Rig:
    """The defaults are those of two 3,200 J lamps and an uncooled camera."""

    fps: float = 30
    cold_frames: int = 4
    hot_frames: int = 54
    delay_frames: float = 1
    """From the start of the pulse to the first hot frame."""
    pulse_s: float = 0.003
    rise_k: float = 2.2
    """Of a deep plate, 1 s after the flash."""
    gain: Pixels | float = 1
    """H×W: the lamps' pattern times the emissivity."""
    clutter: Sequence[Clutter] = ()
    blur_px: float = 0.6
    noise_k: float = 0.06
    noise_blur_px: float = 0
    stripes_k: float = 0
    """The noise that a whole row or column shares, anew in each frame."""
    offset_k: Pixels | float = 0
    """H×W: the fixed pattern, and whatever the plate reflects."""
    curvature_per_k: float = 0
    """Radiance rises faster than temperature."""
    hold_frames: float = 1
    """A sensor that is slower than its video output shows each exposure this long."""
    step_k: float = KELVIN_PER_COUNT
    """Of the digitiser."""
    ceiling_k: float = 300
    """The rise at which the camera saturates."""

    @property
    def times(self) -> Pixels:
        return (np.arange(-self.cold_frames, self.hot_frames) + self.delay_frames) / self.fps


def rise(plate: Plate, rig: Rig) -> Pixels:
    """The hot frames in kelvin above ambient, as a perfect camera would see them."""
    exposures = np.arange(rig.hot_frames) // rig.hold_frames * rig.hold_frames
    times = (exposures + rig.delay_frames) / rig.fps
    steps = np.geomspace(min(times[0], times[-1] / 300), times[-1], STEPS)
    # The pulse is a row of instant flashes. Between steps, rise × √t is nearly straight in log t.
    ages = times[:, None] - np.linspace(0, rig.pulse_s, 64, endpoint=False)
    lit, ages = ages > 0, ages.clip(steps[0])
    weights = [
        (lit * np.interp(np.log(ages), np.log(steps), hat) * np.sqrt(step / ages)).mean(1)
        for step, hat in zip(steps, np.eye(STEPS), strict=True)
    ]
    surface = surface_rise(plate, steps)
    for image, step in zip(surface, steps, strict=True):
        bells = (
            c.pattern * float(np.exp(-0.5 * (np.log(step / c.peak_s) / c.width) ** 2)) for c in rig.clutter
        )
        image[:] = cv2.GaussianBlur(image * (1 + sum(bells)) * rig.gain * rig.rise_k, (0, 0), rig.blur_px)
    return np.tensordot(np.array(weights, np.float32).T, surface, 1)


def contrast(plate: Plate, rig: Rig, heated: Pixels) -> Pixels:
    """What the inserts add to `heated`, which is the plate's `rise`."""
    added: Pixels = heated - rise(dataclasses.replace(plate, inserts=()), rig)
    return added


def record(heated: Pixels, rig: Rig, rng: Generator) -> Frame:
    """The shot in counts of 10 mK."""
    kelvin = rng.standard_normal((len(rig.times), *heated.shape[1:]), np.float32)
    if rig.noise_blur_px:
        kelvin = np.stack([cv2.GaussianBlur(image, (0, 0), rig.noise_blur_px) for image in kelvin])
        kelvin /= kelvin[0].std()
    kelvin *= rig.noise_k
    if rig.stripes_k:
        lines = (len(kelvin), kelvin.shape[1], 1) if rng.integers(2) else (len(kelvin), 1, kelvin.shape[2])
        kelvin += rig.stripes_k * rng.standard_normal(lines, np.float32)
    kelvin[rig.cold_frames :] += heated * (1 + rig.curvature_per_k * heated)
    kelvin += rig.offset_k
    steps = np.rint(kelvin.clip(max=rig.ceiling_k) / rig.step_k)
    pixels = np.rint((steps * rig.step_k + AMBIENT_K) / KELVIN_PER_COUNT).astype(np.uint16)
    return Frame(pixels=pixels, full_scale=FULL_SCALE, times=rig.times, count=len(pixels))
