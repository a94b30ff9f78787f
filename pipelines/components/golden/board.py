"""The taught board, made ready to be compared with frames."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from inspectd.errors import SettingsError
from inspectd.frame import Pixels
from inspectd.pipelines.components.golden.alignment import Aligner, Pose, warped
from inspectd.pipelines.components.golden.difference import Difference, difference
from inspectd.pipelines.components.golden.light import in_one_focus, in_one_light
from inspectd.pipelines.components.golden.planes import (
    CELL,
    corners,
    drained,
    grey,
    moved,
    scaling,
    square,
    window,
)
from inspectd.pipelines.components.golden.reference import Reference

MOST_AT_FULL_SIZE = 1_300_000
"""A board of more pixels is compared at half size."""
LEAST_SIDE = 64
LEAST_LANDMARKS = 20
MARGIN = 16
STILL_SCATTER, LEAN_PER_SCATTER = 0.18, 9
"""Tall parts lean with the viewpoint by about this many times the flow of an ordinary landmark."""
HEADROOM = 1.3
"""Where the good boards differ, a fault must differ by this many times as much."""
NEIGHBOURS = 4


@dataclass(frozen=True, slots=True)
class Tolerances:
    shift_px: float
    turn_degrees: float
    sensitivity: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Comparison:
    """A frame laid over the taught view."""

    pose: Pose
    taught: Pixels
    seen: Pixels
    is_grey: bool
    lean: float
    """How far parallax may have moved a part, in pixels of the view."""
    blur_px: float
    shown: Pixels
    """The cells that are in the frame."""
    glare: Pixels
    dim: Pixels
    difference: Difference


class Board:
    """All of it is in the view: the first photo, cut to the outline, at full or half size."""

    def __init__(self, reference: Reference, tolerances: Tolerances) -> None:
        self.reference, self.tolerances = reference, tolerances
        self.parts = {name: part for name, part in reference.parts.items() if not part.ignore}
        self.photos = list(reference.photos.values())
        points = np.vstack([reference.outline, *(corners(part.box) for part in self.parts.values())])
        left, top, width, height = cv2.boundingRect(points.astype(np.float32))
        self.scale = 1 if width * height <= MOST_AT_FULL_SIZE else 0.5
        self.to_view = scaling(self.scale, left - MARGIN, top - MARGIN)
        self.size = [int((side + 2 * MARGIN) * self.scale) // 8 * 8 + 8 for side in (width, height)]
        self.outline = moved(reference.outline, self.to_view)
        boxes = np.array([part.box for part in reference.parts.values()]).reshape(-1, 4)
        boxes = np.rint((boxes - (left - MARGIN, top - MARGIN, 0, 0)) * self.scale).astype(int)
        ignored = np.array([part.ignore for part in reference.parts.values()], bool)
        self.boxes = boxes[~ignored]

        inside = cv2.fillPoly(
            np.zeros(self.size[::-1], np.uint8), [np.rint(self.outline).astype(int)], (255,)
        )
        for box in self.boxes:
            inside[window(box)] = 255
        self.inside = inside[CELL // 2 :: CELL, CELL // 2 :: CELL] > 0
        self.compared = self.inside.copy()
        for box in boxes[ignored]:
            self.compared[window(box, CELL, 1)] = False
        if min(width, height) < LEAST_SIDE or np.count_nonzero(self.compared) < LEAST_SIDE:
            raise SettingsError(f"too little to compare: a board is at least {LEAST_SIDE} pixels a side")
        self.aligner = Aligner(inside, self.scale)
        self.to_photos: list[Pixels] = []
        self._views: list[Pixels] = []
        self._shown: list[Pixels] = []
        for name, photo in reference.photos.items():
            self._learn(name, photo)
        self._allowed = [self._variation(look) for look in range(len(self.photos))]

    def _learn(self, name: str, photo: Pixels) -> None:
        if not self._views:
            to_photo = np.linalg.inv(self.to_view)
        elif pose := self.aligner.find(photo):
            to_photo = pose.homography
        else:
            raise SettingsError(f"{name} does not show the board of {next(iter(self.reference.photos))}")
        self.to_photos.append(to_photo)
        self._views.append(warped(photo, to_photo, self.size))
        self._shown.append(self.aligner.shown(to_photo, photo.shape))
        self.aligner.learn(self._views[-1])
        if len(self.aligner.looks[-1].points) < LEAST_LANDMARKS:
            raise SettingsError(f"{name} has too little detail within the outline to be found again")

    def _variation(self, look: int) -> tuple[Pixels, Pixels]:
        """What the other good boards show to be allowed, in each cell and for each part."""
        cells, parts = np.ones((1, *self.inside.shape), np.float32), np.ones(len(self.boxes))
        others = [n for n in range(len(self.photos)) if n != look]
        for other in sorted(others, key=lambda n: cv2.norm(self._views[n], self._views[look]))[:NEIGHBOURS]:
            photo = self.photos[other]
            if pose := self.aligner.refine(grey(photo), self.to_photos[other], look):
                found = self.compare_with_one(photo, pose).difference
                spread = np.stack([cv2.dilate(plane, square(5)) for plane in found.cells])
                cells, parts = np.maximum(cells, HEADROOM * spread), np.maximum(parts, HEADROOM * found.parts)
        return cells / self.tolerances.sensitivity, parts / self.tolerances.sensitivity

    def compare(self, rgb: Pixels, pose: Pose) -> Comparison:
        comparison = self.compare_with_one(rgb, pose)
        found, (cells, parts) = comparison.difference, self._allowed[pose.look]
        return replace(
            comparison, difference=replace(found, cells=found.cells / cells, parts=found.parts / parts)
        )

    def compare_with_one(self, rgb: Pixels, pose: Pose) -> Comparison:
        lean = LEAN_PER_SCATTER * max(pose.scatter - STILL_SCATTER, 0)
        taught, seen = self._views[pose.look], self.aligner.overlay(rgb, pose, lean)
        if is_grey := _is_grey(taught) or _is_grey(seen):
            taught, seen = drained(taught), drained(seen)
        shown = self.aligner.shown(pose.homography, rgb.shape) & self._shown[pose.look]
        # What lies beyond the board's edge changes, and leans in as far as a tall part does.
        rim = square(2 * round(1 + lean / CELL) + 1)
        valid = cv2.erode((self.inside & shown).view(np.uint8), rim).view(bool) & self.compared
        glare = _glare(taught, seen) & valid
        valid &= ~glare
        mask = cv2.resize(valid * np.uint8(255), self.size, interpolation=cv2.INTER_NEAREST)
        taught, seen, blur = in_one_focus(taught, seen, mask)
        taught, seen, contrast = in_one_light(taught, seen, mask)
        return Comparison(
            pose=pose,
            taught=taught,
            seen=seen,
            is_grey=is_grey,
            lean=lean,
            blur_px=blur / self.scale,
            shown=shown,
            glare=glare,
            dim=cv2.resize(contrast, valid.shape[::-1]) < 0.25,
            difference=difference(taught, cv2.copyTo(seen, mask, taught.copy()), valid, self.boxes),
        )


def _is_grey(rgb: Pixels) -> bool:
    sample = rgb[::16, ::16]
    return bool((sample[..., 0] == sample[..., 2]).all())


def _glare(taught: Pixels, seen: Pixels) -> Pixels:
    """Cells that are burnt out, in a patch wider than a glint, where the taught board was not bright."""
    before, after = (grey(view[CELL // 2 :: CELL, CELL // 2 :: CELL]) for view in (taught, seen))
    burnt = cv2.morphologyEx((after >= 245).view(np.uint8), cv2.MORPH_OPEN, square(5)).view(bool)
    return burnt & cv2.morphologyEx((burnt & (before < 140)).view(np.uint8), cv2.MORPH_OPEN, square(3)).view(
        bool
    )
