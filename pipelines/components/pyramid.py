"""A photo at every octave, since the parts of one board differ fiftyfold in size."""

import math

import cv2
import numpy as np

from inspectd.frame import Pixels

GREY = 114
"""What lies beyond the photo's edge: the mean that the networks subtract."""
SMALLEST_SIDE = 48


class Pyramid:
    """`levels[n]` is the photo shrunk by 2 to the power of n."""

    def __init__(self, rgb: Pixels) -> None:
        self.height, self.width = rgb.shape[:2]
        self.levels = [rgb := np.ascontiguousarray(rgb)]
        while max(rgb.shape[:2]) >= 2 * SMALLEST_SIDE and min(rgb.shape[:2]) >= 2:
            height, width = rgb.shape[0] // 2, rgb.shape[1] // 2
            rgb = cv2.resize(rgb[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
            self.levels.append(rgb)

    def view(self, to_photo: Pixels, height: int, width: int, coarser: int = 0) -> Pixels:
        """Resample, by the 2×3 map from the view to the photo. In both, the first pixel spans 0 to 1."""
        (a, b, x), (c, d, y) = to_photo.tolist()
        octave = math.floor(math.log2(abs(a * d - b * c)) / 2 + 0.25)
        level = min(max(octave, coarser), len(self.levels) - 1)
        scale = 0.5**level
        x, y = (x + (a + b) / 2) * scale - 0.5, (y + (c + d) / 2) * scale - 0.5
        return cv2.warpAffine(
            self.levels[level],
            np.array([[a * scale, b * scale, x], [c * scale, d * scale, y]]),
            (width, height),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderValue=(GREY, GREY, GREY),
        )
