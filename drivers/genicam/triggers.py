"""Pairs software triggers with the frames that they cause."""

import time
from collections import deque
from collections.abc import Callable

from inspectd.errors import TriggerRefused
from inspectd.frame import Lost

MAX_WAITING = 64


class Triggers:
    """A frame does not say which trigger caused it, so only one trigger is ever in the camera."""

    def __init__(self, fire: Callable[[], None], timeout_s: float) -> None:
        self._fire, self._timeout_s = fire, timeout_s
        self._deadline = 0.0
        self.waiting: deque[str] = deque()
        self.fired: str | None = None
        """The tag that the next frame will carry."""

    def accept(self, tag: str) -> None:
        if len(self.waiting) >= MAX_WAITING:
            raise TriggerRefused(f"{MAX_WAITING} triggers are already waiting for the camera")
        self.waiting.append(tag)

    def fire_next(self) -> None:
        self.fired = self.waiting.popleft()
        self._deadline = time.monotonic() + self._timeout_s
        self._fire()

    def overdue(self) -> list[Lost]:
        """A trigger that timed out, and those behind it, whose parts have moved on by now."""
        if self.fired is None or time.monotonic() < self._deadline:
            return []
        lost = [Lost(reason="no_frame", detail=f"no frame came in {self._timeout_s:.3g} s", tag=self.fired)]
        detail = "not fired, because it waited behind a trigger that gave no frame"
        lost += [Lost(reason="no_frame", detail=detail, tag=tag) for tag in self.waiting]
        self.fired = None
        self.waiting.clear()
        return lost
