"""Measures what lies on the rail, with the head's known width as the ruler."""

import math
from collections.abc import Sequence

from inspectd.events import Box


class Gauge:
    """For one frame, from the corners of its head. Without `frame_length_m`, pixels are taken as square."""

    def __init__(
        self, outline: Sequence[tuple[float, float]], head_width_mm: float, frame_length_m: float | None
    ) -> None:
        self._origin = x, y = outline[0]
        (ax, ay), (bx, by) = ((corner[0] - x, corner[1] - y) for corner in (outline[1], outline[3]))
        area = ax * by - ay * bx
        self._to_shares = (by / area, -bx / area), (-ay / area, ax / area)
        self._head_width_mm = head_width_mm
        across_px, along_px = math.hypot(ax, ay), math.hypot(bx, by)
        self.length_m: float = frame_length_m or head_width_mm / 1000 * along_px / across_px
        """How much rail the frame shows."""

    def shares(self, box: Box) -> tuple[float, float, float, float]:
        """Left, top, right and bottom on the upright head, which spans -0.5 to 0.5 both ways."""
        x, y, width, height = box[0] - self._origin[0], box[1] - self._origin[1], *box[2:]
        sides = [
            (x, y + height / 2),
            (x + width, y + height / 2),
            (x + width / 2, y),
            (x + width / 2, y + height),
        ]
        across, along = ([a * x + b * y - 0.5 for x, y in sides] for a, b in self._to_shares)
        return min(across), min(along), max(across), max(along)

    def measures(self, box: Box) -> dict[str, float]:
        left, top, right, bottom = self.shares(box)
        return {
            "length_mm": round((bottom - top) * self.length_m * 1000, 1),
            "width_mm": round((right - left) * self._head_width_mm, 1),
            "offset_mm": round((left + right) / 2 * self._head_width_mm, 1),
        }
