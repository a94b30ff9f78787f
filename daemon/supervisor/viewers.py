"""The console's requests to one station: for a preview, or to keep a frame."""

import asyncio
import itertools
from collections.abc import Callable

from inspectd import control
from inspectd.daemon.messages import Look, Seen, Staged
from inspectd.daemon.storage.evidence import EvidenceStore

PATIENCE_S = 10


class Viewers:
    def __init__(self, station: str, evidence: EvidenceStore, on_shed: Callable[[str], None]) -> None:
        self._station = station
        self._evidence = evidence
        self._on_shed = on_shed
        self._tickets = itertools.count()
        self._waiting: dict[int, asyncio.Future[control.Reply]] = {}

    async def ask(
        self, request: control.PreviewRequest | control.KeepRequest, send: Callable[[Look], None]
    ) -> control.Reply:
        ticket = next(self._tickets)
        self._waiting[ticket] = asyncio.get_running_loop().create_future()
        send(Look(ticket, request))
        try:
            return await asyncio.wait_for(self._waiting[ticket], PATIENCE_S)
        except TimeoutError:
            return control.Refusal("the station did not answer")
        finally:
            del self._waiting[ticket]

    def take(self, message: Seen | Staged) -> None:
        reply: control.Reply
        if isinstance(message, Seen):
            reply = message.answer or control.Done()
        elif message.folder and (name := self._evidence.adopt_kept(self._station, message)):
            reply = control.Kept(name)
        else:
            self._on_shed(why := message.shed or "write_error")
            reply = control.Refusal(f"no evidence can be kept now ({why.replace('_', ' ')})")
        answer = None if message.ticket is None else self._waiting.get(message.ticket)
        if answer and not answer.done():
            answer.set_result(reply)
