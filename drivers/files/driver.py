"""Reads the files on the intake list in turn, and gives each frame and gap its source and cursor."""

import math
import os
import sqlite3
import time
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
from msgspec import Meta

from inspectd.driver import Driver, Opening
from inspectd.drivers.files import formats
from inspectd.drivers.files.arrivals import TICK_S, Arrivals, HotFolder
from inspectd.drivers.files.depth import Series, deepened, series_name
from inspectd.drivers.files.folder import beneath, natural, parent, printable, stamp_of
from inspectd.drivers.files.intake import Cursor, Entry, Intake
from inspectd.drivers.files.joining import Joiner
from inspectd.drivers.files.picture import Damage, Picture, Place
from inspectd.drivers.files.shots import Shot
from inspectd.drivers.files.stack import ReadSettings
from inspectd.drivers.files.survey import survey
from inspectd.errors import SourceError
from inspectd.frame import Frame, Lost, Pixels

Items = Iterator[Frame | Lost | None]
Settle = Annotated[float, Meta(gt=0, le=3600)]


class FilesSettings(ReadSettings, frozen=True, kw_only=True):
    """Images, stacks and videos on a disk."""

    path: Path
    """A file, or a folder, which is read with its sub-folders in natural order."""
    watch: bool = False
    """Keep waiting for new files in the folder."""
    settle_s: Settle = 1.0
    """How long a file in a watched folder must stay unchanged to count as whole."""
    fps: Annotated[float, Meta(gt=0, le=1e9)] = 30.0
    """Gives a shot its frame times, where its file holds none."""
    consecutive: bool | None = None
    """Whether the files of a folder are parts of one run. Unset, a station takes images so, and no others."""

    def open(self, opening: Opening) -> Driver:
        return Files(self, opening, by_folder=opening.shots)


class Files(Driver):
    live = False

    def __init__(self, settings: FilesSettings, opening: Opening, *, by_folder: bool) -> None:
        """With `by_folder`, the images of a watched folder are taken together, once all have settled."""
        self._settings, self._opening, self._by_folder = settings, opening, by_folder
        self._series = Series()
        self._root = str(settings.path.absolute())
        self._cursor = Cursor.decode(opening.cursor)
        self._hot: HotFolder | None = None
        self._skip_next = opening.skip_next
        self._running: Generator[Frame | Lost | None] | None = None
        if opening.folder and opening.folder.resolve().is_relative_to(settings.path.resolve()):
            raise SourceError(
                f"{printable(self._root)} holds the state folder, whose evidence would be inspected in turn; "
                "move `state_dir` out of it"
            )
        total = survey(self._root, settings, settings.watch, opening)
        self.total = None if self._cursor or opening.shots else total
        self.description = printable(f"hot folder {self._root}" if settings.watch else self._root)

    def frames(self) -> Items:
        self._running = self._run()
        alive_at, cursor = 0.0, self._opening.cursor
        items: Items = self._running
        if self._opening.runs:
            patience_s = 3 * self._settings.settle_s if self._settings.watch else math.inf
            reach = self._cursor.reach if self._cursor else None
            items = Joiner(self._family, reach, Cursor.noting, patience_s).join(items)
        try:
            for item in items:
                if item is not None:
                    yield item if item.cursor else replace(item, cursor=cursor)
                    cursor = item.cursor or cursor
                elif (now := time.monotonic()) >= alive_at:
                    alive_at = now + TICK_S / 2
                    yield None
        except (sqlite3.Error, OSError) as error:
            where = self._opening.folder
            raise SourceError(
                printable(f"cannot keep the list of inspected files in {where}: {error}")
            ) from None
        finally:
            self.close()

    def close(self) -> None:
        if self._running:
            self._running.close()

    def _family(self, path: str) -> str | None:
        """What the consecutive files of one run share."""
        if (consecutive := self._settings.consecutive) is None:
            consecutive = not self._opening.unrelated and formats.kind_by_name(path) in ("still", "tiff")
        return parent(path).removeprefix(printable(self._root)) if consecutive else None

    def _run(self) -> Generator[Frame | Lost | None]:
        settings, opening = self._settings, self._opening
        with closing(Intake(opening.folder, self._root, self._cursor, keep_unread=settings.watch)) as intake:
            self._intake = intake
            if not settings.watch or (self._cursor and not opening.folder):
                yield from Arrivals(self._root, intake, opening.runs).scan()
            if self._cursor and not opening.folder:
                yield from self._resume_by_name(self._cursor)
            if not settings.watch:
                while entry := intake.peek():
                    yield from self._next(entry)
                return
            hot = HotFolder(self._root, intake, settings.settle_s, self._by_folder, opening.runs)
            with closing(hot) as self._hot:
                yield from self._hot.scan()
                while True:
                    self._skip_next &= intake.peek() is not None  # A file that comes later is innocent.
                    yield from self._hot.poll(idle=intake.peek() is None)
                    yield from self._hot.overwritten()
                    yield from self._next(entry) if (entry := intake.peek()) else [None]

    def _resume_by_name(self, cursor: Cursor) -> Iterator[None]:
        """With no folder to keep the list in, only the natural order can tell what has been read."""
        last = os.fsdecode(cursor.path)
        while beneath(last, self._root) and (entry := self._intake.peek()):
            if entry.path == last and cursor.place:
                self._intake.start = {entry.row: cursor.place}
            if entry.row in self._intake.start or natural(entry.path) > natural(last):
                return
            self._intake.take(entry, None)
            yield None

    def _next(self, entry: Entry) -> Items:
        if self._skip_next:
            self._skip_next = False
            return self._skip(entry)
        return self._shots(entry) if self._opening.shots else self._frames(entry)

    def _skip(self, first: Entry) -> Items:
        """Give up on a file without decoding it, and on the other images of its shot."""
        last, count = first, 1
        self._intake.take(first, stamp_of(first.path))
        while self._opening.shots and formats.is_single(first.path) and (entry := self._intake.peek()):
            if entry.batch != first.batch or not formats.is_single(entry.path):
                break
            self._intake.take(entry, stamp_of(entry.path))
            last, count = entry, count + 1
        damage = Damage("reading it crashed or hung the station, so the rest of it is left out", Place())
        yield _lost(
            parent(first.path) if count > 1 else first.path, damage, count, self._intake.cursor(last, None)
        )

    def _read(self, entry: Entry, start: Place) -> Iterator[Picture | Damage | None]:
        stamp = stamp_of(entry.path)
        if stamp is None and stamp_of(self._root) is None:
            raise SourceError(f"{printable(self._root)} has gone away")
        if not self._intake.take(entry, stamp) and stamp and (self._hot or start.frames):
            return iter([Damage("it was overwritten before it was inspected", start, reason="removed")])
        return formats.read(Path(entry.path), self._settings, start, self._opening.runs)

    def _frames(self, entry: Entry) -> Items:
        start = self._intake.start.get(entry.row, Place())
        first = not start.frames
        may_grow = self._hot and not (self._opening.runs and formats.is_single(entry.path))
        if (
            first
            and self._hot
            and may_grow
            and (yield from formats.ends_early(Path(entry.path), self._settings))
        ):
            if self._hot.doubt([entry]):
                return
            first = False
        held = None  # Until the next is read, since the last one's cursor says that the file is done.
        reach = None
        for item in self._read(entry, start):
            if item is None:
                yield None
                continue
            if isinstance(item, Picture) and not item.chunk:
                if reach is None:
                    reach = yield from self._series.reach(entry.path, item, self._neighbours(entry))
                item = deepened(item, reach)
            if first and isinstance(item, Damage) and self._awaited([entry], item):
                return
            if held:
                yield _delivery(entry.path, held, self._intake.cursor(entry, held.place))
            held, first = item, False
        if held:
            yield _delivery(entry.path, held, self._intake.cursor(entry, None))

    def _neighbours(self, entry: Entry) -> Iterator[Picture | Damage | None]:
        """The first picture of each nearby file of the same series."""
        for other in [] if self._opening.skip_next else self._intake.around(entry):  # One may crash it.
            if series_name(other.path) == series_name(entry.path):
                for item in formats.read(Path(other.path), self._settings, Place()):
                    yield item
                    if item:
                        break

    def _shots(self, first: Entry) -> Items:
        """The shots in one batch of files: each stack, and each run of single images."""
        run: list[tuple[Entry, Picture | Damage]] = []
        entry: Entry | None = first
        singles = Shot()
        while entry and entry.batch == first.batch:
            shot, last = Shot(), None
            for item in self._read(entry, Place()):
                if item is not None:
                    shot.add(entry.path, last := item)
                    if shot.flaw and shot.flaw[1].reason == "too_large":
                        break
                yield None
            if last and shot.count == 1:
                singles.add(entry.path, last)
                run.append((entry, last))
            else:
                yield from self._singles(run, singles)
                run, singles = [], Shot()
                yield self._shot([entry], shot, entry.path)
            entry = self._intake.peek()
        yield from self._singles(run, singles)

    def _singles(self, run: list[tuple[Entry, Picture | Damage]], shot: Shot) -> Items:
        if any(isinstance(item, Picture) for _, item in run):
            path = run[0][0].path
            yield self._shot([entry for entry, _ in run], shot, parent(path) if len(run) > 1 else path)
            return
        for entry, item in run:  # None could be read, so each may as well be a stack.
            if not (isinstance(item, Damage) and self._awaited([entry], item)):
                yield _delivery(entry.path, item, self._intake.cursor(entry, None))

    def _shot(self, entries: list[Entry], shot: Shot, source: str) -> Frame | Lost | None:
        cursor = self._intake.cursor(entries[-1], None)
        if shot.flaw:
            path, damage = shot.flaw
            return None if self._awaited(entries, damage) else _lost(path, damage, shot.count, cursor)
        return Frame(
            pixels=shot.pixels(),
            full_scale=shot.full_scale,
            times=shot.times_s(self._settings.fps),
            count=shot.count,
            source=printable(source),
            cursor=cursor,
        )

    def _awaited(self, entries: list[Entry], damage: Damage) -> bool:
        return self._hot is not None and damage.reason == "unreadable" and self._hot.doubt(entries)


def _delivery(path: str, item: Picture | Damage, cursor: bytes) -> Frame | Lost:
    if isinstance(item, Damage):
        return _lost(path, item, item.count, cursor)
    return Frame(
        pixels=item.pixels,
        full_scale=item.full_scale,
        source=printable(path),
        media_s=item.time_s,
        chunk=item.chunk,
        fault=None if item.chunk else _fault(item.pixels),
        cursor=cursor,
    )


def _lost(path: str, damage: Damage, count: int, cursor: bytes) -> Lost:
    detail = printable(damage.detail)
    return Lost(reason=damage.reason, count=count, detail=detail, source=printable(path), cursor=cursor)


def _fault(pixels: Pixels) -> str | None:
    """No comparison with NaN is true, so a pipeline would find no defect in it.

    Shots and runs are exempt: their exports mark dead readings so, and their pipelines allow for them.
    """
    return "not_finite" if pixels.dtype.kind == "f" and not np.isfinite(pixels).all() else None
