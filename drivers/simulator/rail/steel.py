"""The surface of a sound rail head, as the share of the light that it sends to the camera."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from inspectd.frame import Pixels


def clouds(rng: np.random.Generator, shape: Sequence[int], along: float, across: float) -> Pixels:
    """Smooth noise of about unit deviation, whose grain is `along` × `across` pixels."""
    height, width = shape
    coarse = rng.standard_normal(
        (int(height / max(along, 1)) + 2, int(width / max(across, 1)) + 2), np.float32
    )
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


@dataclass(frozen=True, slots=True, kw_only=True)
class Steel:
    """What stays the same along one rail."""

    profile: Pixels
    """Across the head: the running band that wheels polish, the dull shoulders, and streaks."""
    grain: float
    specks: float
    """The share of the surface under tiny dark spots of grease and rust."""
    flecks: float
    """How strongly polished patches flash."""
    grime: float = 0
    """How much light a mottled film beside the running band takes."""
    sway: float = 0
    """How far the streaks wander, as a share of the head's width."""
    speck_size: float = 1
    spatter: float = 0
    """The drops of water or grease on the shoulders, in a length of one head's width."""

    @property
    def exposed(self) -> Pixels:
        """Across the head, how likely a mark is. Among drops, one could not be told."""
        return self.profile**6 if self.spatter else self.profile

    @classmethod
    def typical(cls, rng: np.random.Generator, width: int) -> "Steel":
        return cls(profile=_profile(rng, width, 0.05, 0.55, 0.42, 0.08), grain=0.04, specks=0.004, flecks=0)

    @classmethod
    def any(cls, rng: np.random.Generator, width: int) -> "Steel":
        centre, half, shoulder, streaks = rng.uniform((-0.35, 0.25, 0.2, 0.03), (0.35, 0.8, 0.7, 0.22))
        is_rough = rng.random() < 0.4
        if is_flat := rng.random() < 0.12:
            shoulder, streaks = rng.uniform((0.8, 0), (1, 0.03))
        return cls(
            profile=_profile(rng, width, centre, half, shoulder, streaks),
            grain=rng.uniform(0.05, 0.16) if is_rough else rng.uniform(0.01, 0.05),
            specks=rng.uniform(0.005, 0.05) if is_rough else max(rng.uniform(-0.004, 0.004), 0),
            flecks=rng.uniform(0.3, 1.2) if is_rough and rng.random() < 0.5 else 0,
            grime=max(rng.uniform(-0.9, 0.5), 0),
            sway=max(rng.uniform(-0.02, 0.02), 0),
            speck_size=rng.uniform(1, 1.9) if is_rough else 1,
            spatter=rng.uniform(1.5, 9) if not is_flat and half < 0.55 and rng.random() < 0.25 else 0,
        )

    def surface(self, rng: np.random.Generator, length: int) -> Pixels:
        width = len(self.profile)
        fine = width / 90
        texture = 1 + self.grain * clouds(rng, (length, width), fine, fine)
        texture += (0.02 + self.grain / 2) * clouds(rng, (length, width), width * 0.7, fine * 2.5)
        texture += 0.03 * clouds(rng, (length, width), width, width / 2)
        if self.flecks:
            lane = np.exp(-(((np.arange(width) / width - rng.uniform(0.25, 0.75)) / 0.12) ** 2))
            patches = clouds(rng, (length, width), fine * 9, fine * 4)
            patches += clouds(rng, (length, width), width, width)
            texture += self.flecks * ((patches + 2 * lane - 2.6) * 3).clip(0, 1)
        if self.grime:
            side = np.linspace(-1, 1, width)[:: rng.choice((-1, 1))] - rng.uniform(0.2, 0.6)
            mottle = clouds(rng, (length, width), fine * rng.uniform(1.5, 14), fine * 5)
            texture *= 1 - self.grime * (0.5 * mottle + (5 * side).clip(None, 0.5)).clip(0, 1)
        columns = np.arange(width) + self.sway * width * clouds(
            rng, (length, 1), width * rng.uniform(1, 3), 1
        )
        profile = np.interp(columns, np.arange(width), self.profile) if self.sway else self.profile
        spots = np.zeros((length, width), np.uint8)
        speck = fine * self.speck_size
        count = rng.poisson(self.specks * length * width / (4 * speck**2))
        for x, y, a, b, depth in rng.uniform((0, 0, 4, 3, 50), (width, length, 22, 14, 170), (count, 5)):
            axes = round(a * speck), round(b * speck)
            cv2.ellipse(spots, (int(x * 16), int(y * 16)), axes, 0, 0, 360, depth, -1, cv2.LINE_8, 4)
        if self.spatter:
            self._spatter(rng, spots)
        surface: Pixels = profile * texture * (1 - cv2.GaussianBlur(spots, (3, 3), 0) / np.float32(255))
        return surface

    def _spatter(self, rng: np.random.Generator, spots: Pixels) -> None:
        """Wheels wipe the running band, so drops last only beside it."""
        length, width = spots.shape
        dull = (1.01 - self.profile.clip(0, 1)) ** 3
        for x in rng.choice(width, rng.poisson(self.spatter * length / width), p=dull / dull.sum()).tolist():
            axes = (width * rng.uniform(0.015, (0.06, 0.04))).round().astype(int).tolist()
            centre = x, int(rng.integers(length))
            cv2.ellipse(spots, centre, axes, rng.uniform(0, 180), 0, 360, rng.uniform(70, 190), -1)


def _profile(
    rng: np.random.Generator, width: int, centre: float, half: float, shoulder: float, streaks: float
) -> Pixels:
    x = np.linspace(-1, 1, width, dtype=np.float32)
    band = 1 / (1 + np.exp((abs(x - centre) - half) / rng.uniform(0.015, 0.1)))
    lines = clouds(rng, (1, width), 1, width / 9)[0] + 0.6 * clouds(rng, (1, width), 1, width / 35)[0]
    profile = (shoulder + (1 - shoulder) * band) * np.exp(streaks * lines) * (1 - 0.35 * x**8)
    scaled: Pixels = (profile / np.percentile(profile, 90)).astype(np.float32)
    return scaled
