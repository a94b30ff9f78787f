"""Gives each difference to a part, listed or not, and says what happened to it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from inspectd.events import Box
from inspectd.frame import Pixels
from inspectd.pipelines.components.golden.alignment import warped
from inspectd.pipelines.components.golden.board import Board, Comparison
from inspectd.pipelines.components.golden.movement import Movement, find_movement, left_over
from inspectd.pipelines.components.golden.planes import CELL, box_means, drained, grey, middle, square, window

FRINGE = 0.7
"""A difference extends as far as it has this share of its bar."""
MOST_SEARCHED = 60
"""The search for a part that has moved takes milliseconds. Past this many, a fault is named without it."""
FADED = 0.55
SLIDE_POWER = 1.5


@dataclass(frozen=True, slots=True, kw_only=True)
class Fault:
    label: str
    part: str | None
    box: Box
    """In the view."""
    strength: float
    measures: dict[str, float | str | None] = field(default_factory=dict)


class Search:
    """Works through the differences of one frame. `detected` gives the detector's label at a box."""

    def __init__(
        self,
        board: Board,
        comparison: Comparison,
        rgb: Pixels,
        blind: Pixels,
        detected: Callable[[Box], str | None],
    ) -> None:
        self._board, self._comparison, self._rgb, self._detected = board, comparison, rgb, detected
        self._cells = comparison.difference.cells.max(0) * ~blind
        self._in_sight = box_means(blind.view(np.uint8), board.boxes, CELL) < 0.25
        self._open = np.ones_like(blind)
        """The cells that no finding explains yet."""
        self._parts = list(board.parts.items())
        self._movements: dict[Box, Movement | None] = {}
        self.doubtful = np.zeros_like(blind)
        """The cells of parts that are neither clearly there nor clearly changed."""

    def faults(self) -> list[Fault]:
        """The strongest first."""
        difference, boxes = self._comparison.difference, [tuple(box) for box in self._board.boxes.tolist()]
        suspects = np.flatnonzero(self._in_sight & (difference.parts.max(0) >= 1)).tolist()
        strengths = {n: self._settled(n, boxes[n], difference.parts[:, n].max()) for n in suspects}
        suspects = [n for n in suspects if strengths[n] >= 1]
        shares = box_means(self._cells.clip(max=2), self._board.boxes, CELL)
        # A part that has moved also changes its neighbours' places, so it claims its cells first.
        suspects.sort(key=lambda n: -shares[n])
        suspects.sort(key=lambda n: self._movement(boxes[n]) is None)
        found = []
        for n in suspects:
            cells, still_open = self._cells[window(boxes[n], CELL)], self._open[window(boxes[n], CELL)]
            if (cells**2)[still_open].sum() >= 0.4 * (cells**2).sum():
                found.append(self._explain(n, boxes[n], max(strengths[n], cells.max())))
        for box, strength in self._patches():
            host = self._host(box)
            if self._open[window(box, CELL)].mean() > 0.5 and self._settled(host, box, strength) >= 1:
                found.append(self._explain(host, box if host is None else boxes[host], strength))
        for n in np.flatnonzero(self._in_sight & difference.unrecognised):
            self.doubtful[window(boxes[n], CELL)] |= self._open[window(boxes[n], CELL)]
        return sorted(filter(None, found), key=lambda fault: -fault.strength)

    def _settled(self, n: int | None, box: Box, strength: float) -> float:
        """The strength of a difference, less what a slide within the tolerance explains."""
        slack = max(self._allowed(n) - self._comparison.lean, 1)
        return strength * left_over(self._comparison.taught, self._comparison.seen, box, slack) ** SLIDE_POWER

    def _allowed(self, n: int | None) -> float:
        own = None if n is None else self._parts[n][1].max_shift_px
        return max((own or self._board.tolerances.shift_px) * self._board.scale, self._comparison.lean)

    def _patches(self) -> list[tuple[Box, float]]:
        """The box and strength of each change that is left, the largest first."""
        cells = self._cells * self._open
        if cells.max() < 1:
            return []
        joined = cv2.morphologyEx((cells >= FRINGE).view(np.uint8), cv2.MORPH_CLOSE, square(5))
        _, regions, stats, _ = cv2.connectedComponentsWithStats(joined)
        patches = []
        for n in sorted(np.unique(regions[cells >= 1]), key=lambda n: -stats[n, cv2.CC_STAT_AREA]):
            own = cells * (regions == n)
            core = own >= min(max(own.max() / 2.5, FRINGE), 2)
            patches.append((tuple(CELL * v for v in cv2.boundingRect(core.view(np.uint8))), float(own.max())))
        return patches

    def _host(self, box: Box) -> int | None:
        """The listed part that a change is mostly on."""
        first, last = self._board.boxes[:, :2], self._board.boxes[:, :2] + self._board.boxes[:, 2:]
        shared = (np.minimum(last + CELL, np.add(box[:2], box[2:])) - np.maximum(first - CELL, box[:2])).clip(
            0
        )
        hosts = np.flatnonzero(shared.prod(1) >= 0.7 * box[2] * box[3])
        return int(min(hosts, key=lambda n: self._board.boxes[n, 2:].prod())) if len(hosts) else None

    def _explain(self, n: int | None, box: Box, strength: float) -> Fault | None:
        """None if the part has only moved within its tolerance."""
        name, part = (None, None) if n is None else self._parts[n]
        measures: dict[str, float | str | None] = {"expected": part and part.label}
        self._open[window(box, CELL, 3)] = False
        movement = self._movement(box)
        if not (movement or part):
            # The box of an unlisted part spans both its places, and only its middle is surely the part.
            inner = self._movement(middle(box))
            movement = (
                inner if inner and (inner.shift > 2 * self._allowed(n) or abs(inner.turn) > 15) else None
            )
        if movement:
            self._open[window(movement.box, CELL, 3)] = False
            board, turn = self._board, abs(movement.turn)
            is_tolerated = turn > 90 or movement.shift > 3
            if (min(turn, 180 - turn) if part and part.either_way else turn) > board.tolerances.turn_degrees:
                label = "rotated_part"
            elif movement.shift > self._allowed(n):
                label = "shifted_part"
            elif (
                strength * (movement.misfit / movement.misfit_at_home) ** (SLIDE_POWER / 2) < 1
                or is_tolerated
            ):
                return None
            else:
                label = "wrong_part"
            measures |= {"shift_px": round(movement.shift / board.scale, 1), "turn_degrees": movement.turn}
            box = cv2.boundingRect(
                np.array(
                    [
                        (x + dx, y + dy)
                        for x, y, w, h in (box, movement.box)
                        for dx, dy in ((0, 0), (w - 1, h - 1))
                    ]
                )
            )
        else:
            measures["found"] = self._detected(box)
            label = self._replacement(box, is_listed=part is not None, found=measures["found"])
        return Fault(label=label, part=name, box=box, strength=float(strength), measures=measures)

    def _movement(self, box: Box) -> Movement | None:
        """If that explains the change."""
        if box not in self._movements and len(self._movements) < MOST_SEARCHED:
            found = find_movement(self._comparison.taught, self._rigid, box)
            worst = 0.15 + self._comparison.difference.roughness
            fits = found and found.misfit < min(worst, 0.5 * found.misfit_at_home)
            self._movements[box] = found if fits else None
        return self._movements.get(box)

    @cached_property
    def _rigid(self) -> Pixels:
        """The frame as a view, with nothing pulled home."""
        view = warped(self._rgb, self._comparison.pose.homography, self._board.size)
        return drained(view) if self._comparison.is_grey else view

    def _replacement(self, box: Box, is_listed: bool, found: float | str | None) -> str:
        before, after = (_presence(view, box) for view in (self._comparison.taught, self._comparison.seen))
        colour, edges = (after + 2) / (before + 2)
        if not is_listed and (min(colour, edges) > 1 or max(colour, edges) > 1 / FADED):
            return "extra_part" if colour * edges > 1 else "missing_part"
        if min(colour, edges) < FADED and (not found or colour * edges < FADED**2):
            return "missing_part"
        return "wrong_part"


def _presence(view: Pixels, box: Box) -> Pixels:
    """How much there is in a box: its middle's distance from the colour around it, and its edges."""
    around = view[window(box, margin=max(min(box[2:]) // 2, 8))]
    step = max(len(around) // 40, 1)
    ground = np.median(around[::step, ::step].reshape(-1, 3), axis=0)
    edges = cv2.morphologyEx(grey(view[window(box)]), cv2.MORPH_GRADIENT, square(3))
    return np.array([np.abs(view[window(middle(box))] - ground).max(2).mean(), edges.mean()])
