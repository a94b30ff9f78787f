"""The client against the daemon's own sockets and journal, with the test deciding what is published."""

import json
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pytest
import zmq
import zmq.auth
from hypothesis import given, settings
from hypothesis import strategies as st

from inspectd.client import EventsLost, Subscriber, subscriber
from inspectd.config import EventsSettings
from inspectd.daemon.servers import events as server
from inspectd.daemon.storage.journal import Journal
from inspectd.errors import InspectdError
from inspectd.events import Heartbeat, encode
from tests.daemon.running import free_ports, until
from tests.daemon.samples import TIME, defect, result


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(server, "QUIET_S", 0.01)
    monkeypatch.setattr(subscriber, "RETRY_S", 0.1)


class Line:
    def __init__(self, folder, **keys):
        self.path = Path(folder, "journal.sqlite")
        self.addresses = [f"tcp://127.0.0.1:{port}" for port in free_ports(2)]
        self.settings = EventsSettings(bind=self.addresses[0], replay_bind=self.addresses[1], **keys)

    @contextmanager
    def up(self):
        with (
            closing(Journal(self.path)) as self.journal,
            server.serve(self.settings, self.path) as self.publisher,
        ):
            yield self

    def add(self, events, publish=True):
        for event, body in zip(events, self.journal.append(events, []), strict=True):
            if publish:
                self.publisher.send(event.topic, body)

    def beat(self):
        beat = Heartbeat(time=TIME, journal=self.journal.id, health="ok", topics=self.journal.topics)
        self.publisher.send(beat.topic, encode(beat))

    def subscribe(self, **keys):
        return Subscriber(*self.addresses, **keys)

    def take(self, client, count):
        """The next `count` seqs, with heartbeats going on meanwhile."""
        return [
            until(lambda: client.receive(0) or self.beat() or client.receive(0.02)).seq for _ in range(count)
        ]


happenings = st.tuples(st.sampled_from([result, defect]), st.sampled_from(["a", "a2"]), st.booleans())
filters = st.sampled_from([[], ["defect."], ["result.a."], ["defect.a.", "result.a2."]])


@settings(max_examples=25)
@given(st.lists(happenings, max_size=40), filters)
def test_each_event_comes_once_and_in_order_whatever_the_live_stream_drops(script, topics):
    with tempfile.TemporaryDirectory() as folder, Line(folder).up() as line:
        with line.subscribe(topics=topics, after=0) as client:
            until(lambda: line.beat() or client.receive(0.005) or client.heartbeat)
            events, received = [make(station) for make, station, _ in script], []
            for event, (*_, published) in zip(events, script, strict=True):
                line.add([event], published)
                received += [got.seq for got in [client.receive(0.001)] if got]
            wanted = [event.seq for event in events if event.topic.startswith(tuple(topics or [""]))]
            assert received + line.take(client, len(wanted) - len(received)) == wanted
            assert client.receive(0.01) is None


def test_a_late_subscriber_replays_many_pages_and_one_without_after_starts_now(tmp_path):
    with Line(tmp_path).up() as line:
        line.add([result() for _ in range(3500)])
        with line.subscribe(after=10) as late, line.subscribe() as new:
            until(lambda: new.receive(0.01) or new.journal)
            line.add([defect()])
            assert line.take(late, 3491) == list(range(11, 3502))
            assert line.take(new, 1) == [3501]


def test_a_stuck_subscriber_slows_nobody_and_catches_up(tmp_path, monkeypatch):
    monkeypatch.setattr(server, "SUBSCRIBER_BACKLOG", 10)
    with Line(tmp_path).up() as line, line.subscribe(after=0) as stuck, line.subscribe(after=0) as quick:
        for batch in range(30):
            line.add([result() for _ in range(1000)])
            assert line.take(quick, 1000)[-1] == 1000 * (batch + 1)
        assert line.take(stuck, 30_000) == list(range(1, 30_001))


@pytest.mark.parametrize("topic", ["result.a.", "result.early."])
def test_it_says_so_when_retention_has_removed_what_was_asked_for(tmp_path, topic):
    with Line(tmp_path).up() as line:
        line.add([result("early"), defect(), *(result() for _ in range(1000))])
        while line.journal.prune(200_000):
            pass
        line.add([defect()])
        with line.subscribe(topics=[topic, "defect."], after=0) as client:
            with pytest.raises(EventsLost, match=f"removed events on `{topic}`"):
                client.receive(5)
            rest = [event.seq for event in iter(lambda: client.receive(0.1), None)]
            assert (rest[0], rest[-1]) == (2, 1003)
        with line.subscribe(topics="defect.", after=0) as client:
            assert line.take(client, 2) == [2, 1003]


def test_heartbeats_tell_a_quiet_line_from_a_dead_daemon_and_a_new_journal_is_noticed(tmp_path, monkeypatch):
    monkeypatch.setattr(subscriber, "SILENCE_S", 0.2)
    line = Line(tmp_path)
    with line.subscribe(after=0) as client:
        with line.up():
            line.add([result(), result()])
            assert line.take(client, 2) == [1, 2]
            time.sleep(0.3)
            until(lambda: line.beat() or client.receive(0.01) or client.alive)
        assert client.receive(0.3) is None and not client.alive
        for file in tmp_path.iterdir():
            file.unlink()
        with line.up():
            line.add([result(), result(), result()], publish=False)
            with pytest.raises(EventsLost, match="replaced"):
                line.take(client, 1)
            assert line.take(client, 3) == [1, 2, 3]


def test_a_wrong_replay_address_is_an_error_and_not_a_silence(tmp_path):
    with Line(tmp_path).up() as line, Subscriber(line.addresses[0], f"ipc://{tmp_path}/none") as client:
        with pytest.raises(InspectdError, match="replay address does not answer"):
            line.take(client, 1)


@pytest.mark.parametrize(
    "request_",
    [
        b"",
        b"\xff",
        b"[]",
        b'{"after": -1}',
        b'{"after": 1e99}',
        b'{"since": 1}',
        b" " * 20_000,
        b"[" * 16_000,
    ],
    ids=lambda request: repr(request[:16]),
)
def test_a_bad_replay_request_is_refused_and_the_next_is_served(tmp_path, request_):
    with Line(tmp_path).up() as line, zmq.Context() as context, context.socket(zmq.REQ) as asker:
        line.add([result()])
        asker.rcvtimeo = 5000
        asker.connect(line.addresses[1])
        asker.send(request_)
        assert json.loads(asker.recv())["type"] == "refusal"
        asker.send_json({"after": 0})
        assert [json.loads(part)["type"] for part in asker.recv_multipart()] == ["page", "result"]


def test_with_curve_only_listed_keys_hear_anything(tmp_path):
    (tmp_path / "clients").mkdir()
    public, secret = zmq.auth.create_certificates(tmp_path, "daemon")
    listed = zmq.auth.create_certificates(tmp_path / "clients", "listed")[1]
    unlisted = zmq.auth.create_certificates(tmp_path, "unlisted")[1]
    with (
        Line(tmp_path, secret_key=Path(secret), client_keys=tmp_path / "clients").up() as line,
        ExitStack() as stack,
    ):
        friend, *strangers = (
            stack.enter_context(line.subscribe(after=0, server_key=key and public, secret_key=key))
            for key in (listed, unlisted, None)
        )
        line.add([result()])
        assert line.take(friend, 1) == [1]
        until(lambda: line.beat() or friend.receive(0.01) or friend.heartbeat)
        for stranger in strangers:
            line.add([result()])
            assert stranger.receive(0.2) is None and not stranger.alive
