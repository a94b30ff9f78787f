"""The scenes on which detection is scored. Frozen: a test pins them, and no model is trained on them."""

import numpy as np
from numpy.random import Generator

from inspectd.drivers.simulator.optics import light
from inspectd.drivers.simulator.optics.light import between
from inspectd.drivers.simulator.optics.sites import SHAPES, Site, plant
from inspectd.drivers.simulator.scene import Labelled
from inspectd.frame import Frame

SIZE = (600, 600)
GRAINS_ACROSS = 4
"""The clutter is finer than the sites: each is at least this many speckle grains wide."""


def scene(rng: Generator) -> Labelled:
    dark_field = rng.random() < 0.3
    x, y = rng.normal(300, 8, 2)
    along, across = light.axes(SIZE, x, y, rng.normal(0, 0.02))
    beam = light.aperture(along, across, rng.uniform(235, 280), between(rng, 3, 25), rng.random() < 0.6)
    level = rng.uniform(0.1, 0.2) if dark_field else rng.uniform(0.3, 0.5)
    smooth = level * beam * np.exp(rng.uniform(0.02, 0.08) * light.field(rng, SIZE, between(rng, 150, 300)))

    grain = between(rng, 1, 3)
    pattern = light.field(rng, SIZE, grain)
    if rng.random() < 0.4:
        pattern = 0.7 * (pattern + light.speckle(rng, SIZE, grain))
    pattern *= np.exp(0.25 * light.field(rng, SIZE, 200))
    for _ in range(rng.integers(0, 3)):
        pattern += rng.uniform(0.3, 1.2) * light.fringes(rng, SIZE, between(rng, 5, 30))
    for _ in range(rng.integers(1, 7)):
        pattern += rng.uniform(0.5, 1.4) * light.dust_rings(
            rng, SIZE, rng.uniform(6, 14), rng.uniform(2.5, 4)
        )
    contrast = between(rng, 0.025, 0.07)
    image = smooth * (1 + contrast * pattern)
    shot_noise = rng.uniform(0.3, 1) * contrast * np.sqrt(smooth * level)
    image += np.hypot(shot_noise, 0.002) * light.white(rng, SIZE)

    truths = plant(
        rng, image, smooth, beam > 0.8, sites(rng, GRAINS_ACROSS * grain, 0 if dark_field else 0.7)
    )
    light.hot_pixels(rng, image, int(rng.integers(0, 40)), 1)
    return Frame(pixels=light.digitised(image + 0.02, 12), full_scale=4095), truths


def sites(rng: Generator, smallest: float, dark_share: float) -> list[Site]:
    """Up to eight, half of them faint. Half have the paper's 10 to 20 pixels, and the rest 4 to 60."""
    drawn = []
    for _ in range(rng.integers(0, 9)):
        low, high = (10, 20) if rng.random() < 0.5 else (4, 60)
        site = Site(
            diameter=between(rng, max(low, smallest), high),
            strength=rng.uniform(2, 3) if rng.random() < 0.5 else rng.uniform(4, 8),
            dark=rng.random() < dark_share,
            shape=SHAPES[rng.integers(len(SHAPES))],
            shades=rng.random() < 0.5,
        )
        drawn.append(site)
    return drawn
