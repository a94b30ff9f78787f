"""Turns the comparison of a frame with the golden board into findings and coverage."""

from collections.abc import Sequence
from functools import partial

import cv2
import numpy as np

from inspectd.events import Box, Finding
from inspectd.frame import Pixels
from inspectd.pipeline import Inspection
from inspectd.pipelines.components import boxes
from inspectd.pipelines.components.golden.board import LEAST_SIDE, Board
from inspectd.pipelines.components.golden.coverage import blind_cells, coverage
from inspectd.pipelines.components.golden.evidence import side_by_side
from inspectd.pipelines.components.golden.faults import Fault, Search
from inspectd.pipelines.components.golden.outline import find_outline
from inspectd.pipelines.components.golden.planes import CELL, corners, moved
from inspectd.pipelines.inference.detector import bounding_box

MOST_BLUR_PX = 3
ROUGHEST = 0.4
"""Beyond this, ordinary details differ so much that the loss of one would not stand out."""


def judge(board: Board, rgb: Pixels, listed: Sequence[Finding] = ()) -> Inspection:
    """The parts that the detector has `listed` only help to say what a fault is."""
    if min(rgb.shape[:2]) < LEAST_SIDE:
        return refusal(rgb, "too_small")
    if not (pose := board.aligner.find(rgb)):
        return refusal(rgb, "no_board" if find_outline(rgb) is None else "other_board")
    comparison = board.compare(rgb, pose)
    if comparison.blur_px > MOST_BLUR_PX:
        return refusal(rgb, "blurred")
    if comparison.difference.roughness > ROUGHEST:
        return refusal(rgb, "unlike_reference")

    def in_frame(box: Box) -> Box:
        return bounding_box(moved(corners(box), pose.homography), *rgb.shape[:2])

    def detected(box: Box) -> str | None:
        overlaps = boxes.overlaps(boxes.corners([in_frame(box)]), boxes.corners(part.box for part in listed))[
            0
        ]
        return listed[overlaps.argmax()].label if overlaps.max(initial=0) > 0.35 else None

    blind = blind_cells(board, comparison)
    anywhere = np.logical_or.reduce(list(blind.values()))
    search = Search(board, comparison, rgb, anywhere, detected)
    faults = search.faults()
    share, reason, unjudged = coverage(board, blind | {"unlike_reference": search.doubtful})
    findings = [_finding(fault, in_frame(fault.box)) for fault in faults]
    evidence = partial(side_by_side, board, rgb, pose, faults)
    regions = cv2.connectedComponentsWithStats(unjudged.view(np.uint8))[2][1:, :4] * CELL
    return Inspection(
        coverage=share,
        reason=reason,
        findings=findings,
        unjudged=[in_frame(box) for box in regions[:50].tolist()],
        outline=moved(board.outline, pose.homography).round(1).tolist(),
        images={"side_by_side": evidence} if faults else {},
    )


def refusal(pixels: Pixels, reason: str) -> Inspection:
    return Inspection(coverage=0, reason=reason, unjudged=[(0, 0, pixels.shape[1], pixels.shape[0])])


def _finding(fault: Fault, box: Box) -> Finding:
    """A difference that just reaches its bar scores 0.5."""
    score = round(fault.strength / (1 + fault.strength), 4)
    return Finding(label=fault.label, score=score, box=box, measures={"part": fault.part, **fault.measures})
