"""A scientific CCD that images a laser optic in place."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, ClassVar, Literal

import numpy as np
from msgspec import Meta

from inspectd.drivers.simulator.optics import benchmark, light, marginal, varied
from inspectd.drivers.simulator.optics.sites import SHAPES, Site, profile, truth
from inspectd.drivers.simulator.scene import Labelled, Scene
from inspectd.frame import Frame

FAMILIES = {"varied": varied.scene, "marginal": marginal.scene, "benchmark": benchmark.scene}
SIZE = benchmark.SIZE
LEVEL, CONTRAST = 0.4, 0.04
MAX_DIAMETER = 60
PLACES = [(x, y) for x in range(120, 481, 120) for y in range(120, 481, 120)]


class OpticsScene(Scene, frozen=True, kw_only=True):
    """A near-field image of each shot through one optic. It starts with two sites, and gains up to 16."""

    fps: ClassVar[float] = 2

    family: Literal["varied", "marginal", "benchmark"] = "varied"
    """What `simulate` writes: two kinds of scene to learn from, or the frozen ones behind the figures."""
    shots_per_site: Annotated[int, Meta(ge=1)] = 40
    """The shots between one new site and the next."""
    growth: Annotated[float, Meta(ge=0, le=1)] = 0.03
    """How much the logarithm of the area of every third site rises in a shot."""
    jitter_px: Annotated[float, Meta(ge=0, le=15)] = 1.5
    """The standard deviation of the image's shift from shot to shot."""

    def examples(self, seed: int) -> Iterator[Labelled]:
        # The family is part of the seed, so that no choice of seeds lets the two share a random stream.
        rng = np.random.default_rng([seed, *self.family.encode()])
        while True:
            yield FAMILIES[self.family](rng)

    def frames(self, seed: int) -> Iterator[Labelled]:
        rng = np.random.default_rng(seed)
        still = 0.8 * light.fringes(rng, SIZE, 13) + 1.5 * light.field(rng, SIZE, 250)
        for _ in range(3):
            still += 1.5 * light.dust_rings(rng, SIZE, rng.uniform(8, 14), 3)
        places = rng.permutation(PLACES) + rng.uniform(-25, 25, (len(PLACES), 2))
        sites = [
            Site(diameter=rng.uniform(10, 16), strength=rng.uniform(5, 9), dark=True, shape=SHAPES[n % 4])
            for n in range(len(PLACES))
        ]
        for shot in itertools.count():
            shift = rng.normal(0, self.jitter_px, 2)
            image = LEVEL * light.aperture(*light.axes(SIZE, *(shift + 300)), 265, 10, square=True)
            image *= 1 + CONTRAST * (still + 0.7 * light.field(rng, SIZE, 2))
            truths = []
            for n, site in enumerate(sites[: 2 + shot // self.shots_per_site]):
                age = shot - max(n - 1, 0) * self.shots_per_site
                gain = min(self.growth * age / 2, math.log(MAX_DIAMETER / site.diameter)) if n % 3 == 0 else 0
                grown = replace(site, diameter=site.diameter * math.exp(gain))
                x, y = (places[n] + shift).tolist()
                top, left = max(int(y) - 100, 0), max(int(x) - 100, 0)
                near = image[top : top + 200, left : left + 200]
                shadow = profile(np.random.default_rng([seed, n]), grown, near.shape, x - left, y - top)
                near *= 1 - CONTRAST * site.strength * shadow
                truths.append(truth(grown, x, y))
            image *= rng.normal(1, 0.03)
            image += np.sqrt(image.clip(0) / 5000 + 4e-6) * light.white(rng, SIZE)
            yield Frame(pixels=light.digitised(image + 0.02, 12), full_scale=4095), truths
