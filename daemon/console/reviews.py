"""The reviews: what people said of frames and their findings. Nothing here is ever pruned or rebuilt."""

import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from inspectd.daemon.storage.sheet import Sheet
from inspectd.errors import InspectdError
from inspectd.events import Box, Defect, encode

FORMAT = 1
Decision = Literal["confirmed", "rejected", "relabelled", "missed"]
Progress = Literal["unreviewed", "partial", "complete"]

_TABLES = """
CREATE TABLE frames (
    journal TEXT, station TEXT, acquisition INTEGER, id INTEGER, folder TEXT, progress TEXT NOT NULL,
    body TEXT NOT NULL, PRIMARY KEY (journal, station, acquisition, id)
);
CREATE TABLE defects (journal TEXT, seq INTEGER, body TEXT NOT NULL, PRIMARY KEY (journal, seq));
"""


class Call(Struct, frozen=True, kw_only=True):
    """What a person said of one box. `label` is what is there, and None where nothing is."""

    box: Box
    decision: Decision
    label: str | None
    time: str


class Review(Struct, kw_only=True):
    sheet: Sheet
    folder: str | None
    """Its evidence, from the evidence folder, if there was any."""
    calls: list[Call] = []
    complete: bool = False
    """A person saw the whole frame, and there is nothing in it but what the calls say."""
    defect_ids: list[str] = []

    @property
    def progress(self) -> Progress:
        return "complete" if self.complete else "partial" if self.calls else "unreviewed"

    def decision(self, box: Box) -> str:
        return next((call.decision for call in self.calls if call.box == box), "unreviewed")


Key = tuple[str, str, int, int]
_decode = msgspec.json.Decoder(Review).decode


def key(sheet: Sheet) -> Key:
    return sheet.journal, sheet.station, sheet.frame.acquisition, sheet.frame.id


class Reviews:
    """Callers take turns. The rollback journal leaves one file to back up, which any reader can open."""

    def __init__(self, path: Path, *, read_only: bool = False) -> None:
        try:
            self._db = sqlite3.connect(
                f"{path.absolute().as_uri()}?mode={'ro' if read_only else 'rwc'}",
                uri=True,
                check_same_thread=False,
            )
        except sqlite3.Error as error:
            raise InspectdError(f"cannot open the reviews {path}: {error}") from None
        try:
            version = self._db.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT:
                raise sqlite3.Error(f"they have format {version}, and this inspectd reads up to {FORMAT}")
            if version == 0:
                self._db.executescript(f"BEGIN; {_TABLES} PRAGMA user_version = {FORMAT}; COMMIT")
            self._db.execute("PRAGMA synchronous = EXTRA")
        except sqlite3.Error as error:
            self._db.close()
            raise InspectdError(
                f"cannot open the reviews {path}, and left them as they are: {error}"
            ) from None

    def get(self, frame: Key) -> Review | None:
        row = self._db.execute(
            "SELECT body FROM frames WHERE (journal, station, acquisition, id) = (?, ?, ?, ?)", frame
        ).fetchone()
        return _decode(row[0]) if row else None

    def all(self) -> Iterator[Review]:
        """In the order in which they were first made. No lock is held between two of them."""
        after = 0
        query = "SELECT rowid, body FROM frames WHERE rowid > ? ORDER BY rowid LIMIT 100"
        while rows := self._db.execute(query, (after,)).fetchall():
            after = rows[-1][0]
            yield from (_decode(body) for _, body in rows)

    def folders(self) -> dict[str, Progress]:
        return dict(self._db.execute("SELECT folder, progress FROM frames WHERE folder IS NOT NULL"))

    def labels(self, station: str) -> list[str]:
        """Those that people gave lately."""
        rows = self._db.execute(
            "SELECT DISTINCT json_extract(value, '$.label') AS label FROM"
            " (SELECT body FROM frames WHERE station = ? ORDER BY rowid DESC LIMIT 200),"
            " json_each(body, '$.calls') WHERE label IS NOT NULL",
            (station,),
        )
        return [label for (label,) in rows]

    def put(self, review: Review, defects: Sequence[Defect]) -> None:
        """Store a frame's review, with a copy of each of its defect events, which the journal may prune."""
        review.defect_ids = sorted({*review.defect_ids, *(defect.defect_id for defect in defects)})
        with self._db:
            self._db.execute(
                "INSERT INTO frames VALUES (?, ?, ?, ?, ?, ?, ?)"
                " ON CONFLICT (journal, station, acquisition, id) DO UPDATE"
                " SET (folder, progress, body) = (excluded.folder, excluded.progress, excluded.body)",
                (*key(review.sheet), review.folder, review.progress, encode(review).decode()),
            )
            self._db.executemany(
                "INSERT OR IGNORE INTO defects VALUES (?, ?, ?)",
                [(review.sheet.journal, defect.seq, encode(defect).decode()) for defect in defects],
            )

    def close(self) -> None:
        self._db.close()
