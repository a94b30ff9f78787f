"""The head as an upright strip of a fixed width, and the detector's view of it."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from inspectd.events import Box
from inspectd.frame import Frame, Pixels
from inspectd.pipelines.inference.detector import Corners, bounding_box
from inspectd.pipelines.rail.head import Head
from inspectd.pipelines.rail.view import grey, sorted_columns

MARGIN = 0.05
"""How much of the head's width is added on each side, since the rail sways in a line-scan frame."""
BLOCK = 16
"""A strip is a whole number of blocks long, so that the detector pads nothing."""
LEVELS = np.arange(256, dtype=np.float32)


@dataclass(frozen=True, slots=True, kw_only=True)
class Strip:
    pixels: Pixels
    """8-bit grey, with the rail running down."""
    to_frame: Pixels
    """The 2×3 map from its x and y to those of the frame."""
    frame_size: tuple[int, int]
    margin: int
    """The columns on each side that are not the head."""

    def box(self, corners: Corners) -> Box:
        """A part of the strip, as a box in the frame."""
        return bounding_box(mapped(corners, self.to_frame), *self.frame_size)

    def corners(self, box: Box) -> Corners:
        """A box in the frame, as a part of the strip."""
        x, y, width, height = box
        points = mapped((x, y, x + width, y + height), cv2.invertAffineTransform(self.to_frame))
        (left, top), (right, bottom) = points.min(0).tolist(), points.max(0).tolist()
        return left, top, right, bottom


def mapped(corners: Corners, matrix: Pixels) -> Pixels:
    """A rectangle's four corners, in order round it, after a 2×3 map."""
    left, top, right, bottom = corners
    points: Pixels = (
        np.array([[left, top, 1], [right, top, 1], [right, bottom, 1], [left, bottom, 1]]) @ matrix.T
    )
    return points


def rectify(frame: Frame, head: Head, width: int) -> Strip:
    margin = 0 if head.whole else round(width * MARGIN)
    inner = width - 2 * margin
    # A narrow head is stretched across only: more rows would cost time and show nothing new.
    length = math.ceil(head.length * min(inner / head.width, 1) / BLOCK) * BLOCK
    to_frame = head.to_frame() @ np.array([[1 / inner, 0, -margin / inner], [0, 1 / length, 0], [0, 0, 1]])

    frame_size = frame.pixels.shape[0], frame.pixels.shape[1]
    x, y, across, down = bounding_box(mapped((0, 0, width, length), to_frame), *frame_size)
    crop = grey(frame.pixels[y : y + down, x : x + across], frame.full_scale)
    # Halving averages exactly and quickly. The warp alone would alias fine texture into specks.
    shrink = 1
    while head.width / shrink > 1.5 * inner:
        crop = cv2.resize(crop, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        shrink *= 2
    to_crop = (to_frame - [[0, 0, x], [0, 0, y]]) / shrink
    to_crop[:, 2] += to_crop[:, :2].sum(1) / 2 - 0.5  # OpenCV counts from the centre of the first pixel.
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    pixels = cv2.warpAffine(crop, to_crop, (width, length), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return Strip(pixels=pixels, to_frame=to_frame, frame_size=frame_size, margin=margin)


def column_levels(pixels: Pixels) -> Pixels:
    """Each column's own brightness, which marks on it do not change."""
    rows = sorted_columns(pixels[:: max(len(pixels) // 64, 1)])
    levels: Pixels = rows[:, rows.shape[1] // 2]
    return levels


def planes(pixels: Pixels) -> Pixels:
    """What the detector sees, in training and on line: log brightness, and its departure from the column's.

    Both are relative to the running band, so exposure drops out. The second is free of the streaks that
    wheels and lamps draw along the rail, which differ from one railway to the next.
    """
    columns = column_levels(pixels)
    band = max(int(np.sort(columns)[len(columns) * 9 // 10]), 1)
    # The pedestal keeps noise on the dark shoulders from growing into marks.
    curve = (170 + 70 * np.log(LEVELS / band + 0.15)).clip(0, 255).astype(np.uint8)
    both = np.empty((2, *pixels.shape), np.uint8)
    cv2.LUT(pixels, curve, both[0])
    cv2.addWeighted(both[0], 1.5, cv2.repeat(curve[columns][None], len(pixels), 1), -1.5, 128, both[1])
    return both


def with_roughness(both: Pixels) -> Pixels:
    """The planes, and a third that tells how dark the specks of each column usually get.

    A spot that is a defect on clean steel is one of hundreds on rough or spattered steel, and the network
    sees too little of the rail to know which it is on.
    """
    _, length, width = both.shape
    block = min(BLOCK, length)
    darkest = both[1, : length - length % block].reshape(-1, block, width).min(1)
    usual = sorted_columns(cv2.erode(darkest, np.ones((1, 9), np.uint8)))[:, len(darkest) // 4]
    three = np.empty((3, length, width), np.uint8)
    three[:2], three[2] = both, (2 * usual - 80).clip(0, 255).astype(np.uint8)
    return three
