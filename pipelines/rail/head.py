"""Finds the rail head: the one bright, straight band that runs through the whole frame."""

from dataclasses import dataclass

import numpy as np

from inspectd.frame import Frame, Pixels
from inspectd.pipelines.rail.view import View, grey

MIN_WIDTH_PX = 16
"""A narrower head shows no defect that could be told from noise."""
MIN_LIGHT = 12
"""In 8-bit levels. Below it, one level is a tenth of the signal."""
CLIPPED = 250
MIN_ASPECT = 1.55
"""The least length of rail in a frame, in widths of its head."""
PLAIN = 0.02
"""A band that is less uneven than this is a rail, however rough the ground beside it."""
STRIP_ASPECT = 3
"""A frame this much longer than wide may be only the head."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Head:
    """Where the head lies. Across and along are x and y, or y and x if it lies `sideways`."""

    sideways: bool
    left: float
    """Its first edge, half way along."""
    width: float
    length: int
    slope: float = 0
    """Pixels across for each pixel along."""
    whole: bool = False
    """Whether the frame shows nothing else."""

    def to_frame(self) -> Pixels:
        """The 2×3 map from shares of the head's width and length to x and y of the frame."""
        drift = self.slope * self.length
        rows = np.array([[self.width, drift, self.left - drift / 2], [0, self.length, 0]])
        return rows[::-1] if self.sideways else rows


def find_head(frame: Frame, head_only: bool = False) -> Head | str:
    """The head, or the reason why there is none."""
    height, width = frame.pixels.shape[:2]
    if frame.pixels.shape[2:] not in ((), (3,)):
        return "not_an_image"
    if min(height, width) < MIN_WIDTH_PX:
        return "too_small"
    is_strip = head_only or max(height, width) >= STRIP_ASPECT * min(height, width)
    first = View(frame, width > height if is_strip else _looks_sideways(frame))
    head, is_plain = _head_in(first, is_strip, head_only) if first.peak >= MIN_LIGHT else ("too_dark", False)

    # What looked like the rail may be a sleeper that outshines it.
    if not is_strip and (isinstance(head, str) or (not is_plain and first.is_crossed())):
        second = View(frame, not first.sideways)
        if second.peak >= MIN_LIGHT:
            other, is_plain = _head_in(second, is_strip, head_only)
            is_clearer = second.prominence > first.prominence
            if isinstance(other, Head) and (is_plain or is_clearer or isinstance(head, str)):
                return other
            if isinstance(head, str) and is_clearer:
                head = other
    if isinstance(head, Head):
        return head
    if (first.lines >= CLIPPED).mean() > 0.3:
        return "saturated"
    return "no_rail" if head == "too_dark" and first.lines.mean() >= MIN_LIGHT else head


def _looks_sideways(frame: Frame) -> bool:
    """A guess from a few pixels, which saves most frames the search in the other direction."""
    height, width = frame.pixels.shape[:2]
    grid = grey(frame.pixels[:: max(height // 32, 1), :: max(width // 32, 1)], frame.full_scale)
    rows, columns = grid.sum(1, dtype=np.int32) / grid.shape[1], grid.sum(0, dtype=np.int32) / len(grid)
    return bool(rows.max() > columns.max())


def _head_in(view: View, is_strip: bool, head_only: bool) -> tuple[Head | str, bool]:
    """The head in this direction, and whether it is too plain to be a sleeper with a rail across it."""
    start, end = view.edges()
    if head_only or (
        _is_all_head(view, (end - start) / len(view.profile), is_strip)
        and not view.has_ground_beside(start, end)
    ):
        return Head(sideways=view.sideways, left=0, width=view.across, length=view.length, whole=True), True
    is_plain = view.unevenness(start, end) < PLAIN
    return _band_as_head(view, start, end, is_plain), is_plain


def _band_as_head(view: View, start: int, end: int, is_plain: bool) -> Head | str:
    head_width = (end - start) * view.step
    is_rail_sized = MIN_WIDTH_PX <= head_width <= min(view.length / MIN_ASPECT, 0.6 * view.across)
    if not (is_rail_sized and view.is_straight(start, end) and (is_plain or view.is_even(start, end))):
        return "no_rail"
    if view.has_rival(start, end):
        return "no_single_rail"
    drift = abs(view.slope) * view.length / view.step / 2
    if start - drift < 1 or end + drift > len(view.profile) - 1:
        return "rail_cut_off"
    return Head(
        sideways=view.sideways,
        left=start * view.step,
        width=head_width,
        length=view.length,
        slope=view.slope,
    )


def _is_all_head(view: View, band_share: float, is_strip: bool) -> bool:
    """A strip's shape speaks for it, so its steel may be rougher and its shoulders darker."""
    if is_strip:
        return (band_share > 0.33 or view.ground_share() < 0.75) and view.is_all_steel(0.34)
    is_long = view.length >= MIN_ASPECT * view.across
    return is_long and band_share > 0.25 and view.ground_share() < 0.2 and view.is_all_steel(0.12)
