"""Writes each defect's pictures beside the pipeline, and reports the defect once they are on disk."""

import itertools
import os
import re
import shutil
import tempfile
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import structlog

from inspectd.config import MB
from inspectd.daemon import overlay
from inspectd.daemon.logs import describe
from inspectd.daemon.messages import TICK_S
from inspectd.daemon.station.ledger import Ledger
from inspectd.events import Defect
from inspectd.frame import Frame, Pixels
from inspectd.pipeline import Inspection
from inspectd.tracker import Sighting

BACKLOG_BYTES = 256 * MB
BACKLOG_FRAMES = 32
MOST_CLOSE_UPS = 100  # a used optic shows thousands of sites in its first shot

log = structlog.get_logger()


class EvidenceWriter:
    """Each frame's files go into a folder of their own in `staging`, which the supervisor moves."""

    def __init__(self, staging: Path, ledger: Ledger) -> None:
        self.shed: str | None = None
        """Why no evidence is to be written for now."""
        self._staging = staging
        self._ledger = ledger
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
            job = self._thread.submit(self._keep, view, group, "restart" if room else "backlog")
            job.add_done_callback(_exit_on_error)

    def finish(self) -> None:
        self._thread.shutdown()

    def _has_room(self) -> bool:
        return len(self._backlog) < BACKLOG_FRAMES and sum(self._backlog) < BACKLOG_BYTES

    def _keep(self, view: tuple[Frame, Inspection] | None, defects: Sequence[Defect], why_not: str) -> None:
        if view is None:
            self._ledger.pay(defects, {}, why_not)
            return
        started = time.monotonic()
        shed = self.shed or self._write(*view, defects)
        with self._room:
            del self._backlog[0]
            self._busy_s = 0
            self._room.notify()
        self._ledger.pay(defects, {} if shed else {"evidence": time.monotonic() - started}, shed)

    def _write(self, frame: Frame, inspection: Inspection, defects: Sequence[Defect]) -> str | None:
        folder = None
        try:
            self._staging.mkdir(parents=True, exist_ok=True)
            folder = Path(tempfile.mkdtemp(dir=self._staging))
            folder.chmod(self._staging.stat().st_mode)
            shared = {"raw": _save_raw(folder / "raw.tiff", frame)}
            for name, draw in inspection.images.items():
                shared[name] = _save(folder / f"{re.sub(r'[^a-z0-9_]', '-', name)}.png", draw())
            shown = overlay.display(frame, inspection)
            pictures = [
                _save(folder / f"defect-{n}.jpg", overlay.close_up(shown, defect.finding))
                for n, defect in enumerate(defects[:MOST_CLOSE_UPS])
            ]
            if rest := len(defects) - len(pictures):
                whole = overlay.annotated(frame, inspection)
                pictures += rest * [_save(folder / "defects.jpg", whole)]
        except Exception as error:
            if folder:
                shutil.rmtree(folder, ignore_errors=True)
            if type(error).__name__ != self._last_error:
                self._last_error = type(error).__name__
                log.error("cannot write evidence", reason=describe(error))
            return "write_error"
        self._last_error = ""
        for defect, picture in zip(defects, pictures, strict=True):
            defect.evidence = {"picture": picture, **shared}
        return None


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
