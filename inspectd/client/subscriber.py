"""Every event once and in order, from the live stream where it can be and by replay where it must."""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Self

import msgspec
import zmq

from inspectd import events, keys
from inspectd.config import EventsSettings, read
from inspectd.errors import EventsLost, InspectdError
from inspectd.events import Event, Heartbeat
from inspectd.replay import ReplayPage, ReplayRefusal, ReplayRequest

SILENCE_S = 3.5
RETRY_S = 1.0
MOST_UNANSWERED = 10

_decode_header = msgspec.json.Decoder(ReplayPage | ReplayRefusal).decode
_DEFAULTS = EventsSettings()


class Subscriber:
    """An iterator over the events whose topics start with one of `topics`, or over all of them.

    It starts past the `seq` given as `after`, or else at the moment that it first reaches the daemon,
    and outlasts the daemon's restarts. Where events can no longer be had it raises EventsLost, and then
    goes on if it is asked again.
    """

    def __init__(
        self,
        address: str = _DEFAULTS.bind,
        replay_address: str = _DEFAULTS.replay_bind,
        *,
        topics: str | Iterable[str] = (),
        after: int | None = None,
        journal: str | None = None,
        server_key: str | Path | None = None,
        secret_key: str | Path | None = None,
    ) -> None:
        self.journal = journal
        """The journal's id. Keep it with the last `seq` to notice later that the journal was replaced."""
        self.heartbeat: Heartbeat | None = None
        self._topics = (topics,) if isinstance(topics, str) else tuple(topics) or ("",)
        self._position = after  # every event up to here is delivered, ready, or reported lost
        self._start = after or 0
        self._last: dict[str, int] = {}
        self._last_live = 0
        self._ready: deque[Event | EventsLost] = deque()
        self._heard = self._asked = -math.inf
        self._unanswered = 0
        self._behind = True

        curve: dict[int, bytes] = {}
        if server_key or secret_key:
            if not (server_key and secret_key):
                raise InspectdError("CURVE needs both the daemon's public key and a secret key")
            curve[zmq.CURVE_SERVERKEY] = keys.public_key(Path(server_key))
            curve[zmq.CURVE_PUBLICKEY], curve[zmq.CURVE_SECRETKEY] = keys.key_pair(Path(secret_key))
        self._context = zmq.Context()
        self._live = self._connect(zmq.SUB, address, curve)
        self._replay = self._connect(zmq.DEALER, replay_address, curve | {zmq.SNDHWM: 1})
        for topic in (*self._topics, "heartbeat."):
            self._live.subscribe(topic)
        self._ask()

    @classmethod
    def of(cls, config: str | Path, *, topics: str | Iterable[str] = (), after: int | None = None) -> Self:
        """Subscribe to the daemon on this host that runs the given configuration file."""
        at = read(Path(config), "events").events
        live, replay = _reachable(at.bind), _reachable(at.replay_bind)
        key = at.secret_key
        return cls(live, replay, topics=topics, after=after, server_key=key, secret_key=key)

    @property
    def alive(self) -> bool:
        """Whether `receive` has lately heard from the daemon. A quiet line still sends heartbeats."""
        return time.monotonic() - self._heard < SILENCE_S

    def receive(self, timeout: float | None = None) -> Event | None:
        """The next event, or None if there is none within `timeout` seconds."""
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while not self._ready:
            left = max(deadline - time.monotonic(), 0)
            if not self._step(min(left, RETRY_S)) and left == 0:
                return None
        item = self._ready.popleft()
        if isinstance(item, EventsLost):
            raise item
        return item

    def close(self) -> None:
        self._context.destroy(linger=0)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event:
        event = self.receive()
        assert event is not None
        return event

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _connect(
        self, kind: int, address: str, options: dict[int, bytes | int] | dict[int, bytes]
    ) -> zmq.Socket[bytes]:
        socket = self._context.socket(kind)
        # Without keepalives, a connection to a host that lost power would look open for ever.
        defaults = {zmq.LINGER: 0, zmq.IPV6: "[" in address, zmq.TCP_KEEPALIVE: 1, zmq.TCP_KEEPALIVE_IDLE: 5}
        for option, value in (*defaults.items(), *options.items()):
            socket.setsockopt(option, value)
        try:
            socket.connect(address)
        except zmq.ZMQError as error:
            self.close()
            raise InspectdError(f"cannot connect to `{address}`: {error.strerror}") from None
        return socket

    def _step(self, wait_s: float) -> bool:
        """Take one message. Live ones stay in their socket during a replay, and join up with its end."""
        if not self._behind:
            if arrived := bool(self._live.poll(math.ceil(wait_s * 1000))):
                self._take_live(events.decode(self._live.recv_multipart()[1]))
            return arrived
        if self._replay.poll(math.ceil(wait_s * 1000)):
            self._take_page(*self._replay.recv_multipart())
            return True
        if time.monotonic() - self._asked >= RETRY_S:
            self._ask_again()
        return False

    def _ask(self) -> None:
        self._behind, self._asked = True, time.monotonic()
        request = ReplayRequest(after=self._position, topics=list(self._topics))
        with suppress(zmq.Again):
            self._replay.send(msgspec.json.encode(request), zmq.NOBLOCK)

    def _ask_again(self) -> None:
        published = False
        while self._live.poll(0):
            published = bool(self._live.recv_multipart())
        self._unanswered += published
        self._ask()
        if self._unanswered >= MOST_UNANSWERED:
            self._unanswered = 0
            raise InspectdError("the daemon publishes, but its replay address does not answer")

    def _take_live(self, event: Event | Heartbeat) -> None:
        assert self._position is not None
        self._heard = time.monotonic()
        if isinstance(event, Heartbeat):
            self.heartbeat = event
            if event.journal != self.journal or self._newest(event.topics) > self._position:
                self._ask()
            else:
                self._position = max([self._position, *event.topics.values()])
            return
        started_over, self._last_live = event.seq <= self._last_live, event.seq
        # On one whole topic, `prev` shows that nothing came between. Across topics only `seq` does.
        follows = event.seq == self._position + 1 or (
            self._topics == (event.topic,) and event.prev <= self._position < event.seq
        )
        if follows and not started_over and event.topic.startswith(self._topics):
            self._position = self._last[event.topic] = event.seq
            self._ready.append(event)
        elif started_over or event.seq > self._position:
            self._ask()

    def _take_page(self, header: bytes, *bodies: bytes) -> None:
        page = _decode_header(header)
        self._heard, self._unanswered = time.monotonic(), 0
        if isinstance(page, ReplayRefusal):
            raise InspectdError(f"the daemon refused to replay: {page.reason}")
        if page.after != self._position:
            return  # the answer to a request that was repeated
        if self.journal not in (None, page.journal) or page.through < (page.after or 0):
            self._ready.append(
                EventsLost(f"the journal that had seq {page.after} was replaced; starting at 1")
            )
            self.journal, self._position, self._start, self._last = page.journal, 0, 0, {}
            self._ask()
            return
        if page.after is None:
            self._start = page.through
        self._accept(page, [events.decode(body) for body in bodies])
        self.journal, self._position, self._behind = page.journal, page.through, False
        if self._newest(page.topics) > page.through:
            self._ask()

    def _accept(self, page: ReplayPage, found: list[Event]) -> None:
        removed = set()
        for event in found:
            if event.prev > self._last.get(event.topic, self._start):
                removed.add(event.topic)
            self._last[event.topic] = event.seq
        for topic, last in page.topics.items():
            if topic.startswith(self._topics) and self._last.get(topic, self._start) < last <= page.through:
                removed.add(topic)
                self._last[topic] = last
        if removed:
            names = ", ".join(f"`{topic}`" for topic in sorted(removed))
            self._ready.append(
                EventsLost(f"retention has removed events on {names} up to seq {page.through}")
            )
        self._ready.extend(found)

    def _newest(self, topics: dict[str, int]) -> int:
        return max((seq for topic, seq in topics.items() if topic.startswith(self._topics)), default=0)


def _reachable(bind: str) -> str:
    return bind.replace("//*:", "//127.0.0.1:").replace("//0.0.0.0:", "//127.0.0.1:").replace("[::]", "[::1]")
