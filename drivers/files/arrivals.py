"""Notices the files that come to a folder, and puts each on the intake list once it is whole."""

import math
import time
from collections.abc import Generator, Iterable, Iterator
from itertools import groupby
from pathlib import Path

from inspectd.drivers.files import inotify
from inspectd.drivers.files.folder import Stamp, natural, parent, printable, stamp_of, walk
from inspectd.drivers.files.formats import holds_images, is_stray, kind_by_name
from inspectd.drivers.files.intake import Entry, Intake
from inspectd.errors import SourceError
from inspectd.frame import Lost

TICK_S = 0.05
PATIENCE = 10  # A file that does not decode is awaited this many times as long as one that does.
OPEN_S = 600  # How long an unchanged file may wait for a writer that holds it open, or for its folder.
SWEEP_SHARE = 0.002  # Of one core. Sweeps find what notices miss, such as files written to a network share.


class Arrivals:
    """The files that are beneath `root` at the start."""

    def __init__(self, root: str, intake: Intake, runs: bool = False) -> None:
        self._root, self._intake, self._runs = root, intake, runs
        self._seen: dict[str, Stamp] = {}

    def scan(self) -> Iterator[None]:
        for entry in self._intake.present():
            self._seen[entry.path] = entry.stamp
            yield None
        yield from self._look()

    def _look(self) -> Iterator[None]:
        yield from self._admit((yield from self._sweep(walk(self._root))))

    def _sweep(self, paths: Iterable[str]) -> Generator[None, None, dict[str, Stamp]]:
        """The files that differ from when they were last seen."""
        changed, absent, any_found = {}, set(self._seen), False
        for path in paths:
            absent.discard(path)
            any_found = True
            if (stamp := stamp_of(path)) and stamp != self._seen.get(path):
                changed[path] = stamp
            yield None
        if any_found:  # A share that is not mounted looks empty, and its files will be back.
            for path in absent:
                if _is_gone(path):
                    self._forget(path)
                yield None
        return changed

    def _forget(self, path: str) -> None:
        if self._seen.pop(path, None):
            self._intake.forget(path)

    def _admit(self, files: dict[str, Stamp]) -> Iterator[None]:
        keys = {}
        for path, stamp in files.items():
            wanted = path == self._root or holds_images(path, self._runs)
            if wanted and not self._intake.knows(path, stamp):
                keys[path] = natural(path)
            yield None
        for _, paths in groupby(sorted(keys, key=keys.__getitem__), parent):
            yield from self._intake.add((path, files[path]) for path in paths)
        self._intake.commit()


class HotFolder(Arrivals):
    """The files that are beneath `root`, and all that come later."""

    def __init__(
        self, root: str, intake: Intake, settle_s: float, by_folder: bool, runs: bool = False
    ) -> None:
        """With `by_folder`, a folder's files are admitted together, once all of them have settled."""
        super().__init__(root, intake, runs)
        self._settle_s, self._by_folder = settle_s, by_folder
        self._folder = Path(root)
        self._identity = self._identify()
        self._unsettled: dict[str, float] = {}  # When each file is due, on the monotonic clock.
        self._open: set[str] = set()
        self._doubted: dict[str, Stamp] = {}
        self._rewritten: dict[str, float] = {}  # Since when each file has been replaced before it settled.
        self._overwritten: list[str] = []
        self._sweep_due = self._poll_due = 0.0
        self._inotify = inotify.Inotify()

    def _look(self) -> Iterator[None]:
        started = time.thread_time()
        self._note((yield from self._sweep(walk(self._root, self._inotify.watch))))
        self._sweep_due = time.monotonic() + max(1, (time.thread_time() - started) / SWEEP_SHARE)

    def poll(self, idle: bool) -> Iterator[None]:
        """Admit the files that have settled. When `idle`, wait a moment for one."""
        if not idle and time.monotonic() < self._poll_due:
            return
        if idle:
            time.sleep(TICK_S)
        if self._identify() != self._identity:
            raise SourceError(f"{printable(self._root)} was replaced, mounted or unmounted")
        if time.monotonic() >= self._sweep_due:
            yield from self._look()
        self._note((yield from self._changed(self._noticed())))
        if due := self._due():
            self._note((yield from self._changed(due)))  # The kernel reports nothing of a network share.
            if settled := set(due).intersection(self._due()):
                for path in settled:
                    self._stop_awaiting(path)
                yield from self._admit({path: self._seen[path] for path in settled})
        self._poll_due = time.monotonic() + TICK_S

    def overwritten(self) -> Iterator[Lost]:
        """A gap for each file that has long been rewritten too often to be taken."""
        detail = f"it is rewritten within `settle_s` ({self._settle_s:g} s); give each frame its own name"
        while self._overwritten:
            yield Lost(reason="overwritten", detail=detail, source=printable(self._overwritten.pop()))

    def doubt(self, entries: list[Entry]) -> bool:
        """Take back files that did not decode, in case their writer has only paused. Once a version."""
        if all([self._doubted.pop(entry.path, None) == entry.stamp for entry in entries]):  # noqa: C419
            return False
        for entry in entries:
            self._intake.withdraw(entry)
            self._doubted[entry.path] = self._seen[entry.path] = entry.stamp
            self._unsettled[entry.path] = time.monotonic() + (PATIENCE - 1) * self._settle_s
        return True

    def close(self) -> None:
        self._inotify.close()

    def _noticed(self) -> Iterator[str]:
        changed = set()
        for folder, name, mask in self._inotify.notices():
            path = f"{folder}/{name}"
            if mask & inotify.OVERFLOW:
                self._sweep_due = -math.inf
                self._open.clear()
            elif is_stray(name):
                continue
            elif mask & inotify.IS_FOLDER:
                if name and mask & (inotify.CREATE | inotify.MOVED_TO | inotify.ATTRIB):
                    yield from walk(path, self._inotify.watch)
            else:
                changed.add(path)
                if mask & (inotify.DELETE | inotify.MOVED_FROM):
                    super()._forget(path)  # It stays awaited, since some writers delete in order to rewrite.
                    self._open.discard(path)
                elif mask & inotify.MODIFY:
                    self._open.add(path)
                elif mask & (inotify.CLOSE_WRITE | inotify.MOVED_TO):
                    self._open.discard(path)
        for path in changed:
            yield from walk(path, self._inotify.watch) if Path(path).is_dir() else [path]  # A link may be.

    def _changed(self, paths: Iterable[str]) -> Generator[None, None, dict[str, Stamp]]:
        changed = {}
        for path in paths:
            if (stamp := stamp_of(path)) is None:
                self._forget(path)
            elif stamp != self._seen.get(path):
                changed[path] = stamp
            yield None
        return changed

    def _due(self) -> list[str]:
        now, due, early = time.monotonic(), list[str](), list[str]()
        for path, at in self._unsettled.items():
            (due if now >= at + OPEN_S * (path in self._open) else early).append(path)
        if not self._by_folder:
            return due
        # A writer that never pauses must not hold up its folder for ever.
        overdue = {parent(path) for path in due if now >= self._unsettled[path] + OPEN_S}
        ready = {parent(path) for path in due}
        for path in early:
            if (folder := parent(path)) in ready and folder not in overdue and _may_join_a_shot(path):
                ready.remove(folder)
        return [path for path in due if parent(path) in ready]

    def _note(self, changed: dict[str, Stamp]) -> None:
        """Files found together fall due together, so that they are read in natural order."""
        now = time.monotonic()
        for path, stamp in changed.items():
            # A file that is still being written grows, or is held open.
            replaced = path in self._unsettled and stamp.size <= self._seen.get(path, stamp).size
            if replaced and path not in self._open:
                self._count_rewrite(path, now)
            self._seen[path] = stamp
            self._unsettled[path] = now + self._settle_s
            self._doubted.pop(path, None)

    def _count_rewrite(self, path: str, now: float) -> None:
        if now >= self._rewritten.setdefault(path, now) + PATIENCE * self._settle_s:
            self._rewritten[path] = now
            if holds_images(path, self._runs):
                self._overwritten.append(path)

    def _stop_awaiting(self, path: str) -> None:
        self._unsettled.pop(path, None)
        self._rewritten.pop(path, None)
        self._open.discard(path)

    def _forget(self, path: str) -> None:
        super()._forget(path)
        self._stop_awaiting(path)
        self._doubted.pop(path, None)

    def _identify(self) -> tuple[int, int]:
        try:
            status = self._folder.stat()
        except OSError as error:
            raise SourceError(f"{printable(self._root)}: {error.strerror}") from None
        return status.st_dev, status.st_ino


def _may_join_a_shot(path: str) -> bool:
    """A log beside the images does not, and a video is a whole one."""
    return kind_by_name(path) != "video" and holds_images(path)


def _is_gone(path: str) -> bool:
    """False also for a file that is only out of reach, so that it is not inspected again on its return."""
    try:
        Path(path).lstat()
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False
