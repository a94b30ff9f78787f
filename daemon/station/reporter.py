"""Turns judged frames into reports, in order. One thread calls it at a time."""

import itertools
import time
from collections import defaultdict
from collections.abc import Sequence

from inspectd.daemon.station.evidence import EvidenceWriter
from inspectd.daemon.station.inspector import Inspector
from inspectd.daemon.station.ledger import Ledger
from inspectd.daemon.station.preview import Previews
from inspectd.daemon.station.queue import Numbered
from inspectd.events import Gap, Result
from inspectd.frame import Frame, Lost
from inspectd.pipeline import Inspection
from inspectd.tracker import Sighting, Unseen

# A result may wait to share its report with those of the frames behind it: a file's for the longer time,
# and a camera's for as long as its frame waited in the queue. Reports then cost least when time is short.
LEAST_HOLD_S, MOST_HOLD_S = 0.002, 0.05


class Reporter:
    def __init__(
        self,
        inspector: Inspector,
        ledger: Ledger,
        evidence: EvidenceWriter,
        previews: Previews,
        keep_every: int,
        careful: bool,
    ) -> None:
        self._inspector = inspector
        self._ledger = ledger
        self._evidence = evidence
        self._previews = previews
        self._keeps = itertools.count()
        self._keep_every = keep_every
        self._held: list[Result | Gap] = []
        self._careful = careful
        self._due = 0.0
        self._cursor: bytes | None = None
        self._stage_s: defaultdict[str, list[float]] = defaultdict(list)

    def account(
        self, entry: Numbered, outcome: Inspection | Lost, started: float, took_s: float, *, more: bool
    ) -> None:
        """`more` says that another frame is already waiting."""
        item, judged, live = entry.item, time.monotonic(), self._ledger.checkpoint.live
        event, tracked = self._inspector.account(entry, outcome)
        now = time.monotonic()
        if isinstance(item, Frame):
            self._stage_s["queue"].append(started - item.captured)
            self._stage_s["pipeline"].append(took_s)
            self._stage_s["tracker"].append(now - judged)
            if isinstance(event, Result) and isinstance(outcome, Inspection):
                self._previews.newest = newest = event, item, outcome
                if self._keep_every and next(self._keeps) % self._keep_every == 0:
                    self._evidence.keep(newest)
            if not self._held:
                waited_s = started - item.captured if live else MOST_HOLD_S
                self._due = judged + min(max(waited_s, LEAST_HOLD_S), MOST_HOLD_S)
        self._held.append(event)
        self._cursor = item.cursor or self._cursor
        if tracked or (self._careful and not live) or not more or now + took_s > self._due:
            self.report(tracked)

    def flush(self) -> None:
        self.report(self._inspector.tracker.flush())

    def finish_tracking(self) -> None:
        self.report(self._inspector.tracker.finish())

    def finish_evidence(self) -> None:
        self._evidence.finish()

    def report(self, tracked: Sequence[Sighting | Unseen] = ()) -> None:
        if not (self._held or tracked):
            return
        inspector = self._inspector
        sightings = [item for item in tracked if isinstance(item, Sighting)]
        stretches = [inspector.event(item) for item in tracked if isinstance(item, Unseen)]
        defects = [inspector.defect(sighting) for sighting in sightings]
        self._ledger.enter(
            self._held, stretches, defects, self._cursor, inspector.tracker.state(), self._stage_s
        )
        self._held, self._stage_s = [], defaultdict(list)
        if defects:
            self._evidence.submit(sightings, defects)
