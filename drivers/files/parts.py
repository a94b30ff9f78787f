"""What the `files` driver would read, in parts that other processes can read side by side."""

import zlib
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

from inspectd.driver import Opening
from inspectd.drivers.files import formats
from inspectd.drivers.files.arrivals import Arrivals
from inspectd.drivers.files.clues import Clue
from inspectd.drivers.files.depth import Series
from inspectd.drivers.files.driver import Files, FilesSettings
from inspectd.drivers.files.folder import Stamp, parent, stamp_of
from inspectd.drivers.files.intake import Entry, Intake
from inspectd.drivers.files.picture import Damage, Picture, Place
from inspectd.frame import Frame, Lost

NEARBY = 4
"""How many files on either side tell the depth of a new series."""


@dataclass(frozen=True, slots=True)
class Part:
    """Some files in their order, or the frames of one file from `start` to `end`."""

    paths: tuple[str, ...]
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    start: Place = Place()  # noqa: RUF009 (a tuple)
    end: int | None = None
    """It goes on past this frame to the next sound one, so that no damage is cut in two."""
    length: int = 1
    """The frames of its files, as far as they are known before reading."""

    @property
    def whole(self) -> bool:
        return not self.start.frames and self.end is None

    def singly(self) -> Iterator["Part"]:
        every, first = (*self.before, *self.paths, *self.after), len(self.before)
        for n, path in enumerate(self.paths, first):
            yield Part((path,), every[max(n - NEARBY, 0) : n], every[n + 1 : n + 1 + NEARBY])


class Seam(NamedTuple):
    """A frame that two parts both decode. Where they agree on it, the second follows on from the first."""

    frames: int
    media_s: float | None
    full_scale: float
    checksum: int


def listing(driver: Files) -> tuple[FilesSettings, list[Entry]]:
    """The files that the driver would read, in their order."""
    entries = []
    with closing(Intake(None, driver._root, None, keep_unread=False)) as intake:
        for _ in Arrivals(driver._root, intake).scan():
            pass
        while entry := intake.peek():
            intake.take(entry, None)
            entries.append(entry)
    return driver._settings, entries


def cuts(path: str, settings: FilesSettings, most_frames: int, most_pixels: int) -> list[Place]:
    """A file's start, the places from which it can be read on, and its end. Nothing for a single picture."""
    if (length := formats.length(Path(path), settings)) == 1:
        return []
    first = next(filter(None, formats.read(Path(path), settings, Place())))
    if isinstance(first, Picture) and first.guessed_from is not None:
        return [Place(), Place(length or 1)]  # Each frame's depth depends on all before it.
    area = first.pixels.shape[0] * first.pixels.shape[1] if isinstance(first, Picture) else 1
    step = max(1, min(most_frames, most_pixels // area))
    try:
        with formats.reader(Path(path))(Path(path), settings) as recording:
            if key_frames := getattr(recording, "cuts", None):
                return list(key_frames(step))
    except Exception:  # Reading reports it.
        return [Place(), Place(length or 1)]
    return [*map(Place, range(0, length or 1, step)), Place(length or 1)]


def as_shot(path: str, settings: FilesSettings) -> list[Place]:
    """The start and end of a file that is a shot by itself. Nothing for one image of a folder's shot."""
    if (length := formats.length(Path(path), settings)) == 1:
        return []
    items = islice(filter(None, formats.read(Path(path), settings, Place())), 2)
    several = sum(item.count if isinstance(item, Damage) else 1 for item in items) > 1
    return [Place(), Place(length or 1)] if several else []


class PartFiles(Files):
    """Reads one part, as the driver would in its turn if it knew this much of the `series`."""

    def __init__(self, settings: FilesSettings, opening: Opening, part: Part, series: Series) -> None:
        # With a cursor, the driver does not count the whole folder again.
        super().__init__(settings, replace(opening, cursor=b""), by_folder=opening.shots)
        self._part, self._series = part, series
        self.clues: list[Clue] = []
        self.first: Seam | None = None
        self.next: Seam | None = None
        """The frame after the part, or None where the file has ended."""

    def _run(self) -> Generator[Frame | Lost | None]:
        part, frames = self._part, self._part.start.frames
        for item in filter(None, self._items()):
            if isinstance(item, Frame) and part.end is not None and frames >= part.end:
                self.next = _seam(frames, item)
                return
            if isinstance(item, Frame) and frames and frames == part.start.frames:
                self.first = _seam(frames, item)
            frames += item.count
            yield item

    def _items(self) -> Iterator[Frame | Lost | None]:
        part = self._part
        with closing(Intake(None, self._root, None, keep_unread=False)) as self._intake:
            for _, paths in groupby((*part.before, *part.paths, *part.after), parent):
                yield from self._intake.add((path, stamp_of(path) or Stamp(0, 0, 0)) for path in paths)
            while entry := self._intake.peek():
                if entry.path in part.after:
                    return
                if entry.path in part.before:
                    self._intake.take(entry, None)
                    continue
                self._intake.start = {entry.row: part.start}
                yield from self._next(entry)

    def _read(self, entry: Entry, start: Place) -> Iterator[Picture | Damage | None]:
        clue, noting = None, not self._opening.shots
        for item in super()._read(entry, start):
            if noting and isinstance(item, Picture):
                if item.guessed_from is None:
                    noting = clue is not None  # The first picture decides whether the series counts.
                elif clue:
                    clue.peaks.append(item.guessed_from)
                else:
                    self.clues.append(clue := Clue.of(entry.path, item))
            yield item

    def _neighbours(self, entry: Entry) -> Iterator[Picture | Damage | None]:
        self.clues[-1].neighbours = seen = []
        for item in super()._neighbours(entry):
            if isinstance(item, Picture) and item.guessed_from is not None:
                seen.append(Clue.of(entry.path, item))
            yield item


def _seam(frames: int, frame: Frame) -> Seam:
    return Seam(frames, frame.media_s, frame.full_scale, zlib.crc32(frame.pixels.data))
