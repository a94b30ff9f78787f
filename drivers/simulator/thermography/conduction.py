"""Heat conduction in a plate after a flash, in three dimensions.

Each step solves the flow through the thickness exactly, and then spreads every layer sideways. Both are
stable at any length of step, so a few dozen steps that grow with time cover a whole shot.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from inspectd.frame import Pixels

LAYERS = 20


@dataclass(frozen=True, kw_only=True, eq=False)
class Insert:
    """A thin flaw. Its properties are given as the thickness of plate that would do the same."""

    mask: Pixels
    depth_mm: float
    resistance_mm: float
    """About 0.25 for 0.1 mm of Teflon in carbon fibre, and 2 or more for a gap of air."""
    capacity_mm: float = 0
    """Metal or water takes up heat, and so shows cold."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Plate:
    """The defaults are those of a carbon-fibre laminate."""

    absorbed: Pixels
    """H×W: the share of the flash that each place takes up."""
    inserts: Sequence[Insert] = ()
    mm_per_px: float = 0.5
    thickness_mm: float = 3
    diffusivity_mm2_s: float = 0.42
    lateral_mm2_s: tuple[float, float] = (1.5, 1.5)
    """The diffusivity along x and along y."""
    convection_mm_s: float = 0.006
    """The heat transfer coefficient over the heat capacity of a unit volume."""
    leak_per_s: Pixels | None = None
    """H×W: how fast heat is lost to clamps and through the edges."""


def faces(thickness_mm: float) -> Pixels:
    """The depths between which the layers lie. An insert is put on the nearest."""
    return thickness_mm * np.linspace(0, 1, LAYERS + 1) ** 1.7


def surface_rise(plate: Plate, times: Pixels) -> Pixels:
    """T×H×W at rising `times` after an instant flash, in units of what a deep plate shows after 1 s."""
    field: Pixels = np.zeros((*plate.absorbed.shape, LAYERS), np.float32)
    field[..., 0] = plate.absorbed * np.sqrt(np.pi * plate.diffusivity_mm2_s) / faces(plate.thickness_mm)[1]
    steps = np.diff(times, prepend=0)
    sound = _propagators(plate, None, steps)
    flawed = [(np.flatnonzero(one.mask), _propagators(plate, one, steps)) for one in plate.inserts]
    surface = np.empty((len(times), *plate.absorbed.shape), np.float32)
    for n, step in enumerate(steps):
        before = field.reshape(-1, LAYERS)
        after = before @ sound[n]
        for where, propagators in flawed:
            after[where] = before[where] @ propagators[n]
        across, down = (_kernel(2 * rate * step / plate.mm_per_px**2) for rate in plate.lateral_mm2_s)
        field = cv2.sepFilter2D(after.reshape(field.shape), -1, across, down, borderType=cv2.BORDER_REFLECT)
        if plate.leak_per_s is not None:
            field *= np.exp(-float(step) * plate.leak_per_s)[..., None]
        surface[n] = field[..., 0]
    return surface


def _propagators(plate: Plate, insert: Insert | None, steps: Pixels) -> Pixels:
    """For each step, the matrix that advances a row of the layers' temperatures."""
    depths = faces(plate.thickness_mm)
    capacity = np.diff(depths)
    resistance = (capacity[:-1] + capacity[1:]) / 2
    if insert:
        face = np.abs(depths[1:-1] - insert.depth_mm).argmin()
        resistance[face] += insert.resistance_mm
        capacity[face + 1] += insert.capacity_mm
    difference = np.diff(np.eye(LAYERS), axis=0)
    flow = difference.T * (plate.diffusivity_mm2_s / resistance) @ difference
    flow[[0, -1], [0, -1]] += plate.convection_mm_s
    root = np.sqrt(capacity)
    rates, modes = np.linalg.eigh(flow / np.outer(root, root))
    decay = np.exp(-np.outer(steps, rates))[:, None]
    matrices = (modes * root[:, None] * decay) @ (modes.T / root)
    # Denormal numbers would slow every later product.
    return np.where(np.abs(matrices) < 1e-9, 0, matrices).astype(np.float32)


def _kernel(variance: float) -> Pixels:
    """A sampled Gaussian that is much narrower than a pixel would spread too little."""
    if variance < 0.4:
        return np.array([variance / 2, 1 - variance, variance / 2])
    return cv2.getGaussianKernel(2 * int(3 * variance**0.5 + 1) + 1, variance**0.5)
