"""A state folder that tests fill by hand, through the station's own writer and the supervisor's own store."""

from contextlib import closing, contextmanager
from types import SimpleNamespace

import numpy as np

from inspectd.config import StorageSettings
from inspectd.daemon.console.amendment import Amendment, BoxVerdict
from inspectd.daemon.console.desk import Desk
from inspectd.daemon.metrics import Metrics
from inspectd.daemon.station.evidence import EvidenceWriter
from inspectd.daemon.storage.folders import staging_folder
from inspectd.daemon.storage.sheet import Sheet
from inspectd.daemon.storage.space import Storage
from inspectd.events import Defect, Finding, FrameRef, Uninspected
from inspectd.frame import Frame
from inspectd.pipeline import Inspection
from inspectd.tracker import Sighting
from tests.daemon.samples import TIME, result

BOX, OTHER, NEW = (4, 4, 8, 8), (30, 20, 6, 6), (50, 30, 10, 12)


def finding(box=BOX, label="spot", fails=True, **measures):
    return Finding(label=label, score=0.9, box=box, measures=measures, fails=fails)


def call(decision, box=BOX, label=None):
    return BoxVerdict(box=box, decision=decision, label=label)


class Plant:
    def __init__(self, state):
        self.state = state
        state.mkdir(exist_ok=True)
        self.storage = Storage(state, StorageSettings(reserve_mb=1), Metrics())
        self.journal, self.evidence = self.storage.journal, self.storage.evidence
        self.desk = Desk(state, self.evidence.protect)
        self._next_id = 0

    def reopen_desk(self):
        self.desk.close()
        self.desk = Desk(self.state, self.evidence.protect)

    def close(self):
        self.desk.close()
        self.journal.close()

    def defects(
        self, *findings, station="a", time=TIME, site=None, evidence=True, ref=None, images=None, **about
    ):
        """One frame's defect events, committed."""
        ref = ref or self._ref(**{key: about.pop(key) for key in ("id", "tag", "source") if key in about})
        events = [
            Defect(
                station=station,
                time=time,
                pipeline="test",
                frame=ref,
                finding=found,
                defect_id=site or f"{ref.id}-{n}",
                evidence={},
            )
            for n, found in enumerate(findings or [finding()])
        ]
        if evidence:
            inspection = Inspection(coverage=1, findings=[e.finding for e in events], images=images or {})
            view = self._frame(ref, **about), inspection
            with self._writer(station) as writer:
                writer.submit(
                    [Sighting(defect_id="", ref=ref, finding=e.finding, view=view) for e in events], events
                )
            assert self.evidence.adopt(events)
        self.journal.append(events, [])
        return events

    def kept(
        self, *findings, station="a", pipeline="test", id=None, tag=None, images=None, coverage=1, **about
    ):
        """The name of a newly kept frame."""
        inspection = Inspection(coverage=coverage, findings=findings, images=images or {})
        event, sent = result(station, inspection.verdict(0.9)), []
        event.frame = self._ref(id, tag)
        with self._writer(station, pipeline, sent.append) as writer:
            writer.keep_now((event, self._frame(event.frame, **about), inspection))
        return self.evidence.adopt_kept(station, sent[0])

    def travel(self, from_m, to_m, station="a", acquisition=1, verdict="pass", time=TIME, pipeline="rail"):
        events = [result(station, verdict, time), result(station, verdict, time)]
        for event, at_m in zip(events, (from_m, to_m), strict=True):
            event.chainage_m, event.frame = at_m, FrameRef(acquisition=acquisition, id=0)
            event.pipeline = pipeline
        self.journal.append(events, [])

    def skip(self, from_m, to_m, station="a", reason="too_dark"):
        about = {"station": station, "time": TIME, "pipeline": "test", "coverage": 0, "reason": reason}
        self.journal.append([Uninspected(**about, from_m=from_m, to_m=to_m)], [])

    def review(self, name, *calls, **rest):
        return self.desk.review_frame(name, Amendment(calls=list(calls), **rest))

    def prune_everything(self):
        while self.journal.prune(0):
            pass
        while self.evidence.count:
            self.evidence.delete_oldest()

    def _ref(self, id=None, tag=None, source=None):
        self._next_id += 100
        return FrameRef(acquisition=1, id=self._next_id if id is None else id, tag=tag, source=source)

    def _frame(self, ref, **about):
        pixels = np.random.default_rng(ref.id).integers(1000, 1400, (48, 64), np.uint16)
        return Frame(**{"pixels": pixels, "full_scale": 4095} | about)

    @contextmanager
    def _writer(self, station, pipeline="test", send=None):
        ledger = SimpleNamespace(checkpoint=SimpleNamespace(live=False), pay=lambda *_: None, send=send)
        blank = Sheet(journal=self.journal.id, station=station, pipeline=pipeline, model="test@1")
        writer = EvidenceWriter(staging_folder(self.state, station), ledger, blank)
        yield writer
        writer.finish()


def opened(state):
    return closing(Plant(state))
