"""Assembled circuit boards: find and name the parts, and compare the board with a golden one."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from inspectd.frame import Frame
from inspectd.pipeline import Pipeline
from inspectd.pipelines.components.golden.board import Board, Tolerances
from inspectd.pipelines.components.golden.reference import Reference, read
from inspectd.pipelines.components.golden.teaching import checked, taught
from inspectd.pipelines.components.inspection import Components, listed_parts, photos_of
from inspectd.pipelines.components.naming import Namer
from inspectd.pipelines.components.parts import PartSettings, network_of


class ComponentsSettings(PartSettings, frozen=True, kw_only=True):
    """The parts of one circuit board in each frame."""

    min_coverage: Annotated[float, Meta(gt=0, le=1)] = 1.0
    """The share of the reference's parts, and of the board's area, that must be judged to pass."""
    reference: Path | None = None
    """The TOML file from `inspectd teach`. Without it, parts are listed and no board passes."""
    max_shift_px: Annotated[float, Meta(ge=1, le=200)] = 3
    """How far a part may lie from its place, in pixels of the reference. Parallax adds to it."""
    max_turn_degrees: Annotated[float, Meta(ge=0, le=45)] = 5
    """How far a part may be turned."""
    sensitivity: Annotated[float, Meta(ge=0.25, le=4)] = 1
    """With 2, a difference half as strong is a fault, and more good boards fail."""
    max_roughness: Annotated[float, Meta(ge=0.02, le=1)] = 0.2
    """How unlike the reference the light and viewpoint may be, to pass. From 0.1, faults can escape."""
    detect_parts: bool = False
    """With a reference, list what the detector finds, not the taught parts. Slower, for the same verdict."""

    @property
    def tolerances(self) -> Tolerances:
        return Tolerances(self.max_shift_px, self.max_turn_degrees, self.sensitivity, self.max_roughness)

    def namer(self) -> Namer:
        return Namer(network_of("detector", self.finder if self.method == "mfie" else self.model, self))

    def teach(self, frames: Iterable[Frame]) -> tuple[Reference, list[str]]:
        """A reference from frames of good boards, and warnings of where they differ."""
        photos = photos_of(frames)
        reference = taught(photos, listed_parts(self.part_finder(), next(iter(photos.values()))))
        return checked(reference, self.tolerances, self.namer())

    def load(self) -> Pipeline:
        board = Board(read(self.reference), self.tolerances, self.namer()) if self.reference else None
        return Components(self.part_finder(), board, self.detect_parts)
