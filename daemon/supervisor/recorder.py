"""Commits events in groups and then publishes them. While commits fail, everything waits here."""

import asyncio
import sqlite3
import time
from collections.abc import Callable, Sequence

import structlog

from inspectd.daemon.clock import now
from inspectd.daemon.messages import Checkpoint
from inspectd.daemon.servers.events import Publisher
from inspectd.daemon.storage.space import Storage
from inspectd.events import Event, Heartbeat, encode

# The least time from the start of one commit to the next. It gathers a busy line's events.
GROUP_S = 0.004
RETRY_S = 0.5

log = structlog.get_logger()


class Recorder:
    def __init__(
        self,
        storage: Storage,
        publisher: Publisher,
        on_commit: Callable[[Sequence[Event]], None],
        on_health: Callable[[], None],
    ) -> None:
        self.failure: str | None = None
        self.checkpoints = {books.key: books for books in storage.journal.checkpoints()}
        """Each station's newest checkpoint, committed or about to be."""
        self._storage = storage
        self._publisher = publisher
        self._on_commit = on_commit
        self._on_health = on_health
        self._events: list[Event] = []
        self._changed: dict[tuple[str, str], Checkpoint] = {}
        self._pending = asyncio.Event()
        self._committed = asyncio.Event()

    @property
    def health(self) -> str:
        if self.failure:
            return f"stations are paused, because the journal cannot be written: {self.failure}"
        return self._storage.trouble or "ok"

    def add(self, events: Sequence[Event], checkpoint: Checkpoint | None = None) -> None:
        self._events += events
        if checkpoint is not None:
            self._changed[checkpoint.key] = self.checkpoints[checkpoint.key] = checkpoint
        self._pending.set()

    async def committed(self) -> None:
        """Wait until all that was added is on disk."""
        if self._pending.is_set():
            await self._committed.wait()

    def beat(self) -> None:
        journal = self._storage.journal
        beat = Heartbeat(time=now(), journal=journal.id, health=self.health, topics=journal.topics)
        self._publisher.send(beat.topic, encode(beat))

    async def run(self) -> None:
        while True:
            await self._pending.wait()
            started = time.monotonic()
            try:
                self._commit()
            except sqlite3.Error as error:
                if not self._storage.make_room():
                    self._set_failure(str(error))
                    await asyncio.sleep(RETRY_S)
            else:
                self._set_failure(None)
                # On a full disk, a busy line can use up the reserve between two heartbeats.
                self._storage.tend() if self._storage.trouble else self._storage.prune()
            await asyncio.sleep(started + GROUP_S - time.monotonic())

    def _commit(self) -> None:
        events = self._events
        bodies = self._storage.journal.append(events, self._changed.values())
        self._events, self._changed = [], {}
        self._pending.clear()
        self._committed.set()
        self._committed = asyncio.Event()
        self._on_commit(events)
        for event, body in zip(events, bodies, strict=True):
            self._publisher.send(event.topic, body)

    def _set_failure(self, failure: str | None) -> None:
        if failure != self.failure:
            self.failure = failure
            if failure:
                log.error("the journal cannot be written, so stations are paused", reason=failure)
            else:
                log.info("the journal can be written again")
            self._on_health()
