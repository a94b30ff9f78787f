"""Turns the comparison of a frame with the golden board into findings and coverage."""

from collections.abc import Container, Sequence
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from inspectd.events import Box, Finding
from inspectd.frame import Pixels
from inspectd.pipeline import Inspection
from inspectd.pipelines.components.golden.board import Board
from inspectd.pipelines.components.golden.comparison import Comparison
from inspectd.pipelines.components.golden.coverage import DOUBT, blind_cells, coverage
from inspectd.pipelines.components.golden.evidence import side_by_side
from inspectd.pipelines.components.golden.faults import Fault, Search
from inspectd.pipelines.components.golden.layout import LEAST_SIDE, Layout
from inspectd.pipelines.components.golden.outline import find_outline
from inspectd.pipelines.components.golden.photo import Photo
from inspectd.pipelines.components.golden.planes import CELL, box_means, corners, moved
from inspectd.pipelines.inference.detector import bounding_box

MOST_BLUR_PX = 3
UNREADABLE = 0.45
"""Up to this roughness a clear fault still fails a frame that is too rough to pass."""
GLINTING, MOST_AMONG_GLINTS = 0.3, 2
"""In light this different, more changes than these at once are a reflection."""
MOST_REGIONS = 50


def judge(board: Board, rgb: Pixels, list_parts: bool = False) -> Inspection:
    """With `list_parts`, the reference's parts that were seen in their places follow the faults."""
    if min(rgb.shape[:2]) < LEAST_SIDE:
        return refusal(rgb.shape, "too_small")
    if not (pose := board.aligner.find(photo := Photo(rgb))):
        return refusal(rgb.shape, "no_board" if find_outline(rgb) is None else "other_board")
    if not (found := board.compare(photo, pose)):
        return refusal(rgb.shape, "out_of_frame")
    if found.blur_px > MOST_BLUR_PX:
        return refusal(rgb.shape, "blurred")
    if found.difference.roughness > max(board.tolerances.roughness, UNREADABLE):
        return refusal(rgb.shape, DOUBT)
    inspection = _verdict(board, photo, found, list_parts)
    if found.difference.roughness > board.tolerances.roughness:
        return replace(inspection, coverage=0, reason=DOUBT)
    if _has_twin(board, rgb, moved(board.layout.outline, pose.homography)):
        return replace(inspection, coverage=0, reason="several_boards")
    return inspection


def refusal(shape: Sequence[int], reason: str) -> Inspection:
    return Inspection(coverage=0, reason=reason, unjudged=[(0, 0, shape[1], shape[0])])


def _has_twin(board: Board, rgb: Pixels, outline: Pixels) -> bool:
    """Whether a second such board is wholly in the frame. It would pass unseen with the first."""
    if 2 * cv2.contourArea(outline) > rgb.shape[0] * rgb.shape[1]:
        return False
    rest = Photo(cv2.fillPoly(rgb.copy(), [outline.astype(np.int32)], (0, 0, 0)))
    pose = board.aligner.find(rest, thorough=False)
    return bool(pose and rest.holds(moved(board.layout.outline, pose.homography)).all())


def _verdict(board: Board, photo: Photo, found: Comparison, list_parts: bool) -> Inspection:
    def in_frame(box: Box) -> Box:
        return bounding_box(moved(corners(box), found.pose.homography), *photo.shape)

    blind = blind_cells(board.layout, found)
    search = Search(board, found, photo, blind)
    faults = search.faults()
    if found.difference.roughness > GLINTING and len(faults) > MOST_AMONG_GLINTS:
        return refusal(photo.shape, DOUBT)
    share, reason, unjudged = coverage(board.layout, blind | {DOUBT: search.doubtful})
    regions = cv2.connectedComponentsWithStats(unjudged.view(np.uint8))[2][1 : MOST_REGIONS + 1, :4] * CELL
    findings = [_finding(fault, in_frame(fault.box)) for fault in faults]
    if list_parts and board.layout.parts:
        findings += _present(board.layout, found, photo, unjudged, {fault.part for fault in faults})
    return Inspection(
        coverage=share,
        reason=reason,
        findings=findings,
        unjudged=[in_frame(box) for box in regions.tolist()] if reason else [],
        outline=moved(board.layout.outline, found.pose.homography).round(1).tolist(),
        images={"side_by_side": partial(side_by_side, board, photo, found.pose, faults)} if faults else {},
    )


def _present(
    layout: Layout, found: Comparison, photo: Photo, unjudged: Pixels, faulty: Container[str | None]
) -> list[Finding]:
    """A part's score is its likeness to the taught one: 1 for a copy, and 0.5 at the bar."""
    is_judged = box_means(unjudged.view(np.uint8), layout.boxes, CELL) < 0.5
    scores = (1 / (1 + found.difference.parts.max(0))).round(4).tolist()
    places = moved(layout.corners, found.pose.homography)
    return [
        Finding(
            label=part.label,
            score=scores[n],
            box=bounding_box(places[n], *photo.shape),
            measures={"part": name},
            fails=False,
        )
        for n, (name, part) in enumerate(layout.parts.items())
        if is_judged[n] and name not in faulty
    ]


def _finding(fault: Fault, box: Box) -> Finding:
    """A difference that just reaches its bar scores 0.5."""
    score = round(fault.strength / (1 + fault.strength), 4)
    return Finding(label=fault.label, score=score, box=box, measures={"part": fault.part, **fault.measures})
