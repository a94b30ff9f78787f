"""The interface that turns findings into physical defects."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from inspectd.events import Finding, FrameRef, Gap
from inspectd.frame import Frame

if TYPE_CHECKING:
    from inspectd.pipeline import Inspection


@dataclass(frozen=True, slots=True, kw_only=True)
class Sighting:
    """A defect to report, as it is best seen."""

    defect_id: str
    """Unique within the station. A defect that has grown is reported again under the same id."""
    ref: FrameRef
    finding: Finding
    view: tuple[Frame, Inspection] | None
    """What to keep as evidence. None for a defect restored from the tracker's state."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Unseen:
    """A stretch of track or pipe of which only the share `coverage` was judged."""

    from_m: float
    to_m: float
    coverage: float
    reason: str


class Tracker(ABC):
    """Sees one station's frames and gaps in order. Each call returns what is now complete."""

    @abstractmethod
    def see(self, ref: FrameRef, frame: Frame, inspection: Inspection) -> Sequence[Sighting | Unseen]: ...

    def miss(self, gap: Gap) -> Sequence[Sighting | Unseen]:
        return ()

    def flush(self) -> Sequence[Sighting | Unseen]:
        """Called when no frame has come for half a second."""
        return ()

    def finish(self) -> Sequence[Sighting | Unseen]:
        """Called when the source has ended, or the station stops."""
        return self.flush()

    def state(self) -> bytes | None:
        """What a new tracker needs to go on from here. It is committed with the events."""
        return None


class EveryFinding(Tracker):
    """For frames that do not overlap: each failing finding is a defect of its own."""

    def see(self, ref: FrameRef, frame: Frame, inspection: Inspection) -> Sequence[Sighting]:
        return [
            Sighting(
                defect_id=f"{ref.acquisition}-{ref.id}-{n}",
                ref=ref,
                finding=finding,
                view=(frame, inspection),
            )
            for n, finding in enumerate(inspection.findings)
            if finding.fails
        ]
