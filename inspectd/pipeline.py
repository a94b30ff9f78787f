"""The interface of an inspection method."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, ClassVar

from msgspec import Meta

from inspectd.driver import Opening
from inspectd.events import Box, Finding, Verdict
from inspectd.frame import Frame, Pixels
from inspectd.settings import Settings
from inspectd.tracker import EveryFinding, Tracker


@dataclass(frozen=True, slots=True, kw_only=True)
class Inspection:
    """What a pipeline saw in one frame."""

    coverage: float
    """The share of the part that could be judged, from 0 to 1."""
    findings: Sequence[Finding] = ()
    reason: str | None = None
    """Why the rest could not be judged, as a short code such as `too_dark`."""
    unjudged: Sequence[Box] = ()
    """Where the rest lies."""
    outline: Sequence[tuple[float, float]] = ()
    """The corners of the part, where the pipeline had to find it."""
    images: Mapping[str, Callable[[], Pixels]] = field(default_factory=dict)
    """Named 8-bit grey or RGB pictures, drawn only if they are kept as evidence."""
    trace: bytes | None = None
    """What the tracker needs of the pixels, kept small: it may run on a host that does not have them."""

    def verdict(self, min_coverage: float) -> Verdict:
        if any(finding.fails for finding in self.findings):
            return "fail"
        return "pass" if self.coverage > 0 and self.coverage >= min_coverage else "not_inspectable"


class Pipeline(ABC):
    """A function of one frame. It holds no state between frames, does no I/O, and is safe in threads."""

    model: str = "none"
    """The model's name and hash, which every result carries."""
    provider: str = "none"
    """The execution provider that runs the model."""
    fallback: str | None = None
    """Why the CPU runs the model on a host with an NVIDIA device, and the fix."""

    @abstractmethod
    def inspect(self, frame: Frame) -> Inspection: ...

    def tracker(self, state: bytes | None) -> Tracker:
        """A new tracker, which goes on from the `state` of an earlier one."""
        return EveryFinding()


class PipelineSettings(Settings, frozen=True, kw_only=True):
    """The `pipeline` table of a station. An entry point in `inspectd.pipelines` names a subclass."""

    takes_shots: ClassVar[bool] = False
    takes_runs: ClassVar[bool] = False

    min_coverage: Annotated[float, Meta(gt=0, le=1)] = 0.9
    """The share of the part that must be judged for a frame to pass."""

    def opening(self) -> Opening:
        """What a driver must know of this pipeline."""
        return Opening(shots=self.takes_shots, runs=self.takes_runs)

    def load(self) -> Pipeline:
        """Load the model and warm it up."""
        raise NotImplementedError
