"""Something that a method has seen in the leakage signal, and the geometry of such things."""

from typing import NamedTuple

import numpy as np

from inspectd.frame import Pixels
from inspectd.pipelines.inference.detector import Corners


class Feature(NamedTuple):
    label: str
    score: float
    corners: Corners
    """In samples and sensors. Across 12 o'clock, the top is below 0 or the bottom past the last sensor."""
    peak: float | None = None
    """Of a defect that has been sized, in units of the signal."""
    slope: float = 0
    """Of a spiral weld: above 0 where it runs from the top left corner, and below 0 from the bottom left."""

    def rows_between(self, start: float, end: float) -> tuple[float, float]:
        """The top and bottom of the part of it between two samples."""
        left, top, right, bottom = self.corners
        if not self.slope:
            return top, bottom
        rows = np.interp((start, end), (left, right), (top, bottom) if self.slope > 0 else (bottom, top))
        return float(rows.min()), float(rows.max())


def same_place(one: Corners, other: Corners, round_pipe: float) -> bool:
    """Whether the middle of either lies in the other. `round_pipe` is the circumference, in their unit."""
    along = abs(one[0] + one[2] - other[0] - other[2]) / 2
    across = (one[1] + one[3] - other[1] - other[3]) / 2 % round_pipe
    length, width = (max(box[n + 2] - box[n] for box in (one, other)) for n in (0, 1))
    return along <= length / 2 and min(across, round_pipe - across) <= width / 2


def spans(mask: Pixels) -> list[tuple[int, int]]:
    """The start and end of each run of true values."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))
