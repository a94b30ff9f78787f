"""Looks for a part near its place, shifted or turned."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from inspectd.events import Box
from inspectd.frame import Pixels
from inspectd.pipelines.components.golden.planes import corners, grey, square

LONGEST = 28
"""Pixels of the part, at the scale at which it is looked for."""
TURNS = (0, 180, 90, -90, *(sign * turn for turn in (8, 16, 25, 35, 45, 55, 67, 79) for sign in (1, -1)))
FINE_TURNS = (-4, -2, 2, 4)
PREFER_STRAIGHT = 0.8
"""A later turn must cut the misfit to this share, since a symmetric part fits at several."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Movement:
    shift: float
    """In pixels of the view."""
    turn: float
    """In degrees, anticlockwise."""
    box: Box
    """Where the part is now."""
    misfit: float
    """One minus the correlation there."""
    misfit_at_home: float


def left_over(taught: Pixels, seen: Pixels, box: Box, give: float) -> float:
    """The share of a part's difference that remains when it may slide by up to `give` pixels."""
    x, y, width, height = box
    reach, centre = math.ceil(give), np.array([x + (width - 1) / 2, y + (height - 1) / 2])
    template = cv2.getRectSubPix(taught, (width, height), centre.tolist())
    around = cv2.getRectSubPix(seen, (width + 2 * reach, height + 2 * reach), centre.tolist())
    fit = cv2.matchTemplate(grey(around), grey(template), cv2.TM_CCOEFF_NORMED)
    offset = _peak(fit, *cv2.minMaxLoc(fit)[3][::-1]) - reach
    offset *= give / max(np.hypot(*offset), give)
    home, slid = (
        cv2.norm(cv2.getRectSubPix(seen, (width, height), place.tolist()), template)
        for place in (centre, centre + offset)
    )
    return min(slid / (home + 1), 1)


def find_movement(taught: Pixels, seen: Pixels, box: Box) -> Movement | None:
    """The best fit of the part in `box` that the taught board does not offer too, as a twin beside it does."""
    x, y, width, height = box
    scale = min(1.0, LONGEST / max(width, height))
    centre = np.array([x + (width - 1) / 2, y + (height - 1) / 2])
    size = np.maximum(np.rint(scale * np.array([width, height])).astype(int), 3)
    reach = round(scale * (0.6 * max(width, height) + 0.5 * min(width, height) + 4))
    side = int(np.hypot(*(size + 2 * reach))) + 2
    before, after = (_surroundings(view, centre, side, scale) for view in (taught, seen))
    template = _turned(before, 0, size)

    distances = np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1])

    def fits(surroundings: Pixels, turn: float) -> Pixels:
        return cv2.matchTemplate(
            _turned(surroundings, turn, size + 2 * reach), template, cv2.TM_CCOEFF_NORMED
        )

    def best_at(turn: float) -> tuple[float, float, Pixels]:
        fit = fits(after, turn)
        if fit.max() > 0.5:
            twins = 1 - cv2.dilate(fits(before, turn), square(3)) <= 1.5 * (1 - fit)
            twins[reach - 2 : reach + 3, reach - 2 : reach + 3] &= bool(turn)
            scores = np.where(twins, -1, fit)
        else:
            scores = fit
        if abs(turn) > TURNS[4]:
            scores = np.where(distances < reach / 2, scores, -1)
        row, column = np.unravel_index(scores.argmax(), scores.shape)
        return 1 - float(scores[row, column]), turn, _peak(fit, int(row), int(column)) - reach

    if template.std((0, 1)).max() < 2:
        return None
    best = best_at(0)
    for turn in TURNS[1:]:
        if best[0] > 0.03 and (found := best_at(turn))[0] < PREFER_STRAIGHT * best[0]:
            best = found
    for found in [best_at(best[1] + turn) for turn in FINE_TURNS]:
        best = found if found[0] < PREFER_STRAIGHT * best[0] else best
    misfit, turn, offset = best
    rotation = cv2.getRotationMatrix2D((0, 0), turn, 1)[:, :2]
    there = (corners(box) - centre + offset / scale) @ rotation.T + centre
    return Movement(
        shift=float(np.hypot(*offset)) / scale,
        turn=(turn + 179) % 360 - 179,
        box=cv2.boundingRect(there.astype(np.float32)),
        misfit=misfit,
        misfit_at_home=1 - float(fits(after, 0)[reach, reach]),
    )


def _surroundings(view: Pixels, centre: Pixels, side: int, scale: float) -> Pixels:
    wide = round(side / scale)
    patch = cv2.getRectSubPix(view, (wide, wide), centre.tolist())
    return cv2.resize(patch, (side, side), interpolation=cv2.INTER_AREA)


def _turned(surroundings: Pixels, turn: float, size: Pixels) -> Pixels:
    """The middle of the picture, turned back by `turn`."""
    middle = (len(surroundings) - 1) / 2
    matrix = cv2.getRotationMatrix2D((middle, middle), -turn, 1)
    matrix[:, 2] += (size - 1) / 2 - middle
    return cv2.warpAffine(surroundings, matrix, size.tolist())


def _peak(fit: Pixels, row: int, column: int) -> Pixels:
    """x and y of the top of a parabola through each axis."""
    place = np.array([column, row], float)
    for axis, line in enumerate(
        (fit[row, max(column - 1, 0) : column + 2], fit[max(row - 1, 0) : row + 2, column])
    ):
        if len(line) == 3 and (curve := line[0] - 2 * line[1] + line[2]) < 0:
            place[axis] += np.clip((line[0] - line[2]) / (2 * curve), -0.5, 0.5)
    return place
