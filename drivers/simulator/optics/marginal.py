"""Scenes to learn from, of the cases nearest the threshold: faint sites, weak dust rings, and the rim."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from inspectd.drivers.simulator.optics import light
from inspectd.drivers.simulator.optics.light import between
from inspectd.drivers.simulator.optics.sites import SHAPES, Site, plant
from inspectd.drivers.simulator.scene import Labelled
from inspectd.frame import Frame, Pixels

SIZE = (448, 448)
RIM = 32


def scene(rng: Generator) -> Labelled:
    x, y = rng.normal(224, 15, 2)
    along, across = light.axes(SIZE, x, y, rng.normal(0, 0.04))
    beam = light.aperture(along, across, rng.uniform(175, 225), between(rng, 1.5, 35), rng.random() < 0.55)
    level, contrast = between(rng, 0.08, 0.55), between(rng, 0.02, 0.12)
    smooth = level * beam * np.exp(between(rng, 0.015, 0.12) * light.field(rng, SIZE, between(rng, 110, 350)))

    grain = between(rng, 1, 4)
    image = smooth * np.maximum(1 + contrast * _pattern(rng, grain), 0)
    shot_noise = between(rng, 0.2, 1.5) * contrast * np.sqrt(smooth * level)
    image += np.hypot(shot_noise, between(rng, 0.04, 0.4) * contrast * level) * light.white(rng, SIZE)

    lit = beam > rng.uniform(0.55, 0.9)
    middle = cv2.distanceTransform(lit.astype(np.uint8), cv2.DIST_L2, 3) > RIM
    truths = []
    for region, count, largest in ((middle, 14, 60), (lit & ~middle, 12, 26)):
        sites = [_site(rng, 3 + 2 * grain, largest if n % 2 else 22) for n in range(rng.integers(3, count))]
        truths += plant(rng, image, smooth, region, sites)
    light.hot_pixels(rng, image, int(between(rng, 1, 60)), 1)
    return Frame(pixels=light.digitised(image + rng.uniform(0, 0.04), 16), full_scale=65535), truths


def _pattern(rng: Generator, grain: float) -> Pixels:
    pattern = light.field(rng, SIZE, grain)
    if rng.random() < 0.4:
        mix = rng.uniform(0, math.pi / 2)
        pattern = math.cos(mix) * pattern + math.sin(mix) * light.speckle(rng, SIZE, grain)
    pattern *= np.exp(rng.uniform(0, 0.35) * light.field(rng, SIZE, between(rng, 120, 300)))
    for _ in range(rng.integers(0, 3)):
        pattern += between(rng, 0.3, 1.8) * light.fringes(rng, SIZE, between(rng, 4, 45))
    for _ in range(rng.integers(2, 14)):
        pattern += between(rng, 0.5, 2) * light.dust_rings(
            rng, SIZE, between(rng, 5, 20), rng.uniform(2.2, 5)
        )
    return pattern


def _site(rng: Generator, smallest: float, largest: float) -> Site:
    return Site(
        diameter=between(rng, smallest, largest),
        strength=rng.uniform(1.9, 3.2) if rng.random() < 0.65 else between(rng, 3.2, 9),
        dark=rng.random() < 0.5,
        shape=("soft", *SHAPES)[rng.integers(1 + len(SHAPES))],
        shades=rng.random() < 0.5,
    )
