"""Estimates a defect's depth from when its heat comes back to the surface."""

import math

import numpy as np

from inspectd.frame import Pixels
from inspectd.pipelines.thermography.cooling import Cooling
from inspectd.pipelines.thermography.measures import Curves

STEHFEST = np.array([-1, 145, -2718, 16394, -43130, 56190, -35840, 8960]) / 3
"""The weights that invert a Laplace transform from eight real samples."""
RESISTANCES = np.array([0.3, 1, 3, 100])
"""As the thickness of plate that would do the same, over the depth: from a thin film to a gap of air."""
LEAKS = np.array([0, 0.1, 0.3, 1])
"""How much of the contrast flows away sideways, in the time that heat takes to reach the defect."""
FOURIER = np.geomspace(1e-2, 1e5, 2000)
"""Time in units of depth² / diffusivity."""


def _contrasts() -> Pixels:
    """Leaks × resistances × FOURIER: what a thin layer of resistance adds to a deep plate's surface."""
    q = np.sqrt(np.arange(1, 9) * math.log(2) / FOURIER[:, None])
    scaled = RESISTANCES[:, None, None] * q
    echo = scaled / (2 + scaled) * np.exp(-2 * q)
    wide = (2 * echo / (1 - echo) / q) @ STEHFEST * math.log(2) / FOURIER
    narrow: Pixels = wide * (FOURIER > 0.1) / (1 + LEAKS[:, None, None] * FOURIER)
    return narrow


CONTRASTS = _contrasts().reshape(-1, len(FOURIER))


def depth_mm(cooling: Cooling, curves: Curves, diffusivity_mm2_s: float) -> float:
    """Of the layer whose contrast fits best, with its strength and the surface's gain and offset free."""
    ages = cooling.ages
    delays = np.geomspace(ages[0], 4 * ages[-1], 100)
    shapes = CONTRASTS[:, np.searchsorted(FOURIER[:-1], ages / delays[:, None])]
    known = [curves.sound] if len(cooling.cold) else [curves.sound, np.ones_like(ages)]
    basis = np.linalg.qr(np.stack(known, 1))[0]
    shapes -= shapes @ basis @ basis.T
    fits = np.abs(shapes @ curves.defect) / np.linalg.norm(shapes, axis=2).clip(1e-30)
    return round(math.sqrt(diffusivity_mm2_s * delays[fits.max(0).argmax()]), 2)
