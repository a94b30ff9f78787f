"""The two ZeroMQ sockets: one publishes events, and one replays them from the journal."""

from __future__ import annotations

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import msgspec
import structlog
import zmq
from zmq.auth.thread import ThreadAuthenticator

from inspectd import keys
from inspectd.config import EventsSettings
from inspectd.daemon.storage.journal import JournalReader
from inspectd.errors import InspectdError, SettingsError
from inspectd.events import encode
from inspectd.replay import MAX_REQUEST_BYTES, ReplayRefusal, ReplayRequest

# ZeroMQ drops what a subscriber has not taken past this many events. Replay brings it back.
SUBSCRIBER_BACKLOG = 20_000
QUIET_S, LAST_CALL_S = 0.25, 3.0

log = structlog.get_logger()


class Publisher:
    def __init__(self, socket: zmq.Socket[bytes]) -> None:
        self._socket = socket

    def send(self, topic: str, body: bytes) -> None:
        self._socket.send(topic.encode(), zmq.SNDMORE)
        self._socket.send(body)


@contextmanager
def serve(settings: EventsSettings, journal: Path) -> Iterator[Publisher]:
    with ExitStack() as stack:
        context = stack.enter_context(zmq.Context())
        curve = stack.enter_context(_authentication(context, settings))

        def bind(kind: int, key: str, address: str, options: dict[int, int]) -> zmq.Socket[bytes]:
            socket = stack.enter_context(context.socket(kind))
            common = {zmq.LINGER: 1000, zmq.IPV6: "[" in address, zmq.TCP_KEEPALIVE: 1}
            for option, value in (*common.items(), *options.items(), *curve.items()):
                socket.setsockopt(option, value)
            try:
                socket.bind(address.replace("//localhost:", "//127.0.0.1:"))
            except zmq.ZMQError as error:
                raise InspectdError(
                    f"events.{key}: cannot bind {address}: {zmq.strerror(error.errno or 0)}"
                ) from None
            if not curve and not address.startswith(
                ("ipc://", "tcp://127.", "tcp://localhost:", "tcp://[::1]")
            ):
                log.warning("anyone on the network can read events; see `inspectd keys`", address=address)
            return socket

        live = bind(zmq.PUB, "bind", settings.bind, {zmq.SNDHWM: SUBSCRIBER_BACKLOG, zmq.MAXMSGSIZE: 4096})
        # A request somewhat too long is refused in words. One far too long costs its connection.
        limits: dict[int, int] = {zmq.SNDHWM: 8, zmq.RCVHWM: 8, zmq.MAXMSGSIZE: 64 * MAX_REQUEST_BYTES}
        replay = bind(zmq.ROUTER, "replay_bind", settings.replay_bind, limits)
        reader = stack.enter_context(closing(JournalReader(journal)))
        stopping = threading.Event()
        thread = threading.Thread(target=_replay, args=(replay, reader, stopping), name="replay")
        thread.start()
        stack.callback(thread.join)
        stack.callback(stopping.set)
        yield Publisher(live)


def _replay(socket: zmq.Socket[bytes], reader: JournalReader, stopping: threading.Event) -> None:
    """At the end it goes on while it is still asked, so that subscribers can fetch the last events."""
    last_call = None
    while last_call is None or time.monotonic() < last_call:
        if last_call is None and stopping.is_set():
            last_call = time.monotonic() + LAST_CALL_S
        if socket.poll(int(QUIET_S * 1000)):
            *envelope, request = socket.recv_multipart()
            socket.send_multipart([*envelope[:2], *_answer(request, reader)])
        elif last_call is not None:
            return


def _answer(request: bytes, reader: JournalReader) -> list[bytes]:
    if len(request) > MAX_REQUEST_BYTES:
        return [encode(ReplayRefusal(f"a request holds at most {MAX_REQUEST_BYTES} bytes"))]
    try:
        page, bodies = reader.page(msgspec.json.decode(request, type=ReplayRequest))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError, sqlite3.Error) as error:
        return [encode(ReplayRefusal(str(error)))]
    return [encode(page), *bodies]


class _AllowedKeys:
    def __init__(self, allowed: set[bytes]) -> None:
        self._allowed = allowed

    def callback(self, _domain: str, key: bytes) -> bool:
        return key in self._allowed


def curve_keys(settings: EventsSettings) -> tuple[bytes, set[bytes]] | None:
    """The daemon's secret key, and the public keys that may connect, among them its own."""
    if settings.secret_key is None or settings.client_keys is None:
        return None
    if not settings.client_keys.is_dir():
        raise SettingsError(f"events.client_keys: {settings.client_keys} is not a folder")
    public, secret = keys.key_pair(settings.secret_key)
    return secret, {public, *map(keys.public_key, settings.client_keys.glob("*.key"))}


@contextmanager
def _authentication(
    context: zmq.Context[zmq.Socket[bytes]], settings: EventsSettings
) -> Iterator[dict[int, bytes | int]]:
    if (found := curve_keys(settings)) is None:
        yield {}
        return
    secret, allowed = found
    authenticator = ThreadAuthenticator(context)
    authenticator.start()
    try:
        authenticator.configure_curve_callback("inspectd", _AllowedKeys(allowed))
        # With a domain set, ZeroMQ refuses everyone while the authenticator is not running.
        yield {
            zmq.CURVE_SECRETKEY: secret,
            zmq.CURVE_SERVER: 1,
            zmq.ZAP_DOMAIN: b"inspectd",
            zmq.ZAP_ENFORCE_DOMAIN: 1,
        }
    finally:
        authenticator.stop()
