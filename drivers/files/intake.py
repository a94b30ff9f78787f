"""The intake list: every file in the order in which it is inspected. A cursor is a place in this list.

Names and times cannot serve as a cursor, since files come out of order, with old times and with used names.
"""

import os
import secrets
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from inspectd.drivers.files.folder import Stamp, beneath
from inspectd.drivers.files.joining import Reach
from inspectd.drivers.files.picture import Place

_KEPT_ROWS = 100_000  # Rows outlive their files by more than a station can have read and not committed.
_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS list (token INTEGER, root BLOB);
CREATE TABLE IF NOT EXISTS files (
    row INTEGER PRIMARY KEY AUTOINCREMENT, batch INTEGER, path BLOB,
    size INTEGER, modified_ns INTEGER, changed_ns INTEGER, checksum INTEGER, gone INTEGER DEFAULT 0);
CREATE UNIQUE INDEX IF NOT EXISTS present ON files (path) WHERE NOT gone;
CREATE INDEX IF NOT EXISTS absent ON files (row) WHERE gone;
"""


class Cursor(NamedTuple):
    token: int
    """Which list the row is in."""
    row: int
    path: bytes
    place: Place | None
    """None once the file has been read to its end."""
    reach: Reach | None = None

    @staticmethod
    def noting(data: bytes, reach: Reach) -> bytes:
        return msgspec.msgpack.encode(msgspec.msgpack.decode(data, type=Cursor)._replace(reach=reach))

    @staticmethod
    def decode(data: bytes | None) -> "Cursor | None":
        try:
            return msgspec.msgpack.decode(data or b"", type=Cursor)
        except msgspec.DecodeError:  # There is none, or it is another driver's.
            return None


class Entry(NamedTuple):
    row: int
    batch: int
    """Shared by the files of one folder that were admitted together."""
    path: str
    stamp: Stamp


class Intake:
    def __init__(self, folder: Path | None, root: str, cursor: Cursor | None, keep_unread: bool) -> None:
        """Stand after `cursor`. Unless `keep_unread`, the files after it are left for a scan to list anew."""
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
        self._db = sqlite3.connect(
            folder / "intake.sqlite" if folder else ":memory:", check_same_thread=False
        )
        self._root, self._position = root, 0
        self._drained = False  # Spares an idle hot folder its queries.
        self.start: dict[int, Place] = {}
        """Where to go on in the row that was partly read."""
        try:
            self._db.executescript(_SCHEMA)
            listed = self._db.execute("SELECT token, root FROM list").fetchone()
            token, before = listed or (secrets.randbits(63), os.fsencode(root))
            self._token: int = token
            if cursor and cursor.token == self._token:
                self._position = cursor.row - (cursor.place is not None)
                self.start = {cursor.row: cursor.place} if cursor.place else {}
            if not keep_unread:
                self._db.execute(
                    "DELETE FROM files WHERE row > ?", (max(self.start, default=self._position),)
                )
            if os.fsdecode(before) != root:
                self._leave(os.fsdecode(before))
            replace = "REPLACE INTO list (rowid, token, root) VALUES (1, ?, ?)"
            self._db.execute(replace, (self._token, os.fsencode(root)))
            self.commit()
        except sqlite3.Error:
            self._db.close()
            raise

    def _leave(self, before: str) -> None:
        """The path has changed. If the folder was only moved, its files are still the ones on the list."""
        moved = not os.path.exists(before) or Path(before).samefile(self._root)  # noqa: PTH110 (never raises)
        for entry in list(self._entries("1")):
            if moved and beneath(entry.path, before):
                path = os.fsencode(self._root + entry.path.removeprefix(before))
                self._db.execute("UPDATE OR REPLACE files SET path = ? WHERE row = ?", (path, entry.row))
            elif entry.row > self._position and not beneath(entry.path, self._root):
                self.withdraw(entry)

    def present(self) -> Iterator[Entry]:
        return (entry for entry in self._entries("NOT gone") if beneath(entry.path, self._root))

    def knows(self, path: str, stamp: Stamp) -> bool:
        """Whether this version of the file is listed, so that a `chmod` does not have it inspected again."""
        query = "SELECT row, size, modified_ns, changed_ns, checksum FROM files WHERE path = ? AND NOT gone"
        if (listed := self._db.execute(query, (os.fsencode(path),)).fetchone()) is None:
            return False
        row, size, modified_ns, changed_ns, checksum = listed
        if (size, modified_ns) != stamp[:2]:
            return False
        if changed_ns != stamp.changed_ns:
            unread = checksum is None and row > self._position
            if not unread and checksum != _checksum(path, size):
                return False
            self._db.execute("UPDATE files SET changed_ns = ? WHERE row = ?", (stamp.changed_ns, row))
        return True

    def add(self, files: Iterable[tuple[str, Stamp]]) -> Iterator[None]:
        batch, self._drained = secrets.randbits(63), False
        insert = "INSERT INTO files (batch, path, size, modified_ns, changed_ns) VALUES (?, ?, ?, ?, ?)"
        for path, stamp in files:
            self.forget(path)
            self._db.execute(insert, (batch, os.fsencode(path), *stamp))
            yield None

    def forget(self, path: str) -> None:
        """The next file of this name is a new one."""
        self._db.execute("UPDATE files SET gone = 1 WHERE path = ? AND NOT gone", (os.fsencode(path),))

    def withdraw(self, entry: Entry) -> None:
        self._db.execute("DELETE FROM files WHERE row = ?", (entry.row,))

    def commit(self) -> None:
        """Put the list on the disk, as must happen before any cursor that points into it gets there."""
        self._db.execute("DELETE FROM files WHERE gone AND row < ?", (self._position - _KEPT_ROWS,))
        self._db.commit()
        self._db.execute("PRAGMA wal_checkpoint(FULL)")

    def peek(self) -> Entry | None:
        if self._drained:
            return None
        entry = next(self._entries("row > ? ORDER BY row LIMIT 1", self._position), None)
        self._drained = entry is None
        return entry

    def around(self, entry: Entry) -> list[Entry]:
        """The few entries on either side of this one."""
        return list(self._entries("row BETWEEN ?1 - 4 AND ?1 + 4 AND row != ?1 AND NOT gone", entry.row))

    def take(self, entry: Entry, stamp: Stamp | None) -> bool:
        """Move past the next entry, whose file now has `stamp`. False if it is no longer the listed one."""
        self._position = entry.row
        if stamp is None or stamp[:2] != entry.stamp[:2]:
            return False
        checksum = _checksum(entry.path, stamp.size)
        update = "UPDATE files SET checksum = ?1 WHERE row = ?2 AND coalesce(checksum, ?1) = ?1"
        same = self._db.execute(update, (checksum, entry.row)).rowcount == 1
        self._db.commit()
        return same

    def cursor(self, entry: Entry, place: Place | None) -> bytes:
        return msgspec.msgpack.encode(Cursor(self._token, entry.row, os.fsencode(entry.path), place))

    def close(self) -> None:
        self._db.close()

    def _entries(self, where: str, *values: int) -> Iterator[Entry]:
        query = f"SELECT row, batch, path, size, modified_ns, changed_ns FROM files WHERE {where}"
        rows = self._db.execute(query, values)
        return (Entry(row, batch, os.fsdecode(path), Stamp(*stamp)) for row, batch, path, *stamp in rows)


def _checksum(path: str, size: int) -> int:
    """Of the start, middle and end, in which the noise of any two exposures differs."""
    span = 2**14
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            offsets = sorted({0, max(0, size - span) // 2, max(0, size - span)})
            return zlib.crc32(b"".join(os.pread(file.fileno(), span, offset) for offset in offsets))
    except OSError:
        return -1
