"""A second test before a plate passes, which needs no model: is one wide place far warmer than all the rest?

A network may doubt a plain defect on a kind of plate that it never saw.
"""

import cv2
import numpy as np

from inspectd.frame import Pixels
from inspectd.pipelines.inference.detector import Detection
from inspectd.pipelines.thermography.labels import DEFECT
from inspectd.pipelines.thermography.texture import blurred, polished, shrunk

CELL_PX = 3
LEAST_SIDE_CELLS = 5
LATE = 2
"""The last contrasts are left out: loss at the edges and a taper rule them."""
RATIO = 5.25
"""Scores one half. No simulated validation plate that the network passed had a false spot above 5."""


def warm_spot(contrasts: Pixels, judged: Pixels, threshold: float) -> list[Detection]:
    """At most one."""
    size = (judged.shape[1] // CELL_PX, judged.shape[0] // CELL_PX)
    cells = shrunk(judged.astype(np.float32), size) > 0.99
    if np.count_nonzero(cells) < 100:
        return []
    images = blurred(shrunk(contrasts[..., :-LATE], size), cells, 1)
    spots = [spot for image in np.moveaxis(images, 2, 0) if (spot := _warmest(image, cells))]
    ratio, corners = max(spots, default=(0, ()))
    score = round(ratio**4 / (ratio**4 + RATIO**4), 4)
    if ratio <= 0 or score < threshold:
        return []
    scale = (judged.shape[1] / size[0], judged.shape[0] / size[1])
    return [Detection(DEFECT, score, tuple(np.multiply(corners, scale * 2).tolist()), True)]


def _warmest(image: Pixels, judged: Pixels) -> tuple[float, tuple[int, ...]] | None:
    """How many times the warmest spot exceeds nearly all other material, and its corners at half its peak."""
    if (peak := image.max()) < 2:
        return None
    owners = cv2.connectedComponents((image > peak / 2).astype(np.uint8))[1]
    spot = (owners == owners.flat[image.argmax()]).astype(np.uint8)
    x, y, width, height = cv2.boundingRect(spot)
    halo = 2 * int(0.4 * np.count_nonzero(spot) ** 0.5) + 3
    sound = judged & (cv2.dilate(spot, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (halo, halo))) == 0)
    # A corner loses heat by two edges, and the polish takes that loss away twice.
    in_corner = x in (0, image.shape[1] - width) and y in (0, image.shape[0] - height)
    if in_corner or min(width, height) < LEAST_SIDE_CELLS or sound.sum() < judged.sum() / 3:
        return None
    even = polished(polished(image[..., None], sound), sound)[..., 0]
    ratio = even[spot > 0].mean() / max(float(np.quantile(np.abs(even[sound]), 0.95)), 0.3)
    return float(ratio), (x, y, x + width, y + height)
