"""The taught board, made ready to be compared with frames."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from inspectd.errors import SettingsError
from inspectd.frame import Pixels
from inspectd.pipelines.components.golden.alignment import Aligner, Pose
from inspectd.pipelines.components.golden.comparison import Comparison, compare
from inspectd.pipelines.components.golden.layout import Layout
from inspectd.pipelines.components.golden.photo import Photo
from inspectd.pipelines.components.golden.planes import square
from inspectd.pipelines.components.golden.reference import Reference
from inspectd.pipelines.components.naming import Namer

LEAST_LANDMARKS = 20
HEADROOM = 1.3
"""Where the good boards differ, a fault must differ by this many times as much."""
NEIGHBOURS = 4
"""Each photo learns that from the others most like it, so loading takes no longer than in proportion."""


@dataclass(frozen=True, slots=True)
class Tolerances:
    shift_px: float
    turn_degrees: float
    sensitivity: float
    roughness: float


@dataclass(frozen=True, slots=True, eq=False)
class Look:
    """One taught photo."""

    rgb: Pixels
    homography: Pixels
    view: Pixels
    shown: Pixels


class Board:
    """Read-only once it is made."""

    def __init__(self, reference: Reference, tolerances: Tolerances, namer: Namer) -> None:
        self.reference, self.tolerances, self.namer = reference, tolerances, namer
        self.layout = Layout(reference)
        self.aligner = Aligner(self.layout.mask, self.layout.scale)
        self.looks: list[Look] = []
        for name, rgb in reference.photos.items():
            self._learn(name, rgb)
        self._allowed = [self._variation(look) for look in range(len(self.looks))]

    def compare(self, photo: Photo, pose: Pose) -> Comparison | None:
        """With the photo that the frame is most like, allowing for how the good boards differ."""
        if not (comparison := self._compare(photo, pose)):
            return None
        found, (cells, parts) = comparison.difference, self._allowed[pose.look]
        found = replace(
            found,
            cells=found.cells / cells[:-1],
            broad=found.broad / cells[-1],
            parts=found.parts / parts[:-1],
            loss=found.loss / parts[-1],
        )
        return replace(comparison, difference=found)

    def _compare(self, photo: Photo, pose: Pose) -> Comparison | None:
        look = self.looks[pose.look]
        shown = self.aligner.shown(photo, pose.homography) & look.shown
        return compare(self.layout, look.view, self.aligner.overlay(photo, pose), shown, pose)

    def _learn(self, name: str, rgb: Pixels) -> None:
        photo = Photo(rgb)
        if not self.looks:
            homography: Pixels = np.linalg.inv(self.layout.to_view)
        elif pose := self.aligner.find(photo):
            homography = pose.homography
        else:
            raise SettingsError(f"{name} does not show the board of {next(iter(self.reference.photos))}")
        view = photo.warped(homography, self.layout.size)
        self.looks.append(Look(rgb, homography, view, self.aligner.shown(photo, homography)))
        self.aligner.learn(view)
        if len(self.aligner.looks[-1].points) < LEAST_LANDMARKS:
            raise SettingsError(f"{name} has too little detail within the outline to be found again")

    def _variation(self, look: int) -> tuple[Pixels, Pixels]:
        """By how much the other good boards raise the bars of each cell, and of each part."""
        cells: Pixels = np.ones((6, 1, 1), np.float32)
        parts: Pixels = np.ones((4, len(self.layout.boxes)))
        own = self.looks[look]
        others = sorted(set(self.looks) - {own}, key=lambda other: cv2.norm(other.view, own.view))
        for other in others[:NEIGHBOURS]:
            pose = self.aligner.refine(photo := Photo(other.rgb), other.homography, look)
            if pose and (comparison := self._compare(photo, pose)):
                found = comparison.difference
                cells = np.maximum(
                    cells, [HEADROOM * cv2.dilate(plane, square(5)) for plane in (*found.cells, found.broad)]
                )
                parts = np.maximum(parts, HEADROOM * np.vstack([found.parts, found.loss]))
        return cells / self.tolerances.sensitivity, parts / self.tolerances.sensitivity
