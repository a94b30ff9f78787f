"""The thread that owns the driver: it opens the source, fires triggers and fills the queue."""

import math
import threading
import time
from collections import deque
from collections.abc import Generator
from contextlib import closing, nullcontext

import structlog

from inspectd.daemon.config import StationConfig
from inspectd.daemon.logs import describe
from inspectd.daemon.messages import TICK_S, Absent, Ended, Fire, Fired, FirstFrame, Opened
from inspectd.daemon.station.ledger import Ledger
from inspectd.daemon.station.queue import FrameQueue, lose
from inspectd.driver import Driver, Opening
from inspectd.errors import InspectdError, SettingsError, SourceError, TriggerRefused

OPEN_LIMIT_S = 20
MOST_RETRY_S = 2.0
# Vendors' libraries leak over reconnections, so a long absence is waited out in fresh processes.
OPENINGS_PER_PROCESS = 100

log = structlog.get_logger()


class Acquisition(threading.Thread):
    def __init__(
        self,
        config: StationConfig,
        opening: Opening,
        number: int,
        skip_first: bool,
        queue: FrameQueue,
        ledger: Ledger,
    ) -> None:
        super().__init__(name="acquisition", daemon=True)
        self.fires: deque[Fire] = deque()
        self.stopping = threading.Event()
        self.readings: dict[str, float] = {}
        self.live: bool | None = None
        self.ended: Ended | None = None
        self.idle_s = 0.0
        """Raised by the watchdog, and set back by every sign of life."""
        self._config = config
        self._opening = opening
        self._number = number
        self._skip_first = skip_first
        self._queue = queue
        self._ledger = ledger
        self._unanswered: list[str] = []

    @property
    def hung(self) -> bool:
        limit = OPEN_LIMIT_S if self.live is None else self._config.settings.stall_limit_s(self.live)
        return self.idle_s > limit

    def end(self, ended: Ended) -> None:
        if self.ended is None:
            self.ended = ended
            if ended.detail:
                self._ledger.send(Absent(ended.detail))
        self._queue.close()

    def run(self) -> None:
        driver = None
        try:
            if driver := self._open():
                self.end(Ended(self._acquire(driver)))
        except Exception as error:
            if not isinstance(error, InspectdError):
                log.exception("the driver raised")
            wrong = driver is None and isinstance(error, SettingsError)
            self.end(Ended("misconfigured" if wrong else "source_lost", describe(error)))
        finally:
            self.end(Ended("stopped"))
            if driver:
                driver.close()

    def _open(self) -> Driver | None:
        for attempt in range(OPENINGS_PER_PROCESS):
            try:
                return self._config.driver.open(self._opening)
            except SourceError as error:
                if attempt == OPENINGS_PER_PROCESS - 1:
                    raise
                self._ledger.send(Absent(describe(error)))
            self.idle_s = 0
            if self.stopping.wait(min(0.25 * 2**attempt, MOST_RETRY_S)):
                break
        return None

    def _acquire(self, driver: Driver) -> str:
        self.idle_s, self.live = 0, driver.live
        with self._ledger.amending() as books:
            books.acquisition, books.live, books.next_id = self._number, driver.live, 0
        self._ledger.send(Opened(driver.description, driver.live))
        next_reading = 0.0
        first = True
        items = driver.frames()
        with closing(items) if isinstance(items, Generator) else nullcontext():
            for item in items:
                self.idle_s = 0
                if item is not None:
                    if first and not driver.live:
                        self._ledger.send(FirstFrame())
                    if first and self._skip_first:
                        item = lose(item, "pipeline_crashed", "this frame ended the station's process twice")
                    if item.tag in self._unanswered:
                        self._unanswered.remove(item.tag)
                    self._queue.put(item, drop=driver.live)
                    first = False
                    if not driver.live:
                        self._await_room()
                while self.fires:
                    self._fire(driver, self.fires.popleft())
                if self.stopping.is_set() and not self._unanswered:
                    return "stopped"
                if time.monotonic() >= next_reading:
                    next_reading = time.monotonic() + 1
                    self.readings = {k: float(v) for k, v in driver.readings().items() if math.isfinite(v)}
        return "finished"

    def _await_room(self) -> None:
        # Nothing is read past the first frame until it is reported, so a crash before then is its doing.
        while not (self._ledger.accounted.wait(TICK_S) and self._queue.has_room(TICK_S)):
            self.idle_s = 0
            if self.stopping.is_set():
                return

    def _fire(self, driver: Driver, fire: Fire) -> None:
        with self._ledger.amending() as books:
            books.triggers.append(fire.tag)
        try:
            if self.stopping.is_set():
                raise TriggerRefused("the station is stopping")
            if time.monotonic() > fire.deadline:
                raise TriggerRefused("the trigger did not reach the instrument in time")
            driver.trigger(fire.tag)
        except TriggerRefused as refusal:
            with self._ledger.amending() as books:
                books.triggers.remove(fire.tag)
            self._ledger.send(Fired(describe(refusal)))
        else:
            self._unanswered.append(fire.tag)
            self._ledger.send(Fired(None))
