"""The thread that runs the pipeline and the tracker, and its replacement when the pipeline hangs."""

import ctypes
import itertools
import math
import threading
import time
from collections.abc import Sequence

from inspectd.daemon.station.evidence import EvidenceWriter
from inspectd.daemon.station.inspector import Inspector
from inspectd.daemon.station.ledger import Ledger
from inspectd.daemon.station.preview import Previews
from inspectd.daemon.station.queue import FrameQueue, Numbered, lose
from inspectd.events import Gap, Result
from inspectd.frame import Frame, Lost
from inspectd.pipeline import Inspection
from inspectd.tracker import Sighting, Unseen

FLUSH_AFTER_S = 0.5


class Worker:
    def __init__(
        self,
        inspector: Inspector,
        queue: FrameQueue,
        ledger: Ledger,
        evidence: EvidenceWriter,
        previews: Previews,
        keep_every: int,
    ) -> None:
        self.done = threading.Event()
        self.busy_s = 0.0
        """Raised by the watchdog, and set back by each frame and each wait."""
        self._inspector = inspector
        self._queue = queue
        self._ledger = ledger
        self._evidence = evidence
        self._previews = previews
        self._keeps = itertools.count()
        self._keep_every = keep_every
        self._lock = threading.Lock()
        self._judging: Numbered | None = None
        self._abandoned: list[threading.Thread] = []
        self._start(None)

    @property
    def stuck_threads(self) -> int:
        self._abandoned = [thread for thread in self._abandoned if thread.is_alive()]
        return len(self._abandoned)

    def give_up(self, limit_s: float) -> bool:
        """Make a gap of the frame in the pipeline, and go on in a new thread. False if there is none."""
        with self._lock:
            if self._judging is None:
                return False
            first, frame = self._judging
            self._judging, self.busy_s = None, 0
            self._abandoned.append(self._thread)
            # This ends a loop in Python. A call into a library cannot be ended, and is left to itself.
            ident = ctypes.c_ulong(self._thread.ident or 0)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ident, ctypes.py_object(SystemExit))
            self._start(Numbered(first, lose(frame, "pipeline_timeout", f"no answer in {limit_s:g} s")))
            return True

    def _start(self, entry: Numbered | None) -> None:
        self._thread = threading.Thread(target=self._run, args=(entry,), name="pipeline", daemon=True)
        self._thread.start()

    def _run(self, entry: Numbered | None) -> None:
        while entry or not self._queue.ended:
            entry = entry or self._queue.get(FLUSH_AFTER_S)
            self.busy_s = 0
            if entry is None:
                self._flush(self._inspector.tracker.flush())
                continue
            self._judging = entry
            started = time.monotonic()
            outcome = self._inspector.judge(entry.item)
            with self._lock:
                if threading.current_thread() is not self._thread:
                    return
                self._judging = None
            self._account(entry, outcome, started)
            entry = None
        self._flush(self._inspector.tracker.finish())
        self.busy_s = -math.inf  # the evidence writer has a limit of its own
        self._evidence.finish()
        self.done.set()

    def _account(self, entry: Numbered, outcome: Inspection | Lost, started: float) -> None:
        judged = time.monotonic()
        event, tracked = self._inspector.account(entry, outcome)
        stage_s = {}
        if isinstance(entry.item, Frame):
            stage_s = {
                "queue": started - entry.item.captured,
                "pipeline": judged - started,
                "tracker": time.monotonic() - judged,
            }
            if isinstance(event, Result) and isinstance(outcome, Inspection):
                self._previews.newest = newest = event, entry.item, outcome
                if self._keep_every and next(self._keeps) % self._keep_every == 0:
                    self._evidence.keep(newest)
        self._report(event, tracked, entry.item.cursor, stage_s)

    def _flush(self, tracked: Sequence[Sighting | Unseen]) -> None:
        if tracked:
            self._report(None, tracked, None, {})

    def _report(
        self,
        event: Result | Gap | None,
        tracked: Sequence[Sighting | Unseen],
        cursor: bytes | None,
        stage_s: dict[str, float],
    ) -> None:
        sightings = [item for item in tracked if isinstance(item, Sighting)]
        stretches = [self._inspector.event(item) for item in tracked if isinstance(item, Unseen)]
        defects = [self._inspector.defect(sighting) for sighting in sightings]
        self._ledger.enter(event, stretches, defects, cursor, self._inspector.tracker.state(), stage_s)
        if defects:
            self._evidence.submit(sightings, defects)
