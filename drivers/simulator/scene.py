"""The interface of a simulated instrument."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

from inspectd.dataset import Truth
from inspectd.frame import Frame
from inspectd.settings import Settings

Labelled = tuple[Frame, Sequence[Truth]]


class Scene(Settings, frozen=True, kw_only=True):
    """The simulator's `options` table. An entry point in `inspectd.scenes` names a subclass."""

    fps: ClassVar[float]
    """The default rate: low enough that every scene and its pipeline fit on two cores at once."""

    def frames(self, seed: int) -> Iterator[Labelled]:
        """One instrument at work, without end: mostly sound parts, and a defect in the first seconds."""
        raise NotImplementedError

    def examples(self, seed: int) -> Iterator[Labelled]:
        """Unrelated frames to learn from, without end, and as varied as the scene can make them."""
        raise NotImplementedError
