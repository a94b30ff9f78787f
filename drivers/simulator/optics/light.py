"""What a camera sees of a sound optic: the beam, and the clutter on it. Every image is float32."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from inspectd.frame import Pixels

FWHM = 2.355
"""The full width at half maximum of a Gaussian, in standard deviations."""


def between(rng: Generator, low: float, high: float) -> float:
    """A draw that is even on a logarithmic scale."""
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def axes(shape: tuple[int, ...], x: float, y: float, angle: float = 0) -> tuple[Pixels, Pixels]:
    """Each pixel's distance from the point x, y, along and across the direction `angle`."""
    down, right = (
        np.arange(shape[0], dtype="f")[:, None] - float(y),
        np.arange(shape[1], dtype="f") - float(x),
    )
    cos, sin = math.cos(angle), math.sin(angle)
    return right * cos + down * sin, down * cos - right * sin


def white(rng: Generator, shape: tuple[int, ...]) -> Pixels:
    return rng.standard_normal(shape, np.float32)


def field(rng: Generator, shape: tuple[int, ...], grain: float, stretch: float = 1) -> Pixels:
    """Gaussian noise of unit deviation, blurred by a spot that is `grain` pixels wide at half height."""
    step = max(grain / FWHM / 2, 1)
    sigma, pad = grain / FWHM / step, 8
    rows, columns = (math.ceil(side / step) + 2 * pad for side in shape)
    noise = cv2.GaussianBlur(white(rng, (rows, columns)), (0, 0), sigma * stretch, sigmaY=sigma / stretch)
    noise = noise[pad:-pad, pad:-pad] / noise.std()
    stretched: Pixels = cv2.resize(noise, shape[::-1], interpolation=cv2.INTER_CUBIC)
    return stretched


def aperture(along: Pixels, across: Pixels, radius: float, edge: float, square: bool) -> Pixels:
    """A flat top that is 0.5 at `radius`, and rises from 0.1 to 0.9 within `edge` pixels."""
    if square:
        return _step(radius - abs(along), edge) * _step(radius - abs(across), edge)
    return _step(radius - np.hypot(along, across), edge)


def _step(depth: Pixels, edge: float) -> Pixels:
    step: Pixels = 0.5 + 0.5 * np.tanh(depth * (2.2 / edge))
    return step


def speckle(rng: Generator, shape: tuple[int, ...], grain: float, stretch: float = 1) -> Pixels:
    """Developed speckle, less its mean: unit deviation, with the long bright tail of an exponential law."""
    real, imaginary = (field(rng, shape, grain * math.sqrt(2), stretch) for _ in range(2))
    intensity: Pixels = (real**2 + imaginary**2) / 2
    return intensity - 1


def fringes(rng: Generator, shape: tuple[int, ...], period: float) -> Pixels:
    """Interference between two faces of the optic: curved, wavy, and of a strength that varies round 1."""
    along, across = axes(shape, shape[1] / 2, shape[0] / 2, rng.uniform(0, math.pi))
    path = along + across**2 * rng.normal(0, 3e-4) + field(rng, shape, 200) * rng.uniform(0, 4)
    pattern: Pixels = np.sin(path * (math.tau / period) + rng.uniform(0, math.tau))
    pattern *= 1 + rng.uniform(0, 0.4) * field(rng, shape, 300)
    return pattern


def dust_rings(rng: Generator, shape: tuple[int, ...], first_ring: float, reach: float) -> Pixels:
    """Fresnel rings from one mote out of focus, which fade over `reach` times the first ring's radius."""
    x, y = rng.uniform(0, 1, 2) * shape[::-1]
    rings = np.zeros(shape, np.float32)
    extent = round(2.5 * reach * first_ring)
    top, left = max(int(y) - extent, 0), max(int(x) - extent, 0)
    near = rings[top : int(y) + extent, left : int(x) + extent]
    zones = (np.hypot(*axes(near.shape, x - left, y - top)) / first_ring) ** 2
    # A pixel averages away rings that are finer than itself.
    fading = np.exp(-zones * (1 / reach**2 + 4 / first_ring**2))
    near[:] = np.cos(math.pi * zones + rng.uniform(0, math.tau)) * fading
    return rings


def scratch(rng: Generator, shape: tuple[int, ...]) -> Pixels:
    """A thin curved line whose brightness varies round 1."""
    steps = np.linspace(-0.5, 0.5, 24)
    length, angle = between(rng, 50, 900), rng.uniform(0, math.pi) + steps * rng.normal(0, 0.3)
    path = np.cumsum(np.stack([np.cos(angle), np.sin(angle)], 1), 0) * length / len(steps)
    path += rng.uniform(0, 1, 2) * shape[::-1] - path.mean(0)
    line = np.zeros(shape, np.uint8)
    cv2.polylines(line, [(path * 16).astype(np.int32)], False, (255,), 1, cv2.LINE_AA, 4)
    soft = cv2.GaussianBlur(line.astype("f"), (0, 0), between(rng, 0.3, 1.6))
    beaded: Pixels = soft / max(soft.max(), 1) * np.exp(rng.uniform(0, 0.5) * field(rng, shape, 6))
    return beaded


def hot_pixels(rng: Generator, image: Pixels, count: int, height: float, side: int = 1) -> None:
    """Raise `count` clusters of up to `side` × `side` pixels by up to `height`."""
    for y, x in rng.integers(0, image.shape, (count, 2)):
        rows, columns = rng.integers(1, side + 1, 2)
        image[y : y + rows, x : x + columns] += height * between(rng, 0.05, 1)


def digitised(image: Pixels, bits: int) -> Pixels:
    """Shares of the full scale as counts. As in cameras' files, 12 bits stand in the low end of 16."""
    counts: Pixels = np.rint(image.clip(0, 1) * (2**bits - 1)).astype(np.uint8 if bits == 8 else np.uint16)
    return counts
