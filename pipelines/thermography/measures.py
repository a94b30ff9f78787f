"""Measures a defect against the sound material around it: its SNR, its area and its cooling curve."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from inspectd.events import Box
from inspectd.frame import Pixels
from inspectd.pipelines.thermography.cooling import Cooling

CURVE_PIXELS = 400
"""A larger area is sampled."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Curves:
    """For each hot frame, the mean rise over the cold frames or, with none, over sound material's last."""

    defect: Pixels
    sound: Pixels
    """Scaled to the defect's own heating."""

    @property
    def contrast(self) -> Pixels:
        """As a share of sound material's fall during the shot."""
        contrast: Pixels = (self.defect - self.sound) / max(np.ptp(self.sound), 1e-30)
        return contrast


def window(box: Box, times: float = 1) -> tuple[slice, slice]:
    """The rows and columns of `box`, grown about its centre."""
    x, y, width, height = box
    across, down = (int(np.ceil(side * (times - 1) / 2)) for side in (width, height))
    return slice(max(y - down, 0), y + height + down), slice(max(x - across, 0), x + width + across)


def sound_material(judged: Pixels, boxes: Sequence[Box], times: float = 1) -> Pixels:
    sound = judged.copy()
    for box in boxes:
        sound[window(box, times)] = False
    return sound


def global_snr(image: Pixels, box: Box, sound: Pixels) -> float | None:
    """The paper's |mean of the defect - mean of sound material| / deviation of sound material."""
    return _snr(image[window(box)], image[sound])


def local_snr(image: Pixels, box: Box, sound: Pixels) -> float | None:
    """The same, with sound material only from a box of twice the defect's size."""
    around = window(box, 2)
    return _snr(image[window(box)], image[around][sound[around]])


def area_px(image: Pixels, box: Box, sound: Pixels) -> int:
    """Of the box, the pixels that stand out at least half as far as the defect's core."""
    around = window(box, 2)
    base = np.median(image[around][sound[around]]) if sound[around].any() else 0
    heights = np.abs(image[window(box)] - base)
    return int(np.count_nonzero(heights >= np.quantile(heights, 0.9) / 2))


def curves(cooling: Cooling, box: Box, live: Pixels, sound: Pixels) -> Curves | None:
    """Of the defect's core, and of a ring that keeps clear of the heat that spreads from it."""
    around, core = window(box, 3), window(box, 0.6)
    ring = sound[around].copy()
    near = window(box, 1.8)
    ring[tuple(slice(n.start - a.start, n.stop - a.start) for n, a in zip(near, around, strict=True))] = False
    if not ring.any():
        ring = sound[around]
    inside, outside = _curve(cooling, core, live[core]), _curve(cooling, around, ring & live[around])
    if inside is None or outside is None:
        return None
    hot, cold = cooling.hot, cooling.cold
    early = hot[: max(len(hot) // 15, 3)]  # Before heat returns from any but the shallowest defect.
    if len(cold):
        inside, outside = inside - inside[cold].mean(), outside - outside[cold].mean()
        return Curves(defect=inside[hot], sound=outside[hot] * inside[early].sum() / outside[early].sum())
    offset = (inside - outside)[early].mean()
    return Curves(defect=inside[hot] - offset - outside[hot[-1]], sound=outside[hot] - outside[hot[-1]])


def _snr(defect: Pixels, sound: Pixels) -> float | None:
    if not defect.size or sound.size < 2 or not (deviation := sound.std()):
        return None
    return round(float(abs(defect.mean() - sound.mean()) / deviation), 2)


def _curve(cooling: Cooling, place: tuple[slice, slice], mask: Pixels) -> Pixels | None:
    if not mask.any():
        return None
    rows, columns = (axis[:: len(axis) // CURVE_PIXELS + 1] for axis in np.nonzero(mask))
    values = cooling.stack[:, place[0], place[1]][:, rows, columns].astype(np.float64)
    finite = np.abs(values) < 1e30
    seen = finite.sum(1)
    return np.where(seen, np.where(finite, values, 0).sum(1) / seen.clip(1), cooling.levels)
