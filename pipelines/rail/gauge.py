"""Measures what lies on the rail, with the head's known width as the ruler."""

from collections.abc import Sequence

import numpy as np

from inspectd.events import Box


class Gauge:
    """For one frame, from the corners of its head. Without `frame_length_m`, pixels are taken as square."""

    def __init__(
        self, outline: Sequence[tuple[float, float]], head_width_mm: float, frame_length_m: float | None
    ) -> None:
        self._origin = np.array(outline[0])
        axes = np.array([outline[1], outline[3]]) - self._origin
        self._to_shares = np.linalg.inv(axes)
        self._head_width_mm = head_width_mm
        across_px, along_px = np.hypot(*axes.T).tolist()
        self.length_m: float = frame_length_m or head_width_mm / 1000 * along_px / across_px
        """How much rail the frame shows."""

    def shares(self, box: Box) -> tuple[float, float, float, float]:
        """Left, top, right and bottom on the upright head, which spans -0.5 to 0.5 both ways."""
        x, y, width, height = box
        sides = [
            (x, y + height / 2),
            (x + width, y + height / 2),
            (x + width / 2, y),
            (x + width / 2, y + height),
        ]
        points = (sides - self._origin) @ self._to_shares - 0.5
        (left, top), (right, bottom) = points.min(0).tolist(), points.max(0).tolist()
        return left, top, right, bottom

    def measures(self, box: Box) -> dict[str, float]:
        left, top, right, bottom = self.shares(box)
        return {
            "length_mm": round((bottom - top) * self.length_m * 1000, 1),
            "width_mm": round((right - left) * self._head_width_mm, 1),
            "offset_mm": round((left + right) / 2 * self._head_width_mm, 1),
        }
