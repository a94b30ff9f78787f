"""Draws a station's newest frame when somebody asks, and keeps a frame that they were shown."""

import time
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor

from inspectd.config import MB
from inspectd.control import KeepRequest, Preview, PreviewRequest, Refusal
from inspectd.daemon import overlay
from inspectd.daemon.logs import describe
from inspectd.daemon.messages import Look, Seen
from inspectd.daemon.station.evidence import EvidenceWriter, Judged
from inspectd.daemon.station.ledger import Ledger

CPU_SHARE = 0.01
"""Drawing rests so that it takes no more of a core, however large the frames and however many watch."""
LONGEST_PX = 1280
MOST_FINDINGS = 200
SHOWN_FRAMES, SHOWN_BYTES = 16, 128 * MB


class Previews:
    def __init__(self, evidence: EvidenceWriter, ledger: Ledger) -> None:
        self.newest: Judged | None = None
        """Set by the worker for each frame, which is all that an unwatched station pays."""
        self._evidence = evidence
        self._ledger = ledger
        self._thread = ThreadPoolExecutor(1, "preview")
        self._shown: OrderedDict[str, Judged] = OrderedDict()
        self._preview: Preview | None = None
        self._rest_until = 0.0

    def ask(self, look: Look) -> None:
        self._thread.submit(self._answer, look.ticket, look.request)

    def _answer(self, ticket: int, request: PreviewRequest | KeepRequest) -> None:
        try:
            if isinstance(request, PreviewRequest):
                self._draw()
                fresh = self._preview and self._preview.key != request.after
                self._ledger.send(Seen(ticket, self._preview if fresh else None))
            elif judged := self._shown.get(request.key):
                self._evidence.keep_now(judged, ticket)
            else:
                self._ledger.send(Seen(ticket, Refusal("that frame is no longer in memory")))
        except Exception as error:
            self._ledger.send(Seen(ticket, Refusal(describe(error))))

    def _draw(self) -> None:
        if (judged := self.newest) is None or time.monotonic() < self._rest_until:
            return
        result, frame, inspection = judged
        key = f"{result.frame.acquisition}-{result.frame.id}"
        if key in self._shown:
            return
        started = time.thread_time()
        shown = overlay.display(frame, inspection)
        findings = sorted(result.findings, key=lambda finding: (not finding.fails, -finding.score))
        self._preview = Preview(
            key=key,
            time=result.time,
            frame=result.frame,
            verdict=result.verdict,
            reason=result.reason,
            chainage_m=result.chainage_m,
            findings=findings[:MOST_FINDINGS],
            failing=sum(finding.fails for finding in findings),
            unjudged=[(int(x), int(y), int(w), int(h)) for x, y, w, h in inspection.unjudged[:MOST_FINDINGS]],
            width=shown.shape[1],
            height=shown.shape[0],
            jpeg=overlay.encode(overlay.shrunk(shown, LONGEST_PX), ".jpg", quality=82),
        )
        self._shown[key] = judged
        while len(self._shown) > max(2, min(SHOWN_FRAMES, SHOWN_BYTES // frame.pixels.nbytes)):
            self._shown.popitem(last=False)
        self._rest_until = time.monotonic() + (time.thread_time() - started) / CPU_SHARE
