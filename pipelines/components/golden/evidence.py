"""Pictures for people: each fault beside the good board, and the reference with its names."""

from collections.abc import Sequence

import cv2
import numpy as np

from inspectd.frame import Pixels
from inspectd.pipelines.components.golden.alignment import Pose
from inspectd.pipelines.components.golden.board import Board
from inspectd.pipelines.components.golden.faults import Fault
from inspectd.pipelines.components.golden.photo import Photo
from inspectd.pipelines.components.golden.planes import corners, moved, scaling
from inspectd.pipelines.components.golden.reference import Reference

GREEN, RED, BLUE, WHITE = (70, 210, 130), (255, 72, 72), (90, 170, 255), (255, 255, 255)
CROP_PX, CAPTION_PX, GAP_PX = 280, 26, 6
MOST_ROWS = 12
PREVIEW_PX = 2400


def side_by_side(board: Board, photo: Photo, pose: Pose, faults: Sequence[Fault]) -> Pixels:
    """A row for each of the strongest faults: the good board, then this one, both the taught way up."""
    look = board.looks[pose.look]
    sides = (Photo(look.rgb), look.homography, GREEN), (photo, pose.homography, RED)
    rows = []
    for fault in faults[:MOST_ROWS]:
        x, y, width, height = fault.box
        side = 1.6 * max(width, height) + 32
        to_crop = scaling(CROP_PX / side, x + (width - side) / 2, y + (height - side) / 2)
        frame = np.rint(moved(corners((x - 2, y - 2, width + 4, height + 4)), to_crop)).astype(np.int32)
        row = np.zeros((CAPTION_PX + CROP_PX, 2 * CROP_PX + GAP_PX, 3), np.uint8)
        for left, (image, from_view, colour) in zip((0, CROP_PX + GAP_PX), sides, strict=True):
            crop = image.warped(from_view @ np.linalg.inv(to_crop), (CROP_PX, CROP_PX))
            row[CAPTION_PX:, left : left + CROP_PX] = cv2.polylines(crop, [frame], True, colour)
        _write(row, f"good: {fault.part or 'not listed'}", (4, 18), GREEN, 0.55)
        _write(row, fault.label, (CROP_PX + GAP_PX + 4, 18), RED, 0.55)
        rows.append(row)
    return np.vstack(rows)


def preview(reference: Reference) -> Pixels:
    """The first photo, with the outline and each part's box and name."""
    photo = next(iter(reference.photos.values()))
    scale = max(PREVIEW_PX / max(photo.shape), 1)
    canvas = cv2.resize(photo, None, fx=scale, fy=scale)
    cv2.polylines(canvas, [np.rint(reference.outline * scale).astype(np.int32)], True, BLUE, 3, cv2.LINE_AA)
    for part in reference.parts.values():
        cv2.rectangle(canvas, [round(value * scale) for value in part.box], GREEN, 2)
    for name, part in reference.parts.items():
        _write(canvas, name, (round(part.box[0] * scale), round(part.box[1] * scale) - 2), WHITE, 0.5)
    return canvas


def _write(canvas: Pixels, text: str, at: tuple[int, int], colour: Sequence[int], size: float) -> None:
    for place, ink in (((at[0] + 1, at[1] + 1), (0, 0, 0)), (at, colour)):
        cv2.putText(canvas, text, place, cv2.FONT_HERSHEY_SIMPLEX, size, ink, 1, cv2.LINE_AA)
