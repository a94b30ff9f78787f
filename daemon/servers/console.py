"""Holds the console's port, and runs its process only while somebody uses it.

Queries and downloads thus share no lock with the supervisor, and an unwatched console takes no memory.
"""

import asyncio
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import msgspec
import structlog

from inspectd.config import ConsoleSettings, host_and_port
from inspectd.errors import InspectdError

RETRY_S = 2

log = structlog.get_logger()


@asynccontextmanager
async def serve(settings: ConsoleSettings, state_dir: Path) -> AsyncIterator[None]:
    host, port = host_and_port(settings.bind)
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise InspectdError(f"console.bind: cannot bind {settings.bind}: {error.strerror}") from None
    with listener:
        task = asyncio.create_task(_attend(listener, settings, state_dir))
        try:
            yield
        finally:
            task.cancel()
            await asyncio.wait([task])


async def _attend(listener: socket.socket, settings: ConsoleSettings, state_dir: Path) -> None:
    loop, called = asyncio.get_running_loop(), asyncio.Event()
    while True:
        called.clear()
        loop.add_reader(listener, called.set)
        try:
            await called.wait()
        finally:
            loop.remove_reader(listener)
        try:
            failure = (code := await _run(listener, settings, state_dir)) and f"it exited with {code}"
        except OSError as error:
            failure = str(error)
        if failure:
            log.error("the console's process failed", reason=failure)
            await asyncio.sleep(RETRY_S)


async def _run(listener: socket.socket, settings: ConsoleSettings, state_dir: Path) -> int:
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "inspectd.daemon.console", str(listener.fileno()), state_dir),
        stdin=asyncio.subprocess.PIPE,
        pass_fds=[listener.fileno()],
        start_new_session=True,
    )
    assert process.stdin
    try:
        process.stdin.write(msgspec.json.encode(settings) + b"\n")  # arguments would show the token to `ps`
        return await process.wait()
    finally:
        process.stdin.close()
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
