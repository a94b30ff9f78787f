"""Matches triggers to the station's answers, and then to their results."""

import asyncio
from collections import deque
from dataclasses import dataclass, field

from inspectd.errors import TriggerRefused
from inspectd.events import Gap, Result

MOST_PENDING = 256


@dataclass(slots=True, eq=False)
class Trigger:
    tag: str
    answered: asyncio.Event = field(default_factory=asyncio.Event)
    refusal: str | None = None
    done: asyncio.Event = field(default_factory=asyncio.Event)
    outcome: Result | Gap | None = None


class Triggers:
    """A station answers in order, so a serial number that is used twice gets its own result each time."""

    def __init__(self) -> None:
        self._unanswered: deque[Trigger] = deque()
        self._pending: list[Trigger] = []

    def add(self, tag: str) -> Trigger:
        if len(self._pending) >= MOST_PENDING:
            raise TriggerRefused(f"{MOST_PENDING} triggers are already waiting for their results")
        trigger = Trigger(tag)
        self._unanswered.append(trigger)
        self._pending.append(trigger)
        return trigger

    def answer(self, refusal: str | None) -> None:
        trigger = self._unanswered.popleft()
        if refusal is not None and trigger.outcome is None:
            trigger.refusal = refusal
            self._pending.remove(trigger)
        trigger.answered.set()

    def resolve(self, event: Result | Gap) -> None:
        for trigger in self._pending:
            if trigger.tag == event.frame.tag:
                self._pending.remove(trigger)
                trigger.outcome = event
                trigger.done.set()
                return

    def refuse_rest(self, reason: str) -> None:
        """After the books are closed. A trigger that may have fired has had its gap by then."""
        while self._unanswered:
            self.answer(reason)
