"""The view: the reference's first photo, cut to its outline, at full or half size."""

import cv2
import numpy as np

from inspectd.errors import SettingsError
from inspectd.frame import Pixels
from inspectd.pipelines.components.golden.planes import CELL, corners, middle, moved, scaling, square, window
from inspectd.pipelines.components.golden.reference import Reference

MOST_AT_FULL_SIZE = 1_300_000
"""A board of more pixels is compared at half size."""
LEAST_SIDE = 64
MARGIN = 16


class Layout:
    """Where the board and its parts lie in the view."""

    def __init__(self, reference: Reference) -> None:
        self.parts = {name: part for name, part in reference.parts.items() if not part.ignore}
        self.names = list(self.parts)
        points = np.vstack([reference.outline, *(corners(part.box) for part in self.parts.values())])
        left, top, width, height = cv2.boundingRect(points.astype(np.float32))
        self.scale = 1 if width * height <= MOST_AT_FULL_SIZE else 0.5
        self.to_view = scaling(self.scale, left - MARGIN, top - MARGIN)
        self.size = [int((side + 2 * MARGIN) * self.scale) // 8 * 8 + 8 for side in (width, height)]
        self.outline = moved(reference.outline, self.to_view)
        boxes = np.array([part.box for part in reference.parts.values()]).reshape(-1, 4)
        boxes = np.rint((boxes - (left - MARGIN, top - MARGIN, 0, 0)) * self.scale).astype(int)
        is_ignored = np.array([part.ignore for part in reference.parts.values()], bool)
        self.boxes = boxes[~is_ignored]
        """Of the `parts`, as N×4."""
        self.corners = np.array([corners(box) for box in self.boxes])

        self.mask = np.zeros(self.size[::-1], np.uint8)
        cv2.fillPoly(self.mask, [np.rint(self.outline).astype(np.int32)], (255,))
        self._hearts = np.zeros([side // CELL for side in self.mask.shape], bool)
        for box in self.boxes:
            self.mask[window(box)], self._hearts[window(middle(box), CELL)] = 255, True
        self.inside = self.mask[CELL // 2 :: CELL, CELL // 2 :: CELL] > 0
        """The cells of the board."""
        self.compared = self.inside.copy()
        """Those that are not ignored."""
        for box in boxes[is_ignored]:
            self.compared[window(box, CELL, 1)] = False
        if min(width, height) < LEAST_SIDE or np.count_nonzero(self.compared) < LEAST_SIDE:
            raise SettingsError(f"too little to compare: a board is at least {LEAST_SIDE} pixels a side")

    def valid(self, shown: Pixels, lean: float) -> Pixels:
        """The cells to compare. The belt leans in over the rim as far as a tall part does."""
        clear = cv2.erode((self.inside & shown).view(np.uint8), square(2 * round(1 + lean / CELL) + 1))
        hearts = self._hearts & (cv2.erode(shown.view(np.uint8), square(3)) > 0)
        return ((clear > 0) | hearts) & self.compared
