"""Writes each defect's pictures beside the pipeline, and reports the defect once they are on disk."""

import itertools
import os
import re
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import structlog
from msgspec.structs import replace

from inspectd.config import MB
from inspectd.daemon import overlay
from inspectd.daemon.logs import describe
from inspectd.daemon.messages import TICK_S, Staged
from inspectd.daemon.station.ledger import Ledger
from inspectd.daemon.storage.sheet import RAW, SHEET, Sheet
from inspectd.events import Defect, Result, encode
from inspectd.frame import Frame, Pixels
from inspectd.pipeline import Inspection
from inspectd.tracker import Sighting

BACKLOG_BYTES = 256 * MB
BACKLOG_FRAMES = 32
MOST_CLOSE_UPS = 100  # a used optic shows thousands of sites in its first shot

Judged = tuple[Result, Frame, Inspection]

log = structlog.get_logger()


class EvidenceWriter:
    """Each frame's files go into a folder of their own in `staging`, which the supervisor moves."""

    def __init__(self, staging: Path, ledger: Ledger, blank: Sheet) -> None:
        self.shed: str | None = None
        """Why no evidence is to be written for now."""
        self._staging = staging
        self._ledger = ledger
        self._blank = blank
        self._thread = ThreadPoolExecutor(1, "evidence")
        self._backlog: list[int] = []
        self._room = threading.Condition()
        self._last_error = ""
        self._busy_s = 0.0

    def overdue(self, limit_s: float) -> bool:
        """Called each tick. True once one frame's evidence has held up its defects for too long."""
        self._busy_s = self._busy_s + TICK_S if self._backlog else 0
        return self._busy_s > limit_s + TICK_S

    def submit(self, sightings: Sequence[Sighting], defects: Sequence[Defect]) -> None:
        """A live source never waits for the disk: past the backlog, its defects go without evidence."""
        for _, pairs in itertools.groupby(zip(sightings, defects, strict=True), lambda pair: pair[0].ref):
            (sighting, *_), group = zip(*pairs, strict=True)
            with self._room:
                room = self._room.wait_for(self._has_room, 0 if self._ledger.checkpoint.live else None)
                view = sighting.view if room else None
                if view:
                    self._backlog.append(view[0].pixels.nbytes)
            job = self._thread.submit(self._prove, view, group, "restart" if room else "backlog")
            job.add_done_callback(_exit_on_error)

    def keep(self, judged: Judged) -> None:
        """Keep a frame for review. A file's is written before its result is reported, so none is lost."""
        if not self._ledger.checkpoint.live:
            self.keep_now(judged)
            return
        with self._room:
            if room := self._has_room(share=0.5):  # the rest is for defects
                self._backlog.append(judged[1].pixels.nbytes)
        if room:
            self._thread.submit(self.keep_now, judged).add_done_callback(lambda _: self._leave_backlog())
        else:
            self._ledger.send(Staged(judged[0].frame, None, "backlog"))

    def keep_now(self, judged: Judged, ticket: int | None = None) -> None:
        result, frame, inspection = judged
        sheet = replace(self._blank, time=result.time, frame=result.frame, verdict=result.verdict)
        paths = {} if (shed := self.shed) else self._stage(sheet, frame, inspection)
        folder = Path(paths["raw"]).parent.name if paths else None
        self._ledger.send(Staged(result.frame, folder, shed, ticket))

    def finish(self) -> None:
        self._thread.shutdown()

    def _has_room(self, share: float = 1) -> bool:
        return len(self._backlog) < share * BACKLOG_FRAMES and sum(self._backlog) < share * BACKLOG_BYTES

    def _leave_backlog(self) -> None:
        with self._room:
            del self._backlog[0]
            self._busy_s = 0
            self._room.notify()

    def _prove(self, view: tuple[Frame, Inspection] | None, defects: Sequence[Defect], why_not: str) -> None:
        if view is None:
            self._ledger.pay(defects, {}, why_not)
            return
        started = time.monotonic()
        shed = self.shed or self._write(*view, defects)
        self._leave_backlog()
        self._ledger.pay(defects, {} if shed else {"evidence": time.monotonic() - started}, shed)

    def _write(self, frame: Frame, inspection: Inspection, defects: Sequence[Defect]) -> str | None:
        pictures: list[str] = []

        def draw(folder: Path) -> None:
            shown = overlay.display(frame, inspection)
            for n, defect in enumerate(defects[:MOST_CLOSE_UPS]):
                pictures.append(_save(folder / f"defect-{n}.jpg", overlay.close_up(shown, defect.finding)))
            if rest := len(defects) - len(pictures):
                pictures.extend(rest * [_save(folder / "defects.jpg", overlay.annotated(frame, inspection))])

        sheet = replace(self._blank, time=defects[0].time, frame=defects[0].frame)
        if not (shared := self._stage(sheet, frame, inspection, draw)):
            return "write_error"
        for defect, picture in zip(defects, pictures, strict=True):
            defect.evidence = {"picture": picture, **shared}
        return None

    def _stage(
        self, sheet: Sheet, frame: Frame, inspection: Inspection, draw: Callable[[Path], None] | None = None
    ) -> dict[str, str]:
        """Write a new folder. Returns the paths of the frame's pictures by name, or none if that fails."""
        folder = None
        try:
            self._staging.mkdir(parents=True, exist_ok=True)
            folder = Path(tempfile.mkdtemp(dir=self._staging))
            folder.chmod(self._staging.stat().st_mode)
            files = {name: f"{re.sub(r'[^a-z0-9_]', '-', name)}.png" for name in inspection.images}
            paths = {"raw": _save_raw(folder / RAW, frame)}
            for name, image in inspection.images.items():
                paths[name] = _save(folder / files[name], image())
            sheet.findings, sheet.images = list(inspection.findings), list(files.values())
            sheet.signal = overlay.is_signal(frame)
            sheet.chainage_m = None if frame.chainage_m is None else float(frame.chainage_m)
            (folder / SHEET).write_bytes(encode(sheet))
            if draw:
                draw(folder)
        except Exception as error:
            if folder:
                shutil.rmtree(folder, ignore_errors=True)
            if type(error).__name__ != self._last_error:
                self._last_error = type(error).__name__
                log.error("cannot write evidence", reason=describe(error))
            return {}
        self._last_error = ""
        return paths


def _save(path: Path, pixels: Pixels) -> str:
    path.write_bytes(overlay.encode(pixels, path.suffix))
    return f"{path.parent.name}/{path.name}"


def _save_raw(path: Path, frame: Frame) -> str:
    import tifffile

    rgb = frame.times is None and frame.pixels.ndim == 3
    whole = frame.pixels.dtype.kind == "u" and frame.full_scale < 2**16
    tifffile.imwrite(
        path,
        frame.pixels,
        photometric="rgb" if rgb else "minisblack",
        metadata={
            "full_scale": float(frame.full_scale),
            "times": None if frame.times is None else frame.times.tolist(),
        },
        extratags=[(281, "H", 1, int(frame.full_scale), False)] if whole else [],  # MaxSampleValue
    )
    return f"{path.parent.name}/{path.name}"


def _exit_on_error(job: Future[None]) -> None:
    """Defects are paid in order, so one that is skipped must end the process. The supervisor then pays."""
    if error := job.exception():
        log.error("the evidence thread failed", reason=describe(error))
        os._exit(1)
