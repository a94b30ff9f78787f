"""Draws damage sites into an image, at a strength that is set by the clutter round them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from inspectd.dataset import Truth
from inspectd.drivers.simulator.optics.light import axes, field
from inspectd.frame import Pixels

SHAPES = ("soft", "sharp", "irregular", "ringed")
CLUTTER_WINDOW = 49
OBVIOUS = 3.5
"""The strength that parts the labels `faint_site` and `obvious_site`."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Site:
    diameter: float
    """That of a disc with the area of the site above half its peak, in pixels."""
    strength: float
    """The peak, in standard deviations of the local clutter."""
    dark: bool
    shape: str
    shades: bool = False
    """It scales the light that falls on it, clutter and all, and does not add to it."""


def profile(rng: Generator, site: Site, size: tuple[int, ...], x: float, y: float) -> Pixels:
    """The site at x, y of an image of that size, with a peak of 1."""
    along, across = axes(size, x, y, rng.uniform(0, math.pi))
    stretch = math.exp(rng.uniform(0, 0.35 if site.shape == "irregular" else 0.12))
    radius = np.hypot(along / stretch, across * stretch) / (site.diameter / 2)
    if site.shape == "irregular":
        angle = np.arctan2(across, along)
        radius /= np.exp(
            sum(rng.uniform(0, 0.4 / n) * np.cos(n * angle + rng.uniform(0, 7)) for n in range(2, 7))
        )
    if site.shape == "soft":
        return np.exp2(-(radius**2))
    if site.shape == "ringed":
        rings = np.cos(math.tau * (radius - 0.9) / rng.uniform(1.2, 2.2) + math.pi / 2) * (radius > 0.9)
        shape = np.exp2(-(radius**3)) + rng.uniform(0.15, 0.5) * rings * np.exp(
            -(((radius - 1.7) / 1.2) ** 2)
        )
    elif site.shape == "crater":
        shape = np.exp2(-(radius**8)) * (
            1 - rng.uniform(0.3, 1) * np.exp2(-((radius / rng.uniform(0.3, 0.65)) ** 4))
        )
    elif site.shape == "haloed":
        shape = 1 / (1 + radius ** rng.uniform(2, 4)) * np.exp(-((radius / 3) ** 4))
    else:
        shape = 0.5 - 0.5 * np.tanh((radius - 1) * site.diameter / rng.uniform(1, 2 + site.diameter / 6))
    if site.shape == "irregular":
        shape *= 1 + rng.uniform(0, 0.12) * field(rng, size, site.diameter / 3)
    normalised: Pixels = shape / shape.max()
    return normalised


def local_deviation(clutter: Pixels, lit: Pixels) -> Pixels:
    """The root mean square of the clutter over the `lit` pixels of a window round each pixel."""
    weight, window = lit.astype("f"), (CLUTTER_WINDOW, CLUTTER_WINDOW)
    power = cv2.blur(clutter**2 * weight, window) / np.maximum(cv2.blur(weight, window), 1e-3)
    deviation: Pixels = np.sqrt(np.maximum(power, 0))
    return deviation


def plant(
    rng: Generator, image: Pixels, smooth: Pixels, allowed: Pixels, sites: Iterable[Site]
) -> list[Truth]:
    """Add the sites to `image`, whose clutter-free light is `smooth`. Those that find no room are left out.

    They stand apart, within the `allowed` pixels and up to their edge. A site turns bright where the light
    is too weak for it to be dark.
    """
    deviation = local_deviation(image - smooth, allowed)
    depth = cv2.distanceTransform(allowed.astype(np.uint8), cv2.DIST_L2, 5)
    height, width = image.shape
    placed: list[tuple[float, float, float]] = []
    truths = []
    for site in sites:
        radius = site.diameter / 2
        for x, y in rng.uniform(
            (radius, radius), (width - 1 - radius, height - 1 - radius), (40, 2)
        ).tolist():
            apart = (math.hypot(x - u, y - v) > 1.3 * (radius + other) + 6 for u, v, other in placed)
            if depth[round(y), round(x)] >= radius and all(apart):
                break
        else:
            continue
        placed.append((x, y, radius))
        level = max(float(smooth[round(y), round(x)]), 1e-6)
        peak = site.strength * float(deviation[round(y), round(x)])
        contrast = -peak / level if site.dark and peak <= level else peak / level
        reach = math.ceil(4.5 * radius)
        top, left = max(int(y) - reach, 0), max(int(x) - reach, 0)
        near = slice(top, int(y) + reach), slice(left, int(x) + reach)
        light = image[near] if site.shades else np.minimum(smooth[near], 1.2 * level)
        image[near] += contrast * light * profile(rng, site, light.shape, x - left, y - top)
        truths.append(truth(site, x, y))
    return truths


def truth(site: Site, x: float, y: float) -> Truth:
    side = round(site.diameter)
    box = (round(x + 0.5 - side / 2), round(y + 0.5 - side / 2), side, side)
    return Truth("obvious_site" if site.strength >= OBVIOUS else "faint_site", box)
