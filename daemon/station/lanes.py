"""The threads that run the pipeline side by side, and then take turns to report in the queue's order."""

import ctypes
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from inspectd.daemon.station.queue import FrameQueue, Numbered, lose
from inspectd.daemon.station.reporter import Reporter
from inspectd.frame import Frame, Lost
from inspectd.pipeline import Inspection

Judge = Callable[[Frame | Lost], Inspection | Lost]

FLUSH_AFTER_S = 0.5
WORTH_SHARING_S = 0.001
"""A quicker pipeline keeps to one thread: more would only queue for Python's lock."""


@dataclass(slots=True, eq=False)
class Turn:
    entry: Numbered | None
    """None when the queue has been idle, or has ended."""
    thread: threading.Thread
    judging: bool


class Lanes:
    """A thread for each of `judges`. The first is the one that is always at work."""

    def __init__(self, judges: Sequence[Judge], queue: FrameQueue, reporter: Reporter) -> None:
        self.done = threading.Event()
        self.busy_s = 0.0
        """Raised by the watchdog, and set back by each turn that ends."""
        self._queue, self._judge, self._reporter = queue, judges[0], reporter
        self._turns: deque[Turn] = deque()
        self._lock = threading.Lock()
        self._changed = threading.Condition(self._lock)
        self._taking = threading.Lock()
        self._last: Turn | None = None
        self._pace_s = 0.0
        self._sharing = threading.Event()
        self._abandoned: list[threading.Thread] = []
        threads = [self._thread(judge, None) for judge in judges]
        self._first = threads[0]
        for thread in threads:
            thread.start()

    @property
    def stuck_threads(self) -> int:
        self._abandoned = [thread for thread in self._abandoned if thread.is_alive()]
        return len(self._abandoned)

    def give_up(self, limit_s: float) -> bool:
        """Make a gap of the oldest frame in the pipeline, and go on in a new thread. False if none is."""
        with self._lock:
            if not (self._turns and (turn := self._turns[0]).judging and turn.entry):
                return False
            self._abandoned.append(turn.thread)
            # This ends a loop in Python. A call into a library cannot be ended, and is left to itself.
            ident = ctypes.c_ulong(turn.thread.ident or 0)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ident, ctypes.py_object(SystemExit))
            lost = lose(turn.entry.item, "pipeline_timeout", f"no answer in {limit_s:g} s")
            turn.entry, turn.judging, self.busy_s = Numbered(turn.entry.id, lost), False, 0
            self._first = turn.thread = self._thread(self._judge, turn)
            turn.thread.start()
            return True

    def report_held(self) -> None:
        """Results that wait for the frame in the pipeline are reported without it."""
        with self._lock:
            if self._turns and self._turns[0].judging:  # So no lane is in the reporter, and none can enter.
                self._reporter.report()

    def _thread(self, judge: Judge, turn: Turn | None) -> threading.Thread:
        return threading.Thread(target=self._run, args=(judge, turn), name="pipeline", daemon=True)

    def _run(self, judge: Judge, turn: Turn | None) -> None:
        thread = threading.current_thread()
        while turn := turn or self._take(thread):
            entry, started = turn.entry, time.monotonic()
            outcome = entry and judge(entry.item)
            took_s = time.monotonic() - started
            with self._lock:
                if turn.thread is not thread:
                    return
                turn.judging = False
                while self._turns[0] is not turn:
                    self._changed.wait()
            if entry and outcome:
                if isinstance(entry.item, Frame):  # Gaps cost nothing, and come when every lane is needed.
                    self._keep_pace(took_s)
                self._reporter.account(entry, outcome, started, took_s, more=self._queue.waiting)
            elif turn is self._last:
                self._finish()
                return
            else:
                self._reporter.flush()
            with self._lock:
                self._turns.popleft()
                self.busy_s = 0
                if self._turns:
                    self._changed.notify_all()
            turn = None

    def _take(self, thread: threading.Thread) -> Turn | None:
        if thread is not self._first:
            self._sharing.wait()
        with self._taking:
            while not self._last:
                idle = not self._turns
                entry = self._queue.get(FLUSH_AFTER_S)
                ended = entry is None and self._queue.ended
                if entry or idle or ended:
                    if not self._turns:
                        self.busy_s = 0
                    self._turns.append(turn := Turn(entry, thread, judging=entry is not None))
                    self._last = turn if ended else None
                    return turn
        return None

    def _keep_pace(self, took_s: float) -> None:
        """The pace falls at once and rises slowly, so that a stall of the host does not look like work."""
        self._pace_s = min(took_s, 0.75 * self._pace_s + 0.25 * took_s)
        if (worth := self._pace_s > WORTH_SHARING_S) != self._sharing.is_set():
            self._sharing.set() if worth else self._sharing.clear()

    def _finish(self) -> None:
        self._sharing.set()  # The other threads end.
        self._reporter.finish_tracking()
        self.busy_s = -math.inf  # the evidence writer has a limit of its own
        self._reporter.finish_evidence()
        self.done.set()
