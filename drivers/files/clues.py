"""Keeps guessed bit depths right when a series of files is read in parts.

A file's depth depends on the files before it, which a part's reader has not seen. So it goes by the series as
it was last known, and notes what each file showed. Replayed in order, the notes tell whether it was right.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from inspectd.drivers.files.depth import Series, deepened, saturates
from inspectd.drivers.files.picture import Picture, Place


class Unread(Exception):
    """The reader knew the series, and so did not look at the neighbours that the replay asks for."""


@dataclass(slots=True)
class Clue:
    """All that `Series` takes from a file whose depth is guessed."""

    path: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    saturates: bool
    peaks: list[float] = field(default_factory=list)
    """Of each of its pictures."""
    neighbours: "list[Clue] | None" = None

    @classmethod
    def of(cls, path: str, first: Picture) -> Self:
        return cls(path, first.pixels.shape, first.pixels.dtype, saturates(first), [first.guessed_from or 0])

    def picture(self, peak: float) -> Picture:
        pixels = np.broadcast_to(self.dtype.type(peak if self.saturates else 0), self.shape)
        return deepened(Picture(pixels, 0, Place(), guessed_from=-np.inf), peak)

    def nearby(self) -> Iterator[Picture]:
        if self.neighbours is None:
            raise Unread
        yield from (other.picture(other.peaks[0]) for other in self.neighbours)


def replay(series: Series, clues: Iterable[Clue]) -> list[float]:
    """Move the series on past these files, and return the full scale that it gives each picture."""
    scales: list[float] = []
    for clue in clues:
        asking = series.reach(clue.path, clue.picture(clue.peaks[0]), clue.nearby())
        try:
            while True:
                next(asking)
        except StopIteration as answer:
            scales += (deepened(clue.picture(peak), answer.value).full_scale for peak in clue.peaks)
    return scales
