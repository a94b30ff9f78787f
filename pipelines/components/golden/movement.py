"""Looks for a part near its place, shifted or turned."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from inspectd.events import Box
from inspectd.frame import Pixels
from inspectd.pipelines.components.golden.planes import corners, grey, square

OUTLINE_PX, PRINT_PX = 24, 72
"""The length to which a part is shrunk, to find it by its shape, and to see its print."""
RIGHT_ANGLES = (180, 90, -90)
TURNS = (*RIGHT_ANGLES, *(sign * turn for turn in (8, 16, 25, 35, 45, 55, 67, 79) for sign in (1, -1)))
FINE_TURNS = (-4, -2, 2, 4)
PREFER_STRAIGHT = 0.8
"""A later turn must cut the misfit to this share, since a symmetric part fits at several."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Slide:
    likeness: float
    """The correlation at the best place."""
    left_over: float
    """The share of the difference that remains there."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Movement:
    shift: float
    """In pixels of the view."""
    turn: int
    """In degrees, anticlockwise."""
    box: Box
    """Where the part is now."""
    misfit: float
    """One minus the correlation there."""
    left_over: float


def slide(taught: Pixels, seen: Pixels, box: Box, farthest: float) -> Slide:
    """The best fit of what is in `box`, upright, and no more than `farthest` pixels away."""
    reach, centre, size = math.ceil(farthest), corners(box).mean(0), np.array(box[2:])
    template = _cut(taught, centre, size)
    fit = cv2.matchTemplate(grey(_cut(seen, centre, size + 2 * reach)), grey(template), cv2.TM_CCOEFF_NORMED)
    offset = _peak(fit, fit) - reach
    offset *= farthest / max(np.hypot(*offset), farthest)
    home, there = (cv2.norm(_cut(seen, place, size), template) for place in (centre, centre + offset))
    return Slide(likeness=float(fit.max()), left_over=min((there + 1) / (home + 1), 1))


def find_movement(taught: Pixels, seen: Pixels, box: Box, worst: float) -> Movement | None:
    """One that explains the change in `box`, with a misfit below `worst`."""
    searches = [(OUTLINE_PX, TURNS), (PRINT_PX, RIGHT_ANGLES)]
    for length, turns in searches[: 1 + (max(box[2:]) > 1.5 * OUTLINE_PX)]:
        found = _search(taught, seen, box, length, turns)
        if found and found.misfit < worst and found.left_over < 0.7:
            return found
    return None


def _search(taught: Pixels, seen: Pixels, box: Box, length: int, turns: Sequence[int]) -> Movement | None:
    """The best fit of the part in `box`, except at a twin that the taught board has too."""
    scale, centre = min(1.0, length / max(box[2:])), corners(box).mean(0)
    size = np.maximum(np.rint(scale * np.array(box[2:])).astype(int), 3)
    reach = round(0.6 * size.max() + 0.5 * size.min() + 4 * scale) if length == OUTLINE_PX else 9
    side = int(np.hypot(*(size + 2 * reach))) + 2
    before, after = (
        cv2.resize(
            _cut(view, centre, np.full(2, round(side / scale))), (side, side), interpolation=cv2.INTER_AREA
        )
        for view in (taught, seen)
    )
    template = _turned(before, 0, size)
    if template.std((0, 1)).max() < 2:
        return None

    def misfits(surroundings: Pixels, turn: int, near: int) -> Pixels:
        return 1 - cv2.matchTemplate(
            _turned(surroundings, turn, size + 2 * near), template, cv2.TM_CCOEFF_NORMED
        )

    def better(best: tuple[float, int, Pixels], turn: int) -> tuple[float, int, Pixels]:
        near = reach if abs(turn) <= max(FINE_TURNS) else reach // 3
        misfit = misfits(after, turn, near)
        if misfit.min() >= min(PREFER_STRAIGHT * best[0], 0.6):
            return best
        twins = cv2.erode(misfits(before, turn, near), square(3)) <= 1.5 * misfit
        twins[near - 2 : near + 3, near - 2 : near + 3] &= turn != 0
        own = np.where(twins, 2, misfit)
        return (
            (float(own.min()), turn, _peak(-own, -misfit) - near)
            if own.min() < PREFER_STRAIGHT * best[0]
            else best
        )

    home = float(misfits(after, 0, 0).item())
    best = better((2.0, 0, np.zeros(2)), 0)
    for turn in turns:
        best = better(best, turn)
    for turn in [best[1] + fine for fine in FINE_TURNS]:
        best = better(best, turn)
    misfit, turn, offset = best
    there = (corners(box) - centre + offset / scale) @ cv2.getRotationMatrix2D((0, 0), turn, 1)[
        :, :2
    ].T + centre
    x, y, width, height = cv2.boundingRect(there.astype(np.float32))
    return Movement(
        shift=float(np.hypot(*offset)) / scale,
        turn=(turn + 179) % 360 - 179,
        box=(x, y, width, height),
        misfit=misfit,
        left_over=math.sqrt(max(misfit, 0) / max(home, 1e-4)),
    )


def _cut(view: Pixels, centre: Pixels, size: Pixels) -> Pixels:
    return cv2.getRectSubPix(view, size.tolist(), centre.clip(0, np.subtract(view.shape[1::-1], 1)).tolist())


def _turned(surroundings: Pixels, turn: float, size: Pixels) -> Pixels:
    """The middle of the picture, turned back by `turn`."""
    middle = (len(surroundings) - 1) / 2
    matrix = cv2.getRotationMatrix2D((middle, middle), -turn, 1)
    matrix[:, 2] += (size - 1) / 2 - middle
    return cv2.warpAffine(surroundings, matrix, size.tolist())


def _peak(choice: Pixels, fit: Pixels) -> Pixels:
    """x and y of the highest `choice`, refined by a parabola through `fit` along each axis."""
    x, y = cv2.minMaxLoc(choice)[3]
    place = np.array([x, y], float)
    for axis, line in enumerate((fit[y, max(x - 1, 0) : x + 2], fit[max(y - 1, 0) : y + 2, x])):
        if len(line) == 3 and (curve := line[0] - 2 * line[1] + line[2]) < 0:
            place[axis] += np.clip((line[0] - line[2]) / (2 * curve), -0.5, 0.5)
    return place
