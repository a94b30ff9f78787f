"""Says which of the five faults a change is. No one sign settles that, so a small network weighs many."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from inspectd.events import Box
from inspectd.frame import Pixels
from inspectd.pipelines.components import boxes
from inspectd.pipelines.components.golden.movement import SEARCHES, Movement, likeliest
from inspectd.pipelines.components.golden.photo import Photo
from inspectd.pipelines.components.golden.planes import grey, middle, scaling, square, window
from inspectd.pipelines.components.naming import Namer
from inspectd.pipelines.components.pyramid import Pyramid

LABELS = ("missing_part", "extra_part", "wrong_part", "shifted_part", "rotated_part")
WEIGHTS = Path(__file__).with_name("diagnosis.json")
"""From `python -m benchmarks.diagnosis`, which must be run again when the signs change."""
CROP_PX, CROP_SIDES = 192, 3
GROWTHS = np.array([1, 1.5])
"""A change may be the whole of a part, or only its body."""
SAME_PLACE = 0.3


def ranked(signs: Sequence[float]) -> list[str]:
    """The labels, the likeliest first."""
    hidden, hidden_bias, final, final_bias = _weights()
    scores = final @ np.tanh(hidden @ signs + hidden_bias) + final_bias
    return [LABELS[n] for n in np.argsort(-scores)]


@cache
def _weights() -> list[Pixels]:
    return [np.array(layer) for layer in json.loads(WEIGHTS.read_text())]


@dataclass(frozen=True, slots=True)
class Recognition:
    """What the detector makes of a place."""

    chances: Pixels
    """Of each label, then of no part: a row for the place, and two for boxes that fit better."""
    label: str | None
    box: Box
    """Of the part, or else of the place."""


def recognised(namer: Namer, photo: Photo, from_view: Pixels, box: Box) -> Recognition:
    x, y, width, height = box
    side = CROP_SIDES * max(width, height)
    to_crop = scaling(CROP_PX / side, x + (width - side) / 2, y + (height - side) / 2)
    crop = Pyramid(photo.warped(from_view @ np.linalg.inv(to_crop), (CROP_PX, CROP_PX)))
    tried = CROP_PX * (0.5 + GROWTHS[:, None] * (-width, -height, width, height) / (2 * side))
    chances, trimmed = namer.look(crop, tried)
    again, trimmed = namer.look(crop, trimmed, (-1, -1))
    best, chances = again[:, -1].argmin(), np.vstack([chances[0], again])
    if again[best, -1] > 0.5 or boxes.overlaps(tried[:1], trimmed)[0, best] < SAME_PLACE:
        return Recognition(chances, None, box)
    left, top, right, bottom = (
        (np.tile((x + width / 2, y + height / 2), 2) + (trimmed[best] / CROP_PX - 0.5) * side)
        .round()
        .astype(int)
        .tolist()
    )
    return Recognition(
        chances, namer.info.labels[again[best, :-1].argmax()], (left, top, right - left, bottom - top)
    )


def signs_of_parts(before: Pixels, after: Pixels) -> list[float]:
    """Whether a part was there, whether one is, and whether they are of one kind."""
    was, now = (chances[:, :-1].sum(1) for chances in (before, after))
    alike = (before[:, :-1] * after[:, :-1]).sum(1) / (was * now + 1e-6)
    return [*was**0.5, *now**0.5, alike[0], alike[1:].mean()]


def signs_of_movement(movements: Sequence[Movement], box: Box) -> list[float]:
    """How well the part fits nearby, upright and turned, in each of the searches."""
    signs = []
    for is_turned in (False, True):
        own = [each for each in movements if each.is_turned == is_turned]
        for search in SEARCHES:
            best = likeliest([each for each in own if each.search == search])
            fit = (best.explained, best.left_over, best.misfit) if best else (0, 1, 1)
            signs += [np.clip(fit[0], 0, 1), *np.log(np.clip(fit[1:], 0.05, 2))]
        best = likeliest(own)
        signs += [min(best.shift / max(box[2:]), 1), abs(best.turn) > 170] if best else [0, 0]
    return signs


def signs_of_looks(taught: Pixels, seen: Pixels, box: Box) -> list[float]:
    """How like the bare board around it the place was, and is."""
    around = taught[window(box, margin=max(min(box[2:]) // 2, 24))]
    step = max(min(around.shape[:2]) // 40, 1)
    ground = np.median(around[::step, ::step].reshape(-1, 3), axis=0)
    before, after = (np.array(_looks(view, box, ground)) for view in (taught, seen))
    gap = cv2.absdiff(taught[window(box)], seen[window(box)]).max(2)
    shape = [np.log(max(box[2:])), np.log(max(box[2:]) / min(box[2:]))]
    likeness = cv2.matchTemplate(seen[window(box)], taught[window(box)], cv2.TM_CCOEFF_NORMED).item()
    return [*before, *(after - before), np.log1p(gap.mean()), np.mean(gap > gap.max() / 4), likeness, *shape]


def _looks(view: Pixels, box: Box, ground: Pixels) -> list[float]:
    looks = []
    for area in (box, middle(box)):
        step = max(min(area[2:]) // 40, 1)
        pixels = view[window(area)][::step, ::step].reshape(-1, 3)
        lightness = (pixels @ ground / (ground @ ground + 1)).clip(0.7, 1.4)
        gap = np.abs(pixels - lightness[:, None] * ground).max(1)
        edges = cv2.morphologyEx(grey(view[window(area)]), cv2.MORPH_GRADIENT, square(3))
        looks += [np.mean(gap < 8 + ground.max() / 10), *np.log([gap.mean() + 4, edges.mean() + 2])]
        tint = np.abs(pixels / (pixels.mean(1)[:, None] + 10) - ground / (ground.mean() + 10)).max(1)
        looks += [np.log(pixels.mean() + 10), np.log(np.median(tint) + 0.05)]
    return looks
