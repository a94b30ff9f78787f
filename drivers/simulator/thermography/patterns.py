"""Random H×W patterns: the shapes of inserts, lamps, weave and stains."""

import cv2
import numpy as np
from numpy.random import Generator

from inspectd.frame import Pixels

Size = tuple[int, int]


def shape(rng: Generator, size: Size, centre: Pixels, sides: Pixels) -> Pixels:
    """The mask of a rectangle, an ellipse, a polygon or a ragged patch, upright or turned."""
    kind = rng.choice(["rectangle", "ellipse", "polygon", "ragged"], p=[0.4, 0.3, 0.15, 0.15])
    corners = {"rectangle": 4, "polygon": int(rng.choice([3, 5, 6]))}.get(kind, 32)
    angles = (np.arange(corners) + 0.5) * 2 * np.pi / corners
    points = np.stack([np.cos(angles), np.sin(angles)], 1)
    if kind == "ragged":
        points *= 1 + 0.12 * np.cos(np.outer(angles, (2, 3, 5)) + rng.uniform(0, 7, 3)).sum(1, keepdims=True)
    points *= (sides - 1) / np.ptp(points, axis=0)
    turn = rng.uniform(0, np.pi) * rng.integers(2)
    points = points @ np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]]) + centre
    return cv2.fillPoly(np.zeros(size, np.uint8), [np.rint(points).astype(np.int32)], (1,))


def clouds(rng: Generator, size: Size, across_px: float, down_px: float | None = None) -> Pixels:
    """Smooth noise with a deviation of about 1, and features of about this size."""
    cells = (int(size[0] / (down_px or across_px)) + 2, int(size[1] / across_px) + 2)
    return cv2.resize(rng.standard_normal(cells, np.float32), size[::-1], interpolation=cv2.INTER_CUBIC)


def spot(rng: Generator, size: Size, widths: tuple[float, float]) -> Pixels:
    """A Gaussian anywhere, whose deviation is within these shares of the image's sides."""
    down, across = (
        np.exp(-0.5 * ((np.linspace(0, 1, side) - rng.random()) / rng.uniform(*widths)) ** 2) for side in size
    )
    return np.outer(down.clip(1e-6), across.clip(1e-6)).astype(np.float32)


def lamps(rng: Generator, size: Size, unevenness: float, narrowest: float = 0.25) -> Pixels:
    """One to three lamps. The dimmest place gets `unevenness` less than the brightest, which gets 1."""
    light = np.sum([spot(rng, size, (narrowest, 0.7)) for _ in range(rng.integers(1, 4))], axis=0)
    pattern: Pixels = 1 - unevenness * (light.max() - light) / np.ptp(light)
    return pattern


def weave(rng: Generator, size: Size, period_px: float) -> Pixels:
    """Plain weave, twill or parallel tows, never quite regular, with a deviation of 1."""
    y, x = np.indices(size, np.float32) * np.float32(2 * np.pi / period_px)
    turn = float(rng.choice([0, np.pi / 4, rng.uniform(0, np.pi)]) + rng.normal(0, 0.03))
    cos, sin, wander = float(np.cos(turn)), float(np.sin(turn)), rng.uniform(0, 0.6)
    warp = np.sin(x * cos + y * sin + wander * clouds(rng, size, 4 * period_px))
    weft = np.sin(y * cos - x * sin + wander * clouds(rng, size, 4 * period_px))
    cloth = (warp * weft, warp + weft, warp, np.tanh(4 * warp * weft))[rng.integers(4)]
    cloth = cloth + rng.uniform(0, 0.4) * clouds(rng, size, period_px / 2)
    pattern: Pixels = cloth / cloth.std()
    return pattern


def rim(rng: Generator, size: Size, width_px: float) -> Pixels:
    """1 at some of the image's edges, fading inwards."""
    y, x = np.indices(size, np.float32)
    sides = ([0, 1], [2, 3], [0, 1, 2, 3], [int(rng.integers(4))])[rng.integers(4)]
    distances = np.stack([x, x[:, ::-1], y, y[::-1]])[sides]
    pattern: Pixels = np.exp(-np.minimum(distances / width_px, 20)).sum(0)
    return pattern
