"""A station's process, as the supervisor sees it: a stream of messages that always ends in `Ended`."""

import asyncio
import os
import signal
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import msgspec
import structlog

from inspectd.daemon.children import ONE_THREAD
from inspectd.daemon.config import StationConfig
from inspectd.daemon.messages import TICK_S, Checkpoint, Command, Ended, Launch, Message, line

LOAD_LIMIT_S = 120
READ_BYTES = 2**18
WAITING_BYTES = 2**19
"""Reports that may wait while a commit stalls, as far as the host's `net.core.wmem_max` allows."""

log = structlog.get_logger()
_decode_lines = msgspec.json.Decoder(Message).decode_lines


class StationProcess:
    def __init__(
        self, process: asyncio.subprocess.Process, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self.pid = process.pid
        self.silence_limit_s: float = LOAD_LIMIT_S
        self._process = process
        self._reader = reader
        self._writer = writer
        self._partial = b""
        self._silent_s: float | None = None
        self._killed: Ended | None = None

    def send(self, command: Launch | Command) -> None:
        if not self._writer.is_closing():
            self._writer.write(line(command))

    def kill(self, why: Ended) -> None:
        self._killed = self._killed or why
        if self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)

    async def receive(self) -> list[Message]:
        """The messages that have arrived, after waiting for some bytes."""
        self._silent_s = 0
        try:
            data = await self._reader.read(READ_BYTES)
        except ConnectionError:
            data = b""
        self._silent_s = None
        if not data:
            code = await self._process.wait()
            how = f"was ended by a signal: {signal.strsignal(-code)}" if code < 0 else f"exited with {code}"
            killed = code == -signal.SIGKILL
            return [self._killed or Ended("station_crashed", f"the station's process {how}", killed)]
        whole, _, self._partial = (self._partial + data).rpartition(b"\n")
        try:
            return _decode_lines(whole)
        except msgspec.DecodeError as error:
            return [Ended("station_crashed", f"the station sent a report that is not valid: {error}")]

    async def watch(self) -> None:
        """Kill the process if it falls silent while it is listened to."""
        while True:
            await asyncio.sleep(TICK_S)
            if self._silent_s is not None:
                self._silent_s += TICK_S
                if self._silent_s > self.silence_limit_s:
                    self.kill(Ended("station_stalled", "the station's process stopped responding"))


@asynccontextmanager
async def spawn(launch: Launch) -> AsyncIterator[StationProcess]:
    ours, theirs = socket.socketpair()
    theirs.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, WAITING_BYTES)
    # Commands have a socket of their own: a write to a dead process must not discard its last reports.
    our_commands, their_commands = socket.socketpair()
    our_output, their_output = socket.socketpair()
    environment = ONE_THREAD | {k: v for k, v in os.environ.items() if k != "NOTIFY_SOCKET"}
    with ours, our_commands, our_output:
        with theirs, their_commands, their_output:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "inspectd.daemon.station", str(theirs.fileno()), launch.name),
                stdin=their_commands.fileno(),
                stdout=their_output.fileno(),
                stderr=their_output.fileno(),
                pass_fds=[theirs.fileno()],
                env=environment,
                start_new_session=True,
            )
        reports, commands, output = [
            await asyncio.open_unix_connection(sock=end) for end in (ours, our_commands, our_output)
        ]
        station = StationProcess(process, reports[0], commands[1])
        station.send(launch)
        watching = asyncio.create_task(station.watch())
        relaying = asyncio.create_task(_relay(launch.name, output[0]))
        try:
            yield station
        finally:
            watching.cancel()
            station.kill(Ended("stopped"))
            await process.wait()
            await asyncio.wait([relaying], timeout=1)
            relaying.cancel()
            for _, writer in (reports, commands, output):
                writer.transport.abort()
            await asyncio.sleep(0)  # the transports close their sockets in the next turn of the loop


async def rehearse(config: StationConfig, *, open_source: bool) -> list[Message]:
    """Load the model, and perhaps open the source, where a crash or a hang harms nobody."""
    launch = Launch(
        name=config.name,
        base=str(config.base),
        settings=config.settings,
        state_dir=None,
        checkpoint=Checkpoint(station=config.name, pipeline=config.pipeline_type),
        open_source=open_source,
    )
    heard: list[Message] = []
    async with spawn(launch) as process:
        while not (heard and isinstance(heard[-1], Ended)):
            heard += await process.receive()
            process.silence_limit_s = 30
    return heard


async def _relay(station: str, output: asyncio.StreamReader) -> None:
    """What the process prints, libraries' own messages too, is logged with its passwords removed."""
    while not output.at_eof():
        with suppress(ValueError):  # a line too long to be a message
            if text := (await output.readline()).decode(errors="replace").strip():
                try:
                    entry = msgspec.json.decode(text, type=dict[str, object])
                except msgspec.DecodeError:
                    entry = {"event": text}
                level, event = entry.pop("level", None), str(entry.pop("event", text))
                write = {"info": log.info, "error": log.error}.get(str(level), log.warning)
                write(event, **entry | {"station": station})
