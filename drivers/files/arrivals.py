"""Notices the files that come to a folder, and puts each on the intake list once it is whole."""

import math
import time
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

from inspectd.drivers.files import inotify
from inspectd.drivers.files.folder import Stamp, natural, parent, printable, stamp_of, walk
from inspectd.drivers.files.formats import holds_images, is_stray
from inspectd.drivers.files.intake import Entry, Intake
from inspectd.errors import SourceError

TICK_S = 0.05
PATIENCE = 10  # A file that does not decode is awaited this many times as long as one that does.
OPEN_S = 600  # How long a file may stay unchanged while its writer is known to hold it open.
SWEEP_SHARE = 0.002  # Of one core. Sweeps find what notices miss, such as files written to a network share.


class Arrivals:
    """The files that are beneath `root` at the start."""

    def __init__(self, root: str, intake: Intake) -> None:
        self._root, self._intake = root, intake
        self._seen: dict[str, Stamp] = {}

    def scan(self) -> Iterator[None]:
        for entry in self._intake.present():
            self._seen[entry.path] = entry.stamp
            yield None
        yield from self._look()

    def _look(self) -> Iterator[None]:
        changed = {}
        for found in self._sweep(walk(self._root)):
            if found:
                changed[found[0]] = found[1]
            yield None
        yield from self._admit(changed)

    def _sweep(self, paths: Iterable[str]) -> Iterator[tuple[str, Stamp] | None]:
        """Each file that differs from when it was last seen, and None for the others."""
        absent, any_found = set(self._seen), False
        for path in paths:
            absent.discard(path)
            any_found, stamp = True, stamp_of(path)
            yield (path, stamp) if stamp and stamp != self._seen.get(path) else None
        if any_found:  # A share that is not mounted looks empty, and its files will be back.
            for path in absent:
                if _is_gone(path):
                    self._forget(path)
                yield None

    def _forget(self, path: str) -> None:
        if self._seen.pop(path, None):
            self._intake.forget(path)

    def _admit(self, files: dict[str, Stamp]) -> Iterator[None]:
        keys = {}
        for path, stamp in files.items():
            wanted = path == self._root or holds_images(path)
            if wanted and not self._intake.knows(path, stamp):
                keys[path] = natural(path)
            yield None
        for _, paths in groupby(sorted(keys, key=keys.__getitem__), parent):
            yield from self._intake.add((path, files[path]) for path in paths)
        self._intake.commit()


class HotFolder(Arrivals):
    """The files that are beneath `root`, and all that come later."""

    def __init__(self, root: str, intake: Intake, settle_s: float, by_folder: bool) -> None:
        """With `by_folder`, a folder's files are admitted together, once all of them have settled."""
        super().__init__(root, intake)
        self._settle_s, self._by_folder = settle_s, by_folder
        self._folder = Path(root)
        self._identity = self._identify()
        self._unsettled: dict[str, float] = {}  # When each file is due, on the monotonic clock.
        self._open: set[str] = set()
        self._doubted: dict[str, Stamp] = {}
        self._sweep_due = self._poll_due = 0.0
        self._inotify = inotify.Inotify()

    def _look(self) -> Iterator[None]:
        started = time.thread_time()
        for found in self._sweep(walk(self._root, self._inotify.watch)):
            if found:
                self._note(*found)
            yield None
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
        for path in self._noticed():
            if (stamp := stamp_of(path)) is None:
                self._forget(path)
            elif stamp != self._seen.get(path):
                self._note(path, stamp)
            yield None
        settled = {}
        for path in self._due():
            if (stamp := stamp_of(path)) is None:
                self._forget(path)
            elif stamp == self._seen[path]:
                settled[path] = stamp
            else:
                self._note(path, stamp)
            yield None
        unready = {parent(path) for path in self._unsettled.keys() - settled} if self._by_folder else ()
        if settled := {path: stamp for path, stamp in settled.items() if parent(path) not in unready}:
            for path in settled:
                del self._unsettled[path]
                self._open.discard(path)
            yield from self._admit(settled)
        self._poll_due = time.monotonic() + TICK_S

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
                    self._forget(path)
                elif mask & inotify.MODIFY:
                    self._open.add(path)
                elif mask & (inotify.CLOSE_WRITE | inotify.MOVED_TO):
                    self._open.discard(path)
        for path in changed:
            yield from walk(path, self._inotify.watch) if Path(path).is_dir() else [path]  # A link may be.

    def _due(self) -> list[str]:
        now = time.monotonic()
        return [path for path, due in self._unsettled.items() if now >= due + OPEN_S * (path in self._open)]

    def _note(self, path: str, stamp: Stamp) -> None:
        self._seen[path] = stamp
        self._unsettled[path] = time.monotonic() + self._settle_s
        self._doubted.pop(path, None)

    def _forget(self, path: str) -> None:
        super()._forget(path)
        self._unsettled.pop(path, None)
        self._doubted.pop(path, None)
        self._open.discard(path)

    def _identify(self) -> tuple[int, int]:
        try:
            status = self._folder.stat()
        except OSError as error:
            raise SourceError(f"{printable(self._root)}: {error.strerror}") from None
        return status.st_dev, status.st_ino


def _is_gone(path: str) -> bool:
    """False also for a file that is only out of reach, so that it is not inspected again on its return."""
    try:
        Path(path).lstat()
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False
