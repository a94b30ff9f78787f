"""Gives each difference to a part, listed or not, and says what happened to it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from inspectd.events import Box
from inspectd.frame import Pixels
from inspectd.pipelines.components.golden import diagnosis, sites
from inspectd.pipelines.components.golden.appearance import is_belt, left_by_light
from inspectd.pipelines.components.golden.board import Board
from inspectd.pipelines.components.golden.comparison import Comparison
from inspectd.pipelines.components.golden.difference import CALM, ROUGH
from inspectd.pipelines.components.golden.movement import Movement, Slide, find_movements, likeliest, slide
from inspectd.pipelines.components.golden.photo import Photo
from inspectd.pipelines.components.golden.planes import CELL, box_means, drained, window
from inspectd.pipelines.components.golden.sites import Site

ROUGHNESSES, SURE = (CALM, ROUGH, 0.1, 0.25), (1, 1.2, 1.2, 1.8)
"""On a board this rough, a weaker difference may be a glint. The part is then unjudged, and not faulty."""
SURE_BESIDE_GLARE = 3
MOST_SEARCHED = 20
"""The search for a part that has moved takes milliseconds. Past this many, a fault is named without it."""
MOSTLY_LIGHT = 0.45
"""A change is light if a smooth gain and sheen leave less than this share of it."""
FAR, FAR_DEGREES = 3, 5
SAME_COLOUR, SAME_SHAPE = 0.55, 0.72
"""A small part that lies a pixel off loses much of its pattern, but keeps this much of both."""
STEEPNESS = 1.5
"""The measures fall about as this power of the difference that a slide leaves."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Fault:
    label: str
    part: str | None
    box: Box
    """In the view."""
    strength: float
    measures: dict[str, float | str | None]
    signs: list[float]
    """What its label rests on."""


class Search:
    """Works through the differences of one frame."""

    def __init__(self, board: Board, found: Comparison, photo: Photo, blind: Mapping[str, Pixels]) -> None:
        self._board, self._layout, self._tolerances = board, board.layout, board.tolerances
        self._found, self._lean, self._photo = found, found.pose.lean, photo
        hidden = np.logical_or.reduce(list(blind.values()))
        self._cells = found.difference.cells.max(0) * ~hidden
        self._in_sight = box_means(hidden.view(np.uint8), board.layout.boxes, CELL) < 0.25
        self._sure = float(np.interp(found.difference.roughness, ROUGHNESSES, SURE))
        if any(blind[reason].any() for reason in ("glare", "covered", "too_dark")):
            self._sure = SURE_BESIDE_GLARE
        self._movements: dict[Box, list[Movement]] = {}
        self._unexplained = np.ones_like(hidden)
        self.doubtful = (found.difference.broad >= 1) & ~hidden
        """The cells that are neither clearly the same nor clearly changed."""

    def faults(self) -> list[Fault]:
        """The strongest first."""
        faults = []
        for site, strength in self._suspects():
            cells, unexplained = (plane[window(site.box, CELL)] for plane in (self._cells, self._unexplained))
            if np.sum(cells**2 * unexplained) >= 0.4 * np.sum(cells**2):
                faults.append(self._explain(site, max(strength, float(cells.max()))))
        for box, strength in sites.patches(self._cells * self._unexplained):
            site = sites.host(self._layout, box)
            is_new = self._unexplained[window(box, CELL)].mean() > 0.5
            if is_new and (site.part or not is_belt(self._layout, self._found, box)):
                strength *= self._left_over(site, box)
                faults.append(self._explain(site, strength) if self._is_sure(box, strength) else None)
        self.doubtful &= self._unexplained
        return sorted(filter(None, faults), key=lambda fault: -fault.strength)

    def _suspects(self) -> list[tuple[Site, float]]:
        """The listed parts that differ as a whole. One that has moved changes others, so it leads."""
        difference, suspects = self._found.difference, []
        strengths = difference.parts.max(0)
        shares = box_means(self._cells.clip(max=2), self._layout.boxes, CELL)
        for n in np.flatnonzero(self._in_sight & (np.maximum(strengths, difference.loss) >= 1)):
            site = sites.listed(self._layout, int(n))
            colour = difference.parts[:-1, n].max()
            if self._lean > 1 and colour < 1 and self._is_leaning(site):
                continue
            if colour < SAME_COLOUR and self._slid(site, site.box).likeness > SAME_SHAPE:
                continue
            strength = float(strengths[n]) * self._left_over(site, site.box)
            if strength >= 1 and sites.may_be_hidden(self._layout, site.box, self._lean):
                self.doubtful[window(site.box, CELL)] = True
            elif self._is_sure(site.box, strength, is_alone=self._cells[window(site.box, CELL)].max() < 0.8):
                suspects.append((shares[n], site, strength))
            elif difference.loss[n] >= 1 and not self._is_leaning(site):
                self.doubtful[window(site.box, CELL)] = True
        suspects.sort(key=lambda suspect: -suspect[0])
        return sorted((suspect[1:] for suspect in suspects), key=lambda each: not self._movement(each[0]))

    def _is_sure(self, box: Box, strength: float, is_alone: bool = False) -> bool:
        """Marks the place as doubtful if not, unless it is only light.

        A listed box that differs alone, with no cell in it, needs more: it may hold no part, but a glint.
        """
        is_light = strength >= 1 and (left := left_by_light(self._found, box)) < MOSTLY_LIGHT
        if is_light:
            strength *= left
        elif strength >= self._sure * (min(self._sure, SURE[1]) if is_alone else 1):
            return True
        self.doubtful[window(box, CELL)] |= strength >= 1
        return False

    def _allowed(self, site: Site) -> float:
        """How far it may lie from its place, in pixels of the view."""
        tolerance = (site.part and site.part.max_shift_px) or self._tolerances.shift_px
        return max(tolerance * self._layout.scale, self._lean)

    def _left_over(self, site: Site, box: Box) -> float:
        """The share of a difference that no slide within the tolerance explains."""
        return float(self._slid(site, box).left_over ** STEEPNESS)

    def _slid(self, site: Site, box: Box) -> Slide:
        slack = max(min(self._allowed(site) - self._lean, FAR), 1)
        return slide(self._found.taught, self._found.seen, box, slack)

    def _is_leaning(self, site: Site) -> bool:
        """Whether it is found whole within its tolerance, where the flow lost it."""
        likeness = slide(self._found.taught, self._rigid, site.box, 1.5 * self._allowed(site)).likeness
        return 1 - likeness < self._found.difference.roughness + 0.05

    def _explain(self, site: Site, strength: float) -> Fault | None:
        """None if the part has only moved within its tolerance."""
        self._unexplained[window(site.box, CELL, 3)] = False
        movement = self._movement(site)
        is_allowed = movement and not self._excess(site, movement)
        if (
            movement
            and is_allowed
            and (self._is_far(movement) or strength * movement.left_over**STEEPNESS < 1)
        ):
            self._unexplained[window(movement.box, CELL, 3)] = False
            return None
        return self._diagnosed(site, strength)

    def _diagnosed(self, site: Site, strength: float) -> Fault:
        """The likeliest label that the tolerances permit."""
        box, movements, namer = site.box, self._searched(site), self._board.namer
        look = self._board.looks[self._found.pose.look]
        before = diagnosis.recognised(namer, Photo(look.rgb), look.homography, box)
        after = diagnosis.recognised(namer, self._photo, self._found.pose.homography, box)
        signs = [
            bool(site.part),
            *diagnosis.signs_of_parts(before.chances, after.chances),
            *diagnosis.signs_of_movement(movements, box),
            *diagnosis.signs_of_looks(self._found.taught, self._found.seen, box),
        ]
        measures: dict[str, float | str | None] = {"expected": site.part.label if site.part else None}
        for label in diagnosis.ranked(signs):
            if label == "extra_part" and site.part:
                continue
            if label not in ("shifted_part", "rotated_part"):
                measures["found"] = None if label == "missing_part" else after.label
                part = after if label == "extra_part" else before
                box = box if site.part else part.box
                break
            movement = likeliest([each for each in movements if each.is_turned == (label == "rotated_part")])
            if movement and (excess := self._excess(site, movement)):
                self._unexplained[window(movement.box, CELL, 3)] = False
                measures["shift_px"] = round(movement.shift / self._layout.scale, 1)
                measures["turn_degrees"] = movement.turn
                label, box = excess, sites.spanning(box, movement.box)
                break
        return Fault(label=label, part=site.name, box=box, strength=strength, measures=measures, signs=signs)

    def _is_far(self, movement: Movement) -> bool:
        """Then it has bared its pads, and some difference must remain."""
        return movement.shift > FAR + self._lean or abs(movement.turn) > FAR_DEGREES

    def _excess(self, site: Site, movement: Movement) -> str | None:
        turn = abs(movement.turn)
        if site.part and site.part.either_way:
            turn = min(turn, 180 - turn)
        if turn > self._tolerances.turn_degrees:
            return "rotated_part"
        return "shifted_part" if movement.shift > self._allowed(site) else None

    def _movement(self, site: Site) -> Movement | None:
        worst = min(0.5 + self._found.difference.roughness / 2, 0.6)
        return likeliest([each for each in self._searched(site) if each.fits(worst)])

    def _searched(self, site: Site) -> list[Movement]:
        if site.box not in self._movements and len(self._movements) < MOST_SEARCHED:
            self._movements[site.box] = find_movements(
                self._found.taught, self._rigid, site.box, bool(site.part)
            )
        return self._movements.get(site.box, [])

    @cached_property
    def _rigid(self) -> Pixels:
        """The frame as a view in the same light, with nothing pulled home."""
        if self._lean < 0.5:
            return self._found.seen
        view = self._photo.warped(self._found.pose.homography, self._layout.size)
        view = drained(view) if self._found.is_grey else view
        wanted, given = (cv2.blur(each, (65, 65)) + np.float32(4) for each in (self._found.seen, view))
        return cv2.multiply(view, wanted / given, dtype=cv2.CV_8U)
