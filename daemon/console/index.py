"""A cache of the journal's defects and stretches, in columns. It is filled only as it is asked.

The newest events are indexed first, so a console that opens on a long journal shows them at once.
"""

import shutil
import sqlite3
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from inspectd.config import MB
from inspectd.daemon.console.reviews import Key, Review, Reviews, key
from inspectd.daemon.storage.folders import INDEX, JOURNAL, REVIEWS
from inspectd.events import Defect, Result

LAYOUT = 2
STEP_EVENTS = 5000
PERIOD = len("2027-01-01T00:0")  # times that share so many characters lie within ten minutes
SURVEYING = ("rail", "mfl")
"""Pipelines whose tracker reports each stretch that it missed. No other's track can be called inspected."""
NEEDS_FREE = 16 * MB  # the last of a disk is the journal's

_ADD_DEFECTS = """
INSERT OR IGNORE INTO main.defects (seq, station, label, time, defect_id, acquisition, frame, chainage_m)
SELECT seq, json_extract(body, '$.station'), json_extract(body, '$.finding.label'),
    json_extract(body, '$.time'), json_extract(body, '$.defect_id'),
    json_extract(body, '$.frame.acquisition'), json_extract(body, '$.frame.id'),
    CAST(json_extract(body, '$.finding.measures.chainage_m') AS REAL)
FROM """
_IN_STEP = "seq > ?1 AND seq <= ?2"
_STEP = (
    f"{_ADD_DEFECTS} journal.events WHERE kind = 'defect' AND {_IN_STEP}",
    f"""INSERT INTO stretches
    SELECT seq, json_extract(body, '$.station'), json_extract(body, '$.from_m'), json_extract(body, '$.to_m'),
        json_extract(body, '$.reason'), json_extract(body, '$.time')
    FROM journal.events WHERE kind = 'uninspected' AND {_IN_STEP}""",
    # Most results have no chainage, which a search of their text tells sooner than parsing it.
    f"""INSERT INTO runs
    SELECT station, substr(time, 1, {PERIOD}), run, min(at_m), max(at_m) FROM (
        SELECT json_extract(body, '$.frame.acquisition') AS run, json_extract(body, '$.station') AS station,
            json_extract(body, '$.chainage_m') AS at_m, json_extract(body, '$.time') AS time
        FROM journal.events
        WHERE kind IN ('pass', 'fail') AND {_IN_STEP} AND body NOT GLOB '*"chainage_m":null}}'
            AND json_extract(body, '$.pipeline') IN {SURVEYING})
    WHERE at_m IS NOT NULL GROUP BY 1, 2, 3 ON CONFLICT (station, period, acquisition) DO UPDATE SET
        from_m = min(from_m, excluded.from_m), to_m = max(to_m, excluded.to_m)""",
)
_REVIEWED_EARLY = """
SELECT DISTINCT f.journal, f.station, f.acquisition, f.id
FROM main.defects AS d CROSS JOIN reviews.frames AS f
    ON (f.journal, f.station, f.acquisition, f.id) = (?, d.station, d.acquisition, d.frame)
WHERE seq > ? AND seq <= ?"""
_RESULT = """
SELECT body FROM journal.events WHERE kind = 'fail' AND seq < ? AND json_extract(body, '$.frame.id') = ?
    AND json_extract(body, '$.frame.acquisition') = ? AND json_extract(body, '$.station') = ?
ORDER BY seq DESC LIMIT 1"""
_BODY = """coalesce(
    (SELECT body FROM journal.events AS e WHERE e.seq = d.seq),
    (SELECT body FROM reviews.defects AS r
     WHERE r.journal = (SELECT journal FROM source) AND r.seq = d.seq))"""

_decode = msgspec.json.Decoder(Defect).decode


class Index:
    """Callers take turns. No statement is left open, since a reader holds up the journal's checkpoints."""

    def __init__(self, state_dir: Path, reviews: Reviews) -> None:
        self._state_dir = state_dir
        self._reviews = reviews
        try:
            self._open()
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise
            self._start_afresh()
        if (
            self.one("PRAGMA user_version") != LAYOUT
            or self.one("SELECT journal FROM source") != self.journal
        ):
            self._start_afresh()
        self._take_reviews()

    def one(self, query: str, *values: object) -> Any:
        """The first column of the first row, or None."""
        return next(iter(self.db.execute(query, values).fetchall()), [None])[0]

    def defects(self, clauses: str, *values: object) -> list[tuple[Defect, str]]:
        """The events of the rows that `clauses` select, each with the state of its review."""
        rows = self.db.execute(f"SELECT {_BODY}, review FROM main.defects AS d {clauses}", values).fetchall()
        return [(_decode(body), review) for body, review in rows if body]

    def of_frame(self, frame: Key) -> list[Defect]:
        clauses = "WHERE (station, acquisition, frame) = (?, ?, ?) ORDER BY seq"
        return [defect for defect, _ in self.defects(clauses, *frame[1:])] if frame[0] == self.journal else []

    def result_of(self, defect: Defect) -> Result | None:
        """It lies shortly before the defect, or was pruned with all that are older."""
        body = self.one(_RESULT, defect.seq, defect.frame.id, defect.frame.acquisition, defect.station)
        return msgspec.json.decode(body, type=Result) if body else None

    def note(self, review: Review, defects: Sequence[Defect]) -> None:
        with self.db:
            self._note(review, defects)

    def catch_up(self, seconds: float) -> int:
        """Index for about so long. Returns how many events are left."""
        deadline = time.monotonic() + seconds
        through, oldest = self.db.execute("SELECT through, oldest FROM source").fetchone()
        newest = self.one("SELECT coalesce(max(seq), 0) FROM journal.events")
        if not self.has_room():
            return int(self._left() + max(newest - through, 0))
        with self.db:
            if newest > through:
                self.db.execute("INSERT INTO backlog VALUES (?, ?)", (through, newest))
                self.db.execute("UPDATE source SET through = ?", (newest,))
            self._forget_pruned(oldest, newest)
        while self._step() and time.monotonic() < deadline:
            pass
        return self._left()

    def has_room(self) -> bool:
        return shutil.disk_usage(self._state_dir).free >= NEEDS_FREE

    def close(self) -> None:
        self.db.close()

    def _left(self) -> int:
        return int(self.one("SELECT total(through - after) FROM backlog"))

    def _step(self) -> bool:
        if not (span := self.db.execute("SELECT * FROM backlog ORDER BY after DESC LIMIT 1").fetchone()):
            return False
        after, through = span
        # Pruning leaves long runs of numbers with no event, which cost nothing to pass.
        query = "SELECT seq FROM journal.events WHERE seq <= ? ORDER BY seq DESC LIMIT 1 OFFSET ?"
        start = max(after, self.one(query, through, min(STEP_EVENTS, through - after)) or 0)
        with self.db:
            for statement in _STEP:
                self.db.execute(statement, (start, through))
            self.db.execute("UPDATE backlog SET through = ? WHERE after = ?", (start, after))
            self.db.execute("DELETE FROM backlog WHERE through = after")
        # A kept frame can be reviewed before the tracker has reported its defects.
        for frame in self.db.execute(_REVIEWED_EARLY, (self.journal, start, through)).fetchall():
            if review := self._reviews.get(frame):
                self._reviews.put(review, defects := self.of_frame(frame))
                self.note(review, defects)
        return True

    def _forget_pruned(self, oldest: int, newest: int) -> None:
        first = self.one("SELECT min(seq) FROM journal.events WHERE kind = 'defect'") or newest + 1
        if first > oldest:
            self.db.execute(
                "DELETE FROM main.defects WHERE seq >= ? AND seq < ? AND review = 'unreviewed'",
                (oldest, first),
            )
            self.db.execute("UPDATE source SET oldest = ?", (first,))

    def _note(self, review: Review, defects: Sequence[Defect]) -> None:
        self.db.executemany(
            "UPDATE main.defects SET review = ?1 WHERE seq = ?2 AND review != ?1",
            [(review.decision(defect.finding.box), defect.seq) for defect in defects],
        )

    def _take_reviews(self) -> None:
        """The reviews are the truth: the index may be new, or have missed the last of them in a crash."""
        with self.db:
            self.db.execute(f"{_ADD_DEFECTS} reviews.defects WHERE journal = ?", (self.journal,))
            for review in self._reviews.all():
                self._note(review, self.of_frame(key(review.sheet)))

    def _open(self) -> None:
        self.db = sqlite3.connect((self._state_dir / INDEX).as_uri(), uri=True, check_same_thread=False)
        self.db.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -16000;"
            "PRAGMA journal_size_limit = 8388608; PRAGMA temp_store = MEMORY"
        )
        for name, file in (("journal", JOURNAL), ("reviews", REVIEWS)):
            self.db.execute("ATTACH ? AS ?", (f"{(self._state_dir / file).as_uri()}?mode=ro", name))
        self.journal: str = self.one("SELECT id FROM journal.journal")

    def _start_afresh(self) -> None:
        self.db.close()
        for file in self._state_dir.glob(f"{INDEX}*"):
            file.unlink()
        self._open()
        tables = Path(__file__).with_name("index.sql").read_text()
        self.db.executescript(f"BEGIN; {tables} PRAGMA user_version = {LAYOUT}")
        with self.db:
            self.db.execute("INSERT INTO source VALUES (?, 0, 0)", (self.journal,))
