"""The console's calls to the supervisor. No trigger is among them."""

import asyncio
from contextlib import closing
from pathlib import Path

import msgspec

from inspectd import control
from inspectd.config import MB
from inspectd.errors import DaemonUnreachable, InspectdError

Harmless = control.StatusRequest | control.PreviewRequest | control.KeepRequest | control.ProtectRequest


class Declined(InspectdError):
    """The supervisor or a station cannot do it now."""


async def ask(state_dir: Path, request: Harmless) -> control.Reply:
    try:
        with control.address(state_dir) as address:
            reader, writer = await asyncio.open_unix_connection(address, limit=16 * MB)
        with closing(writer):
            writer.write(msgspec.json.encode(request) + b"\n")
            line = await asyncio.wait_for(reader.readline(), 15)
        reply: control.Reply = msgspec.json.decode(line, type=control.Reply)
    except (OSError, msgspec.DecodeError):
        raise DaemonUnreachable("the daemon does not answer") from None
    if isinstance(reply, control.Refusal):
        raise Declined(reply.reason)
    return reply
