"""The station's end of the link to the supervisor, and the checkpoint that goes with each report."""

import os
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from inspectd.daemon.messages import Checkpoint, Message, Report, line
from inspectd.events import Defect, Event, Gap, Result


class Ledger:
    """Sending waits while the supervisor cannot commit, which is what pauses the station."""

    def __init__(self, link: socket.socket, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint
        self.accounted = threading.Event()
        """Set once the first frame is in a result or a gap."""
        self._link = link
        self._lock = threading.RLock()

    def send(self, message: Message) -> None:
        with self._lock:
            try:
                self._link.sendall(line(message))
            except OSError:
                os._exit(1)  # the supervisor is gone, and its successor closes the books

    @contextmanager
    def amending(self) -> Iterator[Checkpoint]:
        with self._lock:
            yield self.checkpoint
            self.send(Report([], self.checkpoint))

    def enter(
        self,
        frames: Sequence[Result | Gap],
        others: Sequence[Event],
        owed: Sequence[Defect],
        cursor: bytes | None,
        tracker: bytes | None,
        stage_s: dict[str, list[float]],
    ) -> None:
        """Report some frames, and what the tracker has completed with them."""
        with self._lock:
            books = self.checkpoint
            books.cursor, books.tracker = cursor or books.cursor, tracker
            books.owed += owed
            for ref in (event.frame for event in frames):
                books.next_id += ref.count
                if ref.tag in books.triggers:
                    books.triggers.remove(ref.tag)
            self.send(Report([*frames, *others], books, stage_s))
        if frames and not self.accounted.is_set():
            self.accounted.set()

    def pay(self, defects: Sequence[Defect], stage_s: dict[str, float], shed: str | None) -> None:
        """Report the defects that have been owed longest."""
        with self._lock:
            del self.checkpoint.owed[: len(defects)]
            self.send(Report(list(defects), self.checkpoint, {k: [s] for k, s in stage_s.items()}, shed))
