"""Simulated flash thermography: a plate with inserts, two lamps and an infrared camera."""

import itertools
from collections.abc import Iterator
from typing import ClassVar, Literal

import cv2
import numpy as np

from inspectd.dataset import Truth
from inspectd.drivers.simulator.scene import Labelled, Scene
from inspectd.drivers.simulator.thermography import families
from inspectd.drivers.simulator.thermography.conduction import Insert, Plate
from inspectd.drivers.simulator.thermography.rig import Rig, contrast, record, rise
from inspectd.frame import Pixels

DEFECT, FAINT = "subsurface_defect", "faint"
LEAST_SNR = 6
"""Of a filter that is matched to the insert in space and time."""
LEAST_CONTRAST = 0.012
"""As a share of the rise."""


class ThermographyScene(Scene, frozen=True, kw_only=True):
    """Flashed plates. The live instrument always looks at the `cfrp` family."""

    fps: ClassVar[float] = 0.25

    family: Literal["varied", "harsh", "coupon", "cfrp"] = "varied"
    """What `simulate` draws: any material and rig, the hardest of those, small samples, or carbon fibre."""

    def frames(self, seed: int) -> Iterator[Labelled]:
        for number in itertools.count():
            rng = np.random.default_rng([seed, number, 1])
            yield shoot(*families.cfrp(rng, 0 if number % 4 else int(rng.integers(2, 5))), rng)

    def examples(self, seed: int) -> Iterator[Labelled]:
        for number in itertools.count():
            rng = np.random.default_rng([seed, number])
            if self.family == "cfrp":
                yield shoot(*families.cfrp(rng, int(rng.integers(1, 7)) * (rng.random() < 0.75)), rng)
            else:
                inserts = int(rng.integers(1, 11)) * (rng.random() < 0.8)
                draw = {"varied": families.varied, "harsh": families.harsh, "coupon": families.coupon}
                yield shoot(*draw[self.family](rng, inserts), rng, mark_faint=True)


def shoot(plate: Plate, rig: Rig, rng: np.random.Generator, mark_faint: bool = False) -> Labelled:
    """With `mark_faint`, an insert that the shot can hardly show is labelled to count neither way."""
    heated = rise(plate, rig)
    added = contrast(plate, rig, heated) if mark_faint and plate.inserts else None
    truths = []
    for insert in plate.inserts:
        x, y, width, height = cv2.boundingRect(insert.mask)
        shows = added is None or _shows(insert, heated, added, rig)
        truths.append(Truth(DEFECT if shows else FAINT, (x, y, width, height)))
    return record(heated, rig, rng), truths


def _shows(insert: Insert, heated: Pixels, added: Pixels, rig: Rig) -> bool:
    where = insert.mask > 0
    curve, extra = heated[:, where].mean(1), added[:, where].mean(1)
    if np.median(np.broadcast_to(rig.gain, where.shape)[where]) < 0.25:  # It lies beyond the plate's edge.
        return False
    if not (np.abs(extra) > LEAST_CONTRAST * curve).any():
        return False
    # A change of gain or offset could as well be a stain, so only the rest counts.
    curve, extra = (np.pad(values, (rig.cold_frames, 0)) for values in (curve, extra))
    rest = extra - np.polyval(np.polyfit(curve, extra, 1), curve)
    independent = where.sum() / (1 + 8 * rig.noise_blur_px**2)
    return bool(np.linalg.norm(rest) * independent**0.5 >= LEAST_SNR * rig.noise_k)
