"""Judges one frame."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from inspectd.errors import InspectdError
from inspectd.events import Finding
from inspectd.frame import Frame, Pixels
from inspectd.pipeline import Inspection, Pipeline
from inspectd.pipelines.components.colour import colours
from inspectd.pipelines.components.golden.board import Board
from inspectd.pipelines.components.golden.judgement import judge, refusal
from inspectd.pipelines.components.golden.reference import MOST_PHOTOS
from inspectd.pipelines.components.parts import PartFinder
from inspectd.pipelines.inference.detector import bounding_box

MAX_PIXELS = 50_000_000


class Components(Pipeline):
    def __init__(self, finder: PartFinder, board: Board | None, detects: bool = False) -> None:
        self._finder, self._board, self._detects = finder, board, detects
        self.model = f"{finder.model}+{board.reference.name}" if board else finder.model
        self.provider, self.fallback = finder.provider, finder.fallback

    def inspect(self, frame: Frame) -> Inspection:
        if reason := unusable(frame):
            return refusal(frame.pixels.shape, reason)
        rgb = colours(frame)
        if self._board is None:
            return Inspection(coverage=0, reason="no_reference", findings=listed_parts(self._finder, rgb))
        inspection = judge(self._board, rgb, list_parts=not self._detects)
        detected = listed_parts(self._finder, rgb) if self._detects else []
        return replace(inspection, findings=[*inspection.findings, *detected])


def listed_parts(finder: PartFinder, rgb: Pixels) -> list[Finding]:
    return [p.finding(bounding_box(np.reshape(p.corners, (2, 2)), *rgb.shape[:2])) for p in finder.find(rgb)]


def photos_of(frames: Iterable[Frame]) -> dict[str, Pixels]:
    """The frames to teach from, by the names that messages give them."""
    photos: dict[str, Pixels] = {}
    for number, frame in enumerate(frames, 1):
        name = f"photo {number} ({Path(frame.source).name})" if frame.source else f"photo {number}"
        if number > MOST_PHOTOS:
            raise InspectdError(
                f"a reference holds at most {MOST_PHOTOS} photos; choose those that differ most"
            )
        if reason := frame.fault or unusable(frame):
            raise InspectdError(f"{name} cannot be used: {reason}")
        photos[name] = colours(frame)
    if not photos:
        raise InspectdError("there is no photo to teach from")
    return photos


def unusable(frame: Frame) -> str | None:
    if frame.pixels.shape[0] * frame.pixels.shape[1] > MAX_PIXELS:
        return "too_large"
    return "not_finite" if frame.pixels.dtype.kind == "f" and not np.isfinite(frame.pixels).all() else None
