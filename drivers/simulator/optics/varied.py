"""The scenes to learn from: every kind of beam, clutter, sensor and site, over wide ranges."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from inspectd.drivers.simulator.optics import light
from inspectd.drivers.simulator.optics.light import between
from inspectd.drivers.simulator.optics.sites import Site, plant
from inspectd.drivers.simulator.scene import Labelled
from inspectd.frame import Frame, Pixels

SIZE = (512, 512)
SHAPES = (
    "soft",
    "soft",
    "soft",
    "sharp",
    "sharp",
    "irregular",
    "irregular",
    "ringed",
    "ringed",
    "crater",
    "haloed",
)


def scene(rng: Generator) -> Labelled:
    dark_field = rng.random() < 0.3
    beam = _beam(rng, dark_field)
    level = between(rng, 0.03, 0.25) if dark_field else rng.uniform(0.2, 0.6)
    contrast = between(rng, 0.012, 0.3 if dark_field else 0.16)
    scale = between(rng, 50, 400)
    swell = min(between(rng, 0.01, 0.2), contrast * scale / 50)
    smooth = level * beam * np.exp(swell * light.field(rng, SIZE, scale))
    for _ in range(rng.poisson(0.8 if dark_field else 0.1)):
        smooth += level * min(contrast * between(rng, 1, 25), 1) * _ghost(rng)

    grain = between(rng, 1, 4) if rng.random() < 0.75 else between(rng, 3, 7)
    image = smooth * np.maximum(1 + contrast * _pattern(rng, grain), 0)
    shot_noise = between(rng, 0.12, 2.5) * contrast * np.sqrt(smooth * level)
    read_noise = between(rng, 0.03, 0.7) * contrast * level
    noise = np.hypot(shot_noise, read_noise)
    image += noise * light.white(rng, SIZE)

    # Coarse clutter hides small sites only as far as it outweighs the noise.
    smallest = 3 + 1.6 * grain * min(contrast * level / float(noise.max()), 1)
    sites = [_site(rng, smallest, dark_field) for _ in range(int(between(rng, 6, 44)))]
    allowed = beam > (0.35 if beam.min() < 0.01 else 0.15)
    truths = plant(rng, image, smooth, allowed, sorted(sites, key=lambda site: -site.diameter))

    for _ in range(rng.poisson(1.2 if dark_field else 0.3)):
        sign = 1 if dark_field or rng.random() < 0.5 else -1
        image += (
            sign * contrast * between(rng, 1.5, 30 if dark_field else 8) * smooth * light.scratch(rng, SIZE)
        )
    _sensor(rng, image, read_noise, contrast * level)
    bits = 8 if contrast * level > 0.002 and rng.random() < 0.4 else 16
    return Frame(pixels=light.digitised(image, bits), full_scale=2**bits - 1), truths


def _beam(rng: Generator, dark_field: bool) -> Pixels:
    turn = rng.normal(0, 0.03) if rng.random() < 0.7 else rng.uniform(0, math.pi)
    x, y = rng.normal(256, 30, 2)
    along, across = light.axes(SIZE, x, y, turn)
    across *= math.exp(rng.normal(0, 0.08))
    radius, kind = rng.uniform(170, 270), rng.random()
    if kind < (0.5 if dark_field else 0.12):
        vignetted: Pixels = np.exp(-rng.uniform(0, 0.6) * (along**2 + across**2) / 300**2)
        return vignetted
    if kind < (0.7 if dark_field else 0.5):
        # Super-Gaussians, from the Gaussian to the nearly square.
        corner, order = rng.choice([2, 2, 4, 8, 16]).item(), between(rng, 1.8, 30)
        radius *= rng.uniform(0.4, 1) if order < 3.5 else 1
        distance = (abs(along / radius) ** corner + abs(across / radius) ** corner) ** (1 / corner)
        return _super_gaussian(distance, order)
    square = rng.random() < 0.6
    beam = light.aperture(along, across, radius, between(rng, 0.7, 40), square)
    if rng.random() < 0.25:
        height, zone = between(rng, 0.02, 0.25), rng.uniform(6, 20)
        for depth in (
            (radius - abs(along), radius - abs(across)) if square else (radius - np.hypot(along, across),)
        ):
            # The Fresnel ripples inside a hard edge.
            beam *= 1 - height * np.cos(math.pi * (depth / zone) ** 2) * np.exp(-abs(depth) / zone / 1.5)
    return beam


def _pattern(rng: Generator, grain: float) -> Pixels:
    stretch = math.exp(rng.normal(0, 0.15))
    pattern = (light.speckle if rng.random() < 0.35 else light.field)(rng, SIZE, grain, stretch)
    if rng.random() < 0.35:
        pattern += between(rng, 0.05, 0.45) * light.field(rng, SIZE, grain * between(rng, 2, 12))
    pattern *= between(rng, 0.4, 1.2) * np.exp(
        rng.uniform(0, 0.4) * light.field(rng, SIZE, between(rng, 90, 400))
    )
    for _ in range(rng.choice([0, 0, 1, 1, 1, 2, 2, 3])):
        pattern += between(rng, 0.25, 2) * light.fringes(rng, SIZE, between(rng, 4, 70))
    for _ in range(rng.integers(0, 9)):
        pattern += between(rng, 0.5, 3) * light.dust_rings(rng, SIZE, between(rng, 5, 24), rng.uniform(2, 5))
    for _ in range(rng.poisson(1)):
        # Dust that is far out of focus leaves evenly spaced rings.
        distance = np.hypot(*light.axes(SIZE, *rng.uniform(0, 512, 2)))
        period = between(rng, 5, 22)
        fading = np.exp(-((distance / (period * rng.uniform(1.8, 6))) ** rng.choice([1, 2]).item()))
        pattern += (
            between(rng, 0.5, 2.5) * np.cos(distance * (math.tau / period) + rng.uniform(0, 7)) * fading
        )
    return pattern


def _ghost(rng: Generator) -> Pixels:
    """Stray light: too long or too wide to be a site."""
    x, y = rng.uniform(0, 512, 2)
    along, across = light.axes(SIZE, x, y, rng.uniform(0, math.pi))
    distance = np.hypot(along / between(rng, 70, 300), across / between(rng, 6, 90))
    return _super_gaussian(distance, rng.uniform(2, 4))


def _super_gaussian(distance: Pixels, order: float) -> Pixels:
    level: Pixels = np.exp2(-np.minimum(distance**order, 30))
    return level


def _site(rng: Generator, smallest: float, dark_field: bool) -> Site:
    kind = rng.random()
    if kind < 0.015:
        diameter, strength = between(rng, 50, 130), between(rng, 6, 300 if dark_field else 40)
    elif kind < (0.25 if dark_field else 0.13):
        diameter, strength = between(rng, 3.5, 60), between(rng, 8, 1000 if dark_field else 30)
    else:
        diameter = between(rng, smallest, 64 if rng.random() < 0.5 else 24)
        strength = between(rng, 1.85, 3.2) if kind < 0.7 else rng.uniform(3.2, 8)
    return Site(
        diameter=diameter,
        strength=strength,
        dark=rng.random() < (0.1 if dark_field else 0.65),
        shape=SHAPES[rng.integers(len(SHAPES))],
        shades=strength < 20 and rng.random() < 0.5,
    )


def _sensor(rng: Generator, image: Pixels, read_noise: float, clutter: float) -> None:
    """Add the faults of a CCD."""
    if rng.random() < 0.25:
        # Dust on the sensor, and pits below the size of a site.
        specks = np.zeros(SIZE, np.float32)
        for sign in (1, -1):
            light.hot_pixels(rng, specks, int(between(rng, 3, 150)), sign * between(rng, 8, 80) * clutter)
        image += 2 * cv2.GaussianBlur(specks, (0, 0), rng.uniform(0.5, 0.85))
    if rng.random() < 0.2:
        image[:] = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.4, 0.8))
    if rng.random() < 0.25:
        image += rng.uniform(0.1, 0.8) * read_noise * light.white(rng, (SIZE[0], 1))
    if rng.random() < 0.25:
        image[:, rng.integers(SIZE[1]) :] += rng.normal(0, 2) * clutter  # The seam between two amplifiers.
    for line in rng.choice([0, SIZE[1] - 1, *rng.integers(SIZE[1], size=2)], rng.poisson(0.4)):
        image[:, line] *= rng.uniform(0, 2)
    light.hot_pixels(rng, image, int(between(rng, 1, 200)), between(rng, 0.1, 2))
    light.hot_pixels(rng, image, rng.poisson(5), between(rng, 0.1, 1), side=2)
    light.hot_pixels(rng, image, rng.poisson(4), -0.5, side=2)
    image += rng.uniform(0, 0.05)
