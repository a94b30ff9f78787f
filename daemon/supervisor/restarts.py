"""When a station is started again, and what it passes over so as not to die of the same file for ever."""

import time
from typing import Literal

from inspectd.daemon.messages import Ended

Culprit = Literal["driver", "pipeline"]

MOST_BACK_OFF_S = 2.0
MISCONFIGURED_RETRY_S = 10.0
STEADY_S = 10.0
STRIKES = 2


class Restarts:
    def __init__(self) -> None:
        self.suspect: Culprit | None = None
        """Who has a file source's first frame in hand."""
        self.died = False
        """The last process crashed or hung."""
        self._culprits: list[Culprit] = []
        self._failures = 0
        self._started = 0.0

    def begin(self) -> Culprit | None:
        """Who is to pass over the first frame this time, if anyone."""
        self.suspect, self._started = None, time.monotonic()
        return self._culprits[-1] if len(self._culprits) >= STRIKES else None

    def end(self, ended: Ended, progressed: bool) -> float:
        """The seconds until the next start."""
        self.died = ended.cause in ("station_crashed", "station_stalled", "source_hung")
        # A driver that is killed from outside may only have been waiting for a file.
        innocent = self.suspect == "driver" and ended.killed
        if self.died and self.suspect and not progressed and not innocent:
            self._culprits = [*self._culprits[-STRIKES:], self.suspect]
        else:
            self._culprits = []
        self._failures = 0 if time.monotonic() - self._started > STEADY_S else min(self._failures + 1, 8)
        if ended.cause == "misconfigured":
            return MISCONFIGURED_RETRY_S
        return min(0.05 * 2.0**self._failures, MOST_BACK_OFF_S)
