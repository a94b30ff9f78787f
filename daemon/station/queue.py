"""The frame queue. It gives out the ids, so each id leaves it exactly once, as a frame or as a loss."""

import threading
from collections import deque
from dataclasses import replace
from typing import NamedTuple

from inspectd.frame import Frame, Lost

ITEM_BYTES = 1024  # what an item costs beside its pixels
READ_AHEAD = 8
MOST_LOSSES = 1024


class Numbered(NamedTuple):
    id: int
    item: Frame | Lost


def lose(item: Frame | Lost, reason: str, detail: str | None = None) -> Lost:
    if isinstance(item, Lost):
        return item
    return Lost(
        reason=reason, detail=detail, count=item.count, source=item.source, tag=item.tag, cursor=item.cursor
    )


class FrameQueue:
    """Holds up to `capacity` bytes, and always admits one frame, however large."""

    def __init__(self, capacity: int) -> None:
        self.bytes = 0
        self.drop_reason = "queue_full"
        self._capacity = capacity
        self._next_id = 0
        self._closed = False
        self._waiting: deque[Numbered] = deque()
        self._dropped: deque[Numbered] = deque()  # all older than those waiting
        self._lock = threading.Lock()
        self._changed = threading.Condition(self._lock)
        self._room = threading.Condition(self._lock)

    @property
    def waiting(self) -> bool:
        return bool(self._waiting or self._dropped)

    @property
    def ended(self) -> bool:
        with self._lock:
            return self._closed and not self.waiting

    def has_room(self, timeout: float) -> bool:
        """For a source that can wait: whether to read another frame, after waiting up to `timeout`."""
        with self._lock:
            return self._room.wait_for(
                lambda: len(self._waiting) < READ_AHEAD and self.bytes < self._capacity / 2, timeout
            )

    def put(self, item: Frame | Lost, *, drop: bool) -> None:
        with self._lock:
            if self._closed:
                return
            self._waiting.append(Numbered(self._next_id, item))
            self._next_id += int(item.count)
            self.bytes += _size(item)
            while drop and self.bytes > self._capacity and len(self._waiting) > 1:
                self._drop_oldest(self.drop_reason)
            self._changed.notify_all()

    def get(self, timeout: float) -> Numbered | None:
        with self._lock:
            if not self._waiting:
                self._changed.wait_for(lambda: self.waiting or self._closed, timeout)
            if self._dropped:
                return self._dropped.popleft()
            if not self._waiting:
                return None
            self.bytes -= _size(self._waiting[0].item)
            if len(self._waiting) <= READ_AHEAD // 2:  # so that the source wakes once for several frames
                self._room.notify()
            return self._waiting.popleft()

    def drop_all(self, reason: str) -> None:
        with self._lock:
            while self._waiting:
                self._drop_oldest(reason)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._changed.notify_all()

    def _drop_oldest(self, reason: str) -> None:
        first, item = self._waiting.popleft()
        self.bytes -= _size(item)
        lost = lose(item, reason)
        if self._dropped:
            start, run = self._dropped[-1]
            assert isinstance(run, Lost)
            # A pause may last for days, so past a point losses are joined whatever their reasons.
            alike = (run.reason, run.source) == (lost.reason, lost.source)
            if run.tag is None and lost.tag is None and (alike or len(self._dropped) >= MOST_LOSSES):
                joined = replace(lost if alike else Lost(reason=reason), count=run.count + lost.count)
                self._dropped[-1] = Numbered(start, replace(joined, cursor=lost.cursor or run.cursor))
                return
        self._dropped.append(Numbered(first, lost))


def _size(item: Frame | Lost) -> int:
    return ITEM_BYTES + (item.pixels.nbytes if isinstance(item, Frame) else 0)
