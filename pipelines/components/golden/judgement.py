"""Turns the comparison of a frame with the golden board into findings and coverage."""

from collections.abc import Sequence
from functools import partial

import cv2
import numpy as np

from inspectd.events import Box, Finding
from inspectd.frame import Pixels
from inspectd.pipeline import Inspection
from inspectd.pipelines.components import boxes
from inspectd.pipelines.components.golden.board import Board
from inspectd.pipelines.components.golden.comparison import Comparison
from inspectd.pipelines.components.golden.coverage import DOUBT, blind_cells, coverage
from inspectd.pipelines.components.golden.evidence import side_by_side
from inspectd.pipelines.components.golden.faults import Fault, Search
from inspectd.pipelines.components.golden.layout import LEAST_SIDE
from inspectd.pipelines.components.golden.outline import find_outline
from inspectd.pipelines.components.golden.photo import Photo
from inspectd.pipelines.components.golden.planes import CELL, corners, moved
from inspectd.pipelines.inference.detector import bounding_box

MOST_BLUR_PX = 3
GLINTING, MOST_AMONG_GLINTS = 0.3, 2
"""In light this different, more changes than these at once are a reflection."""
MOST_REGIONS = 50


def judge(board: Board, rgb: Pixels, listed: Sequence[Finding] = ()) -> Inspection:
    """The parts that the detector has `listed` only help to say what a fault is."""
    if min(rgb.shape[:2]) < LEAST_SIDE:
        return refusal(rgb.shape, "too_small")
    if not (pose := board.aligner.find(photo := Photo(rgb))):
        return refusal(rgb.shape, "no_board" if find_outline(rgb) is None else "other_board")
    if not (found := board.compare(photo, pose)):
        return refusal(rgb.shape, "out_of_frame")
    if found.blur_px > MOST_BLUR_PX:
        return refusal(rgb.shape, "blurred")
    if found.difference.roughness > board.tolerances.roughness:
        return refusal(rgb.shape, DOUBT)
    return _verdict(board, photo, found, listed)


def refusal(shape: Sequence[int], reason: str) -> Inspection:
    return Inspection(coverage=0, reason=reason, unjudged=[(0, 0, shape[1], shape[0])])


def _verdict(board: Board, photo: Photo, found: Comparison, listed: Sequence[Finding]) -> Inspection:
    def in_frame(box: Box) -> Box:
        return bounding_box(moved(corners(box), found.pose.homography), *photo.shape)

    def detected(box: Box) -> str | None:
        (shares,) = boxes.overlaps(boxes.corners([in_frame(box)]), boxes.corners(part.box for part in listed))
        return listed[shares.argmax()].label if shares.max(initial=0) > 0.35 else None

    blind = blind_cells(board.layout, found)
    search = Search(board, found, photo, blind, detected)
    faults = search.faults()
    if found.difference.roughness > GLINTING and len(faults) > MOST_AMONG_GLINTS:
        return refusal(photo.shape, DOUBT)
    share, reason, unjudged = coverage(board.layout, blind | {DOUBT: search.doubtful})
    regions = cv2.connectedComponentsWithStats(unjudged.view(np.uint8))[2][1 : MOST_REGIONS + 1, :4] * CELL
    return Inspection(
        coverage=share,
        reason=reason,
        findings=[_finding(fault, in_frame(fault.box)) for fault in faults],
        unjudged=[in_frame(box) for box in regions.tolist()] if reason else [],
        outline=moved(board.layout.outline, found.pose.homography).round(1).tolist(),
        images={"side_by_side": partial(side_by_side, board, photo, found.pose, faults)} if faults else {},
    )


def _finding(fault: Fault, box: Box) -> Finding:
    """A difference that just reaches its bar scores 0.5."""
    score = round(fault.strength / (1 + fault.strength), 4)
    return Finding(label=fault.label, score=score, box=box, measures={"part": fault.part, **fault.measures})
