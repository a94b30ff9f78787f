"""Gives each difference to a part, listed or not, and says what happened to it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from inspectd.events import Box
from inspectd.frame import Pixels
from inspectd.pipelines.components import boxes
from inspectd.pipelines.components.golden.appearance import is_belt, left_by_light, replacement
from inspectd.pipelines.components.golden.board import Board
from inspectd.pipelines.components.golden.comparison import Comparison
from inspectd.pipelines.components.golden.difference import CALM, ROUGH
from inspectd.pipelines.components.golden.movement import Movement, find_movement, slide
from inspectd.pipelines.components.golden.photo import Photo
from inspectd.pipelines.components.golden.planes import CELL, box_means, drained, square, window
from inspectd.pipelines.components.golden.reference import Part

FRINGE = 0.7
"""A difference extends as far as it has this share of its bar."""
SURE = 1.2
"""On a rough board, a weaker difference may be a glint. The part is then unjudged, and not faulty."""
SURE_BESIDE_GLARE = 3
MOST_SEARCHED = 20
"""The search for a part that has moved takes milliseconds. Past this many, a fault is named without it."""
MOST_PATCHES = 200
MOSTLY_LIGHT = 0.45


@dataclass(frozen=True, slots=True, kw_only=True)
class Fault:
    label: str
    part: str | None
    box: Box
    """In the view."""
    strength: float
    measures: dict[str, float | str | None]


@dataclass(frozen=True, slots=True)
class Site:
    """A listed part, or a place that has changed."""

    box: Box
    name: str | None = None
    part: Part | None = None


class Search:
    """Works through the differences of one frame. `detected` gives the detector's label at a box."""

    def __init__(
        self,
        board: Board,
        found: Comparison,
        photo: Photo,
        blind: Mapping[str, Pixels],
        detected: Callable[[Box], str | None],
    ) -> None:
        self._board, self._found, self._photo, self._detected = board, found, photo, detected
        hidden = np.logical_or.reduce(list(blind.values()))
        self._cells = found.difference.cells.max(0) * ~hidden
        self._in_sight = box_means(hidden.view(np.uint8), board.layout.boxes, CELL) < 0.25
        self._sites = [
            Site(tuple(box), *each)
            for box, each in zip(board.layout.boxes.tolist(), board.layout.parts.items(), strict=True)
        ]
        self._sure = float(np.interp(found.difference.roughness, (CALM, ROUGH), (1, SURE)))
        if any(blind[reason].any() for reason in ("glare", "covered", "too_dark")):
            self._sure = SURE_BESIDE_GLARE
        self._movements: dict[Box, Movement | None] = {}
        self._unexplained = np.ones_like(hidden)
        self.doubtful = np.zeros_like(hidden)
        """The cells that are neither clearly the same nor clearly changed."""

    def faults(self) -> list[Fault]:
        """The strongest first."""
        faults = []
        for site, strength in self._suspects():
            cells, unexplained = (plane[window(site.box, CELL)] for plane in (self._cells, self._unexplained))
            if np.sum(cells**2 * unexplained) >= 0.4 * np.sum(cells**2):
                faults.append(self._explain(site, max(strength, float(cells.max()))))
        for box, strength in self._patches():
            site = self._host(box)
            is_new = self._unexplained[window(box, CELL)].mean() > 0.5
            if is_new and (site.part or not is_belt(self._board.layout, self._found, box)):
                strength *= self._left_over(site, box)
                faults.append(self._explain(site, strength) if self._is_sure(box, strength) else None)
        self.doubtful &= self._unexplained
        return sorted(filter(None, faults), key=lambda fault: -fault.strength)

    def _suspects(self) -> list[tuple[Site, float]]:
        """The listed parts that differ as a whole. One that has moved also changes its neighbours, so it leads."""
        difference, suspects = self._found.difference, []
        strengths, shares = (
            difference.parts.max(0),
            box_means(self._cells.clip(max=2), self._board.layout.boxes, CELL),
        )
        for n in np.flatnonzero(self._in_sight & (np.maximum(strengths, difference.loss) >= 1)):
            site = self._sites[n]
            if self._found.pose.lean > 1 and difference.parts[:2, n].max() < 1 and self._is_leaning(site):
                continue
            strength = float(strengths[n]) * self._left_over(site, site.box)
            if strength >= 1 and self._may_be_hidden(site):
                self.doubtful[window(site.box, CELL)] = True
            elif self._is_sure(site.box, strength):
                suspects.append((shares[n], site, strength))
            elif difference.loss[n] >= 1 and not self._is_leaning(site):
                self.doubtful[window(site.box, CELL)] = True
        suspects.sort(key=lambda suspect: -suspect[0])
        return sorted((suspect[1:] for suspect in suspects), key=lambda each: not self._movement(each[0]))

    def _patches(self) -> list[tuple[Box, float]]:
        """The box and strength of each change that is left, the largest first."""
        cells = self._cells * self._unexplained
        if cells.max() < 1:
            return []
        joined = cv2.morphologyEx((cells >= FRINGE).view(np.uint8), cv2.MORPH_CLOSE, square(5))
        _, regions, stats, _ = cv2.connectedComponentsWithStats(joined)
        numbers = sorted(np.unique(regions[cells >= 1]), key=lambda n: -stats[n, cv2.CC_STAT_AREA])
        self.doubtful |= np.isin(regions, numbers[MOST_PATCHES:])
        patches = []
        for n in numbers[:MOST_PATCHES]:
            own = cells * (regions == n)
            core = own >= np.clip(own.max() / 2.5, FRINGE, 2)
            x, y, width, height = (CELL * cell for cell in cv2.boundingRect(core.view(np.uint8)))
            patches.append(((x, y, width, height), float(own.max())))
        return patches

    def _host(self, box: Box) -> Site:
        """The smallest listed part that a change is mostly on, or else the place itself."""
        parts = boxes.corners(self._board.layout.boxes) + CELL * np.array([-1, -1, 1, 1])
        hosts = np.flatnonzero(boxes.shared(boxes.corners([box]), parts)[0] >= 0.7 * box[2] * box[3])
        return self._sites[hosts[boxes.areas(parts[hosts]).argmin()]] if len(hosts) else Site(box)

    def _is_sure(self, box: Box, strength: float) -> bool:
        """Marks the place as doubtful if it is not, and light does not wholly explain it."""
        is_light = strength >= 1 and (left := left_by_light(self._found, box)) < MOSTLY_LIGHT
        if is_light:
            strength *= left
        elif strength >= self._sure:
            return True
        self.doubtful[window(box, CELL)] |= strength >= 1
        return False

    def _may_be_hidden(self, site: Site) -> bool:
        """Whether a far larger part beside it could lean over much of it."""
        if (lean := self._found.pose.lean) < 4:
            return False
        own, parts = boxes.corners([site.box]), boxes.corners(self._board.layout.boxes)
        large = parts[boxes.areas(parts) > 8 * boxes.areas(own)] + lean * np.array([-1, -1, 1, 1])
        return bool(boxes.shared(own, large).max(initial=0) > 0.3 * boxes.areas(own)[0])

    def _allowed(self, site: Site) -> float:
        """How far it may lie from its place, in pixels of the view."""
        tolerance = (site.part and site.part.max_shift_px) or self._board.tolerances.shift_px
        return max(tolerance * self._board.layout.scale, self._found.pose.lean)

    def _left_over(self, site: Site, box: Box) -> float:
        """The share of a difference that no slide within the tolerance explains."""
        slack = max(self._allowed(site) - self._found.pose.lean, 1)
        return float(slide(self._found.taught, self._found.seen, box, slack).left_over ** 1.5)

    def _is_leaning(self, site: Site) -> bool:
        """Whether it is found whole within its tolerance, where the flow lost it."""
        likeness = slide(self._found.taught, self._rigid, site.box, 1.5 * self._allowed(site)).likeness
        return 1 - likeness < self._found.difference.roughness + 0.05

    def _explain(self, site: Site, strength: float) -> Fault | None:
        """None if the part has only moved within its tolerance."""
        box, movement = site.box, self._movement(site)
        self._unexplained[window(box, CELL, 3)] = False
        measures: dict[str, float | str | None] = {"expected": site.part and site.part.label}
        if movement and (label := self._excess(site, movement)):
            self._unexplained[window(movement.box, CELL, 3)] = False
            measures["shift_px"] = round(movement.shift / self._board.layout.scale, 1)
            measures["turn_degrees"] = movement.turn
            x, y, right, bottom = (
                *np.minimum(box, movement.box)[:2],
                *boxes.corners([box, movement.box]).max(0)[2:],
            )
            box = int(x), int(y), int(right - x), int(bottom - y)
        elif movement and strength * movement.left_over**1.5 < 1:
            self._unexplained[window(movement.box, CELL, 3)] = False
            return None
        else:
            measures["found"] = found = self._detected(box)
            label = replacement(self._found, box, is_listed=bool(site.part), is_detected=bool(found))
        return Fault(label=label, part=site.name, box=box, strength=strength, measures=measures)

    def _excess(self, site: Site, movement: Movement) -> str | None:
        turn = abs(movement.turn)
        if site.part and site.part.either_way:
            turn = min(turn, 180 - turn)
        if turn > self._board.tolerances.turn_degrees:
            return "rotated_part"
        return "shifted_part" if movement.shift > self._allowed(site) else None

    def _movement(self, site: Site) -> Movement | None:
        if site.box not in self._movements and len(self._movements) < MOST_SEARCHED:
            taught, worst = self._found.taught, min(0.5 + self._found.difference.roughness / 2, 0.6)
            self._movements[site.box] = find_movement(taught, self._rigid, site.box, bool(site.part), worst)
        return self._movements.get(site.box)

    @cached_property
    def _rigid(self) -> Pixels:
        """The frame as a view in the same light, with nothing pulled home."""
        if self._found.pose.lean < 0.5:
            return self._found.seen
        view = self._photo.warped(self._found.pose.homography, self._board.layout.size)
        view = drained(view) if self._found.is_grey else view
        gain = (cv2.blur(self._found.seen, (65, 65)) + np.float32(4)) / (
            cv2.blur(view, (65, 65)) + np.float32(4)
        )
        return cv2.multiply(view, gain, dtype=cv2.CV_8U)
