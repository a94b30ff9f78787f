"""The control socket. Only the daemon's own user and group can reach it, since it fires lamps."""

import asyncio
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import msgspec

from inspectd import control
from inspectd.errors import InspectdError
from inspectd.events import encode

REQUEST_BYTES = 4096
REQUEST_S = 5


@asynccontextmanager
async def serve(
    state_dir: Path, answer: Callable[[control.Request], Awaitable[control.Reply]]
) -> AsyncIterator[None]:
    async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            try:
                line = await asyncio.wait_for(reader.readline(), REQUEST_S)
                reply = await answer(msgspec.json.decode(line, type=control.Request))
            except (InspectdError, msgspec.DecodeError, ValueError) as error:
                reply = control.Refusal(str(error))
            writer.write(encode(reply) + b"\n")
            await writer.drain()
        except (OSError, asyncio.CancelledError):
            pass  # the caller left, or the daemon is leaving
        finally:
            writer.close()

    path = state_dir / control.SOCKET
    listener = socket.socket(socket.AF_UNIX)
    try:
        path.unlink(missing_ok=True)
        with control.address(state_dir) as address:
            listener.bind(address)
        path.chmod(0o660)
    except OSError as error:
        listener.close()
        raise InspectdError(f"cannot make the control socket {path}: {error.strerror}") from None
    server = await asyncio.start_unix_server(converse, sock=listener, limit=REQUEST_BYTES)
    try:
        yield
    finally:
        server.close()
        with suppress(OSError):
            path.unlink()
