"""Runs the real `inspectd` command, and checks the promise against what it recorded."""

import json
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import time
import urllib.request
from collections import Counter, defaultdict
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import zmq
from prometheus_client.parser import text_string_to_metric_families

from inspectd import client

INSPECTD = Path(sys.executable).with_name("inspectd")
PLUGINS = {"PYTHONPATH": str(Path(__file__).parents[1] / "plugins")}
LOOPBACK = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def inspectd(*arguments, env=None, **options):
    command = [INSPECTD, *map(str, arguments)]
    environment = os.environ | PLUGINS | (env or {})
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=100, **options)


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.03)
    return value


def free_ports(count):
    with ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in servers]


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{toml(k)} = {toml(v)}" for k, v in value.items()) + "}"
    return json.dumps(value, default=str, ensure_ascii=False)


def station(driver=None, pipeline=None, **keys):
    """A station's table. By default its driver and pipeline are those of tests/plugins."""
    return {
        "driver": {"type": "counter"} | (driver or {}),
        "pipeline": {"type": "scripted"} | (pipeline or {}),
        **keys,
    }


class Daemon:
    """`with Daemon(folder, {name: table}, env=...) as daemon` runs it, on ports of its own."""

    def __init__(self, folder, stations, env=None, **tables):
        self.folder = Path(folder)
        self.config = self.folder / "inspectd.toml"
        self.log_file = self.folder / "inspectd.log"
        self.state = Path(tables.pop("state_dir", self.folder / "state"))
        self.env = os.environ | PLUGINS | (env or {})
        live, replay, metrics = free_ports(3)
        self.address, self.replay_address = (f"tcp://127.0.0.1:{port}" for port in (live, replay))
        self.http = f"127.0.0.1:{metrics}"
        self.tables = tables | {
            "state_dir": self.state,
            "events": {"bind": self.address, "replay_bind": self.replay_address} | tables.get("events", {}),
            "metrics": {"bind": self.http},
            "storage": {"reserve_mb": 1} | tables.get("storage", {}),
        }
        self.process = None
        self.configure(stations)

    def configure(self, stations):
        lines = [f"{key} = {toml(value)}\n" for key, value in (self.tables | {"stations": stations}).items()]
        self.config.write_text("".join(lines))

    def start(self):
        with self.log_file.open("a") as log:
            self.process = subprocess.Popen([INSPECTD, "run", self.config], env=self.env, stderr=log)
        until(lambda: self.process.poll() is not None or self.status())
        return self

    def signal(self, number):
        self.process.send_signal(number)

    def wait(self, seconds=60):
        return self.process.wait(seconds)

    def stop(self):
        self.signal(signal.SIGTERM)
        return self.wait()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, kind, *_):
        if kind:
            print(self.log_file.read_text()[-6000:], self.status())
        self.kill()

    def status(self):
        with suppress(client.DaemonUnreachable):
            return client.status(self.config)

    def station(self, name):
        return self.status().stations[name]

    def await_state(self, name, state, seconds=30):
        return until(lambda: (now := self.station(name)).state == state and now, seconds)

    def events(self, type=None, station=None, after=0):
        """What the journal holds, as JSON objects."""
        events = self._bodies("SELECT body FROM events WHERE seq > ? ORDER BY seq", after)
        return [e for e in events if type in (None, e["type"]) and station in (None, e["station"])]

    def checkpoint(self, station):
        return self._bodies("SELECT body FROM checkpoints WHERE station = ?", station)[0]

    def _bodies(self, query, value):
        with closing(sqlite3.connect(f"file:{self.state / 'journal.sqlite'}?mode=ro", uri=True)) as db:
            return [json.loads(body) for (body,) in db.execute(query, (value,))]

    def await_events(self, type, count=1, station=None, after=0, seconds=30):
        return until(lambda: len(found := self.events(type, station, after)) >= count and found, seconds)

    def logs(self):
        return [json.loads(line) for line in self.log_file.read_text().splitlines()]

    def get(self, path):
        with LOOPBACK.open(f"http://{self.http}{path}", timeout=10) as response:
            return response.read().decode()

    def metric(self, name, **labels):
        """The sum of the series that have these labels, or None if there are none."""
        families = text_string_to_metric_families(self.get("/metrics"))
        samples = [sample for family in families for sample in family.samples if sample.name == name]
        values = [sample.value for sample in samples if labels.items() <= sample.labels.items()]
        return sum(values) if values else None

    @contextmanager
    def plain_subscriber(self, topic=""):
        with zmq.Context() as context, context.socket(zmq.SUB) as subscriber:
            subscriber.rcvtimeo, subscriber.linger, subscriber.rcvhwm = 30_000, 0, 0
            subscriber.subscribe(topic)
            subscriber.connect(self.address)
            yield subscriber


def assert_accounted(events):
    """`seq` and `prev` are unbroken, each frame id is in exactly one event, and each defect is told once.

    Returns the number of ids.
    """
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    last, next_id, closed = {}, defaultdict(int), set()
    found, told = Counter(), Counter()
    for event in events:
        topic = event["type"], event["station"]
        assert event["prev"] == last.get(topic, 0), event
        last[topic] = event["seq"]
        if event["type"] in ("result", "gap"):
            span = event.get("frame") or event | {"id": event["first_id"]}
            acquisition = span["acquisition"]
            assert acquisition not in closed and span["id"] == next_id[acquisition], event
            next_id[acquisition] += span["count"] or 0
            if span["count"] is None:
                closed.add(acquisition)
        if event.get("pipeline") == "scripted":
            where = event["frame"]["acquisition"], event["frame"]["id"]
            found[where] += sum(finding["fails"] for finding in event.get("findings", ()))
            told[where] += event["type"] == "defect"
    assert found == told
    return sum(next_id.values())


def assert_breaks_leave_gaps(events, station):
    """Each run of a live station ends in order, or with a gap that owns up to the frames in flight."""
    running = False
    for event in (event for event in events if event["station"] == station):
        state = event.get("state")
        assert not (running and state == "starting"), event
        ended = state in ("stopped", "finished") or (event["type"] == "gap" and event["count"] is None)
        running = (running or state == "running") and not ended


def numbers(results):
    """The numbers that the inspected frames showed."""
    return [result["findings"][0]["measures"]["n"] for result in results]
