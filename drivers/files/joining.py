"""Joins consecutive files into one run: distances go on, and each file takes its neighbours' edges along."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from inspectd.drivers.files.runs import OVERLAP, edge
from inspectd.frame import Frame, Lost, Pixels


class Reach(NamedTuple):
    """How far a run of files has come."""

    family: str | None = None
    """What its files share. None for a file that stands alone."""
    rows: int = 0
    offset: int = 0
    """The samples that precede the present file."""
    end: int = 0


def joined(items: Iterable[Frame | Lost]) -> Iterator[Frame | Lost]:
    """All the files as one run, for as long as they have the same sensors."""
    return filter(None, Joiner(lambda _: "").join(items))


class Joiner:
    def __init__(
        self,
        family: Callable[[str], str | None],
        reach: Reach | None = None,
        noted: Callable[[bytes, Reach], bytes] = lambda cursor, _: cursor,
        patience_s: float = math.inf,
    ) -> None:
        """`noted` writes the reach into a cursor. A frame waits `patience_s` for the file that follows it."""
        self._family, self._noted, self._patience_s = family, noted, patience_s
        self._reach = reach or Reach()
        self._source: str | None = None

    def join(self, items: Iterable[Frame | Lost | None]) -> Iterator[Frame | Lost | None]:
        last: Frame | None = None
        waiting, due = False, 0.0
        for item in items:
            if item is None:
                if last and waiting and time.monotonic() > due:
                    waiting = False
                    yield last
                yield None
                continue
            item = self._placed(item)
            if last and isinstance(item, Frame):
                last, item = _met(last, item)
            if last and waiting:
                yield last
            last = item if isinstance(item, Frame) else None
            waiting = bool(
                last and last.chunk and last.chunk.after is None and self._reach.family is not None
            )
            due = time.monotonic() + self._patience_s
            if not waiting:
                yield item
        if last and waiting:
            yield last

    def _placed(self, item: Frame | Lost) -> Frame | Lost:
        reach, family = self._reach, self._family(item.source or "")
        goes_on = family is not None and family == reach.family
        if isinstance(item, Frame) and item.chunk:
            rows, samples = item.pixels.shape[:2]
            offset = reach.offset if item.chunk.origin else reach.end * (goes_on and rows == reach.rows)
            chunk = replace(item.chunk, origin=offset + item.chunk.origin)
            reach = Reach(family, rows, offset, chunk.origin + samples)
            item = replace(item, chunk=chunk, chainage_m=chunk.chainage_m(0))
        elif goes_on and item.source != self._source:
            # A lost file's length is unknown, and the best guess is that of the one before it.
            reach = reach._replace(offset=reach.end, end=2 * reach.end - reach.offset)
        self._reach, self._source = reach, item.source
        return replace(item, cursor=item.cursor and self._noted(item.cursor, reach))


def _met(first: Frame, second: Frame) -> tuple[Frame, Frame]:
    if not (first.chunk and second.chunk and second.chunk.origin and first.chunk.after is None):
        return first, second
    before = edge(first.pixels, second.pixels, np.s_[-OVERLAP:])
    after = edge(second.pixels, first.pixels, np.s_[:OVERLAP])
    if before is None or after is None or _is_step(before, after):
        return first, second
    return (
        replace(first, chunk=replace(first.chunk, after=after)),
        replace(second, chunk=replace(second.chunk, before=before)),
    )


def _is_step(before: Pixels, after: Pixels) -> bool:
    """Images that were each stretched to their own range meet in a step, which would look like a weld."""
    before = before[:, -8:]
    with np.errstate(invalid="ignore", over="ignore"):
        steps = abs(np.diff(np.concatenate([before, after[:, :8]], 1).astype(np.float32), axis=1))
    steps = np.nan_to_num(steps, posinf=0).reshape(*steps.shape[:2], -1).max(2)
    typical, seam = np.quantile(steps, 0.6, axis=0), before.shape[1] - 1
    return bool(typical[seam] > 2 * np.delete(typical, seam).max(initial=0))
