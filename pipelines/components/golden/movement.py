"""Looks for a part near its place, shifted or turned."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from inspectd.events import Box
from inspectd.frame import Pixels
from inspectd.pipelines.components.golden.planes import corners, grey

OUTLINE_PX, PRINT_PX = 24, 72
"""The length to which a part is shrunk, to find it by its shape, and to see its print."""
RIGHT_ANGLES = (180, 90, -90)
TURNS = (*RIGHT_ANGLES, *(sign * turn for turn in (8, 16, 25, 35, 45, 55, 67, 79) for sign in (1, -1)))
FINE_TURNS = (-4, -2, 2, 4)
PER_DEGREE = 0.0006
BODY = 0.6
"""The share of a box's sides that is surely the part."""
LEAST_EXPLAINED = 0.22
SEARCHES = ("outline", "body", "print")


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
    left_over: float
    """The share of the difference that remains there."""
    explained: float
    """The share of the whole site's squared difference that it takes away."""
    misfit: float
    """What differs there, as a share of the part's own contrast."""
    search: str

    @property
    def is_turned(self) -> bool:
        return abs(self.turn) > max(FINE_TURNS)

    def fits(self, worst: float) -> bool:
        return self.left_over < worst and self.explained > LEAST_EXPLAINED


def slide(taught: Pixels, seen: Pixels, box: Box, farthest: float) -> Slide:
    """The best fit of what is in `box`, upright, and no more than `farthest` pixels away."""
    reach, centre, size = math.ceil(farthest), corners(box).mean(0), np.array(box[2:])
    template = _cut(taught, centre, size)
    fit = cv2.matchTemplate(grey(_cut(seen, centre, size + 2 * reach)), grey(template), cv2.TM_CCOEFF_NORMED)
    offset = _peak(fit, fit) - reach
    offset *= farthest / max(np.hypot(*offset), farthest)
    home, there = (cv2.norm(_cut(seen, place, size), template) for place in (centre, centre + offset))
    return Slide(likeness=float(fit.max()), left_over=min((there + 1) / (home + 1), 1))


def likeliest(movements: Sequence[Movement]) -> Movement | None:
    """A symmetric part fits at several turns, so the smallest is favoured."""

    def merit(each: Movement) -> float:
        return max(each.explained, 0) * (1 - each.left_over) * (1 - PER_DEGREE * min(abs(each.turn), 90))

    return max(movements, key=merit, default=None)


def find_movements(taught: Pixels, seen: Pixels, box: Box, is_listed: bool) -> list[Movement]:
    """The ways in which what was in `box` may have moved.

    Pads and print stay behind, so the body alone is tried too. The box of an unlisted part spans both of
    its places, so it lay towards one corner.
    """
    x, y, width, height = box
    inner = max(round(BODY * width), 3), max(round(BODY * height), 3)

    def body(across: float, down: float) -> Box:
        return x + round(across * (width - inner[0])), y + round(down * (height - inner[1])), *inner

    searches = [(box, "outline", TURNS), (body(0.5, 0.5), "body", TURNS)]
    if max(width, height) > OUTLINE_PX:
        searches.append((box, "print", RIGHT_ANGLES))
    if not is_listed:
        searches += [(body(across, down), "body", ()) for across in (0.1, 0.9) for down in (0.1, 0.9)]
    return [movement for search in searches for movement in _search(taught, seen, box, *search)]


def _search(
    taught: Pixels, seen: Pixels, site: Box, box: Box, search: str, turns: Sequence[int]
) -> Iterator[Movement]:
    """Lays the part, upright and then turned, where that takes most from the difference.

    A twin beside it takes nothing.
    """
    length = PRINT_PX if search == "print" else OUTLINE_PX
    scale, centre = min(1.0, length / max(site[2:])), corners(box).mean(0)
    size = np.maximum(np.rint(scale * np.array(box[2:])).astype(int), 3)
    reach = round(scale * (0.6 * max(site[2:]) + 0.4 * min(site[2:]) + 3)) if length == OUTLINE_PX else 9
    side = int(np.hypot(*(size + 2 * reach))) + 2
    wide = (_cut(view, centre, np.full(2, round(side / scale))) for view in (taught, seen))
    before, after = (cv2.resize(cut, (side, side), interpolation=cv2.INTER_AREA) for cut in wide)
    template = _turned(before, 0, size)
    change = np.square(after - before.astype(np.float32)).sum(2)

    def at(turn: int) -> tuple[float, float, int, Pixels]:
        near = reach if abs(turn) <= max(FINE_TURNS) or search == "print" else reach // 3
        misfit = cv2.matchTemplate(_turned(after, turn, size + 2 * near), template, cv2.TM_SQDIFF)
        sums = cv2.boxFilter(_turned(change, turn, size + 2 * near), -1, size.tolist(), None, (0, 0), False)
        gain = sums[: len(misfit), : len(misfit)] - misfit
        best = np.unravel_index(gain.argmax(), gain.shape)
        return float(gain[best]), float(misfit[best]), turn, _peak(gain, -misfit) - near

    whole = _turned(change, 0, np.rint(1.3 * scale * np.array(site[2:])).astype(int) + 2).sum()
    for tried in filter(None, ((0,), turns)):
        best = max(map(at, tried), key=lambda fit: fit[0])
        if turns:
            best = max([best, *(at(best[2] + fine) for fine in FINE_TURNS)], key=lambda fit: fit[0])
        gain, misfit, turn, offset = best
        rotation = cv2.getRotationMatrix2D((0, 0), turn, 1)[:, :2]
        there = (corners(site) - centre + offset / scale) @ rotation.T + centre
        x, y, width, height = cv2.boundingRect(there.astype(np.float32))
        yield Movement(
            shift=float(np.hypot(*offset)) / scale,
            turn=(turn + 179) % 360 - 179,
            box=(x, y, width, height),
            left_over=math.sqrt(max(misfit, 0) / max(gain + misfit, 1)),
            explained=gain / (float(whole) + 1),
            misfit=math.sqrt(max(misfit, 0) / template.size / (template.var((0, 1)).mean() + 9)),
            search=search,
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
