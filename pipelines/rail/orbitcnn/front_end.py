"""From a frame to its head by the paper's steps, with the default's search as a check on them."""

import cv2

from inspectd.frame import Frame
from inspectd.pipelines.rail.head import Head, find_head
from inspectd.pipelines.rail.orbitcnn.location import locate
from inspectd.pipelines.rail.orbitcnn.recognition import match_template, recognise
from inspectd.pipelines.rail.view import grey

SEARCH_SIDE = 512
"""The frame is reduced to this, so that the filters mean the same whatever the camera."""
MIN_COVERED, MAX_WIDENED = 0.7, 2
"""The least share of the checking head that the located rail must hold, and how much wider it may be."""


def published_head(frame: Frame) -> Head | None:
    """Recognition, then location. A rail that lies sideways is transposed."""
    pixels = grey(frame.pixels, frame.full_scale)
    size = [min(side, SEARCH_SIDE) for side in pixels.shape]
    # Halving is several times faster than any other averaging.
    while min(pixels.shape) >= 2 * SEARCH_SIDE:
        pixels = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    pixels = cv2.resize(pixels, size[::-1], interpolation=cv2.INTER_AREA)
    ways = [(match_template(way), way is not pixels, way) for way in (pixels, cv2.transpose(pixels))]
    for region, sideways, way in sorted(ways, key=lambda way: -way[0].match):
        if (rough := recognise(way, region)) and (rail := locate(way, rough)):
            length, across = frame.pixels.shape[1::-1] if sideways else frame.pixels.shape[:2]
            step = across / way.shape[1]
            return Head(
                sideways=sideways,
                left=(rail.centre - rail.width / 2) * step,
                width=rail.width * step,
                length=length,
                slope=rail.slope * step * len(way) / length,
            )
    return None


def checked_head(frame: Frame, head_only: bool = False) -> Head | str:
    """The located rail, or the reason why there is none.

    The paper assumes one rail in every frame. Its steps also accept a sleeper, one rail of two, or the
    running band alone, and what they leave out would pass unseen. A picture of only the head has no edges.
    """
    check = find_head(frame, head_only)
    if isinstance(check, str) or check.whole:
        return check
    head = published_head(frame)
    return head if head and agrees(head, check) else "rail_not_located"


def agrees(head: Head, check: Head) -> bool:
    shared = min(head.left + head.width, check.left + check.width) - max(head.left, check.left)
    return (
        head.sideways == check.sideways
        and shared >= MIN_COVERED * check.width
        and head.width <= MAX_WIDENED * check.width
    )
