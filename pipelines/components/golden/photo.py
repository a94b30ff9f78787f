"""A picture that can be sampled at any scale without aliasing."""

from collections.abc import Sequence

import cv2
import numpy as np

from inspectd.frame import Pixels
from inspectd.pipelines.components.golden.planes import grey, moved, scaling

WIDEST_STEP = 1.6
"""Between the samples of a warp, in pixels. Fine traces would make moiré beyond it."""


class Photo:
    """RGB bytes, with smaller copies that are made as they are needed."""

    def __init__(self, rgb: Pixels) -> None:
        self.shape = rgb.shape[:2]
        self._colours = [rgb]
        self._greys: dict[int, Pixels] = {}

    def shrunk(self, scale: float) -> tuple[Pixels, Pixels]:
        """In grey, and the homography into it."""
        source, to_source = self._source(scaling(0.8 / scale), in_grey=True)
        rest = scale / to_source[0, 0]
        return cv2.resize(source, None, fx=rest, fy=rest), scaling(rest) @ to_source

    def warped(self, homography: Pixels, size: Sequence[int], in_grey: bool = False) -> Pixels:
        """The picture of `size` whose pixels `homography` takes into this one."""
        source, to_source = self._source(homography, in_grey)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpPerspective(source, to_source @ homography, size, None, flags, cv2.BORDER_REPLICATE)

    def remapped(self, homography: Pixels, points: Pixels, size: Sequence[int]) -> Pixels:
        """The same from a coarse grid of `points`, in place of the regular one."""
        source, to_source = self._source(homography, in_grey=False)
        xs, ys = (cv2.resize(plane, size) for plane in cv2.split(moved(points, to_source @ homography)))
        return cv2.remap(source, xs, ys, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    def holds(self, points: Pixels) -> Pixels:
        xs, ys = points[..., 0], points[..., 1]
        return np.asarray((xs >= 0) & (ys >= 0) & (xs <= self.shape[1] - 1) & (ys <= self.shape[0] - 1))

    def _source(self, homography: Pixels, in_grey: bool) -> tuple[Pixels, Pixels]:
        step, level = abs(np.linalg.det(homography / homography[2, 2])) ** 0.5, 0
        while step > WIDEST_STEP * 2**level and min(self.shape) > 16 * 2**level:
            if (level := level + 1) == len(self._colours):
                self._colours.append(cv2.pyrDown(self._colours[-1]))
        if in_grey and level not in self._greys:
            self._greys[level] = grey(self._colours[level])
        return (self._greys if in_grey else self._colours)[level], np.diag([0.5**level, 0.5**level, 1])
