"""What a tool reads over sound pipe, and over metal loss. Signals are in deviations of its own noise."""

import math

import cv2
import numpy as np

from inspectd.dataset import Truth
from inspectd.drivers.simulator.mfl.fields import Probe, pit, ripple, spread, waves
from inspectd.frame import Pixels

FAINTEST = 5.5
"""The least peak that is a defect, on the smoothest wall."""
OVER_TEXTURE = 5.0
"""The same, in deviations of those features of the wall that have the defect's size."""
ALWAYS = 45.0
"""The peak that is a defect on any wall that is not corroded all over."""
GENERAL = 115.0
"""The same on one that is."""


def seamless(rng: np.random.Generator, shape: tuple[int, int]) -> Pixels:
    """The helical pattern that a piercing mill leaves, with a deviation of about 1."""
    turn = np.arange(shape[0])[:, None] / shape[0] * rng.integers(-4, 5)
    phase = 2 * np.pi * (turn + np.arange(shape[1]) / spread(rng, 8, 90) + rng.random())
    helix = np.sin(phase + rng.uniform(0, 1.2) * ripple(rng, shape, 8, 20))
    mottle = ripple(rng, shape, spread(rng, 1, 5), spread(rng, 1.5, 8))
    share = rng.random()
    return np.asarray(1.4 * share * helix + (1 - share**2) ** 0.5 * mottle, np.float32)


def roughness(
    rng: np.random.Generator, shape: tuple[int, int], probe: Probe, corroded: bool = False
) -> Pixels:
    """The grain of the surface, with a deviation of 1. Corrosion is patchier, and lies in bands."""
    grains = ripple(rng, shape, spread(rng, 0.3, 1.5), spread(rng, 0.5, 2.5))
    if corroded:
        grains += rng.uniform(0, 0.3) * grains**2
        grains *= np.exp(rng.uniform(0.2, 0.9) * ripple(rng, shape, spread(rng, 2, 6), spread(rng, 20, 200)))
    field = probe.field(grains - grains.mean())
    return np.asarray(field / field.std())


def any_wall(rng: np.random.Generator, shape: tuple[int, int], probe: Probe) -> tuple[Pixels, float]:
    """The wall's signal, and the peak up to which its pits are general corrosion, which is not reported."""
    wall, shallow = np.zeros(shape, np.float32), 0.0
    if (surface := rng.random()) < 0.45:
        level, patches = spread(rng, 1.5, 24), roughness(rng, shape, probe, corroded=True)
        shallow = min(30 * level**0.7, GENERAL)
        wall += patches * min(level, 0.85 * shallow / abs(patches).max())
    elif surface < 0.74:
        wall += spread(rng, 0.4, 7) * roughness(rng, shape, probe)
    if rng.random() < 0.45:
        wall += spread(rng, 0.3, 9) * seamless(rng, shape)
    if rng.random() < 0.65:  # Stress and uneven magnetisation.
        swell = ripple(rng, shape, spread(rng, 3, 14), spread(rng, 4, 40))
        height = spread(rng, 0.7, 24 if shallow else 11)
        wall += height * swell * (np.abs(swell) ** 0.5 if rng.random() < 0.4 else 1)
    if rng.random() < 0.25:  # A change of speed is felt all round the pipe, and is no weld.
        wall += spread(rng, 1, 10) * ripple(rng, shape, spread(rng, 8, 40), spread(rng, 3, 16))
    return wall, shallow


def any_loss(
    rng: np.random.Generator, shape: tuple[int, int], probe: Probe, margin: float = 0, small: bool = False
) -> Pixels:
    """The field of one patch, with a peak of 1."""
    length = spread(rng, 2.5, 12) if small or rng.random() < 0.75 else spread(rng, 10, 45)
    width = float(np.clip(length**0.7 * spread(rng, 0.33, 2.6), 1.3, shape[0] / 3))
    if not small and rng.random() < 0.05:  # a groove round the pipe
        width = max(width, shape[0] * rng.uniform(0.15, 0.45))
    x, reach = rng.uniform(margin, shape[1] - margin), 16 * math.ceil(length / 6 + 1)
    field = np.zeros((shape[0], shape[1] + 2 * reach), np.float32)
    field[:, int(x) : int(x) + 2 * reach] = probe.field(
        pit(rng, (shape[0], 2 * reach), reach + x % 1, length, width)
    )
    return field[:, reach:-reach]


def reporting_limit(field: Pixels, wall: Pixels) -> float:
    """The peak from which this shape is a defect: what a matched filter makes of the wall decides it."""
    across, along = waves(wall.shape)
    _, _, length, width = extent(field)
    sharp = 1 - np.exp(-((across * width) ** 2 + (along * length) ** 2).clip(max=60) / 2)
    spectrum = np.fft.rfft2(field)
    template = spectrum.conj() * sharp * (along > 0)
    echoes = np.fft.irfft2(np.fft.rfft2(wall) * template, wall.shape)
    echoes /= np.fft.irfft2(spectrum * template, wall.shape)[0, 0]
    near = echoes[np.arange(-3, 4)]
    return float(np.hypot(FAINTEST, OVER_TEXTURE * np.sqrt((np.mean(echoes**2) + np.mean(near**2)) / 2)))


def extent(field: Pixels) -> tuple[int, int, int, int]:
    """The box in which the field has half its peak. Across 12 o'clock, it starts above the first row."""
    strength = abs(field)
    turn = len(field) // 2 - int(strength.max(1).argmax())
    x, y, length, width = cv2.boundingRect((np.roll(strength, turn, 0) >= strength.max() / 2).view(np.uint8))
    return x, y - turn, length, width


def truths(field: Pixels) -> list[Truth]:
    """A defect across 12 o'clock has a box at either edge."""
    x, y, length, width = extent(field)
    spans = ((max(y + turn, 0), min(y + turn + width, len(field))) for turn in (-len(field), 0, len(field)))
    return [Truth("defect", (x, top, length, bottom - top)) for top, bottom in spans if bottom > top]
