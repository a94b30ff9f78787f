"""Defects, stains and joints. Each is a patch by which the light from the head is multiplied.

Sizes are shares of the head's `width`. Lost metal has sharp edges and often a glint; dirt is soft and thin.
"""

import cv2
import numpy as np
from numpy.random import Generator

from inspectd.drivers.simulator.rail.steel import clouds
from inspectd.frame import Pixels


def pit(rng: Generator, width: int) -> Pixels:
    across = width * np.exp(rng.uniform(np.log(0.08), np.log(0.33)))
    hole = _blob(
        rng, across * rng.uniform(0.5, 1.5), across, ragged=rng.uniform(0.05, 0.3), edge=rng.uniform(2.5, 8)
    )
    return _cavity(rng, hole, depth=rng.uniform(0.5, 0.92))


def spall(rng: Generator, width: int) -> Pixels:
    """Flakes that have broken out side by side."""
    along, across = width * rng.uniform(0.25, 1.3), width * rng.uniform(0.2, 0.6)
    area = _blob(rng, along, across, ragged=0.2, edge=3)
    flakes = clouds(rng, area.shape, *(width * rng.uniform(0.025, 0.09, 2)))
    hole = ((flakes + 3 * area - rng.uniform(1.8, 2.8)) * 3).clip(0, 1) * (area > 0)
    return _cavity(rng, hole, depth=rng.uniform(0.35, 0.85))


def squat(rng: Generator, width: int) -> Pixels:
    """A dark hollow that wheels no longer touch, in a band that they have widened."""
    along, across = width * rng.uniform(0.18, 0.5), width * rng.uniform(0.45, 0.9)
    halo = _blob(rng, along, across, ragged=0.05, edge=1.5)
    hollow = ((halo + 0.15 * clouds(rng, halo.shape, width / 40, width / 8) - 0.55) * 6).clip(0, 1)
    return _cavity(rng, hollow, depth=rng.uniform(0.6, 0.92)) * (1 + rng.uniform(0, 0.5) * halo)


def burn(rng: Generator, width: int) -> Pixels:
    """Steel that a slipping wheel has torn, so that it glitters."""
    area = _blob(rng, width * rng.uniform(0.3, 1), width * rng.uniform(0.25, 0.45), ragged=0.1, edge=2.5)
    glitter = clouds(rng, area.shape, width * rng.uniform(0.012, 0.025), width * rng.uniform(0.02, 0.06))
    patch: Pixels = np.exp(area * (rng.uniform(0.4, 0.7) * glitter - 0.2))
    return patch


def crack(rng: Generator, width: int) -> Pixels:
    along, across = int(width * rng.uniform(0.15, 0.45)) + 4, int(width * rng.uniform(0.35, 0.7))
    ys = np.linspace(2, along - 3, 9) + rng.normal(0, width / 90, 9)
    path = np.stack([np.linspace(1, across - 2, 9), ys[:: rng.choice((-1, 1))]], 1).astype(np.int32)
    line = np.zeros((along, across), np.uint8)
    cv2.polylines(line, [path], False, 255, max(round(width * rng.uniform(0.012, 0.03)), 1), cv2.LINE_AA)
    return _cavity(rng, line / np.float32(255), depth=rng.uniform(0.55, 0.9))


def dent(rng: Generator, width: int) -> Pixels:
    """The print of a stone that a wheel has crushed, with a smooth floor."""
    across = width * rng.uniform(0.15, 0.55)
    aspect = rng.uniform(0.25, 1.1)
    hole = _blob(rng, across * aspect, across, ragged=0.05, edge=rng.uniform(2, 10))
    # Wheels draw oil out along the rail, so only a round dent must be deep to be told from it.
    patch: Pixels = 1 - rng.uniform(0.4 if aspect < 0.7 else 0.62, 0.92) * hole
    return patch


def scab(rng: Generator, width: int) -> Pixels:
    """A shallow flake that has come away. It is no darker than oil, but its floor is rough."""
    across = width * rng.uniform(0.2, 0.65)
    area = _blob(rng, across * np.exp(rng.uniform(-0.8, 0.7)), across, rng.uniform(0.1, 0.3), edge=5)
    floor = clouds(rng, area.shape, *(width * rng.uniform(0.025, 0.08, 2)))
    patch: Pixels = 1 - rng.uniform(0.3, 0.6) * area * (1 + rng.uniform(0.25, 0.6) * floor).clip(-0.2, 1.4)
    return patch


def split(rng: Generator, width: int) -> Pixels:
    """A crack that runs more along the rail than across it."""
    return crack(rng, width).T


def stain(rng: Generator, width: int) -> Pixels:
    along, across = width * rng.uniform(0.3, 1.5), width * rng.uniform(0.2, 0.7)
    film = _blob(rng, along, across, ragged=0.2, edge=rng.uniform(1, 2))
    smear = 1 + 0.2 * clouds(rng, film.shape, width / 2, width / 20)
    patch: Pixels = 1 - rng.uniform(0.15, 0.38) * film * smear
    return patch


def oil(rng: Generator, width: int) -> Pixels:
    """A drop that wheels have rolled flat. Its rim is crisp, but the steel's texture shows through it."""
    across = width * rng.uniform(0.35, 0.7)
    film = _blob(rng, across * rng.uniform(1, 2.2), across, ragged=0.06, edge=rng.uniform(4, 10))
    patch: Pixels = 1 - rng.uniform(0.25, 0.6) * film
    return patch


def grease(rng: Generator, width: int) -> Pixels:
    """A thin trail along the rail."""
    film = _blob(rng, width * rng.uniform(0.5, 1.8), width * rng.uniform(0.05, 0.16), ragged=0.3, edge=2)
    patch: Pixels = 1 - rng.uniform(0.25, 0.55) * film
    return patch


def smudge(rng: Generator, width: int) -> Pixels:
    """Oil that wheels have squeezed out in a fringe, and often wiped from the middle."""
    across = width * rng.uniform(0.15, 0.7)
    film = _blob(rng, max(across * rng.uniform(1.3, 2.8), width * 0.35), across, ragged=0.1, edge=1)
    fringe = rng.uniform(0.03, 0.12) * clouds(rng, film.shape, width / 70, width / 6)
    lane = np.linspace(-1, 1, film.shape[1]) - rng.uniform(-0.5, 0.5)
    wiped = rng.choice((0, 0.9)) * np.exp(-((lane / rng.uniform(0.15, 0.4)) ** 2))
    patch: Pixels = 1 - rng.uniform(0.2, 0.55) * ((film + fringe - 0.15) * 10).clip(0, 1) * (1 - wiped)
    return patch


def joint(rng: Generator, width: int) -> Pixels:
    """The gap between two rails, and the battered end that glints beside it."""
    half_gap = max(width * rng.uniform(0.015, 0.06), 0.8)
    reach = int(half_gap + width * 0.06)
    y = np.arange(-reach, reach + 1)[:, None] + 0.005 * width * clouds(rng, (1, width), 1, width / 4)
    lip = np.exp(-(((y - rng.choice((-1, 1)) * (half_gap + width * 0.02)) / (width * 0.02)) ** 2))
    gap = (half_gap + 0.5 - abs(y)).clip(0, 1)
    patch: Pixels = (1 + rng.uniform(0, 0.8) * lip) * (1 - rng.uniform(0.75, 0.97) * gap)
    return patch


DEFECTS = (pit, pit, pit, spall, spall, squat, burn, crack)
DIRT = (stain, oil, grease)
ANY_DEFECT = (*DEFECTS, dent, dent, split, scab, scab, scab, scab)
ANY_DIRT = (*DIRT, smudge, smudge)


def _blob(rng: Generator, along: float, across: float, ragged: float, edge: float) -> Pixels:
    """1 inside a ragged oval and 0 outside. The higher `edge` is, the sharper."""
    height, width = max(int(along), 5), max(int(across), 5)
    radius = np.hypot(np.linspace(-1, 1, height)[:, None], np.linspace(-1, 1, width))
    bulges = clouds(rng, (height, width), height / 4, width / 4).clip(-2, 2)
    blob: Pixels = ((1 - radius * (1.1 + ragged * bulges).clip(1, None)) * edge).clip(0, 1)
    return blob.astype(np.float32)


def _cavity(rng: Generator, hole: Pixels, depth: float) -> Pixels:
    floor = depth * (1 + rng.uniform(0, 0.2) * clouds(rng, hole.shape, 2, 3))
    rim = (np.roll(hole, rng.choice((-2, 2)), axis=0) - hole).clip(0, 1)
    patch: Pixels = (1 - (hole * floor).clip(0, 0.97)) * (1 + max(rng.uniform(-0.4, 0.7), 0) * rim)
    return patch
