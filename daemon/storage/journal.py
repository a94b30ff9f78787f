"""The SQLite journal: every event in order, with each station's checkpoint."""

import sqlite3
import uuid
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec

from inspectd.daemon.messages import Checkpoint
from inspectd.errors import InspectdError
from inspectd.events import Event, Result, encode
from inspectd.replay import ReplayPage, ReplayRequest

FORMAT = 1
# Retention deletes in this order, and the oldest first within each kind.
RESULTS = ("pass", "not_inspectable", "fail")
KINDS = (*RESULTS, "status", "gap", "uninspected", "defect")
PAGE_EVENTS, PAGE_BYTES, PAGE_SPAN = 1000, 2**20, 50_000
TYPICAL_EVENT_BYTES = 500

_TABLES = """
CREATE TABLE journal (id TEXT NOT NULL);
CREATE TABLE events (seq INTEGER PRIMARY KEY, topic TEXT NOT NULL, kind TEXT NOT NULL, body TEXT NOT NULL);
CREATE INDEX events_by_kind ON events (kind);
CREATE TABLE topics (topic TEXT PRIMARY KEY, seq INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE checkpoints (station TEXT, pipeline TEXT, body TEXT NOT NULL, PRIMARY KEY (station, pipeline));
"""


def number(events: Iterable[Event], topics: dict[str, int]) -> None:
    """Set `seq` and `prev`, going on from `topics`, which holds each topic's last `seq`."""
    seq = max(topics.values(), default=0)
    for event in events:
        seq += 1
        topic = event.topic
        event.seq, event.prev = seq, topics.get(topic, 0)
        topics[topic] = seq


class Journal:
    """One thread writes. Others read through a `JournalReader`."""

    def __init__(self, path: Path) -> None:
        self._db = sqlite3.connect(path)
        try:
            self._prepare(path)
            self.id: str = self._db.execute("SELECT id FROM journal").fetchone()[0]
            self.topics: dict[str, int] = dict(self._db.execute("SELECT topic, seq FROM topics"))
        except BaseException:
            self._db.close()
            raise

    def _prepare(self, path: Path) -> None:
        version = self._pragma("user_version")
        if version > FORMAT:
            raise InspectdError(
                f"{path} has format {version}, and this inspectd reads up to {FORMAT}; upgrade inspectd"
            )
        self._db.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 8388608"
        )
        if version == 0:
            self._db.executescript(
                f"BEGIN; {_TABLES} INSERT INTO journal VALUES ('{uuid.uuid4()}');"
                f"PRAGMA user_version = {FORMAT}; COMMIT"
            )

    @property
    def seq(self) -> int:
        return max(self.topics.values(), default=0)

    @property
    def bytes_used(self) -> int:
        return (self._pragma("page_count") - self._pragma("freelist_count")) * self._pragma("page_size")

    def checkpoints(self) -> list[Checkpoint]:
        rows = self._db.execute("SELECT body FROM checkpoints")
        return [msgspec.json.decode(body, type=Checkpoint) for (body,) in rows]

    def append(self, events: Sequence[Event], checkpoints: Iterable[Checkpoint]) -> list[bytes]:
        """Number and commit the events with the checkpoints, all or nothing. Returns their JSON."""
        topics = dict(self.topics)
        number(events, topics)
        bodies = [encode(event) for event in events]
        with self._db:
            # A commit that reported a failure may yet have reached the disk, and is then written over.
            self._db.executemany(
                "REPLACE INTO events VALUES (?, ?, ?, CAST(? AS TEXT))",
                [(e.seq, e.topic, _kind(e), body) for e, body in zip(events, bodies, strict=True)],
            )
            self._db.executemany("REPLACE INTO topics VALUES (?, ?)", topics.items() - self.topics.items())
            self._db.executemany(
                "REPLACE INTO checkpoints VALUES (?, ?, CAST(? AS TEXT))",
                [(*checkpoint.key, encode(checkpoint)) for checkpoint in checkpoints],
            )
        self.topics = topics
        return bodies

    def prune(self, quota: int, kinds: Sequence[str] = KINDS) -> tuple[str, int] | None:
        """Delete one batch if the journal is past its quota. Returns its kind and size.

        The newest tenth is spared, so that a journal full of defects can still replay a short absence.
        """
        if self.bytes_used <= quota:
            return None
        tenth = quota // TYPICAL_EVENT_BYTES // 10
        for newest in (self.seq - tenth, self.seq):
            for kind in kinds:
                with self._db:
                    deleted = self._db.execute(
                        "DELETE FROM events WHERE seq IN"
                        " (SELECT seq FROM events WHERE kind = ? AND seq <= ? ORDER BY seq LIMIT ?)",
                        (kind, newest, min(tenth // 10 + 1, 2000)),
                    ).rowcount
                if deleted:
                    return kind, deleted
        return None

    def close(self) -> None:
        self._db.close()

    def _pragma(self, name: str) -> int:
        return int(self._db.execute(f"PRAGMA {name}").fetchone()[0])


class JournalReader:
    def __init__(self, path: Path) -> None:
        self.db = sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, check_same_thread=False)

    def page(self, request: ReplayRequest) -> tuple[ReplayPage, list[bytes]]:
        """One page of events from one snapshot. The work is bounded however few of them match."""
        with self.db:
            self.db.execute("BEGIN")
            journal = self.db.execute("SELECT id FROM journal").fetchone()[0]
            topics = dict(self.db.execute("SELECT topic, seq FROM topics"))
            through = max(topics.values(), default=0)
            wanted = [topic for topic in topics if topic.startswith(tuple(request.topics or [""]))]
            bodies: list[bytes] = []
            if request.after is not None and any(topics[topic] > request.after for topic in wanted):
                first = self.db.execute("SELECT min(seq) FROM events WHERE seq > ?", (request.after,))
                through = min(through, (first.fetchone()[0] or through) + PAGE_SPAN)
                rows = self.db.execute(
                    "SELECT seq, CAST(body AS BLOB) FROM events WHERE seq > ? AND seq <= ?"
                    " AND topic IN (SELECT value FROM json_each(?)) ORDER BY seq",
                    (request.after, through, encode(wanted).decode()),
                )
                size = 0
                for seq, body in rows:
                    bodies.append(body)
                    size += len(body)
                    if len(bodies) == PAGE_EVENTS or size >= PAGE_BYTES:
                        through = seq
                        break
                rows.close()
        return ReplayPage(journal=journal, after=request.after, through=through, topics=topics), bodies

    def close(self) -> None:
        self.db.close()


def _kind(event: Event) -> str:
    return event.verdict if isinstance(event, Result) else str(event.__struct_config__.tag)
