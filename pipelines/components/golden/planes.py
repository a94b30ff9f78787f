"""The plain forms of a picture that the comparison works on."""

import cv2
import numpy as np

from inspectd.events import Box
from inspectd.frame import Pixels

CELL = 4
"""Pixels of the view along a side of a cell. Flow, differences and masks have one value a cell."""


def grey(rgb: Pixels) -> Pixels:
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)


def drained(rgb: Pixels) -> Pixels:
    """Grey in all three channels."""
    return cv2.cvtColor(grey(rgb), cv2.COLOR_GRAY2RGB)


def halved(image: Pixels) -> Pixels:
    height, width = (side // 2 for side in image.shape[:2])
    return cv2.resize(image[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)


def resized(image: Pixels, scale: float) -> Pixels:
    """Halved for as long as possible, which is quick and does not alias."""
    while scale <= 0.5:
        image, scale = halved(image), 2 * scale
    return image if scale == 1 else cv2.resize(image, None, fx=scale, fy=scale)


def scaling(scale: float, left: float = 0, top: float = 0) -> Pixels:
    """The homography of a crop at `left`, `top` that is then resized. Pixel centres are whole numbers."""
    x, y = (scale * (0.5 - start) - 0.5 for start in (left, top))
    return np.array([[scale, 0, x], [0, scale, y], [0, 0, 1]])


def moved(points: Pixels, homography: Pixels) -> Pixels:
    """Points x, y in an array of any shape, taken through a homography."""
    flat = np.asarray(points, np.float32).reshape(1, -1, 2)
    return cv2.perspectiveTransform(flat, homography).reshape(np.shape(points))


def relief(plane: Pixels) -> Pixels:
    """A grey picture with the same brightness and contrast everywhere, whatever the light was."""
    mean = cv2.blur(plane, (15, 15))
    detail = cv2.subtract(plane, mean, dtype=cv2.CV_32F)
    contrast = cv2.blur(cv2.absdiff(plane, mean), (25, 25)).astype(np.float32)
    return cv2.addWeighted(detail / (contrast + 4), 40, detail, 0, 128, dtype=cv2.CV_8U)


def corners(box: Box) -> Pixels:
    x, y, width, height = box
    return np.array([(x, y), (x + width, y), (x + width, y + height), (x, y + height)], np.float32) - 0.5


def middle(box: Box) -> Box:
    x, y, width, height = box
    return x + width // 4, y + height // 4, width // 2 + 1, height // 2 + 1


def window(box: Box, cell: int = 1, margin: int = 0) -> tuple[slice, slice]:
    """The rows and columns of the cells that a box touches, and `margin` more all round."""
    x, y, width, height = box
    return (
        slice(max(y // cell - margin, 0), max(-(-(y + height) // cell) + margin, 0)),
        slice(max(x // cell - margin, 0), max(-(-(x + width) // cell) + margin, 0)),
    )


def box_means(plane: Pixels, boxes: Pixels, cell: int) -> Pixels:
    """The mean of a plane of cells within each of N×4 boxes."""
    sums, size = cv2.integral(plane, sdepth=cv2.CV_64F), np.array(plane.shape[::-1])
    left, top = first = np.rint(boxes[:, :2] / cell).astype(int).clip(0, size - 1).T
    right, bottom = np.rint((boxes[:, :2] + boxes[:, 2:]) / cell).astype(int).clip(first.T + 1, size).T
    total = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
    return np.asarray(total / ((right - left) * (bottom - top)))


def square(side: int) -> Pixels:
    return np.ones((side, side), np.uint8)
