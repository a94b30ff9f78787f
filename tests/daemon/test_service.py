"""The daemon as systemd sees it."""

import json
import signal
import socket
import urllib.error

import pytest

from inspectd import client
from tests.daemon.running import Daemon, assert_accounted, numbers, station, until

WAITING = station({"triggered": True})


def test_systemd_hears_ready_without_a_camera_then_watchdog_reloading_and_stopping(tmp_path):
    absent = tmp_path / "absent"
    absent.touch()
    name = f"inspectd-test-{tmp_path.name}-{id(tmp_path)}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{name}")
        systemd.settimeout(20)

        def hears(text):
            return until(lambda: text in (message := systemd.recv(4096).decode()) and message)

        with Daemon(
            tmp_path, {"a": station({"absent_file": absent})}, {"NOTIFY_SOCKET": f"@{name}"}
        ) as daemon:
            assert systemd.recv(4096) == b"READY=1"
            assert "STATUS=0 of 1 stations running" in hears("WATCHDOG=1")
            daemon.await_state("a", "down")
            with pytest.raises(urllib.error.HTTPError) as unhealthy:
                daemon.get("/healthz")
            with unhealthy.value as response:
                assert (response.code, json.load(response)["stations"]["a"]["state"]) == (503, "down")
            absent.unlink()
            daemon.await_state("a", "running")
            assert json.loads(daemon.get("/healthz"))["healthy"]
            daemon.signal(signal.SIGHUP)
            assert "MONOTONIC_USEC=" in hears("RELOADING=1")
            hears("READY=1")
            daemon.signal(signal.SIGTERM)
            hears("STOPPING=1")
            assert daemon.wait() == 0


def test_a_reload_restarts_only_what_changed_and_a_bad_file_changes_nothing(tmp_path):
    model = tmp_path / "model"
    model.write_text("old")
    retrained = station({"triggered": True}, {"model": model})
    with Daemon(
        tmp_path, {"same": station(), "changed": WAITING, "gone": WAITING, "model": retrained}
    ) as daemon:
        pids = {name: daemon.await_state(name, "running").pid for name in daemon.status().stations}
        stations = {"same": station(), "changed": station({"fps": 5}), "new": WAITING, "model": retrained}
        bad = {
            "fsp: unknown key": station({"fsp": 5}),
            "nowhere is missing": station(pipeline={"model": "nowhere"}),
        }
        for message, table in bad.items():
            daemon.configure(stations | {"changed": table})
            daemon.signal(signal.SIGHUP)
            until(lambda message=message: message in (daemon.status().reload_error or ""))
            assert {name: now.pid for name, now in daemon.status().stations.items()} == pids
            assert daemon.metric("inspectd_config_ok") == 0

        daemon.config.write_text(daemon.config.read_text().replace("reserve_mb", "reserve_md"))
        assert client.status(daemon.config).seq <= client.status(daemon.state).seq

        daemon.configure(stations)
        model.write_text("newer")
        daemon.signal(signal.SIGHUP)
        daemon.await_events("result", 1, "changed")
        for name in stations:
            daemon.await_state(name, "running")
        assert daemon.status().stations.keys() == stations.keys()
        assert daemon.station("same").pid == pids["same"]
        assert client.trigger(daemon.config, "model", wait=True).model == "newer"
        assert daemon.metric("inspectd_camera_up", station="gone") is None
        assert daemon.metric("inspectd_config_ok") == 1
        assert daemon.stop() == 0
    assert daemon.events("gap") == []
    assert_accounted(daemon.events())


def test_settings_that_the_driver_refuses_are_rolled_back_with_the_cursor(tmp_path):
    with Daemon(tmp_path, {"a": station({"live": False})}) as daemon:
        daemon.await_events("result", 3)
        daemon.configure({"a": station({"type": "genicam", "producer": "nowhere.cti"})})
        daemon.signal(signal.SIGHUP)
        assert until(lambda: daemon.status().reload_error).startswith(
            "stations.a: producer: there is no file"
        )
        daemon.await_events("result", after=daemon.status().seq)
        assert daemon.stop() == 0
    assert numbers(daemon.events("result")) == list(range(len(daemon.events("result"))))


def test_a_subscriber_gets_each_event_once_over_a_crash_of_the_daemon(tmp_path):
    daemon = Daemon(tmp_path, {"a": station({"fps": 200}, {"defect_every": 9})})
    with client.Subscriber.of(daemon.config, topics=["defect.", "gap."], after=0) as subscriber, daemon:
        received = [subscriber.receive(20) for _ in range(3)]
        daemon.kill()
        daemon.start()
        received += [subscriber.receive(20) for _ in range(10)]
        daemon.signal(signal.SIGTERM)
        while daemon.process.poll() is None:
            received += filter(None, [subscriber.receive(0.05)])
    wanted = [event["seq"] for event in daemon.events() if event["type"] in ("defect", "gap")]
    assert [event.seq for event in received] == wanted
