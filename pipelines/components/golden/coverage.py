"""Says which of the board could not be judged, and why."""

from collections.abc import Mapping

import cv2
import numpy as np

from inspectd.frame import Pixels
from inspectd.pipelines.components.golden.board import Board, Comparison
from inspectd.pipelines.components.golden.planes import CELL, box_means, square

COVER_SHARE, COVERED_PARTS = 0.02, 5
"""One change over this share of the board and this many parts is something that lies on it."""
RIM_SHARE = 0.05
"""Of the board's size. The outline is loose, so only parts count within this distance of it."""


def blind_cells(board: Board, comparison: Comparison) -> dict[str, Pixels]:
    """A mask for each reason."""
    changed = (comparison.difference.cells.max(0) >= 1) | comparison.glare
    glare, covered = np.zeros_like(changed), np.zeros_like(changed)
    if changed.any():
        joined = cv2.morphologyEx(changed.view(np.uint8), cv2.MORPH_CLOSE, square(5))
        for contour in cv2.findContours(joined, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            is_large = cv2.contourArea(contour) > COVER_SHARE * np.count_nonzero(board.inside)
            if not (is_large or comparison.glare.any()):
                continue
            patch = cv2.fillPoly(np.zeros_like(joined), [contour], (1,))
            if comparison.glare[patch > 0].any():  # The halo round a burnt-out spot is glare too.
                glare |= cv2.dilate(patch, square(5)).view(bool)
            elif is_large and np.count_nonzero(box_means(patch, board.boxes, CELL) > 0.9) >= COVERED_PARTS:
                covered |= cv2.dilate(patch, square(5)).view(bool)
    return {"out_of_frame": ~comparison.shown, "glare": glare, "covered": covered, "too_dark": comparison.dim}


def coverage(board: Board, blind: Mapping[str, Pixels]) -> tuple[float, str | None, Pixels]:
    """The share of the parts or of the area that was judged, whichever is less; why; and the other cells."""
    unjudged = np.logical_or.reduce(list(blind.values())) & board.compared
    if not unjudged.any():
        return 1.0, None, unjudged
    rim = 2 * round(RIM_SHARE * np.count_nonzero(board.inside) ** 0.5) + 1
    core = cv2.erode(board.inside.view(np.uint8), square(rim), borderValue=(0,)).view(bool)
    hidden = box_means(unjudged.view(np.uint8), board.boxes, CELL) > 0.5
    lost = max(
        np.count_nonzero(unjudged & core) / max(np.count_nonzero(core), 1), hidden.sum() / max(len(hidden), 1)
    )
    reason = max(blind, key=lambda reason: np.count_nonzero(blind[reason] & unjudged))
    return float(np.floor(1e4 * (1 - lost)) / 1e4), reason if lost else None, unjudged
