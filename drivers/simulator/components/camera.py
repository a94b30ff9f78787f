"""Photographs a drawn board as it lies on the belt."""

from dataclasses import dataclass

import cv2
import numpy as np

from inspectd.drivers.simulator.components.design import Site
from inspectd.drivers.simulator.components.pen import SQUARE, Colour, Pen
from inspectd.events import Box
from inspectd.frame import Frame, Pixels


@dataclass(frozen=True, slots=True, kw_only=True)
class Camera:
    width: int
    height: int
    belt: Colour
    blur_px: float
    noise: float
    """The deviation, in counts."""

    def pose(self, board: Pixels, degrees: float, shift: Pixels) -> Pixels:
        """The 2×3 map to the frame, for a board that is turned, and lies `shift` pixels from the middle."""
        middle = np.array(board.shape[1::-1]) / 2
        pose = cv2.getRotationMatrix2D(middle.tolist(), degrees, 1)
        pose[:, 2] += np.array([self.width, self.height]) / 2 - middle + shift
        return pose

    def photograph(self, board: Pixels, pose: Pixels, rng: np.random.Generator) -> Frame:
        size = self.width, self.height
        pixels = cv2.GaussianBlur(
            cv2.warpAffine(board, pose, size, borderValue=self.belt), (5, 5), self.blur_px
        )
        lamp = rng.uniform(0.85, 1.15) * rng.normal(1, 0.02, 3) * rng.normal(1, 0.04, (2, 2, 1))
        pixels = cv2.multiply(pixels, cv2.resize(lamp.astype(np.float32), size), dtype=cv2.CV_8U)
        gain = self.noise / np.sqrt(256**2 / 12)
        pixels = cv2.addWeighted(pixels, 1, rng.integers(0, 256, pixels.shape, np.uint8), gain, -127.5 * gain)
        return Frame(pixels=pixels, full_scale=255)

    def box(self, site: Site, px_per_mm: float, pose: Pixels) -> Box | None:
        """Where the frame shows a site, unless less than half of it is in view."""
        pen = Pen(np.empty(0), np.empty(0), pose * (px_per_mm, px_per_mm, 1)).at(site.x, site.y, site.degrees)
        points = pen.pixels(SQUARE * (site.package.length, site.package.width))
        seen = points.clip(0, (self.width, self.height)).round().astype(int)
        if np.ptp(seen, axis=0).prod() < np.ptp(points, axis=0).prod() / 2:
            return None
        (x, y), (across, down) = seen.min(0).tolist(), np.ptp(seen, axis=0).tolist()
        return x, y, across, down
